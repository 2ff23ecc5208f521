"""Tests of `compare` and `api.compare_runs`."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline import api
from pipeline.datasets import write_dataset
from pipeline.storage.outputs import write_placeholder
from tests.models.graphs import build_clustered_dataset
from tests.pipeline.outputs import add_evaluation, add_run


@pytest.fixture(scope="module")
def evaluated_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluated")
    write_dataset(build_clustered_dataset(), directory / "datasets/prfreq")
    add_run(directory, "frequency")
    add_run(directory, "transe", epochs=20, learning_rate=0.1)
    return directory


@pytest.fixture(autouse=True)
def copy_outputs(command, evaluated_directory):
    shutil.copytree(evaluated_directory, "data")


def test_difference_from_frequency_equals_the_stored_baseline_difference(command):
    result = command("compare", "prfreq-transe", "prfreq-frequency", "--format", "json", "--out", "result")
    metrics = json.loads(Path("data/metrics/prfreq-transe/metrics.json").read_text())
    for row in json.loads(result.stdout):
        name = row["metric"]
        assert (row["first"], row["second"]) == (
            metrics["filtered"][name],
            metrics["baseline"]["filtered"][name],
        )
        assert row["difference"] == pytest.approx(row["first"] - row["second"])
        assert [row["difference"], row["low"], row["high"]] == metrics["baseline_difference"][name]
    assert "prfreq-transe has the higher MRR" in result.stderr
    summary = json.loads(Path("result/summary.json").read_text())
    assert 0 < summary["mrr_low"] < summary["mrr_difference"] < summary["mrr_high"]
    assert (
        "prfreq-transe has the higher MRR" in command("compare", "prfreq-frequency", "prfreq-transe").stderr
    )


def test_run_from_memory_is_evaluated_on_the_given_dataset(command):
    dataset = replace(api.open_dataset("prfreq"), directory=None)
    run = api.train(dataset, "run", model="frequency")
    assert "Pass --dataset" in command("compare", run, "prfreq-frequency", status=1).stderr
    assert "neither run" in command("compare", run, "prfreq-frequency", "--dataset", "prfreq").stderr


def test_run_without_evaluation_is_evaluated(command):
    rows = api.compare_runs("data/runs/prfreq-transe", "prfreq-transe")
    assert not rows[["difference", "low", "high"]].any(axis=None)
    assert "neither run" in command("compare", "prfreq-transe", "prfreq-transe").stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"split": "valid"}, "different splits"), ({"protocol": "zhang"}, "different protocols")],
)
def test_evaluations_under_different_conditions_are_rejected(command, settings, message):
    add_evaluation(Path("data"), "prfreq-transe", "other", **settings)
    assert message in command("compare", "other", "prfreq-transe", status=1).stderr


def test_missing_or_stale_evaluation_is_rejected(command):
    assert "does not exist" in command("compare", "absent", "prfreq-transe", status=1).stderr
    command("train", "--model", "transe", "--set", "epochs=1")
    assert "Evaluate again" in command("compare", "prfreq-transe", "prfreq-frequency", status=1).stderr


def test_omitted_evaluation_gives_a_placeholder(command):
    write_placeholder(Path("data/metrics/prfreq-transe"), "evaluation", "Too few heads.", invented=False)
    command("compare", "prfreq-transe", "prfreq-frequency", "--out", "result", "--keep-going")
    assert json.loads(Path("result/summary.json").read_text()) == {"omitted": "too little data"}
