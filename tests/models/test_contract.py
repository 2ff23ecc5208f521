"""Contract tests for every model and recipe in the registry."""

from functools import cache

import numpy as np
import pytest

from models.core.errors import ModelError
from models.core.interface import copy_model
from models.evaluation.metrics import compute_filtered_mrr
from models.evaluation.ranking import RankingEvaluator
from models.registry import MODEL_REGISTRY, load_model_class
from models.training.loop import train_model
from pipeline.contract import build_clustered_dataset, check_model, compute_all_scores
from pipeline.runs.store import open_run, write_run
from pipeline.stages.train import resolve_model_settings
from pipeline.storage.outputs import replace_directory
from tests.models.graphs import encode_splits

GRADIENT_MODELS = [
    model_name
    for model_name in MODEL_REGISTRY
    if "epochs" in load_model_class(model_name).Settings.model_fields
]


def train_small_model(model_name, **settings):
    graph, valid_split, _ = encode_splits(build_clustered_dataset())
    settings = {"epochs": 2, "dim": 16} | settings if model_name in GRADIENT_MODELS else settings
    return train_model(
        load_model_class(model_name), graph, valid_split, resolve_model_settings(model_name, None, settings)
    )


@cache
def get_converged_result(model_name):
    return (
        train_small_model(model_name, epochs=15, dim=32)
        if model_name in GRADIENT_MODELS
        else train_small_model(model_name)
    )


@pytest.mark.parametrize(
    ("model_name", "recipe"),
    [
        (model_name, recipe)
        for model_name in MODEL_REGISTRY
        for recipe in (None, *load_model_class(model_name).recipes)
    ],
)
def test_model_satisfies_contract(model_name, recipe):
    check_model(model_name, recipe)


@pytest.mark.parametrize("model_name", GRADIENT_MODELS)
def test_different_seed_changes_scores(model_name):
    first_scores, second_scores = (
        compute_all_scores(train_small_model(model_name, epochs=1, seed=seed).model) for seed in (0, 1)
    )
    assert not np.array_equal(first_scores, second_scores)


@pytest.mark.parametrize("model_name", MODEL_REGISTRY)
def test_saved_run_reproduces_scores(model_name, tmp_path):
    training_result = get_converged_result(model_name)
    with replace_directory(tmp_path / "run", "run") as staged_output:
        staged_output.manifest.update(model=model_name, recipe=None, dataset="dataset", invented=False)
        write_run(staged_output, training_result, {}, {})
    assert np.array_equal(
        compute_all_scores(training_result.model), compute_all_scores(open_run(tmp_path / "run").load_model())
    )


@pytest.mark.parametrize("model_name", GRADIENT_MODELS)
def test_model_outperforms_frequency_baseline_on_clustered_dataset(model_name):
    graph, valid_split, test_split = encode_splits(build_clustered_dataset())
    evaluator = RankingEvaluator(
        graph, test_split.positives, np.concatenate([graph.facts, valid_split.positives])
    )
    assert compute_filtered_mrr(evaluator.rank_by_frequency()) < 0.3
    assert compute_filtered_mrr(evaluator.rank_by_model(get_converged_result(model_name).model)) > 0.85


@pytest.mark.parametrize(
    "model_name", [model_name for model_name in MODEL_REGISTRY if load_model_class(model_name).uses_names]
)
def test_unseen_head_is_predicted_from_its_name(model_name):
    model = get_converged_result(model_name).model
    graph = model.graph.add_unseen_entities(["Delphi 99"])
    scores = compute_all_scores(copy_model(model, graph))
    assert graph.tails[scores[-1, graph.relations.index("is")].argmax()] == "is3x0"


@pytest.mark.parametrize("model_name", ["transe", "complex", "precedent"])
def test_divergence_error_names_learning_rate(model_name):
    with pytest.raises(ModelError, match="learning_rate"):
        train_small_model(model_name, learning_rate=1e30, epochs=4)


def test_early_stopping_restores_best_weights():
    training_result = train_small_model("transe", epochs=200, validate_every=1, patience=3, learning_rate=0.5)
    assert training_result.curve[-1].epoch < 200
    expected = max(record.validation for record in training_result.curve)
    assert training_result.validator.compute_metric(training_result.model) == pytest.approx(expected)


def test_validate_every_zero_disables_validation():
    assert [record.validation for record in train_small_model("transe", validate_every=0).curve] == [
        None,
        None,
    ]
