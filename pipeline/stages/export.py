"""The `export` stage: tables, a dataset or a run as files for other tools."""

from pathlib import Path
from pkgutil import resolve_name

from pipeline.datasets.conversion import DatasetArgument
from pipeline.errors import InputError, format_suggestion
from pipeline.export.derived_tables import add_concept_ids, add_drug_effects, add_link_tables
from pipeline.export.results import ExportResult
from pipeline.export.sources import ExportSource, open_source
from pipeline.storage import paths
from pipeline.storage.links import open_links

TABULAR_KINDS = ("tables", "table", "text-triples", "dataset")
GRAPH_KINDS = ("tables", "text-triples", "dataset")
# Each format's writer, and the kinds of source that it accepts. Writers are imported on demand, because
# only embeddings need torch.
EXPORT_FORMATS = {
    "csv": ("csv_tables:write_csv", TABULAR_KINDS),
    "xlsx": ("workbook:write_workbook", TABULAR_KINDS),
    "tsv": ("splits:write_tsv", ("dataset",)),
    "rdf": ("rdf:write_rdf", GRAPH_KINDS),
    "neo4j": ("neo4j:write_neo4j", GRAPH_KINDS),
    "embeddings": ("embeddings:write_embeddings", ("run",)),
}
KIND_DESCRIPTIONS = {
    "tables": "tables",
    "table": "one table",
    "text-triples": "text triples",
    "dataset": "a dataset",
    "run": "a run",
}


def export(
    path: DatasetArgument,
    format: str,
    out: str | Path,
    raw: bool = False,
    *,
    links: str | Path | None = None,
    text_triples: str | Path | None = None,
    tables: str | Path | None = None,
) -> ExportResult:
    """Write the contents of `path` to `out`: a directory for csv, tsv and neo4j, else a file.

    With `raw`, csv has exact values and a `schema.sql`, and no spreadsheet guard.
    An export of tables includes the `links`, and the table by drug from `text_triples`. An export of text
    triples includes the table by drug from `tables`.
    """
    output_path = paths.validate_local_path(out)
    if format not in EXPORT_FORMATS:
        raise InputError(f'There is no format "{format}". {format_suggestion(format, EXPORT_FORMATS)}')
    if raw and format != "csv":
        raise InputError(f"--raw applies only to csv: {format} always has exact values. Remove --raw.")
    source = open_source(path)
    writer_name, accepted_kinds = EXPORT_FORMATS[format]
    if source.kind not in accepted_kinds:
        valid_formats = [name for name, (_, kinds) in EXPORT_FORMATS.items() if source.kind in kinds]
        raise InputError(
            f"{source.path} contains {KIND_DESCRIPTIONS[source.kind]}, and {format} is for "
            f"{' or '.join(KIND_DESCRIPTIONS[kind] for kind in accepted_kinds)}. "
            f"Use --format {' or '.join(valid_formats)}."
        )
    source_root = source.path.parent if source.kind == "table" else source.path
    if output_path.resolve().is_relative_to(source_root.resolve()):
        raise InputError(f"{output_path} is inside the input {source_root}. Choose another --out.")
    source = _add_derived_tables(
        source, *(Path(value) if value else None for value in (links, text_triples, tables))
    )
    write_output = resolve_name(f"pipeline.export.{writer_name}")
    return write_output(source, output_path, raw=True) if raw else write_output(source, output_path)


def _add_derived_tables(
    source: ExportSource,
    links_directory: Path | None,
    text_triples_path: Path | None,
    tables_directory: Path | None,
) -> ExportSource:
    has_labels = source.kind in ("tables", "text-triples")
    if links_directory and not has_labels:
        raise InputError("--links applies only to a directory of tables, or to text triples. Remove it.")
    if text_triples_path and source.kind != "tables":
        raise InputError("--text-triples applies only to a directory of tables. Remove it.")
    if tables_directory and source.kind != "text-triples":
        raise InputError("--tables applies only to text triples. Remove it.")
    if not has_labels:
        return source
    links = open_links(links_directory)
    source = add_link_tables(source, links) if source.kind == "tables" else add_concept_ids(source, links)
    return add_drug_effects(source, tables_directory, text_triples_path, links)
