"""Compare a product with its alternatives, ingredient by ingredient."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.query.database import open_database
from pipeline.query.find.alternatives import INACTIVES_SQL
from pipeline.query.find.rows import ResultRow

# Alternatives that agree in these columns are repackagings of one product.
GROUPING_COLUMNS = ("original_maker", "added_inactives", "omitted_inactives", "equivalence", "form", "note")


class IngredientComparison(NamedTuple):
    """`listed_names` has, for each product, its name for the ingredient, or None if it does not list it."""

    name: str
    listed_names: list[str | None]


def group_alternatives(rows: Iterable[ResultRow]) -> list[list[ResultRow]]:
    """Group the `rows` of a search for alternatives by maker, inactives and statuses. Keep their order."""
    groups = defaultdict[str, list[dict[str, Any]]](list)
    for row in rows:
        statuses = [finding["status"] for finding in row.get("substances", {"": row}).values()]
        # Unknown differences do not show that two lists are equal.
        product_id = row["product_id"] if row["added_inactives"] is None else None
        groups[repr([product_id, *statuses, *map(row.get, GROUPING_COLUMNS)])].append(row)
    return list(groups.values())


def compare_inactives(tables: Path, product_ids: Sequence[str]) -> list[IngredientComparison]:
    """Return each inactive ingredient of `product_ids`, those of the first product first."""
    with open_database(tables) as database:
        rows = database.fetch_rows(INACTIVES_SQL, ids=set(product_ids))
    names_by_key = defaultdict[str, dict[str, str]](dict)
    for product_id, key, name in rows:
        names_by_key[key][product_id] = name
    comparisons = [
        IngredientComparison(
            names.get(product_ids[0]) or min(names.values()), list(map(names.get, product_ids))
        )
        for names in names_by_key.values()
    ]
    return sorted(comparisons, key=lambda comparison: (not comparison.listed_names[0], comparison.name))
