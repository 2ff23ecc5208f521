"""Tokenization, normalization, and word classes."""

import re
from functools import cache, lru_cache
from unicodedata import normalize

from extract.mining.seeds import read_toml

# Each class is one character, so a sentence is a string that regular expressions can match.
WORD_CLASSES = {
    "of": "o",
    "in": "i",
    "article": "t",
    "conjunction": "&",
    "direction": "D",
    "change": "N",
    "qualifier": "Q",
    "head": "h",
    "condition": "H",
    "measure": "L",
    "quantity": "l",
    "body": "B",
    "modifier": "M",
    "noun": "n",
    "function": "x",
}
UNKNOWN_CLASS, NUMBER_CLASS = "u", "9"
PUNCTUATION_CLASSES = {
    **dict.fromkeys("([", "("),
    **dict.fromkeys(")]", ")"),
    **dict.fromkeys("|\t\n•■●▪◦·♦", "|"),
    **dict.fromkeys("<>=≥≤%±", NUMBER_CLASS),
    **dict.fromkeys("*†‡§¶#^", "*"),
    **{symbol: symbol for symbol in ",;:./"},
}
# A hyphen separates tokens, because labels hyphenate inconsistently. A dash between spaces is a bullet.
# The first line's alternatives are the most frequent cases of the later ones, and halve the time to tokenize.
TOKEN_PATTERN = re.compile(
    r"(?! )([a-z]{2,}+(?![\w'\u2019?-]| s\b)|[,.()]"
    r"|\^\w+|\d+(?:[.,]\d+)*(?:\b|(?=[A-Z][a-z]{3}))|(?i:low|high)-\w+"
    r"|[eE]\.g\.?|i\.e\.?|\w+(?:['\u2019? ]s\b|')?"
    r"|(?<!\S)[-\u2013\u2014](?!\S)|[^\w \xa0\-\u2010-\u2015\"'\u201c\u201d®™])"
)
# "disorders" keeps its plural: "eye disorders" is a heading, and "eye disorder" is a reaction.
PLURAL_PATTERN = re.compile(
    r"(?<=[a-z]{2})ies$|(?:(?<=sh|ss|ex)|(?<=tch)|(?<=virus|fetus|sinus))es$"
    r"|(?<=[a-z]{2}[^siu])(?<!disorder)s$"
)
POSSESSIVE_PATTERN = re.compile(r"['\u2019? ]s$|'$")
BRITISH_SPELLING_PATTERN = re.compile(r"ae|(?<!^t)(?<!^d)oe|(?<=[a-z]{3})our$")
ACCENT_PATTERN = re.compile("[\u0300-\u036f]")
MIN_STEM_LENGTH = 3
MAX_ABBREVIATION_LENGTH = 5


@lru_cache(maxsize=1 << 18)
def normalize_token(token: str) -> str:
    """Return `token` in lower case, without accents, plural, possessive or British spelling."""
    unaccented_token = ACCENT_PATTERN.sub("", normalize("NFD", token.lower()))
    word = PLURAL_PATTERN.sub(
        lambda match: "y" * (match[0] == "ies"), POSSESSIVE_PATTERN.sub("", unaccented_token)
    )
    return BRITISH_SPELLING_PATTERN.sub(lambda match: "or" if match[0] == "our" else "e", word)


@lru_cache(maxsize=1 << 16)
def compute_key(text: str) -> str:
    """Return the normalized form of `text`, which is equal for all spellings of a phrase."""
    return " ".join(map(normalize_token, TOKEN_PATTERN.findall(text)))


def get_listed_class(word: str) -> str | None:
    return _load_lexicon()[0].get(word)


@cache
def load_word_group(group: str) -> frozenset[str]:
    return frozenset(map(normalize_token, read_toml("words.toml")["groups"][group].split()))


def infer_class(token: str) -> str:
    """Infer the class of an unlisted `token` from its first character or its suffix."""
    word = normalize_token(token)
    if not word[:1].isalpha():
        is_dash = word in "-\u2013\u2014"
        return (
            NUMBER_CLASS if word[:1].isdigit() else "|" if is_dash else PUNCTUATION_CLASSES.get(word[:1], "x")
        )
    if word.startswith(("e.g", "i.e")):
        return "x"
    if len(token) == 1 and token.islower():
        return "*"
    suffix_classes = _load_lexicon()[1]
    for start in range(MIN_STEM_LENGTH - 1, len(word) - 1):
        if word_class := suffix_classes.get(word[start:]):
            return word_class
    return "n" if token.isupper() and len(token) > MAX_ABBREVIATION_LENGTH else UNKNOWN_CLASS  # brand name


@cache
def _load_lexicon() -> tuple[dict[str, str], dict[str, str]]:
    """Return the class of each listed word, and the class of each listed suffix."""
    lexicon = read_toml("words.toml")
    word_classes = {
        normalize_token(word): WORD_CLASSES[name]
        for name, words in reversed(lexicon["words"].items())
        for word in words.split()
    }
    suffix_classes = {
        suffix: WORD_CLASSES[name]
        for name, suffixes in lexicon["suffixes"].items()
        for suffix in suffixes.split()
    }
    return word_classes, suffix_classes
