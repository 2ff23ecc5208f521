"""Queries on tables that a long-running process keeps in memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.errors import InputError
from pipeline.query.database import keep_tables_loaded, open_database
from pipeline.query.find import screening
from pipeline.query.show.product import get_product, list_products
from pipeline.query.survey.usage import survey_excipients
from pipeline.stages.extract import extract_labels
from pipeline.stages.find import find_products
from pipeline.storage import consistency
from pipeline.storage.consistency import read_consistently
from pipeline.storage.manifests import COMMIT_MARKER_NAME
from tests.extract.spl.builders import build_ingredient, build_label, build_product, write_files


def write_tables(directory, ingredient_name):
    label = build_label(build_product(inner_xml=build_ingredient(ingredient_name, "0000000000")))
    extract_labels([write_files(directory / ingredient_name, {"a.xml": label})], directory / "tables", 1)
    return directory / "tables"


def fetch_statuses(tables):
    return [row["status"] for row in find_products(tables, check="lactose").rows]


def test_concurrent_queries_on_loaded_tables_equal_separate_queries(sample):
    tables = sample / "tables"
    product = find_products(tables, form="tablet").rows[0]
    ndc, name = product["ndc"], product["generic_name"]
    queries = [
        lambda: find_products(tables, name, without="lactose"),
        lambda: find_products(tables, f"{name} tablet", route="oral", strength=product["strength"]),
        lambda: find_products(tables, ndc, check=["lactose", "dye"]),
        lambda: find_products(tables, alternatives_to=ndc, check="dye"),
        lambda: get_product(tables, ndc),
        lambda: survey_excipients(tables, form="tablet"),
    ]
    expected_results = [query() for query in queries]
    assert all(result.rows for result in expected_results)
    with keep_tables_loaded(tables), ThreadPoolExecutor(4) as executor:
        assert list(executor.map(lambda query: query(), queries * 2)) == expected_results * 2


@pytest.mark.parametrize(("large_size", "is_completed"), [(2000, False), (0, True)])
def test_loaded_tables_screen_the_requested_products_until_a_second_large_request(
    sample, monkeypatch, large_size, is_completed
):
    monkeypatch.setattr(screening, "LARGE_SCREENING_SIZE", large_size)
    tables, screened_ids, resolve_statuses = sample / "tables", [], screening._resolve_statuses
    expected_rows = find_products(tables, check="talc").rows
    name = expected_rows[0]["generic_name"]

    def record_products(database, resolver, substance):
        screened_ids.append(set(resolver.graph.products))
        return resolve_statuses(database, resolver, substance)

    monkeypatch.setattr(screening, "_resolve_statuses", record_products)
    with keep_tables_loaded(tables):
        rows = find_products(tables, name, check="talc").rows
        assert find_products(tables, name, check="talc").rows == rows
        assert screened_ids == [{row["product_id"] for row in find_products(tables, name, all=True).rows}]
        assert all(row in expected_rows for row in rows)
        assert all(row in expected_rows for row in find_products(tables, form="capsule", check="talc").rows)
        assert (len(screened_ids[1]) >= len(expected_rows)) == is_completed
        assert find_products(tables, check="talc").rows == expected_rows


def test_new_version_replaces_a_cached_table(sample, tmp_path):
    query = f"FROM read_csv('{tmp_path}/a.csv')"
    with keep_tables_loaded(sample / "tables"), open_database(sample / "tables") as database:
        for content, version, expected_value in [("a", 1, "a"), ("b", 1, "a"), ("b", 2, "b"), ("c", 1, "c")]:
            write_files(tmp_path, {"a.csv": f"1,{content}\n1,{content}"})
            assert (
                database.fetch_rows(f"FROM {database.format_subquery(query, version)}")[0][1]
                == expected_value
            )
        assert len(database.fetch_rows("FROM duckdb_tables() WHERE table_name LIKE 'subquery%'")) == 1


def test_listed_products_have_the_values_of_get_product(sample):
    ndc = find_products(sample / "tables", limit=1).rows[0]["ndc"]
    (listed_product,), (product,) = (
        query(sample / "tables", ndc).products for query in (list_products, get_product)
    )
    assert listed_product["ndc"] == ndc and listed_product.items() < product.items()


def test_pages_partition_the_rows(sample):
    rows = find_products(sample / "tables").rows
    page = find_products(sample / "tables", limit=3, offset=2)
    assert (page.rows, page.total_count) == (rows[2:5], len(rows))
    with pytest.raises(InputError, match="cannot be negative"):
        find_products(sample / "tables", offset=-1)


def test_replaced_tables_are_reloaded_and_open_connections_keep_the_old_rows(tmp_path):
    with keep_tables_loaded(tmp_path / "tables"):
        with pytest.raises(InputError, match="pipeline extract"):
            fetch_statuses(tmp_path / "tables")
        tables = write_tables(tmp_path, "TALC")
        assert fetch_statuses(tables) == ["not_listed"]
        with open_database(tables) as old_database:
            write_tables(tmp_path, "LACTOSE")
            assert fetch_statuses(tables) == ["listed"]
            assert "TALC" in old_database.fetch_column("SELECT name FROM ingredients")


def test_read_that_overlaps_a_replacement_is_repeated(tmp_path):
    tables, pending_names = write_tables(tmp_path, "TALC"), ["LACTOSE"]

    def read_twice():
        first_statuses = fetch_statuses(tables)
        if pending_names:
            write_tables(tmp_path, pending_names.pop())
        return first_statuses + fetch_statuses(tables)

    with keep_tables_loaded(tables):
        assert read_consistently(tables, read_twice) == ["listed", "listed"]


def test_interrupted_replacement_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(consistency, "REPLACEMENT_TIMEOUT_SECONDS", 0.05)
    tables = write_tables(tmp_path, "TALC")
    with keep_tables_loaded(tables):
        fetch_statuses(tables)
        (tables / COMMIT_MARKER_NAME).touch()
        with pytest.raises(InputError, match="is being replaced"):
            read_consistently(tables, lambda: fetch_statuses(tables))
