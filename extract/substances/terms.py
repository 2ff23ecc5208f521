"""Compile terms, in the syntax of `groups.toml`, and match them in text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import ahocorasick

DASH_CHARACTERS = "\u2010\u2011\u2012\u2013\u2014\u2212"
# A superscript digit marks a footnote, and is not a part of the number of a dye.
SUPERSCRIPT_CHARACTERS = (
    "\u00b9\u00b2\u00b3\u2070\u2074\u2075\u2076\u2077\u2078\u2079\u00aa\u1d43\u1d47\u1d9c\u1d48"
)
# Cyrillic and Greek letters that look like Latin ones.
LATIN_HOMOGLYPHS = (
    "\u0430\u0441\u0435\u0456\u043e\u0440\u0455\u0445\u0443\u03bf\u0410\u0412\u0421\u0415\u041d\u041a\u041c"
    "\u041e\u0420\u0422\u0391\u0395\u039c\u039f\u03a1\u03a4"
)
CHARACTER_REPLACEMENTS = str.maketrans(
    dict.fromkeys(DASH_CHARACTERS, "-")
    | dict.fromkeys(SUPERSCRIPT_CHARACTERS, "\u2020")
    | dict(zip(LATIN_HOMOGLYPHS, "aceiopsxyoABCEHKMOPTAEMOPT", strict=True))
    | {"\u2019": "'", "\u2122": "\u00ae"}
)
ACCENT_OR_INVISIBLE = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
# RE2 class of the characters that `normalize_text` can remove from a word or convert to ASCII letters.
# It also matches a hyphen at a line end. It is case-sensitive, because U+017F folds to "s".
NORMALIZED_LETTERS = (
    "(?-i:[a-z]-\\s+[a-z]{2}|"
    f"[{LATIN_HOMOGLYPHS}\u00ad\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u036f\u200b-\u200d\u2060\u2116\ufb00-\uff5a])"
)

WORD_SEPARATOR = r"[\s()\[\]\"\u201c-]{0,8}"
# The text between a colour and its number in "Yellow No. 6", "yellow lake #6" and "Yellow Nos. 5 and 6".
NUMBER_PREFIX = r"(?:[\s#.:(\u00b0-]|n[or]s?|n\u00b0|num(?:bers?)?|dye|lake|alumin[ui]{1,2}m){0,12}+"
LAKE_SUFFIX = r"(?:(?: al[a-z]*\.?)? lakes?)?(?: \([^()]{0,80}\))?"
PRECEDING_NUMBER = f"[0-9]{{1,3}}{LAKE_SUFFIX}(?:,? and |,? or |,| ?[/&+]){NUMBER_PREFIX}"
NUMBER_SEPARATOR = f"s?(?:,(?= ?(?:no|#)))?{NUMBER_PREFIX}(?:{PRECEDING_NUMBER}){{0,12}}0?"
NUMBER_WORDS = {"1": "one", "2": "two", "3": "three", "4": "four", "5": "five", "6": "six", "7": "seven"}
NUMBER_WORDS |= {"10": "ten", "20": "twenty", "30": "thirty", "40": "forty", "80": "eighty"}

# Labels omit the space at markup boundaries, as in "containswheatand". These words can adjoin a term.
FUNCTION_WORDS = (
    "and|or|in|is|as|are|of|to|for|from|with|the|has|have|also|plus|which|that|uses?|contain(?:s|ing)?"
    "|includ(?:es?|ing)|ingredients?|oil|starch|water|talc|acid|protein|flour"
)
UNSPACED_PREFIX = re.compile(f"(?<![a-z])(?:{FUNCTION_WORDS})$")
INFLECTED_PREFIX = re.compile("[a-z]{4}(?:s|ed|ing|ate|ide|ose)$")
WORD_END = f"(?:e?s)?(?=(?:{FUNCTION_WORDS})?(?![a-z]))"
# "yellow (5 mg)" is not a dye.
NUMBER_END = r"(?![0-9]|(?<=[a-z])[a-z]| ?mc?g\b)"
MIN_UNSPACED_TERM_LENGTH = 4
MIN_DISTINCTIVE_LENGTH = 7


@dataclass(frozen=True)
class Term:
    spelling: str

    @cached_property
    def literal(self) -> str:
        """Return the longest substring that every match contains, which may be empty."""
        words = [word for word in self.spelling.split() if not re.fullmatch(r".*~|\d+|ci|!", word)]
        return max(re.split("[*?]", "*".join(words)), key=len)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        first_word, *remaining_words = self.spelling.strip("*").split()
        pattern_source = _translate_word(first_word) + "".join(
            map(_translate_subsequent_word, remaining_words)
        )
        if self.spelling[-1] == "*":
            return re.compile(f"{pattern_source}[a-z]*")
        return re.compile(pattern_source + (NUMBER_END if self.spelling[-1].isdigit() else WORD_END))

    def find_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the span of each occurrence in `text`, which is normalized and in lower case."""
        for match in self.pattern.finditer(text):
            prefix = text[max(match.start() - 12, 0) : match.start()]
            if (
                self.spelling[0] == "*"
                or not "a" <= prefix[-1:] <= "z"
                or UNSPACED_PREFIX.search(prefix)
                or (len(self.literal) >= MIN_UNSPACED_TERM_LENGTH and INFLECTED_PREFIX.search(prefix))
            ):
                yield match.span()

    def build_prefilter(self) -> str:
        """Return a short RE2 pattern that matches every text with this term. Long ones disable the DFA."""
        words = self.spelling.lstrip("*").removesuffix("!").split("*")[0].split()[:2]
        if len(self.literal) >= MIN_DISTINCTIVE_LENGTH:
            # One word of a phrase can be frequent, as in "celiac patient".
            is_phrase = len(words) == 2 and self.literal in words and all(map(str.isalpha, words))
            return (
                f"{words[0][-7:]}[^a-z]*{words[1][:5]}" if is_phrase else _translate_word(self.literal[:10])
            )
        # In "*c 40 red", the first two words match any "c" before a number.
        if match := re.fullmatch(r"\*[a-z] (\d+) ([a-z]+)", self.spelling):
            return f"(?:{match[1]}|{NUMBER_WORDS.get(match[1], match[1])})[^a-z]*{match[2]}"
        pattern = _translate_word(words[0])
        if words[1:] and words[1].isdigit():
            number_starts = "|".join(["[0-9]|n[our]|dye|lake|alum", *NUMBER_WORDS.values()])
            return f"{pattern}s?[^a-z]*(?:{number_starts})"
        return pattern + "".join(f"[^a-z]*{_translate_word(word)}" for word in words[1:])


class TermMatch(NamedTuple):
    start: int
    end: int
    term: Term


class TermIndex:
    """Match many terms in one pass: a term's pattern runs only on a text that contains its literal."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self.terms = tuple(dict.fromkeys(terms))
        indices_by_literal = defaultdict(list)
        for index, term in enumerate(self.terms):
            indices_by_literal[term.literal].append(index)
        self.indices_without_literal = indices_by_literal.pop("", [])
        self.automaton = ahocorasick.Automaton()
        for literal, indices in indices_by_literal.items():
            self.automaton.add_word(literal, indices)
        self.automaton.make_automaton()

    def find_matches(self, text: str) -> list[TermMatch]:
        """Return the matches in `text`, in the order of the terms."""
        candidates = set(self.indices_without_literal)
        for _, indices in self.automaton.iter(text) if len(self.automaton) else ():
            candidates.update(indices)
        terms = [self.terms[index] for index in sorted(candidates)]
        return [TermMatch(*span, term) for term in terms for span in term.find_spans(text)]


def normalize_text(text: str) -> str:
    """Remove accents, ligatures and invisible characters from `text`, and convert dashes to hyphens."""
    if text.isascii():
        return text
    return ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", text.translate(CHARACTER_REPLACEMENTS)))


def build_prefilters(terms: Iterable[Term]) -> set[str]:
    """Return case-insensitive RE2 patterns whose union matches any raw text containing one of `terms`."""
    prefilters, short_words = {NORMALIZED_LETTERS}, set[str]()
    for term in terms:
        is_short_word = term.spelling[0] != "*" and len(term.literal) < MIN_UNSPACED_TERM_LENGTH
        (short_words if is_short_word else prefilters).add(term.build_prefilter())
    if short_words:
        prefilters.add(f"(?:^|[^a-z])(?:{FUNCTION_WORDS})?(?:{'|'.join(sorted(short_words))})")
    return prefilters


def parse_terms(spellings: Iterable[str]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(map(_parse_term, spellings)))


@cache
def _parse_term(spelling: str) -> Term:
    return Term(" ".join(normalize_text(spelling).lower().split()))


def _translate_subsequent_word(word: str) -> str:
    if word == "!":
        return f"(?!{NUMBER_SEPARATOR}(?:[0-9]|{'|'.join(NUMBER_WORDS.values())}))"
    if word.isdigit():
        return f"{NUMBER_SEPARATOR}(?:{word}|{NUMBER_WORDS.get(word, word)})"
    return WORD_SEPARATOR + _translate_word(word)


def _translate_word(word: str) -> str:
    """Return the pattern of `word`, in the syntax that Python and RE2 share."""
    if word == "ci":
        return r"c\.? ?i\.?"
    if word.endswith("~") and word[:-1].isalpha():
        return _translate_fuzzy_word(word[:-1])
    escaped_word = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", word)
    return escaped_word.replace(r"\*", "[a-z]{0,30}").replace(r"\?", "[0-9]")


def _translate_fuzzy_word(word: str) -> str:
    """Return a pattern for `word` with at most one edit or transposition after its first letter."""
    edits = [f"{word[1:index]}[a-z01-]{{0,2}}{word[index + 1 :]}" for index in range(1, len(word))]
    transpositions = [
        word[1:index] + word[index + 1] + word[index] + word[index + 2 :] for index in range(1, len(word) - 1)
    ]
    return f"{word[0]}(?:{'|'.join(edits + transpositions)})"
