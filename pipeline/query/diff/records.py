"""Compare the labels, products, ingredients and packages of two directories of tables."""

from collections.abc import Iterator
from typing import Any

from extract.spl.passage_index import format_parquet_scan
from pipeline.query.database import SELECTED_IDS_SQL, VIEW_NAMES, TableDatabase
from pipeline.query.diff.changes import RecordChange, RecordType
from pipeline.query.find.products import AMOUNT_SQL
from pipeline.query.show.details import PACKAGE_DESCRIPTION_SQL

type NamedRecord = tuple[str | None, dict[str, Any]]

# A part's `product_id` is its position in the kit, so `product_key` identifies it by name and form instead.
KEYED_PRODUCTS_QUERY = f"""
    CREATE TABLE {{side}}_products AS SELECT *, if(kit_id IS NULL, product_id, concat_ws(
        '/', kit_id, lower(name), form,
        row_number() OVER (PARTITION BY kit_id, lower(name), form ORDER BY product_id)
    )) AS product_key
    FROM {{products}} WHERE set_id IN {SELECTED_IDS_SQL}
"""
MARKETING_SQL = "marketing_status, marketing_start, marketing_end"
# Only the products of both directories have their ingredients and packages compared.
COMMON_PRODUCTS_SQL = """(
    SELECT set_id, product_key, product_id FROM {side}_products
    WHERE product_key IN (SELECT product_key FROM old_products INTERSECT SELECT product_key FROM new_products)
)"""
# Each query selects a record's identity, the text that names it, and a struct of the fields to compare.
RECORD_QUERIES: dict[RecordType, str] = {
    "label": f"""
        SELECT set_id, NULL AS product_key, NULL AS record_key, version::TEXT,
            struct_pack(version, date, document_id, title, labeler, type)
        FROM {{labels}} WHERE set_id IN {SELECTED_IDS_SQL}
    """,
    "product": f"""
        SELECT set_id, product_key, NULL, concat_ws('; ', ndc, name, form), struct_pack(
            ndc, name, generic_name, form, routes := list_sort(routes), source_ndc, quantity, quantity_unit,
            marketing_category, application_number, {MARKETING_SQL}, colors := list_sort(colors), shape, size,
            size_unit, score, imprint, flavors := list_sort(flavors), dea_schedule
        ) FROM {{side}}_products
    """,
    "ingredient": f"""
        SELECT set_id, product_key, coalesce(unii, upper(name)), coalesce(name, unii), struct_pack(
            name, role, strength := {AMOUNT_SQL}, basis_name, moieties := list_sort(moiety_names)
        ) FROM {{ingredients}} JOIN {COMMON_PRODUCTS_SQL} USING (product_id)
    """,
    "package": f"""
        SELECT set_id, product_key, coalesce(ndc, description), concat_ws('; ', ndc, description),
            struct_pack(description, {MARKETING_SQL})
        FROM (SELECT *, {PACKAGE_DESCRIPTION_SQL} AS description FROM {{packages}})
        JOIN {COMMON_PRODUCTS_SQL} USING (product_id)
    """,
}
# A product can list one identity several times. Such records are compared as sets, whatever their order.
DIFFERENCE_QUERY = """
    WITH
        records(is_new, set_id, product_key, record_key, value, fields) AS NOT MATERIALIZED (
            SELECT false, * FROM ({old}) UNION ALL SELECT true, * FROM ({new})
        ),
        hashes AS (
            SELECT DISTINCT is_new, hash(set_id, product_key, record_key) AS key_hash,
                hash(fields) AS field_hash
            FROM records
        )
    SELECT set_id, product_key,
        list_sort(list((value, fields)) FILTER (NOT is_new)), list_sort(list((value, fields)) FILTER (is_new))
    FROM records WHERE hash(set_id, product_key, record_key) IN (
        SELECT key_hash FROM hashes GROUP BY key_hash, field_hash HAVING count(*) = 1
    )
    GROUP BY set_id, product_key, record_key ORDER BY set_id, product_key, record_key
"""
# Every new version changes these fields of a label, so only the first that differs is reported.
VERSION_FIELDS = ("version", "date", "document_id")


def compare_records(
    old_database: TableDatabase, new_database: TableDatabase, set_ids: set[str]
) -> Iterator[RecordChange]:
    """Yield the changes from `old_database` to `new_database` in the labels `set_ids`, without prose."""
    placeholders = [
        {"side": side} | {table: format_parquet_scan(database.paths_by_table[table]) for table in VIEW_NAMES}
        for side, database in (("old", old_database), ("new", new_database))
    ]
    product_ids: dict[str, str] = {}
    for values in placeholders:
        new_database.fetch_rows(KEYED_PRODUCTS_QUERY.format_map(values), ids=set_ids)
        product_ids.update(
            new_database.fetch_rows(f"SELECT product_key, product_id FROM {values['side']}_products")
        )
    for record_type, query in RECORD_QUERIES.items():
        old_query, new_query = map(query.format_map, placeholders)
        rows = new_database.fetch_rows(
            DIFFERENCE_QUERY.format(old=old_query, new=new_query),
            **{"ids": set_ids} if "$ids" in query else {},
        )
        for set_id, product_key, old_records, new_records in rows:
            change = RecordChange(set_id, product_ids.get(product_key), record_type, "changed", None, None)
            yield from _describe_change(change, old_records, new_records)


def _describe_change(
    change: RecordChange, old_records: list[NamedRecord] | None, new_records: list[NamedRecord] | None
) -> Iterator[RecordChange]:
    """Yield copies of `change` that describe how `old_records` differ from `new_records` of one identity."""
    old_value, new_value = (
        "; ".join(dict.fromkeys(value for value, _ in records or () if value)) or None
        for records in (old_records, new_records)
    )
    change = change._replace(old_value=old_value, new_value=new_value)
    if not old_records or not new_records:
        fields = (old_records or new_records or [])[0][1]
        detail = _format_values([fields["role"], fields["strength"]]) if "role" in fields else None
        yield change._replace(change_type="removed" if old_records else "added", detail=detail)
        return
    differences: dict[str, tuple[str | None, str | None]] = {}
    for field in new_records[0][1]:
        old_text, new_text = (
            _format_values(sorted({_format_values(fields[field]) or "" for _, fields in records}))
            for records in (old_records, new_records)
        )
        if old_text != new_text and not (field in VERSION_FIELDS and differences):
            differences[field] = old_text, new_text
    for field, (old_text, new_text) in differences.items():
        if change.record_type in ("label", "product"):
            yield change._replace(field=field, old_value=old_text, new_value=new_text)
        else:
            yield change._replace(field=field, detail=f"{old_text or 'none'} -> {new_text or 'none'}")


def _format_values(values: Any) -> str | None:
    """Return a value or a list of `values` as text, or None if there is none."""
    items = values if isinstance(values, list) else [values]
    texts = (
        f"{item:.10g}" if isinstance(item, float) else str(item) for item in items if item not in (None, "")
    )
    return ", ".join(texts) or None
