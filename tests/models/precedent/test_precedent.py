from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from models.core.interface import copy_model
from models.core.scoring import score_triples
from models.precedent import blocks, neighbours
from models.precedent.fact_index import FactIndex
from models.precedent.features import CandidateFeatures, FeatureExtractor, HeadBatch
from models.precedent.masked_training import MaskedObjective
from models.precedent.model import Precedent
from models.precedent.predictor import FactPredictor
from models.precedent.scorer import compute_candidate_logits
from models.precedent.settings import PrecedentSettings
from models.training.loop import train_model
from pipeline.datasets import TRIPLE_COLUMNS, list_entities
from tests.models.graphs import build_clustered_dataset, build_dataset, build_model, encode_splits


def train_precedent(dataset, epochs=8):
    graph, valid_split, _ = encode_splits(dataset)
    return train_model(Precedent, graph, valid_split, PrecedentSettings(epochs=epochs)).model


def test_masked_fact_changes_labels_but_no_feature():
    training_triples, examples = build_clustered_dataset().tables["train"].sort_values(TRIPLE_COLUMNS), []
    for tail in ("has1x0", "has2x0"):
        row = pd.DataFrame([("alfa 0", "has", tail)], columns=TRIPLE_COLUMNS)
        graph = encode_splits(
            build_dataset({"train": pd.concat([training_triples, row]), "valid": row, "test": row})
        )[0]
        model = Precedent(graph, PrecedentSettings())
        objective = MaskedObjective(model.scorer, model.index, model.settings)
        is_masked = (objective.entry_rows == graph.heads.index("alfa 0")) & (
            model.index.answers[objective.entry_facts] == graph.tails.index(tail)
        )
        examples += objective.build_examples(is_masked, ~is_masked, np.ones(len(graph.heads), bool), False)
    (labels, _, *features), (other_labels, _, *other_features) = examples
    assert not np.array_equal(labels, other_labels)
    assert all(map(np.array_equal, features, other_features, strict=True))


def test_unseen_head_is_predicted_from_given_facts():
    trained_model = train_precedent(build_clustered_dataset())
    graph = trained_model.graph.add_unseen_entities([""])
    head, (input_relation, relation) = len(graph.heads) - 1, map(graph.relations.index, ("has", "is"))
    triples = np.array(
        [[head, relation, graph.tails.index(f"is{cluster_index}x0")] for cluster_index in range(6)]
    )
    for cluster_index in (1, 4):
        given_facts = np.array([[head, input_relation, graph.tails.index(f"has{cluster_index}x0")]])
        model = copy_model(trained_model, replace(graph, given_facts=given_facts))
        assert score_triples(model, triples).argmax() == cluster_index
        nearest_head = model.find_nearest_heads(np.array([head]))[0, 0]
        assert [nearest_head, *given_facts[0, 1:]] in graph.facts.tolist()


def test_numpy_scores_equal_torch_scores():
    model = build_model("precedent")
    heads, weights = np.arange(9), model.state_dict()
    extractor = FeatureExtractor(model.index, model.index.reference_profiles, model.settings)
    batch = HeadBatch(heads, model.index.profiles[heads], heads > 3, heads[:, None])
    features = extractor.retrieve_candidates(batch).features
    np.testing.assert_allclose(
        compute_candidate_logits({name: weight.numpy() for name, weight in weights.items()}, features, np),
        compute_candidate_logits(weights, CandidateFeatures(*map(torch.from_numpy, features)), torch),
        atol=1e-4,
    )


def test_added_relation_does_not_change_scores_of_base_relations():
    base_dataset = build_clustered_dataset()
    mined_triples = pd.DataFrame(
        [(f"alfa {head_index}", "treats", f"ill {head_index % 3}") for head_index in range(12)],
        columns=TRIPLE_COLUMNS,
    )
    new_entities = (
        list_entities({"train": mined_triples}, True).query("side == 'tail'").assign(candidate=False)
    )
    tables = {
        "train": pd.concat([base_dataset.tables["train"], mined_triples]),
        "entities": pd.concat([base_dataset.tables["entities"], new_entities]),
    }
    augmented_dataset = replace(base_dataset, tables=base_dataset.tables | tables, added_relations=["treats"])
    triples = encode_splits(base_dataset)[2].positives
    assert np.array_equal(
        *(
            score_triples(train_precedent(dataset, 2), triples)
            for dataset in (base_dataset, augmented_dataset)
        )
    )


@pytest.mark.parametrize(
    ("relation_count", "expected"), [(6, [0, 1, 2, 3, 4, 5]), (10, [0, 0, 0, 1, 2, 3, 4, 5, 6, 7])]
)
def test_only_rarest_relations_share_feature_group(relation_count, expected):
    rows = [(f"h{head}", f"r{index}", "tail") for index in range(relation_count) for head in range(index + 1)]
    graph = encode_splits(build_dataset({"train": rows, "valid": [], "test": []}))[0]
    assert Precedent(graph, PrecedentSettings()).index.groups.tolist() == expected


@pytest.mark.parametrize("is_format_1", [False, True])
def test_large_graph_compares_query_with_proposed_heads_only(monkeypatch, is_format_1):
    index = FactIndex(encode_splits(build_clustered_dataset())[0], True, is_format_1)
    heads = np.arange(20)
    batch = HeadBatch(heads, index.profiles[heads], heads >= 0, heads[:, None])

    def find_neighbours():
        extractor = FeatureExtractor(index, index.reference_profiles, PrecedentSettings(neighbours=2))
        return extractor.neighbour_search, extractor.retrieve_candidates(batch).neighbours

    _, expected = find_neighbours()
    monkeypatch.setattr(neighbours, "MAX_POSTING_COUNT", len(index.reference_heads) - 1)
    search, actual = find_neighbours()
    assert (search.proposal_index is None) == is_format_1
    assert (actual.rows != heads[:, None]).all()
    assert np.isclose(actual.similarities.max(1), expected.similarities.max(1), atol=1e-5).mean() >= 0.8


def test_scores_do_not_depend_on_thread_count(monkeypatch):
    monkeypatch.setattr(blocks, "HEAD_BLOCK_SIZE", 4)
    model, heads = build_model("precedent"), np.arange(14)
    weights = {name: weight.numpy() for name, weight in model.state_dict().items()}
    predictor = FactPredictor(model.index, model.settings, weights)
    assert np.array_equal(predictor.compute_fact_logits(heads, 1), predictor.compute_fact_logits(heads, 3))


@pytest.mark.parametrize(
    ("head_count", "expected"), [(50, (20, 5)), (3000, (30, 5)), (5000, (12, 12)), (90_000, (4, 4))]
)
def test_schedule_depends_on_head_count_unless_set(head_count, expected):
    graph = replace(encode_splits(build_clustered_dataset())[0], seen_head_count=head_count)
    settings = PrecedentSettings().resolve_defaults(graph)
    assert (settings.epochs, settings.validate_every) == expected
    assert PrecedentSettings(epochs=7).resolve_defaults(graph).epochs == 7


def test_epoch_on_large_graph_trains_on_each_example_twice(monkeypatch):
    monkeypatch.setattr("models.precedent.settings.LARGE_GRAPH_HEAD_COUNT", 1)
    objective, batches = build_model("precedent").build_objective(None), []
    monkeypatch.setattr(objective, "_train_batch", lambda *batch: batches.append(batch[3]) or torch.zeros(()))
    objective.run_epoch()
    _, counts = torch.cat(batches).unique(dim=0, return_counts=True)
    assert (counts % 2 == 0).all() and counts.min() == 2
