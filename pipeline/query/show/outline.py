"""Arrange the passages of a label into sections, subsections and blocks, with its evidence located."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from extract.spl.topics import BOXED_WARNING_TOPIC
from pipeline.query.show.evidence import EvidenceLevel, EvidenceLocator, TextSegment
from pipeline.query.show.sections import LabelPassage

type TextCell = list[TextSegment]


class OutlineBlock(NamedTuple):
    """Consecutive passages of one `kind`, or a heading. Only a table's row has several cells."""

    kind: str
    rows: list[list[TextCell]]


class OutlineSection(NamedTuple):
    """A top-level section of a label."""

    title: str
    is_boxed_warning: bool
    blocks: list[OutlineBlock]
    evidence_levels: set[EvidenceLevel]


def build_outline(passages: Iterable[LabelPassage], locator: EvidenceLocator) -> Iterator[OutlineSection]:
    """Yield the top-level sections of `passages`, which are in the order of one label."""
    for title, group in groupby(passages, _get_section_title):
        section_passages = list(group)
        is_boxed_warning = section_passages[0].topic == BOXED_WARNING_TOPIC
        blocks = list(_build_blocks(section_passages, locator))
        levels = {
            level for block in blocks for row in block.rows for cell in row for _, level in cell if level
        }
        yield OutlineSection(title, is_boxed_warning, blocks, levels)


def _get_section_title(passage: LabelPassage) -> str:
    top_title = (passage.parent_titles or "").partition(" > ")[0]
    return top_title or passage.title or (passage.topic or "untitled section").capitalize()


def _build_blocks(passages: list[LabelPassage], locator: EvidenceLocator) -> Iterator[OutlineBlock]:
    for _, group in groupby(passages, attrgetter("section")):
        first_passage = (section_passages := list(group))[0]
        titles = " > ".join(filter(None, (first_passage.parent_titles, first_passage.title)))
        if heading := titles.partition(" > ")[2]:
            yield OutlineBlock("heading", [[locator.split_passage(first_passage._replace(text=heading))]])
        for (_, kind), block in groupby(section_passages, attrgetter("block", "kind")):
            if kind != "title":
                segment_lists = map(locator.split_passage, block)
                yield OutlineBlock(
                    kind,
                    [_split_cells(segments) if kind == "row" else [segments] for segments in segment_lists],
                )


def _split_cells(segments: list[TextSegment]) -> list[TextCell]:
    cells: list[TextCell] = [[]]
    for text, level in segments:
        first_part, *other_parts = text.split("|")
        cells[-1].append((first_part, level))
        cells += [[(part, level)] for part in other_parts]
    return cells
