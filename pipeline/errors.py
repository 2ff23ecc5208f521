"""The error for invalid input, and spelling suggestions for its messages."""

import re
from collections.abc import Iterable

MAX_LISTED_CHOICES = 12
# A misspelling has at most one edit in this many characters, counting the end of the word as one.
CHARACTERS_PER_EDIT = 4
MIN_PREFIX_LENGTH = 3
WORD_PATTERN = re.compile(r"[^\W_]+")


class InputError(Exception):
    """Invalid input. The message is one line with the location, the cause and the remedy."""


def find_nearest(word: str, choices: Iterable[str], limit: int = 3) -> list[str]:
    """Return up to `limit` of `choices` that are `word` misspelled, shortened or extended, nearest first."""
    from rapidfuzz import fuzz, process

    text = word.casefold()
    candidates = process.extract(text, list(choices), processor=str.casefold, limit=None, score_cutoff=55)
    matches = [choice for choice, _, _ in candidates if _is_similar(text, choice.casefold())]
    return sorted(matches, key=lambda choice: -fuzz.ratio(text, choice.casefold()))[:limit]


def format_suggestion(word: str, choices: Iterable[str], limit: int = 3) -> str:
    """Return a sentence that suggests the `choices` nearest to `word`, or lists some if none is similar."""
    choices = list(choices)
    if matches := find_nearest(word, choices, limit):
        return "Did you mean " + " or ".join(f'"{match}"' for match in matches) + "?"
    separator = "; " if any("," in choice for choice in choices[:MAX_LISTED_CHOICES]) else ", "
    ending = f"{separator}..." if len(choices) > MAX_LISTED_CHOICES else "."
    return f"Known: {separator.join(choices[:MAX_LISTED_CHOICES]) or 'none'}{ending}"


def _is_similar(text: str, choice: str) -> bool:
    """Return whether `text` misspells `choice` or some of its words, or has every word of `choice`."""
    words, choice_words = WORD_PATTERN.findall(text), WORD_PATTERN.findall(choice)
    if not words or not choice_words:
        return False
    return (
        _is_misspelling("".join(words), "".join(choice_words))
        or all(any(_is_misspelling(word, other_word) for other_word in choice_words) for word in words)
        or (len(choice) >= MIN_PREFIX_LENGTH and set(choice_words) <= set(words))
    )


def _is_misspelling(word: str, expected_word: str) -> bool:
    """Return whether `word` is a prefix of `expected_word`, or is within a few edits of it."""
    from rapidfuzz.distance import OSA

    length = max(len(word), len(expected_word))
    max_distance = (length + 1) // CHARACTERS_PER_EDIT
    is_prefix = len(word) >= MIN_PREFIX_LENGTH and expected_word.startswith(word)
    return is_prefix or OSA.distance(word, expected_word) <= max_distance
