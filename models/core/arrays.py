"""Array types and index operations."""

import numpy as np
from numpy.typing import NDArray

type IdArray = NDArray[np.int64]
type FloatArray = NDArray[np.floating]
type BoolArray = NDArray[np.bool_]


def sort_unique(keys: IdArray) -> IdArray:
    """Return the distinct values of the non-negative `keys`, sorted."""
    # `np.unique` hashes: 1.4 s instead of 0.08 s for 1.2 million keys, as when `evaluate` filters FB15k.
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]


def find_indices(sorted_keys: IdArray, keys: IdArray) -> IdArray:
    """Return the index of each of `keys` in `sorted_keys`, or -1 if absent."""
    if not len(sorted_keys):
        return np.full(np.shape(keys), -1)
    indices = np.searchsorted(sorted_keys, keys).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[indices] == keys, indices, -1)


def expand_ranges(starts: IdArray, lengths: IdArray) -> tuple[IdArray, IdArray]:
    """Concatenate the ranges given by `starts` and `lengths`. Return each element's range index and value."""
    range_indices = np.repeat(np.arange(len(starts)), lengths)
    offsets = starts - np.cumsum(lengths) + lengths
    return range_indices, np.arange(len(range_indices)) + offsets[range_indices]


def select_top_columns(scores: FloatArray, max_column_count: int) -> IdArray:
    """Return the indices of the `max_column_count` largest `scores` of each row, in no particular order."""
    excluded_count = max(scores.shape[1] - max_column_count, 0)
    return np.argpartition(scores, excluded_count - 1, 1)[:, excluded_count:]
