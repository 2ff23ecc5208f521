"""Find the mentions of a substance in prose. A term match is a mention unless a rule excludes it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from extract.substances.clinical_use import is_clinical_use, is_study_subject
from extract.substances.exclusion_rules import is_negated, is_solubility_statement, is_unqualified_statement
from extract.substances.patterns import LazyPattern
from extract.substances.product_references import (
    describes_composition,
    describes_restriction,
    is_allergy_warning,
    is_class_warning,
)
from extract.substances.substance import Status, Substance
from extract.substances.terms import Term, TermMatch, normalize_text

# LOINC codes of the description, the inactive ingredients and the active ingredients.
COMPOSITION_SECTIONS = {"34089-3", "51727-6", "55106-9"}
# LOINC codes of the display panel, how the product is supplied, and its forms and strengths.
PACKAGE_SECTIONS = {"51945-4", "34069-5", "43678-2"}
# LOINC codes of studies, pharmacology, toxicology, interactions, adverse reactions and references.
STUDY_SECTIONS = {
    *("34092-7", "43682-4", "34090-1", "43681-6", "43679-0", "34073-7", "34083-6", "34093-5", "43680-8"),
    *("34091-9", "34084-4", "34074-5", "49489-8"),
}
INTERACTIONS_CODE = "34073-7"
# LOINC codes of warnings and precautions, which can have a substance's name as a heading.
HEADING_SECTIONS = {"43685-7", "42232-9", "34072-9"}
# The rules read at most this many characters on each side of a term, so their cost is linear in the text.
MAX_CONTEXT_LENGTH = 500
# Size of the context caches. Labels of generic drugs share sentences across distinct passages.
CACHED_CONTEXT_COUNT = 50_000
MAX_WORD_LENGTH = 30
MAX_QUOTE_PREFIX, MAX_QUOTE_SUFFIX = 160, 100

SENTENCE_END = re.compile(
    r"[.!](?<!\bno\.)(?<!\bnos\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+|\?\s+(?!not?\b)"
)
LINE_HYPHEN = re.compile(r"-(?<=[a-z]-)\s+(?=[a-z]{2})")
LINE_END = re.compile(r"[•■]|\n(?![a-z(])")
COMPOSITION_TITLE = LazyPattern(
    r"ingredient|excipient|composition|allergen|\bcontains\b|\bcontents?\b|what is in"
)
LIST_INTRODUCTION = LazyPattern(
    r"(?:contain|ingredient|excipient|allerg|sensitiv|made (?:with|from))[^:•]{0,50}:"
)
# Distinguishes patient instructions, which match, from captions in `PACKAGE_SECTIONS`.
ADVICE_PATTERN = LazyPattern(
    r"\b(?:take|taking|taken|ask|avoid|drink|drinking|consume|does|can|when|you|your|patients|may|should|dilute|warning|compare)\b"
)
ITEM_END = re.compile(r"[,;:•|\n]|\b(?:and|or|with|in)\b")
# In a list without commas, "corn oil modified starch" states no source for the starch.
PRECEDING_ITEM = re.compile(r"^.*\b(?:oil|syrup|wax)\b")
SUBJECT_SUFFIX = r"s?(?:,| (?:is|are|do|does|and)\b)"
PACKAGING_PARTS = {
    "stopper": re.compile(r"stopper|closure|septum|vial"),
    "cap": re.compile(rf"\bneedle (?:shield|cover|guard|sheath)|\bcaps?\b|\bsyringe{SUBJECT_SUFFIX}"),
    "plunger": re.compile(rf"plunger|piston|\bsyringe{SUBJECT_SUFFIX}"),
    "bulb": re.compile(r"dropper|bulb"),
}
ENTIRE_PACKAGE = re.compile(rf"\b(?:component|pen|(?:auto-?)?injector){SUBJECT_SUFFIX}")


class SectionText(NamedTuple):
    """A passage, with the LOINC `code` and the `title` of its section."""

    text: str
    code: str | None = None
    title: str | None = None


class PassageMention(NamedTuple):
    """`status` is `mentioned` for the substance itself, `related`, or `not_listed` for a negation."""

    status: Status
    quote: str
    unsourced_term: Term | None = None  # set if the mention counts only because it states no source
    packaging_parts: frozenset[str] = frozenset()  # empty if the sentence is about the whole product

    def negates_mention(self, mention: PassageMention) -> bool:
        """Return whether this negation covers `mention`. One about a stopper does not cover a needle cap."""
        return not self.packaging_parts or mention.packaging_parts <= self.packaging_parts


class TermContext(NamedTuple):
    """The text around a term match. All fields but `cased_suffix` are in lower case.

    `preceding_text` and `following_text` extend to the ends of the sentence. The `line_` fields and
    `cased_suffix` also stop at a bullet or a line break.
    """

    word: str
    preceding_text: str
    following_text: str
    next_sentence: str
    line_prefix: str
    line_suffix: str
    cased_suffix: str


def find_mentions(substance: Substance, passage: SectionText) -> Iterator[PassageMention]:
    """Yield the mentions and the negations of `substance` in `passage`."""
    text = _join_hyphenated_terms(substance, normalize_text(passage.text))
    lowercase_text = text.lower()
    for match in substance.find_matches(lowercase_text):
        context = _extract_context(match, text, lowercase_text)
        preceding_text, following_text = context.preceding_text, context.following_text
        quote = _format_quote(text, match, context)
        if is_negated(preceding_text, following_text, context.next_sentence) and is_unqualified_statement(
            context.line_prefix, context.line_suffix
        ):
            if match.term in substance.name_set:
                sentence = f"{preceding_text} {following_text}"
                parts = frozenset() if ENTIRE_PACKAGE.search(sentence) else _find_packaging_parts(sentence)
                yield PassageMention(Status.not_listed, quote, packaging_parts=parts)
        elif status := _classify_match(substance, match.term, passage, context):
            if match.term not in substance.unsourced_term_set:
                yield PassageMention(status, quote)
            elif not substance.has_stated_source(_extract_list_item(preceding_text, following_text)):
                # The part follows the term in "rubber tip cap", and precedes it in "the cap is rubber".
                parts = _find_packaging_parts(" ".join(following_text.split()[:2])) or _find_packaging_parts(
                    preceding_text
                )
                yield PassageMention(Status.related, quote, match.term, parts)


def _join_hyphenated_terms(substance: Substance, text: str) -> str:
    """Return `text` with each term that a hyphen at a line end divides, such as "pea- nut", in one word."""
    for hyphen in reversed(list(LINE_HYPHEN.finditer(text))):
        prefix = text[max(hyphen.start() - MAX_WORD_LENGTH, 0) : hyphen.start()]
        matches = substance.find_matches(
            (prefix + text[hyphen.end() : hyphen.end() + MAX_WORD_LENGTH]).lower()
        )
        if any(match.start < len(prefix) < match.start + len(match.term.literal) for match in matches):
            text = text[: hyphen.start()] + text[hyphen.end() :]
    return text


def _classify_match(
    substance: Substance, term: Term, passage: SectionText, context: TermContext
) -> Status | None:
    """Return the status for an occurrence of `term`, or None if a rule excludes it."""
    preceding_text, following_text = (
        context.preceding_text.replace("\n", " "),
        context.following_text.replace("\n", " "),
    )
    if substance.is_solvent and is_solubility_statement(
        preceding_text, following_text, context.next_sentence
    ):
        return None
    status = Status.mentioned if term in substance.name_set else Status.related
    title = (passage.title or "").lower()
    if passage.code in COMPOSITION_SECTIONS or COMPOSITION_TITLE.search(title):
        return status
    if term in substance.incidental_terms:
        return _classify_incidental_term(status, passage.code, context)
    if term not in substance.ambiguous_terms:
        return status
    return (
        None
        if _is_clinical_context(INTERACTIONS_CODE if "interactions" in title else passage.code, context)
        else status
    )


@lru_cache(CACHED_CONTEXT_COUNT)
def _classify_incidental_term(status: Status, code: str | None, context: TermContext) -> Status | None:
    """Return `status` if `context` describes the product, `related` for an allergy, or None."""
    line = f"{context.line_prefix}@{context.line_suffix}"
    sentence = f"{context.preceding_text}@{context.following_text}".replace("\n", " ")
    if is_class_warning(sentence):
        return None
    # A colon introduces a list, whose items are on lines of their own.
    if describes_composition(sentence if ":" in context.preceding_text else line, context.cased_suffix):
        return status
    if code not in STUDY_SECTIONS and is_allergy_warning(sentence):
        return Status.related
    return status if _is_caption(code, line) else None


@lru_cache(CACHED_CONTEXT_COUNT)
def _is_clinical_context(code: str | None, context: TermContext) -> bool:
    """Return whether an ambiguous term is in a clinical construction that no rule overrides."""
    sentence = f"{context.preceding_text}@{context.following_text}".replace("\n", " ")
    line = f"{context.line_prefix}@{context.line_suffix}"
    if not line.strip("@0123456789.:- "):
        # A heading or a table cell that is only the term, as in "7.5 Alcohol".
        is_clinical = code in HEADING_SECTIONS | STUDY_SECTIONS and not {":", "•"} & set(
            context.preceding_text
        )
    elif _is_caption(code, line):
        is_clinical = False
    else:
        is_clinical = is_clinical_use(context.word, context.line_prefix, context.line_suffix) or (
            code in STUDY_SECTIONS and is_study_subject(context.word, sentence)
        )
    return is_clinical and not (
        describes_composition(line, context.cased_suffix)
        or describes_restriction(line)
        or LIST_INTRODUCTION.search(context.preceding_text)
    )


def _is_caption(code: str | None, line: str) -> bool:
    return code in PACKAGE_SECTIONS and not ADVICE_PATTERN.search(line)


def _extract_context(match: TermMatch, text: str, lowercase_text: str) -> TermContext:
    preceding_text = SENTENCE_END.split(
        lowercase_text[max(match.start - MAX_CONTEXT_LENGTH, 0) : match.start]
    )[-1]
    following_text, *remainder = SENTENCE_END.split(
        lowercase_text[match.end : match.end + MAX_CONTEXT_LENGTH], maxsplit=1
    )
    line_prefix = LINE_END.split(text[match.start - len(preceding_text) : match.start + 1])[-1][:-1]
    cased_suffix = LINE_END.split(text[match.end : match.end + len(following_text)])[0].replace("\n", " ")
    return TermContext(
        lowercase_text[match.start : match.end],
        preceding_text,
        following_text,
        SENTENCE_END.split("".join(remainder), maxsplit=1)[0],
        line_prefix.lower().replace("\n", " "),
        cased_suffix.lower(),
        cased_suffix,
    )


def _find_packaging_parts(text: str) -> frozenset[str]:
    return frozenset(part for part, pattern in PACKAGING_PARTS.items() if pattern.search(text))


def _extract_list_item(preceding_text: str, following_text: str) -> str:
    return f"{PRECEDING_ITEM.sub('', ITEM_END.split(preceding_text)[-1])} {ITEM_END.split(following_text)[0]}"


def _format_quote(text: str, match: TermMatch, context: TermContext) -> str:
    prefix_length, suffix_length = len(context.preceding_text), len(context.following_text)
    start = match.start - min(prefix_length, MAX_QUOTE_PREFIX)
    end = min(match.end, match.start + MAX_QUOTE_SUFFIX) + min(suffix_length, MAX_QUOTE_SUFFIX)
    quote = " ".join(text[start:end].split())
    return "..." * (prefix_length > MAX_QUOTE_PREFIX) + quote + "..." * (suffix_length > MAX_QUOTE_SUFFIX)
