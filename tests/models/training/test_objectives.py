"""Each objective matches a direct implementation of its loss."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from models.baselines.ease import compute_hints
from models.evaluation.classification import sample_negatives
from models.training.objectives.bordes import BordesObjective
from models.training.objectives.contrastive import estimate_in_range_fractions
from models.training.objectives.softmax import SoftmaxObjective
from tests.models.graphs import build_clustered_dataset, build_model, encode_splits


@pytest.mark.parametrize("unused_row_count", [0, 100])  # a large table is normalised row by row
@pytest.mark.parametrize("norm_order", [1, 2])
def test_bordes_step_matches_autograd(norm_order, unused_row_count):
    torch.manual_seed(0)
    entity_count = 10 + unused_row_count
    table = normalize(torch.randn(entity_count + 2, 5)).requires_grad_()
    row_pairs = torch.tensor([[0, 0, 1, 0, 0, 2], [3, 1, 4, 5, 1, 4], [0, 0, 6, 7, 0, 6], [8, 1, 9, 8, 1, 0]])
    row_pairs[:, [1, 4]] += entity_count
    positive_distances, negative_distances = (
        (table[heads] + table[relations] - table[tails]).norm(norm_order, 1)
        for heads, relations, tails in row_pairs.T.view(2, 3, -1)
    )
    loss = (0.5 + positive_distances - negative_distances).relu().sum()
    expected = table.detach() - 0.1 * torch.autograd.grad(loss, table)[0]
    expected[:entity_count] = normalize(expected[:entity_count])
    triple_rows = row_pairs[:, :3].repeat(100, 1)
    objective = BordesObjective(table.detach().clone(), entity_count, triple_rows, norm_order, 0.5, 0.1)
    assert loss > 0
    assert objective.train_batch(row_pairs.int()).sum().item() == pytest.approx(loss.item(), rel=1e-5)
    torch.testing.assert_close(objective.table, expected)


@pytest.mark.parametrize("negative_count", [2, 1000])
@pytest.mark.parametrize("hint_weight", [0, 3])
@pytest.mark.parametrize(("n3_weight", "relation_weight"), [(0, 0), (0.5, 2)])
def test_softmax_gradient_matches_reference_loss(
    monkeypatch, n3_weight, relation_weight, hint_weight, negative_count
):
    settings = {"n3": n3_weight, "relation_prediction": relation_weight, "hints": hint_weight}
    model = build_model("complex", dim=4, negatives=negative_count, bfloat16=False, batch_size=4, **settings)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.7)
    graph, objective = model.graph, SoftmaxObjective(model, model.settings, compute_hints)
    objective.seed_epoch(0, 1)
    batch = objective.batcher.sample_batches()[0]
    monkeypatch.setattr(objective.optimizer, "apply_gradients", lambda: None)
    monkeypatch.setattr(objective.batcher, "sample_batches", lambda: [batch])
    actual_loss = objective.run_epoch() * objective.total_weight

    row_pairs = [[batch.anchors[index].item(), direction] for index, direction in batch.rows.tolist()]
    facts = [triple for triple in graph.facts.tolist() if triple[:2] in row_pairs]
    hint_triples, hint_weights = compute_hints(graph)
    targets = [(triple, 1.0) for triple in facts] + [
        (triple, hint_weight * weight)
        for triple, weight in zip(hint_triples.tolist(), hint_weights.tolist(), strict=True)
        if hint_weight and triple[:2] in row_pairs
    ]
    # A sampled negative represents `tail_count / negatives` tails. Unsampled tails are excluded.
    tail_count, multiplicities = graph.seen_tail_count, torch.ones(graph.seen_tail_count)
    if negative_count < tail_count:
        multiplicities.zero_()
        multiplicities[batch.candidates] = tail_count / negative_count
        multiplicities[[triple[2] for triple, _ in targets]] = 1
        assert (multiplicities == 0).any() and (multiplicities > 1).any()
    assert (len(targets) > len(facts)) == bool(hint_weight)
    heads, relations, tails = torch.tensor([triple for triple, _ in targets]).T
    vectors = (model.encode_anchors(heads), model.relations(relations), model.encode_candidates(tails))
    scores = model.score_candidates(vectors[0], relations, model.encode_candidates(torch.arange(tail_count)))
    losses = cross_entropy(scores + multiplicities.log(), tails, reduction="none")
    loss = losses @ torch.tensor([weight for _, weight in targets])
    fact_vectors = [factor_vectors[: len(facts)] for factor_vectors in vectors]
    n3_penalty = sum(torch.complex(*factors.chunk(2, 1)).abs().pow(3).sum() for factors in fact_vectors)
    relation_scores = [
        model.score_pairs(fact_vectors[0], torch.tensor([relation]), fact_vectors[2])
        for relation in range(len(graph.relations))
    ]
    relation_loss = cross_entropy(torch.stack(relation_scores, 1), relations[: len(facts)], reduction="sum")
    total_loss = loss + n3_weight * n3_penalty + relation_weight * relation_loss
    expected = torch.autograd.grad(total_loss * objective.loss_scale, list(model.parameters()))
    assert actual_loss == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close([weight.grad for weight in model.parameters()], list(expected))


def test_in_range_fraction_is_fitted_to_validation_negatives():
    graph, valid_split, _ = encode_splits(build_clustered_dataset())
    in_range_negatives = sample_negatives(graph, graph.facts, graph.facts, 0).negatives
    uniform_negatives = in_range_negatives.copy()
    uniform_negatives[:, 2] = np.arange(len(uniform_negatives)) % graph.seen_tail_count
    assert (estimate_in_range_fractions(graph, in_range_negatives) == 1).all()
    assert (estimate_in_range_fractions(graph, uniform_negatives) < 0.3).all()
    assert (estimate_in_range_fractions(graph, valid_split.negatives) == 0.5).all()
