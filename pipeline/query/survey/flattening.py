"""Convert the rows of a survey to flat rows for CSV and for a terminal."""

from collections.abc import Mapping
from typing import Any


def flatten_survey(rows: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return `rows` with each grade and co-occurring excipient as text, and their columns."""
    flat_rows = [
        row | {key: list(map(format_excipient_count, row[key])) for key in ("grades", "used_with")}
        for row in rows
    ]
    return flat_rows, list(flat_rows[0])


def format_excipient_count(item: Mapping[str, Any]) -> str:
    return f"{item['name']} ({item['formulation_count']:,})"
