"""Defaults that depend on the graph."""

from dataclasses import replace

import numpy as np
import pytest

from models.embedding.transe import TransE
from models.training.loop import train_model
from pipeline.stages.train import resolve_model_settings
from tests.models.graphs import build_clustered_dataset, encode_splits

GRAPH, VALID_SPLIT, _ = encode_splits(build_clustered_dataset())


def resize_graph(triple_count, bipartite=True):
    return replace(GRAPH, facts=np.zeros((triple_count, 3), np.int64), bipartite=bipartite)


@pytest.mark.parametrize(
    ("model_name", "expected_epochs"),
    [
        ("transe", [20, 20, 12, 12]),
        ("complex", [30, 24, 12, 12]),
        ("gru", [40, 14, 7, 7]),
        ("hybrid", [40, 8, 4, 4]),
    ],
)
def test_default_epochs_decrease_with_graph_size(model_name, expected_epochs):
    settings = resolve_model_settings(model_name, None, {})
    graphs = map(resize_graph, (44_000, 70_000, 140_000, 420_000))
    assert [settings.resolve_defaults(graph).epochs for graph in graphs] == expected_epochs


@pytest.mark.parametrize(
    ("values", "bipartite"), [({}, False), ({"hints": 0}, True), ({"optimizer": "adagrad"}, True)]
)
def test_field_defaults_apply_without_hints_or_adamw(values, bipartite):
    settings = resolve_model_settings("transe", None, values).resolve_defaults(
        resize_graph(420_000, bipartite)
    )
    assert (settings.epochs, settings.dim, settings.weight_decay) == (60, 256, 0)


@pytest.mark.parametrize(("bipartite", "expected_n3"), [(True, 0.025), (False, None)])
def test_complex_without_hints_has_other_defaults_only_in_bipartite_graph(bipartite, expected_n3):
    settings = resolve_model_settings("complex", None, {"hints": 0})
    assert settings.resolve_defaults(resize_graph(44_000, bipartite)).n3 == expected_n3


@pytest.mark.parametrize(
    ("recipe", "values"), [("zhang", {}), (None, {"epochs": 40, "dropout": 0.2, "patience": 25})]
)
def test_explicit_settings_and_recipes_hold_on_large_graph(recipe, values):
    settings = resolve_model_settings("gru", recipe, values)
    resolved_values = settings.resolve_defaults(resize_graph(140_000)).model_dump()
    assert resolved_values.items() >= settings.model_dump(exclude_unset=not recipe).items()


def test_resolved_settings_do_not_change_on_larger_graph_of_final_run():
    settings = resolve_model_settings("gru", None, {}).resolve_defaults(resize_graph(55_000))
    assert settings.resolve_defaults(resize_graph(70_000)) == settings


def test_default_patience_stops_a_short_schedule():
    settings = resolve_model_settings("transe", None, {"epochs": 12, "dim": 4, "learning_rate": 1e-12})
    assert len(train_model(TransE, GRAPH, VALID_SPLIT, settings).curve) == 6
