import pytest

from extract.mining.interactions.drug_classes import find_class_name, list_class_keys, match_class
from extract.mining.interactions.triples import derive_substance_concept
from extract.mining.seeds import read_toml


@pytest.mark.parametrize(
    ("tail", "member", "other_drug"),
    [
        ("ACE-inhibitors", "lisinopril", "losartan"),
        ("potassium-sparing diuretics", "spironolactone", "furosemide"),
        ("non-potassium-sparing diuretics", "furosemide", "spironolactone"),
        ("Diuretics", "hydrochlorothiazide", "metformin"),
        ("oral anticoagulants", "apixaban", "aspirin"),
        ("statins", "atorvastatin", "nystatin"),
        ("other CNS depressants", "oxycodone", "naloxone"),
        ("strong inhibitors of CYP 3A4", "clarithromycin", "diltiazem"),
        ("moderate or strong CYP3A inhibitors", "diltiazem", "rifampin"),
        ("combined P-gp and strong CYP3A4 inhibitors", "ketoconazole", "amiodarone"),
        ("CYP3A inhibitors", "diltiazem", "cimetidine"),
        ("enzyme-inducing AEDs", "carbamazepine", "levetiracetam"),
        ("nonselective beta-blockers", "propranolol", "metoprolol"),
        ("beta-blockers", "carvedilol", "stanozolol"),
        ("H2 blockers", "famotidine", "azacitidine"),
        ("CNS depressants", "alcohol", "polyvinyl alcohol"),
        ("drugs metabolized by CYP2D6", "metoprolol", "warfarin"),
    ],
)
def test_class_matches_its_members_only(tail, member, other_drug):
    assert match_class(derive_substance_concept(tail), list_class_keys([member]))
    assert not match_class(derive_substance_concept(tail), list_class_keys([other_drug]))


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("voriconzaole", "voriconazole"),
        ("Propanolol", "propranolol"),
        ("andisoniazid", "isoniazid"),
        ("salicyclates", "salicylate"),
        ("aluminum hydroxides", "aluminum hydroxide"),
        ("alcoholic drinks", "alcohol"),
        ("St. John's wort", "st. john's wort"),
        ("norfluoxetine", "norfluoxetine"),
        ("anti-emetics", "anti emetics"),
    ],
)
def test_concept_corrects_a_misspelling_but_not_another_word(tail, expected):
    assert derive_substance_concept(tail) == expected


def test_linked_class_is_followed_to_broader_classes():
    keys = list_class_keys(["zorbetin"], ["Loop Diuretic", "Xanthine Oxidase Inhibitor"])
    assert match_class("antihypertensive", keys)
    assert match_class("xanthine oxidase inhibitor", keys)


def test_each_class_name_resolves_to_its_class():
    # A triple's concept is a class's name, which the query matches again.
    names = list(read_toml("drug-classes.toml")["classes"])
    assert list(map(find_class_name, names)) == names
