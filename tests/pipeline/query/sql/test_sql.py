import json
import re
import shutil
from pathlib import Path

import pytest
import xlsxwriter

from pipeline.errors import InputError
from pipeline.query.sql.execution import execute_sql
from pipeline.storage.links import LINK_TABLE_COLUMNS, LINK_VIEW_QUERIES
from pipeline.storage.manifests import INVENTED_NOTICE
from tests.files import read_directory_contents

ROOT_DIRECTORY = Path(__file__).parents[4]
FORMAT_1_DIRECTORY = ROOT_DIRECTORY / "tests/formats/1"
CLAIMS_QUERY, *EXAMPLE_QUERIES = re.findall(
    r"```sql\n(.*?)```", (ROOT_DIRECTORY / "docs/sql.md").read_text(), re.DOTALL
)


@pytest.fixture
def run_sql(command, linked_directory):
    """Return a function that runs `pipeline sql` on a copy of the tables and links, at the default paths."""
    for name in ("tables", "links"):
        shutil.copytree(linked_directory / name, f"data/{name}")
    return lambda *arguments, **options: command("sql", *arguments, **options)


def test_tables_and_links_are_views_in_a_directory_with_special_characters(linked_directory, tmp_path):
    directory = shutil.copytree(linked_directory, tmp_path / "it's [a]/key=value")
    query = (
        "SELECT set_id, te_codes FROM products JOIN product_equivalence USING (product_id) ORDER BY 1 DESC;"
    )
    result = execute_sql(query, directory / "tables", directory / "links", limit=2)
    assert result.rows == [{"set_id": "set-3", "te_codes": ["AB"]}, {"set_id": "set-2", "te_codes": ["AB2"]}]
    assert "There are more" in str(result)


@pytest.mark.parametrize(
    "query",
    [
        "COPY labels TO 'data/tables/labels.parquet/part-00000.parquet'",
        "SELECT 1; COPY labels TO 'copy.csv'",
        "WITH copied AS (COPY labels TO 'data/links/unii_names.parquet') SELECT 1",
        "WITH deleted AS (DELETE FROM labels RETURNING *) FROM deleted",
        "EXPLAIN ANALYZE COPY labels TO 'copy.csv'",
        "EXPORT DATABASE 'copy'",
        "ATTACH 'new.db'",
        "INSTALL 'missing.duckdb_extension'",
        "SET enable_external_access = true",
        "FROM enable_logging(storage = 'file', storage_path = 'data/links/unii_names.parquet')",
        "FROM read_text('private.csv')",
        "FROM 'private.csv'",
        "",
    ],
)
def test_query_cannot_write_or_read_other_files(run_sql, query):
    Path("private.csv").write_text("code\nhidden\n")
    expected_files = read_directory_contents(Path())
    output = run_sql(query, status=1).output
    assert "`sql`" in output and "hidden" not in output
    assert read_directory_contents(Path()) == expected_files


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["SELEC 1"], "syntax error"),
        (["FROM product"], 'Did you mean "products"'),
        (["SELECT\nnam FROM products"], '"name"'),
        (["SELECT name::INT FROM products"], "Could not convert"),
        (["FROM text_triples"], "pipeline mine"),
        (["SELECT 1", "--text-triples", "missing.parquet"], "missing.parquet does not exist"),
        (["SELECT 1", "--table", "labels=a.csv"], "a new name"),
        (["SELECT 1", "--table", "claims=a.csv"], "a.csv is not a file"),
    ],
)
def test_error_is_one_line_with_the_cause(run_sql, arguments, expected):
    assert expected in run_sql(*arguments, status=1).stderr


def test_every_format_keeps_values_of_any_type(run_sql):
    query = r"""SELECT 0.00025 AS a, 2 AS a, [1, 2] AS b, '\xFF'::BLOB AS c, '=1' AS d, now() AS e"""
    [row] = json.loads(run_sql(query, "--format", "json").stdout)
    assert row.pop("e") and row == {"a": 0.00025, "a_1": 2, "b": [1, 2], "c": r"\xFF", "d": "=1"}
    assert (
        run_sql(query, "--format", "csv").stdout.splitlines()[1].startswith('0.00025,2,"[1,2]",\\xFF,\'=1,')
    )
    assert run_sql(query).stdout.splitlines()[1].split()[:3] == ["0.00025", "2", "[1,2]"]


def test_format_1_has_text_views_and_notes_on_empty_links(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    query = "SELECT count(*) AS row_count FROM drug_effects UNION ALL SELECT count(*) FROM product_classes"
    result = execute_sql(
        query, FORMAT_1_DIRECTORY / "tables", None, FORMAT_1_DIRECTORY / "text-triples.parquet"
    )
    assert [bool(row["row_count"]) for row in result.rows] == [True, False]
    assert all(note in str(result) for note in ("pipeline link", "mined automatically", INVENTED_NOTICE))
    with pytest.raises(InputError, match="at least 1"):
        execute_sql(query, limit=0)


def test_documented_claims_join_keeps_each_claim_once(run_sql):
    Path("claims.csv").write_text("claim_id,ndc11\n1,00001000101\n2,99999999999\n3, 00001000101\n")
    rows = json.loads(run_sql(CLAIMS_QUERY, "--table", "claims=claims.csv", "--format", "json").stdout)
    assert [(row["claim_id"], row["product_count"]) for row in rows] == [("1", 5), ("2", 0), ("3", 5)]


def test_user_table_can_be_a_workbook_or_in_another_encoding(run_sql):
    with xlsxwriter.Workbook("claims.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["ndc11", "00001000101"])
    Path("names.csv").write_text("ndc11;Drug Name\n00001000101;Café\n", encoding="cp1252")
    arguments = ("--table", "claims=claims.xlsx", "--table", "names=names.csv", "--format", "json")
    rows = json.loads(run_sql("FROM claims JOIN names USING (ndc11)", *arguments).stdout)
    assert rows == [{"ndc11": "00001000101", "Drug Name": "Café"}]


def test_documented_claims_join_on_real_labels(real_tables, tmp_path):
    ndc_rows = execute_sql("SELECT DISTINCT ndc11 FROM packages WHERE ndc11 NOT NULL", real_tables).rows
    lines = (f"{index},{row['ndc11']}\n" for index, row in enumerate(ndc_rows))
    (tmp_path / "claims.csv").write_text("claim_id,ndc11\n" + "".join(lines))
    rows = execute_sql(CLAIMS_QUERY, real_tables, files={"claims": tmp_path / "claims.csv"}).rows
    assert len(rows) == len(ndc_rows) and sum(row["product_count"] > 1 for row in rows) == 50


@pytest.mark.parametrize("query", EXAMPLE_QUERIES, ids=lambda query: "example")
def test_documented_example_returns_rows(linked_directory, query):
    assert execute_sql(query, linked_directory / "tables", linked_directory / "links").rows


def test_documentation_names_every_link_column(linked_directory):
    lines = (ROOT_DIRECTORY / "docs/links.md").read_text().splitlines()
    query = "SELECT table_name, list(column_name) AS names FROM duckdb_columns() GROUP BY table_name"
    rows = execute_sql(query, linked_directory / "tables", linked_directory / "links").rows
    columns_by_view = {row["table_name"]: row["names"] for row in rows}
    for name in (*LINK_TABLE_COLUMNS, *LINK_VIEW_QUERIES):
        [line] = [line for line in lines if line.startswith(f"| `{name}` |")]
        assert [column for column in columns_by_view[name] if f"`{column}`" not in line] == []
