import numpy as np
import pytest
from scipy.sparse import csr_array

from models.precedent.overlap import InvertedIndex, compute_pair_overlaps, match_shortlists
from models.precedent.rules import RulePooling


@pytest.mark.parametrize("neighbour_count", [0, 3])
def test_sparse_operations_equal_dense_ones(neighbour_count):
    rng = np.random.default_rng(0)
    references, queries = (
        (rng.random((count, 40)) < np.linspace(0, 0.4, 40)).astype("f4") for count in (90, 7)
    )
    rows, shortlist, weights = (
        rng.integers(90, size=(7, neighbour_count)),
        rng.random((7, 40)).argsort()[:, :5],
        rng.random(40),
    )
    index, neighbours = InvertedIndex(csr_array(references)), csr_array(references[rows.ravel()])
    assert len(index.dense_tokens) and index.sparse_postings.nnz
    assert np.array_equal(index.compute_overlaps(csr_array(queries)), queries @ references.T)
    assert np.allclose(
        compute_pair_overlaps(csr_array(queries), neighbours, weights),
        (references[rows] * queries[:, None]) @ weights,
    )
    assert np.array_equal(
        match_shortlists(neighbours, shortlist), references[rows[:, None], shortlist[..., None]]
    )


def test_pooling_reduces_rows_by_target_and_gives_zero_without_rows():
    pooling, values = RulePooling(np.array([2, 0, 2, 2]), 4), np.array([[1.0], [-5], [7], [4]])
    assert pooling.compute_maxima(values).ravel().tolist() == [-5, 0, 7, 0]
    assert pooling.compute_means(values).ravel() == pytest.approx([-5, 0, 4, 0])
