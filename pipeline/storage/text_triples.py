"""Open the text triples that `mine` writes, in any format, without importing pyarrow."""

import glob
import json
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb

from extract.mining.interactions import INTERACTION_RELATION, MANAGEMENT_RANKS
from extract.spl.passage_index import format_parquet_scan
from pipeline.errors import InputError
from pipeline.storage import paths
from pipeline.storage.connections import open_connection
from pipeline.storage.consistency import read_file_version, read_tables_version
from pipeline.storage.links import Links
from pipeline.storage.manifests import read_manifest, read_output_digest
from pipeline.storage.parquet_metadata import (
    METADATA_KEY,
    TEXT_TRIPLES_KIND,
    decode_metadata,
    validate_text_triples_format,
)

# The default threshold of queries: at this score a triple is more likely correct than not.
PROBABLE_SCORE = 0.5
# 1 for the most serious management, and null for a triple that is not an interaction.
MANAGEMENT_RANK_SQL = f"list_position({list(MANAGEMENT_RANKS)}, management)"
# The SQL type of each column that format 1 lacks.
ADDED_COLUMN_TYPES = {
    "concept_id": "TEXT",
    "nearest_hpo_id": "TEXT",
    "frequency": "DOUBLE",
    "placebo_frequency": "DOUBLE",
    "boxed_warning": "BOOLEAN",
    "section_code": "TEXT",
    "position": "BIGINT",
    "mechanism": "TEXT",
    "management": "TEXT",
}
# The code of each concept of `{triples}` that `mine` left without one. A substance's name takes
# precedence over a class's, and that over a synonym. An ambiguous synonym has no code.
LINKED_CONCEPTS_QUERY = f"""
    WITH concepts AS MATERIALIZED (
        SELECT DISTINCT concept FROM ({{triples}}) WHERE relation = '{INTERACTION_RELATION}'
            AND concept_id IS NULL
    )
    SELECT concept, arg_min(code, (priority, code)) AS code FROM (
        SELECT concept, 'UNII:' || unii AS code,
            CASE WHEN preferred_name = search_name THEN 0 WHEN name_type = 'of' THEN 1 ELSE 4 END AS priority
        FROM {{unii_names}} JOIN concepts ON search_name = upper(concept)
        QUALIFY priority < 4 OR count(DISTINCT unii) OVER (PARTITION BY concept) = 1
        UNION ALL SELECT concept, 'NDFRT:' || class_id, if(class_type = 'EPC', 2,
            3) FROM {{substance_classes}}
        JOIN concepts ON rtrim(lower(replace(class_name, '-', ' ')), 's') = replace(concept, '-', ' ')
    )
    GROUP BY concept
"""
LINKED_TRIPLES_QUERY = f"""
    SELECT mined.* REPLACE (coalesce(concept_id, if(relation = '{INTERACTION_RELATION}', code, NULL))
        AS concept_id)
    FROM ({{triples}}) AS mined LEFT JOIN ({{concepts}}) AS linked USING (concept)
"""


@dataclass(frozen=True)
class TextTriples:
    """`query` is a SELECT of all rows with the newest format's columns, null where the file lacks one."""

    path: Path
    metadata: dict[str, Any]
    query: str
    has_concept_ids: bool
    has_interactions: bool
    skipped_set_ids: frozenset[str]
    version: Hashable

    @property
    def invented(self) -> bool:
        return bool(self.metadata.get("invented"))

    def format_concepts_query(self, links: Links) -> str:
        """Return a SELECT of the `concept` and `code` of each substance that only `links` code."""
        scans = {name: links.format_scan(name) for name in ("unii_names", "substance_classes")}
        return LINKED_CONCEPTS_QUERY.format(triples=self.query, **scans)

    def join_links(self, links: Links, concepts_query: str | None = None) -> TextTriples:
        """Return these triples with the `concept_id` that `links` give to interacting substances.

        `concepts_query` selects the stored rows of `format_concepts_query`, if the caller has them.
        """
        if not (links.directory and self.has_interactions):
            return self
        concepts_query = concepts_query or self.format_concepts_query(links)
        return replace(self, query=LINKED_TRIPLES_QUERY.format(triples=self.query, concepts=concepts_query))

    @contextmanager
    def open_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Open a private in-memory connection with the view `text_triples`."""
        with open_connection(self.path, "mine") as connection:
            connection.execute(f"CREATE VIEW text_triples AS {self.query}")
            yield connection


def open_text_triples(path: Path | None = None, tables_directory: Path | None = None) -> TextTriples:
    """Open `path`, or the default file. It must be mined from `tables_directory`, if that is given."""
    path = path or paths.TEXT_TRIPLES_PATH
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Make it with `pipeline mine`, or pass --text-triples.")
    tables_version = tables_directory and read_tables_version(tables_directory)
    return _read_text_triples(
        path, tables_directory, (path.resolve(), read_file_version(path), tables_version)
    )


@lru_cache(maxsize=1)
def _read_text_triples(path: Path, tables_directory: Path | None, version: Hashable) -> TextTriples:
    """Read the metadata of `path`. `version` is the cache key of its contents and of the tables."""
    scan = format_parquet_scan([str(path.resolve())])
    with open_connection(path, "mine") as connection:
        column_names = connection.sql(f"FROM {scan}").columns
        metadata_query = "SELECT key, value FROM parquet_kv_metadata($path)"
        entries = dict(
            connection.execute(metadata_query, {"path": glob.escape(str(path.resolve()))}).fetchall()
        )
    metadata = decode_metadata(entries[METADATA_KEY]) if METADATA_KEY in entries else {}
    if metadata.get("kind") != TEXT_TRIPLES_KIND:
        raise InputError(f"{path} is not text triples. Pass the output of `pipeline mine`.")
    validate_text_triples_format(path, metadata)
    if tables_directory and _has_other_source(metadata, tables_directory):
        raise InputError(
            f"{path} was mined from other tables than {tables_directory}. Make it again with `pipeline mine`."
        )
    null_columns = "".join(
        f", NULL::{sql_type} AS {name}"
        for name, sql_type in ADDED_COLUMN_TYPES.items()
        if name not in column_names
    )
    return TextTriples(
        path,
        metadata,
        f"SELECT *{null_columns} FROM {scan}",
        has_concept_ids="concept_id" in column_names,
        has_interactions="management" in column_names,
        skipped_set_ids=frozenset(json.loads(entries.get(b"skipped_labels", "{}"))),
        version=version,
    )


def _has_other_source(metadata: dict[str, Any], tables_directory: Path) -> bool:
    if mined_digest := metadata.get("inputs", {}).get("tables"):
        return bool(mined_digest != read_output_digest(tables_directory, "tables"))
    # Format 1 records no digest.
    return bool(metadata.get("invented") != read_manifest(tables_directory, "tables")["invented"])
