"""Kernel ridge regression from the given facts of an unseen head to its other facts, in a run of format 1.

The kernel is a product over the given relations. Each factor is the cosine similarity of two heads' tails
and of the words in those tails. A random effect per family limits the influence of large families.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array

from models.core.arrays import FloatArray
from models.core.sparse import select_entries
from models.precedent.fact_index import FactIndex

MAX_HEAD_COUNT = 2500  # the kernel matrix is square, so heads are sampled round-robin from the families
RIDGE_PENALTY = 1.0
FAMILY_VARIANCE = 1.0
MIN_RELATION_KERNEL = 0.5  # the kernel factor of a relation at cosine similarity 0


class KernelRegression:
    def __init__(self, index: FactIndex, profiles: csr_array) -> None:
        """Fit on `profiles`, which has one row for each of `index.reference_heads`."""
        self.index = index
        rows = np.flatnonzero(profiles.sum(1))
        rows = rows[np.argsort(index.family_ids[rows], kind="stable")]
        member_indices = np.arange(len(rows)) - np.searchsorted(
            index.family_ids[rows], index.family_ids[rows]
        )
        rows = rows[np.argsort(member_indices, kind="stable")[:MAX_HEAD_COUNT]]
        self.targets = profiles[rows].T.tocsr()
        self.relation_matrices = self._build_relation_matrices(profiles[rows])
        is_same_family = index.family_ids[rows, None] == index.family_ids[rows]
        noise_covariance = RIDGE_PENALTY * np.eye(len(rows)) + FAMILY_VARIANCE * is_same_family
        self.cholesky_factor = cho_factor(self._compute_kernel(self.relation_matrices) + noise_covariance)

    def score_profiles(self, profiles: csr_array) -> FloatArray:
        """Return [heads, facts]: the approximate probability of each fact, given `profiles`."""
        weights = cho_solve(
            self.cholesky_factor, self._compute_kernel(self._build_relation_matrices(profiles))
        )
        return (self.targets @ weights).T.astype(np.float32)

    def _build_relation_matrices(self, profiles: csr_array) -> list[tuple[csr_array, csr_array]]:
        """Return for each given relation the binary matrices of heads by facts and of heads by words."""
        index = self.index
        relation_facts = [
            select_entries(profiles, index.directions[profiles.indices] == relation)
            for relation in index.graph.given_relation_ids
        ]
        return [(facts, (facts @ index.fact_words).sign()) for facts in relation_facts]

    def _compute_kernel(self, relation_matrices: list[tuple[csr_array, csr_array]]) -> FloatArray:
        kernel = np.ones((self.targets.shape[1], relation_matrices[0][0].shape[0]))
        for training_matrices, query_matrices in zip(self.relation_matrices, relation_matrices, strict=True):
            similarity = sum(map(_compute_cosine, training_matrices, query_matrices, strict=True)) / 2
            kernel *= similarity * (1 - MIN_RELATION_KERNEL) + MIN_RELATION_KERNEL
        return kernel


def _compute_cosine(left_matrix: csr_array, right_matrix: csr_array) -> FloatArray:
    left_scales, right_scales = (matrix.sum(1).clip(min=1) ** -0.5 for matrix in (left_matrix, right_matrix))
    return (left_matrix @ right_matrix.T).toarray() * left_scales[:, None] * right_scales
