import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No cases of pancreatitis, hepatitis or renal failure were reported.", set()),
        ("There were no reports of seizures, but dizziness occurred.", {"dizziness"}),
        ("Hepatotoxicity was not observed in clinical trials.", set()),
        ("Anemia, leukopenia, and thrombocytopenia did not occur.", set()),
        ("Zorbex did not cause QT prolongation or hypotension.", set()),
        ("Rash occurred without fever or eosinophilia.", {"rash"}),
        ("Nausea was reported, and no patient developed anaphylaxis.", {"nausea"}),
        ("Reactions include but are not limited to rash and nausea.", {"rash", "nausea"}),
    ],
)
def test_negated_conditions_are_excluded(mine_tails, text, expected):
    assert mine_tails("adverse", text, min_score=0) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zorbex is contraindicated in patients with glaucoma or myasthenia gravis.", set()),
        ("Use with caution in diabetes, hyperthyroidism, or epilepsy.", set()),
        ("In patients with renal impairment, lactic acidosis has occurred.", {"lactic acidosis"}),
        ("Patients with a history of asthma or nasal polyps may develop bronchospasm.", {"bronchospasm"}),
        ("Zorbex may increase the risk of bleeding in patients with hemophilia.", {"bleeding"}),
        ("Risk factors include obesity and hypertension.", set()),
        ("Adverse reactions in patients with epilepsy included ataxia.", {"ataxia"}),
    ],
)
def test_contraindications_and_existing_conditions_are_excluded(mine_tails, text, expected):
    assert mine_tails("warnings", text, min_score=0) == expected


@pytest.mark.parametrize(
    "text", ["Hypokalemia should be corrected before treatment.", "In case of overdose, get medical help."]
)
def test_advisory_sentence_yields_no_side_effect_triple(mine_tails, text):
    assert mine_tails("warnings", text) == set()


def test_fatal_outcome_maps_to_death_concept(mine_section):
    rows = mine_section("warnings", "Fatal hepatitis has occurred.")
    assert {row["concept"] for row in rows} == {"death", "hepatitis"}


def test_findings_in_animals_are_excluded(mine_tails):
    assert (
        mine_tails("warnings", "Zorbex caused thyroid tumors in rats. Hepatic necrosis was also seen.")
        == set()
    )
    assert mine_tails("adverse", "Cataracts were seen in dogs; patients have reported nausea.") == {"nausea"}
    assert mine_tails("adverse", "Cataracts were observed.", title="Lens", parent="Animal Data") == set()


def test_list_inherits_the_assertion_of_its_introduction(mine_tails):
    assert mine_tails("adverse", "The following were reported:", "* Nausea", "* Rash") == {"nausea", "rash"}
    assert mine_tails("adverse", "The following were not observed:", "* Nausea", "* Rash") == set()


def test_table_yields_reactions_but_not_headings(mine_tails):
    rows = [
        "| Reaction | Zorbex | Placebo",
        "| Gastrointestinal disorders",
        "| Nausea ^a | 12 | 3",
        "| Rashb | 4 | 1",
    ]
    assert mine_tails("adverse", "Table 1. Reactions in patients with gout", *rows) == {"nausea", "rash"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Psychiatric\nInsomnia\nAnxiety | 4 | 1", {"insomnia", "anxiety"}),
        ("Urinary Tract\nInfection | 4 | 1", {"urinary tract infection"}),
        (
            "urticaria, erythema\nmultiforme, Stevens-Johnson\nsyndrome",
            {"urticaria", "erythema multiforme", "stevens-johnson syndrome"},
        ),
        ("There were no cases of nausea,\nrash or\nheadache.", set()),
    ],
)
def test_line_break_separates_items_unless_it_wraps_a_line(mine_tails, text, expected):
    assert mine_tails("adverse", f"| {text}") == expected


def test_pregnancy_section_is_mined_only_within_warnings(mine_tails):
    text = "Zorbex can cause fetal harm."
    assert mine_tails("pregnancy", text, parent="5 WARNINGS AND PRECAUTIONS") == {"fetal harm"}
    assert mine_tails("pregnancy", text, parent="8 USE IN SPECIFIC POPULATIONS") == set()


def test_otc_warnings_yield_symptoms_but_not_contraindications(mine_tails):
    lines = [
        "Symptoms may include:",
        "* hives",
        "* shock",
        "Ask a doctor before use if you have",
        "* glaucoma",
    ]
    assert mine_tails("otc_warnings", *lines, otc=True, min_score=0.9) == {"hives", "shock"}


def test_persistent_symptom_yields_no_side_effect_triple(mine_tails):
    lines = ["* pain gets worse or lasts more than 10 days", "* rash occurs"]
    assert mine_tails("stop_use", *lines, title="Stop use and ask a doctor if", otc=True) == {"rash"}


def test_table_row_scores_higher_than_monitoring_advice(mine_section):
    (row,) = mine_section("adverse", "| Jaundice | 3 | 1", min_score=0)
    assert row["score"] > 0.9
    assert mine_section("warnings", "Monitor patients for jaundice.", min_score=0.2) == []


def test_evidence_is_the_sentence_of_the_mention(mine_section):
    (row,) = mine_section("adverse", "Trials were short. Headache was reported. Most patients stayed.")
    assert (row["tail"], row["evidence"]) == ("Headache", "Headache was reported.")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("| Rash (excl urticaria) | 4 | 1", {"rash"}),
        ("| Rash (excl. urticaria) | 4 | 1", {"rash"}),
        ("| Rash (incl urticaria) | 4 | 1", {"rash", "urticaria"}),
        ("Zorbex can cause nausea, and may transmit the Creutzfeldt-Jakob disease (CJD) agent.", {"nausea"}),
        ("Adverse reactions included nausea and increased use of asthma medication.", {"nausea"}),
        ("Reactions included nausea and rash Patients recovered.", {"nausea", "rash"}),
    ],
)
def test_excluded_terms_and_noun_modifiers_are_not_side_effects(mine_tails, line, expected):
    assert mine_tails("adverse", line) == expected


@pytest.mark.parametrize(
    ("indication", "listed_term", "is_limited"),
    [
        ("myoclonic seizures", "convulsion", True),
        ("partial-onset seizures", "epilepsy", True),
        ("major depressive disorder", "depression", True),
        ("epilepsy", "status epilepticus", True),
        ("seizures", "grand mal seizures", True),
        ("pain", "chest pain", False),
        ("edema", "pulmonary edema", False),
        ("back pain", "injection site pain", False),
        ("hypertension", "depression", False),
    ],
)
def test_listed_term_for_the_treated_condition_is_not_a_confident_side_effect(
    mine_label, indication, listed_term, is_limited
):
    rows = mine_label(
        ("indications", None, None, [f"Zorbex is indicated for the treatment of {indication}."]),
        ("adverse", None, None, [f"The most common adverse reactions were nausea, {listed_term} and rash."]),
    )
    scores = {row["tail"]: row["score"] for row in rows}
    assert (scores[listed_term] <= 0.85) == is_limited


FUZZ_TOKENS = """
nausea rash pain no not in of the and or patients with increased ALT renal failure site injection
reactions rats occurred cause indicated prevent Crohn's s TEN - ( ) [ ] , ; : . / | • 12 % ^a ' İ ß [see"""
TEXT_STRATEGY = (
    st.lists(st.sampled_from(FUZZ_TOKENS.split()), min_size=1, max_size=30).map(" ".join) | st.text()
)


@settings(max_examples=12)
@given(st.sampled_from(["adverse", "indications"]), st.lists(TEXT_STRATEGY, min_size=1, max_size=6))
def test_tails_of_arbitrary_text_are_scored_and_occur_in_their_evidence(mine_section, section, lines):
    for row in mine_section(section, *lines, min_score=0):
        assert 0 <= row["score"] <= 1
        assert row["concept"]
        assert any(row["evidence"] in line for line in lines)
        assert all(word in row["evidence"] for word in row["tail"].split())
