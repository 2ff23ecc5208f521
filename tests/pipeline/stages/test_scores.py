"""Tests of `evaluate --scores` and `api.evaluate_scores`."""

import json
from pathlib import Path

import hypothesis
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import strategies as st

from models.core.scoring import score_blocks
from pipeline import api
from pipeline.datasets import TRIPLE_COLUMNS, open_dataset, write_dataset
from pipeline.datasets.encoding import encode_dataset
from pipeline.readers import scores as score_reader
from pipeline.runs.store import open_run
from tests.models.graphs import build_dataset, build_random_dataset

HEADER = "head,relation,tail,score\n"
RANK_KEYS = ("raw", "filtered", "interval", "by_relation", "by_head_frequency", "baseline_difference")


@pytest.fixture
def small_dataset(tmp_path):
    """Write a dataset with the candidates a to e, and the one test query (x, has, ?), whose answer is b."""
    splits = {
        "train": [("x", "has", "a"), *(("y", "has", tail) for tail in "bcde")],
        "valid": [("y", "has", "a")],
        "test": [("x", "has", "b")],
    }
    write_dataset(build_dataset(splits), tmp_path / "data/datasets/small")
    return tmp_path / "data/datasets/small"


@pytest.fixture(params=[0, score_reader.MIN_ARROW_BYTES], ids=["arrow", "read_table"])
def each_reader(request, monkeypatch):
    monkeypatch.setattr(score_reader, "MIN_ARROW_BYTES", request.param)


def export_scores(dataset_directory, run_directory):
    """Return the run's score of every candidate of every query, as rows with a `side`."""
    graph = encode_dataset(open_dataset(dataset_directory)).graph
    model, rows = open_run(run_directory).load_model(graph), []
    anchors, directions = np.indices((len(graph.heads), graph.direction_count)).reshape(2, -1)
    blocks = score_blocks(model, anchors, directions, np.arange(graph.candidate_count))
    for (index, answer), score in np.ndenumerate(torch.cat([scores for _, scores in blocks]).numpy()):
        is_head_query, relation = divmod(directions[index], len(graph.relations))
        triple = [graph.heads[anchors[index]], graph.relations[relation], graph.tails[answer]]
        rows.append([*triple[::-1], score, "head"] if is_head_query else [*triple, score, "tail"])
    return pd.DataFrame(rows, columns=[*TRIPLE_COLUMNS, "score", "side"])


@pytest.mark.parametrize("bipartite", [True, False])
@pytest.mark.parametrize(("model", "protocol"), [("frequency", "zhang"), ("complex", "standard")])
def test_exported_scores_give_the_metrics_of_their_run(tmp_path, each_reader, bipartite, model, protocol):
    dataset, settings = tmp_path / "dataset", {"epochs": 1, "dim": 8} if model == "complex" else {}
    write_dataset(build_random_dataset(1, bipartite, entity_count=45), dataset)
    run = api.train(dataset, tmp_path / "run", model, **settings)
    expected_metrics, rows = api.evaluate(dataset, run, protocol=protocol), export_scores(dataset, run)
    assert expected_metrics["unseen_tails"]
    rows = rows.drop(columns="side") if bipartite else rows
    rows.to_csv(tmp_path / "scores.csv.gz", index=False)
    rows.to_parquet(tmp_path / "scores.parquet")

    def look_up_scores(triples):
        return triples.merge(rows, how="left")["score"]

    for scores in (rows, tmp_path / "scores.csv.gz", tmp_path / "scores.parquet", look_up_scores):
        metrics = api.evaluate_scores(dataset, scores, protocol=protocol)
        assert [metrics[key] for key in RANK_KEYS] == [expected_metrics[key] for key in RANK_KEYS]
        assert metrics["unscored_candidates"] == 0


@pytest.mark.parametrize(
    ("scores", "expected_ranks", "unscored_counts"),
    [
        ({"a": 9, "b": -1e308, "c": 7}, (3, 2), (2, 0)),
        ({"a": 1, "b": 1, "c": 1, "d": 1, "e": 0}, (2.5, 2), (0, 0)),
        ({"b": 1 + 1e-12, "c": 1}, (1, 1), (3, 0)),
        ({"a": -5, "c": -9}, (4, 3), (3, 1)),
    ],
)
def test_unscored_candidates_tie_for_last_rank(
    command, small_dataset, scores, expected_ranks, unscored_counts
):
    Path("tool.csv").write_text(HEADER + "".join(f"x,has,{tail},{score}\n" for tail, score in scores.items()))
    summary = command("evaluate", "--dataset", "small", "--scores", "tool.csv").stderr
    metrics = json.loads(Path("data/metrics/small-scores-tool/metrics.json").read_text())
    assert (metrics["raw"]["mean_rank"], metrics["filtered"]["mean_rank"]) == expected_ranks
    assert (metrics["unscored_candidates"], metrics["unscored_answers"]) == unscored_counts
    assert (f"{unscored_counts[0]} of 5 candidates are unscored" in summary) == bool(unscored_counts[0])


def test_score_without_side_applies_to_head_and_tail_queries(tmp_path):
    splits = {"train": [("a", "r", "b"), ("c", "r", "a")], "valid": [], "test": [("b", "r", "c")]}
    write_dataset(build_dataset(splits, bipartite=False), tmp_path / "dataset")
    rows = pd.DataFrame({"head": ["b", "a"], "relation": "r", "tail": "c", "score": [1, 2]})
    api.evaluate_scores(tmp_path / "dataset", rows, tmp_path / "metrics")
    ranks = pd.read_parquet(tmp_path / "metrics/ranks.parquet")
    assert dict(zip(ranks["side"], ranks["raw_rank"], strict=True)) == {"tail": 1, "head": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "x,has,a,1\nx,has,b,NaN\n", "the score of (x, has, b) is"),
        (HEADER + "x,has,b,\n", "(x, has, b) is NaN or empty"),
        (HEADER + "x,has,b,-inf\n", 'is "-inf"'),
        (HEADER + "x,has,b,high\n", 'is "high"'),
        (HEADER + 'x,has,b,"1,234"\n', 'is "1,234"'),
        (HEADER + "x,has,a,1\nx,has,b,1\nx,has, b,2\n", "duplicate rows for (x, has,"),
        (HEADER + "x,has,z,1\nx,has,w,1\n", 'unknown tail "z" (2 unknown)'),
        (HEADER + "x,hass,b,1\n", 'Did you mean "has"?'),
        (HEADER + "b,has,x,1\n", 'unknown head "b"'),
        (HEADER + ",has,b,1\n", 'unknown head ""'),
        (HEADER + "y,has,b,1\n", "no score for any query of the test split"),
        (HEADER, "no rows of scores"),
        ("head,relation,tail\nx,has,b\n", 'no column "score"'),
        ("head,relation,tail,score,score\nx,has,b,1,2\n", 'two columns named "score"'),
        ("head,relation,tail,score,side\nx,has,b,1,left\n", 'unknown side "left"'),
        ("head,relation,tail,score,side\nx,has,b,1,head\n", "this dataset predicts tails"),
    ],
)
def test_invalid_scores_are_rejected_in_one_line(command, small_dataset, each_reader, text, message):
    Path("tool.csv").write_text(text)
    error = command("evaluate", "--dataset", "small", "--scores", "tool.csv", status=1).stderr
    assert "tool.csv" in error and message in error
    assert not Path("data/metrics/small-scores-tool").exists()


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda triples: 1.0, r"shape \(\) for 5 rows"),
        (lambda triples: np.where(triples["tail"] == "c", np.nan, 1), r"\(x, has, c\) is NaN"),
        (pd.DataFrame({"head": ["x"], "relation": "has", "tail": None, "score": 1}), 'unknown tail ""'),
        (pd.DataFrame({"head": ["x"]}), 'one column "relation"'),
        ({"head": ["x"]}, "scores is a dict"),
    ],
)
def test_invalid_function_or_data_frame_is_rejected(small_dataset, scores, message):
    with pytest.raises(api.InputError, match=message):
        api.evaluate_scores(small_dataset, scores)


def test_classification_is_reported_only_if_every_labelled_triple_is_scored(tmp_path):
    splits = {"train": [("x", "has", tail) for tail in "ab"]}
    for split, head in {"valid": "y", "test": "z"}.items():
        splits |= {split: [(head, "has", "a")], f"{split}_false": [(head, "has", "b")]}
    write_dataset(build_dataset(splits), dataset := tmp_path / "dataset")
    rows = pd.DataFrame(
        {"head": list("yyzz"), "relation": "has", "tail": list("abab"), "score": [1, 0, 2, 1]}
    )
    assert api.evaluate_scores(dataset, rows)["classification"]["accuracy"] == 0.5
    assert "classification" not in api.evaluate_scores(dataset, rows[2:])
    with pytest.raises(api.InputError, match="omit --classify"):
        api.evaluate_scores(dataset, rows[2:], classify=True)


def test_scores_cannot_replace_the_evaluation_of_a_pair(command, small_dataset):
    Path("params.yaml").write_text("pairs: {counts: {train: {dataset: data/datasets/small}}}")
    Path("tool.csv").write_text(HEADER + "x,has,b,1\n")
    arguments = ["evaluate", "--dataset", "small", "--scores", "tool.csv"]
    assert "could overwrite" in command(*arguments, "--out", "data/metrics/counts", status=1).stderr
    assert "Recorded" not in command(*arguments).stderr
    assert "excludes --run" in command(*arguments, "--run", "counts", status=2).stderr


@hypothesis.settings(max_examples=12)
@hypothesis.given(
    scores=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    separator=st.sampled_from("\t,;|"),
    has_header=st.booleans(),
)
def test_both_readers_return_the_written_rows(tmp_path_factory, scores, separator, has_header):
    path = tmp_path_factory.getbasetemp() / "written-scores.csv"
    rows = pd.DataFrame({"head": "NA", "relation": "007", "tail": "Café", "score": scores})
    rows.to_csv(path, sep=separator, header=has_header, index=False)
    for read_rows in (score_reader.read_scores(path), score_reader._read_with_arrow(path)):
        assert read_rows[TRIPLE_COLUMNS].to_numpy().tolist() == rows[TRIPLE_COLUMNS].to_numpy().tolist()
        assert read_rows["score"].tolist() == pytest.approx(scores, rel=1e-15)
