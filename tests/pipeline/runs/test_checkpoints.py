import math
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from models.training.loop import EpochRecord, TrainingState
from models.training.objectives.softmax import SoftmaxObjective
from pipeline import api
from pipeline.contract import build_clustered_dataset
from pipeline.datasets import write_dataset
from pipeline.runs import checkpoints
from pipeline.runs.checkpoints import CheckpointFile
from pipeline.stages.train import train_run
from pipeline.storage.outputs import StagedOutput

SETTINGS = {"model": "transe", "epochs": 4, "dim": 8, "validate_every": 2}
TRAIN_ARGUMENTS = (
    *("train", "--dataset", "dataset", "--out", "runs/a", "--model", "transe"),
    *("--set", "epochs=4", "--set", "dim=8", "--set", "validate_every=2"),
)
CHECKPOINT_PATH = Path("runs/.a.checkpoint")


@pytest.fixture(autouse=True)
def write_clustered_dataset(command):
    write_dataset(build_clustered_dataset(), Path("dataset"))


def train_until_interrupt(save_count, **options):
    """Train runs/a, saving after each epoch but the last, and interrupt it after `save_count` saves."""
    save_state, saved_states = CheckpointFile.save_state, []

    def save_and_interrupt(checkpoint, state):
        save_state(checkpoint, state)
        saved_states.append(state)
        if len(saved_states) == save_count:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "MAX_TIME_FRACTION", math.inf)
        patch.setattr(CheckpointFile, "save_state", save_and_interrupt)
        api.train("dataset", "runs/a", **SETTINGS | options)


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


@pytest.mark.parametrize(
    ("save_count", "options"),
    [
        (1, {}),
        (3, {}),
        (2, {"recipe": "zhang"}),
        (2, {"epochs": 30, "patience": 1, "validate_every": 1, "learning_rate": 1e-12}),  # stops early here
        (2, {"final": True}),
        (4, {"final": True}),  # the first epoch on every split
    ],
)
def test_resumed_run_equals_uninterrupted_run(capsys, save_count, options):
    api.train("dataset", "expected", **SETTINGS | options)
    train_until_interrupt(save_count, **options)
    api.train("dataset", "runs/a", resume=True, **SETTINGS | options)
    assert f"after epoch {(save_count - 1) % 3 + 1}." in capsys.readouterr().err
    assert read_files("runs/a") == read_files("expected")
    assert list(Path("runs").iterdir()) == [Path("runs/a")]


KILL_SCRIPT = """
import ast, math, os, signal, sys
from models.training.objectives.softmax import SoftmaxObjective
from pipeline import api
from pipeline.runs import checkpoints

def save_and_kill(tensors, path, metadata, save_file=checkpoints.save_file):
    save_file(tensors, path, metadata)
    if '"epoch":3' in metadata["state"]:
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)

checkpoints.MAX_TIME_FRACTION, checkpoints.save_file = math.inf, save_and_kill
api.train("dataset", "runs/a", **ast.literal_eval(sys.argv[1]))
"""


def test_kill_during_checkpoint_keeps_previous_run_and_previous_checkpoint(command):
    api.train("dataset", "expected", **SETTINGS)
    previous_files = read_files(api.train("dataset", "runs/a", "frequency"))
    process = subprocess.run([sys.executable, "-c", KILL_SCRIPT, repr(SETTINGS)], check=False)
    assert process.returncode == -signal.SIGKILL and read_files("runs/a") == previous_files
    assert "after epoch 2." in command(*TRAIN_ARGUMENTS, "--resume").stderr
    assert read_files("runs/a") == read_files("expected")
    assert list(Path("runs").iterdir()) == [Path("runs/a")]


def test_changed_input_is_refused_and_checkpoint_is_kept(command):
    train_until_interrupt(2)
    checkpoint_bytes = CHECKPOINT_PATH.read_bytes()
    write_dataset(build_clustered_dataset(bipartite=False), Path("other"))
    for arguments, expected_cause in (
        (["--set", "seed=3"], "seed has changed from 0 to 3"),
        (["--set", "epochs=9"], "epochs has changed from 4 to 9"),
        (["--model", "complex"], "model has changed from transe to complex"),
        (["--final"], "--final has changed"),
        (["--dataset", "other"], "dataset has changed"),
    ):
        assert expected_cause in command(*TRAIN_ARGUMENTS, *arguments, "--resume", status=1).stderr
    assert CHECKPOINT_PATH.read_bytes() == checkpoint_bytes


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + b"overwrite"]
)
def test_damaged_checkpoint_is_refused_until_training_restarts(command, damage):
    train_until_interrupt(2)
    CHECKPOINT_PATH.write_bytes(damage(CHECKPOINT_PATH.read_bytes()))
    assert "is damaged" in command(*TRAIN_ARGUMENTS, "--resume", status=1).stderr
    assert "add --resume" in command(*TRAIN_ARGUMENTS).stderr
    assert list(Path("runs").iterdir()) == [Path("runs/a")]


def test_changed_dataset_in_memory_is_refused(monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "MAX_TIME_FRACTION", math.inf)
    monkeypatch.setattr("pipeline.stages.train.stage_run", raise_interrupt)
    dataset, settings = build_clustered_dataset(), {"epochs": 2, "dim": 8}
    with pytest.raises(KeyboardInterrupt):
        train_run(dataset, "transe", Path("runs/a"), settings=settings)
    dataset.tables["valid"] = dataset.tables["valid"][1:]
    with pytest.raises(api.InputError, match="dataset has changed"):
        train_run(dataset, "transe", Path("runs/a"), settings=settings, resume=True)


def test_divergence_deletes_checkpoint(command, monkeypatch):
    losses = iter([1.0, math.nan])
    monkeypatch.setattr(checkpoints, "MAX_TIME_FRACTION", math.inf)
    monkeypatch.setattr(SoftmaxObjective, "run_epoch", lambda _: next(losses))
    assert "in epoch 2" in command(*TRAIN_ARGUMENTS, status=1).stderr
    assert not list(Path("runs").iterdir())


def test_resume_without_checkpoint_trains_from_first_epoch(command):
    assert "no checkpoint" in command(*TRAIN_ARGUMENTS, "--resume").stderr
    assert read_files("runs/a") == read_files(api.train("dataset", "expected", **SETTINGS))


@pytest.mark.parametrize("write_seconds", [0.001, 0.1, 5])
def test_writes_take_under_three_percent_of_simulated_time(monkeypatch, write_seconds):
    event_seconds = {"training": 0.0, "writing": 0.0}

    def simulate_write(tensors, path, metadata):
        event_seconds["writing"] += write_seconds
        path.touch()

    monkeypatch.setattr(checkpoints, "perf_counter", lambda: sum(event_seconds.values()))
    monkeypatch.setattr(checkpoints, "save_file", simulate_write)
    Path(".a.new").mkdir()
    manifest = {"model": "", "final": False, "package_version": "", "inputs": {}, "settings": {}}
    checkpoint = CheckpointFile(StagedOutput(Path(".a.new/partial")), manifest, resume=False)
    for _ in range(300):
        event_seconds["training"] += 2
        checkpoint.save_state(TrainingState([EpochRecord(1, 1.0, None)], {"weight": torch.zeros(1)}))
    assert 2 * write_seconds <= event_seconds["writing"] < 0.03 * event_seconds["training"]
