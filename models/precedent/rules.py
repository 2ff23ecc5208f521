"""Features of the association rules whose consequent is a candidate fact.

The confidence of a rule is the fraction of the heads with its antecedent that also have its consequent.
"""

from types import ModuleType
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from models.baselines.ease import EaseRegression
from models.core.arrays import FloatArray, IdArray
from models.core.sparse import list_entries

CONFIDENCE_OFFSET = 1e-3


def compute_fact_rule_features(
    ease_model: EaseRegression, facts: csr_array, ease_columns: IdArray, groups: IdArray, group_count: int
) -> dict[str, FloatArray]:
    """Pool the rules from each of a head's `facts` to each candidate in `ease_columns` [b, k].

    `groups` has the relation group of each fact.
    """
    (batch_size, shortlist_size), occurrence_counts = (
        ease_columns.shape,
        ease_model.cooccurrences.diagonal() + 1,
    )
    rows, antecedents = list_entries(facts[:, ease_model.fact_ids])
    flat_indices = antecedents[:, None] * len(occurrence_counts) + ease_columns.clip(min=0)[rows]
    support = ease_model.cooccurrences.take(flat_indices) * (ease_columns >= 0)[rows]
    confidence = support / occurrence_counts[antecedents, None]
    reverse_confidence, ease_weights = (
        support / occurrence_counts[ease_columns][rows],
        ease_model.weights.take(flat_indices),
    )
    by_head = RulePooling(rows, batch_size)
    by_group = RulePooling(
        rows * group_count + groups[ease_model.fact_ids[antecedents]], batch_size * group_count
    )
    group_shape = (batch_size, group_count, shortlist_size)
    return {
        "max_confidences": np.sqrt(by_group.compute_maxima(confidence)).reshape(group_shape).mT,
        "mean_log_confidences": by_group.compute_means(scale_log_fraction(confidence))
        .reshape(group_shape)
        .mT,
        "max_reverse_confidence": by_head.compute_maxima(reverse_confidence),
        "max_confidence_product": by_head.compute_maxima(confidence * reverse_confidence),
        "max_ease_weight": by_head.compute_maxima(ease_weights),
        "min_ease_weight": -by_head.compute_maxima(-ease_weights),
    }


class NameRules:
    """The rules from a word or an affix of a name to a fact."""

    def __init__(self, reference_tokens: csr_array, profiles: csr_array) -> None:
        self.supports = reference_tokens.T.tocsr() @ profiles
        self.supports.sort_indices()
        self.token_counts = (profiles.sum(1) > 0) @ reference_tokens

    def compute_features(
        self, query_tokens: csr_array, shortlist: IdArray, priors: FloatArray
    ) -> dict[str, FloatArray]:
        """Pool the rules from `query_tokens` to `shortlist` [b, k], whose frequencies are `priors`."""
        rows, tokens = list_entries(query_tokens)
        rows, tokens = rows[self.token_counts[tokens] > 0], tokens[self.token_counts[tokens] > 0]
        support = self.supports[tokens[:, None], shortlist[rows]].toarray() if len(rows) else priors[:0]
        priors, pooling = priors[rows], RulePooling(rows, len(shortlist))
        confidence = (support + 2 * priors) / (self.token_counts[tokens, None] + 2)
        log_lifts = np.log((confidence + CONFIDENCE_OFFSET) / (priors + CONFIDENCE_OFFSET))
        return {
            "max_name_confidence": pooling.compute_maxima(confidence),
            "mean_name_confidence_gain": 3 * pooling.compute_means(confidence - priors),
            "mean_name_log_lift": pooling.compute_means(log_lifts),
            "max_name_log_lift": pooling.compute_maxima(log_lifts) / 2,
            "min_name_log_lift": pooling.compute_maxima(-log_lifts) / 2,
        }


class RulePooling:
    """Reduces the rows of an array that have the same value in `targets`. A target without rows gets 0."""

    def __init__(self, targets: IdArray, target_count: int) -> None:
        self.matrix = csr_array(
            (1 / np.bincount(targets)[targets].astype(np.float32), (targets, np.arange(len(targets)))),
            shape=(target_count, len(targets)),
        )

    def compute_means(self, values: FloatArray) -> FloatArray:
        return self.matrix @ values

    def compute_maxima(self, values: FloatArray) -> FloatArray:
        # `np.maximum.reduceat` is not vectorised along axis 0, and takes three times as long as this loop.
        row_counts = np.diff(self.matrix.indptr)
        targets = np.argsort(-row_counts)[: np.count_nonzero(row_counts)]
        starts = self.matrix.indptr[targets]
        maxima = values[self.matrix.indices[starts]]
        for offset, count in enumerate(len(row_counts) - np.bincount(row_counts).cumsum()[1:-1], 1):
            np.maximum(
                maxima[:count], values[self.matrix.indices[starts[:count] + offset]], out=maxima[:count]
            )
        pooled_values = np.zeros((len(row_counts), values.shape[1]), np.float32)
        pooled_values[targets] = maxima
        return pooled_values


def scale_log_fraction(fractions: Any, backend: ModuleType = np) -> Any:
    """Map `fractions` in [0, 1] logarithmically to about [-0.7, 1]. `backend` is `numpy` or `torch`."""
    return backend.log(fractions + CONFIDENCE_OFFSET) / 4 + 1
