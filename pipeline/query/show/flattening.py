"""Convert the result of `get_product` to flat rows for CSV."""

from collections.abc import Iterator, Sequence
from datetime import date

from pipeline.query.show.fields import (
    ProductRow,
    describe_part,
    list_content_fields,
    list_label_fields,
    list_product_fields,
)

PASSAGE_COLUMNS = ("set_id", "position", "topic", "parent_titles", "title", "kind", "text", "invented")
PRODUCT_KEY_COLUMNS = (
    "product_id",
    "set_id",
    "ndc",
    "name",
    "strength",
    "form",
    "marketed",
    "note",
    "invented",
)


def flatten_products(
    rows: Sequence[ProductRow], is_section: bool
) -> tuple[Sequence[ProductRow], Sequence[str]]:
    """Return flat rows and their columns, for `rows` that are products or, if `is_section`, passages."""
    if is_section:
        return rows, PASSAGE_COLUMNS
    flat_rows = list(map(_flatten_product, rows))
    return flat_rows, list(flat_rows[0])


def _flatten_product(product: ProductRow) -> ProductRow:
    """Return a CSV row of `product`, with a column for each field that `show` prints."""
    fields = list_product_fields(product)
    fields |= list_label_fields(product) | list_content_fields(product)
    fields["Parts"] = [" ".join(line.split()) for line in _list_part_lines(product)]
    row = {column: product[column] for column in PRODUCT_KEY_COLUMNS}
    row["label_date"] = product["label_date"] and date.fromisoformat(product["label_date"])
    return row | {
        name.lower().replace(" ", "_"): list(filter(None, values)) for name, values in fields.items()
    }


def _list_part_lines(product: ProductRow) -> Iterator[str]:
    """Yield a line for each part of the kit `product`, and for each value of the part's fields."""
    for part in product["parts"]:
        yield f"Part: {describe_part(part)}"
        for name, values in list_product_fields(part).items():
            for index, value in enumerate(filter(None, values)):
                yield value if index else f"{name} {value}"
        yield from _list_part_lines(part)
