"""The `predict` command."""

import sys
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.display import DisplayRow, get_terminal_width, print_rows, print_table, wrap_lines
from pipeline.execution.progress import print_message

DEFAULT_TABLE_WIDTH = 110


@click.command("predict")
@click.argument("name", required=False)
@click.option(
    "--run",
    type=options.PATH_TYPE,
    help="A directory or a name.  [default: the final run of prfreq, or of formulations for its relations]",
)
@click.option("--relation", help="The relation to predict.  [default: each]")
@click.option(
    "--given",
    multiple=True,
    metavar="RELATION=TAIL",
    callback=options.parse_key_values,
    help="A fact, such as active, form, route, labeler, strength, color or shape. Repeat for more.",
)
@click.option("--complete", is_flag=True, help="Predict complete lists of inactives instead of a ranking.")
@click.option("--explain", is_flag=True, help="Add the facts and similar heads that raised each answer most.")
@click.option("--queries", type=options.PATH_TYPE, help="A table with the columns head and relation.")
@click.option(
    "--top", type=click.IntRange(min=1), help="Answers for each relation.  [default: 10, or 3 lists]"
)
@options.links_option
@options.format_option
@options.raw_option
@click.option("--device", default="cpu", show_default=True, help="auto, cpu or cuda.")
def run_predict(output_format: str, raw: bool, links_directory: Path | None, **request: Any) -> None:
    """Rank the likely facts of the product NAME, or of a new one."""
    if bool(request["queries"]) == bool(request["name"] is not None or request["given"]):
        raise click.UsageError("Pass a NAME, --given or both; or else --queries.")
    from pipeline.query.predict.flattening import flatten_predictions
    from pipeline.query.predict.prediction import predict_tails

    result = predict_tails(**request, links=links_directory, by_excipient=output_format == "table")
    rows, columns = flatten_predictions(result.rows)
    if output_format == "table":
        _print_sections(rows, columns)
    else:
        print_rows(result.rows if output_format == "json" else rows, output_format, columns, raw)
    print_message(str(result))


def _print_sections(rows: list[dict[str, Any]], row_columns: list[str]) -> None:
    """Print the stated, mined and predicted `rows` as separate tables."""
    origin_suffix = ", from invented labels" * ("invented" in row_columns)
    sections = {
        "Stated": ([row for row in rows if row["stated"]], []),
        "Mined from prose": ([row for row in rows if not (row["rank"] or row["stated"])], ["mined_score"]),
    }
    for title, (section_rows, columns) in sections.items():
        if section_rows:
            print(title + origin_suffix)
            print_rows(section_rows, "table", ["head", "relation", "tail", *columns])
            print()
    print(f"Predicted{origin_suffix}")
    grouped_rows = [row for row in rows if row.keys() & {"list_rank", "excipient_rank"}]
    predictions = [row for row in rows if row["rank"] and not row.keys() & {"list_rank", "excipient_rank"}]
    if predictions or not grouped_rows:
        score_column = "probability" if predictions and predictions[0]["probability"] is not None else "score"
        columns = [score_column, *{"precedents"} & set(row_columns)]
        print_table(
            predictions,
            ["head", "relation", "rank", "tail", *columns],
            get_terminal_width(sys.maxsize),
            lambda row: row.get("reasons", ()),
        )
    for head, head_rows in groupby(grouped_rows, itemgetter("head")):
        _print_line(f"Inactives of {head}")
        (_print_complete_lists if "list_rank" in row_columns else _print_excipients)(list(head_rows))


def _print_excipients(rows: list[dict[str, Any]]) -> None:
    """Print a line for each excipient of `rows`, with its grades beneath."""
    excipient_rows = []
    for rank, group in groupby(rows, itemgetter("excipient_rank")):
        first_row = (grades := list(group))[0]
        name = first_row["excipient_name"] + " (a further grade)" * first_row["is_further_grade"]
        cells = {"rank": rank, "excipient": name, "probability": first_row["excipient_probability"]}
        excipient_rows.append(first_row | cells | {"grades": grades})
    columns = ["rank", "excipient", "probability", "functions"]
    print_table(excipient_rows, columns, get_terminal_width(DEFAULT_TABLE_WIDTH), _list_grade_lines)


def _list_grade_lines(row: DisplayRow) -> Iterator[str]:
    for grade in row["grades"]:
        is_only_grade = len(row["grades"]) == 1 and grade["tail"].upper() == row["excipient"]
        texts = [] if is_only_grade else [f"{grade['probability']:.3f} {grade['tail']}"]
        if line := ". ".join([*texts, *_list_amount_lines(grade)]):
            yield line
        yield from (reason if is_only_grade else f"  {reason}" for reason in grade.get("reasons", ()))
    if row.get("precedents"):
        yield f"Listed by: {row['precedents'][0]}"


def _list_amount_lines(row: DisplayRow) -> list[str]:
    return [f"Largest approved: {'; '.join(row['max_amounts'])}"] if row.get("max_amounts") else []


def _print_complete_lists(rows: list[dict[str, Any]]) -> None:
    """Print a table for each list of `rows`, and how its nearest product differs from it."""
    for rank, group in groupby(rows, itemgetter("list_rank")):
        list_rows = [
            row | {"inactive": row["tail"]} | ({"probability": "given"} if row["given"] else {})
            for row in group
        ]
        first_row, tails = list_rows[0], {row["tail"] for row in list_rows}
        print(f"\nList {rank}, expected overlap {first_row['expected_overlap']:.2f}")
        print_table(
            list_rows,
            ["inactive", "probability", "functions"],
            get_terminal_width(DEFAULT_TABLE_WIDTH),
            lambda row: [*_list_amount_lines(row), *row.get("reasons", ())],
        )
        if first_row["nearest_product"]:
            nearest_tails = set(first_row["nearest_inactives"])
            _print_line(f"Nearest real product: {first_row['nearest_product']}")
            differences = {"It also lists": nearest_tails - tails, "It does not list": tails - nearest_tails}
            lines = [f"{title}: {'; '.join(sorted(names))}" for title, names in differences.items() if names]
            for line in lines or ["It has the same list."]:
                _print_line(line)


def _print_line(text: str) -> None:
    print("\n".join(wrap_lines(text, get_terminal_width(DEFAULT_TABLE_WIDTH))))


CLI_COMMANDS = [run_predict]
