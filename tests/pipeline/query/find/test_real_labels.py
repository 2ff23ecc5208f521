"""`find` on the real labels."""

import csv
from collections import Counter
from datetime import date
from functools import cache

import pytest

from pipeline.stages.find import find_products
from tests.pipeline.query.find.label_builders import find_names, find_values

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def set_ids(shared_directory):
    with (shared_directory / "expected" / "label_index.tsv").open() as index_file:
        return {row["file"]: row["set_id"].lower() for row in csv.DictReader(index_file, delimiter="\t")}


@cache
def check_all_products(tables, substance):
    return find_products(tables, check=substance, all=True, label_type="all").rows


@pytest.mark.parametrize(
    ("file_stem", "substance", "expected_status"),
    [
        ("2b9c24e25536b598", "lactose", "mentioned"),
        ("7baa82d7f8f00b90", "peg", "mentioned"),
        ("d55d1ed029c0b0df", "peg", "mentioned"),
        ("0bcf7ca78efdd7c8", "latex", "mentioned"),
        ("9b85a69c61594540", "peg", "mentioned"),
        ("685ef1c1ec3e509e", "peg", "related"),
        ("360f3c008fd664e3", "soy", "listed"),
        ("1c2ffb78501ee853", "tartrazine", "listed"),
        ("c43a8c42d77977d1", "gluten", "related"),
        ("e6450dd385167381", "peg", "mentioned"),
        ("c50060ff3fe4a52f", "soy", "unknown"),
        ("598b3b1f81c64706", "sesame", "unknown"),
    ],
)
def test_indirect_ingredient_is_never_not_listed(real_tables, set_ids, file_stem, substance, expected_status):
    rows = check_all_products(real_tables, substance)
    statuses = {row["status"] for row in rows if row["set_id"] == set_ids[file_stem]}
    assert expected_status in statuses
    assert "not_listed" not in statuses


@pytest.mark.parametrize(
    ("name", "substance"), [("furosemide", "alcohol"), ("levetiracetam", "lactose"), ("metformin", "gelatin")]
)
def test_solubility_and_negation_exclude_few_products(real_tables, name, substance):
    counts = Counter(find_values(real_tables, "status", name, check=substance))
    assert counts["not_listed"] > 0.75 * counts.total()


def test_form_includes_subtypes(real_tables):
    counts = Counter(find_values(real_tables, "form", "ibuprofen", form="tablet"))
    assert 0 < counts["TABLET"] < counts.total() / 2


def test_replaced_label_requires_all(real_tables):
    (current_set_id,) = find_values(real_tables, "set_id", "33342-141")
    assert set(find_values(real_tables, "replaced_by", "33342-141", all=True)) == {None, current_set_id}


def test_animal_drugs_require_label_type(real_tables):
    result = find_products(real_tables, "meloxicam", form="injection")
    assert not result.rows
    assert "1 animal product" in str(result)
    assert find_names(real_tables, "meloxicam", form="injection", label_type="animal") == ["Loxicom"]
    strengths = find_values(real_tables, "strength", "furosemide", form="injection", without="benzyl alcohol")
    assert "10 mg/mL" in strengths
    assert "50 mg/mL" not in strengths


def test_marketed_flag_depends_on_marketing_dates(real_tables):
    assert find_values(real_tables, "marketed", "43485-104") == [date.today() <= date(2028, 6, 30)]
    assert find_values(real_tables, "marketed", "0280-6010") == [True]
    assert find_values(real_tables, "marketed", "0280-6010-08") == [False]


def test_citalopram_excludes_escitalopram(real_tables):
    assert find_names(real_tables, "citalopram") == ["Citalopram"]


@pytest.mark.parametrize(
    ("name", "equivalent_name"),
    [
        ("metformin hcl", "metformin hydrochloride"),
        ("amoxicillin/clavulanate", "clavulanate and amoxicillin"),
        ("children's advil", "advil childrens"),
        ("naproxen na", "naproxen sodium"),
        ("metformin er", "metformin extended-release"),
    ],
)
def test_equivalent_names_match_same_products(real_tables, name, equivalent_name):
    product_ids = find_values(real_tables, "product_id", name)
    assert product_ids
    assert product_ids == find_values(real_tables, "product_id", equivalent_name)


def test_ndc_list_preserves_every_row(real_tables):
    ndcs = ["63187-290-60", "10202-050", "12345-678-90", "0069-3750-66", ""]
    statuses = find_values(real_tables, "status", ndcs=ndcs, check="lactose")
    assert statuses == ["listed", "listed", "not_found", "listed", "not_found"]


def test_each_substance_has_separate_status(real_tables):
    (row,) = find_products(real_tables, "67544-840", check=["lactose", "peg"]).rows
    assert all(finding["status"] != "not_listed" for finding in row["substances"].values())
    assert list(row["substances"]) == ["lactose", "peg"]


def test_strength_converts_units(real_tables):
    assert set(find_values(real_tables, "strength", "levetiracetam", strength="0.75 g")) == {"750 mg"}


def test_imprint_identifies_tablet(real_tables):
    rows = find_products(real_tables, imprint="IP 465", color="white").rows
    assert {row["generic_name"].lower() for row in rows} == {"ibuprofen"}
    assert ("53746-465", "600 mg") in {(row["ndc"], row["strength"]) for row in rows}


def test_brand_summary_names_its_active(real_tables):
    assert "pipeline find levetiracetam" in str(find_products(real_tables, "Keppra"))


def test_alternatives_exclude_extended_release_with_the_form_tablet(real_tables):
    rows = find_products(real_tables, alternatives_to="0087-6060", without="lactose").rows
    assert {row["form"] for row in rows} == {"TABLET", "TABLET, COATED", "TABLET, FILM COATED"}
    assert {row["strength"] for row in rows} == {"500 mg"}
    assert {row["ndc"] for row in rows}.isdisjoint({"71610-613", "62207-491"})
