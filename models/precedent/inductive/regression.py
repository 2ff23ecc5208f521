"""Kernel ridge regression from a query's tokens to its answers. It separates the effects of correlated views.

The kernel is a weighted sum of the cosine similarities in each view, with a random effect for each family.
"""

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import BoolArray, FloatArray
from models.precedent.inductive.reference_index import ReferenceIndex

CONSTANT_KERNEL = 0.2
FAMILY_VARIANCE = 1.0
RIDGE_PENALTY = 1.0


def compute_precision_matrix(index: ReferenceIndex) -> FloatArray:
    """Invert the covariance of `index.regression_heads`. `index` must have all their tokens."""
    family_ids, tokens = index.family_ids[index.regression_heads], index.regression_tokens
    covariance = _compute_kernel(index, tokens) + FAMILY_VARIANCE * (family_ids[:, None] == family_ids)
    return np.linalg.inv(covariance + RIDGE_PENALTY * np.eye(len(family_ids))).astype(np.float32)


def predict_fractions(
    index: ReferenceIndex, precision_matrix: FloatArray, is_visible: BoolArray, query_tokens: csr_array
) -> FloatArray:
    """Return [queries, answers]: the regression on the reference heads for which `is_visible` is true."""
    is_fitted = is_visible[index.regression_heads]
    weights, masked_rows = precision_matrix @ _compute_kernel(index, query_tokens), np.flatnonzero(~is_fitted)
    # The Schur complement gives the weights of a fit without the masked heads.
    masked_columns = precision_matrix[:, masked_rows]
    weights -= masked_columns @ np.linalg.solve(masked_columns[masked_rows], weights[masked_rows])
    return (index.head_answers[index.regression_heads[is_fitted]].T @ weights[is_fitted]).T


def _compute_kernel(index: ReferenceIndex, query_tokens: csr_array) -> FloatArray:
    """Return the kernel [regression heads, queries]."""
    weighted_tokens = query_tokens * index.encoder.kernel_weights[index.token_views]
    return (index.regression_tokens @ weighted_tokens.T).toarray() + CONSTANT_KERNEL
