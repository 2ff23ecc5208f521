"""The text of a batch of labels, parsed once per distinct sentence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, count, groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from extract.mining.assertions import ParsedSentence, parse_sentence
from extract.mining.categories import build_categorical
from extract.mining.outline import (
    InheritedContext,
    MinedSection,
    SentenceContext,
    classify_section,
    compute_contexts,
    compute_inherited_contexts,
)
from extract.mining.sentences import SentenceTagger, split_sentences

HEADING_COLUMNS = ("set_id", "section", "code", "parent_titles", "title")
SECTION_COLUMNS = (*HEADING_COLUMNS, "kind", "text", "position")


@dataclass(frozen=True)
class LabelCorpus:
    """`contexts` refers to `sentences`. `occurrences` has `set_id`, `position` and `context_index`."""

    sentences: list[ParsedSentence]
    contexts: list[SentenceContext]
    occurrences: pd.DataFrame


def build_corpus(sections: pa.Table, type_codes: dict[str, str], tagger: SentenceTagger) -> LabelCorpus:
    """Parse `sections`, whose rows are in label order. `type_codes` maps each set id to its label type."""
    paragraph_indices = defaultdict[str, int](count().__next__)
    mined_sections = list(_group_sections(sections, type_codes, paragraph_indices))
    sentence_indices: dict[str, int] = {}
    paragraphs = [
        [sentence_indices.setdefault(sentence, len(sentence_indices)) for sentence in split_sentences(text)]
        for text in paragraph_indices
    ]
    sentences = [parse_sentence(text, tagger) for text in sentence_indices]
    context_indices: dict[SentenceContext, int] = {}

    @cache
    def index_paragraph_contexts(
        paragraph_index: int, section_type: str, kind: str, inherited: InheritedContext
    ) -> list[int]:
        contexts = compute_contexts(paragraphs[paragraph_index], sentences, section_type, kind, inherited)
        return [context_indices.setdefault(context, len(context_indices)) for context in contexts]

    @cache
    def index_section_contexts(section: MinedSection) -> list[list[int]]:
        inherited_contexts = compute_inherited_contexts(section, paragraphs, sentences)
        return [
            index_paragraph_contexts(index, section.section_type, kind, inherited) if kind != "parent" else []
            for (index, kind), inherited in zip(section.paragraphs, inherited_contexts, strict=True)
        ]

    set_ids, positions, context_lists = list[str](), list[int](), list[list[int]]()
    for set_id, section, section_positions in mined_sections:
        set_ids += [set_id] * len(section_positions)
        positions += section_positions
        context_lists += index_section_contexts(section)
    context_counts = np.fromiter(map(len, context_lists), np.int64)
    occurrences = {
        "set_id": build_categorical(set_ids).repeat(context_counts),
        "position": np.array(positions, np.int32).repeat(context_counts),
        "context_index": np.fromiter(chain.from_iterable(context_lists), np.int32),
    }
    return LabelCorpus(sentences, list(context_indices), pd.DataFrame(occurrences))


def iterate_rows(table: pa.Table) -> Iterator[Any]:
    return zip(*map(_list_values, table.columns), strict=True)


def _list_values(column: pa.ChunkedArray) -> list[Any]:
    """Return `column.to_pylist()`, with one object for equal strings, which saves memory and hashing."""
    if column.type != pa.string():
        return column.to_pylist()
    strings = pc.dictionary_encode(column.combine_chunks(), "encode")
    return strings.dictionary.to_numpy(zero_copy_only=False)[strings.indices.to_numpy()].tolist()


def _group_sections(
    sections: pa.Table, type_codes: dict[str, str], paragraph_indices: defaultdict[str, int]
) -> Iterator[tuple[str, MinedSection, list[int]]]:
    """Yield each mined section with its set id and its paragraphs' positions. Extend `paragraph_indices`."""
    kinds, texts, positions = (_list_values(sections[name]) for name in ("kind", "text", "position"))
    headings, end = iterate_rows(sections.select(HEADING_COLUMNS)), 0
    for (set_id, _, code, parent_titles, title), rows in groupby(headings):
        start, end = end, end + len(list(rows))
        if section_type := classify_section(code, parent_titles or "", type_codes[set_id]):
            first_index = start + (kinds[start] == "title")  # the only passage of an empty section
            section_texts = [(parent_titles or "").rpartition(" > ")[2], title or "", *texts[first_index:end]]
            indices = map(paragraph_indices.__getitem__, section_texts)
            paragraphs = tuple(zip(indices, ["parent", "title", *kinds[first_index:end]], strict=True))
            section_positions = [positions[start]] * 2 + positions[first_index:end]
            yield set_id, MinedSection(section_type, paragraphs), section_positions
