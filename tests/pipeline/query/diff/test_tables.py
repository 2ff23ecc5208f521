import csv
import io
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.errors import InputError
from pipeline.query.diff.tables import diff_tables
from pipeline.stages.extract import extract_labels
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
    INERT_INGREDIENTS_XML,
    LACTOSE_XML,
    PEG_XML,
    build_bottle,
    build_paragraph,
)

FORMAT_1_TABLES = Path(__file__).parents[3] / "formats/1/tables"
KIT_PARTS = [build_part("Vial", "INJECTION", PEG_XML), build_part("Swab", "SWAB", INERT_INGREDIENTS_XML)]
BOTTLES = [build_bottle("1000-0001-01"), build_bottle("1000-0001-02")]


def build_tablet(ndc, extra_xml="", form="TABLET", milligrams=5):
    active_xml = build_ingredient("TESTOLINE", "T0", "ACTIB", build_quantity(milligrams, "mg"))
    return build_product("Testol", ndc, form, active_xml + INERT_INGREDIENTS_XML + extra_xml)


def build_prose(*texts, code="34071-1", title="WARNINGS"):
    return build_section("".join(f"<paragraph>{text}</paragraph>" for text in texts), code, title)


# The products and sections of each label's old and new version, or None where it has none.
VERSIONS_BY_SET_ID = {
    "reordered": (
        (
            build_tablet("1000-0001", "".join(BOTTLES))
            + build_product("Kit", "1000-0002", "KIT", "".join(KIT_PARTS)),
            build_prose("Age - old."),
        ),
        (
            build_product("Kit", "1000-0002", "KIT", "".join(KIT_PARTS[::-1]))
            + build_tablet("1000-0001", "".join(BOTTLES[::-1])),
            build_prose("Age- old."),
        ),
    ),
    "reformulated": (
        (build_tablet("2000-0001", PEG_XML) + build_tablet("2000-0002") + build_tablet("2000-0003"), ""),
        (build_tablet("2000-0001", LACTOSE_XML) + build_tablet("2000-0002", "", "TABLET, SOLUBLE", 10), ""),
    ),
    "repackaged": (
        (build_tablet("3000-0001", build_bottle("3000-0001-01") + build_bottle("3000-0001-02")), ""),
        (
            build_tablet(
                "3000-0001", build_bottle("3000-0001-03") + build_bottle("3000-0001-01", ENDED_MARKETING_XML)
            ),
            "",
        ),
    ),
    "reworded": (
        (
            build_tablet("4000-0001"),
            build_prose("Rash.", "Take at most 2 tablets.", "Obsolete.", "Can be fatal."),
        ),
        (
            build_tablet("4000-0001"),
            build_prose("Can be fatal.", code="34066-1", title="")
            + build_prose(
                "Contains lactose.", "Rash.", "Rash.", "Take at most 4 tablets.", title="5 WARNINGS"
            ),
        ),
    ),
    "removed": ((build_tablet("5000-0001"), build_paragraph("Old.")), None),
    "added": (None, (build_tablet("5000-0001", LACTOSE_XML), build_paragraph("New."))),
}


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    directory = tmp_path_factory.mktemp("diff")
    for index, side in enumerate(("old", "new")):
        files = {
            f"{set_id}.xml": build_label(*versions[index], set_id, index + 1, f"202{index}0102")
            for set_id, versions in VERSIONS_BY_SET_ID.items()
            if versions[index]
        }
        extract_labels([write_files(directory / f"{side}-labels", files)], directory / side, 1)
    return directory / "old", directory / "new"


@pytest.fixture(scope="module")
def rows(directories):
    return diff_tables(*directories).rows


def select_changes(rows, set_id):
    columns = ("record_type", "change_type", "old_value", "new_value", "field")
    return [tuple(row[column] for column in columns) for row in rows if row["set_id"] == set_id]


VERSION_CHANGE = ("label", "changed", "1", "2", "version")


def test_new_version_with_only_another_order_or_spacing_is_one_row(rows):
    assert select_changes(rows, "reordered") == [VERSION_CHANGE]


def test_products_and_ingredients_are_compared(rows):
    assert select_changes(rows, "reformulated") == [
        VERSION_CHANGE,
        ("ingredient", "removed", "POLYETHYLENE GLYCOL 400", None, None),
        ("ingredient", "added", None, "LACTOSE MONOHYDRATE", None),
        ("product", "changed", "TABLET", "TABLET, SOLUBLE", "form"),
        ("ingredient", "changed", "TESTOLINE", "TESTOLINE", "strength"),
        ("product", "removed", "2000-0003; Testol; TABLET", None, None),
    ]
    (row,) = (row for row in rows if row["field"] == "strength")
    assert (row["product_id"], row["detail"]) == ("reformulated:2000-0002", "5 mg -> 10 mg")


def test_packages_are_compared_by_ndc(rows):
    changes = select_changes(rows, "repackaged")
    assert changes[-2:] == [
        ("package", "removed", "3000-0001-02; 30 in BOTTLE", None, None),
        ("package", "added", None, "3000-0001-03; 30 in BOTTLE", None),
    ]
    assert [change[-1] for change in changes[1:-2]] == [
        "marketing_status",
        "marketing_start",
        "marketing_end",
    ]


def test_passages_are_compared_whatever_their_position(rows):
    assert select_changes(rows, "reworded") == [
        VERSION_CHANGE,
        ("section", "changed", "Can be fatal.", "Can be fatal.", "section"),
        ("section", "changed", "WARNINGS", "5 WARNINGS", "title"),
        ("section", "added", None, "Contains lactose.", "text"),
        ("section", "removed", "Obsolete.", None, "text"),
        ("section", "added", None, "Rash.", "text"),
        ("section", "changed", "Take at most 2 tablets.", "Take at most 4 tablets.", "text"),
    ]


@pytest.mark.parametrize("change_type", ["added", "removed"])
def test_label_in_one_directory_gives_itself_and_its_products(rows, change_type):
    changes = [change[:2] for change in select_changes(rows, change_type)]
    assert changes == [("label", change_type), ("product", change_type)]


def test_equal_tables_have_no_changes(directories):
    assert diff_tables(directories[1], directories[1]).rows == []


def test_ndcs_limit_the_products_and_unknown_ones_are_named(directories):
    result = diff_tables(*directories, ndcs=["2000-0003", "3000-0001-02", "9999-9999"])
    product_ids = {row["product_id"] for row in result.rows}
    assert product_ids == {None, "reformulated:2000-0003", "repackaged:3000-0001"}
    assert {row["set_id"] for row in result.rows} == {"reformulated", "repackaged"}
    assert "nothing is known (1): 9999-9999" in result.summary


def test_check_lists_changed_statuses_also_of_an_ndc_that_moved(directories):
    result = diff_tables(*directories, check=["lactose", "polyethylene glycol 400"])
    assert [(row["ndc"], row["old_value"], row["new_value"]) for row in result.rows] == [
        ("5000-0001", "not_listed", "listed"),
        ("2000-0001", "not_listed", "listed"),
        ("2000-0001", "listed", "not_listed"),
        ("4000-0001", "not_listed", "mentioned"),
    ]
    assert "0 added NDCs and 1 removed NDC" in result.summary
    assert len(diff_tables(*directories, check="lactose", ndcs=["4000-0001"]).rows) == 1


def test_change_of_format_is_not_a_change_of_the_labels(tmp_path):
    tables = shutil.copytree(FORMAT_1_TABLES, tmp_path / "tables")
    manifest = json.loads((tables / "tables.json").read_text())
    (tables / "tables.json").write_text(json.dumps(manifest | {"format": 2}))
    sections_path, labels_path = (next(tables.glob(f"{name}.parquet/*")) for name in ("sections", "labels"))
    sections, labels = pq.read_table(sections_path).to_pylist(), pq.read_table(labels_path).to_pylist()
    labels[0]["version"] += 1
    for passage in sections:
        passage["text"] = passage["text"].replace(" ", "\n", 1)
    sections.append(sections[0] | {"code": "43683-2", "text": "Warnings 1/2020"})
    sections.append(sections[0] | {"text": "A new sentence."})
    for path, table_rows in ((sections_path, sections), (labels_path, labels)):
        pq.write_table(pa.Table.from_pylist(table_rows, pq.read_schema(path)), path)
    result = diff_tables(FORMAT_1_TABLES, tables)
    assert [row["new_value"] for row in result.rows] == [str(labels[0]["version"]), "A new sentence."]
    assert "formats 1 and 2" in result.summary and all(row["invented"] for row in result.rows)


def test_check_compares_changed_ingredients_between_formats(directories, tmp_path):
    tables = shutil.copytree(directories[0], tmp_path / "tables")
    shutil.copytree(directories[1] / "labels.parquet", tables / "labels.parquet", dirs_exist_ok=True)
    manifest = json.loads((tables / "tables.json").read_text())
    (tables / "tables.json").write_text(json.dumps(manifest | {"format": 1}))
    result = diff_tables(tables, directories[1], check="lactose", ndcs=["2000-0001", "4000-0001"])
    assert [row["ndc"] for row in result.rows] == ["2000-0001"]


@pytest.mark.parametrize("damaged_index", [0, 1])
def test_damaged_directory_is_named(directories, tmp_path, damaged_index):
    paths = list(directories)
    paths[damaged_index] = shutil.copytree(paths[damaged_index], tmp_path / "damaged")
    next(tmp_path.glob("damaged/sections.parquet/*")).write_bytes(b"damaged")
    with pytest.raises(InputError) as error:
        diff_tables(*paths)
    assert str(error.value).startswith(f"{tmp_path / 'damaged'} cannot be read")


def test_command_prints_each_format(directories, rows, command):
    assert (
        "    - Take at most 2 tablets.\n    + Take at most 4 tablets.\n"
        in command("diff", *directories).stdout
    )
    assert json.loads(command("diff", *directories, "--format", "json").stdout) == rows
    header, *records = csv.reader(io.StringIO(command("diff", *directories, "--format", "csv").stdout))
    assert header[:6] == ["set_id", "product_id", "record_type", "change_type", "old_value", "new_value"]
    assert len(records) == len(rows)
    assert "absent does not exist" in command("diff", "absent", directories[1], status=1).stderr
