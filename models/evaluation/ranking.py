"""Compute the raw and filtered rank of each query's answer among the candidates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from models.core.arrays import BoolArray, FloatArray, IdArray, find_indices, sort_unique
from models.core.graph import Graph
from models.core.model import Model
from models.core.scoring import compute_block_rows, score_blocks


@dataclass(frozen=True)
class Ranks:
    """One entry for each query. Ranks start at 1, and ties are assigned their mean rank."""

    raw: FloatArray
    filtered: FloatArray
    is_missed: BoolArray  # the answer is not a candidate: it has the last rank and adds 0 to MRR and hits


class RankingEvaluator:
    def __init__(self, graph: Graph, queries: IdArray, true_queries: IdArray) -> None:
        """Index `queries`. A filtered rank ignores the other answers in `queries` and `true_queries`."""
        self.graph = graph
        self.is_missed = queries[:, 2] >= graph.candidate_count
        keys = graph.compute_keys(queries[~self.is_missed])
        self.sort_order = np.argsort(keys, kind="stable")
        keys = keys[self.sort_order]
        # Queries with the same anchor and direction share one row of scores.
        pair_keys, self.query_rows = np.unique(keys // len(graph.tails), return_inverse=True)
        self.anchors, self.directions = np.divmod(pair_keys, 2 * len(graph.relations))
        true_keys = graph.compute_keys(true_queries[true_queries[:, 2] < graph.candidate_count])
        true_keys = sort_unique(np.concatenate([keys, true_keys]))
        self.true_rows, self.true_answers = graph.match_keys(true_keys, self.anchors, self.directions)
        # The index of each query's answer in `true_answers`.
        self.answer_indices = find_indices(
            pair_keys[self.true_rows] * len(graph.tails) + self.true_answers, keys
        )

    def rank_by_model(self, model: Model, on_progress: Callable[[int], None] = lambda _: None) -> Ranks:
        """Rank by the scores of `model`. `on_progress` receives the query count of each block."""
        candidate_count = self.graph.candidate_count
        query_rows, answer_indices = map(model.make_tensor, (self.query_rows, self.answer_indices))
        true_cells = model.make_tensor(self.true_rows * candidate_count + self.true_answers)
        true_scores = torch.empty(len(true_cells), dtype=torch.float64, device=model.device)
        # The number of candidates that score above the answer, minus the number that score below it.
        sign_sums = torch.empty(len(query_rows), device=model.device)
        chunk_size = compute_block_rows(model, 2 * candidate_count)
        for row_slice, scores in score_blocks(
            model, self.anchors, self.directions, np.arange(candidate_count)
        ):
            true_slice = slice(*np.searchsorted(self.true_rows, [row_slice.start, row_slice.stop]))
            true_scores[true_slice] = scores.take(true_cells[true_slice] - row_slice.start * candidate_count)
            query_start, query_stop = np.searchsorted(
                self.query_rows, [row_slice.start, row_slice.stop]
            ).tolist()
            for start in range(query_start, query_stop, chunk_size):
                chunk_slice = slice(start, min(start + chunk_size, query_stop))
                query_scores = scores.index_select(0, query_rows[chunk_slice] - row_slice.start)
                answer_scores = true_scores[answer_indices[chunk_slice], None].to(scores.dtype)
                sign_sums[chunk_slice] = query_scores.sub_(answer_scores).sign_().sum(1)
            on_progress(query_stop - query_start)
        raw_ranks = (candidate_count + 1 + sign_sums.cpu().numpy().astype(float)) / 2
        return self._build_ranks(raw_ranks, true_scores.cpu().numpy())

    def rank_by_frequency(self) -> Ranks:
        """Return the ranks of the frequency baseline, computed from counts without dense rows of scores."""
        graph = self.graph
        keys, answer_counts = graph.answer_counts
        is_candidate = keys % graph.seen_tail_count < graph.candidate_count
        directions, answer_counts = keys[is_candidate] // graph.seen_tail_count, answer_counts[is_candidate]
        true_scores = graph.count_answers(self.directions[self.true_rows], self.true_answers)
        query_directions, scores = self.directions[self.query_rows], true_scores[self.answer_indices]
        zero_counts = graph.candidate_count - np.bincount(directions, minlength=graph.direction_count)
        raw_ranks = _rank_within_groups(directions, answer_counts, query_directions, scores)
        return self._build_ranks(raw_ranks + (scores == 0) * zero_counts[query_directions] / 2, true_scores)

    def _build_ranks(self, raw_ranks: FloatArray, true_scores: np.ndarray) -> Ranks:
        answer_scores = true_scores[self.answer_indices]
        ranks_among_true = _rank_within_groups(self.true_rows, true_scores, self.query_rows, answer_scores)
        ranks = np.full((2, len(self.is_missed)), float(self.graph.candidate_count))
        ranks[:, np.flatnonzero(~self.is_missed)[self.sort_order]] = (
            raw_ranks,
            raw_ranks - (ranks_among_true - 1),
        )
        return Ranks(ranks[0], ranks[1], self.is_missed)


def _rank_within_groups(
    groups: IdArray, scores: np.ndarray, query_groups: IdArray, query_scores: np.ndarray
) -> FloatArray:
    """Return the mean descending rank of each of `query_scores` among the `scores` of the same group."""
    unique_scores, dense_ranks = np.unique(np.concatenate([scores, query_scores]), return_inverse=True)
    keys = np.sort(groups * len(unique_scores) + dense_ranks[: len(scores)])
    query_keys = query_groups * len(unique_scores) + dense_ranks[len(scores) :]
    group_ends = np.searchsorted(keys, (query_groups + 1) * len(unique_scores))
    return group_ends - (np.searchsorted(keys, query_keys) + np.searchsorted(keys, query_keys + 1) - 1) / 2
