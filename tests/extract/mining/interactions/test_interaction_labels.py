import pyarrow as pa
import pytest

from extract.mining.batches import LabelBatch, mine_interactions
from extract.mining.vocabulary import build_vocabulary
from extract.spl.schemas import build_schema

INTERACTIONS, CONTRAINDICATIONS = "34073-7", "34070-3"
KINDS_BY_PREFIX = {"* ": "item", "| ": "row"}


def mine_lines(code, *lines, title=None, relation="interacts_with", generic_name="naproxen sodium"):
    """Return the triples of one section by tail. A line that starts with "* " is an item, with "| " a row."""
    section = {"set_id": "set", "section": 0, "code": code, "title": title}
    rows = [
        section
        | {"position": index, "kind": KINDS_BY_PREFIX.get(line[:2], "paragraph"), "text": line.lstrip("*| ")}
        for index, line in enumerate(lines)
    ]
    products = pa.Table.from_pylist([{"set_id": "set", "name": "Zorbex", "generic_name": generic_name}])
    batch = LabelBatch(pa.Table.from_pylist(rows, build_schema("sections")), products, {})
    triples = mine_interactions(
        batch, build_vocabulary(), {"warfarin": "5Q7ZVV76EI"}, 0.5
    ).triples.to_pylist()
    return {triple["tail"]: triple for triple in triples if triple["relation"] == relation}


def get_managements(triples):
    return {tail: triple["management"] for tail, triple in triples.items()}


def test_class_and_each_example_inherit_the_advice_of_the_next_sentence():
    triples = mine_lines(
        INTERACTIONS,
        "Strong CYP3A inducers (e.g., rifampin, phenytoin) decrease the exposure of Zorbex. "
        "Avoid concomitant use.",
    )
    assert get_managements(triples) == dict.fromkeys(
        ["Strong CYP3A inducers", "rifampin", "phenytoin"], "avoid"
    )
    assert triples["rifampin"]["mechanism"] == "pharmacokinetic"
    assert triples["rifampin"]["evidence"].endswith(" … Avoid concomitant use.")


def test_row_inherits_its_drug_from_the_subheading_and_its_advice_from_the_next_row():
    triples = mine_lines(
        INTERACTIONS,
        "| Lithium",
        "| Clinical Impact: | Renal clearance falls by a fifth.",
        "| Intervention: | Monitor patients for toxicity.",
        "| Macrolides",
        "| Clinical Impact: | The exposure of Zorbex doubles.",
        "| Intervention: | Reduce the dose of Zorbex by half.",
        "| Examples: | erythromycin, clarithromycin",
        "| Pimozide | Contraindicated | The QT interval is prolonged.",
    )
    assert get_managements(triples) == {
        "Lithium": "monitor",
        **dict.fromkeys(["Macrolides", "erythromycin", "clarithromycin"], "adjust_dose"),
        "Pimozide": "contraindicated",
    }
    assert triples["clarithromycin"]["position"] == 6


def test_advice_on_one_drug_does_not_apply_to_another():
    triples = mine_lines(
        INTERACTIONS,
        "Zorbex increases the plasma concentration of digoxin. Avoid use of Zorbex with rifampin.",
    )
    assert get_managements(triples) == {"digoxin": "unspecified", "rifampin": "avoid"}


@pytest.mark.parametrize(
    "lines",
    [
        ["Zorbex had no effect on the pharmacokinetics of digoxin."],
        ["Digoxin", "No clinically significant interaction was observed."],
        ["Zorbex was given with digoxin to 12 volunteers. The plasma concentrations were unchanged."],
        ["Pharmacokinetic interactions of Zorbex with digoxin and warfarin were assessed in two studies."],
        ["| Digoxin | No dose adjustment is needed."],
    ],
)
def test_study_without_an_effect_gives_no_triple(lines):
    assert not mine_lines(INTERACTIONS, *lines)


def test_drug_does_not_interact_with_itself_or_with_its_class_as_a_synonym():
    triples = mine_lines(
        INTERACTIONS,
        "Concomitant use of naproxen sodium and warfarin sodium increases the risk of bleeding.",
        "NSAIDs may reduce the effect of ACE inhibitors.",
    )
    assert {triple["concept"]: triple["concept_id"] for triple in triples.values()} == {
        "warfarin": "UNII:5Q7ZVV76EI",
        "angiotensin converting enzyme inhibitor": None,
    }


@pytest.mark.parametrize("code", ["43685-7", "34068-7", "34090-1"])
def test_warnings_dosage_and_pharmacology_are_read(code):
    triples = mine_lines(
        code,
        "Coadministration of ketoconazole increased the exposure of Zorbex, so reduce the dose of Zorbex.",
    )
    assert get_managements(triples) == {"ketoconazole": "adjust_dose"}


def test_contraindications_give_conditions_and_contraindicated_drugs():
    lines = [
        "Zorbex is contraindicated in patients with:",
        "* Severe renal impairment (eGFR below 30)",
        "* Known hypersensitivity (e.g., anaphylaxis) to Zorbex or to aspirin",
        "* Concomitant use of gemfibrozil",
        "* Heart failure, because of the risk of edema. Seizures have occurred in such patients.",
    ]
    conditions = mine_lines(CONTRAINDICATIONS, *lines, relation="contraindicated_in")
    assert set(conditions) == {"renal impairment", "hypersensitivity", "Heart failure"}
    assert "eGFR below 30" in conditions["renal impairment"]["evidence"]
    assert conditions["Heart failure"]["concept_id"] == "HP:0001635"
    assert get_managements(mine_lines(CONTRAINDICATIONS, *lines)) == {"gemfibrozil": "contraindicated"}


@pytest.mark.parametrize("text", ["None.", "Zorbex is not contraindicated in asthma or with warfarin."])
def test_absence_of_a_contraindication_gives_none(text):
    assert not mine_lines(CONTRAINDICATIONS, text, relation="contraindicated_in")
    assert "contraindicated" not in get_managements(mine_lines(CONTRAINDICATIONS, text)).values()


@pytest.mark.parametrize(
    "text",
    [
        "Anaphylaxis has occurred in patients receiving penicillins, including Zorbex.",
        "The recommended dose is 500 mg, taken with meals.",
    ],
)
def test_class_of_the_drug_and_instruction_on_meals_are_not_interactions(text):
    assert not mine_lines("43685-7", text)


def test_advice_on_a_population_is_not_inherited():
    text = "The risk of renal injury is higher in patients taking diuretics. "
    triples = mine_lines("43685-7", f"{text}Zorbex is not recommended in patients with renal impairment.")
    assert get_managements(triples) == {"diuretics": "unspecified"}


def test_symptoms_of_an_allergy_are_not_contraindications():
    text = "Known sensitivity to Zorbex (e.g., anaphylaxis, angioedema); reactions have included urticaria"
    assert list(mine_lines(CONTRAINDICATIONS, text, relation="contraindicated_in")) == ["sensitivity"]


@pytest.mark.parametrize(
    ("text", "is_contraindicated"),
    [
        ("if you are taking warfarin", True),
        ("if you are taking the blood thinning drug warfarin", False),
        ("Ask a doctor or pharmacist before use if you are taking warfarin", False),
        ("Do not use if you are taking the blood thinning drug warfarin", True),
    ],
)
def test_otc_precaution_coded_as_do_not_use_is_not_a_contraindication(text, is_contraindicated):
    assert (mine_lines("50570-1", text)["warfarin"]["management"] == "contraindicated") == is_contraindicated


def test_excipient_under_contraindications_is_not_an_interaction():
    text = "Zorbex is contraindicated for epidural administration due to its alcohol content."
    assert "alcohol" not in mine_lines(CONTRAINDICATIONS, text)


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("Closely monitor patients who receive any such drug.", "monitor"),
        ("Some of these drugs are contraindicated.", "unspecified"),
        ("Monitor patients who receive lithium.", "unspecified"),
    ],
)
def test_row_without_advice_inherits_the_advice_above_its_table(advice, expected):
    triples = mine_lines(
        INTERACTIONS,
        f"Drugs that increase the risk of bleeding are in Table 3. {advice}",
        "| Antiplatelet Agents | clopidogrel, prasugrel",
        "| Heparin | Avoid concomitant use.",
    )
    assert (triples["prasugrel"]["management"], triples["Heparin"]["management"]) == (expected, "avoid")


def test_advice_of_a_row_takes_precedence_over_its_caption():
    lines = ["Table 1: Contraindicated and other interactions", "| Heparin | Monitor for bleeding."]
    assert get_managements(mine_lines(INTERACTIONS, *lines)) == {"Heparin": "monitor"}


def test_prohibition_in_a_row_is_only_for_the_drugs_of_its_first_cell():
    row = "| Lovastatin | Contraindicated | Lovastatin, Pravastatin, Fluvastatin"
    managements = get_managements(mine_lines(INTERACTIONS, row))
    assert (managements["Lovastatin"], managements["Pravastatin"]) == ("contraindicated", "unspecified")


@pytest.mark.parametrize(
    "lines",
    [
        ["It may cause bleeding. The chance is higher if you", "* have 3 or more alcoholic drinks every day"],
        ["Other factors that increase the risk of GI bleeding include smoking, use of alcohol, and old age."],
    ],
)
def test_alcohol_in_a_bleeding_warning_is_an_interaction(lines):
    (triple,) = mine_lines("34071-1", *lines).values()
    assert (triple["concept"], triple["management"]) == ("alcohol", "unspecified")
    assert "bleeding" in triple["evidence"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zorbex may diminish the antihypertensive effect of beta-blockers.", ["beta-blockers"]),
        (
            "NSAIDs with short half-lives (e.g., diclofenac) should be avoided with pemetrexed.",
            ["pemetrexed"],
        ),
        ("Avoid use with ergot alkaloids that are CYP3A substrates.", ["ergot alkaloids"]),
    ],
)
def test_description_of_a_drug_is_not_an_interacting_substance(text, expected):
    assert list(mine_lines(INTERACTIONS, text)) == expected


def test_drug_in_the_explanation_of_a_contraindication_is_not_contraindicated():
    text = (
        "Zorbex is contraindicated in adrenal insufficiency since it increases the clearance of prednisone."
    )
    assert not mine_lines(CONTRAINDICATIONS, text)


def test_each_degree_of_heart_block_and_the_conditions_after_an_exception_are_contraindications():
    text = "Zorbex is contraindicated in second- or third-degree heart block (unless paced), and in asthma."
    conditions = mine_lines(CONTRAINDICATIONS, text, relation="contraindicated_in")
    assert set(conditions) == {"second-degree heart block", "third-degree heart block", "asthma"}


def test_precaution_that_names_only_digitalis_is_an_interaction():
    triples = mine_lines("42232-9", "Digitalis therapy may exaggerate the cardiac effects of hypokalemia.")
    assert triples["Digitalis"]["concept"] == "cardiac glycoside"


@pytest.mark.parametrize(
    "text",
    [
        "The risk of bradycardia was 6% with Zorbex, compared to 2% of patients receiving teriflunomide.",
        "Uveitis in combination with other reactions may require treatment with systemic steroids.",
        "Zorbex lowers blood pressure alone or in combination with other antihypertensive agents.",
        "Take Zorbex with meals. Increase the dosage weekly until the response is adequate.",
    ],
)
def test_comparator_treatment_and_dosing_instruction_are_not_interactions(text):
    assert not mine_lines("43685-7", text)


def test_counterion_of_the_drug_is_not_an_interaction():
    text = "Absorption of clavulanate potassium may be enhanced when Zorbex is administered with a meal."
    assert "potassium" not in mine_lines("34090-1", text, generic_name="clavulanate")


@pytest.mark.parametrize(
    "text", ["Monitor serum potassium and watch for hypocalcemia.", "Use caution in asthma or with warfarin."]
)
def test_precaution_under_contraindications_is_not_a_contraindication(text):
    assert not mine_lines(CONTRAINDICATIONS, text, relation="contraindicated_in")
    assert "contraindicated" not in get_managements(mine_lines(CONTRAINDICATIONS, text)).values()


@pytest.mark.parametrize(
    ("names", "expected"),
    [("lovastatin or simvastatin", "unspecified"), ("statins such as simvastatin", "contraindicated")],
)
def test_prohibition_of_named_members_does_not_apply_to_their_class(names, expected):
    text = f"Use of Zorbex with {names} is contraindicated, as the exposure of these statins increases."
    managements = get_managements(mine_lines(INTERACTIONS, "statins", text))
    assert (managements["statins"], managements["simvastatin"]) == (expected, "contraindicated")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zorbex and naproxen are CYP3A substrates. Avoid concomitant use with rifampin.", "rifampin"),
        ("The risk of bleeding during treatment with NSAIDs is increased by warfarin.", "warfarin"),
    ],
)
def test_class_that_describes_the_drug_is_not_an_interaction(text, expected):
    assert list(mine_lines(INTERACTIONS, text)) == [expected]


def test_class_with_a_restrictive_clause_is_not_contraindicated_as_a_whole():
    text = (
        "Do not use with HMG-CoA reductase inhibitors (statins) that are extensively metabolized "
        "by CYP3A4 (lovastatin or simvastatin)."
    )
    assert set(mine_lines(CONTRAINDICATIONS, text)) == {"lovastatin", "simvastatin"}


def test_wordings_of_one_sentence_each_keep_their_evidence():
    texts = [
        "Naproxen sodium tablets, USP increase the concentration of lithium [see Warnings (5.2)].",
        "Naproxen tablets increase the concentration of lithium.",
    ]
    sections = [
        {
            "set_id": set_id,
            "section": 0,
            "code": INTERACTIONS,
            "position": 0,
            "kind": "paragraph",
            "text": text,
        }
        for set_id, text in zip("ab", texts, strict=True)
    ]
    products = [{"set_id": set_id, "name": "Naproxen", "generic_name": "naproxen"} for set_id in "ab"]
    batch = LabelBatch(
        pa.Table.from_pylist(sections, build_schema("sections")), pa.Table.from_pylist(products), {}
    )
    assert mine_interactions(batch, build_vocabulary(), {}, 0.5).triples["evidence"].to_pylist() == texts
