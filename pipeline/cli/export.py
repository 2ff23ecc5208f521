"""The `export` command."""

from pathlib import Path

import click

from pipeline.cli import options
from pipeline.execution.progress import print_message
from pipeline.storage import paths

DEFAULT_EXTENSIONS = {
    "csv": "",
    "xlsx": ".xlsx",
    "tsv": "",
    "rdf": ".ttl",
    "neo4j": "",
    "embeddings": ".parquet",
}


@click.command("export")
@click.argument("path", type=options.PATH_TYPE)
@click.option("--format", type=click.Choice(list(DEFAULT_EXTENSIONS)), required=True, help="See above.")
@click.option("--raw", is_flag=True, help="With csv: exact values and a schema.sql, for a database.")
@click.option(
    "--out", "output_path", type=options.PATH_TYPE, help="Output path.  [default: data/exports/NAME-FORMAT]"
)
@options.links_option
@click.option(
    "--text-triples",
    "text_triples_path",
    type=options.PATH_TYPE,
    help="With tables: the output of `mine`, for the table by drug.  [default: beside PATH]",
)
@click.option(
    "--tables",
    "tables_directory",
    type=options.PATH_TYPE,
    help="With text triples: their tables, for the table by drug.  [default: beside PATH]",
)
def export_files(
    path: Path,
    format: str,
    raw: bool,
    output_path: Path | None,
    links_directory: Path | None,
    text_triples_path: Path | None,
    tables_directory: Path | None,
) -> None:
    """Write tables, a dataset or a run as files for other tools.

    PATH is a directory or a file, or the name of a dataset or a run.

    \b
    csv         tables, one table, text triples or a dataset: a directory of CSV files
    xlsx        the same inputs: one Excel workbook
    tsv         a dataset: a directory of splits, for libraries such as PyKEEN
    rdf         tables, text triples or a dataset: one file, .nt, .ttl, .rdf or .jsonld
    neo4j       the same inputs: a directory of files for neo4j-admin database import
    embeddings  a run: one Parquet file
    """
    from pipeline.stages.export import export

    source_name = path.resolve().name.removesuffix(".parquet")
    default_name = f"{source_name}-{format}{'-raw' * raw}{DEFAULT_EXTENSIONS[format]}"
    output_path = output_path or paths.REPORT_PATH.with_name("exports") / default_name
    result = export(
        path,
        format,
        output_path,
        raw,
        links=links_directory,
        text_triples=text_triples_path,
        tables=tables_directory,
    )
    print_message(str(result))


CLI_COMMANDS = [export_files]
