"""Adapters that train and rank with PyKEEN and TorchKGE on this project's graphs."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import model_resolver
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback
from pykeen.triples import CoreTriplesFactory
from pykeen.triples.instances import LCWAInstances
from pykeen.utils import powersum_norm
from torch import Tensor
from torch.utils.data import DataLoader

from benchmarks.baselines import IdScoringModel
from models.core.arrays import IdArray
from models.core.graph import Graph

for logger_name in ("pykeen", "torch_max_mem"):
    logging.getLogger(logger_name).setLevel(logging.ERROR)

COMPLEX_INITIALIZERS = {
    "entity_initializer": partial(torch.nn.init.normal_, std=0.01),
    "relation_initializer": partial(torch.nn.init.normal_, std=0.1),
}

type RankingFunction = Callable[[int], object]  # the argument is the batch size


def get_head_offset(graph: Graph) -> int:
    """Return the peer id of head 0. Peers have one entity list: the tails, then any bipartite heads."""
    return len(graph.tails) if graph.bipartite else 0


def convert_triples(graph: Graph, triples: IdArray) -> Tensor:
    """Return `triples` of `graph` with the peers' entity ids."""
    return torch.as_tensor(triples + np.array([get_head_offset(graph), 0, 0]))


def build_triples_factory(graph: Graph, triples: IdArray) -> CoreTriplesFactory:
    entity_count = get_head_offset(graph) + len(graph.heads)
    return CoreTriplesFactory.create(convert_triples(graph, triples), entity_count, len(graph.relations))


class StopTraining(Exception):
    """Raised by a callback to end PyKEEN's training loop."""


class TailSoftmaxLoop(LCWATrainingLoop):  # type: ignore[misc]
    """PyKEEN's 1-to-N loop with the objective of `complex` without hints (Lacroix et al. 2018).

    The base class scores all entities, including heads, and weights each (head, relation) pair equally.
    This class scores only the first `tail_count` entities, weights each triple equally, and adds N3.
    """

    def __init__(self, tail_count: int, n3: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.tail_count, self.n3 = tail_count, n3

    def _create_training_data_loader(self, triples_factory: Any, sampler: None, **arguments: Any) -> Any:
        instances = LCWAInstances.from_triples(
            triples_factory.mapped_triples,
            num_entities=self.tail_count,
            num_relations=triples_factory.num_relations,
        )
        return DataLoader(instances, **arguments)

    def _process_batch(self, batch: dict[str, Tensor], start: int, stop: int, **_: Any) -> Tensor:
        device = self.model.device
        pairs, labels = (batch[key][start:stop].to(device) for key in ("pairs", "target"))
        scores = self.model.score_t(pairs, tails=torch.arange(self.tail_count, device=device))
        loss = self.loss.process_lcwa_scores(scores, labels, weights=labels)
        row_indices, tails = labels.nonzero().unbind(1)
        heads, relations = pairs[row_indices].unbind(1)
        for (embedding,), ids in (
            (self.model.entity_representations, torch.cat([heads, tails])),
            (self.model.relation_representations, relations),
        ):
            # Compute each distinct norm once, as `complex` does.
            distinct_ids, id_counts = ids.unique(return_counts=True)
            cubed_norms = powersum_norm(embedding(distinct_ids), p=3, dim=-1, normalize=False)
            loss = loss + self.n3 * (cubed_norms * id_counts).sum() / len(tails)
        return loss


class PyKEENAdapter(IdScoringModel):
    """The PyKEEN model `name`, which this project's evaluator can also rank."""

    def __init__(self, graph: Graph, name: str, device: str = "cpu", **arguments: Any) -> None:
        super().__init__(graph)
        self.triples_factory = build_triples_factory(graph, graph.facts)
        self.peer = model_resolver.make(
            name, triples_factory=self.triples_factory, random_seed=0, **arguments
        )
        self.to(device)

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        pairs = torch.stack([anchors + get_head_offset(self.graph), directions], 1)
        return self.peer.score_t(pairs, tails=candidates)

    def train_until(
        self,
        should_stop: Callable[[], bool],
        batch_size: int,
        optimizer: str,
        learning_rate: float,
        negative_count: int | None = None,
        n3: float = 0.0,
    ) -> None:
        """Train until `should_stop`, which is called after each epoch, returns True.

        Sample `negative_count` negatives for each triple or, if it is None, use `TailSoftmaxLoop` with `n3`.
        """

        class StopCallback(TrainingCallback):  # type: ignore[misc]
            def post_epoch(self, *_: Any, **_options: Any) -> None:
                if should_stop():
                    raise StopTraining

        create_loop = (
            partial(SLCWATrainingLoop, negative_sampler_kwargs={"num_negs_per_pos": negative_count})
            if negative_count
            else partial(TailSoftmaxLoop, self.graph.seen_tail_count, n3)
        )
        training_loop = create_loop(
            model=self.peer,
            triples_factory=self.triples_factory,
            optimizer=optimizer,
            optimizer_kwargs={"lr": learning_rate},
            automatic_memory_optimization=False,
        )
        with suppress(StopTraining):
            training_loop.train(
                self.triples_factory,
                num_epochs=10**6,
                batch_size=batch_size,
                use_tqdm=False,
                callbacks=StopCallback(),
                pin_memory=False,
            )

    def build_ranker(self, test_triples: IdArray, true_triples: IdArray) -> RankingFunction:
        """Return a function that ranks both sides of `test_triples`, filtered by `true_triples`."""
        return partial(
            RankBasedEvaluator().evaluate,
            self.peer,
            convert_triples(self.graph, test_triples),
            use_tqdm=False,
            additional_filter_triples=[convert_triples(self.graph, true_triples)],
        )


def build_pykeen_complex(graph: Graph, dim: int, device: str = "cpu") -> PyKEENAdapter:
    """Build PyKEEN's ComplEx with `dim` complex dimensions, and the loss and initialization of `complex`."""
    return PyKEENAdapter(
        graph,
        "ComplEx",
        device,
        embedding_dim=dim,
        loss="crossentropy",
        regularizer=None,  # TailSoftmaxLoop adds N3
        **COMPLEX_INITIALIZERS,
    )


def build_torchkge_graph(graph: Graph, triples: IdArray, true_triples: IdArray) -> Any:
    """Return TorchKGE's graph of `triples`, whose ranks are filtered by `true_triples`."""
    from torchkge import KnowledgeGraph

    true_heads, true_tails = defaultdict(set), defaultdict(set)
    for head, relation, tail in convert_triples(graph, true_triples).tolist():
        true_heads[tail, relation].add(head)
        true_tails[head, relation].add(tail)
    heads, relations, tails = convert_triples(graph, triples).T.contiguous()
    return KnowledgeGraph(
        kg={"heads": heads, "relations": relations, "tails": tails},
        ent2ix={index: index for index in range(get_head_offset(graph) + len(graph.heads))},
        rel2ix={index: index for index in range(len(graph.relations))},
        dict_of_heads=true_heads,
        dict_of_tails=true_tails,
        dict_of_rels=defaultdict(set),
    )


class TorchKGEAdapter:
    """TorchKGE's TransE with `dim` dimensions and the L2 distance."""

    def __init__(self, graph: Graph, dim: int, device: str = "cpu") -> None:
        from torchkge import TransEModel  # only the `peers` extra installs TorchKGE

        self.graph, self.device = graph, device
        entity_count = get_head_offset(graph) + len(graph.heads)
        self.peer = TransEModel(dim, entity_count, len(graph.relations), "L2").to(device)

    def build_epoch(self, batch_size: int, margin: float, learning_rate: float) -> Callable[[], None]:
        """Return a function that runs one epoch of SGD, with one uniform negative for each triple."""
        from torchkge import MarginLoss, sampling, utils

        knowledge_graph = build_torchkge_graph(self.graph, self.graph.facts, self.graph.facts[:0])
        sampler, margin_loss = sampling.UniformNegativeSampler(knowledge_graph), MarginLoss(margin)
        optimizer = torch.optim.SGD(self.peer.parameters(), learning_rate)
        batches = utils.DataLoader(knowledge_graph, batch_size, "all" if self.device == "cuda" else None)

        def run_epoch() -> None:
            for batch in batches:
                optimizer.zero_grad()
                margin_loss(*self.peer(*batch, *sampler.corrupt_batch(*batch))).backward()
                optimizer.step()
            self.peer.normalize_parameters()

        return run_epoch

    def build_ranker(self, test_triples: IdArray, true_triples: IdArray) -> RankingFunction:
        """Return a function that ranks both sides of `test_triples`, filtered by `true_triples`."""
        from torchkge import LinkPredictionEvaluator

        evaluator = LinkPredictionEvaluator(
            self.peer, build_torchkge_graph(self.graph, test_triples, true_triples)
        )
        return torch.no_grad()(partial(evaluator.evaluate, verbose=False))
