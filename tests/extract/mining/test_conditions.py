import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.mining.conditions import classify_phrases
from extract.mining.propagation import propagate_labels
from extract.mining.vocabulary import build_vocabulary


def test_unknown_word_is_classified_by_its_list(mine_tails):
    assert "glimmerfoot" in mine_tails(
        "adverse", "Reactions were nausea, headache, glimmerfoot, dizziness and rash."
    )
    assert (
        mine_tails("adverse", "Other drugs were warfarin, digoxin, glimmerfoot, lithium and antacids.")
        == set()
    )


def test_unknown_name_is_recognized_by_its_head_word(mine_tails):
    assert mine_tails("adverse", "Purple elbow syndrome has been reported.") == {"purple elbow syndrome"}
    text = "Zorbex is indicated for the treatment of glimmerfoot disease."
    assert mine_tails("indications", text, relation="used_to_treat") == {"glimmerfoot disease"}


def test_propagated_labels_decay_with_distance():
    seeds = np.array([[1.0], [0], [0], [0], [0]])
    _, adjacent_probability, two_hop_probability, *disconnected_probabilities = propagate_labels(
        [[0, 1], [1, 2], [3, 4]], seeds
    )[:, 0]
    assert adjacent_probability > two_hop_probability > 0
    assert disconnected_probabilities == [0, 0]


@given(st.lists(st.sets(st.integers(0, 7), min_size=2), max_size=8), st.lists(st.integers(-1, 1), min_size=8))
def test_propagated_labels_are_probabilities(phrase_lists, labels):
    seeds = np.column_stack([np.array(labels) > 0, np.array(labels) < 0]).astype(float)
    probabilities = propagate_labels([sorted(phrase_indices) for phrase_indices in phrase_lists], seeds)
    assert (probabilities >= 0).all() and (probabilities.sum(axis=1) <= 1 + 1e-9).all()


def test_classifier_generalizes_propagated_labels_to_unlisted_phrases():
    keys = ["nausea", "rash", "warfarin", "digoxin", "red flurb", "blue flurb", "red quonk", "blue quonk"]
    phrase_lists = [{"nausea", "rash", "red flurb"}, {"warfarin", "digoxin", "red quonk"}]
    scores = classify_phrases(keys, phrase_lists, build_vocabulary())
    assert scores["classifier"]["blue flurb"] > scores["classifier"]["blue quonk"]


@pytest.mark.parametrize(
    "text",
    [
        "* Diarrhea, diarrhoea",
        "* Heart attack, myocardial infarction, MI",
        "* ALT increased; elevations in serum ALT; increased alanine aminotransferase",
        "* Purple elbow syndrome (PES)",
    ],
)
def test_synonyms_map_to_one_concept(mine_section, text):
    rows = mine_section("adverse", text, min_score=0)
    assert len(rows) > 1
    assert len({row["concept"] for row in rows}) == 1


def test_antonyms_map_to_distinct_concepts(mine_section):
    rows = mine_section("adverse", "* Weight increased, weight decreased, hypertension, hypotension")
    assert len({row["concept"] for row in rows}) == 4


def test_explicit_statement_of_a_rare_name_is_probable(mine_tails):
    text = "Zorbex is indicated for the treatment of Castleman disease and Erdheim-Chester disease."
    assert mine_tails("indications", text, relation="used_to_treat") == {
        "castleman disease",
        "erdheim-chester disease",
    }
    text = "Frequent adverse reactions were stinging, erythema and dryness."
    assert mine_tails("adverse", text) == {"stinging", "erythema", "dryness"}
