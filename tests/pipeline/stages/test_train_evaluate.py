"""Tests of the `train` and `evaluate` commands."""

import hashlib
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from models.registry import MODEL_REGISTRY
from pipeline import api
from pipeline.datasets import write_dataset
from pipeline.stages.evaluate import evaluate_run
from pipeline.stages.train import train_run
from tests.models.graphs import build_clustered_dataset, build_dataset


@pytest.fixture
def default_dataset(tmp_path):
    write_dataset(build_clustered_dataset(), tmp_path / "data/datasets/prfreq")


def read_json(path):
    return json.loads(Path(path).read_text())


def test_metrics_match_rank_table(command, default_dataset):
    command("train", "--model", "transe", "--set", "epochs=3")
    command("evaluate", "--model", "transe", "--classify")
    metrics, ranks = (
        read_json("data/metrics/prfreq-transe/metrics.json"),
        pd.read_parquet("data/metrics/prfreq-transe/ranks.parquet"),
    )
    assert metrics["queries"] == len(ranks) == 36
    assert metrics["filtered"]["mrr"] == pytest.approx((1 / ranks["filtered_rank"]).mean())
    assert metrics["by_relation"]["is"]["raw"]["mean_rank"] == pytest.approx(
        ranks.query("relation == 'is'")["raw_rank"].mean()
    )
    assert list(metrics["by_head_frequency"]) == ["0", "<=1", "<=2", ">2"]
    assert metrics["classification"]["triples"] == 72 and set(metrics["classification"]["by_relation"]) == {
        "has",
        "is",
    }


def test_set_overrides_params_which_override_recipe(command, default_dataset):
    Path("custom.yaml").write_text("dim: 7\nepochs: 9\n")
    command(
        "train", "--model", "transe", "--recipe", "bordes", "--params", "custom.yaml", "--set", "epochs=1"
    )
    settings = read_json("data/runs/prfreq-transe/run.json")["settings"]
    assert (settings["margin"], settings["dim"], settings["epochs"]) == (0.5, 7, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "transe", "--set", "epoch=1"], 'Did you mean "epochs"'),
        (["--model", "transe", "--set", "dim=big"], "dim=big"),
        (["--model", "trans"], 'Did you mean "transe"'),
        (["--model", "gru", "--recipe", "bordes"], "It has: zhang"),
        (["--model", "transe", "--set", "learning_rate=1e30"], "learning_rate"),
        (["--model", "transe", "--device", "abacus"], "not available"),
        (["--dataset", "nowhere"], "does not exist"),
    ],
)
def test_invalid_input_produces_one_line_error_and_no_run(command, default_dataset, arguments, message):
    assert message in command("train", *arguments, status=1).stderr
    assert not list(Path().glob("data/runs/*"))


def test_evaluation_rejects_mismatched_dataset(command, default_dataset):
    command("train", "--model", "frequency")
    dataset = build_clustered_dataset()
    tables = dataset.tables
    tables_by_difference = {
        "vocabulary": {"entities": tables["entities"][::-1]},
        "training split": {"train": tables["train"][1:]},
        "validation split": {"valid": tables["test"], "test": tables["valid"]},
        "test split": {"test": pd.concat([tables["test"], tables["valid"][:1]])},
    }
    arguments = ("evaluate", "--run", "prfreq-frequency", "--dataset", "other", "--out", "m")
    for difference, changed_tables in tables_by_difference.items():
        write_dataset(replace(dataset, tables=tables | changed_tables), Path("other"))
        assert f"another {difference}" in command(*arguments, status=1).stderr
    write_dataset(replace(dataset, tables=tables | {"valid": tables["valid"][::-1]}), Path("other"))
    command(*arguments)


def test_manifests_record_input_digests(command, default_dataset):
    Path("vectors.txt").write_text("alfa 1 2\n")
    settings = {"epochs": 1, "dim": 2, "word_vectors": "vectors.txt"}
    evaluate_run(
        "prfreq", train_run("prfreq", "ntn", Path("run"), settings=settings).output_directory, Path("m")
    )
    dataset, run, evaluation = map(
        read_json, ("data/datasets/prfreq/dataset.json", "run/run.json", "m/evaluation.json")
    )
    vectors_digest = hashlib.sha256(Path("vectors.txt").read_bytes()).hexdigest()
    assert run["inputs"] == {"dataset": dataset["digest"], "word_vectors": vectors_digest}
    assert evaluation["inputs"] == {"dataset": dataset["digest"], "run": run["digest"]}


@pytest.mark.parametrize(
    ("test_slice", "counts", "caveats"),
    [
        (slice(400, 500), (0, 0), []),
        (slice(0, 100), (100, 0), ["100 of 100 test triples are also in training"]),
        (slice(370, 470), (0, 30), ["30 of 100 test triples are also in validation"]),
        (slice(400, 405), (0, 0), ["only 5 queries about 5 heads, too few for a reliable figure"]),
    ],
)
def test_test_split_metrics_include_caveats(command, test_slice, counts, caveats):
    rows = [(f"head {index}", "r", f"tail {index % 7}") for index in range(500)]
    write_dataset(
        build_dataset({"train": rows[:300], "valid": rows[300:400], "test": rows[test_slice]}), Path("d")
    )
    command("train", "--dataset", "d", "--model", "frequency", "--out", "run")
    summary = command("evaluate", "--run", "run", "--out", "m").stderr
    metrics = read_json("m/metrics.json")
    assert (metrics["triples_in_training"], metrics["test_triples_in_validation"]) == counts
    assert metrics["caveats"] == re.findall(r"Caveat: (.*)\.", summary) == caveats
    assert read_json("m/summary.json")["caveat"] == "".join(caveats)


def test_validation_metric_includes_caveats(command):
    rows = [("a", "r", "x"), ("b", "r", "y")]
    write_dataset(build_dataset({"train": rows, "valid": rows[:1], "test": rows}), Path("d"))
    summary = command("train", "--dataset", "d", "--model", "frequency", "--out", "run").stderr
    assert "1 of 1 validation triples are also in training; only 1 query" in summary


def test_unseen_answers_are_counted_on_each_side(command):
    rows = [(f"n{index}", "r", f"n{(index + 1) % 5}") for index in range(5)]
    test_rows = [("new 1", "r", "n0"), ("new 2", "r", "n1"), ("n0", "r", "new 3"), ("n0", "r", "n2")]
    write_dataset(
        build_dataset({"train": rows, "valid": rows, "test": test_rows}, bipartite=False), Path("d")
    )
    metrics = evaluate_run("d", train_run("d", "frequency", Path("run")).output_directory, Path("m")).metrics
    assert (metrics["unseen_tails"], metrics["queries"]) == (3, 8)
    unseen_rows = pd.read_parquet("m/ranks.parquet").query("unseen")
    assert dict(zip(unseen_rows["head"], unseen_rows["side"], strict=True)) == {
        "new 1": "head",
        "new 2": "head",
        "n0": "tail",
    }


@pytest.mark.slow
def test_fb15k_237_has_30_unseen_answers(command, shared_directory):
    command("import", shared_directory / "graphs/fb15k-237", "--out", "d")
    run = api.train("d", "run", "transe", "bordes", epochs=1, dim=2, validate_every=0)
    assert api.evaluate("d", run)["unseen_tails"] == 30


def test_stages_import_no_specific_model():
    script = "import sys, pipeline.stages.train, pipeline.stages.evaluate; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "models.registry" in modules
    assert not set(modules) & {import_path.partition(":")[0] for import_path in MODEL_REGISTRY.values()}


def test_zhang_protocol_uses_zero_based_ranks_and_replaces_unseen_tail(command, tmp_path):
    rows = [("a", "r", "x"), ("b", "r", "x"), ("c", "r", "y")]
    write_dataset(build_dataset({"train": rows, "valid": rows, "test": [("c", "r", "new")]}), tmp_path / "d")
    command("train", "--dataset", "d", "--model", "frequency", "--out", "run")
    results = {}
    for protocol in ("standard", "zhang"):
        command("evaluate", "--run", "run", "--out", "m", "--protocol", protocol)
        metrics = read_json("m/metrics.json")
        results[protocol] = (metrics["raw"]["mean_rank"], metrics["raw"]["hits@1"], metrics["unseen_tails"])
    assert results == {"standard": (2, 0, 1), "zhang": (0, 1, 1)}


def test_formulations_report_seen_and_new_actives_separately(command, sample):
    command("train", "--dataset", sample / "datasets/formulations", "--set", "epochs=1", "--out", "run")
    command("evaluate", "--run", "run", "--out", "m")
    metrics, test_triples = (
        read_json("m/metrics.json"),
        pd.read_parquet(sample / "datasets/formulations/test.parquet"),
    )
    assert (
        metrics["seen_actives"]["queries"] + metrics["new_actives"]["queries"]
        == test_triples["head"].nunique()
    )
    assert 0 < metrics["seen_actives"]["calibration_error"] < metrics["seen_actives"]["average_precision"] < 1


def test_frequency_reproduces_reference_metrics_on_paper_data(command, shared_directory):
    command("import", shared_directory / "graphs/paper-prfreq", "--bipartite", "--out", "d")
    command("train", "--dataset", "d", "--model", "frequency", "--out", "run")
    command("evaluate", "--run", "run", "--out", "m")
    assert round(read_json("m/metrics.json")["filtered"]["mrr"], 3) == 0.280
    command("evaluate", "--run", "run", "--out", "m", "--protocol", "zhang")
    assert round(read_json("m/metrics.json")["raw"]["mean_rank"], 2) == 66.83


@pytest.mark.slow
def test_default_transe_reaches_minimum_mrr_on_paper_data(command, shared_directory):
    command("import", shared_directory / "graphs/paper-prfreq", "--bipartite", "--out", "d")
    command("train", "--dataset", "d", "--model", "transe", "--out", "run")
    command("evaluate", "--run", "run", "--out", "m")
    assert read_json("m/metrics.json")["filtered"]["mrr"] > 0.55


def test_help_does_not_import_numerical_libraries():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pipeline", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "click" in imported_modules and not imported_modules & {
        "torch",
        "pandas",
        "pydantic",
        "numpy",
        "pyarrow",
    }
