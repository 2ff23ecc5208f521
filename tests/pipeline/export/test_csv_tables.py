import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from pipeline.stages.export import export
from pipeline.stages.mine import mine_triples
from pipeline.storage.tables import open_tables

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "formats/1"


def read_guarded_csv(path):
    """Read `path` with the code of docs/export.md."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).replace("^'", "", regex=True)


def load_database(result):
    """Return a DuckDB connection to the raw export of `result`, with its keys enforced."""
    connection = duckdb.connect()
    connection.execute((result.output_path / "schema.sql").read_text())
    for table in result.counts:
        path = result.output_path / f"{table}.csv"
        connection.execute(f"""COPY "{table}" FROM '{path}' (HEADER, ALLOW_QUOTED_NULLS false)""")
    return connection


def test_guarded_csv_has_every_row_and_all_text(data_directory, tmp_path):
    result = export(data_directory / "tables", "csv", tmp_path / "csv")
    assert len(result.counts) == 7
    for table, row_count in result.counts.items():
        rows = read_guarded_csv(tmp_path / f"csv/{table}.csv")
        expected = pd.read_parquet(data_directory / f"tables/{table}.parquet")
        assert (len(rows), list(rows)) == (row_count, list(expected))
        for column in expected.select_dtypes("str"):
            assert rows[column].tolist() == expected[column].fillna("").tolist()
    assert set(read_guarded_csv(tmp_path / "csv/products.csv")["routes"]) == {"ORAL", "TOPICAL", ""}
    assert {"'=1+1", "'@SUM(1,2)"} <= set(pd.read_csv(tmp_path / "csv/products.csv")["name"])
    assert "--raw" in str(result) and "--format xlsx" in str(result)


@pytest.mark.parametrize("is_format_1", [False, True])
def test_raw_csv_loads_into_database_with_exact_values(data_directory, tmp_path, is_format_1):
    tables = open_tables((FORMAT_1_DIRECTORY if is_format_1 else data_directory) / "tables")
    result = export(tables.directory, "csv", tmp_path / "raw", raw=True)
    connection = load_database(result)
    for table in tables.row_counts:
        expected_rows = pq.read_table(tables.get_path(table)).to_pylist()
        actual_rows = connection.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        for actual_row, expected_row in zip(actual_rows, expected_rows, strict=True):
            for actual_value, expected in zip(actual_row, expected_row.values(), strict=False):
                assert (json.loads(actual_value) if isinstance(expected, list) else actual_value) == expected


def test_raw_csv_distinguishes_null_from_empty_text(data_copy, tmp_path):
    part_path = data_copy / "tables/skipped.parquet/part-00000.parquet"
    pd.DataFrame({"source": ["a", "b"], "detail": ["", None]}).to_parquet(part_path)
    result = export(data_copy / "tables/skipped.parquet", "csv", tmp_path / "raw", raw=True)
    assert load_database(result).execute("SELECT detail FROM skipped").fetchall() == [("",), (None,)]


def test_schema_enforces_primary_and_foreign_keys_in_sqlite(data_directory, tmp_path):
    export(data_directory / "tables", "csv", tmp_path / "raw", raw=True)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("PRAGMA foreign_keys = ON;" + (tmp_path / "raw/schema.sql").read_text())
        with pytest.raises(sqlite3.IntegrityError, match="UNIQUE"):
            connection.execute("INSERT INTO labels (set_id) VALUES ('a'), ('a')")
        with pytest.raises(sqlite3.IntegrityError, match="FOREIGN KEY"):
            connection.execute("INSERT INTO packages (package_id, product_id) VALUES ('a', 'unknown')")


@pytest.mark.slow
def test_real_packages_join_claims_on_ndc11(real_tables, tmp_path):
    connection = load_database(export(real_tables, "csv", tmp_path / "raw", raw=True))
    claims = open_tables(real_tables).read("packages", ["ndc11"]).drop_null()
    connection.register("claims", claims)
    query = "SELECT count(*) FROM claims WHERE ndc11 IN (SELECT ndc11 FROM packages)"
    assert connection.execute(query).fetchone()[0] == len(claims) > 12_000


@pytest.mark.parametrize(
    "source", ["tables/products.parquet", "text-triples.parquet", "datasets/prfreq", "datasets/formulations"]
)
def test_other_sources_load_from_directory_with_hive_partition_name(tmp_path, source):
    directory = shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "date=2027-01-06")
    result = export(directory / source, "csv", tmp_path / "raw", raw=True)
    connection = load_database(result)
    for table, row_count in result.counts.items():
        assert connection.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0] == row_count > 0


def test_text_triples_cite_hpo(sample_directory, tmp_path):
    mine_triples(sample_directory / "tables", tmp_path / "text.parquet", workers=1)
    result = export(tmp_path / "text.parquet", "csv", tmp_path / "csv")
    assert "evidence" in read_guarded_csv(tmp_path / "csv/text-triples.csv")
    version = json.loads((tmp_path / "csv/export.json").read_text())["hpo_version"]
    for text in (str(result), (tmp_path / "csv/NOTICE.txt").read_text()):
        assert f"release {version}," in text and "doi:10.1093/nar/gkad1005" in text


@pytest.mark.parametrize("raw", [False, True])
def test_mined_triples_preserve_their_flag_and_score(augmented_dataset, tmp_path, raw):
    export(augmented_dataset, "csv", tmp_path / "csv", raw=raw)
    training_triples = pd.read_csv(tmp_path / "csv/train.csv")
    assert training_triples[training_triples["mined"]].set_index("tail")["score"].to_dict() == {
        "PEANUT OIL": 0.91,
        "nausea": 0.95,
    }
    assert training_triples["score"].count() == 2 < len(training_triples)
