"""Select one span for each name, among the overlapping spans that a span model proposes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extract.mining.sentences import TaggedSentence
from extract.mining.vocabulary import ConditionVocabulary
from extract.mining.words import compute_key, load_word_group

FOOTNOTE_LETTERS = tuple("abcdefgh")
# A name lies within one cell or list item, has balanced brackets, has no connective at either end, and is not
# only function words.
NAME_CLASSES_PATTERN = re.compile(r"(?![,.:&/oit]|x+\.?$)(?:[^|;()]|\([^|;()]+\))+(?<![,.:&/oi])")
# Coordinated measures or body parts, such as "ALT (2%), AST and lipase", or modifiers.
MEASURE_REGEX = r"t?(?:[MBuLl]{0,3}[Ll]|M?B)(?:\([9Lu,.]+\))?"
CONJUNCTS_PATTERN = re.compile(
    rf"{MEASURE_REGEX}(?:,{MEASURE_REGEX}){{0,6}}(?:,?&(?:/&)?|/){MEASURE_REGEX}|[MB](?:,[MB])*(?:,?&(?:/&)?|/)[MB]"
)
DASHED_EPONYM_PATTERN = re.compile(r"u\|u[hH]")
PREPOSITION_PATTERN = re.compile("[oix]")
CONJUNCT_PROBABILITY_RATIO = 0.9
MIN_DISCONTIGUOUS_PROBABILITY = 0.5  # less probable pairs of fragments are seldom a readable name
ABBREVIATED_GENUS_PATTERN = re.compile(r"(?<![\w.-])(?<!itamin )(?<!atitis )[A-Z]\. ?[a-z]{4}")


class CandidateSpan(NamedTuple):
    """Tokens `start` to `gap_start` and `gap_end` to `end`. In a contiguous span the two ranges are equal."""

    probability: float
    start: int
    gap_start: int
    gap_end: int
    end: int

    @property
    def is_discontiguous(self) -> bool:
        return self.gap_start < self.gap_end


def select_spans(
    sentence: TaggedSentence, spans: Sequence[CandidateSpan], vocabulary: ConditionVocabulary
) -> Iterator[CandidateSpan]:
    """Yield the most probable of `spans` that do not conflict, extended so that none cuts a fixed name."""
    organisms = list(_find_organisms(sentence))
    eponyms = list(_find_dashed_eponyms(sentence, vocabulary))
    fixed_names = [*organisms, *eponyms, *_find_fixed_terms(sentence, vocabulary)]
    organism_starts = {end: start for start, end in organisms}
    selected_spans: list[tuple[int, bool]] = []
    for span in sorted(_promote_conjuncts(sentence.classes, spans), reverse=True):
        if span.start in organism_starts:  # "sepsis" in "K. pneumoniae sepsis"
            span = _extend_span(span, organism_starts[span.start], span.start + 1)
        for name_start, name_end in fixed_names:
            span = _extend_span(span, name_start, name_end)
        classes = sentence.classes[span.start : span.gap_start]
        classes += sentence.classes[span.gap_end : span.end] * span.is_discontiguous
        # An organism is not a condition, even with modifiers: "resistant P. acnes".
        is_organism = span.end in organism_starts and not PREPOSITION_PATTERN.search(classes)
        if is_organism or not (NAME_CLASSES_PATTERN.fullmatch(classes) or (span.start, span.end) in eponyms):
            continue
        token_mask = (1 << span.gap_start) - (1 << span.start) | (1 << span.end) - (1 << span.gap_end)
        # Discontiguous spans may share a fragment with others: "increased ALT and AST".
        if not any(
            (overlap := token_mask & other_mask)
            and (overlap in (token_mask, other_mask) or not (span.is_discontiguous or is_discontiguous))
            for other_mask, is_discontiguous in selected_spans
        ):
            selected_spans.append((token_mask, span.is_discontiguous))
            yield span


def format_span(sentence: TaggedSentence, span: CandidateSpan, vocabulary: ConditionVocabulary) -> str:
    """Return the text of `span`. "Rashb" becomes "Rash", for tables that have no superscript markup."""
    text = sentence.get_text(span.start, span.gap_start)
    if span.is_discontiguous:
        text += f" {sentence.get_text(span.gap_end, span.end)}"
    has_footnote = (
        text.endswith(FOOTNOTE_LETTERS)
        and compute_key(text) not in vocabulary
        and compute_key(text[:-1]) in vocabulary
        and sentence.classes[span.end : span.end + 1] in ("|", "")
    )
    return text[:-1] if has_footnote else text


def _promote_conjuncts(classes: str, spans: Sequence[CandidateSpan]) -> Iterator[CandidateSpan]:
    """Yield `spans`, giving "increased AST" in "increased ALT and AST" nearly the first name's probability.

    The annotated sets have too few discontiguous spans for a model to become confident of them.
    """
    anchors = [span for span in spans if not span.is_discontiguous]
    yield from anchors
    if len(anchors) == len(spans):
        return
    anchors_by_bound = defaultdict(list)
    for anchor in anchors:
        anchors_by_bound[anchor.start].append(anchor)
        anchors_by_bound[anchor.end].append(anchor)
    for probability, start, gap_start, gap_end, end in (span for span in spans if span.is_discontiguous):
        # Among variants of one conjunct, the model's order is preserved.
        ratio = CONJUNCT_PROBABILITY_RATIO + (1 - CONJUNCT_PROBABILITY_RATIO) * probability
        for anchor in anchors_by_bound[start] + anchors_by_bound[end]:
            if anchor.start == start and gap_start < anchor.end < gap_end:
                match = CONJUNCTS_PATTERN.match(classes, gap_start)
                is_conjunct = match and end <= match.end() and (end == match.end() or classes[end] in ",&/(")
            elif anchor.end == end and gap_start < anchor.start < gap_end:
                is_conjunct = (
                    CONJUNCTS_PATTERN.fullmatch(classes, start, gap_end) and classes[gap_start] in ",&/("
                )
            else:
                continue
            if is_conjunct:
                probability = max(probability, ratio * anchor.probability)
        if probability >= MIN_DISCONTIGUOUS_PROBABILITY:
            yield CandidateSpan(probability, start, gap_start, gap_end, end)


def _extend_span(span: CandidateSpan, name_start: int, name_end: int) -> CandidateSpan:
    """Return `span`, extended to contain the name from `name_start` to `name_end` if it overlaps it."""
    probability, start, gap_start, gap_end, end = span
    if start < name_end and name_start < gap_start:
        start, gap_start = min(start, name_start), max(gap_start, name_end)
    if gap_end < name_end and name_start < end:
        gap_end, end = min(gap_end, name_start), max(end, name_end)
    if gap_start >= gap_end:
        gap_start, gap_end = end, start
    return CandidateSpan(probability, start, gap_start, gap_end, end)


def _find_organisms(sentence: TaggedSentence) -> Iterator[tuple[int, int]]:
    """Yield the bounds of names such as "P. acnes" and "Helicobacter pylori"."""
    segments, species = sentence.segments, load_word_group("species")
    index = 0
    while (index := sentence.classes.find(".", index + 1, -1)) > 0:
        if ABBREVIATED_GENUS_PATTERN.search("".join(segments[max(2 * index - 3, 0) : 2 * index + 4])):
            yield index - 1, index + 2
    if not species.isdisjoint(sentence.words):
        for index, word in enumerate(sentence.words[1:], 1):
            if word in species and segments[2 * index - 1][0].isupper():
                yield index - 1, index + 1


def _find_fixed_terms(sentence: TaggedSentence, vocabulary: ConditionVocabulary) -> Iterator[tuple[int, int]]:
    """Yield the bounds of the user's terms, and of known terms that contain a conjunction."""
    for start, end, _, _ in sentence.terms:
        if "&" in sentence.classes[start:end] or " ".join(sentence.words[start:end]) in vocabulary.user_keys:
            yield start, end


def _find_dashed_eponyms(
    sentence: TaggedSentence, vocabulary: ConditionVocabulary
) -> Iterator[tuple[int, int]]:
    """Yield the bounds of known terms such as "Stevens - Johnson syndrome", whose dash resembles a bullet."""
    for match in DASHED_EPONYM_PATTERN.finditer(sentence.classes):
        if compute_key(sentence.get_text(*match.span()).replace(" - ", "-")) in vocabulary:
            yield match.span()
