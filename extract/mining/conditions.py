"""Classify phrases as conditions: distant supervision, label propagation, then logistic regression."""

import warnings
from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from extract.mining.propagation import propagate_labels
from extract.mining.vocabulary import ConditionVocabulary
from extract.mining.words import get_listed_class, infer_class

MIN_PSEUDO_LABEL_CONFIDENCE = 0.6
SEED_SAMPLING_STEP = 20  # a sample of the vocabulary provides training examples even for a single label


def classify_phrases(
    keys: Iterable[str], phrase_lists: Collection[Iterable[str]], vocabulary: ConditionVocabulary
) -> pd.DataFrame:
    """Return three scores for each phrase key in `keys` or in one of `phrase_lists`.

    `seed_label` is 1 for a known condition, -1 for a known non-condition, else 0. `propagated_label` is
    from -1 to 1. `classifier` is the log odds of the logistic regression.
    """
    phrases = sorted(set(keys).union(*phrase_lists))
    phrase_indices = {key: index for index, key in enumerate(phrases)}
    index_lists = sorted(sorted(phrase_indices[key] for key in list_keys) for list_keys in phrase_lists)
    seed_labels = np.array([_get_seed_label(key, vocabulary) for key in phrases], dtype=np.int64)
    probabilities = propagate_labels(
        index_lists, np.column_stack([seed_labels > 0, seed_labels < 0]).astype(float)
    )
    propagated_labels = probabilities[:, 0] - probabilities[:, 1]

    pseudo_labels = np.sign(propagated_labels) * (np.abs(propagated_labels) >= MIN_PSEUDO_LABEL_CONFIDENCE)
    positive_keys = sorted(vocabulary.concepts)[::SEED_SAMPLING_STEP]
    negative_keys = sorted(vocabulary.negative_keys)
    features = CountVectorizer(analyzer=_extract_features).fit_transform(
        [*phrases, *positive_keys, *negative_keys]
    )
    labels = np.concatenate(
        [
            np.where(seed_labels, seed_labels, pseudo_labels),
            np.ones(len(positive_keys)),
            -np.ones(len(negative_keys)),
        ]
    )
    classifier = LogisticRegression(fit_intercept=False, class_weight="balanced", max_iter=40, tol=1e-12)
    # The label scorer is fitted with this iteration limit, so `ConvergenceWarning` is expected.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(features[labels != 0], labels[labels != 0])
    log_odds = classifier.decision_function(features)
    scores = {
        "seed_label": seed_labels,
        "propagated_label": propagated_labels,
        "classifier": log_odds[: len(phrases)],
    }
    return pd.DataFrame(scores, index=phrases)


@lru_cache(maxsize=1 << 16)
def _compute_classes(key: str) -> str:
    return "".join(get_listed_class(word) or infer_class(word) for word in key.split())


def _get_seed_label(key: str, vocabulary: ConditionVocabulary) -> int:
    if key in vocabulary.negative_keys:
        return -1
    if key in vocabulary:
        return 1
    classes = _compute_classes(key)
    return -1 if classes.endswith("n") or set(classes) <= set("BMLl") or classes in ("h", "N", "D") else 0


def _extract_features(key: str) -> list[str]:
    words, classes = key.split(), _compute_classes(key)
    return [
        *words,
        *(f"last {words[-1]}", f"suffix {key[-3:]}", f"suffix {key[-5:]}", f"prefix {key[:4]}"),
        *(f"classes {classes}", f"last class {classes[-1]}"),
        *(f"has {word_class}" for word_class in sorted(set(classes))),
    ]
