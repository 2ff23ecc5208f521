"""The categories of words in `interactions.toml`, and the drug names in `drugs.txt`."""

import re
from functools import cache, lru_cache

from extract.mining.seeds import read_entries, read_toml
from extract.mining.words import get_listed_class, normalize_token

DRUG_CATEGORY, STEM_CATEGORY = "drug", "stem"
SUBSTANCE_CATEGORIES = frozenset({DRUG_CATEGORY, STEM_CATEGORY, "class", "role", "mineral", "food"})
WORD_PATTERN = re.compile(r"\w{3,}")
# A shorter word is too often one edit from a drug: "emetic" from "edetic".
CORRECTABLE_WORD_PATTERN = re.compile("[A-Za-z]{6,}[A-Za-rt-z]s?")
JOINED_WORD_PATTERN = re.compile("^(?:and|an|as|or|on|when|with|taking)|(?:and|or)$")


@lru_cache(maxsize=1 << 16)
def categorize_word(word: str) -> str:
    """Return the category of the normalized `word`, or "" if it has none."""
    match = _compile_categories().fullmatch(word)
    category = (match.lastgroup or "") if match else ""
    return DRUG_CATEGORY if category in ("", STEM_CATEGORY) and word in load_drug_words() else category


def is_drug_word(word: str) -> bool:
    """Return whether the normalized `word` is a listed drug, or ends like a generic name."""
    return categorize_word(word) in (DRUG_CATEGORY, STEM_CATEGORY)


@lru_cache(maxsize=1 << 15)
def list_substance_words(text: str) -> frozenset[str]:
    """Return the normalized words of `text` that can be part of the name of a substance or a class."""
    return frozenset(filter(None, map(_normalize_substance_word, WORD_PATTERN.findall(text))))


@lru_cache(maxsize=1 << 16)
def _normalize_substance_word(token: str) -> str | None:
    word = normalize_token(token)
    return word if categorize_word(word) in SUBSTANCE_CATEGORIES else None


def correct_spelling(name: str) -> str:
    """Return `name` with each misspelt drug or class replaced by the listed word, in lower case."""
    return CORRECTABLE_WORD_PATTERN.sub(lambda match: _correct_word(match[0].lower()) or match[0], name)


@lru_cache(maxsize=1 << 14)
def _correct_word(token: str) -> str | None:
    """Return the only listed word that differs from `token` by a joined function word, or by one edit."""
    from rapidfuzz import distance, process

    word = normalize_token(token)
    if categorize_word(word) not in ("", STEM_CATEGORY) or get_listed_class(word):
        return None
    candidates = _list_correct_words()
    if (separated_word := normalize_token(JOINED_WORD_PATTERN.sub("", token, count=1))) in candidates:
        return separated_word
    matches = process.extract(word, candidates, scorer=distance.OSA.distance, score_cutoff=1)
    return matches[0][0] if len(matches) == 1 and matches[0][0][0] == word[0] else None


@cache
def _list_correct_words() -> list[str]:
    categories = read_toml("interactions.toml")
    words = " ".join(categories[name] for name in (DRUG_CATEGORY, "class", "role")).split()
    return sorted({*read_entries("drugs.txt"), *filter(str.isalpha, words)})


def remove_salt(name: str) -> str:
    """Return the lower-case `name` without its counter-ions: "warfarin" for "warfarin sodium"."""
    words = name.split()
    while len(words) > 1 and words[-1] != "acid" and categorize_word(words[-1]) in ("salt", "mineral"):
        words.pop()
    return " ".join(words) if words and is_drug_word(normalize_token(words[-1])) else name


@cache
def load_drug_words() -> frozenset[str]:
    return frozenset(map(normalize_token, read_entries("drugs.txt")))


@cache
def _compile_categories() -> re.Pattern[str]:
    groups = (
        f"(?P<{name}>{'|'.join(words.split())})" for name, words in read_toml("interactions.toml").items()
    )
    return re.compile("|".join(groups).replace("*", r"\w*"))
