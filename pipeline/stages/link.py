"""The `link` stage: convert the reference files to Parquet, and match them to the tables."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from extract.reference.files import ReferenceFile, read_reference_file
from extract.reference.sources import REFERENCE_SOURCES, ReferenceFileError, SourceName
from extract.reference.table_queries import SOURCE_TABLE_QUERIES
from extract.substances.label_types import LABEL_TYPE_CODES
from extract.substances.orange_book_matching import (
    ActiveStrength,
    OrangeBookEntry,
    match_entries,
    parse_application_number,
)
from extract.substances.strengths import convert_strength
from pipeline.errors import InputError
from pipeline.execution.progress import Advance, track_progress
from pipeline.query.database import open_database
from pipeline.storage import paths
from pipeline.storage.links import (
    LINK_TABLE_COLUMNS,
    MATCH_INPUTS_SQL,
    TABLE_NAMES_BY_SOURCE,
    Links,
    open_links,
)
from pipeline.storage.manifests import INVENTED_NOTICE, compute_file_digest, read_output_digest
from pipeline.storage.outputs import IGNORED_FILE_NAMES, replace_directory

# Small row groups let a look-up by name skip all but one of them.
ROW_GROUP_SIZE = 16384
LINK_STEP_COUNT = 4  # reading, inserting, writing and counting take similar times
# For each source and measure, the query of the ids of the matched products and kit parts.
COVERAGE_QUERIES: dict[SourceName, dict[str, str]] = {
    "classes": {"with a class": "SELECT product_id FROM {product_classes}"},
    "rxnorm": {"with an RxCUI": "SELECT product_id FROM products JOIN {label_rxcuis} USING (set_id)"},
    "orange_book": {
        "by application": "SELECT product_id FROM products JOIN book_applications USING (application_number)",
        "by application and strength": "SELECT product_id FROM {product_equivalence}",
        "with an equivalence code": "SELECT product_id FROM {product_equivalence} WHERE te_codes <> []",
    },
    "inactive_ingredients": {
        "with some inactive listed": "SELECT product_id FROM ingredients "
        "WHERE role = 'inactive' AND unii IN (SELECT unii FROM {inactive_amounts})",
        "with every inactive listed": "SELECT product_id FROM ingredients WHERE role = 'inactive' GROUP BY 1 "
        "HAVING bool_and((unii IN (SELECT unii FROM {inactive_amounts})) IS TRUE)",
    },
    "unii_names": {
        "with names for every ingredient": "SELECT product_id FROM ingredients GROUP BY 1 "
        "HAVING bool_and((unii IN (SELECT unii FROM {unii_names})) IS TRUE)",
    },
}


class MatchCounts(NamedTuple):
    """Numbers of products, a kit counting as one: in all, and on human prescription labels."""

    product_count: int
    prescription_count: int


@dataclass(frozen=True)
class LinkResult:
    """`sources` maps each linked source to its `file_name`, `sha256`, `row_count` and `matches`."""

    output_directory: Path
    sources: dict[SourceName, dict[str, Any]]
    totals: MatchCounts
    notes: list[str]

    def __str__(self) -> str:
        lines = []
        for source_name, record in self.sources.items():
            title = REFERENCE_SOURCES[source_name].title
            lines.append(f"{record['file_name']}: {title}, {record['row_count']:,} rows")
            for measure, counts in record["matches"].items():
                share = counts["product_count"] / max(self.totals.product_count, 1)
                prescription_share = counts["prescription_count"] / max(self.totals.prescription_count, 1)
                lines.append(
                    f"  {counts['product_count']:,} of {self.totals.product_count:,} products {measure} "
                    f"({share:.1%}; {prescription_share:.1%} of prescription products)"
                )
        return "\n".join([*lines, *self.notes, f"Wrote {self.output_directory}."])


def link_references(
    tables: str | Path = paths.TABLES_DIRECTORY,
    reference: str | Path | None = None,
    out: str | Path = paths.LINKS_DIRECTORY,
) -> LinkResult:
    """Link the reference files in the directory `reference` to `tables`, and write the links to `out`.

    A source without a file gets an empty table. The default directory `reference` need not exist.
    """
    tables_directory, output_directory = paths.validate_local_path(tables), paths.validate_local_path(out)
    tables_digest = read_output_digest(tables_directory, "tables")
    with track_progress("Linking", LINK_STEP_COUNT) as advance_progress:
        reference_files, notes = _read_directory(
            paths.validate_local_path(reference or paths.REFERENCE_DIRECTORY),
            _list_linked_names(output_directory),
        )
        advance_progress()
        with (
            open_database(tables_directory) as database,
            replace_directory(output_directory, "links") as output,
        ):
            sources = _write_link_tables(
                database.connection, reference_files, output.directory, advance_progress
            )
            totals = _count_products(database.connection, "SELECT product_id FROM products")
            output.input_digests = {record["file_name"]: record["sha256"] for record in sources.values()}
            output.input_digests["tables"] = tables_digest
            output.manifest.update(invented=database.invented, sources=sources, totals=totals._asdict())
    return LinkResult(output_directory, sources, totals, notes + [INVENTED_NOTICE] * database.invented)


def _write_link_tables(
    connection: duckdb.DuckDBPyConnection,
    reference_files: dict[SourceName, ReferenceFile],
    directory: Path,
    advance_progress: Advance,
) -> dict[SourceName, dict[str, Any]]:
    """Write the link tables of `reference_files` to `directory`, and return `LinkResult.sources`."""
    for table_name, columns in LINK_TABLE_COLUMNS.items():
        connection.execute(f"CREATE TABLE {table_name} ({columns})")
    sources = {
        name: _insert_rows(connection, reference_file) for name, reference_file in reference_files.items()
    }
    advance_progress()
    _insert_orange_book_matches(connection)
    for table_name in LINK_TABLE_COLUMNS:
        # Through a Python file, a full disk raises OSError, and not a DuckDB error.
        with (directory / f"{table_name}.parquet").open("wb") as file:
            table = connection.table(table_name).to_arrow_table()
            pq.write_table(table, file, ROW_GROUP_SIZE, compression="zstd", use_dictionary=False)
    advance_progress()
    for source_name, record in sources.items():
        record["matches"] = {
            measure: _count_products(connection, Links(directory).format_query(query))._asdict()
            for measure, query in COVERAGE_QUERIES[source_name].items()
        }
    return sources


def _list_linked_names(links_directory: Path) -> list[str]:
    """Return the names of the reference files of the links in `links_directory`, if it has valid links."""
    try:
        return list(open_links(links_directory).source_files.values())
    except InputError:
        return []


def _read_directory(
    directory: Path, linked_names: list[str]
) -> tuple[dict[SourceName, ReferenceFile], list[str]]:
    """Return the reference files in `directory` by source, and notes on ignored and missing files.

    An unrecognized file is an error if it is one of `linked_names`, since ignoring it would drop its links.
    """
    is_absent_default = paths.is_same_path(directory, paths.REFERENCE_DIRECTORY) and not directory.exists()
    if not (is_absent_default or directory.is_dir()):
        raise InputError(f"{directory} is not a directory. Pass the directory of the reference files.")
    reference_files: dict[SourceName, ReferenceFile] = {}
    ignored_names = []
    for path in [] if is_absent_default else sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name in IGNORED_FILE_NAMES:
            continue
        try:
            reference_file = None if path.is_dir() else read_reference_file(path)
            if reference_file is None and path.name in linked_names:
                raise ReferenceFileError(f"{path} no longer has the columns of a reference file.")
        except ReferenceFileError as error:
            raise InputError(f"{error} Download it again, or remove it. No link was changed.") from error
        if reference_file is None:
            ignored_names.append(path.name)
            continue
        first_file = reference_files.setdefault(reference_file.source_name, reference_file)
        if first_file is not reference_file and not first_file.rows.equals(reference_file.rows):
            raise InputError(
                f"{first_file.path} and {path} are different releases of the "
                f"{REFERENCE_SOURCES[first_file.source_name].title}. Remove one of them."
            )
    notes = [f"Ignored, as not reference files: {', '.join(ignored_names)}."] if ignored_names else []
    if missing_titles := [
        source.title for name, source in REFERENCE_SOURCES.items() if name not in reference_files
    ]:
        missing_files = ", ".join(missing_titles) if reference_files else "reference files"
        notes.append(
            f"{directory} has no {missing_files}, so those link tables are empty. "
            "`pipeline fetch reference` downloads them."
        )
    return reference_files, notes


def _insert_rows(connection: duckdb.DuckDBPyConnection, reference_file: ReferenceFile) -> dict[str, Any]:
    """Insert the rows of `reference_file` into its link table, and return its record for the manifest."""
    table_name = TABLE_NAMES_BY_SOURCE[reference_file.source_name][0]
    query = SOURCE_TABLE_QUERIES[reference_file.source_name]
    connection.register("file_rows", reference_file.rows)
    try:
        [(row_count,)] = connection.execute(f"INSERT INTO {table_name} {query}").fetchall()
    except duckdb.ConversionException as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{reference_file.path} has an invalid value ({cause}). Download it again, or remove it."
        ) from error
    file_name, digest = reference_file.path.name, compute_file_digest(reference_file.path)
    connection.execute(
        "INSERT INTO link_sources VALUES (?, ?, ?, ?)",
        [reference_file.source_name, file_name, digest, row_count],
    )
    return {"file_name": file_name, "sha256": digest, "row_count": row_count}


def _insert_orange_book_matches(connection: duckdb.DuckDBPyConnection) -> None:
    """Fill `orange_book_matches`, and `book_applications` with the listed applications of labels."""
    entries_by_application: defaultdict[str | None, list[OrangeBookEntry]] = defaultdict(list)
    for row in connection.sql(f"SELECT {', '.join(OrangeBookEntry._fields)} FROM orange_book").fetchall():
        entries_by_application[row[0]].append(OrangeBookEntry(*row))
    matches, applications = [], set()
    query = f"SELECT DISTINCT * EXCLUDE (product_id) FROM ({MATCH_INPUTS_SQL}) ORDER BY match_key"
    for application_number, form, active_rows, match_key in connection.sql(query).fetchall():
        if entries := entries_by_application.get(parse_application_number(application_number)):
            applications.add(application_number)
            actives = [
                ActiveStrength(name or "", convert_strength(*strength)) for name, *strength in active_rows
            ]
            if rating := match_entries(form or "", actives, entries):
                matches.append({"match_key": match_key, **rating._asdict()})
    if matches:
        connection.from_arrow(pa.Table.from_pylist(matches)).insert_into("orange_book_matches")
    connection.execute(
        "CREATE TABLE book_applications AS SELECT unnest(?::TEXT[]) AS application_number",
        [list(applications)],
    )


def _count_products(connection: duckdb.DuckDBPyConnection, id_query: str) -> MatchCounts:
    """Count the products that `id_query` selects, directly or through a part of a kit."""
    query = f"""
        SELECT count(DISTINCT root_id), count(DISTINCT root_id) FILTER (list_contains(?, type_code))
        FROM members JOIN labels USING (set_id) WHERE product_id IN ({id_query})
    """
    return MatchCounts(*connection.execute(query, [LABEL_TYPE_CODES["prescription"]]).fetchall()[0])
