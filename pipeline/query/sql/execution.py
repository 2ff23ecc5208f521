"""Run one read-only SQL query in a private connection that can open only the files of its views."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from pipeline.errors import InputError
from pipeline.query.sql.validation import validate_query
from pipeline.query.sql.views import TEXT_VIEW_NAMES, ViewCatalog, build_catalog
from pipeline.storage import paths
from pipeline.storage.manifests import INVENTED_NOTICE

if TYPE_CHECKING:
    import pandas as pd

CONNECTION_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
RESTRICTIONS_SQL = """
    SET enable_progress_bar = false; SET python_enable_replacements = false;
    SET enable_external_access = false; SET lock_configuration = true
"""
# Values of these types are returned as text: they have no JSON form, or need a time zone library.
TEXT_TYPE_PATTERN = re.compile(r"\b(BLOB|BIT|TIME ZONE|INTERVAL|GEOMETRY|VARIANT)\b")
MINED_NOTICE = (
    "Text triples are mined automatically: some are wrong, and a missing row does not mean absence."
)


@dataclass(frozen=True)
class SqlResult:
    """`rows` map each of `columns` to its value. `is_truncated` means that the limit cut off further rows."""

    columns: list[str]
    rows: list[dict[str, Any]]
    is_truncated: bool
    notes: list[str]

    def __str__(self) -> str:
        summary = f"{len(self.rows):,} row{'s' * (len(self.rows) != 1)}."
        return "\n".join([summary + " There are more: raise --limit." * self.is_truncated, *self.notes])


def execute_sql(
    query: str,
    tables: str | Path = paths.TABLES_DIRECTORY,
    links: str | Path | None = None,
    text_triples: str | Path | None = None,
    files: Mapping[str, str | Path | pd.DataFrame] | None = None,
    limit: int | None = None,
) -> SqlResult:
    """Return at most `limit` rows of the DuckDB `query`, in which each table is a view of its own name.

    `files` maps further view names to the user's CSV, `.xlsx` or Parquet files, or data frames.
    """
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}.")
    catalog = build_catalog(
        paths.validate_local_path(tables),
        paths.validate_local_path(links) if links else None,
        paths.validate_local_path(text_triples) if text_triples else None,
        {
            name: paths.validate_local_path(table).expanduser()
            if isinstance(table, str | PathLike)
            else table
            for name, table in (files or {}).items()
        },
    )
    query = query.encode(errors="replace").decode()  # an argument that is not UTF-8 has lone surrogates
    identifiers = set(re.findall(r"\w+", query.lower()))
    notes = [reason for name, reason in catalog.unavailable_reasons.items() if name in identifiers]
    try:
        with duckdb.connect(config=CONNECTION_CONFIG) as connection:
            _create_views(connection, catalog)
            validate_query(connection, query)
            columns, records = _fetch_records(connection.sql(query), limit and limit + 1)
    except duckdb.OutOfMemoryException as error:
        raise MemoryError from error
    except duckdb.PermissionException as error:
        raise InputError("`sql` reads only its views. Add a file with --table NAME=FILE.") from error
    except duckdb.Error as error:
        if isinstance(error, duckdb.CatalogException) and "text_triples" not in catalog.queries:
            for name in identifiers.intersection(TEXT_VIEW_NAMES):
                raise InputError(catalog.unavailable_reasons[name]) from error
        # DuckDB's message ends with an excerpt of the query, under which a caret marks the position.
        raise InputError(" ".join(str(error).partition("\nLINE ")[0].split())[:600]) from error
    notes += [MINED_NOTICE] * bool(identifiers.intersection(TEXT_VIEW_NAMES))
    notes += [INVENTED_NOTICE] * catalog.invented
    rows = [dict(zip(columns, record, strict=True)) for record in records[:limit]]
    return SqlResult(columns, rows, len(records) > len(rows), list(dict.fromkeys(notes)))


def _create_views(connection: duckdb.DuckDBPyConnection, catalog: ViewCatalog) -> None:
    """Restrict `connection` to the files of `catalog`, and create its views."""
    allowed_paths = {*catalog.file_paths, *map(glob.escape, catalog.file_paths)}
    connection.execute("SET allowed_paths = ?", [list(allowed_paths)]).fetchall()
    for name, frame in catalog.frames.items():
        connection.register(name, frame)
    connection.execute(RESTRICTIONS_SQL)
    for name, view_query in catalog.queries.items():
        connection.execute(f'CREATE VIEW "{name}" AS {view_query}')


def _fetch_records(relation: duckdb.DuckDBPyRelation, limit: int | None) -> tuple[list[str], list[Any]]:
    """Return the column names of `relation`, made unique, and at most `limit` of its rows."""
    relation = relation.select("*")
    expressions = []
    for position, (name, column_type) in enumerate(zip(relation.columns, relation.types, strict=True), 1):
        cast = "::TEXT" if TEXT_TYPE_PATTERN.search(str(column_type)) else ""
        cast = "::DOUBLE" if column_type.id == "decimal" else cast
        expressions.append(duckdb.SQLExpression(f"#{position}{cast}").alias(name))
    relation = relation.select(*expressions)
    return relation.columns, (relation.limit(limit) if limit else relation).fetchall()
