"""The `tune` stage: search a model's settings on the validation split, and write the best trial's run."""

import itertools
import math
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import loky
import pandas as pd

from models.core.search_space import GRADIENT_SEARCH_SPACE
from models.core.settings import GradientSettings, ModelSettings
from models.registry import load_model_class
from pipeline.config.params import convert_to_json_types, load_yaml
from pipeline.config.project import find_project_for_output, refuse_stage_outputs
from pipeline.config.search_space import validate_search_space
from pipeline.datasets import Dataset, open_dataset
from pipeline.errors import InputError
from pipeline.execution.parallel import WorkerPool, start_workers
from pipeline.execution.progress import print_message, track_progress
from pipeline.runs.dataset_check import SPLIT_TABLES
from pipeline.runs.study import create_trial
from pipeline.runs.trials import SearchHistory, TrialRecord, read_history
from pipeline.stages.train import (
    compute_input_digests,
    encode_training_dataset,
    open_training_dataset,
    resolve_model_settings,
)
from pipeline.stages.trial import TrialOutcome, TrialTrainer
from pipeline.storage import paths
from pipeline.storage.manifests import read_manifest
from pipeline.storage.outputs import replace_directory

DEFAULT_TRIAL_COUNT = 20

type TrialTask = Callable[[], TrialOutcome | None]


@dataclass(frozen=True)
class TuningResult:
    """`manifest` is that of the best run, and `space` has the searched settings."""

    output_directory: Path
    records: list[TrialRecord]
    manifest: dict[str, Any]
    space: dict[str, Any]

    def __str__(self) -> str:
        manifest, state_counts = self.manifest, Counter(record.state for record in self.records)
        checkpoint, best_number = manifest["best_checkpoint"], manifest["tuning"]["best_trial"]
        counts = ", ".join(f"{count} {state}" for state, count in sorted(state_counts.items()))
        metric = "; ".join(
            [f"{checkpoint['measure']} {checkpoint['validation']:.3f}", *checkpoint["caveats"]]
        )
        text = (
            f"{self.output_directory}: tuned {manifest['model']}{' on invented data' * manifest['invented']} "
            f"(trials: {counts}), and kept trial {best_number} (validation {metric})."
        )
        if not self.space:
            return f"{text} There is no setting to search."
        if not best_number:
            return f"{text} No trial was better than the initial settings."
        values = manifest["tuning"]["arguments"]["--set"] | {
            key: manifest["settings"][key] for key in self.space
        }
        options = [f"--recipe {manifest['recipe']}"] * bool(manifest["recipe"])
        options += [
            f"--set {shlex.quote(f'{key}={value}')}" for key, value in values.items() if value is not None
        ]
        return f"{text}\nTo train with its settings: {' '.join(options)}"


def tune_model(
    dataset: str | Path | Dataset,
    model: str,
    output_directory: Path,
    trials: int | None = None,
    timeout: float | None = None,
    space: Mapping[str, Any] | str | Path | None = None,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> TuningResult:
    """Search `space` until `output_directory` has `trials` trials, or for `timeout` seconds.

    `space` is a search space or a YAML file of one, and by default that of `model` without `settings`.
    Trial 0 has the settings of `train_run` with `recipe` and `settings`, and the others override them.
    """
    start_time, fixed_settings = time.time(), dict(settings or {})
    for name, limit in (("--trials", trials), ("--timeout", timeout)):
        if limit is not None and not limit > 0:
            raise InputError(f"{name} is {limit}, and must be above 0.")
    base_settings = resolve_model_settings(model, recipe, fixed_settings)
    search_space = _resolve_space(model, space, fixed_settings, base_settings)
    trial_limit = (trials or (math.inf if timeout else DEFAULT_TRIAL_COUNT)) if search_space else 1
    _refuse_stage_run(output_directory)
    dataset = _open_without_test_split(dataset)
    input_digests = compute_input_digests(dataset, base_settings)
    history = read_history(
        output_directory,
        {
            **input_digests,
            "--model": model,
            "--recipe": recipe,
            "--set": base_settings.model_dump(mode="json", include=set(fixed_settings)),
            "search space": search_space,
        },
    )
    if history.records:
        print_message(f"Resuming the search in {output_directory}, after {len(history.records)} trial(s).")
    with start_workers(1 if workers is None and scheduler is None else workers, scheduler) as pool:
        trainer = TrialTrainer(
            dataset,
            encode_training_dataset(dataset),
            model,
            recipe,
            fixed_settings,
            device,
            deadline=start_time + (timeout or math.inf),
            thread_count=0 if pool.is_cluster or pool.count == 1 else max(loky.cpu_count() // pool.count, 1),
        )
        outcomes = _run_tasks(pool, _generate_tasks(trainer, history, trial_limit, base_settings.seed))
        is_finished = False
        with track_progress(f"Tuning {model}", 1) as advance_progress:
            progress = 0.0
            while not is_finished:
                # The output is locked and checked before a trial, and replaced after it.
                with replace_directory(output_directory, "run") as staged_output:
                    is_finished = not _record_next_trials(outcomes, history)
                    staged_output.input_digests.update(input_digests)
                    manifest = history.write_files(staged_output).manifest
                time_fraction = (time.time() - start_time) / (timeout or math.inf)
                increment = max(len(history.records) / trial_limit, time_fraction) - progress
                progress += increment
                advance_progress(increment, f"best validation {history.best_value:.3f}")
    return TuningResult(output_directory, history.records, manifest, search_space)


def _refuse_stage_run(output_directory: Path) -> None:
    """Refuse the directory of a run that `dvc repro` writes."""
    stage_path = paths.RUNS_DIRECTORY / output_directory.resolve().name
    project = find_project_for_output(output_directory, stage_path)
    if project and project.read_block(("pairs", stage_path.name.removesuffix(paths.FINAL_SUFFIX))):
        refuse_stage_outputs(output_directory, [stage_path])


def _open_without_test_split(source: str | Path | Dataset) -> Dataset:
    """Return `source` with a test table that has no entity, and only the relations that no other table has.

    The run needs an id for each relation. Only if the manifest counts such a relation is that column read.
    """
    test_tables = SPLIT_TABLES["test split"]
    dataset, _ = open_training_dataset(open_dataset(source, test_tables))
    if dataset.tables["valid"].empty:
        raise InputError(
            f"{dataset.location or 'The dataset'} has no validation triples to compare trials on."
        )
    known_relations = dataset.concat_triples("train", "valid")["relation"].unique()
    test_relations = dataset.concat_triples(*test_tables)["relation"]
    if (directory := dataset.directory) and (
        read_manifest(directory, "dataset")["counts"]["relations"] > len(known_relations)
    ):
        test_relations = pd.read_parquet(directory / "test.parquet", columns=["relation"])["relation"]
    new_relations = sorted(set(test_relations.unique()).difference(known_relations))
    tables = {name: table for name, table in dataset.tables.items() if name not in test_tables}
    test_table = pd.DataFrame({"relation": new_relations, "head": "", "tail": ""}, dtype="str")
    return replace(dataset, tables=tables | {"test": test_table})


def _resolve_space(
    model: str,
    space: Mapping[str, Any] | str | Path | None,
    fixed_settings: Mapping[str, Any],
    base_settings: ModelSettings,
) -> dict[str, Any]:
    """Return the validated `space`, or that of `model` without `fixed_settings`."""
    source = "The search space"
    if space is None:
        fallback_space = GRADIENT_SEARCH_SPACE if isinstance(base_settings, GradientSettings) else {}
        model_space = load_model_class(model).search_space or fallback_space
        source = f"The search space of {model}"
        space = {name: domain for name, domain in model_space.items() if name not in fixed_settings}
    elif not isinstance(space, Mapping):
        source, space = str(space), convert_to_json_types(load_yaml(Path(space).expanduser()))
        if not space:
            raise InputError(f"{source} is empty. List the settings to search, or omit --space.")
    if not getattr(base_settings, "validate_every", 1):
        raise InputError("Trials are compared on validation, so validate_every cannot be 0.")
    return validate_search_space(space, source, type(base_settings), model)


def _generate_tasks(
    trainer: TrialTrainer, history: SearchHistory, trial_limit: float, seed: int
) -> Iterator[TrialTask]:
    """Yield a task for each trial number that `history` lacks, sampled from its records at that time."""
    recorded_numbers = {record.number for record in history.records}
    for number in itertools.count():
        if number >= trial_limit or (number and time.time() > trainer.deadline):
            return
        if number not in recorded_numbers:
            trial = create_trial(number, history.space, history.records, seed)
            yield partial(trainer.run_trial, number, trial, history.best_value)


def _run_tasks(pool: WorkerPool, tasks: Iterator[TrialTask]) -> Iterator[TrialOutcome | None]:
    """Yield the results of `tasks` as they finish. A task is created only when a worker is idle."""
    if pool.count == 1 and not pool.is_cluster:
        yield from (task() for task in tasks)
        return
    executor = pool.get_executor()
    futures: set[Future[TrialOutcome | None]] = set()
    while futures := futures | set(map(executor.submit, itertools.islice(tasks, pool.count - len(futures)))):
        finished_futures, futures = wait(futures, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in finished_futures)


def _record_next_trials(outcomes: Iterator[TrialOutcome | None], history: SearchHistory) -> bool:
    """Add the next of `outcomes` to `history`, and more until it has a run. Return False if none remains."""
    for record, run in filter(None, outcomes):
        history.add_trial(record, run)
        print_message(record.format_summary(history.space))
        if history.best_run:
            return True
    return False
