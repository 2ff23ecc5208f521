import pytest

from pipeline.errors import InputError
from pipeline.query.effects.condition_search import find_effects

ROWS = [
    {"set_id": "qt", "tail": "QTc prolongation"},
    {"set_id": "fibrillation", "tail": "atrial fibrillation", "frequency": 0.02},
    {"set_id": "fibrillation", "tail": "bradycardia", "frequency": 0.05},
    {"set_id": "improbable", "tail": "atrial fibrillation", "score": 0.3},
    {"set_id": "treated", "tail": "atrial fibrillation", "relation": "used_to_treat"},
    {"set_id": "depression", "tail": "major depressive disorder", "relation": "used_to_treat"},
    {"set_id": "syndrome", "tail": "Stevens-Johnson syndrome"},
    {"set_id": "infection", "tail": "urinary tract infections"},
    {"set_id": "autoimmune", "tail": "autoimmune hepatitis"},
    {"set_id": "hepatitis", "tail": "hepatitis"},
    {"set_id": "coded", "tail": "heart attack", "concept": "10028596", "concept_id": "10028596"},
]


@pytest.fixture(scope="module")
def text_triples(write_text_triples):
    return write_text_triples(ROWS)


def find_set_ids(*arguments):
    return {set_id for set_id, _ in find_effects(*arguments).effects}


@pytest.mark.parametrize(
    ("option", "condition", "expected"),
    [
        ("causes", "long QT", {"qt"}),
        ("causes", "hp_1657", {"qt"}),
        ("causes", "UMLS:C0151878", {"qt"}),
        ("causes", "Arrhythmias", {"fibrillation"}),
        ("causes", "HP:0001626", {"qt", "fibrillation", "coded"}),
        ("treats", "AF", {"treated"}),
        ("treats", "depression", {"depression"}),
        ("causes", "sjs", {"syndrome"}),
        ("causes", "infection", {"infection"}),
        ("causes", "severe hepatitis", {"autoimmune", "hepatitis"}),
        ("causes", "autoimmune hepatitis", {"autoimmune"}),
        ("causes", "10028596", {"coded"}),
        ("causes", "myocardial infarction", {"coded"}),
        ("causes", "hair loss", set()),
    ],
)
def test_condition_matches_by_name_code_and_hierarchy(text_triples, option, condition, expected):
    assert find_set_ids(text_triples, option, condition) == expected


def test_match_with_highest_frequency_is_shown_with_the_term_and_a_caveat(text_triples):
    matches = find_effects(text_triples, "causes", "arrhythmia")
    assert matches.effects == {("fibrillation", "Testol"): ("bradycardia", 0.05, "bradycardia")}
    assert "HP:0011675" in matches.summary and "silence" in matches.summary


def test_search_is_limited_to_given_labels(text_triples):
    assert find_set_ids(text_triples, "causes", "hepatitis", {"autoimmune", "qt"}) == {"autoimmune"}
    assert find_set_ids(text_triples, "causes", "hepatitis", set()) == set()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("hepatittis", 'Did you mean "hepatitis"'),
        ("HP:9999999", "Phenotypic abnormality"),
        ("' OR 1=1 --", "There is no condition"),
        ("%", "needs a name or a code"),
        ("x" * 201, "up to 200 characters"),
    ],
)
def test_unknown_condition_is_refused(text_triples, condition, message):
    with pytest.raises(InputError, match=message):
        find_effects(text_triples, "causes", condition)


def test_format_1_follows_hierarchy(write_text_triples):
    rows = [{"set_id": "qt", "tail": "QT prolongation", "concept": "qt prolongation"}, ROWS[-2]]
    assert find_set_ids(write_text_triples(rows, format_version=1), "causes", "HP:0001626") == {"qt"}
