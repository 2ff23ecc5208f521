"""A paragraph's section type, and the context that it inherits from a heading or a list introduction."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from extract.mining.assertions import NEGATION_FRAMES, Assertion, ParsedSentence

SECTION_TYPES = {
    "34084-4": "adverse",
    "90374-0": "adverse",  # clinical trials experience
    "90375-7": "adverse",  # postmarketing experience
    "34071-1": "warnings",
    "43685-7": "warnings",
    "34066-1": "boxed",
    "50567-7": "when_using",
    "50566-9": "stop_use",
    "34067-9": "indications",
    "55105-1": "purpose",
}
OTC_TYPE_CODE = "34390-5"
OTC_SECTION_TYPES = {**SECTION_TYPES, "34071-1": "otc_warnings", "43685-7": "otc_warnings", "34067-9": "uses"}
INDICATION_SECTION_TYPES = frozenset({"indications", "uses", "purpose"})
# Clinical studies, laboratory tests and pregnancy are mined only if `PARENT_TITLE_PATTERN` matches.
NESTED_CODES = ("34092-7", "34075-2", "42228-7")
PARENT_TITLE_PATTERN = re.compile(r"(?i)[\d.\s]*(?:(?P<adverse>adverse reactions)|(?P<warnings>warnings))")
MINED_CODES = (*SECTION_TYPES, *NESTED_CODES)

MAX_HEADING_WORD_COUNT = 8
SENTENCE_TERMINATORS = (".", ")", "]")
PERSISTENT_FRAMES = NEGATION_FRAMES | {"stop_use"}
PERSISTENT_TOPICS = frozenset({"animal", "limitation"})
# Maps a sentence's topic to the topic that later sentences of its paragraph inherit.
PROPAGATED_TOPICS = {"limitation": "limitation", "animal": "after_animal"}
# Rows inherit only these frames: text before a table often describes the population, not the rows.
TABLE_FRAMES = frozenset({"caused", "treated", "prevented", "stop_use"})
INDICATION_LIST_TOPICS = frozenset({"indication_list"})  # the topic of all text after "is indicated for:"


class MinedSection(NamedTuple):
    """`paragraphs` has pairs of index and kind, starting with the parent's title and the section's title."""

    section_type: str
    paragraphs: tuple[tuple[int, str], ...]


class InheritedContext(NamedTuple):
    """The assertion and the topics that a heading or a list introduction applies to later paragraphs."""

    assertion: Assertion = Assertion()
    topics: frozenset[str] = frozenset()


class SentenceContext(NamedTuple):
    """All the inputs that determine a sentence's mentions. `kind` is its paragraph's."""

    sentence_index: int
    section_type: str
    kind: str
    inherited: InheritedContext


def classify_section(code: str, parent_titles: str, type_code: str) -> str | None:
    """Return the type of the section with the LOINC `code`, or None if it is not mined."""
    if code in NESTED_CODES:
        match = PARENT_TITLE_PATTERN.match(parent_titles)
        return match.lastgroup if match else None
    return (OTC_SECTION_TYPES if type_code == OTC_TYPE_CODE else SECTION_TYPES).get(code)


def compute_contexts(
    paragraph: list[int],
    sentences: Sequence[ParsedSentence],
    section_type: str,
    kind: str,
    inherited_context: InheritedContext,
) -> Iterator[SentenceContext]:
    """Yield the context of each sentence of `paragraph`, which contains indices into `sentences`."""
    yield SentenceContext(paragraph[0], section_type, kind, inherited_context)
    for previous_index, index in pairwise(paragraph):
        sentence = sentences[previous_index]
        inherited_context = InheritedContext(
            sentence.final_assertion if sentence.text.endswith(":") else Assertion(),
            inherited_context.topics - {"after_animal"}
            | {PROPAGATED_TOPICS[topic] for topic in sentence.topics if topic in PROPAGATED_TOPICS},
        )
        yield SentenceContext(index, section_type, kind, inherited_context)


def compute_inherited_contexts(
    section: MinedSection, paragraphs: Sequence[list[int]], sentences: Sequence[ParsedSentence]
) -> Iterator[InheritedContext]:
    """Yield the context that each paragraph of `section` inherits.

    A heading's scope ends at the next heading. An introduction's scope is the items and fragments after it.
    """
    parent_context = heading_context = introduction_context = InheritedContext()
    follows_colon = False
    for paragraph_index, paragraph_kind in section.paragraphs:
        last_sentence = sentences[paragraphs[paragraph_index][-1]]
        is_fragment = not last_sentence.text.endswith(SENTENCE_TERMINATORS)
        is_continuation = (
            follows_colon
            or is_fragment
            or paragraph_kind != "paragraph"
            or not last_sentence.text[:1].isupper()
        )
        inherited_context = introduction_context if is_continuation else heading_context
        inherited_frame = inherited_context.assertion.frame
        if paragraph_kind == "row" and inherited_frame not in PERSISTENT_FRAMES & {
            heading_context.assertion.frame
        }:
            inherited_frame = inherited_frame if inherited_frame in TABLE_FRAMES else ""
            inherited_context = InheritedContext(Assertion(inherited_frame), inherited_context.topics)
        yield inherited_context

        follows_colon = last_sentence.text.endswith(":")
        frame, role = last_sentence.final_assertion
        topics = PERSISTENT_TOPICS.intersection(last_sentence.topics)
        topics |= INDICATION_LIST_TOPICS if frame == "treated" else frozenset()
        if "population" in last_sentence.topics and frame != "caused":
            topics |= {"population"}
        if paragraph_kind in ("parent", "title") or (
            paragraph_kind == "paragraph"
            and len(paragraphs[paragraph_index]) == 1
            and _is_heading(last_sentence.text)
        ):
            persistent_frame = frame if frame in PERSISTENT_FRAMES else parent_context.assertion.frame
            topics |= parent_context.topics | (heading_context.topics & INDICATION_LIST_TOPICS)
            heading_context = InheritedContext(Assertion(persistent_frame), topics - {"population"})
            assertion = Assertion(frame or persistent_frame, role if paragraph_kind == "paragraph" else "")
            introduction_context = InheritedContext(assertion, topics)
            parent_context = heading_context if paragraph_kind == "parent" else parent_context
        elif follows_colon or (
            paragraph_kind in ("paragraph", "caption") and _introduces_list(last_sentence, is_fragment)
        ):
            heading_context = heading_context._replace(
                topics=heading_context.topics | (topics & INDICATION_LIST_TOPICS)
            )
            assertion = Assertion(frame or inherited_frame, role if is_fragment else "")
            introduction_context = InheritedContext(assertion, topics | heading_context.topics)
        elif not is_continuation:
            introduction_context = heading_context


def _is_heading(text: str) -> bool:
    return text.count(" ") < MAX_HEADING_WORD_COUNT and text[:1].isupper() and not text.endswith(".")


def _introduces_list(sentence: ParsedSentence, is_fragment: bool) -> bool:
    has_cue = bool(sentence.final_assertion.frame or sentence.topics & {"animal", "population"})
    return "following" in sentence.text or (is_fragment and has_cue)
