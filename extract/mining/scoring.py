"""Score each tail of a label by logistic regression over its mentions and its phrase's scores."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import count

import numpy as np
import pandas as pd

from extract.mining.categories import map_distinct_texts
from extract.mining.hpo import load_ontology
from extract.mining.mentions import SIDE_EFFECT_RELATION, TREATMENT_RELATION
from extract.mining.span_model import FloatArray
from extract.mining.treated_forms import find_treated_forms

# No annotated set has over-the-counter uses, so there a score is the span model's probability.
TASKS_BY_SECTION_TYPE = {
    **dict.fromkeys(["adverse", "warnings", "boxed", "otc_warnings", "when_using", "stop_use"], "effect"),
    "indications": "indication",
}
# The regression is fitted on long labels, which repeat a true tail. A short label states it only once.
MIN_SCORE_RATIO = 0.63
MAX_PROBABILITY = 0.999
WORSENING_PATTERN = re.compile("(?i)worsen|exacerbat|aggravat|rebound")
MIN_INDICATION_SCORE, CONFIDENT_INDICATION_SCORE = 0.5, 0.7
# The limits of a side effect that the label also treats: in prose; and listed, worsened or as a general term.
MAX_TREATED_PROSE_SCORE, MAX_TREATED_SCORE = 0.45, 0.85


def compute_tail_features(mentions: pd.DataFrame, phrases: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the tail index of each of `mentions`, and the features of each tail.

    A tail is a spelling, in lower case, within one label and task. `phrases` comes from `classify_phrases`.
    """
    mentions = mentions.assign(
        task=map_distinct_texts(mentions["section_type"], TASKS_BY_SECTION_TYPE.get),
        spelling=map_distinct_texts(mentions["tail"], str.lower),
    )
    groups = mentions.groupby(["set_id", "task", "spelling"], sort=False, dropna=False)
    tails = groups.agg(
        probability=("probability", "max"),
        total_probability=("probability", "sum"),
        is_discontiguous=("is_discontiguous", "min"),
        is_listed=("is_listed", "max"),
        is_explicit=("is_explicit", "max"),
        key=("key", "first"),
        concept=("concept", "first"),
    )
    concept_groups = tails.groupby(["set_id", "task", "concept"], sort=False, dropna=False)
    key_indices, keys = tails["key"].factorize()
    phrase_scores = phrases.loc[keys.tolist()].iloc[key_indices]
    log_odds = _compute_log_odds(tails["probability"])
    features = {
        "log_odds": log_odds,
        "repetition": np.log1p(tails["total_probability"] - tails["probability"]),
        "concept_margin": _compute_log_odds(concept_groups["probability"].transform("max")) - log_odds,
        "is_discontiguous": tails["is_discontiguous"],
        "is_listed": tails["is_listed"],
        "is_explicit": tails["is_explicit"],
        "is_seed": phrase_scores["seed_label"].to_numpy() > 0,
        "propagated_label": phrase_scores["propagated_label"].to_numpy(),
        "classifier": phrase_scores["classifier"].to_numpy(),
    }
    return groups.ngroup().to_numpy(), pd.DataFrame(features).astype(float)


def score_mentions(
    mentions: pd.DataFrame, phrases: pd.DataFrame, weights: Mapping[str, FloatArray]
) -> pd.Series:
    """Return the score of each of `mentions`. A tail's most probable mention has the tail's score."""
    tail_indices, features = compute_tail_features(mentions, phrases)
    scores = mentions["probability"].copy()
    best_probabilities = scores.groupby(tail_indices).transform("max")
    for task in set(TASKS_BY_SECTION_TYPE.values()):
        *coefficients, intercept = weights[f"label_scorer.{task}"]
        tail_scores = 1 / (1 + np.exp(-(features.to_numpy() @ coefficients + intercept)))
        is_task = (features.index.get_level_values("task") == task)[tail_indices]
        scores = scores.mask(is_task, scores / best_probabilities * tail_scores[tail_indices])
    scores = scores.clip(lower=MIN_SCORE_RATIO * mentions["probability"]).clip(upper=mentions["max_score"])
    return scores.clip(upper=_limit_treated_effects(mentions, scores)).round(3)


def _compute_log_odds(probabilities: pd.Series) -> pd.Series:
    probabilities = probabilities.clip(upper=MAX_PROBABILITY)
    return probabilities.div(1 - probabilities).transform(np.log)


def _limit_treated_effects(mentions: pd.DataFrame, scores: pd.Series) -> np.ndarray:
    """Return each mention's maximum score. Trials report the treated disease as an adverse event."""
    hpo_names, name_indices = load_ontology().names, defaultdict[str, int](count(1).__next__)
    label_keys = mentions["set_id"].factorize()[0] << 32

    def encode_pairs(column: str, transform_text: Callable[[str], str] = str) -> np.ndarray:
        """Return one integer for each mention's label and the `transform_text` of its `column`, or 0."""
        codes, texts = mentions[column].factorize()
        indices = np.array([name_indices[transform_text(text)] for text in texts] + [0])
        return np.where(codes >= 0, label_keys + indices[codes], 0)

    concepts, keys = encode_pairs("concept"), encode_pairs("key")
    nearest_terms = encode_pairs("nearest_hpo_id", lambda term_id: hpo_names[term_id].lower())
    last_words = encode_pairs("key", lambda key: key.rpartition(" ")[2])
    indication_scores = scores.where(mentions["relation"] == TREATMENT_RELATION, 0).to_numpy()
    is_indication = indication_scores >= MIN_INDICATION_SCORE
    # "seizures" and its synonym "convulsions" are general terms of "myoclonic seizures".
    general_terms = np.setdiff1d([pairs[is_indication] for pairs in (concepts, nearest_terms, last_words)], 0)
    # "Epilepsy" is equivalent to its nearest term, Seizure. "Injection site pain" is a distinct kind of Pain.
    is_one_word = ~mentions["concept"].str.contains(" ").to_numpy(bool)
    is_general_term = np.isin(concepts, general_terms) | np.isin(keys, general_terms)
    is_general_term |= is_one_word & np.isin(nearest_terms, general_terms)
    is_general_term |= find_treated_forms(mentions, is_indication)
    is_prose = np.isin(concepts, concepts[indication_scores >= CONFIDENT_INDICATION_SCORE])
    is_prose &= ~mentions["is_listed"].to_numpy()
    is_prose[is_prose] = [not WORSENING_PATTERN.search(text) for text in mentions["evidence"][is_prose]]
    return np.select(
        [mentions["relation"] != SIDE_EFFECT_RELATION, is_prose, is_general_term],
        [1, MAX_TREATED_PROSE_SCORE, MAX_TREATED_SCORE],
        1,
    )
