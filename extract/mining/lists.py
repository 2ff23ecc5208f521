"""Find the lists of a corpus, over which labels propagate: inline lists, bulleted lists and tables."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from extract.mining.corpus import LabelCorpus
from extract.mining.sentences import TaggedSentence

# These patterns match the word classes of `words.py`.
ITEM_PATTERN = re.compile(
    r"(?:^|(?<=[,;:(|&xo]))[Qt]{0,2}([MBuLlDNnhH](?:[oi]?[MBuLlDNnhH]){0,4})(?=[,;()|&9*x]|\.?$)"
)
# What may separate two items: punctuation, qualifiers, rates and short parentheticals.
GAP_PATTERN = re.compile(r"(?:\([^()]{0,14}\)|[,;&/|Qt9*()])*+")


def find_lists(corpus: LabelCorpus) -> set[tuple[str, ...]]:
    """Return the sorted phrase keys of each list of `corpus` that has several."""
    inline_lists = [list(_find_inline_lists(sentence.tagged)) for sentence in corpus.sentences]
    phrase_lists = [keys for sentence_lists in inline_lists for keys in sentence_lists]
    first_keys = [sentence_lists[0][0] if sentence_lists else None for sentence_lists in inline_lists]
    contexts = [
        (kind, first_keys[index] if kind in ("item", "row") else None)
        for index, _, kind, _ in corpus.contexts
    ]
    # A section starts with its title, so a run of one kind never spans two sections.
    occurrences = map(contexts.__getitem__, corpus.occurrences["context_index"].tolist())
    phrase_lists += ([key for _, key in run if key] for _, run in groupby(occurrences, itemgetter(0)))
    return {tuple(sorted(keys)) for keys in map(set, phrase_lists) if len(keys) > 1}


def _find_inline_lists(sentence: TaggedSentence) -> Iterator[list[str]]:
    keys: list[str] = []
    previous_end = 0
    for match in ITEM_PATTERN.finditer(sentence.classes):
        start, end = match.span(1)
        if keys and not GAP_PATTERN.fullmatch(sentence.classes, previous_end, start):
            yield keys
            keys = []
        keys.append(" ".join(sentence.words[start:end]))
        previous_end = end
    if keys:
        yield keys
