"""Build a workbook of the rows of a query, without temporary files.

XlsxWriter's `constant_memory` mode needs temporary files, and its `in_memory` mode keeps every cell. So it
writes only a template with the header, and the data rows are streamed into the compressed archive.
"""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name, xl_range

from pipeline.export.csv_text import format_csv_cells
from pipeline.export.workbook import MAX_CELL_LENGTH, write_sheet

RESULTS_SHEET_PATH = "xl/worksheets/sheet1.xml"
DIMENSION_PATTERN = re.compile(r'(?<=<dimension ref=")[^"]+')
# Excel encodes as `_xHHHH_` each character that XML cannot store, and the first of a literal `_xHHHH_`.
ENCODED_CHARACTER_PATTERN = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def build_result_workbook(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], summary: str) -> bytes:
    """Return a workbook with the `columns` of `rows` in the sheet `results`, and `summary` in `about`."""
    template_buffer, buffer = io.BytesIO(), io.BytesIO()
    cell_range = (0, 0, len(rows), len(columns) - 1)
    with Workbook(template_buffer, {"in_memory": True}) as workbook:
        write_sheet(workbook, "results", list(columns), [])
        workbook.worksheets()[0].autofilter(*cell_range)
        write_sheet(workbook, "about", ["summary"], ([line] for line in summary.split("\n")))
    with ZipFile(template_buffer) as template, ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for path in template.namelist():
            with io.TextIOWrapper(archive.open(path, "w"), "utf-8", "replace", newline="") as file:
                xml = template.read(path).decode()
                if path == RESULTS_SHEET_PATH:
                    prefix, end_tag, suffix = xml.partition("</sheetData>")
                    file.write(DIMENSION_PATTERN.sub(xl_range(*cell_range), prefix))
                    file.writelines(_format_rows(rows, columns))
                    xml = end_tag + suffix
                file.write(xml)
    return buffer.getvalue()


def _format_rows(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> Iterator[str]:
    """Yield the XML of each of `rows`, numbered from 2."""
    column_letters = list(map(xl_col_to_name, range(len(columns))))
    for row_number, row in enumerate(rows, 2):
        values = format_csv_cells([row[column] for column in columns], raw=True)
        cells = (
            _format_cell(f"{letters}{row_number}", value)
            for letters, value in zip(column_letters, values, strict=True)
            if value not in (None, "")
        )
        yield f'<row r="{row_number}">{"".join(cells)}</row>'


def _format_cell(reference: str, value: object) -> str:
    """Return the XML of a boolean cell, or else of a string cell, which is never evaluated as a formula."""
    if isinstance(value, bool):
        return f'<c r="{reference}" t="b"><v>{value:d}</v></c>'
    text = ENCODED_CHARACTER_PATTERN.sub(
        lambda match: f"_x{ord(match[0]):04X}_", str(value)[:MAX_CELL_LENGTH]
    )
    return f'<c r="{reference}" t="inlineStr"><is><t xml:space="preserve">{escape(text)}</t></is></c>'
