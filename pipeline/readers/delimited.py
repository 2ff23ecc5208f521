"""Decode delimited text, detect its separator and split it into rows."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice

from bs4.dammit import UnicodeDammit

from pipeline.errors import InputError

TEXT_ENCODINGS = ("utf-8", "windows-1252")  # a byte-order mark takes precedence
CANDIDATE_SEPARATORS = "\t;,|"
SAMPLE_CHARACTER_COUNT = 2**16
QUOTED_CELL_PATTERN = re.compile(r'(?<![^\s;,|])"(?:[^"]|"")*"')

# Decoding failures raise InputError, so this logger's warning is redundant.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def decode_text(source: str, content: bytes) -> str:
    """Decode `content`, and normalise its line ends. `source` names it in errors."""
    decoding_result = UnicodeDammit(content, user_encodings=TEXT_ENCODINGS)
    text = decoding_result.unicode_markup or ""
    is_guessed = decoding_result.original_encoding not in (
        *TEXT_ENCODINGS,
        decoding_result.detector.sniffed_encoding,
    )
    if text and ("\0" in text or is_guessed or decoding_result.contains_replacement_characters):
        raise InputError(f"{source} is not text in a known encoding. Save it as CSV or TSV in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a")


def detect_separator(
    source: str, text: str, column_count: int, has_header: Callable[[list[list[str]]], bool]
) -> str:
    """Return the separator that yields a header in `text`, or else `column_count` cells in most rows."""
    text_sample = text[:SAMPLE_CHARACTER_COUNT].lstrip()
    unquoted_lines = text_sample.replace('"', "").split("\n")
    lines = [line for line in QUOTED_CELL_PATTERN.sub("x", text_sample).split("\n") if line.strip()]
    majority_count = len(lines) // 2 + 1

    def score_separator(separator: str) -> tuple[int, ...]:
        widths = [line.count(separator) + 1 for line in lines]
        unspaced_widths = [
            width - line.count(f"{separator} ") for line, width in zip(lines, widths, strict=True)
        ]
        modal_width, modal_count = Counter(widths or [0]).most_common(1)[0]
        return (
            has_header([line.split(separator) for line in unquoted_lines]),
            min(sum(width >= column_count for width in widths), majority_count),
            min(sum(width >= min(column_count, 2) for width in widths), majority_count),
            # Names contain no tabs, but may contain other separators, usually followed by a space.
            separator == "\t",
            sum(width >= column_count for width in unspaced_widths) >= majority_count,
            modal_count,
            modal_width == column_count,
        )

    scores = {separator: score_separator(separator) for separator in CANDIDATE_SEPARATORS}
    best_separator, next_separator = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    if scores[best_separator] == scores[next_separator] and scores[best_separator][:2] == (
        False,
        majority_count,
    ):
        raise InputError(
            f'{source} has {column_count} columns with either "{best_separator}" or '
            f'"{next_separator}" as the separator. '
            "Add a header row, or separate the columns by tabs."
        )
    return best_separator


def split_rows(
    source: str, text: str, separator: str, is_quoted: bool = True, limit: int | None = None
) -> list[list[str]]:
    """Return the first `limit` rows of `text`, including empty ones, so that rows keep their numbers."""
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[list[str]] = []
    try:
        rows.extend(islice(reader, limit))
    except csv.Error as error:
        if is_quoted and separator == "\t":  # benchmark files are unquoted, and a name may start with a quote
            return split_rows(source, text, separator, is_quoted=False, limit=limit)
        raise InputError(
            f"{source}: row {len(rows) + 1} has a misplaced quote or too long a cell ({error}). "
            "Enclose a value that contains a quote in quotes, and double the inner quote."
        ) from error
    return rows
