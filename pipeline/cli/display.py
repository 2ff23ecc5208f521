"""Print rows to standard output as a table, CSV or JSON."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from operator import itemgetter
from typing import Any

import click

from pipeline.export.csv_text import LIST_SEPARATOR, format_csv

type DisplayRow = Mapping[str, Any]

COLUMN_SEPARATOR = "  "
DETAIL_INDENT = "    "
MIN_COLUMN_WIDTH = 12
# Applies to all but the last column, which is not padded.
MAX_COLUMN_WIDTH = 60
# A table truncates longer text. CSV and JSON never do.
MAX_CELL_LENGTH = 1000


def print_rows(rows: Sequence[DisplayRow], format: str, columns: Sequence[str], raw: bool = False) -> None:
    """Print `columns` of `rows`, or every key if `format` is "json". `raw` disables the CSV cell guard."""
    if format == "json":
        from pydantic_core import to_json  # 35 ms, which the other formats do not need

        click.echo(to_json(rows, inf_nan_mode="null"))
    elif format == "csv":
        print(format_csv(rows, columns, raw), end="")
    else:
        print_table(rows, columns, get_terminal_width(default=sys.maxsize))


def get_terminal_width(default: int) -> int:
    """Return `$COLUMNS` or the terminal's width, or `default` if standard output is not a terminal."""
    return shutil.get_terminal_size((default, 0)).columns


def print_table(
    rows: Sequence[DisplayRow],
    columns: Sequence[str],
    table_width: int,
    list_details: Callable[[DisplayRow], Iterable[str]] = lambda row: (),
) -> None:
    """Print `columns` of `rows`, wrapped to `table_width`, each followed by its `list_details`."""
    cell_columns = [_format_cells([column, *map(itemgetter(column), rows)]) for column in columns]
    widths = [max(map(len, cells)) for cells in cell_columns]
    widths[:-1] = [min(width, MAX_COLUMN_WIDTH) for width in widths[:-1]]
    widths = fit_widths(widths, [MIN_COLUMN_WIDTH] * len(widths), table_width)
    header, *records = zip(*cell_columns, strict=True)
    template = COLUMN_SEPARATOR.join(f"%-{width}s" for width in widths)
    line_length = len(template % (("",) * len(widths)))

    def format_record(cells: tuple[str, ...]) -> list[str]:
        if len(line := template % cells) == line_length:  # no cell needs wrapping
            return [line.rstrip()]
        return join_cell_lines(map(_wrap_text, cells, widths, strict=True), widths)

    lines = format_record(header)
    detail_width = max(table_width - len(DETAIL_INDENT), MIN_COLUMN_WIDTH)
    for row, record in zip(rows, records, strict=True):
        lines += format_record(record)
        for detail in _format_cells(list_details(row)):
            # A terminal keeps a long URL clickable only if it contains no line break.
            if len(detail) <= detail_width or detail.startswith("https://"):
                lines.append(DETAIL_INDENT + detail)
            else:
                lines += [DETAIL_INDENT + line for line in _wrap_text(detail, detail_width)]
    print("\n".join(lines))


def fit_widths(text_widths: list[int], min_widths: list[int], table_width: int) -> list[int]:
    """Return `text_widths`, the widest narrowed towards `min_widths` until a line fits in `table_width`."""
    widths = [min(width, max(table_width, MIN_COLUMN_WIDTH)) for width in text_widths]
    for _ in range(sum(widths) + len(COLUMN_SEPARATOR) * (len(widths) - 1) - table_width):
        if not (indices := [index for index, width in enumerate(widths) if width > min_widths[index]]):
            break
        widths[max(indices, key=widths.__getitem__)] -= 1
    return widths


def join_cell_lines(cell_lines: Iterable[list[str]], widths: list[int]) -> list[str]:
    """Return the lines of one row, given the lines of each of its cells and the columns' `widths`."""
    return [
        COLUMN_SEPARATOR.join(map(str.ljust, line, widths, strict=True)).rstrip()
        for line in zip_longest(*cell_lines, fillvalue="")
    ]


def wrap_lines(text: str, width: int, prefix: str = "") -> list[str]:
    """Return the printable lines of `text`, wrapped to `width`. `prefix` starts the first and indents all."""
    text_width = max(width - len(prefix), MIN_COLUMN_WIDTH) if prefix else max(width, 1)
    lines = [
        wrapped_line
        for line in text.split("\n")
        for wrapped_line in _wrap_text(_replace_unprintable(line), text_width)
    ]
    return [(" " * len(prefix) if index else prefix) + line for index, line in enumerate(lines)]


@lru_cache(maxsize=2**14)
def _wrap_text(text: str, width: int) -> list[str]:
    return [text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False)


def _format_cells(values: Iterable[object]) -> list[str]:
    """Return each of `values` as printable text of at most `MAX_CELL_LENGTH` characters."""
    return [
        value
        if isinstance(value, str) and len(value) <= MAX_CELL_LENGTH and value.isprintable()
        else _convert_cell(value)
        for value in values
    ]


def _convert_cell(value: object) -> str:
    if isinstance(value, list):
        value = LIST_SEPARATOR.join(value)
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    if len(text) > MAX_CELL_LENGTH:
        text = text[: MAX_CELL_LENGTH - 3] + "..."
    return _replace_unprintable(text)


def _replace_unprintable(text: str) -> str:
    return (
        text
        if text.isprintable()
        else "".join(character if character.isprintable() else " " for character in text)
    )
