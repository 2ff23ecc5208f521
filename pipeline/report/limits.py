"""Size limits of the page. Every list is capped, and the graph gets the remaining bytes."""

import json

MAX_PAGE_BYTES = 9_800_000
MAX_OUTPUT_COUNT = 30  # per output kind: datasets, runs and evaluations
MAX_NAME_LENGTH = 140


def truncate_text(value: object, max_length: int = MAX_NAME_LENGTH) -> str:
    """Truncate `value` to `max_length` characters, or fewer if escaping would more than double its size."""
    text = str(value)
    prefix = text[:max_length]
    while count_escaped_bytes(prefix) > 2 * max_length:
        prefix = prefix[:-8]
    return text if prefix == text else f"{prefix}…"


def count_escaped_bytes(text: str) -> int:
    """Return an upper bound on the size of `text` in the page."""
    return len(json.dumps(text)) + 5 * sum(map(text.count, "<>&'"))  # Jinja's `tojson` writes these as \uXXXX
