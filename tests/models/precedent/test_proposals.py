import numpy as np
import pytest
from scipy.sparse import csr_array

from models.precedent.proposals import ProposalIndex


def sample_tokens(rng, row_count):
    return csr_array((rng.random((row_count, 60)) < np.linspace(0.02, 0.5, 60)) * rng.random(60))


def test_proposals_are_best_rows_if_all_postings_are_read():
    rng = np.random.default_rng(0)
    references, queries, offsets = sample_tokens(rng, 300), sample_tokens(rng, 20), rng.random(300) / 100
    rows = ProposalIndex(references, offsets, 9, references.nnz).propose_rows(queries)
    expected_rows = np.argsort((queries @ references.T).toarray() + offsets)[:, -9:]
    assert np.array_equal(np.sort(rows), np.sort(expected_rows))


@pytest.mark.parametrize("row_count", [100, 5000])
def test_rare_token_is_read_before_truncated_frequent_token(row_count):
    references = csr_array(np.column_stack([np.ones(row_count), np.arange(row_count) == 7]))
    index = ProposalIndex(references, np.arange(row_count) * 1e-6, 3, 10)
    assert index.postings.nnz == 10 + 1 + 3
    assert set(index.propose_rows(csr_array([[1.0, 2.0]]))[0]) == {7, row_count - 1, row_count - 2}


@pytest.mark.parametrize(("proposal_count", "expected"), [(2, [0, 2]), (9, [0, 1, 2, 3])])
def test_query_without_tokens_gets_rows_with_highest_offsets(proposal_count, expected):
    index = ProposalIndex(csr_array(np.eye(4)), np.array([0.3, -9, 0.2, 0.1]), proposal_count, 1)
    assert sorted(index.propose_rows(csr_array((1, 4)))[0]) == expected


def test_proposals_do_not_depend_on_other_queries():
    rng = np.random.default_rng(0)
    index, queries = ProposalIndex(sample_tokens(rng, 300), np.zeros(300), 9, 50), sample_tokens(rng, 8)
    single_rows = np.concatenate([index.propose_rows(queries[[row]]) for row in range(8)])
    assert np.array_equal(index.propose_rows(queries), single_rows)
