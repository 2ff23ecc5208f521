"""Fit the coefficients of `extract.mining.scoring` to mentions that a span model did not train on."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.miner.annotations import AnnotatedLabel
from extract.mining.scoring import compute_tail_features
from extract.mining.span_model import FloatArray

# Exact match rejects correct tails whose bounds differ from the annotation's, so matches count more.
POSITIVE_WEIGHTS = {"effect": 1.5, "indication": 2.0}


def fit_label_scorers(
    mentions: pd.DataFrame,
    phrases: pd.DataFrame,
    labels: Sequence[AnnotatedLabel],
    omitted_features: Collection[str] = (),
) -> dict[str, FloatArray]:
    """Return each task's coefficients, fitted on the tails of `labels`. `omitted_features` get 0."""
    mentions = mentions[mentions["set_id"].isin([label.set_id for label in labels])]
    _, features = compute_tail_features(mentions, phrases)
    features[list(omitted_features)] = 0.0
    expected_pairs = {(label.set_id, tail) for label in labels for tail in label.expected_tails}
    coefficients = {}
    for task, task_features in features.groupby("task"):
        is_correct = [(set_id, tail) in expected_pairs for set_id, _, tail in task_features.index]
        regression = LogisticRegression(
            class_weight={True: POSITIVE_WEIGHTS[str(task)], False: 1}, max_iter=1000
        ).fit(task_features, is_correct)
        coefficients[f"label_scorer.{task}"] = np.append(regression.coef_, regression.intercept_).astype(
            np.float32
        )
    return coefficients
