"""Rewrite each table in marked text as aligned rows, each preceded by its caption, header and row group."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, takewhile, zip_longest
from threading import Lock

from cachetools import LRUCache, cached

from extract.spl.marks import Mark
from extract.spl.table_grid import GridRow, SpanExpander

TABLE_MARK, TABLE_END_MARK = bytes([Mark.TABLE]), bytes([Mark.TABLE_END])
ROW_MARK, ROW_GROUP_MARK, CAPTION_MARK, PARAGRAPH_MARK = map(
    chr, (Mark.ROW, Mark.ROW_GROUP, Mark.CAPTION, Mark.PARAGRAPH)
)
TABLE_CAPTION_MARK, TABLE_HEADER_MARK = chr(Mark.TABLE_CAPTION), chr(Mark.TABLE_HEADER)
SEGMENT_START = re.compile(f"([{Mark.CAPTION:c}{Mark.THEAD:c}{Mark.TBODY:c}{Mark.TFOOT:c}{Mark.ROW:c}])")

# Copies of spanning cells may add this multiple of a table's length, and this many characters to a label.
MAX_EXPANSION_RATIO, MAX_EXPANSION_LENGTH = 50, 2**25
# Every row repeats its header and its row group, so their lengths are bounded.
MAX_HEADER_LENGTH, MAX_SUBHEADING_LENGTH = 10_000, 500
# Bounds on a header that the markup does not declare.
MAX_INFERRED_HEADER_ROWS, MAX_INFERRED_HEADER_CELL_LENGTH = 4, 120
# Generic labels repeat the tables of the original: two fifths of the real tables are cache hits.
TABLE_CACHE_BYTES = 2**23

TABLE_TITLE = re.compile(r"table\s*(?:\d|[IVX]+\b)", re.IGNORECASE)
# A count, a percentage or a mean, alone in its cell: "12", "<1%", "3 (2.5)".
NUMERIC_CELL = re.compile(r"[<>≤≥-]?\s?\d[\d.,]*\s?%?(?:\s?[(±].*)?", re.DOTALL)
# A sentence of more than eight words, or text after a footnote symbol.
NOTE_PATTERN = re.compile(r"[*†‡§¶#^]|(?:\S+\s){8}.*\.$", re.DOTALL)


def resolve_tables(text: bytes) -> bytes:
    """Return the marked `text` of a label with every table rewritten."""
    expansion_ratio = min(MAX_EXPANSION_RATIO, MAX_EXPANSION_LENGTH / len(text))
    fragments = text.split(TABLE_MARK)
    for index, fragment in enumerate(fragments[1:], 1):
        table, _, remainder = fragment.partition(TABLE_END_MARK)
        fragments[index] = _rewrite_table(table, expansion_ratio) + TABLE_END_MARK + remainder
    return TABLE_MARK.join(fragments)


@cached(LRUCache(TABLE_CACHE_BYTES, getsizeof=len), lock=Lock())
def _rewrite_table(table: bytes, expansion_ratio: float) -> bytes:
    expander = SpanExpander(expansion_ratio * len(table))
    leading_text, *segments = SEGMENT_START.split(table.decode())
    fragments: list[str] = [leading_text]
    captions, rows, row_indices = [], [], []
    for mark, text in zip(segments[::2], segments[1::2], strict=True):
        if mark == ROW_MARK:
            if row := expander.expand_row(text):
                rows.append(row)
                row_indices.append(len(fragments))
                fragments.append(ROW_MARK + (row.cells[0] if row.is_single_cell else _join_cells(row.cells)))
        elif mark == CAPTION_MARK:
            captions.append(text)
            fragments.append(mark + text)
        else:
            expander.start_part(ord(mark))
            fragments.append(text and PARAGRAPH_MARK + text)

    titles, header_rows, body_indices = _split_heading_rows(rows)
    caption = " ".join(filter(None, captions + titles))
    header = _merge_header_rows(header_rows)
    for index, row_group in _assign_row_groups(rows, body_indices):
        fragments[row_indices[index]] = (
            ROW_GROUP_MARK + row_group.replace("\n", " ") + fragments[row_indices[index]]
        )
    metadata = f"{TABLE_CAPTION_MARK}{caption}{TABLE_HEADER_MARK}{header}{ROW_GROUP_MARK}{PARAGRAPH_MARK}"
    return (metadata.replace("\n", " ") + "".join(fragments)).encode()


def _join_cells(cells: list[str]) -> str:
    """Join `cells` with " | ", omitting trailing empty cells. A "|" within a cell becomes "¦"."""
    text = " | ".join(cells)
    if text.count("|") >= len(cells):
        text = " | ".join(cell.replace("|", "¦") for cell in cells)
    return text.replace("  ", " ").rstrip(" |").lstrip(" ")


def _split_heading_rows(rows: list[GridRow]) -> tuple[list[str], list[GridRow], list[int]]:
    """Return the table's titles, its header rows, and the indices of the rows that a subheading can group."""
    indices = [index for index, row in enumerate(rows) if row.part != Mark.TFOOT]
    if all(len(rows[index].cells) == 1 for index in indices):  # one column: no row spans others
        head_rows = [row for row in rows if row.part == Mark.THEAD]
        return [], head_rows or [rows[index] for index in indices[:1]], []

    header_indices = [
        index for index in indices if rows[index].part == Mark.THEAD and not rows[index].is_single_cell
    ]
    # A padded first row is a subheading, even in a `thead`, if a later row has the same shape.
    is_subheading = header_indices == indices[:1] and _has_only_first_cell(rows[indices[0]])
    if header_indices and not (
        is_subheading and any(_has_only_first_cell(rows[index]) for index in indices[1:])
    ):
        title_indices = list(takewhile(lambda index: index < header_indices[0], indices))
    else:
        leading_indices = list(takewhile(lambda index: _has_only_first_cell(rows[index]), indices))
        title_indices = [index for index in leading_indices if TABLE_TITLE.match(rows[index].cells[0])]
        other_indices = indices[len(leading_indices) :]
        follows_subheading = leading_indices != title_indices
        header_row_count = _count_header_rows([rows[index] for index in other_indices], follows_subheading)
        header_indices = other_indices[:header_row_count]
    heading_indices = {*title_indices, *header_indices}
    return (
        [rows[index].cells[0] for index in title_indices],
        [rows[index] for index in header_indices],
        [index for index in indices if index not in heading_indices],
    )


def _count_header_rows(rows: list[GridRow], follows_subheading: bool) -> int:
    """Return how many of the first `rows` are the header of a table that has none in a `thead`."""
    if not rows or not (rows[0].has_only_th or _is_first_row_header(rows, follows_subheading)):
        return 0
    row_count = 1
    for previous_row, row in pairwise(rows[:MAX_INFERRED_HEADER_ROWS]):
        is_continuation = row.has_inherited_cells or previous_row.has_colspan or not row.cells[0]
        is_inferred = is_continuation and _is_header_text(row) and any(map(_has_numeric_cell, rows))
        if _has_only_first_cell(row) or not (row.has_only_th or is_inferred):
            break
        row_count += 1
    return row_count


def _is_first_row_header(rows: list[GridRow], follows_subheading: bool) -> bool:
    first_row = rows[0]
    if follows_subheading:  # The row is data, unless it is bold or is text above columns of numbers.
        return _is_header_text(first_row) and (first_row.is_bold or any(map(_has_numeric_cell, rows)))
    # A row such as "Clinical Impact: | PARAGRAPH" is a key and its value.
    return not (
        first_row.cells[0].endswith(":") and len(first_row.cells[-1]) > MAX_INFERRED_HEADER_CELL_LENGTH
    )


def _has_numeric_cell(row: GridRow) -> bool:
    return any(map(NUMERIC_CELL.fullmatch, row.cells[1:]))


def _is_header_text(row: GridRow) -> bool:
    is_short = max(map(len, row.cells)) <= MAX_INFERRED_HEADER_CELL_LENGTH
    return is_short and not row.cells[0].endswith(":") and not _has_numeric_cell(row)


def _merge_header_rows(rows: list[GridRow]) -> str:
    """Return one header cell for each column: its cells from top to bottom, joined by " > "."""
    columns = zip_longest(*(row.cells for row in rows), fillvalue="")
    header = _join_cells([" > ".join(text for text, _ in groupby(column) if text) for column in columns])
    return header if len(header) <= MAX_HEADER_LENGTH else ""


def _assign_row_groups(rows: list[GridRow], body_indices: list[int]) -> Iterator[tuple[int, str]]:
    """Yield each index of `rows` at which the row group changes, and the new group. "" is no group."""
    if all(rows[index].cells[-1] and not rows[index].is_single_cell for index in body_indices):
        return
    # Some tables pad their subheadings with empty cells, where others use `colspan`. A data row can look the
    # same, so padding counts only in a table whose body starts with a subheading.
    is_padded = _has_only_first_cell(rows[body_indices[0]])
    subheadings, subheading, follows_single_cell = {}, "", False
    for index in body_indices:
        row = rows[index]
        is_single_cell = row.is_single_cell or (is_padded and _has_only_first_cell(row))
        if (
            is_single_cell
            and len(row.cells[0]) <= MAX_SUBHEADING_LENGTH
            and not NOTE_PATTERN.match(row.cells[0])
        ):
            subheading = row.cells[0]
        else:
            # A note directly under a subheading belongs to its group. Any other note ends the group.
            subheading = "" if is_single_cell and not follows_single_cell else subheading
            subheadings[index] = subheading
        follows_single_cell = is_single_cell
    previous_group = ""
    for index in range(len(rows)):
        if (row_group := subheadings.get(index, "")) != previous_group:
            yield index, row_group
            previous_group = row_group


def _has_only_first_cell(row: GridRow) -> bool:
    return row.is_single_cell or not (row.has_inherited_cells or any(row.cells[1:]))
