import numpy as np
import pytest
from scipy.spatial import KDTree

from pipeline.report.tsne import project_vectors


def test_projection_separates_clusters_that_no_linear_map_separates():
    cluster_ids = np.arange(240) % 12
    points = project_vectors(np.eye(12)[cluster_ids] + np.random.default_rng(0).normal(0, 0.1, (240, 12)))
    _, neighbors = KDTree(points).query(points, 5)
    assert (cluster_ids[neighbors] == cluster_ids[:, None]).all() and np.abs(points).max() == 1


@pytest.mark.parametrize("repeat_counts", [[1, 1, 0], [2, 1, 1], [40, 0, 0], [120, 1, 1]])
def test_few_or_repeated_vectors_give_finite_points(repeat_counts):
    points = project_vectors(np.repeat(np.eye(3), repeat_counts, axis=0))
    assert points.shape == (sum(repeat_counts), 2) and np.isfinite(points).all()
