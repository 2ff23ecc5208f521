"""Build the `sections` table from the marked text of many labels, with array operations (see text.py).

A segment is a mark and the text up to the next mark. Arrays have one value per segment unless their name says
otherwise, and the index -1 means none.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from extract.spl.marks import Mark
from extract.spl.separators import NEWLINE_BYTE, SPACE_BYTE
from extract.spl.topics import classify_section

type Array = NDArray[Any]

UNCLASSIFIED_CODE = "42229-5"
PASSAGE_KINDS = ["paragraph", "item", "row", "caption", "title"]
PARAGRAPH_KIND, ITEM_KIND, ROW_KIND, CAPTION_KIND, TITLE_KIND = range(len(PASSAGE_KINDS))


class SectionHeading(NamedTuple):
    code: str
    title: str
    parent_titles: str
    topic: str | None


def build_sections_table(marked_text: bytes) -> pa.Table:
    """Return one row per passage. Repeated text columns are dictionary-encoded, as Parquet stores them."""
    text = np.frombuffer(marked_text, np.uint8)
    offsets = np.flatnonzero((text < SPACE_BYTE) & (text != NEWLINE_BYTE))
    marks, starts, ends = text[offsets], offsets + 1, np.concatenate((offsets[1:], [len(text)]))
    is_needed = (ends > starts) | (marks != Mark.PARAGRAPH)
    marks, starts, ends = marks[is_needed], starts[is_needed], ends[is_needed]
    # The even elements are the segments' texts, which are not copied until they are selected.
    bounds = pa.py_buffer(np.column_stack([starts, ends]).ravel().astype(np.int32))
    strings = pa.Array.from_buffers(
        pa.string(), 2 * len(marks) - 1, [None, bounds, pa.py_buffer(marked_text)]
    )

    def select_texts(mark: Mark) -> pa.Array:
        return strings.take(2 * np.flatnonzero(marks == mark))

    label_starts, section_starts = np.flatnonzero(marks == Mark.LABEL), np.flatnonzero(marks == Mark.SECTION)
    section_depths = _compute_depths(marks, Mark.SECTION, Mark.SECTION_END)[section_starts]
    passages = _find_passages(marks, ends > starts, section_starts, section_depths)
    label_indices = _index_occurrences(marks == Mark.LABEL)[passages]
    section_indices = _index_occurrences(marks == Mark.SECTION)[passages]
    headings, heading_indices = _index_headings(
        select_texts(Mark.SECTION), select_texts(Mark.TITLE), section_depths
    )
    heading_indices = heading_indices[section_indices]

    list_depths = _compute_depths(marks, Mark.LIST, Mark.LIST_END)
    is_in_list = list_depths[passages] > 0
    is_in_table = _compute_depths(marks, Mark.TABLE, Mark.TABLE_END)[passages] > 0
    is_table_start, is_list_start = marks == Mark.TABLE, (marks == Mark.LIST) & (list_depths == 1)
    block_indices = _index_occurrences(is_table_start | is_list_start)
    table_blocks, list_blocks = (
        np.maximum.accumulate(np.where(is_start, block_indices, -1))[passages]
        for is_start in (is_table_start, is_list_start)
    )
    blocks = np.where(is_in_table, table_blocks, list_blocks) - block_indices[label_starts][label_indices] - 1

    kind_by_mark = np.full(SPACE_BYTE, PARAGRAPH_KIND, np.int32)
    kind_by_mark[[Mark.ROW, Mark.CAPTION, Mark.TITLE]] = ROW_KIND, CAPTION_KIND, TITLE_KIND
    kinds = kind_by_mark[marks[passages]]
    kinds[is_in_list & (kinds == PARAGRAPH_KIND)] = ITEM_KIND

    def build_row_column(mark: Mark) -> pa.Array:
        indices = np.where(kinds == ROW_KIND, _index_occurrences(marks == mark)[passages], -1)
        return _expand_values(select_texts(mark), indices)

    return pa.table(
        {
            "set_id": _expand_values(select_texts(Mark.LABEL), label_indices),
            "position": np.arange(len(passages)) - np.searchsorted(passages, label_starts)[label_indices],
            "section": section_indices - np.searchsorted(section_starts, label_starts)[label_indices],
            **{
                name: _expand_values(pa.array([row[index] for row in headings], pa.string()), heading_indices)
                for index, name in enumerate(SectionHeading._fields)
            },
            "kind": _expand_values(pa.array(PASSAGE_KINDS), kinds),
            "block": pa.array(blocks, pa.int64(), mask=~(is_in_table | is_in_list)),
            "list_depth": list_depths[passages].astype(np.int64),
            "table_caption": build_row_column(Mark.TABLE_CAPTION),
            "table_header": build_row_column(Mark.TABLE_HEADER),
            "row_group": build_row_column(Mark.ROW_GROUP),
            "text": strings.take(2 * passages),
        }
    )


def _find_passages(marks: Array, has_text: Array, section_starts: Array, section_depths: Array) -> Array:
    """Return the indices of the segments that become rows."""
    is_passage = has_text & (marks > Mark.SECTION_END)
    # The title of an empty section may be the whole statement, such as "Contains sulfites".
    passage_counts = np.cumsum(is_passage)
    section_ends = np.concatenate((section_starts[1:], [len(marks) - 1]))
    is_leaf = np.concatenate((section_depths[1:], [0])) <= section_depths
    titles = section_starts[is_leaf & (passage_counts[section_ends] == passage_counts[section_starts])] + 1
    is_passage[titles] = has_text[titles]
    return np.flatnonzero(is_passage)


def _index_headings(codes: pa.Array, titles: pa.Array, depths: Array) -> tuple[list[SectionHeading], Array]:
    """Return the distinct headings, and the index of each section's heading among them."""
    headings = [SectionHeading("", "", "", None)]

    @cache
    def add_heading(parent_index: int, code: str, title: str) -> int:
        headings.append(_inherit_heading(headings[parent_index], code, title))
        return len(headings) - 1

    indices, ancestor_indices = [], [0]
    for code, title, depth in zip(codes.to_pylist(), titles.to_pylist(), depths.tolist(), strict=True):
        ancestor_indices[depth:] = [add_heading(ancestor_indices[depth - 1], code, title)]
        indices.append(ancestor_indices[depth])
    return headings, np.array(indices, np.int32)


def _inherit_heading(parent: SectionHeading, code: str, title: str) -> SectionHeading:
    """Return the heading of a section under `parent`, which supplies a missing `code` or `title`."""
    parent_titles = parent.parent_titles
    if title and parent.title:
        parent_titles = f"{parent_titles} > {parent.title}" if parent_titles else parent.title
    if code in ("", UNCLASSIFIED_CODE):
        code = parent.code or code
    title = title.replace("\n", " ") or parent.title
    return SectionHeading(code, title, parent_titles, classify_section(code, title, parent_titles))


def _expand_values(values: pa.Array, indices: Array) -> pa.Array:
    """Return `values[indices]`, dictionary-encoded, with null for an empty value or the index -1."""
    encoded_values = pc.if_else(pc.equal(values, ""), None, values).dictionary_encode()
    return encoded_values.take(pa.array(indices, mask=indices < 0))


def _index_occurrences(flags: Array) -> Array:
    """Return, for each segment, the number of flagged segments up to and including it, minus one."""
    return np.cumsum(flags, dtype=np.int32) - 1


def _compute_depths(marks: Array, start_mark: Mark, end_mark: Mark) -> Array:
    return np.cumsum((marks == start_mark).view(np.int8) - (marks == end_mark).view(np.int8), dtype=np.int32)
