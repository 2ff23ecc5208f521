"""Locate evidence in a label: the mentions of substances, quoted sentences and matching ingredients."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import partial
from itertools import groupby
from operator import itemgetter

from extract.spl.text_index import fold_text
from extract.substances.ingredients import ListedIngredient, classify_ingredients
from extract.substances.mentions import SectionText, find_mentions
from extract.substances.substance import Status, Substance
from extract.substances.terms import normalize_text
from pipeline.query.show.sections import LabelPassage

type TextSegment = tuple[str, EvidenceLevel]

# Mined evidence joins sentences, or a table's header and row, with these.
QUOTE_SEPARATOR_PATTERN = re.compile("\n| \u2026 ")
NON_ALPHANUMERIC_PATTERN = re.compile(r"[\W_]+")
# A shorter part of a quote, such as a table's cell, also occurs in unrelated passages.
MIN_QUOTE_PART_LENGTH = 12


class EvidenceLevel(IntEnum):
    """A character has the highest level that applies. A `term` is a substance's name within a `mention`."""

    none = 0
    mention = 1
    quote = 2
    term = 3


class EvidenceLocator:
    """Locate the mentions of `substances`, and `quotes`, whatever their case, spacing and punctuation."""

    def __init__(self, substances: Sequence[Substance], quotes: Sequence[str]) -> None:
        self.substances = substances
        self.quote_keys = {
            key
            for quote in quotes
            for part in (quote, *QUOTE_SEPARATOR_PATTERN.split(quote))
            if (key := _build_key(part)) and (part == quote or len(key) >= MIN_QUOTE_PART_LENGTH)
        }

    def split_passage(self, passage: LabelPassage) -> list[TextSegment]:
        """Split the text of `passage` into segments of one evidence level. A negation is not evidence."""
        text, mention_keys, term_keys = passage.text, set[str](), set[str]()
        for substance in self.substances:
            mentions = find_mentions(substance, SectionText(text, passage.code, passage.title))
            for quote in {
                mention.quote.lower() for mention in mentions if mention.status != Status.not_listed
            }:
                mention_keys.add(_build_key(quote))
                term_keys.update(
                    _build_key(quote[start:end]) for start, end, _ in substance.find_matches(quote)
                )
        keys = mention_keys | self.quote_keys
        text_key = _build_key(text) if keys else ""
        if not any(key in text_key for key in keys):
            return [(text, EvidenceLevel.none)]
        character_keys = list(map(_build_key, text))
        offsets = [index for index, key in enumerate(character_keys) for _ in key]
        find_indices = partial(_find_indices, "".join(character_keys), offsets)
        mention_indices, levels = find_indices(mention_keys), [EvidenceLevel.none] * len(text)
        for level, indices in (
            (EvidenceLevel.mention, mention_indices),
            (EvidenceLevel.quote, find_indices(self.quote_keys)),
            (EvidenceLevel.term, find_indices(term_keys) & mention_indices),
        ):
            for index in indices:
                levels[index] = level
        return [
            ("".join(map(itemgetter(0), pairs)), level)
            for level, pairs in groupby(zip(text, levels, strict=True), itemgetter(1))
        ]

    def matches_ingredient(self, name: str | None, unii: str | None = None) -> bool:
        """Return whether the ingredient with `name` and `unii` is a substance, or is related to one."""
        ingredients = [ListedIngredient(name or "", unii or "", "inactive", ())]
        return any(classify_ingredients(substance, ingredients) for substance in self.substances)


def _build_key(text: str) -> str:
    return NON_ALPHANUMERIC_PATTERN.sub("", fold_text(normalize_text(text)))


def _find_indices(text_key: str, offsets: list[int], keys: set[str]) -> set[int]:
    """Return the indices in a text that `keys` span. `offsets` maps indices of `text_key` to that text."""
    matches = (match for key in filter(None, keys) for match in re.finditer(key, text_key))
    return {
        index for match in matches for index in range(offsets[match.start()], offsets[match.end() - 1] + 1)
    }
