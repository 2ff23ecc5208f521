"""The ranked tails of (head, relation) queries, and their selection without torch."""

from dataclasses import dataclass

import numpy as np

from models.core.arrays import FloatArray, IdArray, select_top_columns
from models.core.predictor import Predictor

HEAD_BLOCK_SIZE = 256
BLOCK_SCORE_COUNT = 1 << 22


@dataclass(frozen=True)
class TopAnswers:
    """Parallel arrays, sorted by query and rank. A training triple has rank 0."""

    triples: IdArray
    ranks: IdArray
    scores: FloatArray

    def select_rows(self, rows: np.ndarray) -> TopAnswers:
        """Return the answers at `rows`, which is a mask or an array of indices."""
        return TopAnswers(self.triples[rows], self.ranks[rows], self.scores[rows])


def rank_answers(predictor: Predictor, pairs: IdArray, top_count: int) -> TopAnswers:
    """Return the training tails of `pairs` of head and relation, and `top_count` others that are not given.

    In a bipartite graph, a relation is answered only with tails that it has in training. In any other
    graph, a head is its own answer only if the relation has a self-loop in training.
    """
    graph, blocks = predictor.graph, []
    training_keys, known_keys = (
        np.sort(graph.compute_keys(facts)) for facts in (graph.facts, graph.known_facts)
    )
    tails, block_size = np.arange(graph.seen_tail_count), BLOCK_SCORE_COUNT // graph.seen_tail_count + 1
    sort_order = np.argsort(pairs[:, 0], kind="stable")
    for indices in np.split(sort_order, range(block_size, len(pairs), block_size)):
        heads, relations = pairs[indices].T
        scores = predictor.score_queries(heads, relations)
        rows, answers = graph.match_keys(training_keys, heads, relations)
        blocks.append((indices[rows], answers, np.zeros_like(rows), scores[rows, answers]))
        rows, answers = graph.match_keys(known_keys, heads, relations)
        scores[rows[answers < len(tails)], answers[answers < len(tails)]] = -np.inf
        if graph.bipartite:
            distinct_relations, relation_rows = np.unique(relations, return_inverse=True)
            scores[(graph.count_answers(distinct_relations[:, None], tails) == 0)[relation_rows]] = -np.inf
        else:
            scores[graph.is_irreflexive(relations)[:, None] & (heads[:, None] == tails)] = -np.inf
        top_tails = select_top_columns(scores, top_count)
        top_scores = np.take_along_axis(scores, top_tails, 1)
        ranks = np.lexsort((top_tails, -top_scores)).argsort() + 1
        is_answer = np.isfinite(top_scores)
        blocks.append(
            (indices[is_answer.nonzero()[0]], top_tails[is_answer], ranks[is_answer], top_scores[is_answer])
        )
    indices, answers, ranks, scores = map(np.concatenate, zip(*blocks, strict=True))
    return TopAnswers(np.column_stack([pairs[indices], answers]), ranks, scores).select_rows(
        np.lexsort((ranks, indices))
    )
