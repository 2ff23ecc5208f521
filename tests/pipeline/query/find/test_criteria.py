"""Selecting products by strength, appearance, labeler, class, synonym and prose."""

import csv
import io
from pathlib import Path

import pytest

from pipeline.errors import InputError
from pipeline.stages.find import find_products
from pipeline.stages.link import link_references
from pipeline.storage.text_triples import open_text_triples
from tests.extract.reference.file_builders import REFERENCE_FILES, build_class_document, join_lines
from tests.extract.spl.builders import build_ingredient, build_quantity, build_zip, write_files
from tests.extract.spl.test_products import build_characteristic
from tests.pipeline.query.find.label_builders import (
    INERT_INGREDIENTS_XML,
    LACTOSE_XML,
    build_active_ingredient,
    build_drug_spec,
    build_paragraph,
    extract_drug_tables,
    find_names,
)

FORMAT_1_DIRECTORY = Path(__file__).parents[3] / "formats" / "1"
UNII_NAMES = join_lines(
    "Name\tTYPE\tUNII\tDisplay Name",
    "PROBOL [INN]\tcn\tTESTOL0001\tTESTOL ANHYDROUS",
    "TESTA\tcn\tTESTOL0001\tTESTOL ANHYDROUS",
    "TESTOL ANHYDROUS-ABCD\tof\tTESTOL0001\tTESTOL ANHYDROUS",
    "DUO\tcn\tBETAMIN001\tBETAMIN",
    "SOLO\tbn\tTESTOL0001\tTESTOL ANHYDROUS",
    "TRIO\tbn\tBETAMIN001\tBETAMIN",
    "TRIO COMPONENT BETAMIN\tbn\tBETAMIN001\tBETAMIN",
    "TRIO COMPONENT GAMMAZOLE\tbn\tGAMMAZOLE1\tGAMMAZOLE",
    "TRIO COMPONENT TESTOL\tbn\tTESTOL0001\tTESTOL ANHYDROUS",
    "STEATITE POWDER\tcn\t7SEV7J4R1U\tTALC",
)


def build_testol(*amount):
    return build_ingredient("TESTOL", "TESTOL0001", "ACTIB", build_quantity(*amount)) + INERT_INGREDIENTS_XML


def build_appearance(imprint, shape, *colors):
    values = [("SPLSHAPE", shape), *(("SPLCOLOR", color) for color in colors)]
    return build_characteristic("SPLIMPRINT", f"<value>{imprint}</value>") + "".join(
        build_characteristic(code, f'<value code="{name}" displayName="{name}"/>') for code, name in values
    )


DRUG_SPECS = {
    "Testa": build_drug_spec(
        build_testol(750, "mg") + LACTOSE_XML,
        build_paragraph("Swallow whole. Do not crush the tablets.", "34068-7", "Dosage"),
        marketing_xml=build_appearance("IP;465", "OVAL", "WHITE"),
        labeler="Dr. Reed's Laboratories",
    ),
    "Testol": build_drug_spec(
        build_testol(0.75, "g"),
        build_paragraph("Do not crush.", "34071-1", "Warnings"),
        marketing_xml=build_appearance("IP465;750", "CAPSULE", "gray", "white"),
    ),
    "Testol Syrup": build_drug_spec(build_testol(100, "mg", 5, "mL"), form="SYRUP"),
    "Duo": build_drug_spec(
        build_testol(100, "mg") + build_active_ingredient("BETAMIN", build_quantity(5, "mg"))
    ),
    "Betamin": build_drug_spec(
        build_active_ingredient("BETAMIN", build_quantity(50, "ug")) + INERT_INGREDIENTS_XML
    ),
}
TESTOL_NAMES = ["Duo", "Testa", "Testol", "Testol Syrup"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return extract_drug_tables(tmp_path_factory.mktemp("criteria"), DRUG_SPECS)


@pytest.fixture(scope="module")
def links(tables):
    files = {name: content for name, content in REFERENCE_FILES.items() if "class" in name}
    reference = write_files(tables.parent / "reference", files | {"UNII_Names.txt": UNII_NAMES})
    link_references(tables, reference, tables.parent / "links")
    return tables.parent / "links"


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [
        ({"strength": "0.75 g"}, ["Testa", "Testol"]),
        ({"strength": "20 mg/mL"}, ["Testol Syrup"]),
        ({"strength": "5/100 mg"}, ["Duo"]),
        ({"strength": "5/5 mg"}, []),
        ({"strength": 100}, ["Duo", "Testol Syrup"]),
        ({"name": "betamin 0.05 mg"}, ["Betamin"]),
        ({"imprint": "465-ip", "color": "White"}, ["Testa"]),
        ({"imprint": "IP 465", "shape": "oblong"}, ["Testol"]),
        ({"color": ["off-white", "grey"]}, ["Testol"]),
        ({"labeler": "dr reeds lab"}, ["Testa"]),
        ({"text": "do not crush", "section": "dosage"}, ["Testa"]),
        ({"class_": "loop diuretics"}, TESTOL_NAMES),
        ({"name": "probol"}, TESTOL_NAMES),
        ({"name": "probol/betamin 0.1 g"}, ["Duo"]),
        ({"name": "testa"}, ["Testa"]),
        ({"name": "testol anhydrous-abcd"}, []),
        ({"name": "trio"}, []),
        ({"without": "testa"}, ["Betamin"]),
        ({"without": "duo"}, []),
        ({"without": "trio"}, []),
        ({"with_": "probol, steatite powder"}, TESTOL_NAMES),
        ({"class_": "diuretic", "strength": "750mg", "text": "crush", "without": "lactose"}, ["Testol"]),
    ],
)
def test_criteria_select_products(tables, links, options, expected_names):
    assert find_names(tables, links=links, **options) == expected_names


@pytest.mark.parametrize(
    ("options", "expected_line"),
    [
        ({"name": "Testa"}, 'Active in "Testa": testol. For its other products: pipeline find testol'),
        ({"name": "probol"}, '"probol" is a name of testol anhydrous (UNII TESTOL0001).'),
        ({"text": "crush", "section": "dosage"}, "omit --section to search those too"),
        ({"name": "Trio"}, 'Active in "Trio": betamin and gammazole and testol.'),
        ({"check": "Trio"}, "--check gammazole (Trio has gammazole, UNII GAMMAZOLE1)"),
        ({"imprint": "IP 465", "name": "duo"}, "Other products have it"),
        ({"strength": "100 mg"}, 'Not counted: concentrations, "100 mg/5 mL".'),
        ({"name": "betamin", "strength": "7 mg"}, '"50 mcg"'),
        ({"imprint": "IP 465"}, 'Not counted: imprints with more marks, "IP465;750".'),
    ],
)
def test_summary_explains_selection(tables, links, options, expected_line):
    assert expected_line in str(find_products(tables, links=links, **options))


def test_class_includes_its_subclasses_but_not_its_negation(tables, tmp_path):
    class_names = [
        "Channel Blocker",
        "Slow Channel Blocker",
        "Non-Channel Blocker",
        "Channel Blocker Antidote",
    ]
    classes = {f"N{index}": f"{name} [EPC]" for index, name in enumerate(class_names)}
    document = build_class_document("a", 1, "TESTOL0001", "TESTOL", classes)
    archive = build_zip({"0.zip": build_zip({"index.xml": document})})
    reference = write_files(tmp_path / "reference", {"pharmacologic_class_indexing_spl_files.zip": archive})
    link_references(tables, reference, tmp_path / "links")
    rows = find_products(tables, class_="channel blockers", links=tmp_path / "links").rows
    assert {row["class"] for row in rows} == {"Channel Blocker; Slow Channel Blocker"}


def test_generic_name_has_no_brand_line(tables):
    assert str(find_products(tables, "testol")) == "Showing 4 of 4 matching products."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strength": "5 mgg"}, 'Did you mean "mg"'),
        ({"color": "whit"}, 'Did you mean "white"'),
        ({"shape": "'; DROP TABLE parts; --"}, "No product has the shape"),
        ({"labeler": "acne"}, 'Did you mean "Acme"'),
        ({"imprint": ";"}, "no letter or digit"),
        ({"class_": "lop diuretic"}, 'Did you mean "Loop Diuretic"'),
        ({"class_": "diuretic", "links": None}, "pipeline link"),
        ({"causes": "nausea"}, "pipeline mine"),
        ({"without": "solo"}, '"solo" is a brand, which can have other ingredients than testol'),
        ({"section": "dosage"}, "Pass --text"),
        ({"without": "probol", "links": None}, "is no group"),
    ],
)
def test_invalid_criterion_is_rejected(tables, links, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        find_products(tables, **{"links": links} | options)


def test_output_has_criterion_columns(tables, command):
    arguments = ["find", "--tables", tables, "--imprint", "750", "--text", "crush"]
    (row,) = csv.DictReader(io.StringIO(command(*arguments, "--format", "csv").stdout))
    assert (row["imprint"], row["color"], row["evidence"]) == ("IP465;750", "gray, white", "Do not crush.")
    assert "more marks" in row["note"]
    assert 'Warnings: "Do not crush."' in command(*arguments).stdout


def test_list_column_does_not_replace_criterion_column(tables, command):
    Path("stock.csv").write_text("ndc,imprint\n10000-000,worn\n")
    assert "imprint: worn" in command("find", "--tables", tables, "--ndcs", "stock.csv").stdout
    (row,) = find_products(tables, ndcs="stock.csv", color="white").rows
    assert (row["input_imprint"], row["imprint"]) == ("worn", "IP;465")


@pytest.mark.parametrize(("option", "relation"), [("causes", "side_effects"), ("treats", "used_to_treat")])
def test_effect_selects_products_of_format_1(option, relation):
    path = FORMAT_1_DIRECTORY / "text-triples.parquet"
    with open_text_triples(path).open_connection() as connection:
        query = (
            "SELECT concept, set_id, head FROM text_triples WHERE relation = ? ORDER BY score DESC, 1, 2, 3"
        )
        concept, set_id, name = connection.execute(query, [relation]).fetchone()
    rows = find_products(FORMAT_1_DIRECTORY / "tables", text_triples=path, all=True, **{option: concept}).rows
    assert (set_id, name) in {(row["set_id"], row["name"]) for row in rows}
    assert all(row["evidence"] and row["evidence"] == row[f"{option}_evidence"] for row in rows)
