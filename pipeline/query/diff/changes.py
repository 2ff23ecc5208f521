"""The row type of a comparison, and the labels and products that it covers."""

from typing import Literal, NamedTuple

from pipeline.query.database import TableDatabase

type RecordType = Literal["label", "product", "ingredient", "package", "section"]

PRODUCT_NAMES_QUERY = "SELECT product_id, (set_id, root_id, ndc, name) FROM members ORDER BY product_id"


class RecordChange(NamedTuple):
    """A difference in one record. `old_value` is None if it was added, and `new_value` if it was removed."""

    set_id: str
    product_id: str | None
    record_type: RecordType
    change_type: Literal["added", "removed", "changed"]
    old_value: str | None
    new_value: str | None
    field: str | None = None
    detail: str | None = None


class ProductName(NamedTuple):
    """`root_id` is the outermost kit that contains the product, or the product itself."""

    set_id: str
    root_id: str
    ndc: str | None
    name: str | None


def fetch_product_names(database: TableDatabase) -> dict[str, ProductName]:
    return {
        product_id: ProductName._make(row) for product_id, row in database.fetch_rows(PRODUCT_NAMES_QUERY)
    }
