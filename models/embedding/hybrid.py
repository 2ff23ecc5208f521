"""Zhang's hybrid (section 4.2): h = W_hy [h_rnn; h_emb] + b, from the name and from a head embedding."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from models.core.graph import Graph
from models.core.settings import override_default
from models.embedding.base.character import CharacterModel, CharacterModelSettings
from models.embedding.encoders.lookup import LookupEncoder


class HybridSettings(CharacterModelSettings):
    large_graph_defaults: ClassVar[dict[str, Any]] = CharacterModelSettings.large_graph_defaults | {
        "epochs": 4,
        "hidden": 48,
        "forget": 0.5,
    }

    forget: float = override_default(CharacterModelSettings, "forget", 0.2)


class Hybrid(CharacterModel):
    Settings = HybridSettings

    def __init__(self, graph: Graph, settings: HybridSettings) -> None:
        super().__init__(graph, settings)
        self.head_embeddings = LookupEncoder(
            graph.seen_head_count, settings.dim, settings.spread, settings.forget
        )
        self.projection = nn.Linear(2 * settings.dim, settings.dim)
        nn.init.normal_(self.projection.weight, std=settings.spread)
        nn.init.zeros_(self.projection.bias)

    def build_head_vectors(self, ids: Tensor, name_vectors: Tensor) -> Tensor:
        features = torch.cat([name_vectors, self.head_embeddings(ids)], 1)
        return dropout(self.projection(features), self.settings.dropout, self.training)
