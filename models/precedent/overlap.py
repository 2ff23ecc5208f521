"""Compute the weight of the tokens that rows of two sparse matrices share."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import BoolArray, FloatArray, IdArray
from models.core.sparse import list_entries, select_entries

# For a token in more than this fraction of the rows, a dense product is faster than a sparse one.
MAX_SPARSE_FRACTION = 0.05
ALL_ROWS = slice(None)


class InvertedIndex:
    def __init__(self, references: csr_array) -> None:
        """Index `references` [rows, tokens] by token."""
        self.references, (row_count, token_count) = references, references.shape
        row_counts = np.bincount(references.indices, minlength=token_count)
        self.is_dense = row_counts > MAX_SPARSE_FRACTION * row_count
        self.dense_tokens = np.flatnonzero(self.is_dense)

    @cached_property
    def dense_postings(self) -> FloatArray:
        return self.references[:, self.dense_tokens].T.toarray(order="C")

    @cached_property
    def sparse_postings(self) -> csr_array:
        return select_entries(self.references, ~self.is_dense[self.references.indices]).T.tocsr()

    def compute_overlaps(self, queries: csr_array, rows: IdArray | slice = ALL_ROWS) -> FloatArray:
        """Return the dot product of each of b `queries` with all references, or with its `rows` [b, n]."""
        if not isinstance(rows, slice):
            token_weights = np.ones(queries.shape[1], np.float32)
            return compute_pair_overlaps(queries, self.references[rows.ravel()], token_weights)
        overlaps = queries[:, self.dense_tokens].toarray() @ self.dense_postings
        sparse_overlaps = queries @ self.sparse_postings
        row_offsets = np.repeat(np.arange(len(overlaps)) * overlaps.shape[1], np.diff(sparse_overlaps.indptr))
        overlaps.ravel()[row_offsets + sparse_overlaps.indices] += sparse_overlaps.data
        return overlaps


def compute_pair_overlaps(queries: csr_array, neighbours: csr_array, token_weights: FloatArray) -> FloatArray:
    """Return [b, n, ...]: the dot product of each query and neighbour, with `token_weights` [tokens, ...].

    `neighbours` has n consecutive rows for each of the b rows of `queries`.
    """
    query_count, token_count = queries.shape
    neighbour_count = neighbours.shape[0] // query_count
    entry_counts = np.diff(neighbours.indptr[np.arange(query_count + 1) * neighbour_count])
    flat_indices = np.repeat(np.arange(query_count) * token_count, entry_counts) + neighbours.indices
    products = queries.toarray().take(flat_indices) * neighbours.data
    overlaps = csr_array((products, neighbours.indices, neighbours.indptr), neighbours.shape) @ token_weights
    return overlaps.reshape(query_count, neighbour_count, *token_weights.shape[1:])


def scale_entries(matrix: csr_array, row_scales: FloatArray, column_scales: FloatArray) -> csr_array:
    """Return the binary `matrix` with the product of `row_scales` and `column_scales` in each entry."""
    values = np.repeat(row_scales, np.diff(matrix.indptr)) * column_scales[matrix.indices]
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def match_shortlists(neighbours: csr_array, shortlist: IdArray) -> BoolArray:
    """Return [b, k, n]: whether each of a query's n `neighbours` has each column of `shortlist` [b, k]."""
    query_count, shortlist_size = shortlist.shape
    neighbour_count = neighbours.shape[0] // query_count
    # The shortlist index of each column. Other columns map to a padding index.
    shortlist_indices = np.full((query_count, neighbours.shape[1]), shortlist_size, np.int16)
    np.put_along_axis(shortlist_indices, shortlist, np.arange(shortlist_size), 1)
    pairs, columns = list_entries(neighbours)
    indices = shortlist_indices.take(pairs // max(neighbour_count, 1) * neighbours.shape[1] + columns)
    has_column = np.zeros((query_count, neighbour_count, shortlist_size + 1), bool)
    has_column.ravel()[pairs * (shortlist_size + 1) + indices] = True
    return has_column[..., :-1].mT
