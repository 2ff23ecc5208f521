"""The `find` command."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from extract.substances.label_types import LABEL_CATEGORIES
from pipeline.cli import options
from pipeline.execution.progress import print_message

if TYPE_CHECKING:
    from pipeline.query.find.results import SearchResult

# The table's width when standard output is not a terminal.
DEFAULT_TABLE_WIDTH = 100
# In a narrower terminal the labeler is printed under the row.
MIN_WIDTH_FOR_LABELER = 120


@click.command("find")
@click.argument("name", required=False)
@options.tables_option
@click.option("--ndcs", type=options.PATH_TYPE, help="A list or a table of NDCs, or - for standard input.")
@click.option("--with", "with_", multiple=True, metavar="X", help="Keep products that have X, or may have.")
@click.option("--without", multiple=True, metavar="X", help="Keep products whose label does not list X.")
@click.option("--check", multiple=True, metavar="X", help="Give each product's status for X, and keep all.")
@click.option("--alternatives-to", metavar="NDC", help="Keep products that can replace that NDC.")
@click.option("--strength", multiple=True, help='A strength in any unit, such as "750 mg" or "100 mg/5 mL".')
@click.option(
    "--form", multiple=True, help='A dosage form with its subtypes, such as tablet or "oral solution".'
)
@click.option("--route", multiple=True, help="A route of administration, such as oral, po or iv.")
@click.option("--labeler", multiple=True, help="Words of the name of the company that filed the label.")
@click.option("--imprint", multiple=True, help='The marks on a tablet or capsule, such as "IP 465".')
@click.option("--color", multiple=True, help="A colour, such as white.")
@click.option("--shape", multiple=True, help="A shape, such as round, oval or capsule.")
@click.option("--class", "class_", multiple=True, help='A pharmacologic class, such as "loop diuretic".')
@click.option("--causes", multiple=True, metavar="CONDITION", help="A side effect, mined from the label.")
@click.option("--treats", multiple=True, metavar="CONDITION", help="A use, mined from the label.")
@click.option("--text", multiple=True, metavar="WORDS", help="Words or a phrase in the label's prose.")
@click.option("--section", metavar="NAME", help="The section that --text searches, such as dosage.")
@click.option(
    "--label-type",
    type=click.Choice([*LABEL_CATEGORIES, "all"], case_sensitive=False),
    default="human",
    show_default=True,
    help="The type of label to search. An NDC is found whatever its type.",
)
@click.option("--all", is_flag=True, help="Include products that are not marketed, and replaced labels.")
@click.option("--groups", type=options.PATH_TYPE, help="A TOML file that adds to the groups of substances.")
@options.links_option
@options.text_triples_option
@options.format_option
@options.raw_option
def run_find(
    tables: Path,
    output_format: str,
    raw: bool,
    links_directory: Path | None,
    text_triples_path: Path | None,
    **search_options: Any,
) -> None:
    """Find products by name, NDC and what they contain.

    NAME is an NDC, a barcode, or words of a name, generic name or active ingredient. X is a UNII, an
    ingredient's name, or a group such as lactose, gluten, peg, latex or "red 40". A product must meet every
    option, and options can be repeated.
    """
    from pipeline.cli.display import print_rows
    from pipeline.query.find.flattening import flatten_search
    from pipeline.stages.find import find_products

    result = find_products(tables, links=links_directory, text_triples=text_triples_path, **search_options)
    if output_format == "table":
        _print_result_table(result, is_list=bool(search_options["ndcs"]))
    elif output_format == "csv":
        rows, columns = flatten_search(result)
        print_rows(rows, output_format, columns, raw)
    else:
        print_rows(result.rows, output_format, [])
    print_message(str(result))


def _print_result_table(result: SearchResult, is_list: bool) -> None:
    from pipeline.cli.display import get_terminal_width, print_table

    table_width = get_terminal_width(DEFAULT_TABLE_WIDTH)
    has_labeler_column = table_width >= MIN_WIDTH_FOR_LABELER
    columns = ["asked" if is_list else "ndc", "name", "strength", "form"] + ["labeler"] * has_labeler_column
    if "original_maker" in result.criterion_columns:
        columns.insert(0, "original_maker")
    columns += ["status"] * bool(result.substance_names or is_list)
    print_table(result.rows, columns, table_width, partial(_list_details, result, not has_labeler_column))


def _list_details(result: SearchResult, include_labeler: bool, row: Mapping[str, Any]) -> Iterator[str]:
    """Yield the lines under `row`: the list's columns, warnings, evidence, and last the label's URL."""
    from pipeline.query.find.flattening import list_criterion_details

    if result.input_columns:
        yield "; ".join(f"{column}: {row[column]}" for column in result.input_columns if row[column])
    if row["product_id"] is None:
        yield row["evidence"]
        return
    if row["note"]:
        yield f"Note: {row['note']}"
    for name in result.substance_names:
        finding = row["substances"][name] if "substances" in row else row
        yield f"{name}: {finding['status']}. {finding['evidence']}"
    yield from list_criterion_details(result.criterion_columns, row)
    label_details = [row["labeler"]] * include_labeler
    label_details += [", ".join(row["routes"]).lower(), row["label_date"] and f"label of {row['label_date']}"]
    yield "; ".join(filter(None, label_details))
    yield row["url"]


CLI_COMMANDS = [run_find]
