import pytest

SIBLING_PRODUCTS = [("Zorbex", "zorbetin"), ("Quellix", "quelliprazole")]


def list_facts(rows):
    return {(row["head"], row["tail"].lower()) for row in rows}


@pytest.mark.parametrize(
    "text",
    [
        "At baseline, 40% of subjects had hypertension and 9% had gout.",
        "Subjects were aged 18 to 70 years, and had either asthma (30%) or eczema (70%).",
        "Diseases present at enrollment included anemia (12%), migraine (6%) and glaucoma (2%).",
        "Baseline microvascular complications included nephropathy (7%) and retinopathy (8%).",
        "Obesity and diabetes are also risk factors.",
    ],
)
def test_condition_of_the_trial_population_is_not_a_side_effect(mine_tails, text):
    assert mine_tails("adverse", text, "The most common adverse reaction was nausea.") == {"nausea"}


def test_baseline_table_has_no_side_effect(mine_tails):
    lines = ["Table 1. Baseline characteristics", "| Hypertension | 31% | 30%", "Nausea was reported."]
    assert mine_tails("adverse", *lines) == {"nausea"}


def test_treated_disease_is_not_a_confident_side_effect(mine_label):
    rows = mine_label(
        ("indications", None, None, ["Zorbex is indicated for the treatment of myoclonic seizures."]),
        ("adverse", None, None, ["The most common adverse reactions were nausea, seizures and rash."]),
        min_score=0.9,
    )
    assert {row["tail"] for row in rows if row["relation"] == "side_effects"} == {"nausea", "rash"}


@pytest.mark.parametrize(
    "lines",
    [
        ["In adults with type 2 diabetes, Zorbex is indicated to:", "* Reduce the risk of stroke"],
        ["Zorbex is indicated to reduce the risk of stroke in patients with type 2 diabetes."],
    ],
)
def test_population_of_a_preventive_drug_is_not_treated(mine_section, lines):
    rows = mine_section("indications", *lines)
    assert [(row["relation"], row["tail"]) for row in rows] == [("conditions_to_prevent", "stroke")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("In the enoxaparin arm, the most common adverse reactions were anemia and fever.", set()),
        ("Heparin-treated patients reported anemia and fever.", set()),
        ("Anemia was reported in 3 placebo recipients and in none of those given Zorbex.", set()),
        ("Rash occurred with Zorbex, whereas anemia occurred in the placebo group.", {"rash"}),
        ("Anemia was reported in 3% of the Zorbex group and 1% of the placebo group.", {"anemia"}),
        ("Anemia was reported more often than in the placebo group.", {"anemia"}),
        ("Anemia was reported in 1% of the placebo group; with zorbetin the rate was 4%.", {"anemia"}),
        ("Anemia was reported in patients receiving concomitant warfarin.", {"anemia"}),
    ],
)
def test_effect_of_another_arm_is_excluded(mine_tails, text, expected):
    assert mine_tails("adverse", text) == expected


def test_sibling_products_have_separate_triples(mine_label):
    rows = mine_label(
        ("indications", None, None, ["Quellix is indicated for the treatment of asthma."]),
        ("adverse", None, None, ["Reactions to zorbetin were:", "* Nausea", "Both can cause rash."]),
        ("adverse", "Experience with Quellix", None, ["Tremor was reported."]),
        products=SIBLING_PRODUCTS,
    )
    assert list_facts(rows) == {
        ("Quellix", "asthma"),
        ("Zorbex", "nausea"),
        ("Zorbex", "rash"),
        ("Quellix", "rash"),
        ("Quellix", "tremor"),
    }


def test_product_name_is_not_a_tail(mine_section):
    rows = mine_section("adverse", "* Nausea, Quellix, rash", products=SIBLING_PRODUCTS, min_score=0)
    assert {row["tail"] for row in rows} == {"Nausea", "rash"}


def test_effect_of_an_active_applies_to_its_combination(mine_section):
    products = [("Zorbetin", "zorbetin"), ("Duplex", "zorbetin and quelliprazole")]
    rows = mine_section("adverse", "Zorbetin can cause rash.", "Duplex can cause tremor.", products=products)
    assert list_facts(rows) == {("Zorbetin", "rash"), ("Duplex", "rash"), ("Duplex", "tremor")}
