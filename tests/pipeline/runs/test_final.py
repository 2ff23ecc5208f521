import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

from models.registry import MODEL_REGISTRY
from models.training import validation
from pipeline import api
from pipeline.config.params import read_block
from pipeline.datasets import SPLIT_NAMES, open_dataset, write_dataset
from pipeline.datasets.encoding import decode_triples
from pipeline.errors import InputError
from pipeline.runs.store import open_run
from pipeline.stages import train
from tests.models.graphs import build_clustered_dataset, build_dataset

SETTINGS = {"epochs": 4, "dim": 8, "validate_every": 1}


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("final") / "dataset"
    write_dataset(build_clustered_dataset(), directory)
    return directory


@pytest.fixture
def project(command, sample):
    command("init", ".")
    shutil.copytree(sample / "datasets", "data/datasets")


def list_run_triples(run):
    return set(
        zip(
            *(names.to_pylist() for names in decode_triples(run.graph, run.graph.facts).values()), strict=True
        )
    )


def list_dataset_triples(directory):
    return set(
        open_dataset(directory).concat_triples(*SPLIT_NAMES, "given").itertuples(index=False, name=None)
    )


@pytest.mark.parametrize("model", MODEL_REGISTRY)
def test_final_run_has_every_split_and_cannot_be_evaluated(dataset_directory, tmp_path, model):
    settings = {} if model == "frequency" else {"epochs": 1, "dim": 8}
    train.train_run(dataset_directory, model, tmp_path / "run", settings=settings, final=True)
    assert list_run_triples(open_run(tmp_path / "run")) == list_dataset_triples(dataset_directory)
    with pytest.raises(InputError, match="is a final run"):
        api.evaluate(dataset_directory, tmp_path / "run")


@pytest.mark.parametrize("bipartite", [True, False])
def test_held_out_entities_are_candidates_of_final_run(tmp_path, bipartite):
    splits = {"train": [("a", "r", "x")], "valid": [("b", "r", "y")], "test": [("c", "s", "z")]}
    write_dataset(build_dataset(splits, bipartite), tmp_path / "dataset")
    train.train_run(tmp_path / "dataset", "frequency", tmp_path / "run", final=True)
    graph = open_run(tmp_path / "run").graph
    assert set(graph.tails[: graph.candidate_count]) == set("xyz" if bipartite else "abcxyz")


def test_final_formulations_run_keeps_given_relations_and_families(sample, tmp_path):
    dataset_path = sample / "datasets/formulations"
    train.train_run(dataset_path, "frequency", tmp_path / "run", final=True)
    run, dataset = open_run(tmp_path / "run"), open_dataset(dataset_path)
    assert list_run_triples(run) == list_dataset_triples(dataset_path)
    given_relations = {run.graph.relations[index] for index in run.graph.given_relation_ids}
    assert given_relations == set(dataset.tables["given"]["relation"])
    assert len(np.unique(run.graph.family_ids)) == dataset.tables["entities"]["family"].nunique()
    excipient_names = (
        dataset.tables["entities"].query("side == 'tail'").set_index("name")["excipient"].dropna()
    )
    group_ids = run.graph.tail_group_ids[[run.graph.tails.index(name) for name in excipient_names.index]]
    assert np.array_equal(excipient_names.factorize(sort=True)[0], group_ids)


def test_final_run_stops_at_validated_epoch_and_reuses_only_a_matching_run(
    dataset_directory, tmp_path, monkeypatch
):
    def train_epoch_count(name, final=True, **settings):
        result = train.train_run(
            dataset_directory, "transe", tmp_path / name, None, SETTINGS | settings, final=final
        )
        return result.trained.curve[-1].epoch

    metrics = cycle([0.1, 0.9, 0.2, 0.3])
    monkeypatch.setattr(validation, "compute_filtered_mrr", lambda _: next(metrics))
    assert train_epoch_count("run-final") == 2
    metrics = cycle([0.1, 0.2, 0.9, 0.3])
    assert train_epoch_count("run", final=False) == 4
    metrics = cycle([0.9, 0.1, 0.2, 0.3])
    assert train_epoch_count("run-final") == 3
    assert train_epoch_count("run-final", seed=1) == 1


def test_final_run_trains_once_if_only_last_epoch_is_validated(dataset_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "compute_filtered_mrr", lambda _: pytest.fail("validation was run"))
    settings = SETTINGS | {"validate_every": 4}
    result = train.train_run(dataset_directory, "transe", tmp_path / "run", None, settings, final=True)
    assert result.trained.curve[-1].epoch == 4


def test_final_run_shares_the_settings_of_its_pair(command, project):
    command("train", "--final", "--model", "frequency", "--out", "data/runs/formulations-precedent-final")
    assert read_block(Path("params.yaml"), "pairs", "formulations-precedent", "train") == {
        "dataset": "data/datasets/formulations",
        "model": "frequency",
    }
    command("train", "--final", "--out", "data/runs/formulations-precedent-final")
    assert open_run("formulations-precedent-final").manifest["model"] == "frequency"


def test_final_run_never_adds_or_replaces_a_pair(command, project):
    Path("params.yaml").write_text(original_text := "pairs: {counts: {train: {model: frequency}}}")
    command("train", "--final", "--model", "frequency")
    command("train", "--final", "--model", "frequency", "--out", "data/runs/formulations-precedent-final")
    assert open_run("prfreq-frequency-final").is_final
    assert open_run("formulations-precedent-final").manifest["dataset"] == "data/datasets/formulations"
    for arguments in (
        ["--final", "--out", "data/runs/counts"],
        ["--out", "data/runs/prfreq-precedent-final"],
    ):
        assert "could overwrite" in command("train", *arguments, status=1).stderr
    assert Path("params.yaml").read_text() == original_text
