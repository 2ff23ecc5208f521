"""The seed terms: conditions from HPO, the project's list and the user, and negative examples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from extract.mining.hpo import read_hpo_conditions
from extract.mining.seeds import read_entries, read_toml
from extract.mining.words import compute_key, get_listed_class

# Labels do not use HPO's names of over six words, or those with commas, brackets or conjunctions.
SIMPLE_NAME_PATTERN = re.compile(r"[A-Za-z][\w'-]+(?: (?!and |or )[\w'-]+){0,5}")

# Pairs of a term and its concept, which may be "".
type UserTerms = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class ConditionVocabulary:
    """`user_terms` determines the other fields, so a worker's cache compares nothing else."""

    user_terms: UserTerms
    concepts: frozenset[str] = field(compare=False)  # normalized spellings
    abbreviations: frozenset[str] = field(compare=False)  # case-sensitive: "TEN" is a condition, "ten" is not
    negative_keys: frozenset[str] = field(compare=False)
    user_keys: frozenset[str] = field(compare=False)  # user terms override the word classes in words.toml

    def __contains__(self, key: str) -> bool:
        return key in self.concepts or key in self.abbreviations


@lru_cache(maxsize=2)
def build_vocabulary(user_terms: UserTerms = ()) -> ConditionVocabulary:
    spellings = read_seed_spellings()
    abbreviations = {spelling for spelling in spellings if spelling.isupper() and spelling.isalpha()}
    condition_words = read_toml("words.toml")["words"]["condition"].split()
    negative_keys = frozenset(map(compute_key, read_entries("not-conditions.txt")))
    keys = {
        *_select_hpo_keys(),
        *map(compute_key, {*spellings, *condition_words} - abbreviations),
    } - negative_keys
    for term, _ in user_terms:
        if term.isupper() and term.isalpha() and len(term) <= 3:
            abbreviations.add(term)
        else:
            keys.add(compute_key(term))
    user_keys = frozenset(compute_key(term) for term, _ in user_terms)
    return ConditionVocabulary(
        user_terms, frozenset(keys), frozenset(abbreviations), negative_keys - user_keys, user_keys
    )


def read_seed_spellings() -> list[str]:
    return [spelling for entry in read_entries("conditions.txt") for spelling in entry.split(" = ")]


def _select_hpo_keys() -> Iterator[str]:
    """Yield the key of each HPO spelling that matches `SIMPLE_NAME_PATTERN`."""
    for spelling in read_hpo_conditions():
        if SIMPLE_NAME_PATTERN.fullmatch(spelling):
            key = compute_key(spelling)
            if get_listed_class(key.partition(" ")[0]) != "Q":  # "severe infection" is mined as "infection"
                yield key
