import csv
import io
import json
from pathlib import Path

import pytest

from pipeline.errors import InputError
from pipeline.query.survey.usage import survey_excipients
from tests.pipeline.query.formulation_labels import (
    HYPROMELLOSE_GRADES,
    build_formulation,
    build_kit,
    write_formulation_tables,
)

TESTOL = ["TESTOL HYDROCHLORIDE"]
COATED_INACTIVES = ["TALC", *HYPROMELLOSE_GRADES[:2]]
PRODUCTS = [
    ("Acme", build_formulation(TESTOL, COATED_INACTIVES, "TABLET, COATED", application="ANDA000001")),
    (
        "Repack",
        build_formulation(
            TESTOL,
            [*COATED_INACTIVES[::-1], "TALC"],
            "TABLET, COATED",
            application="ANDA 1",
            source_ndc="10000-001",
        ),
    ),
    ("Bravo", build_formulation(TESTOL, ["TALC", "STEARIC ACID"], application="NDA000002")),
    (
        "Repack",
        build_formulation(
            ["TESTOL"], ["STEARIC ACID", "CROSPOVIDONE"], application="part343", source_ndc="0777-1234"
        ),
    ),
    ("Acme", build_formulation(TESTOL, [])),
    ("Acme", build_formulation([*TESTOL, "BETAMIN"], ["TALC", "=1+1"])),
    ("Vet", build_formulation(TESTOL, ["MAGNESIUM STEARATE"])),
    ("Acme", build_formulation(["ETHINYL TESTOL"], ["MAGNESIUM STEARATE"])),
    ("Acme", build_kit(build_formulation(["GAMMOL"], ["WATER"], "INJECTION", route=""), "INTRAVENOUS")),
    ("Acme", build_formulation(["DELTOL"], [], "CREAM", "TOPICAL")),
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_formulation_tables(tmp_path_factory.mktemp("survey"), PRODUCTS)


def index_rows(result):
    return {row["excipient_name"]: row for row in result.rows}


def test_repackaged_products_count_as_one_formulation_of_their_source(directory):
    result = survey_excipients(directory / "tables", "testol", "tablet")
    rows = index_rows(result)
    assert {name: row["formulation_count"] for name, row in rows.items()} == {
        "STEARIC ACID": 2,
        "TALC": 2,
        "CROSPOVIDONE": 1,
        "HYPROMELLOSE": 1,
    }
    talc = rows["TALC"]
    assert (talc["share"], talc["product_count"], talc["application_count"]) == (2 / 3, 3, 2)
    assert talc["labelers"] == ["Acme", "Bravo"] and talc["functions"][0] == "glidant"
    assert rows["CROSPOVIDONE"]["labelers"] == ["NDC labeler code 00777"]
    assert [item["name"] for item in talc["used_with"]] == ["HYPROMELLOSE", "STEARIC ACID"]
    assert {grade["name"] for grade in rows["HYPROMELLOSE"]["grades"]} == set(HYPROMELLOSE_GRADES[:2])
    assert "other actives too: 1." in str(result) and "inactives are unknown: 1." in str(result)


@pytest.mark.parametrize(
    ("conditions", "expected_names"),
    [
        ({"active": "testol hcl", "form": "coated tab"}, {"TALC", "HYPROMELLOSE"}),
        ({"active": "testol0002", "form": "oral tablet, coated"}, {"TALC", "HYPROMELLOSE"}),
        ({"active": ["betamin", "testol"]}, {"TALC", "=1+1"}),
        ({"active": "testol and betamin"}, {"TALC", "=1+1"}),
        ({"active": "betamin"}, {"TALC", "=1+1"}),
        ({"active": "testol hcl", "combinations": True}, {"TALC", "HYPROMELLOSE", "STEARIC ACID", "=1+1"}),
        ({"route": "iv"}, {"WATER"}),
    ],
)
def test_conditions_select_products(directory, conditions, expected_names):
    assert index_rows(survey_excipients(directory / "tables", **conditions)).keys() == expected_names


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"active": "testul", "form": "tablet"}, 'the active "testul". Did you mean "TESTOL"'),
        ({"active": "'; DROP TABLE products; --"}, "No product has the active"),
        ({"active": "testol", "form": "tablit"}, 'the form "tablit". Did you mean "TABLET"'),
        ({"route": ""}, 'the route ""'),
        (
            {"active": "gammol", "form": "injection", "route": "oral"},
            'has the active "gammol" together with the route',
        ),
        ({"form": "injection", "route": "oral"}, 'has the form "injection" together with the route "oral".'),
        ({"form": "cream"}, "they are unknown"),
    ],
)
def test_empty_survey_names_the_condition(directory, conditions, message):
    with pytest.raises(InputError) as error:
        survey_excipients(directory / "tables", **conditions)
    assert message in str(error.value)


def test_links_add_synonyms_and_the_largest_amount_for_route_and_form(directory):
    rows = index_rows(survey_excipients(directory / "tables", "probol", links=directory / "links"))
    assert rows["TALC"]["max_amounts"] == ["50 mg per unit (ORAL; TABLET, COATED)"]
    assert rows["HYPROMELLOSE"]["max_amounts"] == [f"9 mg per day (ORAL; TABLET) as {HYPROMELLOSE_GRADES[1]}"]
    assert rows["CROSPOVIDONE"]["max_amounts"] == []


@pytest.mark.parametrize(
    ("source_ndc", "expected"),
    [("10001-001", "Acme"), ("10001-0001-30", "Acme"), ("100010001", "Acme"), ("0000-0000", "Last")],
)
def test_chain_of_repackagers_counts_for_first_source(tmp_path, source_ndc, expected):
    products = [
        ("Acme", build_formulation(TESTOL, ["TALC"])),
        ("Middle", build_formulation(TESTOL, ["TALC"], source_ndc="10000-001")),
        ("Last", build_formulation(TESTOL, ["WATER"], source_ndc=source_ndc)),
    ]
    rows = index_rows(survey_excipients(write_formulation_tables(tmp_path, products) / "tables"))
    assert rows["WATER"]["labelers"] == [expected]


def test_command_prints_each_format(command, directory):
    arguments = ("survey", "--tables", directory / "tables", "--links", directory / "links")
    table = command(*arguments, "--active", "testol").stdout
    assert "66.7%" in table and "Grades: HYPROMELLOSE 2" in table and "Largest approved: 50 mg" in table
    csv_rows = list(csv.DictReader(io.StringIO(command(*arguments, "--format", "csv").stdout)))
    json_rows = json.loads(command(*arguments, "--format", "json").stdout)
    assert list(csv_rows[0]) == list(json_rows[0]) and len(csv_rows) == len(json_rows)
    assert "'=1+1" in {row["excipient_name"] for row in csv_rows}


def test_sample_is_marked_as_invented(command, sample):
    result = command("survey", "--tables", sample / "tables", "--form", "tablet")
    assert "invented" in result.stdout and "invented" in result.stderr


def test_tables_of_format_1_are_surveyed():
    assert survey_excipients(Path(__file__).parents[3] / "formats/1/tables").rows


def test_real_labels_have_the_expected_counts(real_tables):
    rows = survey_excipients(real_tables, "ibuprofen", "tablet, film coated").rows
    assert rows[0]["product_count"] > 200 and rows[0]["formulation_count"] < 40
    hypromellose = index_rows(survey_excipients(real_tables, "metformin", "er tablet"))["HYPROMELLOSE"]
    assert hypromellose["product_count"] >= 174 and len(hypromellose["grades"]) >= 8
    rows = survey_excipients(real_tables).rows
    assert sum(row["product_count"] for row in rows if row["functions"]) > 0.98 * sum(
        row["product_count"] for row in rows
    )
