"""Fetch the product fields of result rows. A kit is one product."""

import sys
from datetime import date
from functools import cache
from typing import NamedTuple
from urllib.parse import quote

from extract.substances.label_types import get_label_category
from pipeline.query.database import CANDIDATE_SQL, TableDatabase

LABEL_URL_PREFIX = "https://dailymed.nlm.nih.gov/dailymed/drugInfo.cfm?setid="

# The reason that a product or package is not marketed on `$today`, or null. The status `completed` has an
# end date, the expiry of the last lot, so `marketing_status` applies only if `marketing_end` is null.
MARKETING_NOTICE_SQL = """CASE
    WHEN marketing_start > $today THEN 'Not marketed until ' || marketing_start
    WHEN marketing_end < $today THEN 'No longer marketed: ended on ' || marketing_end
    WHEN marketing_end IS NULL AND marketing_status <> 'active'
    THEN 'Not marketed: the status is ' || marketing_status
END"""
# An ingredient's amount, such as "200 mg" or "40 mg/5 mL". The UCUM unit "1" is a count.
AMOUNT_SQL = r"""printf('%.10g', numerator) || regexp_replace(concat(
    ' ' || replace(nullif(numerator_unit, '1'), 'ug', 'mcg'),
    '/' || nullif(concat_ws(' ', printf('%.10g', nullif(denominator, 1)), nullif(denominator_unit, '1')), '')
), '[\[\]]', '', 'g')"""
PRODUCTS_SQL = f"""
    WITH
        selected AS MATERIALIZED (
            SELECT product_id, root_id, set_id, ndc, name, generic_name, form, routes,
                {MARKETING_NOTICE_SQL} AS marketing_notice
            FROM members WHERE {CANDIDATE_SQL}
        ),
        amounts AS (
            SELECT DISTINCT root_id, coalesce(basis_name, ingredients.name) AS basis, {AMOUNT_SQL} AS amount
            FROM ingredients JOIN selected USING (product_id) WHERE role = 'active'
        ),
        strengths AS (
            SELECT root_id AS product_id, if(
                count(*) = 1,
                any_value(amount),
                array_to_string(list_sort(list(concat_ws(' ', basis, amount))), '; ')
            ) AS strength
            FROM amounts GROUP BY root_id
        ),
        all_routes AS (
            SELECT root_id AS product_id, list_sort(list_distinct(flatten(list(routes)))) AS routes
            FROM selected GROUP BY root_id
        )
    SELECT type_code, type, product_id, set_id, ndc, name, generic_name, strength, form, all_routes.routes,
        labeler, date::TEXT, marketing_notice
    FROM selected JOIN all_routes USING (product_id)
    LEFT JOIN strengths USING (product_id) LEFT JOIN labels USING (set_id)
    ORDER BY lower(name), ndc, product_id
"""
# A label refers to the one that it replaces by set id or by document id.
REPLACEMENTS_SQL = """
    WITH
        replacements AS (SELECT unnest(replaces) AS id, set_id AS new_set_id, date AS new_date FROM labels),
        ids AS (SELECT unnest([set_id, document_id]) AS id, set_id FROM labels)
    SELECT set_id, new_set_id FROM ids JOIN replacements USING (id) ORDER BY new_date, new_set_id
"""


class ProductRecord(NamedTuple):
    """`marketing_notice` is None if the product is marketed. `replaced_by` is a newer label's set id."""

    product_id: str
    set_id: str
    ndc: str | None
    name: str | None
    generic_name: str | None
    strength: str | None
    form: str | None
    routes: list[str]
    labeler: str | None
    label_date: str | None
    marketing_notice: str | None
    label_type: str
    replaced_by: str | None

    @property
    def url(self) -> str:
        is_url_safe = self.set_id.isascii() and self.set_id.replace("-", "").isalnum()  # `quote` is slow
        return LABEL_URL_PREFIX + (self.set_id if is_url_safe else quote(self.set_id, safe=""))


def fetch_products(database: TableDatabase, product_ids: set[str] | None) -> list[ProductRecord]:
    """Return the records of `product_ids`, or of every product if it is None, sorted by name."""
    if not database.is_shared:
        return _query_products(database, product_ids)
    products, index_by_id = database.get_cached(_index_products, version=date.today())
    if product_ids is None:
        return products.copy()
    return [
        products[index] for index in sorted(map(index_by_id.__getitem__, index_by_id.keys() & product_ids))
    ]


def _index_products(database: TableDatabase) -> tuple[list[ProductRecord], dict[str, int]]:
    """Return every record, with one copy of each distinct text, and the index of each product id."""
    products = [
        ProductRecord._make(sys.intern(value) if isinstance(value, str) else value for value in product)
        for product in _query_products(database, None)
    ]
    return products, {product.product_id: index for index, product in enumerate(products)}


def _query_products(database: TableDatabase, product_ids: set[str] | None) -> list[ProductRecord]:
    # Tables of format 1 have no column `replaces`.
    has_replacements = "replaces" in database.fetch_column("DESCRIBE labels")
    replacements = dict(database.fetch_rows(REPLACEMENTS_SQL)) if has_replacements else {}
    rows = database.fetch_rows(PRODUCTS_SQL, ids=product_ids, today=date.today())
    get_category = cache(get_label_category)
    return [ProductRecord._make((*row[2:], get_category(*row[:2]), replacements.get(row[3]))) for row in rows]
