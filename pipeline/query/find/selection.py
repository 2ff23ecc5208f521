"""The products that a criterion selects, and the default exclusions by label type and marketing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.query.database import TableDatabase
from pipeline.query.find.products import ProductRecord
from pipeline.storage.links import Links

MAX_LISTED_VALUES = 8


@dataclass(frozen=True)
class SearchScope:
    """The inputs of a criterion. It may limit itself to `candidate_ids`, unless that is None."""

    database: TableDatabase
    links: Links
    tables_directory: Path
    text_triples_path: Path | None
    candidate_ids: set[str] | None = None


@dataclass(frozen=True)
class ProductSelection:
    """`product_ids` is None if no criterion was given. A kit is selected if any of its parts is.

    `columns` maps each column that the criteria add to a row to its values by product id.
    `notes` has warnings by product id.
    """

    product_ids: set[str] | None = None
    summary_lines: Sequence[str] = ()
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)

    def __contains__(self, product: ProductRecord) -> bool:
        return self.product_ids is None or product.product_id in self.product_ids

    def intersect(self, other: ProductSelection) -> ProductSelection:
        """Return the products of both selections. Differing values of one column are joined."""
        id_sets = [ids for ids in (self.product_ids, other.product_ids) if ids is not None]
        return ProductSelection(
            set.intersection(*id_sets) if id_sets else None,
            [*self.summary_lines, *other.summary_lines],
            {
                name: _merge_values(self.columns.get(name, {}), other.columns.get(name, {}))
                for name in (*self.columns, *other.columns)
            },
            _merge_values(self.notes, other.notes),
        )


def exclude_products(
    products: list[ProductRecord], label_type: str, include_all: bool
) -> tuple[list[ProductRecord], Counter[str]]:
    """Return the `products` of `label_type` that are current, and the count of the others by reason.

    A reason is a label type, "replaced" or "unmarketed". `include_all` disables the last two.
    """
    included_products, excluded_counts = [], Counter[str]()
    for product in products:
        if label_type not in ("all", product.label_type):
            excluded_counts[product.label_type] += 1
        elif not include_all and (product.replaced_by or product.marketing_notice):
            excluded_counts["replaced" if product.replaced_by else "unmarketed"] += 1
        else:
            included_products.append(product)
    return included_products, excluded_counts


def format_values(values: Sequence[str]) -> str:
    """Return the first `MAX_LISTED_VALUES` of `values` in quotes, and the count of the others."""
    hidden_count = len(values) - MAX_LISTED_VALUES
    listed_values = ", ".join(f'"{value}"' for value in values[:MAX_LISTED_VALUES])
    return listed_values + f" and {hidden_count:,} more" * (hidden_count > 0)


def _merge_values(first_values: Mapping[str, Any], second_values: Mapping[str, Any]) -> dict[str, Any]:
    return {**first_values, **second_values} | {
        key: "; ".join(filter(None, (value, second_values[key])))
        for key, value in first_values.items()
        if second_values.get(key, value) != value
    }
