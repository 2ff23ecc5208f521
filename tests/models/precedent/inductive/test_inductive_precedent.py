from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit

from models.core.scoring import score_triples
from models.precedent.inductive import neighbours, training
from models.precedent.inductive.calibration import TERM_COUNT, calibrate_logits, update_coefficients
from models.precedent.inductive.features import NetworkInput
from models.precedent.inductive.model import InductivePrecedent
from models.precedent.inductive.network import compute_shortlist_logits
from models.precedent.inductive.predictor import InductivePredictor
from models.precedent.inductive.reference_index import ReferenceIndex
from models.precedent.inductive.training import MaskedFamilyObjective, compute_smooth_average_precision
from models.precedent.model import Precedent
from models.precedent.settings import KNOWN_FACT_LOGIT, PrecedentSettings
from models.training.loop import train_model
from pipeline.datasets import TRIPLE_COLUMNS
from tests.models.graphs import build_dataset, encode_splits

SETTINGS = PrecedentSettings(epochs=6, dim=32, neighbours=16, validate_every=0)
BINDERS_BY_STEM = {"sartan": "povidone", "prazole": "hypromellose"}
LUBRICANTS_BY_LABELER = {"Acme Inc": "stearate", "Borg Ltd": "fumarate"}
DYES_BY_COLOR = {"RED": "carmine", "BLUE": "indigo"}


def build_formulation_triples(head_count=160):
    """Return triples in which the active's stem, the labeler and the colour each determine one inactive."""
    rng, rows = np.random.default_rng(0), []
    for head_index in range(head_count):
        stem, labeler, color = (
            rng.choice(list(mapping)) for mapping in (BINDERS_BY_STEM, LUBRICANTS_BY_LABELER, DYES_BY_COLOR)
        )
        inactives = ["talc", BINDERS_BY_STEM[stem], LUBRICANTS_BY_LABELER[labeler], DYES_BY_COLOR[color]]
        facts = {"active": f"a{rng.integers(40)}{stem}", "form": "TABLET", "labeler": labeler, "color": color}
        rows += [(f"head {head_index:03}", *fact) for fact in facts.items()]
        rows += [(f"head {head_index:03}", "inactive", inactive) for inactive in inactives]
    return pd.DataFrame(rows, columns=TRIPLE_COLUMNS)


def build_formulation_graph(training_triples):
    """Return an inductive graph in which consecutive pairs of heads are families."""
    held_out_rows = [("held out", "inactive", "talc")]
    splits = {"given": [("held out", "form", "TABLET")], "valid": held_out_rows, "test": held_out_rows}
    graph, valid_split, _ = encode_splits(build_dataset({"train": training_triples, **splits}))
    return replace(graph, family_ids=np.arange(graph.seen_head_count) // 2), valid_split


def group_tails(graph, tail_names):
    """Return `graph` with `tail_names` as the grades of one excipient."""
    is_grade = np.isin(graph.tails[: graph.seen_tail_count], tail_names)
    return replace(graph, tail_group_ids=np.where(is_grade, -1, np.arange(graph.seen_tail_count)))


@pytest.fixture(scope="module")
def trained_model():
    return train_model(Precedent, *build_formulation_graph(build_formulation_triples()), SETTINGS).model


def build_predictor(model, graph):
    return InductivePredictor(
        graph, SETTINGS, {name: weight.numpy() for name, weight in model.state_dict().items()}
    )


def predict_probabilities(model, target="inactive", **given):
    graph = model.graph.add_unseen_entities(["query"], list(given.values()))
    head = len(graph.heads) - 1
    facts = [
        (head, graph.relations.index(relation), graph.tails.index(tail)) for relation, tail in given.items()
    ]
    predictor = build_predictor(model, replace(graph, given_facts=np.array(facts, np.int64).reshape(-1, 3)))
    logits = predictor.compute_logits(np.array([head]), graph.relations.index(target))
    return dict(zip(graph.tails, expit(logits[0]), strict=False))


def test_answers_of_masked_family_change_labels_but_no_feature():
    triples, examples = build_formulation_triples(40), []
    is_changed = triples["head"].isin(["head 000", "head 001"]) & (triples["tail"] == "talc")
    for training_triples in (triples, triples[~is_changed]):
        graph, _ = build_formulation_graph(training_triples)
        graph = group_tails(graph, ["talc", "povidone"])
        objective = InductivePrecedent(graph, SETTINGS).build_objective(None)
        head_masks, heads = objective.sample_masks(), np.arange(graph.seen_head_count)
        assert np.array_equal(head_masks[::2], head_masks[1::2])
        input_facts = graph.facts[graph.facts[:, 1] != graph.target_relation_id]
        columns = objective.build_examples(head_masks, heads, input_facts)
        examples.append([column[np.argsort(np.argsort(head_masks, kind="stable"))] for column in columns])
    (labels, _, *features), (other_labels, _, *other_features) = examples
    is_masked = head_masks == head_masks[0]
    assert not torch.equal(labels[:2], other_labels[:2])
    assert all(
        torch.equal(left[is_masked], right[is_masked])
        for left, right in zip(features, other_features, strict=True)
    )
    assert not torch.equal(features[3][~is_masked], other_features[3][~is_masked])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"talc": 1, "stearate": 0.5, "carmine": 0.5}),
        ({"form": "TABLET", "labeler": "Acme Inc"}, {"stearate": 1, "fumarate": 0, "carmine": 0.5}),
        ({"form": "TABLET", "color": "BLUE"}, {"stearate": 0.5, "carmine": 0, "indigo": 1}),
        ({"form": "TABLET", "labeler": "Borg Ltd", "color": "RED"}, {"fumarate": 1, "carmine": 1}),
        ({"form": "TABLET", "active": "newsartan"}, {"povidone": 1, "hypromellose": 0}),
        ({"form": "TABLET", "labeler": "Acme Holdings"}, {"stearate": 1}),
        ({"form": "TABLET", "labeler": "Unrelated", "color": "RED"}, {"stearate": 0.5, "carmine": 1}),
        ({"form": "TABLET", "inactive": "indigo"}, {"indigo": 1, "carmine": 0}),
    ],
)
def test_probabilities_follow_any_subset_of_given_facts(trained_model, given, expected):
    probabilities = predict_probabilities(trained_model, **given)
    assert {name: probabilities[name] for name in expected} == pytest.approx(expected, abs=0.25)


def test_common_grade_gains_from_other_grade_of_same_excipient():
    triples = build_formulation_triples()
    heads = triples.loc[triples["tail"] == "hypromellose", "head"][:6]
    is_changed = triples["head"].isin(heads)
    triples.loc[is_changed & (triples["relation"] == "active"), "tail"] = "rare"
    triples.loc[is_changed & (triples["tail"] == "hypromellose"), "tail"] = "crospovidone"
    graph, _ = build_formulation_graph(triples)
    ungrouped, grouped = (
        predict_probabilities(InductivePrecedent(graph_variant, SETTINGS), form="TABLET", active="rare")
        for graph_variant in (graph, group_tails(graph, ["povidone", "crospovidone"]))
    )
    assert grouped["povidone"] > 2 * ungrouped["povidone"]
    assert grouped["hypromellose"] == pytest.approx(ungrouped["hypromellose"], abs=1e-4)


def test_given_relation_is_predicted_from_similar_heads(trained_model):
    probabilities = predict_probabilities(trained_model, "color", inactive="indigo")
    assert probabilities["BLUE"] > 0.8 > 0.2 > probabilities["RED"] > probabilities["talc"]


def test_scores_do_not_depend_on_other_queries(trained_model):
    graph = trained_model.graph
    heads, relation = np.array([3, graph.seen_head_count, 90]), graph.target_relation_id
    predictor = build_predictor(trained_model, graph)
    single_logits = np.concatenate([predictor.compute_logits(head[None], relation) for head in heads])
    batch_logits = build_predictor(trained_model, graph).compute_logits(heads, relation)
    np.testing.assert_allclose(single_logits, batch_logits, atol=1e-3)
    assert (score_triples(trained_model, graph.facts[:20]) == KNOWN_FACT_LOGIT).all()


def test_proposed_neighbours_are_visible_and_as_similar_as_nearest_heads(trained_model, monkeypatch):
    graph = trained_model.graph
    index, is_visible = ReferenceIndex(graph, graph.facts), np.arange(graph.seen_head_count) >= 30
    query_tokens = index.encode_tokens(graph.facts, graph.seen_head_count)[:30]
    similarities = neighbours.compute_similarities(index, query_tokens)
    monkeypatch.setattr(neighbours, "MAX_POSTING_COUNT", graph.seen_head_count - 1)
    search = neighbours.FieldNeighbourSearch(index, is_visible, 4)
    heads, _ = search.find_neighbours(query_tokens)
    assert search.proposal_index.proposal_count < is_visible.sum() and is_visible[heads].all()
    best_similarities = np.take_along_axis(similarities, heads, 1).max(1)
    assert (best_similarities == similarities[:, is_visible].max(1)).mean() >= 0.8


def test_network_gives_same_logits_in_numpy_and_torch(trained_model):
    objective, heads = (
        MaskedFamilyObjective(trained_model.layers, trained_model.calibration, trained_model.graph, SETTINGS),
        np.arange(9),
    )
    features = objective.build_examples(objective.sample_masks(), heads, objective.sample_input_facts(heads))[
        2:
    ]
    weights = trained_model.state_dict()
    numpy_weights = {name: weight.numpy() for name, weight in weights.items()}
    np.testing.assert_allclose(
        compute_shortlist_logits(
            numpy_weights, NetworkInput(*(tensor.numpy() for tensor in features)), np, 1
        ),
        compute_shortlist_logits(weights, NetworkInput(*features), torch, 1),
        atol=1e-4,
    )


def test_relation_absent_from_held_out_heads_is_given(trained_model):
    graph = trained_model.graph
    assert graph.relations[graph.target_relation_id] == "inactive"
    assert graph.relations.index("color") in graph.given_relation_ids


def test_smooth_average_precision_ignores_scale_and_unranked_answers():
    logits, labels = torch.tensor([[9.0, 6, 3, 0]]), torch.tensor([[0.0, 1, 0, 1]])
    is_ranked = torch.tensor([[False, True, True, True]])
    precisions = [
        compute_smooth_average_precision(scale * logits, labels, is_ranked).item() for scale in (1, 9)
    ]
    assert precisions == pytest.approx([(1 + 2 / 3) / 2] * 2, abs=0.02)


def test_validation_starts_after_half_of_epochs():
    settings = PrecedentSettings(epochs=3, dim=4, validate_every=1)
    curve = train_model(Precedent, *build_formulation_graph(build_formulation_triples(4)), settings).curve
    assert [record.validation is not None for record in curve] == [False, True, True]


def test_calibration_corrects_each_subset_of_given_relations_separately():
    rng, subsets = np.random.default_rng(0), np.eye(2)[np.arange(400) % 2]
    true_logits = rng.normal(-1, 2, (400, 50))
    labels, coefficients = rng.random(true_logits.shape) < expit(true_logits), np.zeros((2, TERM_COUNT))
    # One subset is underconfident, and the other is overconfident.
    logits = np.where(subsets[:, :1], true_logits / 2 - 1, true_logits * 1.5)
    features = NetworkInput(None, subsets, None, np.zeros((*logits.shape, 3)), None, None)
    for _ in range(20):
        update_coefficients(coefficients, logits, features, labels, np.ones_like(labels))
    errors = abs(expit(calibrate_logits(coefficients, logits, features)) - expit(true_logits))
    assert max(errors[::2].mean(), errors[1::2].mean()) < 0.015


@pytest.mark.parametrize(("large_head_count", "expected"), [(1000, 1), (1, 6 / 40)])
def test_calibration_discounts_large_family_only_in_large_graph(monkeypatch, large_head_count, expected):
    graph, _ = build_formulation_graph(build_formulation_triples(80))
    graph, calls = replace(graph, family_ids=np.arange(80) // 40), []
    monkeypatch.setattr("models.precedent.settings.LARGE_GRAPH_HEAD_COUNT", large_head_count)
    monkeypatch.setattr(training, "update_coefficients", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(MaskedFamilyObjective, "_train_batch", lambda *_: torch.zeros(()))
    monkeypatch.setattr(training, "CALIBRATION_START", -1)
    InductivePrecedent(graph, SETTINGS).build_objective(None).run_epoch()
    assert calls[0][-1].max() == pytest.approx(expected)


def test_training_samples_each_relation_alone(trained_model):
    graph = trained_model.graph
    objective = MaskedFamilyObjective(trained_model.layers, trained_model.calibration, graph, SETTINGS)
    facts = pd.DataFrame(objective.sample_input_facts(np.arange(2000) % graph.seen_head_count))
    counts = facts.groupby(0)[1].agg(frozenset).value_counts()
    assert counts.sum() == 2000
    assert all(counts[frozenset([relation])] >= 20 for relation in graph.given_relation_ids)
