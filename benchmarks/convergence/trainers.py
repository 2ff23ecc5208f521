"""Train ComplEx of `dim` complex dimensions with each library, and record each epoch in `curve`."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
import torch._dynamo  # torch.optim imports this slow module on first use, and imports are not timed

from benchmarks.convergence.curve import ComplExScorer, ConvergenceCurve
from benchmarks.peers import (
    StopTraining,
    build_pykeen_complex,
    build_torchkge_graph,
    get_head_offset,
)
from models.core.graph import Graph
from models.core.model import Model
from models.embedding.complex import ComplEx, ComplExSettings
from models.evaluation.classification import LabelledTriples
from models.training.loop import train_model


def train_project(graph: Graph, curve: ConvergenceCurve, **settings: Any) -> None:
    models: list[Model] = []

    def record_epoch(_: object) -> None:
        if curve.record_epoch(models[0]):
            raise StopTraining

    empty_split = LabelledTriples(graph.facts[:0], graph.facts[:0])
    with suppress(StopTraining):
        train_model(
            ComplEx, graph, empty_split, ComplExSettings(**settings), "cpu", models.append, record_epoch
        )


def train_pykeen(graph: Graph, curve: ConvergenceCurve, dim: int, **settings: Any) -> None:
    """Train with a softmax over all tails and N3. Each inverse direction is a relation."""
    relations = graph.relations * (graph.direction_count // len(graph.relations))
    peer = build_pykeen_complex(
        replace(graph, facts=graph.build_queries(graph.facts), relations=relations), dim
    )
    peer.train_until(lambda: curve.record_epoch(peer), optimizer="adagrad", **settings)


def train_torchkge(
    graph: Graph, curve: ConvergenceCurve, dim: int, learning_rate: float, negatives: int, weight_decay: float
) -> None:
    """Train with the logistic loss over uniform negatives, since TorchKGE has no softmax loss."""
    from torchkge import ComplExModel, LogisticLoss, sampling, utils

    curve.reset_clock()
    head_offset = get_head_offset(graph)
    peer = ComplExModel(dim, head_offset + len(graph.heads), len(graph.relations))
    shuffled_triples = graph.facts[torch.randperm(len(graph.facts))]  # its loader does not shuffle
    knowledge_graph = build_torchkge_graph(graph, shuffled_triples, graph.facts[:0])
    sampler = sampling.UniformNegativeSampler(knowledge_graph, n_neg=negatives)
    optimizer = torch.optim.AdamW(peer.parameters(), learning_rate, weight_decay=weight_decay, fused=True)
    while True:
        for batch in utils.DataLoader(knowledge_graph, 2048):
            optimizer.zero_grad()
            LogisticLoss()(*peer(*batch, *sampler.corrupt_batch(*batch))).backward()
            optimizer.step()
        weights = peer.get_embeddings()
        entities, relations = torch.complex(*weights[:2]), torch.complex(*weights[2:])
        directions = torch.cat([relations, relations.conj()])
        if curve.record_epoch(ComplExScorer(graph, entities[head_offset:], directions, entities)):
            return


def train_biggraph(graph: Graph, curve: ConvergenceCurve, dim: int, **settings: Any) -> None:
    """Train with a softmax over sampled negatives, in one worker process for each of torch's threads."""
    from torchbiggraph.config import parse_config
    from torchbiggraph.model import make_model
    from torchbiggraph.train import train_and_report_stats
    from torchbiggraph.types import Side
    from torchbiggraph.util import create_pool

    thread_count = torch.get_num_threads()
    tail_type = "tail" if graph.bipartite else "head"
    with (
        TemporaryDirectory() as directory,
        create_pool(thread_count) as pool,
        patch("torchbiggraph.train.create_pool", return_value=pool),
    ):
        _write_biggraph_files(graph, Path(directory))
        pool.map(time.sleep, [1] * thread_count)  # the workers' imports are not timed
        curve.reset_clock()
        config = parse_config(
            {
                "entity_path": directory,
                "edge_paths": [directory],
                "checkpoint_path": f"{directory}/checkpoint",
                "entities": {name: {"num_partitions": 1} for name in ("head", tail_type)},
                "relations": [
                    {"name": "all", "lhs": "head", "rhs": tail_type, "operator": "complex_diagonal"}
                ],
                "dynamic_relations": True,
                "disable_lhs_negs": graph.bipartite,
                "dimension": 2 * dim,
                "global_emb": False,
                "comparator": "dot",
                "loss_fn": "softmax",
                "num_epochs": 10**6,
                "eval_fraction": 0.0,
                "hogwild_delay": 0.0,
                "workers": thread_count,
                **settings,
            }
        )
        peer = make_model(config)
        for _ in train_and_report_stats(config, peer):
            heads, tails = (
                torch.complex(*peer.get_embeddings(name, side).detach().chunk(2, 1))
                for name, side in (("head", Side.LHS), (tail_type, Side.RHS))
            )
            operators = (*peer.lhs_operators, *peer.rhs_operators)
            directions = torch.cat([torch.complex(operator.real, operator.imag) for operator in operators])
            if curve.record_epoch(ComplExScorer(graph, heads, directions, tails)):
                break
    torch.set_num_threads(thread_count)  # BigGraph sets it to 1


def _write_biggraph_files(graph: Graph, directory: Path) -> None:
    import h5py

    counts = {
        "entity_count_head_0": len(graph.heads),
        "entity_count_tail_0": len(graph.tails),
        "dynamic_rel_count": len(graph.relations),
    }
    for name, count in counts.items():
        (directory / f"{name}.txt").write_text(str(count))
    with h5py.File(directory / "edges_0_0.h5", "w") as file:
        file.attrs["format_version"] = 1
        for name, column in zip(("lhs", "rel", "rhs"), graph.facts.T, strict=True):
            file[name] = column
