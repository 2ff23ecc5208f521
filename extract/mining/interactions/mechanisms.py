"""Classify the mechanism of an interaction with a logistic regression on the words of its sentence."""

import re
from functools import lru_cache

import numpy as np

from extract.mining.interactions import MECHANISMS, UNSPECIFIED, advice
from extract.mining.interactions.lexicon import categorize_word, is_drug_word
from extract.mining.span_model import SpanModel

WEIGHT_NAME = "mechanism.weight"  # (features, mechanisms), stored with the span model's weights
STEM_LENGTH = 6
WORD_PATTERN = re.compile(r"[a-z]{2,}|[%↑↓]")
# TAC 2018 sometimes annotates such a change as pharmacodynamic, if the sentence also has its consequence.
EXPOSURE_CHANGE_PATTERN = re.compile(
    r" (?:(?:in|de)crease|reduce|lower|raise)[sd]? (?:(?!potassium|glucose|creatinine)[\w-]+ ){0,3}"
    r"(?:concentration|exposure|AUC)"
)


def list_mechanism_features(text: str) -> set[str]:
    """Return the stems of the words of `text`, except drugs, and the results of the rules of `advice`."""
    words = set(WORD_PATTERN.findall(text.lower()))
    effect_types, management = advice.list_effect_types(text), advice.classify_management(text)
    has_change = "change" in map(categorize_word, words)
    return {
        "intercept",
        f"effect_types={effect_types}",
        f"management={management}",
        f"rules={effect_types} {management != UNSPECIFIED} {has_change}",
        *filter(None, map(_format_stem, words)),
    }


@lru_cache(maxsize=1 << 16)
def _format_stem(word: str) -> str | None:
    return None if is_drug_word(word) else f"stem={word[:STEM_LENGTH]}"


def predict_mechanism(text: str, model: SpanModel) -> str:
    """Return the one of `MECHANISMS` that `text` states."""
    if "pharmacokinetic" in advice.list_effect_types(text) and EXPOSURE_CHANGE_PATTERN.search(text):
        return "pharmacokinetic"
    indices = sorted(filter(None, map(model.feature_indices.get, list_mechanism_features(text))))
    return MECHANISMS[np.add.reduce(model.weights[WEIGHT_NAME].take(indices, 0)).argmax()]
