import csv
import io
import json
from pathlib import Path

import pytest

from pipeline.errors import InputError
from pipeline.query.show.product import get_product
from pipeline.stages.extract import extract_labels
from pipeline.stages.link import link_references
from pipeline.storage.manifests import INVENTED_NOTICE
from pipeline.storage.text_triples import open_text_triples
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_part,
    build_product,
    build_quantity,
    build_section,
    write_files,
)
from tests.pipeline.query.find.label_builders import (
    ENDED_MARKETING_XML,
    LACTOSE_XML,
    PEG_XML,
    build_bottle,
    build_paragraph,
)

FORMAT_1_DIRECTORY = Path(__file__).parents[3] / "formats/1"
ACTIVE_XML = build_ingredient("TESTOLINE", "T0", "ACTIB", build_quantity(500, "mg"))
TABLE_XML = """<table>
    <tr><th>Reaction</th><th>Testol</th><th>Placebo</th></tr>
    <tr><td>Nausea</td><td/><td>3%</td></tr>
    <tr><td>Headache</td><td>12%</td><td>4%</td></tr>
</table>"""
SECTIONS_XML = (
    build_paragraph("It can cause [bold]acidosis[/bold].&#x9b;", "34066-1", "WARNING: ACIDOSIS")
    + build_section(TABLE_XML, "34084-4", "6 ADVERSE REACTIONS")
    + build_section(
        "<paragraph>Be careful.</paragraph>",
        "42232-9",
        "PRECAUTIONS",
        build_paragraph("Avoid it in the third trimester.", "42229-5", "Pregnancy")
        + build_paragraph("It lowers sodium.", "42229-5", "5.1 Hyponatremia")
        + build_paragraph("It causes rash.", "42229-5", "5.10 Skin"),
    )
)
INLINE_HEADINGS_XML = build_section(
    "<paragraph>WARNING: LACTIC ACIDOSIS Cases have been fatal.</paragraph>"
    "<paragraph>Stop the drug.</paragraph>"
    "<paragraph>Nursing Mothers: It is in milk.</paragraph>",
    "34071-1",
    "WARNINGS",
) + build_paragraph("Do not nurse.", "77290-5")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("show")
    packages = build_bottle("1234-5678-01") + build_bottle("1234-5678-02", ENDED_MARKETING_XML)
    parts = build_part("Vial", "INJECTION", ACTIVE_XML) + build_part("Swab", "SWAB", PEG_XML)
    labels = {
        "set-a": (
            build_product("Testol", inner_xml=ACTIVE_XML + LACTOSE_XML + packages)
            + build_product("Testol Kit", "1234-0002", "KIT", parts),
            SECTIONS_XML,
        ),
        "set-b": (
            build_product("=Twin", "12345-678", inner_xml=build_bottle("12345-678-01")),
            INLINE_HEADINGS_XML,
        ),
        "set-c": (build_product("First", "5555-0001", inner_xml=PEG_XML), SECTIONS_XML),
        "set-d": (build_product("Second", "5555-0001", inner_xml=LACTOSE_XML), ""),
    }
    files = {f"{set_id}.xml": build_label(*parts, set_id) for set_id, parts in labels.items()}
    extract_labels([write_files(directory / "labels", files)], directory / "tables", 1)
    return directory / "tables"


def read_texts(tables, identifier, section):
    return [row["text"] for row in get_product(tables, identifier, section=section).rows]


def test_product_has_ingredients_packages_and_sections(tables):
    (row,) = get_product(tables, "01234567802").rows
    assert [(item["role"], item["name"], item["strength"]) for item in row["ingredients"]] == [
        ("active", "TESTOLINE", "500 mg"),
        ("inactive", "LACTOSE MONOHYDRATE", None),
    ]
    assert [(item["ndc"], item["description"]) for item in row["packages"]] == [
        ("1234-5678-01", "30 in BOTTLE"),
        ("1234-5678-02", "30 in BOTTLE"),
    ]
    assert not row["marketed"] and "package 1234-5678-02" in row["note"]
    topics = [section["topic"] for section in row["sections"]]
    assert topics == ["boxed warning", "adverse reactions", "precautions", "pregnancy"]
    assert row["uses"] is None


def test_set_id_gives_every_product_and_kit_parts_keep_their_ingredients(tables):
    _, kit = get_product(tables, " SET-A").rows
    assert kit["ingredients"] == []
    names_by_part = {part["name"]: [item["name"] for item in part["ingredients"]] for part in kit["parts"]}
    assert names_by_part == {"Vial": ["TESTOLINE"], "Swab": ["POLYETHYLENE GLYCOL 400"]}


def test_ndc_in_several_labels_shows_each(tables):
    result = get_product(tables, "5555-0001", section="boxed warning")
    assert {product["name"] for product in result.products} == {"First", "Second"}
    assert "is in 2 labels" in result.summary and 'set-d has no section "boxed warning"' in result.summary


@pytest.mark.parametrize(
    ("identifier", "options", "message"),
    [
        ("1234567801", {}, r"ambiguous.*1234-5678-01 \(Testol\).*12345-678-01"),
        ("9999-9999", {}, "is not in the tables"),
        ("' OR 1=1 --\udcff", {}, "is not an NDC"),
        ("00000000-0000-0000-0000-000000000000", {}, "No label or product"),
        ("set-a", {"section": "pregnacy"}, 'Did you mean "pregnancy"'),
        ("set-a", {"section": ">"}, "There is no section"),
        ("set-a", {"section": "\N{TRADE MARK SIGN}"}, "There is no section"),
        ("set-a", {"section": ""}, "There is no section"),
        ("set-a", {"text_triples": "absent.parquet"}, "pipeline mine"),
    ],
)
def test_invalid_request_is_refused(tables, identifier, options, message):
    with pytest.raises(InputError, match=message):
        get_product(tables, identifier, **options)


@pytest.mark.parametrize(
    ("set_id", "section", "expected_texts"),
    [
        ("set-a", "pregnancy", ["Avoid it in the third trimester."]),
        (
            "set-a",
            "precautions",
            ["Be careful.", "Avoid it in the third trimester.", "It lowers sodium.", "It causes rash."],
        ),
        ("set-a", "5.1", ["It lowers sodium."]),
        ("set-a", "hyponatremia", ["It lowers sodium."]),
        ("set-a", "overdose", []),
        ("set-b", "boxed warning", ["WARNING: LACTIC ACIDOSIS Cases have been fatal.", "Stop the drug."]),
        ("set-b", "breastfeeding", ["Nursing Mothers: It is in milk.", "Do not nurse."]),
    ],
)
def test_section_is_selected_by_topic_title_or_inline_heading(tables, set_id, section, expected_texts):
    assert read_texts(tables, set_id, section) == expected_texts


def test_command_prints_product_as_table_csv_and_json(tables, command):
    arguments = ("show", "12345-678", "--tables", tables, "--format")
    assert "Inactive       Unknown" in command(*arguments, "table").stdout
    (csv_row,) = csv.DictReader(io.StringIO(command(*arguments, "csv").stdout))
    assert csv_row["name"] == "'=Twin" and csv_row["packages"] == "12345-678-01  30 in BOTTLE"
    assert json.loads(command(*arguments, "json").stdout) == get_product(tables, "12345-678").rows


def test_command_prints_label_text_as_text_and_aligns_tables(tables, command):
    arguments = ("show", "1234-5678", "--tables", tables, "--section")
    assert "It can cause [bold]acidosis[/bold].\n" in command(*arguments, "black box").stdout
    lines = command(*arguments, "side effects").stdout.splitlines()
    assert lines[-3:-1] == ["Nausea            3%", "Headache  12%     4%"]
    rows = csv.DictReader(io.StringIO(command(*arguments, "pregnancy", "--format", "csv").stdout))
    assert [(row["topic"], row["text"]) for row in rows] == [
        ("pregnancy", "Avoid it in the third trimester.")
    ]


def test_format_1_gives_mined_uses_and_sections():
    tables, triples_path = FORMAT_1_DIRECTORY / "tables", FORMAT_1_DIRECTORY / "text-triples.parquet"
    with open_text_triples(triples_path).open_connection() as connection:
        query = (
            "SELECT set_id, concept FROM text_triples WHERE relation = 'used_to_treat' ORDER BY score DESC"
        )
        set_id, concept = connection.execute(query).fetchone()
    result = get_product(tables, set_id, text_triples=triples_path)
    assert concept in [use["concept"] for row in result.rows for use in row["uses"]]
    assert INVENTED_NOTICE in result.summary and result.rows[0]["invented"]
    assert "format 1 omit" in get_product(tables, set_id, section="changes").summary
    assert "indications and usage" in {
        row["topic"] for row in get_product(tables, set_id, section="uses").rows
    }


def test_real_product_has_its_links(shared_directory, real_tables, tmp_path, command):
    link_references(real_tables, shared_directory / "reference", tmp_path / "links")
    text = command("show", "50090-0481", "--tables", real_tables, "--links", tmp_path / "links").stdout
    assert "Nonsteroidal Anti-inflammatory Drug [EPC]" in text and "AB in the Orange Book" in text
    assert "198014 naproxen 500 MG Oral Tablet (mapped for version 24)" in text
    assert 'orange; capsule; 16 mm; scored into 2; imprint "G;32;500"' in text
