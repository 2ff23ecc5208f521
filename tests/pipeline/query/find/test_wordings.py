"""Run `find` on each row of `wordings.tsv`, in a separate label, from extraction to status.

The rows are invented and model-labelled. `section` is a key of `SECTION_CODES`, or `list` for an ingredient's
name. In `text`, " | " starts a list item and `<br/>` is a line break.
"""

import csv
from html import escape
from pathlib import Path

import pytest

from pipeline.query.database import open_database
from pipeline.query.find.screening import ProductScreener
from pipeline.stages.extract import extract_labels
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_product,
    build_section,
    write_files,
)
from tests.pipeline.query.find.label_builders import build_drug_spec, extract_drug_tables, find_values

SECTION_CODES = {
    "description": "34089-3",
    "inactives": "51727-6",
    "contraindications": "34070-3",
    "warnings": "43685-7",
    "supply": "34069-5",
    "leaflet": "42230-3",
    "carton": "51945-4",
    "pharmacology": "34090-1",
    "interactions": "34073-7",
    "reactions": "34084-4",
}
ACTIVE_INGREDIENTS = ("NEOMYCIN", "CAFFEINE", "SALICYLIC ACID")
TSV_LINES = Path(__file__).with_name("wordings.tsv").read_text(encoding="utf-8").splitlines()
WORDING_CASES = list(csv.DictReader(TSV_LINES, delimiter="\t"))


def build_wording_label(index, wording):
    ingredients, sections = build_ingredient("TALC", "7SEV7J4R1U"), ""
    text = escape(wording["text"]).replace(escape("<br/>"), "<br/>")
    if wording["section"] == "list":
        ingredients += build_ingredient(text)
    else:
        paragraph, *items = text.split(" | ")
        items_xml = "".join(f"<item>{item}</item>" for item in items)
        sections = build_section(
            f"<paragraph>{paragraph}</paragraph><list>{items_xml}</list>", SECTION_CODES[wording["section"]]
        )
    return build_label(
        build_product("Testol", f"10000-{index:04}", "SOLUTION", ingredients), sections, f"set-{index}"
    )


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wordings")
    files = {
        f"{index}.xml": build_wording_label(index, wording) for index, wording in enumerate(WORDING_CASES)
    }
    files["drug.xml"] = build_label(
        build_product(inner_xml=build_ingredient("ASPIRIN", "R16CO5Y76E", "ACTIB"))
    )
    other_ingredients = [build_ingredient(name, "", "ACTIB") for name in ACTIVE_INGREDIENTS]
    other_ingredients += map(build_ingredient, ["BENZOIC ACID", "STEARIC ACID", "CITRIC ACID"])
    files["other.xml"] = build_label(build_product(inner_xml="".join(other_ingredients)), "", "set-other")
    extract_labels([write_files(directory / "labels", files)], directory / "tables", 1)
    product_ids = [f"set-{index}:10000-{index:04}" for index in range(len(WORDING_CASES))]
    with open_database(directory / "tables") as database:
        screener = ProductScreener(database, None, set(product_ids))
        requests = {wording["request"] for wording in WORDING_CASES}
        flagged_product_ids = {
            request: set().union(*map(screener.screen_products, screener.parse_request(request)))
            for request in requests
        }
    return [
        "held" if product_id in flagged_product_ids[wording["request"]] else "cleared"
        for product_id, wording in zip(product_ids, WORDING_CASES, strict=True)
    ]


@pytest.mark.parametrize("expected_outcome", ["held", "cleared"])
def test_wordings_have_the_expected_outcome(outcomes, expected_outcome):
    mismatches = [
        f"{wording['request']}: {wording['text']}"
        for wording, outcome in zip(WORDING_CASES, outcomes, strict=True)
        if wording["expected"] == expected_outcome != outcome
    ]
    assert not mismatches, "\n".join(mismatches)


@pytest.mark.parametrize(
    "header", ["<th>Presentation</th><th>Latex free</th>", "<th>Latex-free</th><th>Form</th>"]
)
def test_negation_in_a_table_header_is_a_mention(tmp_path, header):
    table = f"<table><tbody><tr>{header}</tr><tr><td>Syringe</td><td>No</td></tr></tbody></table>"
    tables = extract_drug_tables(tmp_path, {"Testol": build_drug_spec(prose=build_section(table, "34069-5"))})
    assert find_values(tables, "status", check="latex") == ["mentioned"]


@pytest.mark.parametrize("header", ["FD&amp;C Red No.", "FD&amp;C Red", "Red #"])
def test_dye_whose_number_is_in_another_table_cell_is_related(tmp_path, header):
    rows = f"<tr><th>Strength</th><th>{header}</th></tr><tr><td>10 mg</td><td>40</td></tr>"
    prose = build_section(f"<table><tbody>{rows}</tbody></table>", "34089-3")
    tables = extract_drug_tables(tmp_path, {"Testol": build_drug_spec(prose=prose)})
    assert find_values(tables, "status", check="red 40") == ["related"]
    assert find_values(tables, "status", check="blue 1") == ["not_listed"]
