"""Divide a section into scopes: a heading, list or table entry, with the sentences that are about it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from extract.mining.interactions import CONTRAINDICATED, UNSPECIFIED
from extract.mining.interactions.advice import classify_management
from extract.mining.sentences import split_sentences
from extract.spl.topics import classify_section, is_within_topic

INTERACTIONS_SECTION, CONTRAINDICATIONS_SECTION, PHARMACOLOGY_SECTION = (
    "interactions",
    "contraindications",
    "pharmacology",
)
# A section has the type of the first of these topics that contains it.
SECTION_TYPES_BY_TOPIC = {
    "clinical pharmacology": PHARMACOLOGY_SECTION,
    "drug interactions": INTERACTIONS_SECTION,
    "contraindications": CONTRAINDICATIONS_SECTION,
    "boxed warning": "warnings",
    "warnings and precautions": "warnings",
    "dosage and administration": "dosage",
}
EXCLUDED_TOPICS = frozenset(
    {
        "laboratory test interactions",
        "microbiology",
        "carcinogenesis and mutagenesis",
        "pregnancy",
        "lactation",
    }
    | {"medication guide", "patient information", "patient counseling information", "recent major changes"}
)
CELL_SEPARATOR_PATTERN = re.compile(r" ?\| ?")
FIELD_NAME_PATTERN = re.compile(
    r"(?i)\W*(?:(?P<examples>examples?(?:\(s\))?)|clinical (?:impact|effect|implication|comment"
    r"|rationale)s?(?:\(s\))?|interventions?"
    r"|(?:prevention (?:or|and) )?management|recommendations?"
    r"|mechanism and clinical effects?(?:\(s\))?)\s*(?::\s*|$)"
)
VERB_PATTERN = re.compile(
    r"(?i)\b(?:is|are|was|were|be|been|ha[sd]|have|do|does|did|may|can|should|must|will|avoid|monitor"
    r"|contraindicated|(?:increase|decrease|reduce)s? the)\b"
)
RELATIVE_CLAUSE_PATTERN = re.compile(r"(?i)\b(?:that|which|who) \w+")
# A study's result outside the range of bioequivalence, as a ratio or as a change in percent.
CHANGED_EXPOSURE_PATTERN = re.compile(
    r"\| ?(?:[↑↓] ?)?(?:0\.[0-7]\d|1\.(?:2[6-9]|[3-9]\d?)|[2-9]\.\d\d?)(?!\d| ?[%mg])"
    r"|[↑↓] ?(?:2[5-9]|[3-9]\d|\d{3})(?:\.\d)? ?%"
)
STUDY_CAPTION_PATTERN = re.compile("(?i)co-?admin|interaction")
BULLET_PATTERN = re.compile(r"(?<=[.\]])\s*(?:\n•?|•)\s*")  # after a full stop, it starts a sentence
LIST_INTRODUCTION_SUFFIXES = (":", " if you")
TABLE_REFERENCE_PATTERN = re.compile(r"\b[Tt]able\b|following|below|:$")
DRUG_REFERENCE_PATTERN = re.compile(
    r"(?i)\b(?:such|these|following|concomitant|listed) (?:\w+ )?(?:drug|medic|agent|product)"
)
MAX_HEADING_WORD_COUNT = 14
MAX_CAPTION_LENGTH = 200


class ScopedSentence(NamedTuple):
    """`offset` is its passage's index in the scope. A subject is a heading or a list of names, not prose."""

    offset: int
    text: str
    is_subject: bool


class InteractionScope(NamedTuple):
    """`introduction` is the caption, title or sentence that applies to all of `sentences`.

    `default_advice` is a sentence above a table or list that advises on all of its entries, or "".
    """

    introduction: str
    default_advice: str
    sentences: tuple[ScopedSentence, ...]


@lru_cache(maxsize=1 << 14)
def classify_interaction_section(
    code: str | None, title: str | None, parent_titles: str | None
) -> str | None:
    """Return the type of a section, or None if it is not read for interactions."""
    if classify_section(code, title, parent_titles) in EXCLUDED_TOPICS:
        return None
    topics = (topic for topic in SECTION_TYPES_BY_TOPIC if is_within_topic(topic, code, title, parent_titles))
    return SECTION_TYPES_BY_TOPIC.get(next(topics, ""))


def split_scopes(
    section_type: str, title: str, passages: Iterable[tuple[str, str]]
) -> list[tuple[int, InteractionScope]]:
    """Return the scopes of a section, each after the index of its first passage, a pair of kind and text.

    Outside interactions and contraindications, each passage is a scope, and only an item can be a subject.
    """
    has_subjects = section_type in (INTERACTIONS_SECTION, CONTRAINDICATIONS_SECTION)
    scopes = [(0, title, "", [ScopedSentence(0, title, True)] * (has_subjects and bool(title)))]
    introduction, default_advice, previous_cell = title, "", ""
    for index, (kind, text) in enumerate(passages):
        if kind == "caption" or (
            kind == "paragraph" and text.startswith("Table ") and len(text) <= MAX_CAPTION_LENGTH
        ):
            introduction = text
        elif has_subjects or (kind == "item" and introduction.endswith(LIST_INTRODUCTION_SUFFIXES)):
            first_cell, sentences = _split_passage(kind, text, True)
            is_heading = (
                kind == "paragraph"
                and text.count(" ") < MAX_HEADING_WORD_COUNT
                and all(sentence.is_subject for sentence in sentences)
            )
            # An item without an introduction is an example of the heading above it.
            is_entry = kind == "item" and (
                introduction.endswith(LIST_INTRODUCTION_SUFFIXES)
                or not all(sentence.is_subject for sentence in sentences)
            )
            # A cell that spans several rows is repeated in each of them.
            if (
                is_heading or is_entry or (kind == "row" and first_cell != previous_cell)
            ) and not FIELD_NAME_PATTERN.match(first_cell):
                scopes.append((index, introduction, default_advice, []))
            offset, previous_cell = index - scopes[-1][0], first_cell
            scopes[-1][-1].extend(ScopedSentence(offset, *sentence[1:]) for sentence in sentences)
            if kind == "paragraph" and not is_heading and sentences:
                introduction = sentences[-1].text if text.endswith(":") else title
                default_advice = (
                    _find_default_advice(sentences) if TABLE_REFERENCE_PATTERN.search(text) else ""
                )
        elif kind != "row":
            scopes.append((index, "", "", list(_split_passage(kind, text, False)[1])))
            introduction = text if text.endswith(LIST_INTRODUCTION_SUFFIXES) else ""
        elif section_type != PHARMACOLOGY_SECTION:
            scopes.append((index, "", "", list(_split_passage("paragraph", text, False)[1])))
        elif STUDY_CAPTION_PATTERN.search(introduction) and CHANGED_EXPOSURE_PATTERN.search(text):
            subject = ScopedSentence(0, CELL_SEPARATOR_PATTERN.split(text)[0], True)
            scopes.append((index, introduction, "", [subject, ScopedSentence(0, text, False)]))
    return [
        (index, InteractionScope(introduction, default_advice, tuple(sentences)))
        for index, introduction, default_advice, sentences in scopes
        if sentences
    ]


def _find_default_advice(sentences: Iterable[ScopedSentence]) -> str:
    """Return the first of `sentences` that advises on "these drugs", or "".

    A contraindication is not returned, because it usually applies to only some rows of its table.
    """
    texts = (text for _, text, _ in sentences if DRUG_REFERENCE_PATTERN.search(text))
    return next(
        (text for text in texts if classify_management(text) not in (CONTRAINDICATED, UNSPECIFIED)), ""
    )


@lru_cache(maxsize=1 << 14)
def _split_passage(kind: str, text: str, has_subjects: bool) -> tuple[str, tuple[ScopedSentence, ...]]:
    """Return the first cell of `text`, and the sentences of its cells without their field names."""
    cells = list(filter(None, dict.fromkeys(CELL_SEPARATOR_PATTERN.split(text)))) if kind == "row" else [text]
    sentences, is_examples = list[ScopedSentence](), False
    for cell in cells:
        field_name = FIELD_NAME_PATTERN.match(cell)
        is_examples = is_examples or bool(field_name and field_name["examples"])
        content = cell[field_name.end() :] if field_name else cell
        lines = BULLET_PATTERN.split(content) if "\n" in content or "•" in content else [content]
        sentences += (
            ScopedSentence(0, sentence, has_subjects and (is_examples or _is_name_list(sentence)))
            for line in lines
            for sentence in split_sentences(line)
            if sentence
        )
    return next(iter(cells), ""), tuple(sentences)


def _is_name_list(text: str) -> bool:
    word_count = text.count(" ") + 1
    is_list = 4 * (text.count(",") + text.count("\n")) >= word_count > 3
    is_short = word_count <= MAX_HEADING_WORD_COUNT and not text.endswith(".")
    return (is_list or is_short) and not VERB_PATTERN.search(RELATIVE_CLAUSE_PATTERN.sub("", text))
