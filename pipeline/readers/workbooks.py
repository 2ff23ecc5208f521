"""Read the sheets of an `.xlsx` workbook as rows of text."""

import datetime
import io
import re
import zipfile
import zlib
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from pipeline.errors import InputError

ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
MAX_INFLATED_BYTES = 256 * 2**20
# calamine allocates every cell of a sheet's bounding rectangle, including empty cells.
MAX_CELL_COUNT = 20_000_000
# The column and row of each cell element that has content. Self-closing elements hold only a style.
CELL_REFERENCE_PATTERN = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")


def read_sheets(source: str, content: bytes) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet by name, from cell A1. `source` names `content` in errors."""
    try:
        _check_size(source, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        rows_by_sheet = {}
        for metadata in workbook.sheets_metadata:
            if metadata.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                for row in rows:
                    row[:] = map(_format_cell, row)
                rows_by_sheet[metadata.name] = rows
        return rows_by_sheet
    except (CalamineError, *ARCHIVE_ERRORS) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{source} is not a readable .xlsx workbook ({cause}). Save it as .xlsx, CSV, TSV or Parquet."
        ) from error


def _check_size(source: str, content: bytes) -> None:
    """Reject a workbook that exceeds `MAX_INFLATED_BYTES`, or has a sheet that exceeds `MAX_CELL_COUNT`."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is a zip archive without xl/workbook.xml")
        if sum(member.file_size for member in archive.infolist()) > MAX_INFLATED_BYTES:
            raise InputError(
                f"{source} inflates to more than {MAX_INFLATED_BYTES // 2**20} MiB. Save the sheet as CSV."
            )
        for member in archive.infolist():
            row_count, column_count = measure_sheet(archive.read(member))
            if row_count * column_count > MAX_CELL_COUNT:
                raise InputError(
                    f"{source} has a sheet of {row_count:,} rows by {column_count:,} columns, and the limit "
                    f"is {MAX_CELL_COUNT:,} cells. Delete the cells outside the table, or save it as CSV."
                )


def measure_sheet(sheet_xml: bytes) -> tuple[int, int]:
    """Return the numbers of the last row and the last column that have content in `sheet_xml`."""
    row_count, columns = 0, set()
    for match in CELL_REFERENCE_PATTERN.finditer(sheet_xml):
        columns.add(match[1])
        row_count = max(row_count, int(match[2]))
    return row_count, max(map(_parse_column_number, columns), default=0)


def _parse_column_number(column_letters: bytes) -> int:
    return sum(
        (letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(column_letters.upper()[::-1])
    )


def _format_cell(cell: object) -> str:
    match cell:
        case CellError():
            return cell.value
        case float() if cell.is_integer():  # a workbook stores every number as a float
            return str(int(cell))
        case datetime.date():
            return cell.isoformat()
    return str(cell)
