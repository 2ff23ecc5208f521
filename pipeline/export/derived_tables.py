"""Add to an export the tables that join the labels to the links and to the text triples."""

from dataclasses import replace
from pathlib import Path

from pipeline.errors import InputError
from pipeline.execution.progress import print_message
from pipeline.export.sources import ExportSource, get_hpo_version
from pipeline.query.database import open_database
from pipeline.query.effects.drug_effects import DRUG_EFFECTS_QUERY, DRUG_EFFECTS_TABLE
from pipeline.storage import paths
from pipeline.storage.links import LINK_VIEW_QUERIES, Links
from pipeline.storage.manifests import compute_file_digest, read_output_digest
from pipeline.storage.text_triples import open_text_triples


def add_link_tables(source: ExportSource, links: Links) -> ExportSource:
    """Add to the tables of `source` each view of the links whose reference file is linked."""
    view_names = [name for name in LINK_VIEW_QUERIES if name not in links.describe_empty_tables()]
    if not (links.directory and view_names):
        return source
    with open_database(source.path) as database, links.translate_errors():
        link_tables = {
            name: database.connection.sql(f"FROM {links.format_scan(name)} ORDER BY ALL").to_arrow_table()
            for name in [*view_names, "link_sources"]
        }
    input_digests = source.input_digests | {"links": read_output_digest(links.directory, "links")}
    return replace(source, tables={**source.tables, **link_tables}, input_digests=input_digests)


def add_concept_ids(source: ExportSource, links: Links) -> ExportSource:
    """Add to `source`, which is text triples, the codes that `links` give to interacting substances."""
    text_triples = open_text_triples(source.path)
    if not (links.directory and text_triples.has_interactions):
        return source
    concept_ids = dict(links.fetch_rows(text_triples.format_concepts_query(links)))
    input_digests = source.input_digests | {"links": read_output_digest(links.directory, "links")}
    return replace(source, linked_concept_ids=concept_ids, input_digests=input_digests)


def add_drug_effects(
    source: ExportSource, tables_directory: Path | None, text_triples_path: Path | None, links: Links
) -> ExportSource:
    """Add the table by drug to `source`, which is tables or text triples.

    The other input is `text_triples_path` or `tables_directory`. If that is None, it is the sibling of
    `source` with the default name, and is skipped if absent or stale.
    """
    is_required = bool(tables_directory or text_triples_path)
    parent_directory = source.path.resolve().parent
    if source.kind == "tables":
        tables_directory = source.path
        text_triples_path = text_triples_path or parent_directory / paths.TEXT_TRIPLES_PATH.name
    else:
        tables_directory = tables_directory or parent_directory / paths.TABLES_DIRECTORY.name
        text_triples_path = source.path
    try:
        text_triples = open_text_triples(text_triples_path, tables_directory)
    except InputError as error:
        if is_required:
            raise
        if text_triples_path.exists() and tables_directory.exists():
            print_message(f"Left out {DRUG_EFFECTS_TABLE}: {error}")
        return source
    with open_database(tables_directory) as database, links.translate_errors():
        database.connection.execute(f"CREATE VIEW text_triples AS {text_triples.join_links(links).query}")
        drug_effects = database.connection.sql(DRUG_EFFECTS_QUERY).to_arrow_table()
    input_digests = {
        "tables": read_output_digest(tables_directory, "tables"),
        "text_triples": compute_file_digest(text_triples.path),
    }
    return replace(
        source,
        tables={**source.tables, DRUG_EFFECTS_TABLE: drug_effects},
        input_digests=source.input_digests | input_digests,
        hpo_version=get_hpo_version(text_triples.metadata),
    )
