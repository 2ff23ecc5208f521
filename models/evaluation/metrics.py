"""Aggregate ranks into metrics: overall, by group, and with bootstrap intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from models.core.arrays import BoolArray, FloatArray, IdArray

if TYPE_CHECKING:  # comparing stored evaluations does not need torch
    from models.evaluation.ranking import Ranks

HITS_CUTOFFS = (1, 3, 10, 250)
METRIC_NAMES = ("mean_rank", "mrr", *(f"hits@{cutoff}" for cutoff in HITS_CUTOFFS))
RESAMPLE_COUNT = 1000
INTERVAL_QUANTILES = (0.025, 0.975)


class RankMetrics:
    def __init__(self, ranks: Ranks, first_rank: int = 1) -> None:
        """Compute each metric's value for each query of `ranks`. `mean_rank` counts from `first_rank`."""
        self.is_missed = ranks.is_missed
        self.ranks = {"raw": ranks.raw, "filtered": ranks.filtered}
        self.values = {
            rank_type: compute_query_metrics(rank, self.is_missed, first_rank)
            for rank_type, rank in self.ranks.items()
        }

    def summarize_groups(self, group_ids: IdArray, group_count: int) -> list[dict[str, Any]]:
        """Return `raw`, `filtered` and `queries` for each group. The metrics of an empty group are None."""
        group_sizes = np.bincount(group_ids, minlength=group_count).tolist()
        summaries: list[dict[str, Any]] = [{} for _ in group_sizes]
        for rank_type, metric_values in self.values.items():
            metric_sums = _sum_by_group(metric_values, group_ids, group_count).tolist()
            for summary, row, group_size in zip(summaries, metric_sums, group_sizes, strict=True):
                metric_means = (metric_sum / group_size if group_size else None for metric_sum in row)
                summary[rank_type] = dict(zip(METRIC_NAMES, metric_means, strict=True))
        return [
            summary | {"queries": group_size}
            for summary, group_size in zip(summaries, group_sizes, strict=True)
        ]

    def summarize_subset(self, mask: BoolArray) -> dict[str, Any]:
        """Return the metrics of the queries selected by `mask`, with 95% bootstrap intervals."""
        intervals = {rank_type: self._bootstrap_intervals(rank_type, mask) for rank_type in self.ranks}
        return self.summarize_groups(mask.astype(np.int64), 2)[1] | {"interval": intervals}

    def _bootstrap_intervals(self, rank_type: str, mask: BoolArray) -> dict[str, list[float] | None]:
        if not mask.any():
            return dict.fromkeys(METRIC_NAMES)
        # Resample bins of ranks within 5% of each other, so that the cost is independent of the query count.
        ranks = self.ranks[rank_type][mask]
        bin_indices = (
            (np.log(ranks) / np.log(1.05)).astype(np.int64) + np.searchsorted(HITS_CUTOFFS, ranks) + 1
        )
        bin_indices[self.is_missed[mask]] = 0
        _, bin_indices, group_sizes = np.unique(bin_indices, return_inverse=True, return_counts=True)
        metric_means = (
            _sum_by_group(self.values[rank_type][:, mask], bin_indices, len(group_sizes))
            / group_sizes[:, None]
        )
        resample_counts = np.random.default_rng(0).multinomial(
            len(ranks), group_sizes / len(ranks), RESAMPLE_COUNT
        )
        interval_bounds = np.quantile(
            np.einsum("rb,bm->rm", resample_counts, metric_means) / len(ranks), INTERVAL_QUANTILES, axis=0
        )
        return dict(zip(METRIC_NAMES, interval_bounds.T.tolist(), strict=True))


def compute_query_metrics(ranks: FloatArray, is_missed: BoolArray, first_rank: int) -> FloatArray:
    """Return the value of each of `METRIC_NAMES` for each of `ranks`, along a new first axis."""
    hits = (~is_missed & (ranks <= cutoff) for cutoff in HITS_CUTOFFS)
    return np.stack([ranks - 1 + first_rank, ~is_missed / ranks, *hits])


def compute_filtered_mrr(ranks: Ranks) -> float:
    return float(np.mean(~ranks.is_missed / ranks.filtered))


def compute_hits_curve(ranks: Ranks, cutoffs: IdArray) -> FloatArray:
    """Return the filtered Hits@k of `ranks` for each k in `cutoffs`."""
    return np.searchsorted(np.sort(ranks.filtered[~ranks.is_missed]), cutoffs, "right") / len(ranks.is_missed)


def _sum_by_group(metric_values: FloatArray, group_ids: IdArray, group_count: int) -> FloatArray:
    return np.stack([np.bincount(group_ids, row, minlength=group_count) for row in metric_values], axis=1)
