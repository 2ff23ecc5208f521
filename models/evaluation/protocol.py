"""The evaluation protocol: all metrics of a model on held-out splits and of the frequency baseline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from models.core.arrays import BoolArray, IdArray
from models.core.errors import ModelError
from models.core.graph import Graph
from models.core.model import Model
from models.core.scoring import score_triples
from models.evaluation.caveats import count_overlap, list_caveats
from models.evaluation.classification import (
    LabelledTriples,
    classify_triples,
    concatenate_splits,
    sample_negatives,
)
from models.evaluation.list_metrics import evaluate_lists, has_seen_tail_set
from models.evaluation.metrics import RankMetrics
from models.evaluation.ranking import RankingEvaluator, Ranks

HEAD_DEGREE_RANGES = {"0": (0, 0), "<=1": (0, 1), "<=2": (0, 2), ">2": (3, np.inf)}


@dataclass(frozen=True)
class ModelEvaluation:
    """`metrics` is JSON data. Every other field has one entry for each query."""

    metrics: dict[str, Any]
    queries: IdArray
    triples: IdArray
    is_head_query: BoolArray
    is_unseen: BoolArray  # the answer is not a candidate
    ranks: Ranks
    baseline_ranks: Ranks


def evaluate_model(
    model: Model,
    splits: Mapping[str, LabelledTriples],
    split: str = "test",
    protocol: str = "standard",
    classify: bool = False,
    on_progress: Callable[[int], None] = lambda _: None,
) -> ModelEvaluation:
    """Evaluate `model` on `split`: "valid", "test" or "valid+test", from the two entries of `splits`.

    `classify` samples negatives where a split has none. `on_progress` receives counts of ranked queries.
    """
    graph, split_names = model.graph, split.split("+")
    triples = np.concatenate([splits[name].positives for name in split_names])
    if not len(triples):
        raise ModelError(f"The {split} split has no triples, so there is nothing to evaluate.")
    true_triples = np.concatenate([graph.known_facts, splits["valid"].positives, splits["test"].positives])
    queries = triples.copy() if protocol == "zhang" else graph.build_queries(triples)
    is_unseen = queries[:, 2] >= graph.candidate_count
    if protocol == "zhang":  # an unseen tail is replaced by the most frequent one
        queries[is_unseen, 2] = np.bincount(graph.facts[:, 2])[: graph.candidate_count].argmax()
    query_triples = np.resize(triples, queries.shape)

    evaluator = RankingEvaluator(graph, queries, graph.build_queries(true_triples))
    ranks, baseline_ranks = evaluator.rank_by_model(model, on_progress), evaluator.rank_by_frequency()
    test_triples = splits["test"].positives if "test" in split_names else triples[:0]
    valid_overlap = count_overlap(graph, test_triples, splits["valid"].positives)
    caveats = list_caveats(graph, triples, split, len(queries))
    if valid_overlap:
        caveats.insert(0, f"{valid_overlap:,} of {len(test_triples):,} test triples are also in validation")
    metrics = {
        "split": split,
        "protocol": protocol,
        "caveats": caveats,
        "triples_in_training": count_overlap(graph, triples, graph.known_facts),
        "test_triples_in_validation": valid_overlap,
        **_summarize_ranks(graph, query_triples, ranks, baseline_ranks, first_rank=int(protocol != "zhang")),
        "unseen_tails": int(is_unseen.sum()),
        "candidates": graph.candidate_count,
    }
    if graph.given_relation_ids and "active" in graph.relations:
        list_metrics = evaluate_lists(model, triples)
        is_seen = has_seen_tail_set(graph, list_metrics.heads, graph.relations.index("active"))
        metrics |= {
            "seen_actives": list_metrics.summarize_subset(is_seen),
            "new_actives": list_metrics.summarize_subset(~is_seen),
        }
    if classify or all(len(splits[name].negatives) for name in {"valid", *split_names}):
        metrics["classification"] = _evaluate_classification(model, splits, split_names, true_triples)
    is_head_query = queries[:, 1] >= len(graph.relations)
    return ModelEvaluation(metrics, queries, query_triples, is_head_query, is_unseen, ranks, baseline_ranks)


def _summarize_ranks(
    graph: Graph, triples: IdArray, ranks: Ranks, baseline_ranks: Ranks, first_rank: int
) -> dict[str, Any]:
    metrics, all_queries = RankMetrics(ranks, first_rank), np.ones(len(triples), bool)
    degrees = graph.head_degrees[triples[:, 0]]
    relation_summaries = zip(
        graph.relations, metrics.summarize_groups(triples[:, 1], len(graph.relations)), strict=True
    )
    return metrics.summarize_subset(all_queries) | {
        "baseline": RankMetrics(baseline_ranks, first_rank).summarize_subset(all_queries),
        "by_relation": {relation: summary for relation, summary in relation_summaries if summary["queries"]},
        "by_head_frequency": {
            name: metrics.summarize_subset((min_degree <= degrees) & (degrees <= max_degree))
            for name, (min_degree, max_degree) in HEAD_DEGREE_RANGES.items()
        },
    }


def _evaluate_classification(
    model: Model, splits: Mapping[str, LabelledTriples], split_names: list[str], true_triples: IdArray
) -> dict[str, Any]:
    graph = model.graph
    labelled_splits = {
        name: split if len(split.negatives) else sample_negatives(graph, split.positives, true_triples, seed)
        for seed, (name, split) in enumerate(splits.items())
    }
    valid_split, test_split = (
        labelled_splits["valid"],
        concatenate_splits([labelled_splits[name] for name in split_names]),
    )
    if not len(test_split.negatives) or not len(valid_split.negatives):
        raise ModelError(
            "The dataset allows no false triples: each head has every tail of its relations. Omit --classify."
        )
    is_correct = classify_triples(partial(score_triples, model), valid_split, test_split)
    is_baseline_correct = classify_triples(
        lambda rows: graph.count_answers(*rows[:, 1:].T), valid_split, test_split
    )
    relations = test_split.triples[:, 1]
    return {
        "accuracy": float(is_correct.mean()),
        "baseline": float(is_baseline_correct.mean()),
        "triples": len(is_correct),
        "false_triples": "the dataset's" if len(splits[split_names[-1]].negatives) else "made",
        "by_relation": {
            graph.relations[relation]: {
                "accuracy": float(is_correct[relations == relation].mean()),
                "triples": int((relations == relation).sum()),
            }
            for relation in np.unique(relations)
        },
    }
