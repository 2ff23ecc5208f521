"""The `sql` command."""

from pathlib import Path

import click
from pydantic_core import to_json

from pipeline.cli import options
from pipeline.cli.display import print_rows
from pipeline.execution.progress import print_message

DEFAULT_TABLE_ROW_LIMIT = 1000


@click.command("sql")
@click.argument("query")
@options.tables_option
@options.links_option
@options.text_triples_option
@click.option(
    "--table",
    "user_files",
    multiple=True,
    metavar="NAME=FILE",
    callback=options.parse_key_values,
    help="Your own CSV, .xlsx or Parquet file, as a view. Repeat for more.",
)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    help=f"The maximum number of rows.  [default: {DEFAULT_TABLE_ROW_LIMIT} in a table, else all]",
)
@options.format_option
@options.raw_option
def run_sql(
    query: str,
    tables: Path,
    links_directory: Path | None,
    text_triples_path: Path | None,
    user_files: list[tuple[str, str]],
    limit: int | None,
    output_format: str,
    raw: bool,
) -> None:
    """Run a read-only SQL query of the tables, text triples and links.

    QUERY is one statement in DuckDB's dialect. "SHOW TABLES" lists the views, and "DESCRIBE products" the
    columns of one.
    """
    from pipeline.query.sql.execution import execute_sql

    if output_format == "table":
        limit = limit or DEFAULT_TABLE_ROW_LIMIT
    result = execute_sql(query, tables, links_directory, text_triples_path, dict(user_files), limit)
    rows = result.rows
    if output_format != "json":
        rows = [{name: _convert_cell(value, output_format) for name, value in row.items()} for row in rows]
    print_rows(rows, output_format, result.columns, raw)
    print_message(str(result))


def _convert_cell(value: object, output_format: str) -> object:
    """Return a nested `value` as JSON text, and a float in a table with all its digits."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    if isinstance(value, list | tuple | dict):
        return to_json(value).decode()
    return repr(value) if isinstance(value, float) and output_format == "table" else value


CLI_COMMANDS: list[click.Command] = [run_sql]
