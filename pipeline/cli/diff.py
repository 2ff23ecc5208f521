"""The `diff` command."""

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.display import DisplayRow, get_terminal_width, print_rows, wrap_lines
from pipeline.execution.progress import print_message


@click.command("diff")
@click.argument("old", type=options.PATH_TYPE)
@click.argument("new", type=options.PATH_TYPE)
@click.option("--ndcs", type=options.PATH_TYPE, help="Only the products of this list or table of NDCs.")
@click.option("--check", multiple=True, metavar="X", help="List the products whose status for X changed.")
@click.option("--groups", type=options.PATH_TYPE, help="A TOML file that adds to the groups of substances.")
@options.links_option
@options.format_option
@options.raw_option
def run_diff(
    old: Path, new: Path, links_directory: Path | None, output_format: str, raw: bool, **diff_options: Any
) -> None:
    """List what changed from the directory of tables OLD to NEW.

    It compares labels, products, ingredients, packages and passages. X is a substance, as for `find`.
    """
    from pipeline.query.diff.tables import DIFF_COLUMNS, diff_tables

    result = diff_tables(old, new, links=links_directory, **diff_options)
    if output_format == "table":
        print("".join(f"{line}\n" for line in _format_changes(result.rows)), end="")
    else:
        print_rows(result.rows, output_format, DIFF_COLUMNS, raw)
    print_message(result.summary)


def _format_changes(rows: Iterable[DisplayRow]) -> Iterator[str]:
    """Yield a heading for each label, and under it each change with its old and new values."""
    width = get_terminal_width(default=sys.maxsize)
    for set_id, (first_row, *other_rows) in groupby(rows, itemgetter("set_id")):
        yield from wrap_lines(f"{set_id}  {first_row['name'] or ''}", width)
        for row in (first_row, *other_rows):
            subject = " ".join(filter(None, (row["record_type"], row["change_type"], row["ndc"])))
            yield from wrap_lines(
                "; ".join(filter(None, (subject, row["field"], row["detail"]))), width, "  "
            )
            if row["old_value"] == row["new_value"]:
                values = {" ": row["new_value"]}
            else:
                values = {"-": row["old_value"], "+": row["new_value"]}
            for sign, value in values.items():
                yield from wrap_lines(value, width, f"    {sign} ") if value else ()


CLI_COMMANDS = [run_diff]
