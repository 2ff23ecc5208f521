"""Fetch the attributes, ingredients, packages, parts and links of a few products."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import Any

from pipeline.query.database import SELECTED_IDS_SQL, TableDatabase
from pipeline.query.find.classes import format_product_classes
from pipeline.query.find.products import AMOUNT_SQL, MARKETING_NOTICE_SQL
from pipeline.query.find.ratings import fetch_ratings
from pipeline.storage.links import Links

type DetailRow = dict[str, Any]

# A container and its contents, such as "100 in BOTTLE" or "3 in CASE (150 mL in all)".
PACKAGE_DESCRIPTION_SQL = """concat_ws(
    ' ', printf('%.10g', quantity), nullif(quantity_unit, '1'), 'in ' || form,
    if(
        total_quantity = quantity AND total_quantity_unit = quantity_unit, NULL,
        printf('(%.10g%s in all)', total_quantity, concat(' ' || nullif(total_quantity_unit, '1')))
    )
)"""
# Each query below selects a key and a struct, which is fetched as a dict.
DATES_SQL = "marketing_start := marketing_start::TEXT, marketing_end := marketing_end::TEXT"
# Format 1 has no column `unread_version`.
LABELS_QUERY = f"""
    SELECT set_id, struct_pack(label_version := version, label_title := title, source, unread_version)
    FROM (FROM labels UNION ALL BY NAME SELECT NULL::TEXT AS unread_version WHERE false)
    WHERE set_id IN {SELECTED_IDS_SQL}
"""
PRODUCTS_QUERY = f"""
    SELECT product_id, struct_pack(
        product_id, set_id, kit_id, ndc, name, generic_name, form, routes, quantity, quantity_unit,
        source_ndc, marketing_category, application_number, marketing_status, {DATES_SQL}, dea_schedule,
        colors, shape, size, size_unit, score, imprint, flavors
    ) FROM products WHERE set_id IN {SELECTED_IDS_SQL}
"""
INGREDIENTS_QUERY = f"""
    SELECT product_id, struct_pack(role, name, unii, strength := {AMOUNT_SQL}, basis_name) FROM ingredients
    WHERE product_id IN {SELECTED_IDS_SQL}
"""
PACKAGES_QUERY = f"""
    SELECT product_id, struct_pack(
        package_id, parent_id, ndc, ndc11, description := {PACKAGE_DESCRIPTION_SQL}, marketing_status,
        {DATES_SQL}, note := {MARKETING_NOTICE_SQL}
    ) FROM packages WHERE product_id IN {SELECTED_IDS_SQL}
"""
CLASSES_QUERY = f"""
    SELECT product_id, struct_pack(class_name, class_type, class_id) FROM {{}}
    WHERE product_id IN {SELECTED_IDS_SQL}
    GROUP BY product_id, class_name, class_type, class_id ORDER BY class_type <> 'EPC', class_type, class_name
"""
RXCUIS_QUERY = f"""
    WITH labels AS (SELECT set_id, version FROM labels WHERE set_id IN {SELECTED_IDS_SQL})
    SELECT set_id, struct_pack(rxcui, rxnorm_name, mapped_version) FROM {{label_rxcuis}}
    ORDER BY rxnorm_name, rxcui
"""


def fetch_labels(database: TableDatabase, set_ids: set[str]) -> dict[str, DetailRow]:
    """Return the version, title and files of each of `set_ids`."""
    return dict(database.fetch_rows(LABELS_QUERY, ids=set_ids))


def fetch_details(database: TableDatabase, links: Links, set_ids: set[str]) -> dict[str, DetailRow]:
    """Return the details of each product of the labels `set_ids`, by product id."""
    products = dict(database.fetch_rows(PRODUCTS_QUERY, ids=set_ids))
    product_ids = set(products)
    ratings = fetch_ratings(database, links, product_ids)
    classes_query = CLASSES_QUERY.format(format_product_classes(database, links))
    with links.translate_errors():
        rxcuis = _group_values(database.fetch_rows(links.format_query(RXCUIS_QUERY), ids=set_ids))
        classes = _group_values(database.fetch_rows(classes_query, ids=product_ids))
    lists_by_name = {
        "ingredients": _group_values(database.fetch_rows(INGREDIENTS_QUERY, ids=product_ids)),
        "packages": _group_values(database.fetch_rows(PACKAGES_QUERY, ids=product_ids, today=date.today())),
        "classes": classes,
        "parts": _group_values((product.pop("kit_id"), product) for product in products.values()),
    }
    for product_id, product in products.items():
        product |= {name: lists[product_id] for name, lists in lists_by_name.items()}
        product["te_codes"] = ratings[product_id].te_codes if product_id in ratings else None
    return {
        product["product_id"]: product | {"rxcuis": rxcuis[product["set_id"]]}
        for product in lists_by_name["parts"][None]
    }


def _group_values(pairs: Iterable[tuple[str | None, DetailRow]]) -> defaultdict[str | None, list[DetailRow]]:
    values_by_key = defaultdict(list)
    for key, value in pairs:
        values_by_key[key].append(value)
    return values_by_key
