"""Select the real products that support a prediction."""

from collections.abc import Callable
from functools import cache
from itertools import batched

import numpy as np

from models.core.arrays import FloatArray, IdArray
from models.core.ranked_answers import HEAD_BLOCK_SIZE
from pipeline.runs.store import MinedScores, Run

MAX_PRECEDENT_COUNT = 3


def select_precedents(
    run: Run,
    triples: IdArray,
    compute_similarities: Callable[[IdArray], FloatArray],
    mined_scores: MinedScores,
) -> list[list[dict[str, str | None]]]:
    """Return for each of `triples` the most similar other products whose label lists its tail."""
    graph, precedents = run.graph, {}
    facts = graph.facts[np.array([name in run.products for name in graph.heads])[graph.facts[:, 0]]]
    facts = facts[np.isin(facts[:, 2], triples[:, 2])]
    if mined_scores:
        facts = facts[~np.isin(graph.compute_keys(facts), graph.compute_keys(np.array(list(mined_scores))))]

    @cache
    def list_heads(relation: int, tail: int) -> IdArray:
        return facts[(facts[:, 2] == tail) & (facts[:, 1] == relation), 0]

    for heads in batched(np.unique(triples[:, 0]), HEAD_BLOCK_SIZE, strict=False):
        for head, similarities in zip(heads, compute_similarities(np.array(heads)), strict=True):
            for index in np.flatnonzero(triples[:, 0] == head):
                other_heads = (matching_heads := list_heads(*triples[index, 1:]))[matching_heads != head]
                order = np.argsort(-similarities[other_heads], kind="stable")[:MAX_PRECEDENT_COUNT]
                precedents[index] = [
                    run.products[graph.heads[other_head]] for other_head in other_heads[order]
                ]
    return [precedents[index] for index in sorted(precedents)]
