import pytest

TREATMENT_RELATION, PREVENTION_RELATION = "used_to_treat", "conditions_to_prevent"


@pytest.fixture
def mine_indications(mine_section):
    def mine_lines(*lines, **options):
        return {
            (row["relation"], row["tail"].lower()) for row in mine_section("indications", *lines, **options)
        }

    return mine_lines


def test_explicit_indication_has_a_high_score(mine_indications):
    assert mine_indications("Zorbex is indicated for the treatment of gout.", min_score=0.9) == {
        (TREATMENT_RELATION, "gout")
    }


def test_treatment_and_prevention_are_distinguished(mine_indications):
    text = "Zorbex is indicated for the prophylaxis of influenza and for the treatment of pneumonia."
    assert mine_indications(text) == {(PREVENTION_RELATION, "influenza"), (TREATMENT_RELATION, "pneumonia")}


def test_coordinated_cue_yields_treatment_and_prevention_relations(mine_indications):
    text = "Zorbex is indicated for the prevention and treatment of osteoporosis."
    assert mine_indications(text) == {
        (PREVENTION_RELATION, "osteoporosis"),
        (TREATMENT_RELATION, "osteoporosis"),
    }


def test_existing_condition_yields_no_prevention_relation(mine_indications):
    text = "Zorbex is indicated to reduce the risk of stroke in patients with atrial fibrillation."
    assert mine_indications(text, min_score=0.8) == {(PREVENTION_RELATION, "stroke")}
    assert (PREVENTION_RELATION, "atrial fibrillation") not in mine_indications(text, min_score=0)


def test_infection_site_yields_no_prevention_relation(mine_indications):
    lines = ["first aid to help prevent infection in", "* minor cuts", "* burns"]
    assert mine_indications(*lines, otc=True, min_score=0.9) == {(PREVENTION_RELATION, "infection")}


def test_pain_cause_scores_below_high_threshold(mine_indications):
    lines = ["temporarily relieves pain due to:", "* headache", "* the common cold"]
    assert mine_indications(*lines, otc=True, min_score=0.9) == {
        (TREATMENT_RELATION, "pain"),
        (TREATMENT_RELATION, "headache"),
    }


def test_pregnancy_yields_only_prevention_relation(mine_indications):
    assert mine_indications("Zorbex is indicated for the prevention of pregnancy.") == {
        (PREVENTION_RELATION, "pregnancy")
    }
    assert mine_indications("Zorbex is indicated for the treatment of nausea of pregnancy.") == {
        (TREATMENT_RELATION, "nausea")
    }


@pytest.mark.parametrize(
    "lines",
    [
        ["Zorbex is not indicated for the acute treatment of migraine."],
        ["Zorbex should not be used to treat migraine."],
        ["Zorbex does not prevent migraine."],
        ["Its effectiveness for the treatment of migraine has not been established."],
        ["Limitations of Use", "Experience in the treatment of migraine is small."],
        ["Zorbex is not for:", "* migraine"],
    ],
)
def test_negated_indication_is_excluded(mine_indications, lines):
    assert mine_indications("Zorbex is indicated for the treatment of gout.", *lines, min_score=0.2) == {
        (TREATMENT_RELATION, "gout")
    }


def test_listed_infections_are_treated_and_their_organism_is_not(mine_indications):
    introduction = "Zorbex is indicated for the treatment of infections caused by susceptible bacteria:"
    indications = mine_indications(introduction, "* Otitis media", "Cystitis due to E. coli.", min_score=0.8)
    assert {tail for _, tail in indications} - {"infections"} == {"otitis media", "cystitis"}


def test_intended_effect_yields_no_treatment_relation(mine_indications):
    assert mine_indications("Zorbex is indicated for sedation before surgery.") == set()
