"""Reduce each run of whitespace and marks in the stylesheet's output to the separator that it stands for."""

import string
from collections.abc import Buffer

import numpy as np
from numpy.typing import NDArray

from extract.spl.marks import MARK_PREFIX, Mark
from extract.spl.whitespace import UNICODE_SPACES

type ByteArray = NDArray[np.uint8]
type OffsetArray = NDArray[np.intp]

DELETED_BYTE, NEWLINE_BYTE, SPACE_BYTE, CARET_BYTE = b"\0\n ^"
IS_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])

# A token is a mark or a Unicode space. The highest rank in a run of tokens decides what replaces the run.
BOUNDARY_RANK, SUP_RANK, SPACE_RANK, LINE_BREAK_RANK, STRUCTURE_RANK = range(5)
RANK_BY_TOKEN = np.full(256, STRUCTURE_RANK, np.uint8)
RANK_BY_TOKEN[[Mark.SUP, Mark.SUP_END]] = SUP_RANK
RANK_BY_TOKEN[[Mark.STYLE_BOUNDARY, SPACE_BYTE, Mark.LINE_BREAK]] = BOUNDARY_RANK, SPACE_RANK, LINE_BREAK_RANK
SEPARATOR_BY_RANK = np.array([DELETED_BYTE, DELETED_BYTE, SPACE_BYTE, NEWLINE_BYTE, DELETED_BYTE], np.uint8)


class CharacterSet:
    """A set of characters, identified by their first three bytes, to test at many offsets of UTF-8 text."""

    def __init__(self, encodings: list[bytes]) -> None:
        prefixes = sorted({encoding[:2] for encoding in encodings})
        self._prefix_ids = np.zeros((256, 256), np.uint8)
        self._is_member = np.zeros((len(prefixes) + 1, 256), bool)
        for encoding in encodings:
            first, second, third = [*encoding, slice(None), slice(None)][:3]
            self._prefix_ids[first, second] = prefix_id = prefixes.index(encoding[:2]) + 1
            self._is_member[prefix_id, third] = True

    def match_offsets(self, text: ByteArray, offsets: OffsetArray) -> NDArray[np.bool_]:
        """Return whether a member of the set starts at each of `offsets` in `text`."""
        return self._is_member[self._prefix_ids[text[offsets], text[1:][offsets]], text[2:][offsets]]


TOKEN_STARTS = CharacterSet([MARK_PREFIX, *map(str.encode, UNICODE_SPACES)])
EXPONENT_STARTS = CharacterSet(
    [*map(str.encode, string.ascii_letters + string.digits + "-\N{MINUS SIGN}\N{EN DASH}")]
)


def collapse_whitespace(content: Buffer) -> ByteArray:
    """Return `content` with each run of ASCII whitespace replaced by one space."""
    text = np.frombuffer(content, np.uint8)
    is_kept = text > SPACE_BYTE
    is_kept[1:] |= text[:-1] > SPACE_BYTE
    text = text[is_kept]
    return np.maximum(text, np.full_like(text, SPACE_BYTE), out=text)  # 4 times as fast as with a scalar


def resolve_separators(*fragments: Buffer) -> bytes:
    """Join `fragments`, which start with a mark character, and convert mark characters to control bytes.

    `fragments` have passed through `collapse_whitespace`. Whitespace becomes one space, or one newline at a
    line break, and is removed beside a structural mark. `10<sup>3</sup>` becomes `10^3`. A style boundary
    remains only between two letters or digits.
    """
    padding = bytes(4)  # keeps lookahead within bounds
    text = np.frombuffer(bytearray().join((*fragments, padding)), np.uint8)
    starts, ends, tokens = _remove_tokens(text)
    has_space_before, has_space_after = text[starts - 1] == SPACE_BYTE, text[ends] == SPACE_BYTE
    starts, ends = starts - has_space_before, ends + has_space_after
    text[starts] = text[ends - 1] = DELETED_BYTE
    token_ranks = RANK_BY_TOKEN[tokens]
    is_structural = token_ranks == STRUCTURE_RANK
    text[(ends - 1 - has_space_after)[is_structural]] = tokens[is_structural]

    first_indices = np.flatnonzero(np.concatenate(([True], starts[1:] > ends[:-1])))
    run_starts, run_ends = starts[first_indices], np.maximum.reduceat(ends, first_indices)
    has_space = has_space_before | has_space_after
    ranks = np.maximum.reduceat(np.maximum(token_ranks, has_space * np.uint8(SPACE_RANK)), first_indices)
    precedes_word = IS_ALPHANUMERIC[text[run_ends]]
    separators = SEPARATOR_BY_RANK[ranks]
    separators[(ranks == SUP_RANK) & (precedes_word | (text[run_ends] == CARET_BYTE))] = SPACE_BYTE
    is_between_letters = precedes_word & IS_ALPHANUMERIC[text[run_starts - 1]]
    separators[(ranks == BOUNDARY_RANK) & is_between_letters] = Mark.STYLE_BOUNDARY
    text[run_starts] = separators
    return text.tobytes().translate(None, bytes([DELETED_BYTE]))


def _remove_tokens(text: ByteArray) -> tuple[OffsetArray, OffsetArray, ByteArray]:
    """Delete the tokens of `text` in place. Return their start and end offsets, and marks or `SPACE_BYTE`.

    The mark that starts an exponent is replaced with a caret, and is not returned.
    """
    starts = np.flatnonzero(text >= 0xC2)
    starts = starts[TOKEN_STARTS.match_offsets(text, starts)]
    lead_bytes = text[starts]
    ends = starts + 2 + (lead_bytes >= 0xE0) + (lead_bytes >= 0xF0)
    tokens = np.where(lead_bytes == MARK_PREFIX[0], text[ends - 1] & 0x3F, SPACE_BYTE)
    is_exponent = tokens == Mark.SUP
    is_exponent[is_exponent] = EXPONENT_STARTS.match_offsets(text, ends[is_exponent])
    text[starts] = text[1:][starts] = text[ends - 2] = text[ends - 1] = DELETED_BYTE
    text[starts[is_exponent]] = CARET_BYTE
    return starts[~is_exponent], ends[~is_exponent], tokens[~is_exponent]
