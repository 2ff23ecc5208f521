"""Propose the likely neighbours of a query, in a time that does not depend on the number of references."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, hstack

from models.core.arrays import FloatArray, IdArray
from models.core.sparse import list_entries, select_entries


class ProposalIndex:
    def __init__(
        self, references: csr_array, offsets: FloatArray, proposal_count: int, max_posting_count: int
    ) -> None:
        """Index `references` [rows, tokens]. A row's score is its dot product plus its entry of `offsets`.

        A token's posting list has only the `max_posting_count` rows with the highest `offsets`.
        """
        self.proposal_count, self.max_posting_count = min(proposal_count, len(offsets)), max_posting_count
        self.rows = np.argsort(-offsets, kind="stable")
        self.offsets = offsets[self.rows]
        # Every query has this last token, so that it matches at least `proposal_count` rows.
        has_fallback_token = csr_array(np.arange(len(offsets))[:, None] < self.proposal_count)
        postings = hstack([references[self.rows], has_fallback_token], "csr").T.tocsr()
        self.posting_counts = np.diff(postings.indptr)
        self.token_priorities = postings.sum(1) / self.posting_counts.clip(min=1).astype(float) ** 2
        list_indices = np.arange(postings.nnz) - np.repeat(postings.indptr[:-1], self.posting_counts)
        self.postings = select_entries(postings, list_indices < max(max_posting_count, proposal_count))

    def propose_rows(self, queries: csr_array) -> IdArray:
        """Return [b, proposal_count]: the distinct rows that score highest on some tokens of `queries`."""
        fallback_weights = csr_array(np.full((queries.shape[0], 1), 1e-6, np.float32))
        matches = hstack([self._select_tokens(queries), fallback_weights], "csr") @ self.postings
        scores = matches.data + self.offsets[matches.indices]
        match_indices = [
            start + np.argpartition(scores[start:stop], -self.proposal_count)[-self.proposal_count :]
            for start, stop in pairwise(matches.indptr.tolist())
        ]
        return self.rows[matches.indices[np.array(match_indices)]]

    def _select_tokens(self, queries: csr_array) -> csr_array:
        """Return `queries` with only the tokens that start within the first `max_posting_count` postings.

        Tokens are ordered by their mean term in the dot product, divided by their number of postings.
        """
        rows, tokens = list_entries(queries)
        sort_order = np.lexsort((tokens, -queries.data * self.token_priorities[tokens], rows))
        start_offsets = np.cumulative_sum(self.posting_counts[tokens[sort_order]], include_initial=True)
        is_selected = start_offsets[:-1] - start_offsets[queries.indptr[rows]] < self.max_posting_count
        return select_entries(queries, is_selected[np.argsort(sort_order)])
