from pathlib import Path

import pytest
import torch

from benchmarks.cache import CacheEntry
from benchmarks.grid_search import compute_test_mrr, search_grid
from benchmarks.peers import TailSoftmaxLoop, build_pykeen_complex, convert_triples
from pipeline.datasets import open_dataset
from pipeline.datasets.encoding import encode_dataset
from pipeline.runs.store import open_run


def test_search_selects_on_validation_and_evaluates_once():
    evaluated_hyperparameters = []

    def run_trial(ridge):
        return CacheEntry(Path(), {"validation": {1: 0.2, 2: 0.6, 3: 0.4}[ridge], "cpu_seconds": 7})

    def evaluate_trial(_, hyperparameters):
        evaluated_hyperparameters.append(hyperparameters)
        return 0.5

    row = search_grid("EASE", [{"ridge": ridge} for ridge in (1, 2, 3)], run_trial, evaluate_trial)
    assert row == ["EASE", 3, "ridge=2", "0.600", "0.500", "7"]
    assert evaluated_hyperparameters == [{"ridge": 2}]


def test_baseline_scorer_matches_evaluate_stage(trial_runner):
    dataset = trial_runner.import_dataset("paper-small")
    encoded_dataset, run = (
        encode_dataset(open_dataset(dataset)),
        trial_runner.train_run(dataset, "complex", epochs=1, dim=4),
    )
    model = open_run(run.output_directory).load_model(encoded_dataset.graph, "cpu")
    assert compute_test_mrr(encoded_dataset, model) == pytest.approx(
        trial_runner.evaluate_run(run)["filtered"]["mrr"]
    )


def test_pykeen_loss_is_softmax_over_tails_with_n3(trial_runner):
    graph = encode_dataset(open_dataset(trial_runner.import_dataset("paper-small"))).graph
    adapter, n3_weight = build_pykeen_complex(graph, dim=4), 50
    training_loop = TailSoftmaxLoop(
        12, n3_weight, model=adapter.peer, triples_factory=adapter.triples_factory
    )
    (batch,) = training_loop._create_training_data_loader(adapter.triples_factory, None, batch_size=1000)

    entities, relations = adapter.peer.entity_representations[0](), adapter.peer.relation_representations[0]()
    head_ids, relation_ids, tail_ids = convert_triples(graph, graph.facts).T
    scores = ((entities[head_ids] * relations[relation_ids]) @ entities[:12].conj().T).real
    factors = torch.cat([entities[head_ids], relations[relation_ids], entities[tail_ids]], dim=1)
    expected = (
        torch.nn.functional.cross_entropy(scores, tail_ids) + n3_weight * factors.abs().pow(3).sum(1).mean()
    )
    assert training_loop._process_batch(batch, 0, 1000).item() == pytest.approx(expected.item(), rel=1e-5)
