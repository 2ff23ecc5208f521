"""The paired bootstrap interval of the difference between two runs, over queries and seeds."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from models.core.arrays import FloatArray, IdArray
from models.evaluation.metrics import INTERVAL_QUANTILES, METRIC_NAMES, RESAMPLE_COUNT

# Beyond this count, queries are resampled in random groups, so that the cost of resampling is bounded.
MAX_GROUP_COUNT = 2000


@dataclass(frozen=True)
class ResampledMetrics:
    """Runs with the same queries in the same order have the same resamples, which pairs them."""

    means: FloatArray  # [metrics]
    resampled_means: FloatArray  # [RESAMPLE_COUNT, metrics]

    def compute_differences(self, other: ResampledMetrics) -> dict[str, list[float]]:
        """Return each metric minus that of `other`, followed by the bounds of its 95% interval."""
        bounds = np.quantile(self.resampled_means - other.resampled_means, INTERVAL_QUANTILES, axis=0)
        return dict(zip(METRIC_NAMES, np.vstack([self.means - other.means, bounds]).T.tolist(), strict=True))


def resample_metrics(values: FloatArray) -> ResampledMetrics:
    """Resample the last two axes of `values` [metrics, seeds, queries]. Queries must be in random order."""
    _, seed_count, query_count = values.shape
    group_count = min(query_count, MAX_GROUP_COUNT)
    group_starts = np.arange(group_count) * query_count // group_count
    group_weights, seed_weights = _draw_resample_counts(group_count), _draw_resample_counts(seed_count)
    sums = np.einsum("rg,msg->rms", group_weights, np.add.reduceat(values, group_starts, axis=2))
    sizes = group_weights @ np.diff(group_starts, append=query_count) * seed_count
    return ResampledMetrics(values.mean((1, 2)), np.einsum("rms,rs->rm", sums, seed_weights) / sizes[:, None])


@lru_cache(maxsize=4)
def _draw_resample_counts(item_count: int) -> IdArray:
    """Return how often each of `item_count` items is drawn in each resample."""
    probabilities = np.full(item_count, 1 / item_count)
    return np.random.default_rng(item_count).multinomial(item_count, probabilities, RESAMPLE_COUNT)
