"""Expand the `rowspan` and `colspan` of a table in marked text, so that each cell is in its own column."""

from functools import lru_cache
from typing import NamedTuple

from extract.spl.marks import Mark

CELL_END_MARK, SPAN_MARK, BOLD_ROW_MARK = chr(Mark.CELL_END), chr(Mark.SPAN), chr(Mark.BOLD_ROW)
# The largest `colspan` in 3,501 real files is 169.
MAX_COLSPAN = 200
MAX_ROWSPAN = 10_000
# The characters that a copy of a cell adds besides its text: " | ".
SEPARATOR_LENGTH = 3


class GridRow(NamedTuple):
    cells: list[str]  # one for each column: a spanning cell is repeated
    part: int  # `Mark.THEAD`, `Mark.TBODY` or `Mark.TFOOT`
    is_single_cell: bool = False  # one cell starts the row, and no other has text or spans from above
    has_only_th: bool = False
    has_colspan: bool = False
    has_inherited_cells: bool = False
    is_bold: bool = False  # known only for the rows that text.xsl tests


class SpanExpander:
    """Lay out the rows of one table, in order. Spans are ignored once copies exceed `character_budget`."""

    def __init__(self, character_budget: float) -> None:
        self._character_budget = character_budget
        self._part: int = Mark.TBODY
        # For each column that a cell from an earlier row covers: its text, and the number of rows left.
        self._rowspans: dict[int, tuple[str, int]] = {}

    def start_part(self, part: int) -> None:
        """Start the table's head, body or foot. As in HTML, a `rowspan` does not cross into it."""
        self._part, self._rowspans = part, {}

    def expand_row(self, marked_row: str) -> GridRow | None:
        """Return the row with its spans expanded, or None if its own cells have no text."""
        is_bold = marked_row.startswith(BOLD_ROW_MARK)
        marked_cells = marked_row[is_bold:].removesuffix(CELL_END_MARK).split(CELL_END_MARK)
        if not (self._rowspans or is_bold or SPAN_MARK in marked_row):
            return GridRow(marked_cells, self._part, len(marked_cells) == 1) if any(marked_cells) else None

        inherited_cells = self._advance_rowspans() if self._rowspans else {}
        cells: list[str] = []
        texts, has_only_th, has_colspan = [], True, False
        for marked_cell in marked_cells:
            text, _, attributes = marked_cell.partition(SPAN_MARK)
            colspan, rowspan, is_th = _parse_cell_attributes(attributes)
            texts.append(text)
            has_only_th &= is_th or not text
            has_colspan |= colspan > 1 and bool(text)
            for copy_index in range(colspan):
                if copy_index and not self._consume_copy_budget(text):
                    break
                while len(cells) in inherited_cells:
                    cells.append(inherited_cells[len(cells)])
                if rowspan > 1:
                    self._rowspans[len(cells)] = text, rowspan - 1
                cells.append(text)
        if inherited_cells:
            cells += (
                inherited_cells.get(column, "") for column in range(len(cells), max(inherited_cells) + 1)
            )
        if not any(texts):
            return None
        has_inherited_cells = any(inherited_cells.values())
        has_other_text = any(texts[1:]) or has_inherited_cells
        is_single_cell = bool(cells[0]) and (has_colspan or len(cells) == 1) and not has_other_text
        return GridRow(
            cells, self._part, is_single_cell, has_only_th, has_colspan, has_inherited_cells, is_bold
        )

    def _advance_rowspans(self) -> dict[int, str]:
        """Return the text that earlier rows contribute to the next row, by column."""
        rowspans = self._rowspans
        self._character_budget -= SEPARATOR_LENGTH * max(rowspans)
        inherited_cells = {
            column: text for column, (text, _) in rowspans.items() if self._consume_copy_budget(text)
        }
        self._rowspans = {
            column: (text, row_count - 1)
            for column, (text, row_count) in rowspans.items()
            if row_count > 1 and column in inherited_cells
        }
        return inherited_cells

    def _consume_copy_budget(self, text: str) -> bool:
        """Deduct one copy of `text` from the budget, and return whether the budget allows it."""
        self._character_budget -= len(text) + SEPARATOR_LENGTH
        return self._character_budget >= 0


@lru_cache(maxsize=256)
def _parse_cell_attributes(attributes: str) -> tuple[int, int, bool]:
    """Return `colspan`, `rowspan` and whether the cell is a `th`. An invalid span is 1."""
    colspan_text, rowspan_text, tag = (attributes or ",,").split(",")
    colspan, rowspan = (float(text or "nan") for text in (colspan_text, rowspan_text))
    if rowspan == 0:  # HTML's value for "to the end of this part"
        rowspan = MAX_ROWSPAN
    return (
        int(min(colspan, MAX_COLSPAN)) if colspan >= 1 else 1,
        int(min(rowspan, MAX_ROWSPAN)) if rowspan >= 1 else 1,
        tag == "th",
    )
