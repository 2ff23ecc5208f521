"""Arrange the answers of a run on `formulations` by excipient, or as complete lists."""

from collections import defaultdict
from itertools import batched, chain
from typing import Any

import numpy as np

from models.core.arrays import FloatArray, IdArray
from models.core.graph import Graph
from models.core.predictor import Predictor
from models.core.ranked_answers import HEAD_BLOCK_SIZE, TopAnswers
from models.precedent.settings import KNOWN_FACT_LOGIT
from pipeline.errors import InputError
from pipeline.query.predict.inactive_index import InactiveIndex
from pipeline.query.predict.recipes import build_recipes, compute_jaccard
from pipeline.runs.store import Run

# Answers, and the further columns of each.
type AnnotatedAnswers = tuple[TopAnswers, list[dict[str, Any]]]

MAX_GRADE_COUNT = 5
MIN_GRADE_PROBABILITY = 0.01


def group_by_excipient(graph: Graph, answers: TopAnswers, top: int) -> AnnotatedAnswers:
    """Select from the inactives in `answers` the likeliest grades of each head's `top` excipients."""
    index = InactiveIndex(graph)
    is_predicted = (answers.triples[:, 1] == index.relation_id) & (answers.ranks > 0)
    columns_by_row: dict[int, dict[str, Any]] = {
        row: {} for row in np.flatnonzero(~is_predicted & (answers.ranks <= top)).tolist()
    }
    probabilities, tails = _compute_probabilities(answers.scores), answers.triples[:, 2]
    for head in dict.fromkeys(answers.triples[is_predicted, 0].tolist()):
        rows_by_excipient = defaultdict(list)
        for row in np.flatnonzero(is_predicted & (answers.triples[:, 0] == head)).tolist():
            rows_by_excipient[index.get_excipient(tails[row])].append(row)
        known_excipients = set(map(index.get_excipient, index.list_known_tails(head)))
        groups = [
            (index.combine_probabilities(tails[rows], probabilities[rows]), excipient, rows)
            for excipient, rows in rows_by_excipient.items()
        ]
        for rank, (probability, excipient, rows) in enumerate(sorted(groups, reverse=True)[:top], 1):
            grade_count = np.clip((probabilities[rows] >= MIN_GRADE_PROBABILITY).sum(), 1, MAX_GRADE_COUNT)
            columns = {
                "excipient_rank": rank,
                "excipient_probability": probability,
                "is_further_grade": excipient in known_excipients,
            }
            columns_by_row |= {
                row: columns | {"grade_rank": grade_rank}
                for grade_rank, row in enumerate(rows[:grade_count], 1)
            }
    return answers.select_rows(np.array(list(columns_by_row), np.int64)), list(columns_by_row.values())


def build_complete_lists(run: Run, predictor: Predictor, answers: TopAnswers, top: int) -> AnnotatedAnswers:
    """Return up to `top` lists of inactives for each head of `answers`, with their nearest products."""
    graph, index = predictor.graph, InactiveIndex(predictor.graph)
    triples, ranks, scores, columns = [], list[int](), [], []
    citable_heads = np.flatnonzero([name in run.products for name in run.graph.heads])
    heads = list(dict.fromkeys(answers.triples[:, 0].tolist()))
    blocks = (
        predictor.compute_similarities(np.array(block))
        for block in batched(heads, HEAD_BLOCK_SIZE, strict=False)
    )
    for head, similarities in zip(heads, chain.from_iterable(blocks), strict=True):
        if head < graph.seen_head_count:
            raise InputError(
                f'The inactives of "{graph.heads[head]}" are stated. Omit --complete to see them.'
            )
        head_answers, known_tails = (
            answers.select_rows(answers.triples[:, 0] == head),
            index.list_known_tails(head),
        )
        logits = np.full(len(graph.tails), -KNOWN_FACT_LOGIT)
        logits[head_answers.triples[:, 2]], logits[known_tails] = head_answers.scores, KNOWN_FACT_LOGIT
        recipes = build_recipes(index, head, _compute_probabilities(logits).round(9), top)
        for list_rank, (tails, expected_overlap) in enumerate(recipes, 1):
            list_columns = {"list_rank": list_rank, "expected_overlap": round(expected_overlap, 6)}
            list_columns |= _find_nearest_product(run, index, citable_heads, tails, similarities)
            triples += [(head, index.relation_id, tail) for tail in tails]
            ranks += range(1, len(tails) + 1)
            scores += logits[tails].tolist()
            columns += [list_columns | {"given": tail in known_tails} for tail in tails]
    return TopAnswers(np.array(triples, np.int64).reshape(-1, 3), np.array(ranks), np.array(scores)), columns


def _find_nearest_product(
    run: Run, index: InactiveIndex, heads: IdArray, tails: list[int], similarities: FloatArray
) -> dict[str, Any]:
    """Describe the one of `heads` whose inactives overlap most with `tails`. `similarities` breaks ties."""
    if not len(heads):
        return {"nearest_product": None, "nearest_inactives": []}
    overlaps = compute_jaccard(index.matrix[:, tails].sum(1), index.matrix.sum(1), len(tails))
    head = heads[np.lexsort((-similarities[heads], -overlaps[heads]))[0]]
    return {
        "nearest_product": run.products[index.graph.heads[head]],
        "nearest_inactives": [index.graph.tails[tail] for tail in index.list_tails(head)],
    }


def _compute_probabilities(logits: FloatArray) -> FloatArray:
    return 1 / (1 + np.exp(-logits.astype(float)))
