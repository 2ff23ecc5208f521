"""The `show` command."""

import sys
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pipeline.cli import options, product_text
from pipeline.cli.display import get_terminal_width, print_rows
from pipeline.cli.label_text import format_passages
from pipeline.execution.progress import print_message
from pipeline.query.show.fields import list_content_fields, list_label_fields
from pipeline.query.show.flattening import flatten_products

if TYPE_CHECKING:
    from pipeline.query.show.product import ProductResult


@click.command("show")
@click.argument("identifier", metavar="NDC|SET_ID")
@click.option(
    "--section", metavar="NAME", help='A section to read, such as "boxed warning", dosage, pregnancy or 5.1.'
)
@options.tables_option
@options.links_option
@options.text_triples_option
@options.format_option
@options.raw_option
def run_show(
    identifier: str,
    section: str | None,
    tables: Path,
    links_directory: Path | None,
    text_triples_path: Path | None,
    output_format: str,
    raw: bool,
) -> None:
    """Show a product and its label, or one section of the label.

    Give the product's NDC or barcode, or a label's set id for all of its products.
    """
    from pipeline.query.show.product import get_product

    result = get_product(
        tables, identifier, section=section, links=links_directory, text_triples=text_triples_path
    )
    if output_format == "table":
        print("\n".join(_format_labels(result, is_section=section is not None)).strip())
    elif output_format == "csv":
        rows, columns = flatten_products(result.rows, is_section=section is not None)
        print_rows(rows, output_format, columns, raw)
    else:
        print_rows(result.rows, output_format, [])
    if result.summary:
        print_message(result.summary)


def _format_labels(result: ProductResult, is_section: bool) -> Iterator[str]:
    """Yield, for each label of `result`, its products and then its contents or the requested section."""
    width = get_terminal_width(default=sys.maxsize)
    for set_id, products in groupby(result.products, itemgetter("set_id")):
        yield ""
        for product in products:
            yield from product_text.format_heading(product, width)
            if not is_section:
                yield from [*product_text.format_product(product, width), ""]
        yield from product_text.format_fields(list_label_fields(product), width)
        if is_section:
            yield from format_passages([row for row in result.rows if row["set_id"] == set_id], width)
        else:
            yield from product_text.format_fields(list_content_fields(product), width)


CLI_COMMANDS = [run_show]
