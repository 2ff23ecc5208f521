"""ComplEx (Trouillon et al. 2016) with the N3 penalty (Lacroix et al. 2018): Re <h, r, conj(t)>.

A vector has `dim` real parts and then `dim` imaginary ones.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

from models.baselines.ease import compute_hints
from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.model import Model
from models.core.objective import Objective
from models.core.search_space import GRADIENT_SEARCH_SPACE, SearchSpace
from models.core.settings import SoftmaxSettings, override_default
from models.embedding.encoders.lookup import LookupEncoder
from models.training.objectives.softmax import SoftmaxObjective

HEAD_MASK_RATE = 0.02  # the probability of masking a head as unseen, in a bipartite graph
# For a bipartite graph without hints.
NO_HINT_DEFAULTS: dict[str, Any] = {"epochs": 20, "learning_rate": 0.02, "dropout": 0.0, "n3": 0.025}


class ComplExSettings(SoftmaxSettings):
    large_graph_defaults: ClassVar[dict[str, Any]] = {
        "epochs": 12,
        "dim": 128,
        "learning_rate": 0.04,
        "dropout": 0.05,
        "n3": 0.004,
    }

    epochs: int = override_default(SoftmaxSettings, "epochs", 30)
    learning_rate: float = override_default(SoftmaxSettings, "learning_rate", 0.01)
    dropout: float = Field(0.1, ge=0, lt=1, description="Dropout rate of the head or query vector")
    negatives: int = override_default(SoftmaxSettings, "negatives", 16384)
    n3: float | None = Field(
        None,
        ge=0,
        description="Weight of the N3 penalty; 0.005 with hints, or else 0.05 (0.025 if bipartite)",
    )
    relation_prediction: float = Field(
        0.0, ge=0, description="Weight of the loss of predicting a triple's relation from its entities"
    )

    def get_graph_defaults(self, graph: Graph) -> dict[str, Any]:
        if graph.bipartite and not self.hints and self.optimizer == "adamw":
            return NO_HINT_DEFAULTS
        return super().get_graph_defaults(graph)


class ComplEx(Model):
    Settings = ComplExSettings
    search_space: ClassVar[SearchSpace] = {
        **GRADIENT_SEARCH_SPACE,
        "dropout": {"low": 0.0, "high": 0.5},
        "n3": {"low": 0.001, "high": 0.1, "log": True},
    }

    settings: ComplExSettings

    def __init__(self, graph: Graph, settings: ComplExSettings) -> None:
        super().__init__(graph, settings)
        self.heads = LookupEncoder(
            graph.seen_head_count, 2 * settings.dim, 0.01, HEAD_MASK_RATE * graph.bipartite
        )
        self.tails = LookupEncoder(graph.seen_tail_count, 2 * settings.dim, 0.01) if graph.bipartite else None
        self.relations = nn.Embedding(graph.direction_count, 2 * settings.dim)
        # Hints also regularise, so a lower N3 weight suffices with them.
        default_n3 = 0.005 if graph.bipartite and settings.hints else 0.05
        self.n3 = default_n3 if settings.n3 is None else settings.n3
        nn.init.normal_(self.relations.weight, std=0.1)

    def encode_anchors(self, ids: Tensor) -> Tensor:
        return self.heads(ids)

    def encode_candidates(self, ids: Tensor) -> Tensor:
        return (self.tails or self.heads)(ids)

    def embed_directions(self, directions: Tensor) -> Tensor:
        return self.relations(directions)

    def build_query_vectors(self, anchors: Tensor, directions: Tensor) -> Tensor:
        queries = _multiply_complex(*anchors.chunk(2, -1), *self.embed_directions(directions).chunk(2, -1))
        return dropout(queries, self.settings.dropout, self.training)

    def build_objective(self, valid_negatives: IdArray) -> Objective:
        return SoftmaxObjective(self, self.settings, compute_hints)

    def compute_penalty(self, anchors: Tensor, candidates: Tensor, facts: Tensor) -> Tensor:
        """Return the N3 penalty of `facts`, plus the loss of predicting each direction from its entities."""
        (anchor_indices, directions, candidate_indices), relations = facts.T, self.relations.weight
        heads, tails = (anchors, anchor_indices), (candidates, candidate_indices)
        penalty = self.n3 * (_sum_cubes(*heads) + _sum_cubes(relations, directions) + _sum_cubes(*tails))
        if not self.settings.relation_prediction:
            return penalty
        # Re <h, r, conj(t)> is the dot product of r with conj(h) * t.
        (head_real, head_imaginary), (tail_real, tail_imaginary) = (
            vectors.index_select(0, indices).chunk(2, 1) for vectors, indices in (heads, tails)
        )
        scores = _multiply_complex(head_real, -head_imaginary, tail_real, tail_imaginary) @ relations.T
        return penalty + self.settings.relation_prediction * cross_entropy(
            scores, directions, reduction="sum"
        )


def _multiply_complex(real: Tensor, imaginary: Tensor, other_real: Tensor, other_imaginary: Tensor) -> Tensor:
    return torch.cat(
        [real * other_real - imaginary * other_imaginary, real * other_imaginary + imaginary * other_real], -1
    )


def _sum_cubes(vectors: Tensor, indices: Tensor) -> Tensor:
    """Return the sum of the cubed moduli of `vectors[indices]`, computed on as few rows as possible."""
    counts = vectors.new_ones(len(indices))
    if len(indices) < len(vectors):
        vectors = vectors.index_select(0, indices)
    else:
        counts = vectors.new_zeros(len(vectors)).index_add_(0, indices, counts)
    real_part, imaginary_part = vectors.chunk(2, 1)
    squared_moduli = real_part * real_part + imaginary_part * imaginary_part + 1e-12
    return ((squared_moduli * squared_moduli.sqrt()).sum(1) * counts).sum()
