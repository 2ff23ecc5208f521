"""Write tables as one Excel workbook. Text is stored in string cells, so it needs no guard."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from pipeline.errors import InputError
from pipeline.execution.progress import Advance, track_progress
from pipeline.export.cells import MAX_SHEET_ROW_COUNT
from pipeline.export.columns import flatten_batch, flatten_schema
from pipeline.export.destinations import DIGEST_PLACEHOLDER, replace_export_file
from pipeline.export.results import ExportResult
from pipeline.export.sources import ExportSource
from pipeline.storage.manifests import build_provenance

MAX_CELL_LENGTH = 32_767  # UTF-16 code units
MAX_EXACT_INTEGER = 10**15  # Excel's precision is 15 digits
MIN_DATE = date(1900, 3, 1)
WORKBOOK_OPTIONS = {"constant_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd"}


def write_workbook(source: ExportSource, output_path: Path) -> ExportResult:
    """Write each table of `source` as one or more sheets, and its provenance as the sheet `about`."""
    if output_path.suffix.lower() != ".xlsx":
        raise InputError(f"{output_path} does not end in .xlsx. Pass --out {output_path}.xlsx.")
    row_counts = {table: source.count_rows(table) for table in source.tables}
    with (
        replace_export_file(output_path) as staged_path,
        _create_workbook(staged_path) as workbook,
        track_progress("Exporting", sum(row_counts.values())) as advance_progress,
    ):
        notes = [
            note for table in row_counts for note in _write_table(workbook, source, table, advance_progress)
        ]
        notes += source.notices
        provenance = build_provenance(source.input_digests)
        properties = [("package_version", provenance["package_version"])]
        properties += [("inputs", json.dumps(provenance["inputs"])), *(("note", note) for note in notes)]
        write_sheet(workbook, "about", ["property", "value"], properties)
    return ExportResult(output_path, row_counts, source.invented, notes)


@contextmanager
def _create_workbook(path: Path) -> Iterator[Workbook]:
    """Yield a workbook that is saved to `path`, with `DIGEST_PLACEHOLDER`, if the block succeeds."""
    # Rows are buffered in files beside `path`, because the system's temporary directory may be in memory.
    workbook = Workbook(path, {**WORKBOOK_OPTIONS, "tmpdir": path.parent})
    try:
        yield workbook
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None  # the wrapped OSError, such as a full disk
    finally:
        for sheet in workbook.worksheets():
            with suppress(OSError):  # on a full disk, an open file's finalizer would print a second error
                sheet.row_data_fh.close()
    with ZipFile(path, "a") as archive:
        archive.comment = DIGEST_PLACEHOLDER.encode()


def _write_table(
    workbook: Workbook, source: ExportSource, table: str, advance_progress: Advance
) -> list[str]:
    """Write `table`, and return a note for each column or sheet that continues in another."""
    cell_counts = _count_cells(source, table)
    headers = {name: _add_number_suffixes(name, cell_count) for name, cell_count in cell_counts.items()}
    sheet_names = _add_number_suffixes(table, math.ceil(source.count_rows(table) / MAX_SHEET_ROW_COUNT))
    rows = _generate_rows(source, table, cell_counts, advance_progress)
    for sheet_name in sheet_names:
        write_sheet(workbook, sheet_name, list(chain(*headers.values())), islice(rows, MAX_SHEET_ROW_COUNT))
    notes = [
        f"{table}.{name} has text longer than a cell's {MAX_CELL_LENGTH:,} characters, "
        f"which continues in {', '.join(continuation_names)}."
        for name, (_, *continuation_names) in headers.items()
        if continuation_names
    ]
    if len(sheet_names) > 1:
        notes.append(f"{table} has more rows than one sheet, and continues in {', '.join(sheet_names[1:])}.")
    return notes


def _add_number_suffixes(name: str, count: int) -> list[str]:
    """Return `max(count, 1)` names: `name`, then `name` with the suffixes `_2`, `_3`, etc."""
    return [name, *(f"{name}_{number}" for number in range(2, count + 1))]


def _count_cells(source: ExportSource, table: str) -> dict[str, int]:
    """Return, for each column of `table`, the number of cells that its longest value needs."""
    schema = flatten_schema(source.read_schema(table), source.invented)
    cell_counts = dict.fromkeys(schema.names, 1)
    for batch in source.read_batches(table):
        for field, column in zip(schema, flatten_batch(batch, source.invented).columns, strict=True):
            if field.type == pa.string():
                # A string has at least as many UTF-8 bytes as UTF-16 code units.
                for text in column.filter(pc.greater(pc.binary_length(column), MAX_CELL_LENGTH)).to_pylist():
                    cell_counts[field.name] = max(cell_counts[field.name], len(_split_text(text)))
    return cell_counts


def _split_text(text: str) -> list[str]:
    """Split `text` into chunks of at most `MAX_CELL_LENGTH` UTF-16 code units."""
    has_surrogate_pairs = len(text.encode("utf-16-le")) > 2 * len(text)
    chunk_length = MAX_CELL_LENGTH // 2 if has_surrogate_pairs else MAX_CELL_LENGTH
    return [
        text[start_index : start_index + chunk_length] for start_index in range(0, len(text), chunk_length)
    ]


def _generate_rows(
    source: ExportSource, table: str, cell_counts: dict[str, int], advance_progress: Advance
) -> Iterator[tuple[Any, ...]]:
    for batch in source.read_batches(table):
        columns: list[Iterable[Any]] = []
        for name, values in flatten_batch(batch, source.invented).to_pydict().items():
            if (cell_count := cell_counts[name]) == 1:
                columns.append(values)
            else:
                padded_chunks = (
                    [*_split_text(text or ""), *[None] * cell_count][:cell_count] for text in values
                )
                columns += zip(*padded_chunks, strict=True)
        yield from zip(*columns, strict=True)
        advance_progress(len(batch))


def write_sheet(workbook: Workbook, name: str, header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    sheet = workbook.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(header) - 1, width=16)  # a date in a narrower column is displayed as ####
    for row_index, row in enumerate(chain([header], rows)):
        for column_index, value in enumerate(row):
            if value is None:
                continue
            if _has_native_cell_type(value):
                sheet.write(row_index, column_index, value)
            else:  # `write` would convert some strings to formulas or hyperlinks
                sheet.write_string(row_index, column_index, str(value))


def _has_native_cell_type(value: str | float | date) -> bool:
    """Return whether Excel can store `value` as a number, a boolean or a date."""
    if isinstance(value, str):
        return False
    if isinstance(value, date):
        return value >= MIN_DATE
    return math.isfinite(value) if isinstance(value, float) else abs(value) < MAX_EXACT_INTEGER
