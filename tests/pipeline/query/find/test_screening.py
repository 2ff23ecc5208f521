"""Statuses from whole tables: the passage index, damaged versions, and the real labels."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from extract.spl.passage_index import INDEX_DIRECTORY, plan_index_files, write_index_file
from extract.substances.substance import Status
from pipeline.errors import InputError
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

SET_ID = "8ae75c52-64cc-5e58-8fc4-1050d169f051"
TALC_PRODUCT = build_product(inner_xml=build_ingredient("TALC", "7SEV7J4R1U"))


def screen_tables(tables_directory, request, condition="true"):
    with open_database(tables_directory) as database:
        product_ids = set(database.fetch_column(f"SELECT product_id FROM products WHERE {condition}"))
        assert product_ids
        screener = ProductScreener(database, None, product_ids)
        findings = [screener.screen_products(substance) for substance in screener.parse_request(request)]
    return [
        {key: value for key, value in by_product.items() if key in product_ids} for by_product in findings
    ]


def copy_tables(source_directory, target_directory, has_index):
    shutil.copytree(source_directory, target_directory, ignore=shutil.ignore_patterns(INDEX_DIRECTORY))
    for task in plan_index_files(target_directory) if has_index else ():
        write_index_file(task)
    manifest = json.loads((target_directory / "tables.json").read_text())
    paths = sorted(target_directory.glob("*.parquet/*.parquet"))
    manifest["files"] = [path.relative_to(target_directory).as_posix() for path in paths]
    (target_directory / "tables.json").write_text(json.dumps(manifest))
    return target_directory


def extract_tables(directory, files):
    extract_labels([write_files(directory / "labels", files)], directory / "tables", 1)
    return directory / "tables"


def test_index_preserves_paragraphs_and_headings(tmp_path):
    sections = build_section("<paragraph>It has lactose.</paragraph>", title="Contains sulfites")
    tables = extract_tables(tmp_path, {"a.xml": build_label(TALC_PRODUCT, sections)})
    indexed_findings, unindexed_findings = (
        screen_tables(copy_tables(tables, tmp_path / f"it's={has_index}", has_index), "lactose, sulfite, soy")
        for has_index in (True, False)
    )
    assert indexed_findings == unindexed_findings
    assert list(map(len, indexed_findings)) == [1, 1, 0]


@pytest.mark.slow
def test_index_preserves_findings_on_real_labels(real_tables, tmp_path):
    indexed_findings, unindexed_findings = (
        screen_tables(copy_tables(real_tables, tmp_path / str(has_index), has_index), "alcohol, latex")
        for has_index in (True, False)
    )
    assert indexed_findings == unindexed_findings


@pytest.mark.parametrize(
    ("has_column", "damaged_date", "expected_statuses"),
    [(True, "20240101", [Status.unknown]), (False, "20240101", [Status.unknown]), (False, "20100101", [])],
)
def test_damaged_newer_version_has_unknown_status(tmp_path, has_column, damaged_date, expected_statuses):
    damaged_name = f"{damaged_date}_{SET_ID}.xml"
    files = {
        "old.xml": build_label(TALC_PRODUCT, set_id=SET_ID),
        damaged_name: build_label(TALC_PRODUCT, set_id=SET_ID, version=2, date=damaged_date)[:-100],
    }
    tables = extract_tables(tmp_path, files)
    for path in () if has_column else tables.glob("labels.parquet/*.parquet"):
        pq.write_table(pq.read_table(path).drop_columns("unread_version"), path)
    (findings,) = screen_tables(tables, "lactose")
    assert [finding.status for finding in findings.values()] == expected_statuses
    assert all(damaged_name in finding.evidence for finding in findings.values())


def test_unknown_item_rejects_the_request(tmp_path):
    with pytest.raises(InputError, match=r'"glutten" is no group.*Did you mean "gluten"'):
        screen_tables(extract_tables(tmp_path, {"a.xml": build_label(TALC_PRODUCT)}), "talc and glutten")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ndc", "request_text", "expected_status"),
    [
        ("0527-1312", "lactose, aspirin", Status.listed),
        ("50090-0481", "stearic acid", Status.related),
        ("36800-057", "benzoic acid", Status.related),
        ("43485-101", "mint", Status.listed),
        ("54868-0074", "shellac", Status.mentioned),
    ],
)
def test_real_product_has_expected_status(real_tables, ndc, request_text, expected_status):
    findings = screen_tables(real_tables, request_text, f"ndc = '{ndc}'")
    assert (
        min(finding.status for by_product in findings for finding in by_product.values()) == expected_status
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_text", "name"), [("iron", "FERRIC OXIDE RED"), ("carbohydrate", "MALTITOL")]
)
def test_every_real_product_with_the_ingredient_has_a_finding(real_tables, request_text, name):
    condition = f"product_id IN (SELECT product_id FROM ingredients WHERE name = '{name}')"
    (findings,) = screen_tables(real_tables, request_text, condition)
    with open_database(real_tables) as database:
        assert findings.keys() == set(
            database.fetch_column(f"SELECT product_id FROM products WHERE {condition}")
        )
    assert max(finding.status for finding in findings.values()) <= Status.related
