"""Run PyKEEN's `hpo_pipeline` with the objective, the validation metric and the ranges of `complex`."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import optuna
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.hpo import hpo_pipeline
from pykeen.models import ComplEx

from benchmarks.peers import COMPLEX_INITIALIZERS, StopTraining, TailSoftmaxLoop, build_triples_factory
from models.core.graph import Graph
from models.registry import load_model_class
from pipeline.datasets import open_dataset
from pipeline.datasets.encoding import encode_dataset
from pipeline.runs.study import RANDOM_TRIAL_COUNT, UNPRUNED_TRIAL_COUNT

# The seconds from the start of a search to each of its results, and the validation MRR of that result.
type SearchCurve = list[tuple[float, float]]

TAIL_MRR_KEY = "tail.realistic.inverse_harmonic_mean_rank"
# The best point of `grid_search.PYKEEN_GRID`.
PYKEEN_FIRST_TRIAL = {"model.embedding_dim": 256, "model.n3": 0.03, "optimizer.lr": 0.1}
PYKEEN_LEARNING_RATES = {"type": float, "low": 0.02, "high": 0.5, "log": True}  # for Adagrad


class ComplExN3(ComplEx):  # type: ignore[misc]
    """PyKEEN's ComplEx with the N3 weight as an argument, since `hpo_pipeline` searches no loop argument."""

    def __init__(self, n3: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.n3 = n3


class ModelPenaltyLoop(TailSoftmaxLoop):
    def __init__(self, model: ComplExN3, **arguments: Any) -> None:
        super().__init__(n3=model.n3, model=model, **arguments)


class TailEvaluator(RankBasedEvaluator):  # type: ignore[misc]
    """Rank only tails, among the candidates of `graph`, as `tune` does. Pass each MRR to `on_result`."""

    def __init__(self, graph: Graph, on_result: Callable[[float], None], **arguments: Any) -> None:
        super().__init__(metrics=["mrr"], add_defaults=False, **arguments)
        self.candidates, self.on_result = tuple(range(graph.candidate_count)), on_result

    def evaluate(self, **arguments: Any) -> Any:
        overrides = {"targets": ("tail",), "restrict_entities_to": self.candidates, "use_tqdm": False}
        results = super().evaluate(
            **arguments | overrides | {"batch_size": 256, "do_time_consuming_checks": False}
        )
        self.on_result(results.get_metric(TAIL_MRR_KEY))
        return results


def search_with_pykeen(dataset: Path, timeout: float) -> SearchCurve:
    """Run `hpo_pipeline` on `dataset` until its first validation after `timeout` seconds."""
    torch.set_num_threads(1)
    start_time, curve = time.time(), []
    encoded_dataset = encode_dataset(open_dataset(dataset), ("valid",))
    graph = encoded_dataset.graph
    space: Any = load_model_class("complex").search_space
    validation_factory = build_triples_factory(graph, encoded_dataset.splits["valid"].positives)

    def record_result(mrr: float) -> None:
        if (seconds := time.time() - start_time) > timeout:
            raise StopTraining
        curve.append((seconds, mrr))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.InMemoryStorage()
    study = optuna.create_study(storage=storage, direction="maximize")
    study.enqueue_trial(PYKEEN_FIRST_TRIAL)
    with suppress(StopTraining), TemporaryDirectory() as directory:
        hpo_pipeline(
            training=build_triples_factory(graph, graph.facts),
            validation=validation_factory,
            testing=validation_factory,  # required, and unused in a search
            model=ComplExN3,
            model_kwargs=COMPLEX_INITIALIZERS | {"random_seed": 0},
            model_kwargs_ranges={
                "embedding_dim": {"type": "categorical", "choices": space["dim"]},
                "n3": {"type": float, **space["n3"]},
            },
            loss="crossentropy",
            regularizer="no",
            optimizer="adagrad",
            optimizer_kwargs_ranges={"lr": PYKEEN_LEARNING_RATES},
            training_loop=ModelPenaltyLoop,
            training_loop_kwargs={
                "tail_count": graph.seen_tail_count,
                "automatic_memory_optimization": False,
            },
            training_kwargs={"num_epochs": 30, "batch_size": 512, "use_tqdm": False, "pin_memory": False},
            stopper="early",
            stopper_kwargs={
                "metric": TAIL_MRR_KEY,
                "frequency": 1,
                "patience": 4,
                "relative_delta": 0,
                "best_model_path": Path(directory) / "weights.pt",
            },
            evaluator=TailEvaluator,
            evaluator_kwargs={"graph": graph, "on_result": record_result},
            metric=TAIL_MRR_KEY,
            device="cpu",
            storage=storage,
            study_name=study.study_name,
            load_if_exists=True,
            sampler_kwargs={"n_startup_trials": RANDOM_TRIAL_COUNT, "seed": 0},
            pruner="median",
            pruner_kwargs={"n_startup_trials": UNPRUNED_TRIAL_COUNT, "n_warmup_steps": 3},
        )
    return curve
