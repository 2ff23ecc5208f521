"""Train one trial of `tune`, in this process or on a worker."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import optuna
import torch

from models.core.errors import ModelError
from models.training.loop import TrainedModel, TrainingState
from pipeline.datasets import Dataset
from pipeline.datasets.encoding import EncodedDataset
from pipeline.runs.dataset_check import SPLIT_TABLES
from pipeline.runs.study import STEP_COUNT
from pipeline.runs.trials import SerializedRun, TrialRecord
from pipeline.stages.train import fit_model, resolve_model_settings, stage_run
from pipeline.storage.outputs import StagedOutput

# torch has one random generator for all threads, so the threads of a dask worker must not train at once.
_TRAINING_LOCK = threading.Lock()

type TrialOutcome = tuple[TrialRecord, SerializedRun | None]


class _DeadlineError(Exception):
    """The time limit of the search has passed."""


@dataclass(frozen=True)
class TrialTrainer:
    """The inputs that all trials share. `deadline` is a Unix time. A `thread_count` of 0 sets none."""

    dataset: Dataset
    encoded_dataset: EncodedDataset
    model: str
    recipe: str | None
    fixed_settings: dict[str, Any]
    device: str
    deadline: float
    thread_count: int

    def run_trial(self, number: int, trial: optuna.Trial, best_value: float) -> TrialOutcome | None:
        """Return the record of `trial`, with its run if it exceeds `best_value`, or None at the deadline.

        Trial 0 ignores the deadline, so that every search has a run.
        """
        settings = resolve_model_settings(self.model, self.recipe, self.fixed_settings | trial.params)
        settings = settings.resolve_defaults(self.encoded_dataset.graph)
        record, run = TrialRecord(number, settings.model_dump(mode="json")), None

        def report_epoch(state: TrainingState) -> None:
            step, metric = (
                STEP_COUNT * len(state.curve) // record.settings["epochs"],
                state.curve[-1].validation,
            )
            if number and step < STEP_COUNT and time.time() > self.deadline:
                raise _DeadlineError
            if metric is not None and step not in record.steps:
                record.steps.append(step)
                record.step_values.append(metric)
                trial.report(metric, step)
                if step < STEP_COUNT and trial.should_prune():
                    raise optuna.TrialPruned

        with _TRAINING_LOCK:
            if self.thread_count:
                torch.set_num_threads(self.thread_count)
            start_time = time.time()
            try:
                trained_model = fit_model(
                    self.model, settings, self.device, self.encoded_dataset, report_epoch
                )
            except _DeadlineError:
                return None
            except optuna.TrialPruned:
                record.state, record.value = "pruned", max(record.step_values)
            except (ModelError, torch.OutOfMemoryError) as error:
                # Only a plug-in's fault has a cause. With the default settings, it would fail every trial.
                if not number and error.__cause__ and not isinstance(error.__cause__, torch.OutOfMemoryError):
                    raise
                record.state, record.error = "failed", str(error).partition("\n")[0]
            else:
                record.value = trained_model.best_record.validation
                if record.value is not None and record.value > best_value:
                    run = self._serialize_run(trained_model)
        record.end_time = time.time()
        record.seconds = record.end_time - start_time
        return record, run

    def _serialize_run(self, trained_model: TrainedModel) -> SerializedRun:
        with TemporaryDirectory() as directory:
            staged_output = StagedOutput(Path(directory))
            stage_run(
                staged_output, trained_model, self.dataset, self.dataset.location, self.model, self.recipe
            )
            for name in SPLIT_TABLES["test split"]:
                del staged_output.manifest["split_digests"][name]
            files = {path.name: path.read_bytes() for path in staged_output.directory.iterdir()}
        return SerializedRun(files, staged_output.manifest)
