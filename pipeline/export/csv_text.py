"""Format the rows of a query as CSV, for the commands and the server."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import batched, chain
from operator import itemgetter
from typing import Any

from pipeline.export.cells import guard_cell

LIST_SEPARATOR = "; "
BATCH_ROW_COUNT = 4096


def format_csv(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], raw: bool = False) -> str:
    """Return a header and the `columns` of `rows`. `raw` disables the spreadsheet guard."""
    return "".join(format_csv_batches(rows, columns, raw))


def format_csv_batches(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], raw: bool) -> Iterator[str]:
    """Yield the text of `format_csv` in parts, reading `rows` once."""
    header = {column: column for column in columns}
    for batch in batched(chain([header], rows), BATCH_ROW_COUNT, strict=False):
        buffer = io.StringIO()
        cell_columns = (format_csv_cells(list(map(itemgetter(column), batch)), raw) for column in columns)
        csv.writer(buffer, lineterminator="\n").writerows(zip(*cell_columns, strict=True))
        yield buffer.getvalue()


def format_csv_cells(values: list[Any], raw: bool) -> list[Any]:
    """Return `values` with each list joined and, unless `raw`, each distinct text guarded once."""
    cells = [LIST_SEPARATOR.join(value) if isinstance(value, list) else value for value in values]
    return cells if raw else list(map(lru_cache(maxsize=None, typed=True)(guard_cell), cells))
