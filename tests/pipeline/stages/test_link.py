import hashlib
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from extract.reference.equivalence import compare_ratings
from pipeline.errors import InputError
from pipeline.query.database import open_database
from pipeline.query.find.ratings import fetch_ratings
from pipeline.stages.link import link_references
from pipeline.storage.links import LINK_TABLE_COLUMNS, open_links
from tests.extract.reference.file_builders import REFERENCE_FILES, TEXT_FILES, extract_test_tables
from tests.extract.spl.builders import write_files
from tests.files import read_directory_contents

ORANGE_BOOK_TEXT = TEXT_FILES["products.txt"]
TALC_UNII = "7SEV7J4R1U"


def fetch_linked_rows(directory, query):
    links = open_links(directory / "links")
    with open_database(directory / "tables") as database:
        return links.fetch_rows(links.format_query(query), database.connection)


def fetch_label_ratings(tables_directory, links_directory):
    """Return the rating of the product of each of the labels `set-0` to `set-4`."""
    product_ids = [f"set-{index}:0001-0001" for index in range(5)]
    with open_database(tables_directory) as database:
        ratings = fetch_ratings(database, open_links(links_directory), set(product_ids))
    return [ratings.get(product_id) for product_id in product_ids]


def test_classes_join_by_moiety_by_hydrate_and_for_kit_parts(linked_directory):
    query = "SELECT product_id FROM {product_classes} WHERE class_name = 'Loop Diuretic' ORDER BY 1"
    assert [
        product_id.replace(":0001-0001", "") for (product_id,) in fetch_linked_rows(linked_directory, query)
    ] == [*("set-0", "set-1", "set-2", "set-3/1", "set-3/2")]


def test_rxcuis_are_of_the_same_version_or_else_of_the_newest(linked_directory):
    query = "SELECT set_id, rxcui, term_type, mapped_version FROM {label_rxcuis} ORDER BY ALL"
    expected = [("set-0", "101", "SCD", 1), ("set-0", "102", "SBD", 1), ("set-1", "105", "SCD", 10)]
    assert fetch_linked_rows(linked_directory, query) == expected


def test_products_and_kits_are_rated_by_application_and_strength(linked_directory):
    ratings = fetch_label_ratings(linked_directory / "tables", linked_directory / "links")
    assert [rating and rating.te_codes for rating in ratings] == [
        ["AB1", "AB3"],
        ["AB1"],
        ["AB2"],
        ["AB"],
        None,
    ]
    assert [compare_ratings(ratings[0], rating) for rating in ratings[1:3]] == [
        "equivalent",
        "not_equivalent",
    ]


def test_stale_links_do_not_rate_a_product_whose_strength_changed(linked_directory, tmp_path):
    ratings = fetch_label_ratings(extract_test_tables(tmp_path, 750), linked_directory / "links")
    assert ratings[0] is None and ratings[1].te_codes == ["AB1"]


def test_max_amounts_are_by_route_form_and_unit(linked_directory):
    links = open_links(linked_directory / "links")
    amounts = links.fetch_max_amounts([TALC_UNII, "NA", "ACID000001"], ["oral"], None)
    assert {unii: list(map(str, values)) for unii, values in amounts.items()} == {
        TALC_UNII: ["100.5 mg per unit (ORAL; TABLET)", "300 mg per day (ORAL; TABLET, COATED)"]
    }
    assert links.fetch_max_amounts([TALC_UNII], ["ORAL"], ["POWDER"]) == {}


def test_synonym_matches_a_whole_name_without_its_source_tag(linked_directory):
    links = open_links(linked_directory / "links")
    assert links.find_substances(" Probol ") == [("TESTOL0001", "TESTOL ANHYDROUS", "TESTOL")]
    assert links.find_substances("probo") == links.find_substances("%' OR true --") == []


def test_command_reports_matches_and_records_each_file(command, linked_directory):
    write_files(Path("data/reference"), {"book.txt": ORANGE_BOOK_TEXT, "notes.md": "May", **REFERENCE_FILES})
    summary = command("link", "--tables", linked_directory / "tables").stderr
    assert "4 of 5 products with a class (80.0%" in summary and "2 of 5 products with an RxCUI" in summary
    assert "Ignored, as not reference files: notes.md." in summary
    expected = {"file_name": "iig.zip", "sha256": hashlib.sha256(REFERENCE_FILES["iig.zip"]).hexdigest()}
    manifest_record = json.loads(Path("data/links/links.json").read_text())["sources"]["inactive_ingredients"]
    assert expected.items() <= manifest_record.items()
    assert expected in pq.read_table("data/links/link_sources.parquet", columns=list(expected)).to_pylist()


def test_without_reference_files_tables_are_empty(command, linked_directory):
    assert "no reference files" in command("link", "--tables", linked_directory / "tables").stderr
    for name in LINK_TABLE_COLUMNS:
        expected_schema = pq.read_schema(linked_directory / f"links/{name}.parquet")
        table = pq.read_table(f"data/links/{name}.parquet")
        assert (len(table), table.column_names) == (0, expected_schema.names)
    with pytest.raises(InputError, match="pipeline link"):
        open_links().require_source("classes")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"UNIIs.zip": REFERENCE_FILES["UNIIs.zip"][:100]}, "UNIIs.zip is truncated"),
        ({"a.txt": ORANGE_BOOK_TEXT.replace("~000003~", "~three~")}, "a.txt has an invalid value"),
        ({"a.txt": ORANGE_BOOK_TEXT, "b.txt": ORANGE_BOOK_TEXT.replace("AB2", "AB")}, "b.txt are different"),
        ({}, "reference is not a directory"),
    ],
)
def test_invalid_input_is_named_and_earlier_links_are_kept(command, linked_directory, files, cause):
    shutil.copytree(linked_directory / "links", "data/links")
    arguments = [
        "--tables",
        linked_directory / "tables",
        "--reference",
        write_files(Path("reference"), files),
    ]
    assert cause in command("link", *arguments, status=1).stderr
    assert read_directory_contents(Path("data/links")) == read_directory_contents(linked_directory / "links")


def test_linked_file_with_unrecognized_content_is_not_ignored(linked_directory, tmp_path):
    arguments = linked_directory / "tables", tmp_path / "reference", tmp_path / "links"
    write_files(tmp_path / "reference", {"book.txt": ORANGE_BOOK_TEXT})
    link_references(*arguments)
    write_files(tmp_path / "reference", {"book.txt": "a~b\n1~2\n"})
    with pytest.raises(InputError, match=r"book\.txt no longer"):
        link_references(*arguments)


def test_reference_directory_is_recorded_for_the_next_run(command, linked_directory):
    write_files(Path(), {"params.yaml": "pairs: {}\n", "files/book.txt": ORANGE_BOOK_TEXT})
    shutil.copytree(linked_directory / "tables", "data/tables")
    assert "link is reference=files" in command("link", "--reference", "files").stderr
    assert "book.txt: Orange Book" in command("link").stderr


def test_damaged_or_missing_named_links_are_reported(linked_directory, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        open_links(tmp_path / "links")
    shutil.copytree(linked_directory / "links", tmp_path / "links")
    (tmp_path / "links/unii_names.parquet").write_bytes(b"damaged")
    with pytest.raises(InputError, match="pipeline link"):
        open_links(tmp_path / "links").find_substances("probol")


@pytest.mark.slow
def test_real_files_reach_the_expected_shares(shared_directory, real_tables, tmp_path):
    result = link_references(real_tables, shared_directory / "reference", tmp_path / "links")
    percentages = {
        measure: round(100 * counts["prescription_count"] / result.totals.prescription_count)
        for record in result.sources.values()
        for measure, counts in record["matches"].items()
    }
    minimums = {
        "with a class": 96,
        "by application": 97,
        "by application and strength": 91,
        "with an equivalence code": 79,
        "with some inactive listed": 94,
        "with every inactive listed": 34,
        "with names for every ingredient": 98,
    }
    assert [measure for measure, minimum in minimums.items() if percentages[measure] < minimum] == []
    links = open_links(tmp_path / "links")
    for synonym, expected in {
        "paracetamol": "ACETAMINOPHEN",
        "frusemide": "FUROSEMIDE",
        "codeine": "CODEINE",
    }.items():
        assert {substance.base_name for substance in links.find_substances(synonym)} == {expected}
    query = """
        SELECT count(*) FROM ingredients WHERE role = 'active' AND upper(name) LIKE 'AMOXICILLIN%'
            AND product_id NOT IN (SELECT product_id FROM {product_classes} WHERE class_name ^@ 'Penicillin')
    """
    (tmp_path / "tables").symlink_to(real_tables)
    assert fetch_linked_rows(tmp_path, query) == [(0,)]
