"""EASE (Steck 2019): a closed-form linear map from a head's facts to its other facts."""

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_array

from models.core.arrays import FloatArray, IdArray, find_indices, select_top_columns
from models.core.graph import Graph
from models.core.sparse import build_binary_matrix

MAX_FACT_COUNT = 2048  # the weight matrix is square, so it covers only the most frequent facts
RIDGE_PENALTY = 8.0
HEAD_BLOCK_SIZE = 2048
MAX_HINTS_PER_HEAD = 48
HINT_EXPONENT = 1.5


class EaseRegression:
    def __init__(self, profiles: csr_array) -> None:
        """Fit on `profiles`, a binary matrix of heads by facts."""
        self.fact_ids = np.sort(np.argsort(-profiles.sum(0), kind="stable")[:MAX_FACT_COUNT])
        # The column of each fact in `weights`, or -1 if it is not covered.
        self.fact_columns = find_indices(self.fact_ids, np.arange(profiles.shape[1]))
        covered_profiles = profiles[:, self.fact_ids]
        self.cooccurrences = (covered_profiles.T @ covered_profiles).toarray(order="C")
        gram_matrix = self.cooccurrences + RIDGE_PENALTY * np.eye(len(self.fact_ids), dtype=np.float32)
        precision_matrix = inv(gram_matrix, overwrite_a=True, check_finite=False, assume_a="pos")
        self.weights = np.divide(precision_matrix, -precision_matrix.diagonal(), order="C")
        np.fill_diagonal(self.weights, 0)

    def score_profiles(self, profiles: csr_array) -> FloatArray:
        """Return the scores [heads, len(fact_ids)] of `profiles`."""
        return profiles[:, self.fact_ids] @ self.weights


def compute_hints(graph: Graph) -> tuple[IdArray, FloatArray]:
    """Return the most likely triples absent from the bipartite `graph`, and a weight in (0, 1) for each."""
    keys, _ = graph.answer_counts
    heads, relations, tails = graph.facts.T
    fact_ids = find_indices(keys, relations * graph.seen_tail_count + tails)
    profiles = build_binary_matrix(heads, fact_ids, (graph.seen_head_count, len(keys)))
    ease_model, top_blocks = EaseRegression(profiles), []
    for start in range(0, graph.seen_head_count, HEAD_BLOCK_SIZE):
        profile_block = profiles[start : start + HEAD_BLOCK_SIZE]
        scores = ease_model.score_profiles(profile_block) * (
            1 - profile_block[:, ease_model.fact_ids].toarray()
        )
        columns = select_top_columns(scores, MAX_HINTS_PER_HEAD)
        top_blocks.append((np.take_along_axis(scores, columns, 1), columns))
    top_scores, top_columns = map(np.concatenate, zip(*top_blocks, strict=True))
    positive_indices = np.nonzero(top_scores > 0)
    hint_keys = keys[ease_model.fact_ids[top_columns[positive_indices]]]
    triples = np.stack([positive_indices[0], *np.divmod(hint_keys, graph.seen_tail_count)], axis=1)
    return triples, top_scores[positive_indices].clip(max=0.99) ** np.float32(HINT_EXPONENT)
