"""Fetch the Orange Book entries of products."""

import sys

from extract.reference.equivalence import EquivalenceRating
from pipeline.query.database import SELECTED_IDS_SQL, TableDatabase
from pipeline.storage.links import Links

# Narrowing `products` first avoids serializing the actives of every product.
RATINGS_SQL = f"""
    WITH products AS (
        FROM products WHERE $ids IS NULL OR product_id IN {SELECTED_IDS_SQL} OR kit_id IN {SELECTED_IDS_SQL}
    )
    SELECT list(product_id), * EXCLUDE (product_id) FROM {{product_equivalence}} GROUP BY ALL
"""


def fetch_ratings(
    database: TableDatabase, links: Links, product_ids: set[str]
) -> dict[str, EquivalenceRating]:
    """Return the Orange Book entry of each of `product_ids` that has one."""
    ratings = database.fetch_superset(_query_ratings, product_ids, links)
    return {product_id: ratings[product_id] for product_id in product_ids if product_id in ratings}


def _query_ratings(
    database: TableDatabase, product_ids: set[str] | None, links: Links
) -> dict[str, EquivalenceRating]:
    with links.translate_errors():
        rows = database.fetch_rows(links.format_query(RATINGS_SQL), ids=product_ids)
    ratings: dict[str, EquivalenceRating] = {}
    for rated_ids, *values in rows:
        ratings |= dict.fromkeys(map(sys.intern, rated_ids), EquivalenceRating(*values))
    return ratings
