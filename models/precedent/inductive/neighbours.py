"""Find the reference heads nearest to each query, and describe each such pair with features."""

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import BoolArray, FloatArray, IdArray, select_top_columns
from models.precedent.inductive.reference_index import ReferenceIndex
from models.precedent.overlap import compute_pair_overlaps
from models.precedent.proposals import ProposalIndex

EXCLUDED_SIMILARITY = -99.0
# Up to this many reference heads, a query is compared with all of them. Many tokens of a query are frequent,
# such as its form, so the nearest heads are missed with fewer postings or proposals.
MAX_POSTING_COUNT = 20_000
PROPOSALS_PER_NEIGHBOUR = 6


def compute_similarities(index: ReferenceIndex, query_tokens: csr_array) -> FloatArray:
    """Return [queries, reference heads]: the weighted sum of the cosine similarities in each field."""
    columns = np.unique(query_tokens[:, : index.field_token_count].indices)
    weighted_tokens = query_tokens[:, columns].toarray() * index.search_weights[columns]
    return np.add((index.field_tokens[:, columns] @ weighted_tokens.T).T, index.jitter, order="C")


class FieldNeighbourSearch:
    def __init__(self, index: ReferenceIndex, is_visible: BoolArray, neighbour_count: int) -> None:
        """Search among the reference heads for which `is_visible` is true."""
        self.index, self.is_visible, self.neighbour_count = index, is_visible, neighbour_count
        self.token_fields = np.eye(len(index.encoder.fields), dtype=np.float32)[
            index.token_views[: index.field_token_count]
        ]
        self.answer_counts = index.head_answers.sum(1)
        self.proposal_index = None
        if len(is_visible) > MAX_POSTING_COUNT:
            offsets = np.where(is_visible, index.jitter, EXCLUDED_SIMILARITY)
            proposal_count = PROPOSALS_PER_NEIGHBOUR * (neighbour_count + 1)
            self.proposal_index = ProposalIndex(
                index.field_tokens, offsets, proposal_count, MAX_POSTING_COUNT
            )

    def find_neighbours(self, query_tokens: csr_array) -> tuple[IdArray, FloatArray]:
        """Return the nearest heads [b, n] and their features [b, n, features], or 0 unless `is_visible`."""
        index, field_tokens = self.index, query_tokens[:, : self.index.field_token_count]
        if self.proposal_index:
            heads = self.proposal_index.propose_rows(csr_array(field_tokens * index.search_weights))
            similarities = index.jitter[heads] + compute_pair_overlaps(
                field_tokens, index.field_tokens[heads.ravel()], index.search_weights
            )
        else:
            heads, similarities = (
                np.arange(len(index.jitter))[None],
                compute_similarities(index, query_tokens),
            )
        np.copyto(similarities, EXCLUDED_SIMILARITY, where=~self.is_visible[heads])
        columns = select_top_columns(similarities, self.neighbour_count)
        heads, similarities = (np.take_along_axis(values, columns, 1) for values in (heads, similarities))
        head_features = {
            "similarity_minus_best": (similarities - similarities.max(1, keepdims=True, initial=0)) / 3,
            "log_family_size": np.log(index.family_sizes[heads]) / 1.5,
            "log_answer_count": np.log1p(self.answer_counts[heads]) / 1.5 - 1.3,
            "log_labeler_count": np.log1p(index.labeler_counts[heads]) - 0.7,
        }
        field_similarities = compute_pair_overlaps(
            field_tokens, index.field_tokens[heads.ravel()], self.token_fields
        )
        features = np.dstack([field_similarities, *head_features.values()]).astype(np.float32)
        return heads, features * self.is_visible[heads, None]
