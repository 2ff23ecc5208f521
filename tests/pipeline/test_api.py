"""The queries of `pipeline.api`, on the sample."""

import pandas as pd
import pytest

from pipeline import api


@pytest.fixture(scope="module")
def tables(sample):
    return sample / "tables"


def test_survey_sorts_listed_excipients_by_share(tables):
    listed_ingredients = api.execute_sql(
        "SELECT DISTINCT unii FROM ingredients WHERE role = 'inactive'", tables
    )
    survey = api.survey_excipients(tables, form="tablet")
    assert survey["share"].is_monotonic_decreasing
    assert {grade["unii"] for grade in survey["grades"][0]} <= set(listed_ingredients["unii"])


def test_get_product_returns_the_product_that_find_returns(tables):
    product = api.find(tables, form="tablet").iloc[0]
    assert api.get_product(tables, product["ndc"])["product_id"].tolist() == [product["product_id"]]


def test_queries_accept_a_data_frame_of_ndcs(tables):
    ndcs = api.find(tables, form="tablet")["ndc"][:2].tolist()
    formulary = pd.DataFrame({"shelf": ["a", "b"], "NDC": ndcs})
    assert api.find(tables, ndcs=formulary)["ndc"].tolist() == ndcs
    assert api.execute_sql("FROM formulary", tables, files={"formulary": formulary})["NDC"].tolist() == ndcs
    with pytest.raises(api.InputError, match="tables is a DataFrame"):
        api.find(formulary)


def test_empty_results_keep_their_columns(tables):
    assert "change_type" in api.diff_tables(tables, tables).columns
    assert api.execute_sql("SELECT ndc FROM products WHERE false", tables).columns.tolist() == ["ndc"]


def test_link_references_without_files_writes_empty_links(tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.link_references(tables, out="links")
    assert api.execute_sql("FROM orange_book", tables, links="links").empty


def test_predict_accepts_numbers_and_skips_missing_values(sample, tmp_path):
    run = api.train(sample / "datasets/formulations", tmp_path / "run", epochs=1)
    expected_answers = api.predict(run, given={"form": "tablet", "score": "2"})
    given = {"form": ["tablet"], "score": 2, "color": None, "shape": float("nan")}
    assert api.predict(run, given=given).equals(expected_answers)
