import numpy as np
import pytest
from scipy import stats

from models.evaluation.metrics import METRIC_NAMES
from models.evaluation.paired_bootstrap import resample_metrics


def compute_mrr_difference(first_values, second_values):
    """Return the difference and its bounds, for values of shape [seeds, queries]."""
    first, second = (
        resample_metrics(np.stack([values] * len(METRIC_NAMES))) for values in (first_values, second_values)
    )
    return first.compute_differences(second)["mrr"]


@pytest.mark.parametrize("query_count", [300, 25_001])
def test_interval_matches_paired_t_interval(query_count):
    rng = np.random.default_rng(1)
    second_values = rng.random((1, query_count))
    first_values = second_values + rng.normal(0.01, 0.05, query_count)
    low, high = stats.ttest_rel(first_values[0], second_values[0]).confidence_interval()
    assert compute_mrr_difference(first_values, second_values) == pytest.approx(
        [(low + high) / 2, low, high], abs=0.06 * (high - low)
    )


def test_variation_between_seeds_widens_the_interval():
    values = np.random.default_rng(1).random((1, 500))
    seed_offsets = np.array([[-0.1], [-0.1], [0.1], [0.2], [0.15]])
    assert compute_mrr_difference(values + 0.05, values) == pytest.approx([0.05] * 3)
    difference, low, high = compute_mrr_difference(values + seed_offsets, values)
    assert difference == pytest.approx(0.05) and low < 0 and high > 0.1
