"""Project vectors to two dimensions with exact t-SNE (van der Maaten and Hinton, 2008).

At the report's sizes, dense tensors take a quarter of the time of scikit-learn's Barnes-Hut approximation.
"""

import math

import numpy as np
import torch
from torch import Tensor

from models.core.arrays import FloatArray

TSNE_PERPLEXITY = 30
BISECTION_STEP_COUNT = 30
# The iteration count, the exaggeration of attraction, and the momentum of each phase.
OPTIMIZATION_PHASES = ((75, 12.0, 0.5), (225, 1.0, 0.8))


def project_vectors(vectors: FloatArray) -> FloatArray:
    """Map `vectors` [n, d] to centred points [n, 2] with coordinates in [-1, 1]."""
    if len(vectors) < 4 or vectors.shape[1] < 2 or not np.ptp(vectors, axis=0).any():
        angles = np.linspace(0, 2 * np.pi, len(vectors), endpoint=False)  # degenerate input: use a circle
        return np.stack([np.cos(angles), np.sin(angles)], axis=1)
    inputs = torch.tensor(vectors - vectors.mean(0), dtype=torch.float32)
    inputs /= inputs.std()
    affinities = _compute_affinities(inputs)
    points = torch.linalg.svd(inputs, full_matrices=False).U[:, :2] * 1e-3
    velocities, gains = torch.zeros_like(points), torch.ones_like(points)
    for iteration_count, exaggeration, momentum in OPTIMIZATION_PHASES:
        learning_rate, phase_affinities = len(points) / exaggeration, affinities * exaggeration
        for _ in range(iteration_count):
            gradients = _compute_gradients(points, phase_affinities)
            gains = torch.where(gradients * velocities < 0, gains + 0.2, gains * 0.8).clamp(min=0.01)
            velocities = momentum * velocities - learning_rate * gains * gradients
            points += velocities
    points -= (points.amin(0) + points.amax(0)) / 2
    return (points / points.abs().max()).double().numpy()


def _compute_affinities(inputs: Tensor) -> Tensor:
    """Return the joint probabilities [n, n] of `inputs`, from Gaussians of perplexity `TSNE_PERPLEXITY`."""
    point_count = len(inputs)
    perplexity = min(TSNE_PERPLEXITY, (point_count - 1) / 3)
    all_distances = torch.cdist(inputs, inputs).square().fill_diagonal_(math.inf)
    distances, neighbors = all_distances.topk(int(3 * perplexity), largest=False)
    log_precisions = torch.zeros(point_count, 1)
    for step in range(BISECTION_STEP_COUNT):
        probabilities = (-distances * log_precisions.exp()).softmax(1)
        entropies = torch.special.entr(probabilities).sum(1, keepdim=True)
        log_precisions += (entropies - math.log(perplexity)).sign() * 8 / 2**step
    affinities = torch.zeros(point_count, point_count).scatter_(1, neighbors, probabilities)
    return (affinities + affinities.T) / (2 * point_count)


def _compute_gradients(points: Tensor, affinities: Tensor) -> Tensor:
    """Return a quarter of the gradient of the Kullback-Leibler divergence with respect to `points`."""
    norms, ones = points.square().sum(1, keepdim=True), torch.ones(len(points), 1)
    # One product gives 1 + the squared distance of each pair.
    kernel = (
        torch.hstack([points, norms + 1, ones]) @ torch.hstack([-2 * points, ones, norms]).T
    ).reciprocal_()
    weights = affinities.sub(kernel, alpha=1 / float(kernel.fill_diagonal_(0).sum())).mul_(kernel)
    return points * weights.sum(1, keepdim=True) - (points.T @ weights).T
