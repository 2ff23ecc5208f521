"""Build and inspect binary sparse matrices."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain, count

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import BoolArray, IdArray


def build_binary_matrix(rows: IdArray, columns: IdArray, shape: tuple[int, int]) -> csr_array:
    """Return a matrix of `shape` with a 1 at each pair of `rows` and `columns`. Pairs may repeat."""
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape).astype(np.float32)


def select_entries(matrix: csr_array, mask: BoolArray) -> csr_array:
    """Return `matrix` with only the stored entries at which `mask` is true."""
    selected_matrix = matrix.copy()
    selected_matrix.data *= mask
    selected_matrix.eliminate_zeros()
    return selected_matrix


def list_entries(matrix: csr_array) -> tuple[IdArray, IdArray]:
    """Return the row and column indices of the stored entries of `matrix`."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices.astype(np.int64)


def build_token_matrix(token_lists: Sequence[Sequence[Hashable]]) -> csr_array:
    """Return a binary matrix with a row for each of `token_lists` and a column for each distinct token."""
    ids = defaultdict[Hashable, int](count().__next__)
    columns = np.fromiter(map(ids.__getitem__, chain.from_iterable(token_lists)), np.int64)
    rows = np.repeat(np.arange(len(token_lists)), list(map(len, token_lists)))
    return build_binary_matrix(rows, columns, (len(token_lists), len(ids)))
