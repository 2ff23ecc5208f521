"""`tune` searches on validation only, resumes, and writes a run that the other commands accept."""

import json
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import distributed
import numpy as np
import pandas as pd
import pytest

from models.core.errors import ModelError
from models.embedding.complex import ComplEx
from models.registry import MODEL_REGISTRY, load_model_class
from pipeline import api
from pipeline.datasets import write_dataset
from pipeline.errors import InputError
from pipeline.stages import trial, tune
from pipeline.stages.train import resolve_model_settings
from tests.models.graphs import build_clustered_dataset, build_dataset

FIXED_SETTINGS = {"dim": 4, "epochs": 2, "hints": 0}
SPACE = {"learning_rate": {"low": 0.005, "high": 0.3, "log": True}, "dropout": [0.0, 0.1]}
TIME_COLUMNS = ["seconds", "end_time"]


def run_search(dataset, directory, **options):
    """Tune a small `complex`, and return its table of trials without the times."""
    arguments = {"model": "complex", "space": SPACE, "trials": 2} | FIXED_SETTINGS | options
    run_directory = api.tune_model(dataset, directory, **arguments)
    return pd.read_parquet(run_directory / "trials.parquet").drop(columns=TIME_COLUMNS)


def read_weights(run_directory):
    return (run_directory / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    return write_dataset(build_clustered_dataset(), tmp_path_factory.mktemp("tune") / "clusters").directory


@pytest.fixture(scope="module")
def finished_search(dataset_directory):
    """Return the directory and the trials of an uninterrupted search."""
    directory = dataset_directory.with_name("search")
    return directory, run_search(dataset_directory, directory, trials=7)


def test_first_trial_has_defaults_and_best_trial_equals_train(dataset_directory, finished_search, tmp_path):
    directory, trials = finished_search
    default_run = api.train(dataset_directory, tmp_path / "default", "complex", **FIXED_SETTINGS)
    default_manifest = json.loads((default_run / "run.json").read_text())
    assert list(trials["number"]) == list(range(7)) and trials["params_learning_rate"].is_unique
    assert json.loads(trials["settings"][0]) == default_manifest["settings"]
    assert trials["value"][0] == default_manifest["best_checkpoint"]["validation"]

    best_trial = trials.loc[trials["value"].idxmax()]
    assert best_trial["number"] > 0
    best_run = api.train(
        dataset_directory, tmp_path / "best", "complex", **json.loads(best_trial["settings"])
    )
    assert read_weights(directory) == read_weights(best_run)
    assert api.evaluate(dataset_directory, directory)["filtered"]["mrr"] > 0


def test_interrupted_search_resumes_to_same_result(dataset_directory, finished_search, tmp_path, monkeypatch):
    fit_model, call_numbers = trial.fit_model, count()

    def interrupt_fourth_call(*arguments):
        if next(call_numbers) == 3:
            raise KeyboardInterrupt
        return fit_model(*arguments)

    monkeypatch.setattr(trial, "fit_model", interrupt_fourth_call)
    with pytest.raises(KeyboardInterrupt):
        run_search(dataset_directory, tmp_path, trials=7)
    assert len(pd.read_parquet(tmp_path / "trials.parquet")) == 3
    pd.testing.assert_frame_equal(run_search(dataset_directory, tmp_path, trials=7), finished_search[1])
    assert next(call_numbers) == 8
    assert read_weights(tmp_path) == read_weights(finished_search[0])


@pytest.mark.parametrize(
    ("options", "expected_cause"),
    [
        ({"dataset": build_clustered_dataset(bipartite=False)}, "dataset"),
        ({"model": "transe"}, "--model"),
        ({"dim": 8}, "--set"),
        ({"space": {"dropout": [0.2]}}, "search space"),
    ],
)
def test_resuming_with_other_arguments_is_refused(
    dataset_directory, finished_search, options, expected_cause
):
    with pytest.raises(InputError, match=f"cannot resume with another {expected_cause}"):
        run_search(**{"dataset": dataset_directory, "directory": finished_search[0]} | options)


def test_damaged_history_is_refused(dataset_directory, tmp_path):
    run_search(dataset_directory, tmp_path, trials=1)
    (tmp_path / "trials.parquet").write_text("truncated")
    with pytest.raises(InputError, match=r"damaged: trials\.parquet"):
        run_search(dataset_directory, tmp_path)


def test_test_split_is_not_read(finished_search, tmp_path):
    directory = write_dataset(build_clustered_dataset(), tmp_path / "dataset").directory
    (directory / "test.parquet").write_text("not Parquet")
    pd.testing.assert_frame_equal(run_search(directory, tmp_path / "run"), finished_search[1][:2])


@pytest.mark.parametrize("is_stored", [True, False])
def test_run_is_evaluable_if_only_test_split_has_a_relation(tmp_path, is_stored):
    splits = {name: build_clustered_dataset().tables[name] for name in ("train", "valid", "test")}
    splits["test"].iloc[0, 1] = "another"
    dataset = build_dataset(splits)
    dataset = write_dataset(dataset, tmp_path / "dataset").directory if is_stored else dataset
    run_search(dataset, tmp_path / "run", trials=1)
    assert api.evaluate(dataset, tmp_path / "run")["filtered"]["mrr"] > 0


def test_diverging_trial_is_recorded_and_search_continues(dataset_directory, tmp_path):
    trials = run_search(dataset_directory, tmp_path / "run", learning_rate=1e30, trials=3)
    assert list(trials["state"]) == ["failed", "complete", "complete"]
    assert "NaN or infinite" in trials["error"][0] and pd.isna(trials["value"][0])
    with pytest.raises(InputError, match=r"No trial completed.*NaN or infinite"):
        run_search(dataset_directory, tmp_path / "none", learning_rate=1e30, space={"dropout": [0.0]})
    assert not (tmp_path / "none").exists()


def test_plugin_fault_in_first_trial_ends_search(dataset_directory, tmp_path, monkeypatch):
    def raise_plugin_error(*_):
        raise ModelError("The plug-in failed") from TypeError()

    monkeypatch.setattr(trial, "fit_model", raise_plugin_error)
    with pytest.raises(ModelError, match="The plug-in failed"):
        run_search(dataset_directory, tmp_path)


def test_choices_may_be_numpy_array(dataset_directory, tmp_path):
    assert list(run_search(dataset_directory, tmp_path, space={"dim": np.array([6])})["params_dim"]) == [4, 6]


def test_trial_below_median_is_pruned(dataset_directory, tmp_path):
    space = {"learning_rate": {"low": 1e-9, "high": 1e-8}}
    trials = run_search(
        dataset_directory, tmp_path, space=space, trials=3, learning_rate=0.2, epochs=6, validate_every=2
    )
    assert list(trials["state"]) == ["complete", "complete", "pruned"]
    assert [list(steps) for steps in trials["steps"]] == [[3, 6, 10], [3, 6, 10], [3]]


@pytest.mark.parametrize(("timeout", "expected_count"), [(0.5, 1), (2.5, 2)])
def test_timeout_stops_running_trial_but_not_first(
    dataset_directory, tmp_path, monkeypatch, timeout, expected_count
):
    fit_model, started_trials = trial.fit_model, []
    clock = SimpleNamespace(time=lambda: len(started_trials))  # each trial takes one second

    def advance_clock_and_fit(*arguments):
        started_trials.append(arguments)
        return fit_model(*arguments)

    monkeypatch.setattr(trial, "fit_model", advance_clock_and_fit)
    for module in (trial, tune):
        monkeypatch.setattr(module, "time", clock)
    assert len(run_search(dataset_directory, tmp_path, trials=None, timeout=timeout)) == expected_count


def test_trials_run_on_cluster(dataset_directory, finished_search, tmp_path):
    cluster_options = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**cluster_options) as cluster:
        trials = run_search(dataset_directory, tmp_path, trials=3, scheduler=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 3
    pd.testing.assert_frame_equal(trials, finished_search[1][:3])


@pytest.mark.parametrize("model", MODEL_REGISTRY)
def test_default_space_is_valid(model):
    space = tune._resolve_space(model, None, {}, resolve_model_settings(model, None, {}))
    assert space.keys() == load_model_class(model).search_space.keys()
    assert bool(space) == (model != "frequency")


def test_model_without_space_searches_learning_rate(dataset_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(ComplEx, "search_space", {})
    trials = run_search(dataset_directory, tmp_path, space=None)
    assert list(trials.filter(like="params_")) == ["params_learning_rate"]  # `dim` is fixed


def test_dataset_without_validation_is_refused(tmp_path):
    dataset = build_clustered_dataset()
    with pytest.raises(InputError, match="no validation triples"):
        run_search(replace(dataset, tables=dataset.tables | {"valid": dataset.tables["valid"][:0]}), tmp_path)


def test_command_prints_settings_of_best_trial(command, dataset_directory, tmp_path):
    (tmp_path / "space.yaml").write_text("learning_rate: [1e-1]\nn3: [null]")
    arguments = ["--dataset", dataset_directory, "--model", "complex", "--set", "dim=4", "--set", "epochs=2"]
    result = command(
        "tune", *arguments, "--set", "learning_rate=1e-9", "--trials", 2, "--space", "space.yaml"
    )
    assert result.stderr.endswith("--set dim=4 --set epochs=2 --set learning_rate=0.1\n")
    command("evaluate", "--run", "clusters-complex-tuned")


def test_model_without_settings_has_one_trial(command, dataset_directory):
    result = command("tune", "--dataset", dataset_directory, "--model", "frequency")
    assert "(trials: 1 complete)" in result.stderr and "no setting to search" in result.stderr


def test_run_of_dvc_stage_is_refused(command, dataset_directory, tmp_path):
    (tmp_path / "params.yaml").write_text("pairs: {first: {train: {model: transe}}}")
    result = command("tune", "--dataset", dataset_directory, "--out", "data/runs/first", status=1)
    assert "`dvc repro` could overwrite" in result.stderr


@pytest.mark.parametrize(
    ("text", "expected_cause"),
    [
        ("learning_rat: [0.1]", 'complex has no setting "learning_rat". Did you mean "learning_rate"?'),
        ("colour: red", 'complex has no setting "colour"'),
        ("dim: 8", "dim is 8, and must be a list of choices, or a range"),
        ("dim: []", "dim is [], and must be"),
        ("dim: {min: 1, max: 2}", "must be a list of choices"),
        ("dim: [8, 0]", "cannot take dim=0"),
        ("dim: {low: 1.5, high: 4}", "cannot take dim=1.5"),
        ("dim: {low: 8, high: 4}", "low=8 above high=4"),
        ("dropout: {low: 0, high: 0.5, log: true}", "must be above 0"),
        ("dropout: {low: 0.1, high: 0.5, log: maybe}", "must be true or false"),
        ("dropout: {low: 0, high: .nan}", "cannot take dropout=nan"),
        ("optimizer: {low: adagrad, high: adamw}", "not numbers"),
        ("validate_every: [0, 1]", "validate_every"),
        ("[dim]", "the top level"),
        ("", "is empty"),
    ],
)
def test_invalid_space_is_reported_in_one_line(command, dataset_directory, tmp_path, text, expected_cause):
    (tmp_path / "space.yaml").write_text(text)
    arguments = ["--dataset", dataset_directory, "--model", "complex", "--space", "space.yaml"]
    message = command("tune", *arguments, status=1).stderr
    assert expected_cause in message and "space.yaml" in message
