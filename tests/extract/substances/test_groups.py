import re

import duckdb
import pytest

from extract.substances.group_schema import find_schema_error
from extract.substances.groups import (
    UNII_MATCHES_PATH,
    GroupsFileError,
    read_builtin_definitions,
    read_groups,
)
from extract.substances.ingredients import ListedIngredient, classify_ingredients
from extract.substances.status import build_passage_prefilter
from extract.substances.substance import Status
from tests.extract.substances.unii_audit import build_match_lines

GROUPS_BY_NAME = {group.name: group for group in read_groups()}


def classify_ingredient(group, name, unii=""):
    statuses = classify_ingredients(group, [ListedIngredient(name, unii)])
    return min(statuses.values(), default=Status.not_listed).name


@pytest.mark.parametrize(
    ("group", "name", "expected_status"),
    [
        ("peg", "POLYETHYLENE GLYCOL 3350", "listed"),
        ("peg", "PEGINTERFERON BETA-1A", "related"),
        ("peg", "CERTOLIZUMAB PEGOL", "related"),
        ("peg", "POLYOXYL 35 CASTOR OIL", "related"),
        ("peg", "POLOXAMER 407", "related"),
        ("peg", "CETEARETH-20", "related"),
        ("peg", "PROPYLENE GLYCOL", "not_listed"),
        ("peg", "POLYPROPYLENE GLYCOL", "not_listed"),
        ("gelatin", "GELATIN TYPE B BOVINE (160 BLOOM)", "listed"),
        ("gelatin", "STARCH, PREGELATINIZED CORN", "not_listed"),
        ("alcohol", "SD ALCOHOL 40-B", "listed"),
        ("alcohol", "POLYVINYL ALCOHOL, UNSPECIFIED", "not_listed"),
        ("alcohol", "PHENYLETHYL ALCOHOL", "not_listed"),
        ("alcohol", "PHENOXYETHANOL", "not_listed"),
        ("soy", "LECITHIN, SOYBEAN", "listed"),
        ("soy", "LECITHIN", "related"),
        ("soy", "LECITHIN, SUNFLOWER", "not_listed"),
        ("gluten", "STARCH, WHEAT", "listed"),
        ("gluten", "STARCH", "related"),
        ("gluten", "SODIUM STARCH GLYCOLATE TYPE A", "related"),
        ("gluten", "SODIUM STARCH GLYCOLATE TYPE A POTATO", "not_listed"),
        ("gluten", "BUCKWHEAT", "not_listed"),
        ("milk", "LACTOSE MONOHYDRATE", "related"),
        ("milk", "SODIUM CASEINATE", "listed"),
        ("milk", "MILK THISTLE", "not_listed"),
        ("lactose", "LACTIC ACID", "not_listed"),
        ("lactose", "SODIUM LACTATE", "not_listed"),
        ("sulfite", "SODIUM BISULFITE", "listed"),
        ("sulfite", "SODIUM LAURYL SULFATE", "not_listed"),
        ("paraben", "METHYL P-HYDROXYBENZOATE", "listed"),
        ("yellow 5", "FD&C YELLOW NO. 5 ALUMINUM LAKE", "listed"),
        ("yellow 5", "FD&C YELLOW NO. 6", "not_listed"),
        ("blue 1", "FD&C BLUE #10", "not_listed"),
        ("dye", "CARMINE", "listed"),
        ("shellac", "PHARMACEUTICAL GLAZE", "listed"),
        ("paraben", "NIPASEPT", "listed"),
        ("paraben", "METHYL SALICYLATE", "not_listed"),
        ("corn", "ICODEXTRIN", "related"),
        ("carmine", "PROTORTONIA CACTI", "listed"),
        ("peg", "CETOLETH-22", "related"),
        ("red 4", "PONCEAU 4R", "not_listed"),
        ("dye", "PONCEAU 4R", "listed"),
        ("dye", "CI 12490", "listed"),
        ("dye", "AMARANTH", "related"),
        ("blue 2", "INDIGOTINDISULFONATE SODIUM", "listed"),
        ("egg", "INFLUENZA A VIRUS A/VICTORIA/4897/2022 IVR-238 (H1N1) ANTIGEN", "related"),
        ("sulfite", "EPINEPHRINE", "not_listed"),
        ("mint", "SPEARMINT", "listed"),
        ("iron", "FERRIC OXIDE RED", "related"),
        ("carbohydrate", "MALTITOL", "listed"),
        ("carbohydrate", "GALACTOSE", "listed"),
        ("carbohydrate", "CELLULOSE, MICROCRYSTALLINE", "not_listed"),
        ("pork", "GELATIN", "related"),
        ("pork", "GELATIN, PORCINE", "listed"),
        ("pork", "GELATIN TYPE B BOVINE (160 BLOOM)", "not_listed"),
        ("pork", "HEPARIN SODIUM", "related"),
        ("alpha-gal", "MAGNESIUM STEARATE", "related"),
        ("alpha-gal", "LACTOSE MONOHYDRATE", "listed"),
        ("alpha-gal", "SHELLAC", "not_listed"),
        ("animal-derived", "SHELLAC", "listed"),
        ("animal-derived", "GLYCERIN", "related"),
        ("animal-derived", "TALC", "not_listed"),
    ],
)
def test_ingredient_is_classified_by_name(group, name, expected_status):
    assert classify_ingredient(GROUPS_BY_NAME[group], name) == expected_status


def test_names_with_one_unii_share_a_status():
    ingredients = [ListedIngredient("SESAME SEED", "AAAAAAAAAA"), ListedIngredient("SIMSIM", "AAAAAAAAAA")]
    assert classify_ingredients(GROUPS_BY_NAME["sesame"], ingredients) == dict.fromkeys(
        ingredients, Status.listed
    )


def test_ingredient_is_classified_by_unii():
    assert classify_ingredient(GROUPS_BY_NAME["yellow 6"], "KI5", "H77VEI93A8") == "listed"
    assert classify_ingredient(GROUPS_BY_NAME["dye"], "AKA102", "Z525CBK9PG") == "related"


@pytest.mark.slow
def test_groups_cover_every_name_in_the_unii_list(shared_directory):
    expected_lines = build_match_lines(shared_directory / "reference" / "UNIIs.zip")
    assert set(UNII_MATCHES_PATH.read_text(encoding="utf-8").splitlines()) == set(expected_lines)


@pytest.mark.parametrize("group", GROUPS_BY_NAME.values(), ids=GROUPS_BY_NAME)
def test_prefilter_matches_every_term(group):
    texts = []
    for term in group.term_index.terms:
        spelling = re.sub("[*~]", "", term.spelling).replace("?", "0")
        for text in (spelling, f"it contains{spelling}", f"a ({spelling.replace(' ', chr(10))})"):
            assert any(term.find_spans(text)), text
            texts.append(text.upper())
    query = "SELECT text FROM unnest($texts) AS texts(text) WHERE NOT regexp_matches(text, $pattern)"
    with duckdb.connect() as connection:
        result = connection.execute(query, {"texts": texts, "pattern": build_passage_prefilter(group)})
        assert result.fetchall() == []


@pytest.mark.parametrize("name", ["gluten", "lactose", "dye"])
def test_prefilter_rejects_single_words_of_phrases(name):
    text = "In Clinic 12, one allergic patient had a disease of protein deficiency."
    parameters = [text, build_passage_prefilter(GROUPS_BY_NAME[name])]
    with duckdb.connect() as connection:
        assert connection.execute("SELECT regexp_matches(?, ?)", parameters).fetchall() == [(False,)]


def test_builtin_groups_match_the_schema():
    assert find_schema_error(read_builtin_definitions()) is None
    assert all(name.islower() for name in GROUPS_BY_NAME)


def test_user_file_adds_groups_and_terms(tmp_path):
    path = tmp_path / "groups.toml"
    path.write_text('[Kiwi]\nnames = ["actinidia"]\n[milk]\nnames = ["quark"]\n')
    groups = {group.name: group for group in read_groups(path)}
    assert classify_ingredient(groups["kiwi"], "ACTINIDIA CHINENSIS WHOLE") == "listed"
    assert (
        classify_ingredient(groups["milk"], "QUARK")
        == classify_ingredient(groups["milk"], "WHEY")
        == "listed"
    )
    assert classify_ingredient(groups["animal-derived"], "QUARK") == "listed"


@pytest.mark.parametrize(
    ("text", "expected_cause"),
    [
        ("[a", "not TOML"),
        ('names = ["a"]', "outside any group"),
        ('[a]\nname = ["a"]', '"name" of .a.: Extra inputs'),
        ('[a]\nnames = "a"', "valid list"),
        ('[a]\nnames = ["*"]', "should match pattern"),
        ('[a]\nsolvent = "yes"', "valid boolean"),
        ('[a]\nabout = "b"', "has no names"),
        ('[a]\nnames = ["a"]\npart_of = "b"', "not a group"),
    ],
)
def test_invalid_groups_file_is_reported_with_its_cause(tmp_path, text, expected_cause):
    (tmp_path / "groups.toml").write_text(text)
    with pytest.raises(GroupsFileError, match=f"groups.toml.*{expected_cause}"):
        read_groups(tmp_path / "groups.toml")
