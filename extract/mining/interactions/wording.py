"""Canonicalize the text of a scope, so that equivalent scopes of different labels are processed once.

Labels of one drug differ mostly in the salt and form after its name, and in their cross references.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from extract.mining.interactions.scopes import InteractionScope, ScopedSentence
from extract.mining.seeds import read_toml
from extract.mining.sentences import CROSS_REFERENCE_PATTERN


def canonicalize_scope(scope: InteractionScope, drug_words: frozenset[str]) -> InteractionScope:
    """Return `scope` without cross references, and without the salts and forms after `drug_words`."""
    return InteractionScope(
        _canonicalize_text(scope.introduction, drug_words),
        _canonicalize_text(scope.default_advice, drug_words),
        tuple(
            ScopedSentence(offset, _canonicalize_text(text, drug_words), is_subject)
            for offset, text, is_subject in scope.sentences
        ),
    )


def list_scope_texts(scope: InteractionScope) -> list[str]:
    return [scope.introduction, scope.default_advice, *(sentence.text for sentence in scope.sentences)]


@lru_cache(maxsize=1 << 13)
def _canonicalize_text(text: str, drug_words: frozenset[str]) -> str:
    canonical_text = CROSS_REFERENCE_PATTERN.sub("", text)
    if any(map(text.lower().__contains__, drug_words)):
        canonical_text = "".join(_shorten_drug_names(canonical_text, drug_words))
    return canonical_text.replace("  ", " ").replace(" .", ".").strip() or text


def _shorten_drug_names(text: str, drug_words: frozenset[str]) -> Iterator[str]:
    """Yield the fragments of `text`, with each of `drug_words` capitalized, and without its suffixes."""
    start = 0
    while name := _compile_drug_name(drug_words).search(text, start):
        yield text[start : name.start()] + name[0].title()
        suffixes = _compile_suffixes().match(text, name.end())
        start = (suffixes or name).end()
    yield text[start:]


@lru_cache(maxsize=1 << 10)
def _compile_drug_name(drug_words: frozenset[str]) -> re.Pattern[str]:
    return re.compile(rf"(?i)\b(?:{'|'.join(map(re.escape, sorted(drug_words)))})\b")


@cache
def _compile_suffixes() -> re.Pattern[str]:
    categories = read_toml("interactions.toml")
    words = f"{categories['salt']} {categories['form']}".split()
    return re.compile(rf"(?i)(?:®|,? USP\b|[ -](?:{'|'.join(words)})s?\b)+")
