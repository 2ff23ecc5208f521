import pytest

from extract.mining.bounds import CandidateSpan, format_span, select_spans
from extract.mining.sentences import load_tagger
from extract.mining.vocabulary import build_vocabulary


def select_texts(text, *spans):
    """Select among `spans`, the most probable first. Each is the token bounds of one fragment or two."""
    vocabulary = build_vocabulary()
    sentence = load_tagger(vocabulary).tag_sentence(text)
    candidates = [CandidateSpan(1 - index / 10, *(bounds * 2)[:4]) for index, bounds in enumerate(spans)]
    return [
        format_span(sentence, span, vocabulary) for span in select_spans(sentence, candidates, vocabulary)
    ]


@pytest.mark.parametrize(
    ("text", "spans", "expected"),
    [
        ("upper abdominal pain", [(1, 3), (0, 3), (2, 3)], ["abdominal pain"]),
        ("increased ALT and AST", [(0, 2), (0, 1, 3, 4), (3, 4)], ["increased ALT", "increased AST"]),
        ("an H. pylori infection", [(3, 5)], ["H. pylori infection"]),
        ("a Helicobacter pylori infection", [(2, 4)], ["Helicobacter pylori infection"]),
        ("had K. pneumoniae sepsis", [(4, 5)], ["K. pneumoniae sepsis"]),
        ("it grew P. acnes", [(4, 5)], []),
        ("low vitamin D. rash", [(4, 5)], ["rash"]),
        ("had pins and needles", [(1, 2), (3, 4)], ["pins and needles"]),
        ("rash | 3", [(0, 3), (0, 1)], ["rash"]),
        ("rash (mild", [(0, 3), (0, 1)], ["rash"]),
    ],
)
def test_selected_spans_are_whole_names_that_do_not_conflict(text, spans, expected):
    assert select_texts(text, *spans) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("increased ALT and AST", {"increased alt", "increased ast"}),
        ("renal or hepatic failure", {"renal failure", "hepatic failure"}),
        ("swelling of the face and lips", {"swelling of the face", "swelling of the lips"}),
        ("serious, sometimes fatal hepatitis and mild nausea", {"fatal", "hepatitis", "nausea"}),
        ("loss of consciousness", {"loss of consciousness"}),
        (
            "dry throat, wound infection, pityriasis rosea",
            {"dry throat", "wound infection", "pityriasis rosea"},
        ),
        ("K. pneumoniae sepsis and S. aureus cellulitis", {"k. pneumoniae sepsis", "s. aureus cellulitis"}),
        ("Stevens - Johnson Syndrome", {"stevens - johnson syndrome"}),
        ("rash, TEN and ten others", {"rash", "ten"}),
    ],
)
def test_fitted_model_finds_the_bounds_of_names(mine_tails, text, expected):
    assert mine_tails("adverse", f"The most common adverse reactions were headache, {text}, and fever.") == {
        "headache",
        "fever",
        *expected,
    }


def test_organism_is_not_a_side_effect(mine_tails):
    assert mine_tails("adverse", "Resistant P. acnes was observed in 4% of subjects.", min_score=0) == set()


def test_title_keeps_its_whole_name_and_its_abbreviation_shares_the_concept(mine_section):
    name = "Transfusion-Associated Circulatory Overload"
    rows = mine_section("warnings", "Dyspnea may occur.", title=f"5.3 {name} (TACO)")
    concepts = {row["tail"]: row["concept"] for row in rows}
    assert concepts[name] == concepts["TACO"]
