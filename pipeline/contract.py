"""The contract test of a model. A plug-in's test calls `check_model`, and the built-in models pass it too."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.testing import assert_allclose, assert_equal

from models.core.arrays import FloatArray
from models.core.interface import check_model_class, check_model_instance, copy_model
from models.core.model import Model
from models.core.scoring import score_blocks, score_triples
from models.core.settings import GradientSettings
from models.core.top_answers import find_top_answers
from models.evaluation.protocol import evaluate_model
from models.registry import load_model_class
from models.training.loop import TrainedModel, TrainingState, train_model
from pipeline.config.settings import resolve_settings
from pipeline.datasets import TRIPLE_COLUMNS, Dataset, list_entities
from pipeline.datasets.encoding import encode_dataset

CLUSTER_NAMES = ["alfa", "bravo", "cocoa", "delphi", "eskimo", "fjord"]
SMALL_SETTINGS = {"epochs": 2, "dim": 16}
UNUSUAL_NAMES = ["", "x" * 10_000, "\N{SNOWMAN}\0 é"]
MINIMAL_SPLITS: list[dict[str, list[tuple[str, str, str]]]] = [
    {"train": [("a", "r", "x")], "valid": [], "test": [("a", "r", "y")]},
    {"train": [("a", "r", "x"), ("a", "s", "y")], "valid": [("b", "t", "z")], "test": [("c", "r", "x")]},
    {
        "train": [("a", "active", "x"), ("a", "inactive", "y")],
        "given": [("b", "active", "x"), ("c", "active", "new")],
        "valid": [("b", "inactive", "y")],
        "test": [("c", "inactive", "y")],
    },
]


def check_model(model: str | type[Model], recipe: str | None = None, **settings: Any) -> None:
    """Train and score `model`, a name or a class, on small graphs. Raise if it violates the contract.

    `settings` override `SMALL_SETTINGS`, which override those of `recipe`.
    """
    model_type = check_model_class(load_model_class(model) if isinstance(model, str) else model)
    small_values = SMALL_SETTINGS if issubclass(model_type.Settings, GradientSettings) else {}
    values = (model_type.recipes[recipe] if recipe else {}) | small_values | settings
    model_settings = resolve_settings(model_type.Settings, model_type.__name__, values)
    for bipartite in (True, False):
        encoded_dataset = encode_dataset(build_clustered_dataset(bipartite))
        graph, valid_split = encoded_dataset.graph, encoded_dataset.splits["valid"]
        trained_model = _check_resumption(
            partial(train_model, model_type, graph, valid_split, model_settings)
        )
        check_model_instance(trained_model.model)
        _check_consistent_scores(trained_model.model)
        for splits in MINIMAL_SPLITS:
            encoded_dataset = encode_dataset(build_dataset(splits, bipartite))
            graph, valid_split = encoded_dataset.graph, encoded_dataset.splits["valid"]
            minimal_model = train_model(model_type, graph, valid_split, model_settings).model
            # Both raise a `ModelError` for a score that is not finite.
            evaluate_model(minimal_model, encoded_dataset.splits)
            find_top_answers(minimal_model, graph.facts[:, 0], graph.facts[:, 1], 3)


def build_dataset(splits: Mapping[str, Iterable[Any]], bipartite: bool = True) -> Dataset:
    """Return a dataset of `splits`, which maps each table name to its triples."""
    tables = {name: pd.DataFrame(rows, columns=TRIPLE_COLUMNS).astype("str") for name, rows in splits.items()}
    return Dataset(tables | {"entities": list_entities(tables, bipartite)}, bipartite, {"stage": "test"})


def build_clustered_dataset(bipartite: bool = True) -> Dataset:
    """Return 360 triples, split 80/10/10. The heads of a cluster share a name prefix and all tails."""
    rows = [
        (f"{cluster_name} {head_index}", relation, f"{relation}{cluster_index}x{tail_index}")
        for cluster_index, cluster_name in enumerate(CLUSTER_NAMES)
        for head_index in range(12)
        for relation, tail_count in (("has", 4), ("is", 1))
        for tail_index in range(tail_count)
    ]
    triples = pd.DataFrame(rows, columns=TRIPLE_COLUMNS).sample(frac=1, random_state=0)
    return build_dataset({"valid": triples[:36], "test": triples[36:72], "train": triples[72:]}, bipartite)


def compute_all_scores(model: Model) -> FloatArray:
    """Return the scores [heads, relations, candidates] of `model`."""
    graph = model.graph
    shape = (len(graph.heads), len(graph.relations))
    heads, relations = np.indices(shape).reshape(2, -1)
    blocks = score_blocks(model, heads, relations, np.arange(graph.candidate_count))
    return torch.cat([scores for _, scores in blocks]).view(*shape, -1).numpy()


def _check_resumption(run_training: partial[TrainedModel]) -> TrainedModel:
    """Check that an uninterrupted and a resumed `run_training` agree, and return the result."""
    states: list[TrainingState] = []
    expected = run_training()
    run_training(on_epoch=states.append, stop_epoch=max(len(expected.curve) - 1, 1))
    actual = run_training(initial_state=states[-1] if states else None)
    assert_equal(
        (actual.curve, compute_all_scores(actual.model)),
        (expected.curve, compute_all_scores(expected.model)),
        "A resumed training differs from an uninterrupted one. Keep all state in parameters and buffers, "
        "and draw random numbers only from torch and from the objective's rng.",
    )
    return expected


def _check_consistent_scores(model: Model) -> None:
    """Check that the scores of `model` are the same for single triples, and in a copy with unseen heads."""
    scores = compute_all_scores(model)
    triples = np.random.default_rng(0).integers(scores.shape, size=(8, 3))
    assert_close = partial(assert_allclose, rtol=1e-3, atol=1e-4)
    assert_close(
        [score_triples(model, triple[None])[0] for triple in triples],
        scores[*triples.T],
        err_msg="score_pairs differs from score_candidates.",
    )
    assert_close(
        compute_all_scores(copy_model(model, model.graph.add_unseen_entities(UNUSUAL_NAMES)))[: len(scores)],
        scores,
        err_msg="The scores change when the state_dict is loaded on a graph with more unseen entities.",
    )
