"""Tests of training and evaluating with several seeds."""

import json
from pathlib import Path
from statistics import mean, stdev

import pandas as pd
import pytest

from pipeline import api
from pipeline.config.params import read_block
from pipeline.datasets import write_dataset
from pipeline.stages import seeds as seeds_stage
from tests.files import read_directory_contents
from tests.models.graphs import build_clustered_dataset

SETTINGS = {"model": "complex", "epochs": 1, "dim": 4}


@pytest.fixture(autouse=True)
def write_default_dataset(command):
    write_dataset(build_clustered_dataset(), Path("data/datasets/prfreq"))


def write_pair(**pair_values):
    pair = {"train": {"dataset": "data/datasets/prfreq", **SETTINGS}, "evaluate": {}, **pair_values}
    Path("params.yaml").write_text(json.dumps({"pairs": {"pair": pair}}))


def test_metrics_are_the_mean_and_deviation_of_separate_trainings(command):
    write_pair(seeds=[4, 2, 9])
    command("train", "--params", "params.yaml", "--out", "data/runs/pair")
    assert "means over 3 seeds" in command("evaluate", "--run", "pair").stderr
    separate_metrics = [
        api.evaluate("prfreq", api.train("prfreq", f"run-{seed}", seed=seed, **SETTINGS))
        for seed in (4, 2, 9)
    ]
    values = [metrics["filtered"]["mrr"] for metrics in separate_metrics]
    metrics, summary = (
        json.loads(Path(f"data/metrics/pair/{name}.json").read_text()) for name in ("metrics", "summary")
    )
    assert [item["filtered"]["mrr"] for item in metrics["seeds"]] == values and stdev(values) > 0
    assert [summary[key] for key in ("mrr", "mrr_std", "seeds")] == [
        round(mean(values), 4),
        round(stdev(values), 4),
        3,
    ]
    assert metrics["by_relation"]["is"]["raw"]["mrr"] == pytest.approx(
        mean(item["by_relation"]["is"]["raw"]["mrr"] for item in separate_metrics)
    )
    assert pd.read_parquet("data/metrics/pair/ranks.parquet")["seed"].unique().tolist() == [4, 2, 9]
    row = api.compare_runs("pair", "data/runs/pair/seeds/2").set_index("metric").loc["mrr"]
    assert (row["difference"], row["first_std"]) == pytest.approx((mean(values) - values[1], stdev(values)))
    assert api.predict("pair", "alfa 1", "is").equals(api.predict("run-4", "alfa 1", "is"))


def test_seeds_option_is_recorded_and_removing_it_removes_the_other_runs(command):
    write_pair()
    command("train", "--out", "data/runs/pair", "--seeds", "2", "--set", "seed=5")
    assert read_block(Path("params.yaml"), "pairs", "pair")["seeds"] == 2
    assert "seed 6" in command("train", "--out", "data/runs/pair").stderr
    write_pair()
    command("train", "--out", "data/runs/pair")
    assert not list(Path("data/runs").glob("*/seeds/*")) and not list(Path("data/runs").glob(".*"))


def test_resume_skips_finished_seeds_and_refuses_changed_settings(monkeypatch):
    train_run, trained_seeds = seeds_stage.train_run, []

    def interrupt_second_call(*arguments, **options):
        trained_seeds.append(arguments[4]["seed"])
        if len(trained_seeds) == 2:
            raise KeyboardInterrupt
        return train_run(*arguments, **options)

    expected_contents = read_directory_contents(api.train("prfreq", "whole", seeds=2, **SETTINGS))
    monkeypatch.setattr(seeds_stage, "train_run", interrupt_second_call)
    with pytest.raises(KeyboardInterrupt):
        api.train("prfreq", "run", seeds=2, **SETTINGS)
    with pytest.raises(api.InputError, match="Cannot resume"):
        api.train("prfreq", "run", seeds=2, resume=True, **SETTINGS | {"dim": 8})
    run = api.train("prfreq", "run", seeds=range(2), resume=True, **SETTINGS)
    assert trained_seeds == [0, 1, 1] and read_directory_contents(run) == expected_contents


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--seeds 0", 1, "count from 1 to 100"),
        ("--seeds 1,1", 1, "distinct"),
        ("--seeds 1,2 --set seed=3", 1, "conflicts"),
        ("--seeds many", 2, "not a count"),
        ("--seeds 2 --final", 2, "excludes --final"),
    ],
)
def test_invalid_seeds_are_rejected(command, arguments, status, message):
    assert message in command("train", "--model", "frequency", *arguments.split(), status=status).stderr
