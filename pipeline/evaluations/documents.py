"""The contents of an evaluation: the data of `metrics.json`, `summary.json` and `ranks.parquet`."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pyarrow as pa

from models.core.graph import Graph
from models.evaluation.metrics import METRIC_NAMES
from models.evaluation.protocol import ModelEvaluation
from models.evaluation.ranking import Ranks
from pipeline.datasets.encoding import decode_triples

RANK_TYPES = ("raw", "filtered")
SUMMARY_DIGITS = {"mrr": 4, "hits@1": 4, "hits@10": 4, "mean_rank": 1}


def build_metrics_document(
    evaluations: Mapping[int, ModelEvaluation], model_name: str, recipe: str | None, invented: bool
) -> dict[str, Any]:
    """Return the mean metrics of `evaluations`, by seed. Several also give `seeds` and `std`."""
    documents = [evaluation.metrics for evaluation in evaluations.values()]
    metrics = {"model": model_name, "recipe": recipe, "invented": invented} | average_values(documents)
    if len(documents) > 1:
        metrics["seeds"] = [
            {"seed": seed} | {rank_type: evaluation.metrics[rank_type] for rank_type in RANK_TYPES}
            for seed, evaluation in evaluations.items()
        ]
        metrics["std"] = {
            rank_type: {name: stdev(item[rank_type][name] for item in documents) for name in METRIC_NAMES}
            for rank_type in RANK_TYPES
        }
    return metrics


def build_summary(metrics: dict[str, Any]) -> dict[str, Any]:
    """Select the columns of `dvc metrics show` from `metrics`."""
    summary = {
        "data": "invented" if metrics["invented"] else "real",
        "split": metrics["split"] + " (zhang)" * (metrics["protocol"] == "zhang"),
        "frequency_mrr": round(metrics["baseline"]["filtered"]["mrr"], 4),
        "mrr_minus_frequency": format_difference(metrics["baseline_difference"]["mrr"]),
        "queries": metrics["queries"],
        "caveat": "; ".join(metrics["caveats"]),
    }
    for name, digit_count in SUMMARY_DIGITS.items():
        summary[name] = round(metrics["filtered"][name], digit_count)
        if "seeds" in metrics:
            summary[f"{name}_std"] = round(metrics["std"]["filtered"][name], digit_count)
            summary["seeds"] = len(metrics["seeds"])
    return summary


def format_difference(difference: Sequence[float]) -> str:
    """Format `difference`, a value followed by the bounds of its interval."""
    return "{:+.4f} ({:+.4f} to {:+.4f})".format(*difference)


def build_rank_table(evaluation: ModelEvaluation, graph: Graph, ranks: Ranks) -> pa.Table:
    """Return one row for each query of `evaluation`, with the names of `graph` and with `ranks`."""
    return pa.table(
        {
            **decode_triples(graph, evaluation.triples),
            "side": np.where(evaluation.is_head_query, "head", "tail"),
            "raw_rank": ranks.raw,
            "filtered_rank": ranks.filtered,
            "unseen": evaluation.is_unseen,
        }
    )


def average_values(values: Sequence[Any]) -> Any:
    """Return the mean of `values`, which are JSON data that differ only in their floats."""
    if all(value == values[0] for value in values):
        return values[0]
    if isinstance(values[0], dict):
        return {key: average_values([value[key] for value in values]) for key in values[0]}
    if isinstance(values[0], list):
        return list(map(average_values, zip(*values, strict=True)))
    return fmean(values)
