"""Read the frequency and the evidence of a mention from its passage, with its table or list as context."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from extract.mining.corpus import iterate_rows
from extract.mining.frequencies.arms import SUBSET_PATTERN, DrugNames, Frequency
from extract.mining.frequencies.prose import read_sentence_frequency
from extract.mining.frequencies.tables import TableRow, parse_table

SENTENCE_BOUNDARY_PATTERN = re.compile(r"(?<!\d)(?<!vs)\.\s+(?=[A-Z])")
MAX_ROW_LENGTH = 4000  # characters of a row in the evidence


class Passage(NamedTuple):
    """The columns of `sections` that give a mention its context."""

    set_id: str
    section: int
    kind: str
    block: int | None
    table_caption: str | None
    table_header: str | None
    text: str


class PassageReader:
    """Reads the passages of `sections`, which is sorted by label and position, by their row index."""

    def __init__(self, sections: pa.Table) -> None:
        self._passages = list(map(Passage._make, iterate_rows(sections.select(Passage._fields))))
        self._blocks: list[range] = []
        for _, passages in groupby(self._passages, lambda row: (row.set_id, row.block, row.kind == "row")):
            block = range(len(self._blocks), len(self._blocks) + len(list(passages)))
            self._blocks += [block] * len(block)
        self._tables: dict[tuple[range, DrugNames], list[TableRow]] = {}

    def read_mention(
        self, index: int, sentence: str, tail: str, drug_names: DrugNames
    ) -> tuple[Frequency | None, str]:
        """Return the frequency of `tail` in the passage `index`, and `sentence` as evidence."""
        passage, block = self._passages[index], self._blocks[index]
        frequency, header = None, ""
        if passage.kind == "row":
            row = self._parse_block(block, drug_names)[index - block.start]
            frequency = row.get_frequency(tail)
            header = row.header
        if frequency and len(passage.text) <= MAX_ROW_LENGTH:
            sentence = passage.text
        elif "|" not in passage.text and (
            passage.block is None or not SUBSET_PATTERN.search(self._find_caption(block))
        ):
            frequency = read_sentence_frequency(sentence, tail, drug_names)
        return frequency, f"{header}\n{sentence}" if header and passage.text.replace(
            "\n", " "
        ) != header else sentence

    def _parse_block(self, block: range, drug_names: DrugNames) -> list[TableRow]:
        if (block, drug_names) not in self._tables:
            row_texts = tuple(passage.text for passage in self._passages[block.start : block.stop])
            stored_header = self._passages[block.start].table_header or ""
            self._tables[block, drug_names] = parse_table(
                row_texts, self._find_caption(block), drug_names, stored_header
            )
        return self._tables[block, drug_names]

    def _find_caption(self, block: range) -> str:
        """Return the caption of the table or list `block`, or else the sentence before it."""
        first_passage, previous_passage = self._passages[block.start], self._passages[block.start - 1]
        is_introduction = (
            block.start and previous_passage[:2] == first_passage[:2] and previous_passage.kind != "row"
        )
        return first_passage.table_caption or (
            _find_last_sentence(previous_passage.text) if is_introduction else ""
        )


@lru_cache(maxsize=1024)
def _find_last_sentence(text: str) -> str:
    return SENTENCE_BOUNDARY_PATTERN.split(text)[-1]
