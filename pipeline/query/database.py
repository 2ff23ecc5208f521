"""Query the tables' Parquet files with DuckDB, without importing pandas or pyarrow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import duckdb

from extract.spl.passage_index import format_parquet_scan
from pipeline.storage.connections import create_connection, translate_read_errors
from pipeline.storage.consistency import TablesVersion, read_tables_version
from pipeline.storage.manifests import read_manifest

VIEW_NAMES = ("labels", "products", "ingredients", "packages")
# XML cannot contain this character, so it is a safe delimiter for any value.
VALUE_SEPARATOR = "\x1f"
# The values of the parameter `ids`. Binding them as one text is twice as fast as binding a list.
SELECTED_IDS_SQL = f"(SELECT unnest(string_split($ids, '{VALUE_SEPARATOR}')))"
# Whether a row of `members` belongs to one of the products `ids`. If `ids` is None, every row does.
CANDIDATE_SQL = f"($ids IS NULL OR root_id IN {SELECTED_IDS_SQL})"

# Compression saves 130 MB of this table for 54,000 labels. It would slow the queries of the other tables.
COMPRESSED_TABLE_NAME = "ingredients"
COMPRESSED_TABLE_SQL = """
    ATTACH ':memory:' AS compressed (COMPRESS);
    CREATE TABLE compressed.{name} AS FROM {source};
    CHECKPOINT compressed;
    CREATE VIEW {name} AS FROM compressed.{name};
"""

# `root_id` is the outermost kit that contains a product, or the product itself.
# `parts` has it for the parts of kits, and `members` for every product.
SETUP_SQL = """
    CREATE TABLE parts AS WITH RECURSIVE
        direct_parts AS MATERIALIZED (SELECT product_id, kit_id FROM products WHERE kit_id IS NOT NULL),
        roots(product_id, root_id) AS (
            SELECT product_id, kit_id FROM direct_parts
            WHERE kit_id NOT IN (SELECT product_id FROM direct_parts)
            UNION SELECT direct_parts.product_id, root_id
            FROM direct_parts JOIN roots ON kit_id = roots.product_id
        )
        FROM direct_parts JOIN roots USING (product_id);
    CREATE VIEW members AS SELECT products.*, coalesce(root_id, product_id) AS root_id
        FROM products LEFT JOIN parts USING (product_id);
"""


@dataclass
class CacheEntry:
    """`values_by_version` has at most one item. A thread holds `lock` while it computes the value."""

    values_by_version: dict[Hashable, Any] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)


@dataclass(frozen=True)
class TableDatabase:
    """One query's private connection. `paths_by_table` maps each table's name to its Parquet files.

    If `is_shared` is set, the tables are in memory and outlive the query, which may create only TEMP tables.
    """

    connection: duckdb.DuckDBPyConnection
    invented: bool
    paths_by_table: dict[str, list[str]]
    is_shared: bool = False
    _cache: dict[Hashable, CacheEntry] = field(default_factory=dict)

    def get_cached[T](self, function: Callable[..., T], *arguments: Hashable, version: Hashable = None) -> T:
        """Return `function(self, *arguments)`, computed once for these tables. Do not modify the result.

        `version` identifies the other inputs, such as a file or the date. A new one replaces the result.
        Nothing else is evicted, so `arguments` must not come from a request.
        """
        return self._compute_once((function, *arguments), version, partial(function, self, *arguments))

    def fetch_superset[T](self, function: Callable[..., T], ids: set[str] | None, *arguments: Hashable) -> T:
        """Return `function(self, ids, *arguments)`, or in a shared database its result for `ids=None`.

        That result is cached until `arguments` change. Do not modify it.
        """
        if self.is_shared:
            return self._compute_once(function, arguments, partial(function, self, None, *arguments))
        return function(self, ids, *arguments)

    def _compute_once[T](self, key: Hashable, version: Hashable, compute_value: Callable[[], T]) -> T:
        entry = self._cache.setdefault(key, CacheEntry())
        with entry.lock:
            if version not in entry.values_by_version:
                entry.values_by_version.clear()
                entry.values_by_version[version] = compute_value()
            return entry.values_by_version[version]

    def fetch_cached_column(self, query: str) -> list[Any]:
        """Return the first column of `query`, which has no parameters. Do not modify the result."""
        return self.get_cached(TableDatabase.fetch_column, query)

    def format_subquery(self, query: str, *file_versions: Hashable) -> str:
        """Return a table expression for `query`, whose rows a shared database computes once.

        `query` may filter by `CANDIDATE_SQL`, and must then select `root_id`. `file_versions` identify the
        contents of the other files that it reads.
        """
        if not self.is_shared:
            return f"({query})"
        table = self.get_cached(
            _materialize_query, query.replace(CANDIDATE_SQL, "true"), version=file_versions
        )
        return f"(FROM {table} WHERE {CANDIDATE_SQL})" if CANDIDATE_SQL in query else table

    def fetch_rows(self, query: str, **parameters: object) -> list[Any]:
        """Return the rows of `query`. A set in `parameters` is bound as a list, or as one text for `ids`."""
        if isinstance(ids := parameters.get("ids"), set):
            parameters["ids"] = VALUE_SEPARATOR.join(ids)
            # Unlike the disjunction, a plain semi join filters the scan.
            query = query.replace(CANDIDATE_SQL, f"root_id IN {SELECTED_IDS_SQL}")
        bound_parameters = {
            name: list(value) if isinstance(value, set | frozenset) else value
            for name, value in parameters.items()
        }
        return self.connection.execute(query, bound_parameters).fetchall()

    def open_cursor(self) -> TableDatabase:
        """Return a connection to the same database for another thread. It closes with this one."""
        cursor = self.connection.cursor()
        cursor.execute("SET enable_progress_bar = false")
        return replace(self, connection=cursor)

    def fetch_column(self, query: str, **parameters: object) -> list[Any]:
        """Return the first column of `query`."""
        return [row[0] for row in self.fetch_rows(query, **parameters)]


def _materialize_query(database: TableDatabase, query: str) -> str:
    table = f"subquery_{abs(hash(query))}"
    database.connection.execute(f"CREATE OR REPLACE TABLE {table} AS {query}")
    return table


def split_values(text: str | None) -> list[str]:
    """Return the values that `VALUE_SEPARATOR` joins in `text`."""
    return text.split(VALUE_SEPARATOR) if text else []


class SharedTables:
    """The in-memory copy of the newest tables in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._lock = directory, Lock()
        self._database: TableDatabase | None = None
        self._version: TablesVersion | None = None

    def open_cursor(self) -> TableDatabase:
        """Return a private connection. The previous copy is freed when its last connection closes."""
        with self._lock:
            version = read_tables_version(self._directory)
            if self._database is None or version != self._version:
                self._database = None
                self._database, self._version = _create_database(self._directory, is_shared=True), version
            return self._database.open_cursor()


_shared_tables_by_directory: dict[Path, SharedTables] = {}


@contextmanager
def keep_tables_loaded(directory: Path) -> Iterator[None]:
    """Within this context, `open_database(directory)` uses one in-memory copy and one cache of results."""
    _shared_tables_by_directory[directory.absolute()] = SharedTables(directory)
    try:
        yield
    finally:
        _shared_tables_by_directory.pop(directory.absolute(), None)


@contextmanager
def open_database(directory: Path) -> Iterator[TableDatabase]:
    """Open a connection with a view or copy of each of `VIEW_NAMES` in the tables `directory`."""
    with translate_read_errors(directory, "extract"):
        shared_tables = _shared_tables_by_directory.get(directory.absolute())
        database = shared_tables.open_cursor() if shared_tables else _create_database(directory)
        with database.connection:
            yield database


def _create_database(directory: Path, is_shared: bool = False) -> TableDatabase:
    manifest = read_manifest(directory, "tables")
    paths_by_table, absolute_directory = defaultdict(list), directory.resolve()
    for name in manifest["files"]:
        paths_by_table[name.partition(".")[0]].append(f"{absolute_directory}/{name}")
    connection, relation_type = create_connection(), "TABLE" if is_shared else "VIEW"
    for name in VIEW_NAMES:
        source = format_parquet_scan(paths_by_table[name])
        if is_shared and name == COMPRESSED_TABLE_NAME:
            connection.execute(COMPRESSED_TABLE_SQL.format(name=name, source=source))
        else:
            connection.execute(f"CREATE {relation_type} {name} AS FROM {source}")
    connection.execute(SETUP_SQL)
    return TableDatabase(connection, manifest["invented"], paths_by_table, is_shared)
