"""Compute non-overlapping node positions, with similar heads adjacent and each tail near its heads."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from models.core.arrays import FloatArray, IdArray
from pipeline.report.tsne import project_vectors

LANDMARK_COUNT = 750  # heads positioned by t-SNE; other heads start at the nearest landmark
COMPONENT_COUNT, POWER_ITERATION_COUNT = 24, 6
ASPECT_RATIO = 1.55
TOTAL_NODE_AREA = 0.45  # in a drawing of height 2
NEIGHBOR_COUNT, HUB_COUNT = 8, 16
SEARCH_COUNT, STEPS_PER_SEARCH = 15, 3  # neighbour searches, and the separation steps that reuse each
UNIFORMITY_WEIGHT = 0.7
CLEARANCE_RATIO = 1.6  # a node's collision radius, relative to its drawn radius


def compute_layout(heads: IdArray, tails: IdArray, node_count: int) -> tuple[FloatArray, FloatArray]:
    """Return each node's centre and radius. A node's area is proportional to its degree."""
    generator = np.random.default_rng(0)
    adjacency = csr_array((np.ones(len(heads)), (heads, tails)), shape=(node_count, node_count))
    head_ids, tail_degrees = np.unique(heads), adjacency.sum(0).clip(min=1)
    embeddings = _embed_rows(
        csr_array(adjacency[head_ids] * np.log1p(len(head_ids) / tail_degrees)), generator
    )
    landmarks = embeddings[generator.permutation(len(head_ids))[:LANDMARK_COUNT]]
    centers: FloatArray = np.zeros((node_count, 2))
    centers[head_ids] = project_vectors(landmarks)[(embeddings @ landmarks.T).argmax(1)]
    tail_ids = np.setdiff1d(tails, head_ids)
    centers[tail_ids] = (adjacency.T @ centers / tail_degrees[:, None])[tail_ids]

    degrees = np.bincount(np.concatenate([heads, tails]), minlength=node_count)
    radii = np.sqrt(TOTAL_NODE_AREA / np.pi * degrees / max(2 * len(heads), 2000))
    centers += generator.normal(size=centers.shape) * 0.012
    centers = _equalize_density(centers, radii) * [ASPECT_RATIO, 1]
    return _resolve_overlaps(centers, radii * CLEARANCE_RATIO), radii


def _embed_rows(rows: csr_array, generator: np.random.Generator) -> FloatArray:
    """Project the normalised `rows` on their principal subspace by power iteration, as unit vectors."""
    rows = csr_array(rows / np.sqrt(rows.power(2).sum(1))[:, None])
    basis = generator.normal(size=(rows.shape[1], COMPONENT_COUNT))
    for _ in range(POWER_ITERATION_COUNT):
        basis, _ = np.linalg.qr(rows.T @ (rows @ basis))
    embeddings = (rows @ basis).astype(np.float32)
    return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(min=1e-9)


def _equalize_density(centers: FloatArray, radii: FloatArray) -> FloatArray:
    """Move `centers` toward a uniform distribution of node area along each axis, since hubs are central."""
    uniform_centers = np.empty_like(centers)
    for axis in range(2):
        sorted_indices = np.argsort(centers[:, axis], kind="stable")
        areas = radii[sorted_indices] ** 2
        uniform_centers[sorted_indices, axis] = 2 * (areas.cumsum() - areas / 2) / areas.sum() - 1
    disc_centers = uniform_centers * np.sqrt(1 - uniform_centers[:, ::-1] ** 2 / 3)
    return UNIFORMITY_WEIGHT * disc_centers + (1 - UNIFORMITY_WEIGHT) * centers / np.abs(centers).max(0)


def _resolve_overlaps(centers: FloatArray, radii: FloatArray) -> FloatArray:
    """Separate each node from its nearest neighbours and from the hubs. The smaller node moves further."""
    node_count, radii = len(radii), radii.astype(np.float32)
    hub_indices = np.broadcast_to(
        np.argsort(-radii, kind="stable")[:HUB_COUNT], (node_count, min(HUB_COUNT, node_count))
    )
    centers = centers.astype(np.float32)
    positions = centers.view(np.complex64)  # [n, 1]: updating it updates `centers`
    for _ in range(SEARCH_COUNT):
        _, neighbors = KDTree(centers).query(centers, list(range(1, min(NEIGHBOR_COUNT, node_count) + 1)))
        adjacent_indices = np.concatenate([neighbors, hub_indices], axis=1)
        radius_sums = radii[:, None] + radii[adjacent_indices]
        min_distances, weights = radius_sums + radii.mean() / 2, 0.7 * radii[adjacent_indices] / radius_sums
        for _ in range(STEPS_PER_SEARCH):
            offsets = positions - positions.take(adjacent_indices)
            relative_overlaps = (min_distances / np.abs(offsets).clip(min=1e-9) - 1).clip(min=0)
            positions += (relative_overlaps * weights * offsets).sum(1, keepdims=True)
    return centers.astype(float)
