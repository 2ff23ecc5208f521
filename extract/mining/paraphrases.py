"""Normalize the name of a condition: to a key that its paraphrases share, and to one readable spelling."""

import re
from collections.abc import Iterable
from functools import cache

from extract.mining.seeds import read_toml
from extract.mining.words import compute_key

ABBREVIATION_REGEX = r"[a-z]?[A-Z][A-Za-z\d]{0,3}-?[A-Z][A-Za-z\d]{0,4}(?![A-Za-z])"
ABBREVIATION_PATTERN = re.compile(rf"\b{ABBREVIATION_REGEX}")
WORD_TABLES = read_toml("paraphrases.toml")
NAME_REPLACEMENTS, WORD_FORMS = (
    {variant: word for word, variants in WORD_TABLES[name].items() for variant in variants.split()}
    for name in ("replacements", "word_forms")
)
WORD_REPLACEMENTS = NAME_REPLACEMENTS | WORD_FORMS
FUNCTION_WORDS, DIRECTION_WORDS, MEASUREMENT_WORDS, BLOOD_PROPERTIES = (
    frozenset(WORD_TABLES[name].split())
    for name in ("function_words", "directions", "measurement_words", "blood_properties")
)
WORD_PATTERN = re.compile(r"\w+(?:['\u2019]\w*)?")
COMPLEMENT_PATTERN = re.compile(r"(\w+) (?:of|in|at) (?:the )?(\w+(?: \w+)?)")
INVERSION_PATTERN = re.compile(
    r"(.*(?<!ic|al|ed))(?<!ous) (\w{3,}(?:ic|ous|ar|ive|ized|(?<!draw|emov|rous|terv)al))"
)
# The extra letter of a British spelling, and words about a condition's course.
IGNORED_TEXT_PATTERN = re.compile(
    r"(?<=h)a(?=em)|a(?=emi[ac]|esth)|\bo(?=edem|esoph)|(?<=rrh|apn|spn)o(?=ea)"
    r"|^(?:new.onset|worsening|exacerbations?|aggravation) (?:of )?|(?: nos| present)+$"
)
# Plural in form only, or with an irregular singular.
INVARIANT_PLURAL_PATTERN = re.compile(
    r"(?:ete|erpe|ece|bie|sle|ite|rie|nse|[^a]ose|tase|ive|ointe|mump|ket|aid)s$"
)
STEM_LENGTH = 5

type ParaphraseKey = tuple[str, ...]


def compute_paraphrase_key(text: str) -> ParaphraseKey:
    """Return the sorted, normalized words of `text`: "rises in serum ALT" equals "ALT increased"."""
    words = [word for token in WORD_PATTERN.findall(text.lower()) for word in _normalize_word(token)]
    return tuple(sorted(words if DIRECTION_WORDS.isdisjoint(words) else _drop_measurement_words(words)))


def format_concept_name(text: str) -> str:
    """Return a spelling that paraphrases of `text` share: "pains in the jaw" becomes "jaw pain"."""
    name = " ".join(WORD_PATTERN.findall(IGNORED_TEXT_PATTERN.sub("", text.lower().replace("\u2019", "'"))))
    if not name:
        return text.lower()
    words = [word for token in name.split() for word in _normalize_word(token)]
    if directions := [word for word in words if word in DIRECTION_WORDS]:
        return " ".join(
            directions + [word for word in _drop_measurement_words(words) if word not in directions]
        )
    if match := COMPLEMENT_PATTERN.fullmatch(name) or INVERSION_PATTERN.fullmatch(name):
        name = f"{match[2]} {match[1]}"
    *modifiers, noun = name.split()
    if noun.endswith("s") and "'" not in noun and not INVARIANT_PLURAL_PATTERN.search(noun):
        noun = compute_key(noun)
    return " ".join(NAME_REPLACEMENTS.get(word, word) for word in (*modifiers, noun))


def compile_paraphrase_filter(texts: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern that occurs in the lower-case paraphrases of `texts`, and in few other names."""
    keys = map(compute_paraphrase_key, texts)
    words = {word for key in keys for word in set(key) - DIRECTION_WORDS or key}
    words |= {variant for variant, text in WORD_REPLACEMENTS.items() if not words.isdisjoint(text.split())}
    return re.compile("|".join(re.escape(word.removesuffix("y")[:STEM_LENGTH]) for word in words))


@cache
def _normalize_word(token: str) -> list[str]:
    word = compute_key(token)
    return [] if word in FUNCTION_WORDS else WORD_REPLACEMENTS.get(word, word).split()


def _drop_measurement_words(words: list[str]) -> list[str]:
    """Reduce "increased blood urea level" to "increased urea". "Increased blood pressure" is unchanged."""
    redundant_words = (
        MEASUREMENT_WORDS if BLOOD_PROPERTIES.isdisjoint(words) else MEASUREMENT_WORDS - {"blood"}
    )
    remaining_words = [word for word in words if word not in redundant_words]
    return remaining_words if len(remaining_words) > 1 else words
