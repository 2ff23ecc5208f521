"""The `survey` command."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.display import get_terminal_width, print_rows, print_table
from pipeline.execution.progress import print_message
from pipeline.query.survey.flattening import flatten_survey, format_excipient_count

DEFAULT_TABLE_WIDTH = 100
MAX_LISTED_LABELERS = 3


@click.command("survey")
@click.option(
    "--active", multiple=True, help="An active ingredient, with its salts. Repeat for a combination."
)
@click.option("--form", help='A dosage form with its subtypes, such as tablet or "oral solution".')
@click.option("--route", help="A route of administration, such as oral, po or iv.")
@click.option("--combinations", is_flag=True, help="Include products that have other actives too.")
@options.tables_option
@options.links_option
@options.format_option
@options.raw_option
def run_survey(output_format: str, raw: bool, links_directory: Path | None, **conditions: Any) -> None:
    """Count the excipients that products of an active, form or route list."""
    from pipeline.query.survey.usage import survey_excipients

    result = survey_excipients(links=links_directory, **conditions)
    rows, columns = flatten_survey(result.rows)
    if output_format == "table":
        _print_survey_table(rows)
    else:
        print_rows(result.rows if output_format == "json" else rows, output_format, columns, raw)
    print_message(str(result))


def _print_survey_table(rows: list[dict[str, Any]]) -> None:
    if "invented" in rows[0]:
        print("From invented labels")
    rows = [
        row
        | {
            "excipient": row["excipient_name"],
            "share": f"{100 * row['share']:.3g}%",
            "formulations": row["formulation_count"],
            "applications": row["application_count"],
        }
        for row in rows
    ]
    columns = ["excipient", "share", "formulations", "applications", "functions"]
    print_table(rows, columns, get_terminal_width(DEFAULT_TABLE_WIDTH), _list_details)


def _list_details(row: Mapping[str, Any]) -> Iterator[str]:
    labelers = row["labelers"][:MAX_LISTED_LABELERS]
    if (omitted_count := len(row["labelers"]) - len(labelers)) > 0:
        labelers.append(f"{omitted_count:,} more")
    has_grades = row["grades"] != [format_excipient_count({"name": row["excipient_name"], **row})]
    details = {
        "Grades": row["grades"] * has_grades,
        "Used by": labelers,
        "Used with": row["used_with"],
        "Largest approved": row.get("max_amounts"),
    }
    return (f"{title}: {'; '.join(values)}" for title, values in details.items() if values)


CLI_COMMANDS = [run_survey]
