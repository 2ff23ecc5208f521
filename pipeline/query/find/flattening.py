"""Convert the rows of a search to flat rows for CSV, and to lines of text."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from pipeline.query.find.results import SearchResult
from pipeline.query.find.rows import PRODUCT_COLUMNS, ResultRow, get_substance_columns
from pipeline.query.lazy_sequence import LazySequence

EQUIVALENCE_DESCRIPTIONS = {
    "equivalent": "rated equivalent in the Orange Book",
    "same_application": "not rated, but the same approved product",
    "not_equivalent": "NOT rated equivalent in the Orange Book",
    "not_rated": "not rated, since one of the two has no code in the Orange Book",
    "unknown": "unknown",
}


def flatten_search(result: SearchResult) -> tuple[Sequence[ResultRow], list[str]]:
    """Return the flat rows of `result`, and their columns."""
    substance_columns = {
        column: (name, field)
        for name in (result.substance_names if len(result.substance_names) > 1 else ())
        for field, column in get_substance_columns(name).items()
    }

    def flatten_row(row: ResultRow) -> ResultRow:
        for column, (name, field) in substance_columns.items():
            row[column] = row["substances"][name][field]
        # `guard_cell` would prefix an ISO date string with an apostrophe.
        row["label_date"] = row["label_date"] and date.fromisoformat(row["label_date"])
        return row

    split_index = PRODUCT_COLUMNS.index("evidence") + 1
    columns = [
        *result.input_columns,
        *["asked"] * result.is_ndc_search,
        *PRODUCT_COLUMNS[:split_index],
        *substance_columns,
        *result.criterion_columns,
        *["readings"] * result.is_ndc_search,
        *PRODUCT_COLUMNS[split_index:],
    ]
    return LazySequence(flatten_row, result.lazy_rows), columns


def list_criterion_details(columns: list[str], row: Mapping[str, Any]) -> Iterator[str]:
    """Yield a line for each group of `columns`, which the criteria added to `row`."""
    if "imprint" in columns:
        appearance = [row["imprint"] and f"imprint {row['imprint']}", row["color"], row["shape"], row["size"]]
        yield f"Appearance: {', '.join(filter(None, appearance))}"
    if "equivalence" in columns:
        code_text = f" (this product's code is {row['te_code']})" if row["te_code"] else ""
        yield f"Equivalence: {EQUIVALENCE_DESCRIPTIONS[row['equivalence']]}{code_text}"
        if row["added_inactives"] is None:
            yield "Inactives: unknown, since one of the two labels lists none"
        elif not row["added_inactives"] + row["omitted_inactives"]:
            yield "Inactives: the same list"
        for title, column in (("Also lists", "added_inactives"), ("Does not list", "omitted_inactives")):
            if row[column]:
                yield f"{title}: {'; '.join(row[column])}"
    if "class" in columns:
        yield f"Class: {row['class']}"
    for column in ("treats", "causes"):
        if column in columns:
            evidence = row[f"{column}_evidence"].replace("\n", " / ")  # a table's header, then its row
            yield f'{column.title()} (mined): {row[column]}. "{evidence}"'
    if "text_evidence" in columns:
        yield f'{row["text_section"] or "Text"}: "{row["text_evidence"]}"'
