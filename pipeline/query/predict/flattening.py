"""Convert the rows of a prediction to flat rows for CSV and for a terminal."""

from collections.abc import Mapping
from typing import Any

from pipeline.query.predict.prediction import PREDICTION_COLUMNS

# In the order of the CSV columns.
OPTIONAL_COLUMNS = (
    *("precedents", "mined", "invented", "mined_score", "excipient_name", "functions", "max_amounts"),
    *("list_rank", "given", "expected_overlap", "nearest_product", "nearest_inactives", "reasons"),
)


def flatten_predictions(rows: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return `rows` with each product and reason as text, and their columns."""
    optional_columns = [column for column in OPTIONAL_COLUMNS if rows and column in rows[0]]
    if "reasons" in optional_columns:
        rows = [
            row | {"reasons": [_format_reason(reason, row["head"]) for reason in row["reasons"]]}
            for row in rows
        ]
    return list(map(_format_products, rows)), [*PREDICTION_COLUMNS, *optional_columns]


def _format_reason(reason: Mapping[str, Any], head: str) -> str:
    """Return the text of a `reason` for an answer of `head`, with its effect on the probability or score."""
    subject = "" if reason["head"] == head else f"{reason['head']}: "
    triple_type = "mined triple" if reason["mined"] else "fact"
    description = {
        "name": "the name",
        "fact": f"the {triple_type} {subject}{reason['relation']}={reason['tail']}",
        "similar_head": f"the similar head {reason['head']}",
    }[reason["type"]]
    if reason["product"]:
        description = f"the similar product {_format_product(reason['product'])}"
    drop = reason["score_drop"] if reason["probability_drop"] is None else reason["probability_drop"]
    return f"Raised {drop:.3f} by {description}"


def _format_products(row: dict[str, Any]) -> dict[str, Any]:
    """Return `row` with each product as text."""
    if "precedents" in row:
        return row | {"precedents": list(map(_format_product, row["precedents"]))}
    if row.get("nearest_product"):
        return row | {"nearest_product": _format_product(row["nearest_product"])}
    return row


def _format_product(product: Mapping[str, str]) -> str:
    return f"{product['name']} (NDC {product['ndc'] or 'not given'}, set id {product['set_id']})"
