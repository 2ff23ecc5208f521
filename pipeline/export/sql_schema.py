"""The SQL scripts of a raw CSV export. `schema.sql` is valid in PostgreSQL, DuckDB and SQLite."""

from collections.abc import Mapping

import pyarrow as pa

SQL_TYPES = (
    (pa.types.is_boolean, "BOOLEAN"),
    (pa.types.is_integer, "BIGINT"),
    (pa.types.is_floating, "DOUBLE PRECISION"),
    (pa.types.is_date, "DATE"),
)
# The other tables have no unique column. A label may list one ingredient twice, for example.
PRIMARY_KEYS = {
    "labels": ("set_id",),
    "products": ("product_id",),
    "packages": ("package_id",),
    "sections": ("set_id", "position"),
    "entities": ("side", "name"),
    "text-triples": ("set_id", "head", "relation", "tail"),
}
# The tables whose primary key each table references, in a column of the same name.
REFERENCED_TABLES = {
    "products": ("labels",),
    "ingredients": ("products",),
    "packages": ("products",),
    "sections": ("labels",),
    "triples": ("labels", "products"),
    "label_rxcuis": ("labels",),
    "product_classes": ("products",),
    "product_equivalence": ("products",),
}
# Self-references are added in load.sql: DuckDB rejects a bulk load whose rows reference each other.
SELF_REFERENCES = {"products": "kit_id", "packages": "parent_id"}
INDEXED_COLUMNS = ("ndc9", "ndc11", "unii", "rxcui")


def build_schema_script(schemas: Mapping[str, pa.Schema]) -> str:
    """Return the DDL for the tables of `schemas`, in which a table must follow those that it references."""
    statements = []
    for table, schema in schemas.items():
        definitions = [f"{_quote_names(field.name)} {_get_sql_type(field.type)}" for field in schema]
        if table in PRIMARY_KEYS:
            definitions.append(f"PRIMARY KEY ({_quote_names(*PRIMARY_KEYS[table])})")
        definitions += (
            _format_foreign_key(PRIMARY_KEYS[referenced_table][0], referenced_table)
            for referenced_table in REFERENCED_TABLES.get(table, ())
            if referenced_table in schemas
        )
        statements.append(f'CREATE TABLE "{table}" (\n    ' + ",\n    ".join(definitions) + "\n);\n")
        statements += (
            f'CREATE INDEX "{table}_{column}" ON "{table}" ("{column}");\n'
            for column in INDEXED_COLUMNS
            if column in schema.names
        )
    return "\n".join(statements)


def build_load_script(schemas: Mapping[str, pa.Schema]) -> str:
    """Return a psql script that creates and loads the tables of `schemas` in one transaction."""
    lines = ["-- Run in this directory: psql DATABASE -f load.sql", r"\set ON_ERROR_STOP on", "BEGIN;"]
    lines.append(r"\ir schema.sql")
    lines += (
        rf"""\copy "{table}" FROM '{table}.csv' (FORMAT csv, HEADER, ENCODING 'UTF8')""" for table in schemas
    )
    lines += (
        f'ALTER TABLE "{table}" ADD {_format_foreign_key(column, table)};'
        for table, column in SELF_REFERENCES.items()
        if table in schemas and column in schemas[table].names
    )
    return "\n".join([*lines, "COMMIT;", ""])


def _get_sql_type(arrow_type: pa.DataType) -> str:
    return next((sql_type for matches_type, sql_type in SQL_TYPES if matches_type(arrow_type)), "TEXT")


def _format_foreign_key(column: str, referenced_table: str) -> str:
    referenced_columns = _quote_names(*PRIMARY_KEYS[referenced_table])
    return f'FOREIGN KEY ("{column}") REFERENCES "{referenced_table}" ({referenced_columns})'


def _quote_names(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)
