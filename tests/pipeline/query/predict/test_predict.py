import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from models.core.explanation import explain_answers
from models.core.predictor import Removal
from models.core.top_answers import ModelPredictor
from models.registry import MODEL_REGISTRY, load_model_class
from pipeline import api
from pipeline.datasets import open_dataset, write_dataset
from pipeline.query.predict.predictors import load_predictor
from pipeline.runs.store import open_run
from pipeline.stages.train import train_run
from pipeline.storage.outputs import write_placeholder
from tests.models.graphs import build_clustered_dataset, build_dataset


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory, sample):
    directory = tmp_path_factory.mktemp("runs")
    write_dataset(build_clustered_dataset(), directory / "data")
    for model in MODEL_REGISTRY:
        train_run(
            directory / "data",
            model,
            directory / model,
            settings={} if model == "frequency" else {"epochs": 3},
        )
    train_run(
        sample / "datasets/formulations", "precedent", directory / "formulations", settings={"epochs": 1}
    )
    return directory


@pytest.fixture
def predict_rows(command, runs_directory):
    def run_predict(run, *arguments):
        return json.loads(
            command("predict", "--run", runs_directory / run, "--format", "json", *arguments).stdout
        )

    return run_predict


def train_small_run(dataset, directory, model="frequency", **settings):
    write_dataset(dataset, directory / "data")
    return train_run(directory / "data", model, directory / "run", settings=settings).output_directory


@pytest.mark.parametrize("model", MODEL_REGISTRY)
def test_stated_facts_are_separate_from_top_predictions(predict_rows, model):
    rows = pd.DataFrame(predict_rows(model, "ALFA_3", "--top", 3))
    stated_tails = set(build_clustered_dataset().tables["train"].query("head == 'alfa 3'")["tail"])
    assert set(rows[rows["stated"]]["tail"]) == stated_tails
    assert set(rows["head"]) == {"alfa 3"} and rows["probability"].isna().all()
    for relation, predictions in rows[~rows["stated"]].groupby("relation"):
        assert list(predictions["rank"]) == [1, 2, 3] and predictions["score"].is_monotonic_decreasing
        assert all(tail.startswith(relation) and tail not in stated_tails for tail in predictions["tail"])


@pytest.mark.parametrize("model", MODEL_REGISTRY)
def test_unknown_head_requires_model_that_uses_names(command, runs_directory, model):
    uses_names = load_model_class(model).uses_names
    result = command("predict", "--run", runs_directory / model, "alfa 333", status=0 if uses_names else 1)
    assert '"alfa 3"' in result.stderr and ("from its name" in result.stderr) == uses_names


@pytest.mark.parametrize(
    ("run", "arguments", "message"),
    [
        ("transe", ["alfa 1", "--given", "is=is1x0"], "transe cannot use --given"),
        ("precedent", ["alfa 1", "--relation", "haz"], 'Did you mean "has"'),
        ("precedent", ["--given", "is=is1x00"], 'Did you mean "is1x0"'),
        ("precedent", ["--given", "is=has1x0"], 'Training has no is "has1x0"'),
        ("precedent", [" "], "name is empty"),
        ("missing", ["alfa 1"], "does not exist"),
    ],
)
def test_invalid_query_produces_one_line_error(command, runs_directory, run, arguments, message):
    assert message in command("predict", "--run", runs_directory / run, *arguments, status=1).stderr


def test_reasons_are_training_triples_in_either_direction(tmp_path):
    triples = [*build_clustered_dataset().tables["train"].itertuples(index=False, name=None)]
    triples.append(("alfa 1", "has", "rare"))
    dataset = build_dataset({"train": triples, "valid": [], "test": []}, bipartite=False)
    run = train_small_run(dataset, tmp_path, "precedent", epochs=2, neighbours=16)
    rows = api.predict(run, queries=pd.DataFrame({"head": ["alfa 2", "is0x0"]}), relation="has", explain=True)
    assert not rows[rows["stated"]]["reasons"].any()
    reasons = pd.DataFrame(rows["reasons"].sum()).query("type != 'name'")
    reason_triples = set(reasons[["head", "relation", "tail"]].itertuples(index=False, name=None))
    assert ("alfa 1", "has", "rare") in reason_triples and reason_triples <= set(triples)
    assert "is0x0" in set(reasons.query("type == 'fact'")["tail"]) and (reasons["score_drop"] > 0).all()


@pytest.mark.parametrize(
    ("removed_type", "other_arguments"), [("fact", ["alfa"]), ("name", ["--given", "is=is1x0"])]
)
def test_score_drop_equals_that_of_query_without_input(predict_rows, removed_type, other_arguments):
    rows = predict_rows("precedent", "alfa", "--given", "is=is1x0", "--relation", "has", "--explain")
    scores = {row["tail"]: row["score"] for row in predict_rows("precedent", *other_arguments, "--top", 99)}
    errors = [
        row["score"] - scores[row["tail"]] - reason["score_drop"]
        for row in rows
        for reason in row["reasons"]
        if reason["type"] == removed_type
    ]
    assert errors and max(map(abs, errors)) < 1e-3


def test_mined_reason_is_not_shown_as_fact(command, tmp_path):
    dataset = build_clustered_dataset()
    triples = dataset.tables["train"]
    mined_triples = triples[triples["head"] == "alfa 2"].assign(score=0.95)
    run = train_small_run(
        replace(dataset, tables=dataset.tables | {"mined": mined_triples}), tmp_path, "precedent", epochs=1
    )
    for head, is_mined in {"alfa 2": True, "alfa 3": False}.items():
        output = command("predict", "--run", run, head, "--explain").stdout
        assert ("by the mined triple" in output, "by the fact" in output) == (is_mined, not is_mined)


def test_embedding_model_answers_without_reasons_and_states_why(command, runs_directory):
    result = command("predict", "--run", runs_directory / "transe", "alfa 1", "--explain", "--format", "json")
    assert [row["reasons"] for row in json.loads(result.stdout) if row["rank"] == 1] == [[], []]
    assert "No reasons: transe cannot score without" in result.stderr


def test_any_model_that_reads_given_facts_is_explained_by_them(runs_directory):
    run = open_run(runs_directory / "precedent")
    graph, fact = (
        run.graph.add_unseen_entities([""]),
        (run.graph.relations.index("is"), run.graph.tails.index("is0x0")),
    )
    graph = replace(graph, given_facts=np.array([(graph.seen_head_count, *fact)]))
    answers = np.array([(graph.relations.index("has"), graph.tails.index("has0x0"))])
    (generic_reasons,), (precedent_reasons,) = (
        explain_answers(predictor, graph.seen_head_count, answers)
        for predictor in (ModelPredictor(run.load_model(graph)), load_predictor(run, graph, "cpu"))
    )
    assert [reason.removal for reason in generic_reasons] == [Removal(False, *fact)]
    assert generic_reasons[0][1:] == pytest.approx(precedent_reasons[0][1:], abs=1e-3)


def test_placeholder_run_error_includes_reason(command, tmp_path):
    write_placeholder(tmp_path / "run", "run", "the labels have 3 products.", invented=False)
    assert "the labels have 3 products" in command("predict", "--run", "run", "a", status=1).stderr


@pytest.mark.parametrize(("head_count", "has_caveat"), [(3, True), (100, False)])
def test_low_head_count_adds_caveat(command, tmp_path, head_count, has_caveat):
    rows = [(f"head {index}", "r", f"tail {index % 2}") for index in range(head_count)]
    run = train_small_run(build_dataset({"train": rows, "valid": [], "test": []}), tmp_path)
    assert (f"only {head_count} heads" in command("predict", "--run", run, "head 0").stderr) == has_caveat


def test_unseen_product_predictions_include_probabilities_and_precedents(predict_rows, sample):
    dataset = open_dataset(sample / "datasets/formulations")
    triples, products = dataset.tables["train"], dataset.tables["products"].set_index("product_id")
    active_name, inactive_name = (
        triples.query(f"relation == '{name}'")["tail"].mode()[0] for name in ("active", "inactive")
    )
    rows = predict_rows(
        "formulations", "--given", f"active={active_name.lower()}", "--given", f"inactive={inactive_name}"
    )
    assert len(rows) == 10 and inactive_name not in {row["tail"] for row in rows}
    for row in rows:
        assert 0 < row["probability"] < 1 and row["invented"] and not row["stated"] and row["precedents"]
        for precedent in row["precedents"]:
            product = products.loc[precedent["product_id"]]
            assert (product["ndc"], product["set_id"]) == (precedent["ndc"], precedent["set_id"])
            assert row["tail"] in set(triples[triples["head"] == product["head"]]["tail"])


def test_precedents_are_human_products_whose_label_lists_tail(tmp_path):
    heads = ["animal 1", "animal 2", "animal 3", "bulk", "mixed", "mined"]
    rows = [("query", "r", "y"), *((head, "r", "x") for head in heads)]
    dataset = build_dataset({"train": rows, "valid": [], "test": []})
    label_types = ["animal", "animal", "animal", "bulk", "animal", "human", "human"]
    products = pd.DataFrame({"head": [*heads, "mixed"], "label_type": label_types, "ndc": [*"123456", ""]})
    tables = {"products": products, "mined": dataset.tables["train"].tail(1).assign(score=0.9)}
    run = train_small_run(replace(dataset, tables=dataset.tables | tables), tmp_path, "precedent", epochs=1)
    precedents = api.predict(run, "query").set_index("tail").loc["x", "precedents"]
    assert precedents == [{"label_type": "human", "ndc": ""}]


@pytest.mark.parametrize("relation", ["has", "treats"])
def test_mined_flag_and_score_are_in_all_output_formats(command, tmp_path, relation):
    write_dataset(build_clustered_dataset(), tmp_path / "base")
    (tmp_path / "mined.csv").write_text(f"head,relation,tail,score\nalfa 1,{relation},PEANUT OIL,0.91\n")
    command("augment", "--dataset", "base", "--text-triples", "mined.csv", "--out", "plus")
    command("train", "--dataset", "plus", "--model", "frequency", "--out", "run")
    arguments = ("predict", "--run", "run", "alfa 1")
    for output_format, read_rows in {"json": pd.read_json, "csv": pd.read_csv}.items():
        rows = read_rows(io.StringIO(command(*arguments, "--format", output_format).stdout)).set_index("tail")
        assert rows.loc["PEANUT OIL", ["stated", "mined", "rank"]].tolist() == [False, True, 0]
        assert rows["mined_score"].dropna().to_dict() == {"PEANUT OIL": pytest.approx(0.91)}
        assert rows["stated"].any() and not (rows["stated"] & rows["mined"]).any()
    stated_section, mined_section, predicted_section = command(*arguments).stdout.split("\n\n")
    assert (
        mined_section.startswith("Mined")
        and "PEANUT OIL  0.910" in mined_section
        and "PEANUT" not in stated_section + predicted_section
    )


@pytest.mark.parametrize("bipartite", [True, False])
def test_head_is_predicted_as_tail_only_for_relation_with_self_loops(tmp_path, bipartite):
    rows = [
        ("a", "next", "b"),
        ("b", "next", "c"),
        ("c", "next", "a"),
        ("b", "like", "b"),
        ("c", "like", "a"),
    ]
    run = train_small_run(build_dataset({"train": rows, "valid": [], "test": []}, bipartite), tmp_path)
    # In a bipartite graph the tail "a" and the head "a" are distinct entities.
    expected = {"like", "next"} if bipartite else {"like"}
    assert set(api.predict(run, "a").query("tail == 'a'")["relation"]) == expected


def test_invalid_rows_are_reported_by_number_and_valid_rows_are_processed(
    command, runs_directory, predict_rows, tmp_path
):
    (tmp_path / "q.csv").write_text(
        "Head;Relation\nbravo 2;is\nalfa 1;nope\n;is\nnobody;is\nAlfa 1;HAS\na;b;is\n"
    )
    result = command("predict", "--run", runs_directory / "transe", "--queries", "q.csv", "--format", "json")
    expected = predict_rows("transe", "bravo 2", "--relation", "is")
    expected += predict_rows("transe", "alfa 1", "--relation", "has")
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(result.stdout)), pd.DataFrame(expected), atol=1e-4)
    assert [row_number for row_number in range(2, 8) if f"row {row_number} " in result.stderr] == [3, 4, 5, 7]


def test_names_are_escaped_in_csv_and_table_output(command, tmp_path):
    rows = [("a", "r", "=1+1"), ("b", "r", "\x1b[2J"), ("c", "r", "x")]
    run = train_small_run(build_dataset({"train": rows, "valid": rows, "test": rows}), tmp_path)
    assert ",'=1+1," in command("predict", "--run", run, "c", "--format", "csv").stdout
    assert "\x1b" not in command("predict", "--run", run, "c").stdout


def test_name_of_active_ingredient_is_treated_as_given_fact(predict_rows, sample):
    triples = open_dataset(sample / "datasets/formulations").tables["train"]
    active_name = triples.query("relation == 'active'")["tail"].iloc[0]
    name_scores, given_scores, default_scores = (
        [row["score"] for row in predict_rows("formulations", *arguments, "--given", "form=tablet")]
        for arguments in ([active_name], ["--given", f"active={active_name}"], [])
    )
    assert name_scores == given_scores != default_scores
