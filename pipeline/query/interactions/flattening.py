"""Convert the rows of `check_interactions` to flat rows for CSV, and their statements to text."""

from collections.abc import Mapping
from typing import Any

from pipeline.query.interactions.pairs import INTERACTION_COLUMNS, InteractionRow


def flatten_interactions(rows: list[InteractionRow]) -> tuple[list[InteractionRow], list[str]]:
    """Return `rows` with `other_statements` as text, and their columns."""
    flat_rows = [row | {"other_statements": format_other_statements(row)} for row in rows]
    return flat_rows, [*INTERACTION_COLUMNS, "other_statements"]


def format_statement(statement: Mapping[str, Any]) -> str:
    return f"Label of {statement['label_of']} ({statement['set_id']}): {statement['evidence']}"


def format_other_statements(row: Mapping[str, Any]) -> list[str]:
    return [
        f"[{statement['management'] or statement['status']}] {format_statement(statement)}"
        for statement in row["other_statements"]
    ]
