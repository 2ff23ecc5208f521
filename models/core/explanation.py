"""Explain a head's answers: remove each input in turn, score again, and report the largest decreases."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import chain
from typing import NamedTuple

import numpy as np

from models.core.arrays import IdArray
from models.core.predictor import Predictor, Removal

MAX_REASON_COUNT = 3  # of the head's inputs, and again of the similar heads
MIN_SCORE_DROP = 1e-3


class Reason(NamedTuple):
    """An answer has `score` with every input, and `score_without` after `removal`."""

    removal: Removal
    score: float
    score_without: float


def explain_answers(predictor: Predictor, head: int, answers: IdArray) -> Iterator[list[Reason]]:
    """Yield the reasons of each of `answers` [n, 2], which has relations and tails of `head`."""
    graph, can_remove_training_data = predictor.graph, predictor.removable_head_count > 0
    queries = graph.build_queries(graph.known_facts) if can_remove_training_data else graph.given_facts
    inputs = [
        Removal(False, *fact) for fact in np.unique(queries[queries[:, 0] == head, 1:], axis=0).tolist()
    ]
    inputs += [Removal(is_name=True)] * can_remove_training_data
    similar_heads = list(_list_similar_heads(predictor, head, answers))
    removals = list(dict.fromkeys([Removal(), *inputs, *chain.from_iterable(similar_heads)]))
    scores = predictor.score_removals(head, removals, answers)
    for answer_scores, answer_heads in zip(scores.T.tolist(), similar_heads, strict=True):
        score, scores_without = answer_scores[0], dict(zip(removals, answer_scores, strict=True))
        yield [
            Reason(removal, score, scores_without[removal])
            for candidates in (inputs, answer_heads)
            for removal in nsmallest(MAX_REASON_COUNT, candidates, scores_without.__getitem__)
            if score - scores_without[removal] >= MIN_SCORE_DROP
        ]


def _list_similar_heads(predictor: Predictor, head: int, answers: IdArray) -> Iterator[list[Removal]]:
    """Yield for each of `answers` the removals of the training heads nearest to `head` that have it."""
    if not (head_count := predictor.removable_head_count):
        yield from [[]] * len(answers)
        return
    facts, similarities = predictor.graph.facts, predictor.compute_similarities(np.array([head]))[0]
    facts = facts[np.isin(facts[:, 2], answers[:, 1]) & (facts[:, 0] != head)]
    for relation, tail in answers.tolist():
        heads = facts[(facts[:, 1] == relation) & (facts[:, 2] == tail), 0]
        nearest_heads = heads[np.argsort(-similarities[heads], kind="stable")[:head_count]]
        yield [Removal(head=other_head) for other_head in nearest_heads.tolist()]
