"""Format the fields of a product that `get_product` returns for a terminal."""

from collections.abc import Iterator
from typing import Any

from pipeline.cli.display import DisplayRow, wrap_lines
from pipeline.query.show.fields import describe_part, join_texts, list_product_fields

FIELD_NAME_WIDTH = 15
PART_INDENT = "    "


def format_heading(product: DisplayRow, width: int) -> list[str]:
    """Return the lines that identify `product`, wrapped to `width`."""
    description = join_texts(product[key] for key in ("name", "strength", "form"))
    lines = wrap_lines(join_texts([product["ndc"], description], "  "), width)
    return lines + (wrap_lines(f"Note: {product['note']}", width) if product["note"] else [])


def format_fields(fields: dict[str, list[Any]], width: int, indent: str = "") -> Iterator[str]:
    """Yield each name in `fields` beside its values, one per line. Empty values are omitted."""
    for name, values in fields.items():
        for index, value in enumerate(filter(None, values)):
            prefix = indent + ("" if index else name).ljust(FIELD_NAME_WIDTH)
            # A terminal keeps a long URL clickable only if it contains no line break.
            yield from wrap_lines(value, len(prefix + value) if name == "URL" else width, prefix)


def format_product(product: DisplayRow, width: int, indent: str = "") -> Iterator[str]:
    """Yield the fields of `product`, followed by those of each of its parts."""
    yield from format_fields(list_product_fields(product), width, indent)
    for part in product["parts"]:
        yield from ["", *wrap_lines(describe_part(part), width, f"{indent}{PART_INDENT}Part: ")]
        yield from format_product(part, width, indent + PART_INDENT)
