"""TransE (Bordes et al. 2013): embeddings that minimize the distance between h + l and t."""

import math
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import dropout, embedding, normalize

from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.objective import Objective
from models.embedding.base.translation import ZHANG_RECIPE, TranslationModel, TranslationSettings
from models.embedding.encoders.lookup import mask_as_unseen
from models.training.objectives.bordes import BordesObjective


class TransESettings(TranslationSettings):
    hint_defaults: ClassVar[dict[str, Any]] = {
        "epochs": 20,
        "dim": 128,
        "learning_rate": 0.0225,
        "dropout": 0.03,
        "weight_decay": 0.15,
    }
    large_graph_defaults: ClassVar[dict[str, Any]] = {"epochs": 12}

    loss: Literal["softmax", "margin", "bordes"] = Field(  # type: ignore[assignment]
        "softmax",
        description="`bordes` is the margin loss under plain SGD, in 100 batches, on the unit sphere",
    )
    vectors: Literal["entity", "spelling", "side"] = Field(
        "entity",
        description="One embedding for each entity, for each name, or for each entity and side",
    )


class TransE(TranslationModel):
    Settings = TransESettings
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        # Zhang 2016, section 5.1. The validation metric decreases for 50 epochs, so `patience` is high.
        "bordes": {
            "loss": "bordes",
            "vectors": "spelling",
            "dim": 50,
            "distance": "l2",
            "margin": 0.5,
            "learning_rate": 0.01,
            "seed": 123,
            "epochs": 500,
            "validate_every": 25,
            "patience": 200,
        },
        "zhang": ZHANG_RECIPE | {"vectors": "side"},
    }

    settings: TransESettings
    head_rows: Tensor
    tail_rows: Tensor

    def __init__(self, graph: Graph, settings: TransESettings) -> None:
        """Allocate one table: entities, then directions, then the unseen head and the unseen tail."""
        super().__init__(graph, settings)
        head_rows, tail_rows = np.arange(graph.seen_head_count), np.arange(graph.seen_tail_count)
        if settings.vectors == "spelling":
            rows = {name: row for row, name in enumerate(graph.heads[: graph.seen_head_count])}
            tail_rows = np.array([rows.setdefault(name, len(rows)) for name in graph.tails[: len(tail_rows)]])
        elif settings.vectors == "side" or graph.bipartite:
            tail_rows += graph.seen_head_count
        self.entity_count = int(max(head_rows.max(), tail_rows.max())) + 1
        # Bordes predicts heads with -l. With any other loss, an inverse direction has a separate vector.
        self.translation_count = len(graph.relations) if settings.loss == "bordes" else graph.direction_count
        unseen_row = self.entity_count + self.translation_count
        self.register_buffer("head_rows", torch.tensor([*head_rows.tolist(), unseen_row]), persistent=False)
        self.register_buffer(
            "tail_rows", torch.tensor([*tail_rows.tolist(), unseen_row + 1]), persistent=False
        )
        table = torch.empty(unseen_row + 2, settings.dim)
        if settings.loss == "bordes":
            initialization_bound = 6 / math.sqrt(settings.dim)
            self.table = nn.Parameter(normalize(table.uniform_(-initialization_bound, initialization_bound)))
        else:
            self.table = nn.Parameter(table.normal_(std=settings.spread))

    def encode_anchors(self, ids: Tensor) -> Tensor:
        ids = mask_as_unseen(ids, self.graph.seen_head_count, self.settings.forget, self.training)
        return dropout(embedding(self.head_rows[ids], self.table), self.settings.dropout, self.training)

    def embed_directions(self, directions: Tensor) -> Tensor:
        vectors = embedding(self.entity_count + directions % self.translation_count, self.table)
        return torch.where((directions < self.translation_count)[..., None], vectors, -vectors)

    def embed_tails(self, ids: Tensor) -> Tensor:
        return embedding(self.tail_rows[ids.clamp(max=self.graph.seen_tail_count)], self.table)

    def build_objective(self, valid_negatives: IdArray) -> Objective:
        settings = self.settings
        if settings.loss != "bordes":
            return super().build_objective(valid_negatives)
        heads, relations, tails = self.make_tensor(self.graph.facts).T
        rows = torch.stack([self.head_rows[heads], self.entity_count + relations, self.tail_rows[tails]], 1)
        norm_order = 1 if settings.distance == "l1" else 2
        return BordesObjective(
            self.table,
            self.entity_count,
            rows,
            norm_order,
            settings.margin,
            settings.learning_rate,
        )
