"""The `interactions` command."""

from collections.abc import Iterator
from pathlib import Path

import click

from pipeline.cli import options
from pipeline.cli.display import DisplayRow, get_terminal_width, print_rows, print_table
from pipeline.execution.progress import print_message

DEFAULT_TABLE_WIDTH = 100


@click.command("interactions")
@click.argument("drugs", nargs=-1, metavar="DRUG DRUG...")
@click.option("--ndcs", type=options.PATH_TYPE, help="A list or a table of NDCs, or - for standard input.")
@options.tables_option
@options.links_option
@options.text_triples_option
@options.format_option
@options.raw_option
def run_interactions(
    drugs: tuple[str, ...],
    ndcs: Path | None,
    tables: Path,
    links_directory: Path | None,
    text_triples_path: Path | None,
    output_format: str,
    raw: bool,
) -> None:
    """Show what the labels state about each pair of drugs.

    A drug is an active ingredient, a product's name or an NDC. A pair without a statement may still interact.
    """
    from pipeline.query.interactions.flattening import flatten_interactions
    from pipeline.query.interactions.pairs import check_interactions

    if len(drugs) < 2 and not ndcs:
        raise click.UsageError("Give at least two drugs, or --ndcs.")
    result = check_interactions(
        tables, drugs, ndcs=ndcs, links=links_directory, text_triples=text_triples_path
    )
    if output_format == "table":
        if any(row["invented"] for row in result.rows):
            print("From invented labels")
        columns = ["drug_a", "drug_b", "status", "management"]
        print_table(result.rows, columns, get_terminal_width(DEFAULT_TABLE_WIDTH), _list_details)
    else:
        rows, columns = flatten_interactions(result.rows)
        print_rows(result.rows if output_format == "json" else rows, output_format, columns, raw)
    print_message(result.summary)


def _list_details(row: DisplayRow) -> Iterator[str]:
    from pipeline.query.interactions.flattening import format_other_statements, format_statement

    if row["note"]:
        yield row["note"]
    if row["evidence"]:
        yield format_statement(row)
        yield from format_other_statements(row)


CLI_COMMANDS = [run_interactions]
