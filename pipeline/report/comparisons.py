"""Build one table for each set of comparable evaluations, including the `frequency` baseline."""

from collections import defaultdict
from typing import Any

from pipeline.evaluations.store import (
    EvaluationConditions,
    RankSummary,
    StoredEvaluation,
    StoredMetrics,
    read_evaluation,
)
from pipeline.report.evaluations import evaluate_baseline, matches_run, summarize_relations
from pipeline.report.inventory import Inventory, get_sort_key, list_outputs
from pipeline.report.limits import truncate_text
from pipeline.report.notices import NoticeLog
from pipeline.storage import paths

MAX_RELATION_COUNT = 8
DISPLAYED_METRICS = ("mrr", "hits@1", "hits@10", "mean_rank")
HEAD_FREQUENCY_LABELS = {"0": "never", "<=1": "at most once", "<=2": "at most twice", ">2": "3 or more times"}


def compare_models(inventory: Inventory, notices: NoticeLog) -> list[dict[str, Any]]:
    groups: dict[tuple[str, EvaluationConditions], list[StoredEvaluation]] = defaultdict(list)
    for directory in list_outputs(inventory.directory / paths.METRICS_DIRECTORY.name, notices):
        with notices.catch_input_errors(directory):
            evaluation = read_evaluation(directory)
            inventory.digests[f"metrics/{directory.name}"] = evaluation.digest
            groups[evaluation.dataset_name, evaluation.conditions].append(evaluation)
    comparisons = []
    # A dataset and its augmented form have the same queries, and differ only in head frequencies.
    comparisons_by_queries: dict[EvaluationConditions, list[dict[str, Any]]] = defaultdict(list)
    for (_, conditions), group in groups.items():
        comparisons.append(comparison := _build_comparison(group, inventory, notices))
        if comparison["state"] == "current":
            comparisons_by_queries[conditions._replace(head_frequency_counts=())].append(comparison)
    for comparison_group in comparisons_by_queries.values():
        for comparison in comparison_group:
            comparison["comparable_datasets"] = [
                other_comparison["dataset"]
                for other_comparison in comparison_group
                if other_comparison is not comparison
            ]
    return sorted(
        comparisons,
        key=lambda member_evaluation: (
            member_evaluation["state"] == "outdated",
            get_sort_key(member_evaluation["dataset"]),
            member_evaluation["protocol"],
            member_evaluation["split"],
        ),
    )


def _build_comparison(
    group: list[StoredEvaluation], inventory: Inventory, notices: NoticeLog
) -> dict[str, Any]:
    first_evaluation, metrics = group[0], group[0].metrics
    dataset_status, baseline_evaluation = "unchecked", None
    if inventory_entry := inventory.datasets.get(first_evaluation.dataset_name):
        baseline_evaluation = evaluate_baseline(inventory_entry, metrics.split, metrics.protocol)
        dataset_status = (
            "current" if baseline_evaluation.conditions == first_evaluation.conditions else "outdated"
        )
    if dataset_status == "outdated":
        baseline_evaluation = None
        for evaluation in group:
            message = (
                f"was measured on another {first_evaluation.dataset_name} than the one here. Evaluate again."
            )
            notices.add_notice(evaluation.directory, message)

    query_counts = (
        first_evaluation.ranks.first_rows["relation"]
        .value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
    )
    relations = query_counts.index[:MAX_RELATION_COUNT].tolist()
    model_evaluations = sorted(
        (evaluation for evaluation in group if evaluation.metrics.model != "frequency"),
        key=lambda evaluation: -(evaluation.metrics.filtered["mrr"] or 0),
    )
    shared_caveats = _list_shared_caveats([*group, baseline_evaluation] if baseline_evaluation else group)
    rows = [
        _build_row(evaluation, relations)
        | {
            "stale": dataset_status == "current" and _is_stale(evaluation, inventory, notices),
            "caveats": [
                truncate_text(caveat) for caveat in evaluation.metrics.caveats if caveat not in shared_caveats
            ],
        }
        for evaluation in model_evaluations
    ]
    baseline_evaluation = next(
        (evaluation for evaluation in group if evaluation.metrics.model == "frequency"), baseline_evaluation
    )
    baseline_row = (
        _build_row(baseline_evaluation, relations)
        if baseline_evaluation
        else {"overall": _select_metrics(metrics.baseline), "raw": metrics.baseline.raw}
    )
    accuracy = next(
        (
            member_evaluation.metrics.classification.baseline
            for member_evaluation in group
            if member_evaluation.metrics.classification
        ),
        None,
    )
    rows.append(
        baseline_row | {"name": "frequency", "model": "frequency", "recipe": None, "accuracy": accuracy}
    )
    row_evaluations = [*model_evaluations, baseline_evaluation]
    for row, row_evaluation in zip(rows, row_evaluations, strict=True):
        row["differences"] = [_compute_mrr_difference(row_evaluation, other) for other in row_evaluations]
    return metrics.model_dump(
        include={"invented", "split", "protocol", "queries", "candidates", "unseen_tails"}
    ) | {
        "dataset": truncate_text(first_evaluation.dataset_name),
        "state": dataset_status,
        "has_outdated_dataset": bool(inventory_entry and inventory_entry.is_outdated),
        "caveats": list(map(truncate_text, shared_caveats)),
        "comparable_datasets": [],
        "runs": [truncate_text(evaluation.run_name) for evaluation in group],
        "rows": rows,
        "groups": {
            "by_relation": [(truncate_text(name), int(query_counts[name])) for name in relations],
            "by_rarity": [(name, summary.queries) for name, summary in _select_head_groups(metrics).items()],
        },
        "more_relations": len(query_counts) - len(relations),
    }


def _build_row(evaluation: StoredEvaluation, relations: list[str]) -> dict[str, Any]:
    metrics = evaluation.metrics
    return {
        "name": evaluation.directory.name.removeprefix(f"{evaluation.dataset_name}-"),
        "model": truncate_text(metrics.model),
        "recipe": metrics.recipe and truncate_text(metrics.recipe),
        "overall": _select_metrics(metrics),
        "raw": metrics.raw,
        "seed_count": evaluation.ranks.seed_count,
        "deviations": metrics.std.get("filtered", {}),
        "by_relation": list(map(_select_metrics, summarize_relations(evaluation.ranks, relations))),
        "by_rarity": list(map(_select_metrics, _select_head_groups(metrics).values())),
        "lists": [summary.model_dump() for summary in (metrics.seen_actives, metrics.new_actives) if summary],
        "accuracy": metrics.classification and metrics.classification.accuracy,
    }


def _list_shared_caveats(evaluations: list[StoredEvaluation]) -> list[str]:
    """Return the caveats that all of `evaluations` have, ignoring those of format 1, which stores none."""
    caveat_lists = [
        item.metrics.caveats for item in evaluations if "caveats" in item.metrics.model_fields_set
    ]
    first_caveats = next(iter(caveat_lists), [])
    return [caveat for caveat in first_caveats if all(caveat in caveats for caveats in caveat_lists)]


def _compute_mrr_difference(
    first: StoredEvaluation | None, second: StoredEvaluation | None
) -> list[float] | None:
    """Return the MRR of `first` minus that of `second` with its interval, or None without two evaluations."""
    if first is None or second is None or first is second:
        return None
    return first.ranks.resampled_metrics.compute_differences(second.ranks.resampled_metrics)["mrr"]


def _select_head_groups(metrics: StoredMetrics) -> dict[str, RankSummary]:
    """Return the groups by head frequency, except a cumulative group equal to the previous one."""
    groups, previous_count = {}, 0
    for key, summary in metrics.by_head_frequency.items():
        if summary.queries > (previous_count if key.startswith("<=") else 0):
            groups[HEAD_FREQUENCY_LABELS.get(key, key)] = summary
        previous_count = summary.queries
    return groups


def _select_metrics(summary: RankSummary) -> dict[str, list[float]]:
    """Return the value and the interval bounds of each displayed filtered metric, unrounded."""
    intervals = summary.interval["filtered"]
    return {name: [summary.filtered[name] or 0, *(intervals[name] or (0, 0))] for name in DISPLAYED_METRICS}


def _is_stale(evaluation: StoredEvaluation, inventory: Inventory, notices: NoticeLog) -> bool:
    """Return whether the run of `evaluation` has been retrained since, or needs retraining."""
    if (inventory_entry := inventory.runs.get(evaluation.run_name)) is None:
        return False
    is_current = False
    if (
        inventory_entry.model is not None
        and inventory_entry.dataset_entry is inventory.datasets[evaluation.dataset_name]
    ):
        with notices.catch_input_errors(inventory_entry.run.directory):
            is_current = matches_run(
                evaluation, inventory.digests[f"runs/{inventory_entry.name}"], inventory_entry.model
            )
    if not is_current and not inventory_entry.is_outdated:  # an outdated run is reported in a separate notice
        notices.add_notice(
            evaluation.directory,
            f"measured another {inventory_entry.name} than the one here. Evaluate again.",
        )
    return not is_current
