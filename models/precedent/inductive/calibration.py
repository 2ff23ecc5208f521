"""Calibrate log-odds by a logistic regression whose coefficients depend on the given relations."""

import numpy as np

from models.core.arrays import FloatArray
from models.precedent.inductive.features import NetworkInput
from models.precedent.layers import apply_sigmoid

TERM_COUNT = 4
RIDGE_PENALTY = 1.0
STEP_SIZE = 0.3  # below 1, so that the coefficients average the examples of several epochs


def calibrate_logits(
    coefficients: FloatArray, logits: FloatArray, features: NetworkInput[np.ndarray]
) -> FloatArray:
    """Return `logits` [b, k] corrected with `coefficients` [subset features, TERM_COUNT]."""
    return logits + np.matvec(_build_terms(logits, features), features.subsets @ coefficients)


def update_coefficients(
    coefficients: FloatArray,
    logits: FloatArray,
    features: NetworkInput[np.ndarray],
    labels: FloatArray,
    weights: np.ndarray,
) -> None:
    """Apply to `coefficients` a damped Newton step on the cross-entropy of `labels` with `weights`."""
    terms, subsets, size = _build_terms(logits, features), features.subsets.astype(float), coefficients.size
    probabilities = apply_sigmoid(calibrate_logits(coefficients, logits, features))
    gradient = subsets.T @ np.vecmat(weights * (probabilities - labels), terms) + RIDGE_PENALTY * coefficients
    term_hessians = terms.mT @ (terms * (weights * probabilities * (1 - probabilities))[..., None])
    hessian = np.einsum("bi,bj,bst->isjt", subsets, subsets, term_hessians, optimize=True).reshape(size, size)
    step = np.linalg.solve(hessian + RIDGE_PENALTY * np.eye(size), gradient.ravel())
    coefficients -= STEP_SIZE * step.reshape(coefficients.shape)


def _build_terms(logits: FloatArray, features: NetworkInput[np.ndarray]) -> FloatArray:
    """Return [b, k, TERM_COUNT]: an intercept, two slopes, and an offset for unanimous answers."""
    is_unanimous = features.candidates[..., 2]
    return np.stack([np.ones_like(logits), logits / 9, logits.clip(min=0) / 3, 2 * is_unanimous], 2)
