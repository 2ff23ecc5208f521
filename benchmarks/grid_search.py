"""Tune baselines on the validation split of Zhang's PRFreq, and rank its test split once for each."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.baselines import EaseBaseline
from benchmarks.cache import CacheEntry
from benchmarks.markdown import TableRow
from benchmarks.peers import PyKEENAdapter, build_pykeen_complex
from benchmarks.trials import TrialRunner
from models.core.model import Model
from models.evaluation.metrics import compute_filtered_mrr
from models.evaluation.ranking import RankingEvaluator
from models.training.validation import build_validator
from pipeline.datasets import open_dataset
from pipeline.datasets.encoding import EncodedDataset, encode_dataset
from pipeline.execution.progress import print_message
from pipeline.stages.train import resolve_model_settings
from pipeline.storage.manifests import read_output_digest

type Hyperparameters = dict[str, Any]

MAX_EPOCHS = 30
EARLY_STOPPING_EPOCHS = 4  # epochs without a better validation MRR
BATCH_SIZE = 512
N3_WEIGHTS = (0.01, 0.03)
EASE_GRID = [{"ridge": ridge} for ridge in (1, 2, 4, 8, 16, 32)]
PYKEEN_GRID = [
    *({"optimizer": "adagrad", "learning_rate": 0.1, "n3": n3_weight} for n3_weight in (*N3_WEIGHTS, 0.1)),
    *({"optimizer": "adam", "learning_rate": 0.005, "n3": n3_weight} for n3_weight in N3_WEIGHTS),
]


def compute_test_mrr(encoded_dataset: EncodedDataset, model: Model) -> float:
    """Return the filtered MRR of `model` on the test tails of `encoded_dataset`."""
    graph, splits = encoded_dataset.graph, encoded_dataset.splits
    true_triples = np.concatenate([graph.known_facts, splits["valid"].positives, splits["test"].positives])
    evaluator = RankingEvaluator(graph, splits["test"].positives, true_triples)
    return compute_filtered_mrr(evaluator.rank_by_model(model))


def train_with_early_stopping(
    model: PyKEENAdapter, validate_model: Callable[[Model], float], **settings: Any
) -> None:
    """Train `model` with `settings`, and restore the weights of the epoch that maximizes `validate_model`."""
    epoch, best_epoch, best_metric, best_weights = 0, 0, -math.inf, model.state_dict()

    def should_stop() -> bool:
        nonlocal epoch, best_epoch, best_metric, best_weights
        epoch += 1
        if (metric := validate_model(model)) > best_metric:
            best_epoch, best_metric, best_weights = epoch, metric, deepcopy(model.state_dict())
        return epoch >= min(MAX_EPOCHS, best_epoch + EARLY_STOPPING_EPOCHS)

    model.train_until(should_stop, BATCH_SIZE, **settings)
    model.load_state_dict(best_weights)
    print_message(f"PyKEEN {settings}: validation {best_metric:.3f} in epoch {best_epoch} of {epoch}.")


def search_grid(
    name: str,
    grid: Sequence[Hyperparameters],
    run_trial: Callable[..., CacheEntry],
    evaluate_trial: Callable[[CacheEntry, Hyperparameters], float],
) -> TableRow:
    """Call `run_trial` with each point of `grid`, and `evaluate_trial` only with the best on validation."""
    trials = [(run_trial(**hyperparameters), hyperparameters) for hyperparameters in grid]
    best_trial, best_hyperparameters = max(trials, key=lambda trial: trial[0].result["validation"])
    return [
        name,
        len(grid),
        ", ".join(f"{key}={value}" for key, value in best_hyperparameters.items()) or "defaults",
        f"{best_trial.result['validation']:.3f}",
        f"{evaluate_trial(best_trial, best_hyperparameters):.3f}",
        f"{best_trial.result['cpu_seconds']:.0f}",
    ]


def compare_tuned_baselines(runner: TrialRunner) -> Iterator[TableRow]:
    """Yield a row for each tuned baseline, and for this project's `complex` and `precedent`."""
    dataset = runner.import_dataset("paper-prfreq")
    encoded_dataset = encode_dataset(open_dataset(dataset))
    validate_model = build_validator(encoded_dataset.graph, encoded_dataset.splits["valid"]).compute_metric
    build_peer = partial(
        build_pykeen_complex,
        encoded_dataset.graph,
        resolve_model_settings("complex", None, {}).model_dump()["dim"],
    )

    def run_trial(name: str, fit_model: Callable[..., Model], **hyperparameters: Any) -> CacheEntry:
        def fit_and_save(directory: Path) -> dict[str, float]:
            start_time = time.process_time()
            model = fit_model(**hyperparameters)
            cpu_seconds = time.process_time() - start_time
            directory.mkdir()
            torch.save(model.state_dict(), directory / "weights.pt")
            return {"cpu_seconds": cpu_seconds, "validation": validate_model(model)}

        return runner.cache.get_or_compute(
            name, [read_output_digest(dataset, "dataset"), hyperparameters], fit_and_save
        )

    def fit_peer(**hyperparameters: Any) -> Model:
        train_with_early_stopping(model := build_peer(), validate_model, **hyperparameters)
        return model

    def evaluate_peer(trial: CacheEntry, _: Hyperparameters) -> float:
        (model := build_peer()).load_state_dict(torch.load(trial.output_directory / "weights.pt"))
        return compute_test_mrr(encoded_dataset, model)

    fit_ease = partial(EaseBaseline, encoded_dataset.graph)
    yield search_grid(
        "EASE",
        EASE_GRID,
        partial(run_trial, "ease", fit_ease),
        lambda _, hyperparameters: compute_test_mrr(encoded_dataset, fit_ease(**hyperparameters)),
    )
    yield search_grid(
        "ComplEx-N3 in PyKEEN", PYKEEN_GRID, partial(run_trial, "pykeen", fit_peer), evaluate_peer
    )
    grid_searches: list[tuple[str, str, list[Hyperparameters]]] = [
        ("`complex` without hints", "complex", [{"hints": 0}]),
        ("`complex`", "complex", [{}]),
        ("`precedent`", "precedent", [{}]),
    ]
    for name, model_name, grid in grid_searches:
        yield search_grid(
            name,
            grid,
            partial(runner.train_run, dataset, model_name),
            lambda run, _: runner.evaluate_run(run)["filtered"]["mrr"],
        )
