"""Compare imprints, whatever the separators, case and order of their marks."""

import re
from collections import Counter

# A mark is a run of letters or of digits: "IP465" has the same marks as "IP;465".
MARK_PATTERN = re.compile(r"[^\W\d_]+|\d+")
# Bounds the search for an order of the marks.
MAX_REORDERED_MARK_COUNT = 10


def split_marks(imprint: str) -> list[str]:
    return MARK_PATTERN.findall(imprint.casefold())


def is_same_imprint(requested_marks: list[str], label_marks: list[str]) -> bool:
    """Return whether the marks of one list can be ordered to spell the other: "107 SG" is "S;G;1;07".

    A label can repeat its marks for each half of a capsule, and the request need not.
    """
    half_length = len(label_marks) // 2
    has_equal_halves = label_marks[:half_length] == label_marks[half_length:]
    return any(
        _can_spell("".join(marks), Counter(requested_marks))
        or _can_spell("".join(requested_marks), Counter(marks))
        for marks in (label_marks, *[label_marks[:half_length]] * has_equal_halves)
        if sorted("".join(marks)) == sorted("".join(requested_marks))
    )


def is_partial_imprint(requested_marks: list[str], label_marks: list[str]) -> bool:
    """Return whether each of `requested_marks` is one of `label_marks`, or several consecutive ones."""
    label_text = f" {' '.join(label_marks)} "
    return all(
        re.search(f" {' ?'.join(mark)} ", label_text) and label_text.replace(" ", "").count(mark) >= count
        for mark, count in Counter(requested_marks).items()
    )


def _can_spell(text: str, marks: Counter[str]) -> bool:
    """Return whether some order of `marks`, which have the characters of `text`, spells `text`."""
    if not text or marks.total() > MAX_REORDERED_MARK_COUNT:
        return text == "".join(marks.elements())
    return any(
        _can_spell(text.removeprefix(mark), marks - Counter([mark]))
        for mark in marks
        if text.startswith(mark)
    )
