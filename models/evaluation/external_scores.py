"""Adapt scores from another tool to the model interface, so that one protocol evaluates both."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from models.core.arrays import FloatArray, IdArray, expand_ranges, find_indices
from models.core.graph import Graph
from models.core.model import Model
from models.core.settings import ModelSettings

# Scores are clipped to this magnitude, so that the sum of a block of scores is finite.
MAX_SCORE = 1e300
UNSCORED_VALUE = -2 * MAX_SCORE

# Maps queries [n, 3] of anchor, direction and answer to scores [n].
type QueryScorer = Callable[[IdArray], FloatArray]


class FunctionScorer(Model):
    """A model whose scores come from `score_queries`. An entity's representation is its id."""

    def __init__(self, graph: Graph, score_queries: QueryScorer) -> None:
        super().__init__(graph, ModelSettings())
        self.score_queries = score_queries

    def encode_anchors(self, ids: Tensor) -> Tensor:
        return ids

    def encode_candidates(self, ids: Tensor) -> Tensor:
        return ids

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        return self.score_pairs(*torch.broadcast_tensors(anchors[:, None], directions[:, None], candidates))

    def score_pairs(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        queries = torch.stack([anchors, directions, candidates], -1).reshape(-1, 3).numpy()
        return torch.from_numpy(self.score_queries(queries).clip(-MAX_SCORE, MAX_SCORE)).view(anchors.shape)


class TableScorer(FunctionScorer):
    """Sparse `scores` for the distinct `sorted_keys` of `Graph.compute_keys`. Any other key ranks last."""

    def __init__(self, graph: Graph, sorted_keys: IdArray, scores: FloatArray) -> None:
        super().__init__(graph, self._look_up_scores)
        self.sorted_keys, self.scores = sorted_keys, scores.clip(-MAX_SCORE, MAX_SCORE)
        self.has_unscored_pair = False  # whether `score_pairs` has received a triple without a score

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        """Fill a block from the scored keys alone. `candidates` must be all candidates, in order."""
        rows, key_indices = expand_ranges(*self._find_key_ranges(anchors.numpy(), directions.numpy()))
        block = np.full((len(anchors), len(candidates)), UNSCORED_VALUE)
        block[rows, self.sorted_keys[key_indices] % len(self.graph.tails)] = self.scores[key_indices]
        return torch.from_numpy(block)

    def score_pairs(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        scores = self._look_up_scores(torch.stack([anchors, directions, candidates], -1).numpy())
        self.has_unscored_pair |= bool((scores == UNSCORED_VALUE).any())
        return torch.from_numpy(scores)

    def count_scores(self, queries: IdArray) -> tuple[int, int, int]:
        """Return the counts of candidates of the distinct `queries`, unscored ones, and unscored answers."""
        _, scored_counts = self._find_key_ranges(*np.unique(queries[:, :2], axis=0).T)
        candidate_count = len(scored_counts) * self.graph.candidate_count
        answer_scores = self._look_up_scores(queries[queries[:, 2] < self.graph.candidate_count])
        unscored_count = candidate_count - int(scored_counts.sum())
        return candidate_count, unscored_count, int((answer_scores == UNSCORED_VALUE).sum())

    def _look_up_scores(self, queries: IdArray) -> FloatArray:
        indices = find_indices(self.sorted_keys, self.graph.compute_keys(queries))
        return np.where(indices >= 0, self.scores[indices], UNSCORED_VALUE)

    def _find_key_ranges(self, anchors: IdArray, directions: IdArray) -> tuple[IdArray, IdArray]:
        """Return the start index and the length of each query's candidates in `sorted_keys`."""
        first_keys = self.graph.compute_keys(np.stack([anchors, directions, np.zeros_like(anchors)], axis=1))
        starts, stops = np.searchsorted(
            self.sorted_keys, [first_keys, first_keys + self.graph.candidate_count]
        )
        return starts, stops - starts
