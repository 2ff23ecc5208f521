"""Parse the words of a request into patterns, and find the sentence that matches one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from extract.spl.text_index import fold_text
from pipeline.errors import InputError

MAX_WORD_COUNT = 64
# In a request that keeps its order, this many other words may separate two terms: "do not split or crush".
MAX_GAP_WORD_COUNT = 6
MIN_INFLECTED_LENGTH = 4
MAX_PREFILTER_WORD_COUNT = 3
# A longer sentence is usually a list of lines without periods.
MAX_SENTENCE_LENGTH = 400
# A request with one of these is a piece of a sentence, whose meaning depends on the order of its words.
FUNCTION_WORD_PATTERN = re.compile(
    r"not|no|never|cannot|do|is|are|be|may|should|must|if|with|without|of|in|to|for|at|by|from|before|after"
)
# A number and the next word are one term: "5 mg" must not match "20 mg for 5 days".
TERM_PATTERN = re.compile(
    r'["\u201c\u201d]([^"\u201c\u201d]+)["\u201c\u201d]|((?:\d[\d.,]*\s+(?=[^\W\d]))?\S+)'
)
WORD_PATTERN = re.compile(r"[^\W_]+")
SENTENCE_BOUNDARY_PATTERN = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\be\.g\.|\bi\.e\.)(?<!\bvs\.|\bSt\.|\bNo\.)\s+(?=[A-Z\[])|\s+(?=•)"
)
SEPARATOR_REGEX, WORD_END_REGEX = r"[\W_]+", r"(?![^\W_])"
INFLECTION_REGEX = "(?:s|es|d|ed|ing)?"
# A gap does not cross into another clause: "do not chew; you may crush" is not "do not crush".
GAP_REGEX = rf"(?:[^\w;|]++(?!(?:but|however)\b)\w++){{0,{MAX_GAP_WORD_COUNT}}}?[^\w;|]+"


class SearchTerm(NamedTuple):
    """Consecutive `words`, the last of which may have an ending that matches `ending_regex`."""

    words: list[str]
    ending_regex: str = ""

    def format_regex(self) -> str:
        first_word, *other_words = self.words
        # The lookbehind follows the literal, which lets `re` scan for the literal: 10 times as fast.
        word_start_regex = rf"{first_word}(?<![^\W_]{first_word})"
        if first_word[0].isdigit():  # "5 mg" is not the end of "2.5 mg"
            word_start_regex += rf"(?<!\d\.{first_word})"
        return SEPARATOR_REGEX.join([word_start_regex, *other_words]) + self.ending_regex + WORD_END_REGEX

    def format_index_query(self) -> str:
        return f'"{" ".join(self.words)}"' + "*" * bool(self.ending_regex)


class SentencePattern:
    """Match a sentence that has all `terms`, in their order if `is_ordered`."""

    def __init__(self, terms: Sequence[SearchTerm], is_ordered: bool = False) -> None:
        self.terms = terms
        regexes = [term.format_regex() for term in terms]
        self.regexes = list(map(re.compile, [GAP_REGEX.join(regexes)] if is_ordered else regexes))

    def find_sentence(self, passage: str) -> str | None:
        """Return the first matching sentence of `passage`, or None."""
        if not self._is_match(passage):
            return None
        sentence = next(filter(self._is_match, SENTENCE_BOUNDARY_PATTERN.split(passage)), None)
        if sentence and len(sentence) > MAX_SENTENCE_LENGTH:
            return next(filter(self._is_match, sentence.split("\n")), sentence)
        return sentence

    def format_index_query(self) -> str:
        """Return an FTS5 query that selects every passage that can match."""
        return " AND ".join(term.format_index_query() for term in self.terms)

    def list_prefilters(self) -> list[str]:
        """Return RE2 patterns that all occur in the unfolded text of every passage that can match."""
        words = sorted({word for term in self.terms for word in term.words}, key=len, reverse=True)
        # Any non-ASCII character may fold to a letter of the word, or to nothing.
        return [
            "".join(rf"[{letter}{letter.upper()}[:^ascii:]][[:^ascii:]]*" for letter in word)
            for word in words[:MAX_PREFILTER_WORD_COUNT]
        ]

    def _is_match(self, text: str) -> bool:
        folded_text = fold_text(text)
        return all(regex.search(folded_text) for regex in self.regexes)


def parse_patterns(request: str) -> list[SentencePattern]:
    """Return the patterns of `request`: the exact phrase, which is the better evidence, then its terms."""
    terms = [term for match in TERM_PATTERN.finditer(request) if (term := _parse_term(match)).words]
    words = [word for term in terms for word in term.words]
    if not words:
        raise InputError(f'The text "{request}" has no word to search for.')
    if len(words) > MAX_WORD_COUNT:
        raise InputError(f"The text has {len(words):,} words; the limit is {MAX_WORD_COUNT}.")
    if len(terms) == 1:
        return [SentencePattern(terms)]
    phrase = SearchTerm(words, terms[-1].ending_regex)
    is_ordered = any(FUNCTION_WORD_PATTERN.fullmatch(" ".join(term.words)) for term in terms)
    return [SentencePattern([phrase]), SentencePattern(terms, is_ordered)]


def _parse_term(match: re.Match[str]) -> SearchTerm:
    quoted_text, unquoted_text = match.groups()
    words = WORD_PATTERN.findall(fold_text(quoted_text or unquoted_text))
    if quoted_text or not words:
        return SearchTerm(words)
    if unquoted_text.endswith("*"):
        return SearchTerm(words, r"[^\W_]*+")
    is_inflected = words[-1].isalpha() and len(words[-1]) >= MIN_INFLECTED_LENGTH
    return SearchTerm(words, INFLECTION_REGEX * is_inflected)
