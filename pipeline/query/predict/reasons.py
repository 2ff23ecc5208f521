"""The column `reasons` of `predict --explain`."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

import numpy as np

from models.core.arrays import IdArray
from models.core.explanation import Reason, explain_answers
from models.core.predictor import Predictor
from models.precedent.layers import apply_sigmoid
from pipeline.runs.store import MinedScores, Run


def build_reason_columns(
    run: Run, predictor: Predictor, triples: IdArray, rows: list[dict[str, Any]], mined_scores: MinedScores
) -> list[dict[str, Any]]:
    """Return the column for each of `rows`, which describe `triples`. Only a prediction has reasons."""
    graph = predictor.graph
    mined_triples = {
        (graph.heads[head], graph.relations[relation], graph.tails[tail])
        for head, relation, tail in mined_scores
    }
    indices_by_head, columns = defaultdict(list), [{"reasons": list[dict[str, Any]]()} for _ in rows]
    for index, row in enumerate(rows):
        # The table by excipient explains only the likeliest grade.
        if row["rank"] and not row.get("given") and row.get("grade_rank", 1) == 1:
            indices_by_head[int(triples[index, 0])].append(index)
    for head, indices in indices_by_head.items():
        reason_lists = explain_answers(predictor, head, triples[indices, 1:])
        for index, reasons in zip(indices, reason_lists, strict=True):
            columns[index]["reasons"] = [
                _describe_reason(run, predictor, rows[index], reason, mined_triples) for reason in reasons
            ]
    return columns


def describe_explanation(run: Run, predictor: Predictor) -> str:
    """Return the line that states what the reasons measure, or why `run` has none."""
    if predictor.removable_head_count:
        return (
            "Each reason was checked by removing that input alone and scoring again, with the same weights. "
            "It shows what the model uses, not why a product has a fact."
        )
    limitation = (
        f"{run.manifest['model']} cannot score without a training fact or head unless it is trained again"
    )
    if len(predictor.graph.given_facts):
        return f"Only the given facts were removed and checked: {limitation}."
    return f"No reasons: {limitation}. Use a run of precedent."


def _describe_reason(
    run: Run,
    predictor: Predictor,
    row: dict[str, Any],
    reason: Reason,
    mined_triples: Container[tuple[Any, ...]],
) -> dict[str, Any]:
    """Return the type and the triple of the input that `reason` removes from the prediction `row`."""
    graph, removal = predictor.graph, reason.removal
    values: tuple[str | None, ...]
    if removal.is_name:
        values = ("name", row["head"], None, None)
    elif removal.head >= 0:
        values = ("similar_head", graph.heads[removal.head], row["relation"], row["tail"])
    else:
        is_inverse, relation = divmod(removal.direction, len(graph.relations))
        triple = (row["head"], graph.relations[relation], graph.tails[removal.answer])
        values = ("fact", *(triple[::-1] if is_inverse else triple))
    probability_drop = float(apply_sigmoid(np.array(reason[1:])) @ [1, -1])
    return dict(zip(("type", "head", "relation", "tail"), values, strict=True)) | {
        "mined": values[1:] in mined_triples,
        "score_drop": round(reason.score - reason.score_without, 6),
        "probability_drop": round(probability_drop, 6) if predictor.is_calibrated else None,
        "product": run.products.get(graph.heads[removal.head]) if removal.head >= 0 else None,
    }
