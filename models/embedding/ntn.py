"""The neural tensor network of Sahoo and Jadeja 2015, with the output vector of Socher et al. 2013.

g(e_l, R, e_r) = u · tanh(e_l P Q e_r + W [e_l; e_r] + b),  with k slices P_i Q_i of low rank
"""

from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import dropout, embedding, normalize

from models.baselines.ease import compute_hints
from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.model import Model, WordVectorSource
from models.core.objective import Objective
from models.core.search_space import SearchSpace
from models.core.settings import ContrastiveSettings, SoftmaxSettings, override_default
from models.embedding.encoders.words import MeanWordEncoder, WordEncoderSettings
from models.training.objectives.contrastive import ContrastiveObjective
from models.training.objectives.softmax import SoftmaxObjective

NEGATIVE_GROUP_SIZE = 32  # queries that share their negatives
INITIAL_STD = 0.1
# A slice is within ±1, so the output weights bound the scores. A softmax over all tails needs a wider range.
SOFTMAX_OUTPUT_WEIGHT = 3.0
SOFTMAX_DEFAULTS: dict[str, Any] = {
    "loss": "softmax",
    "validate_every": 2,
    "batch_size": 512,
    "negatives": 1024,
    "dropout": 0.1,
    "word_dropout": 0.02,
    "affix_length": 0,
    "entity_vectors": True,
}
# For each kind of loss: the training triples to process in all epochs, and the minimum number of epochs.
SOFTMAX_SCHEDULE, CONTRASTIVE_SCHEDULE = (440_000, 6), (900_000, 8)


class NTNSettings(WordEncoderSettings, ContrastiveSettings, SoftmaxSettings):
    dim: int = override_default(ContrastiveSettings, "dim", 100)
    epochs: int = override_default(ContrastiveSettings, "epochs", 18)
    validate_every: int = override_default(ContrastiveSettings, "validate_every", 1)
    learning_rate: float = override_default(ContrastiveSettings, "learning_rate", 0.02)
    weight_decay: float = override_default(ContrastiveSettings, "weight_decay", 0.1)
    batch_size: int = override_default(ContrastiveSettings, "batch_size", 4096)
    dropout: float = Field(0.5, ge=0, lt=1, description="Dropout rate of the head or query vector")
    loss: Literal["logistic", "margin", "softmax"] = Field(
        "logistic", description="Loss function; `softmax` in a bipartite graph"
    )
    slices: int = Field(4, ge=1, le=256, description="Slices of each relation's tensor")
    rank: int = Field(20, ge=1, le=4096, description="Rank of a slice")

    def get_graph_defaults(self, graph: Graph) -> dict[str, Any]:
        is_softmax = self.loss == "softmax" or (graph.bipartite and "loss" not in self.model_fields_set)
        triple_count, min_epochs = SOFTMAX_SCHEDULE if is_softmax else CONTRASTIVE_SCHEDULE
        defaults = {"epochs": min(max(round(triple_count / len(graph.facts)), min_epochs), self.epochs)}
        if is_softmax:
            return defaults | SOFTMAX_DEFAULTS
        return defaults | ({"affix_length": 0} if self.word_vectors else {})


class NTN(Model):
    Settings = NTNSettings
    # The paper specifies `dim`, `weight_decay` and `epochs`. The loss follows Socher et al.
    # The paper uses no dropout, but with `dropout=0` the model overfits WN11 from the first epoch.
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "sahoo": {
            "dim": 100,
            "weight_decay": 1e-4,
            "epochs": 500,
            "patience": 2,
            "loss": "margin",
            "negatives": 10,
            "dropout": 0.4,
            "optimizer": "adagrad",
            "learning_rate": 0.1,
            "word_dropout": 0.05,
            "affix_length": 0,
            "frozen_weight": 0.0,
        }
    }
    # `dim` is absent, since it must equal the width of a file of `word_vectors`.
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": {"low": 0.005, "high": 0.08, "log": True},
        "weight_decay": {"low": 0.01, "high": 0.5, "log": True},
        "dropout": {"low": 0.0, "high": 0.75},
        "word_dropout": {"low": 0.0, "high": 0.3},
        "affix_length": [0, 4, 6],
        "entity_vectors": [False, True],
    }
    uses_names = True

    settings: NTNSettings

    def __init__(self, graph: Graph, settings: NTNSettings) -> None:
        super().__init__(graph, settings)
        settings = self.settings
        dim, slice_count, relation_count = settings.dim, settings.slices, len(graph.relations)
        names, is_seen = graph.heads, [index < graph.seen_head_count for index in range(len(graph.heads))]
        self.tail_offset = len(names) if graph.bipartite else 0
        if graph.bipartite:
            names = names + graph.tails
            is_seen += [index < graph.seen_tail_count for index in range(len(graph.tails))]
        self.words = MeanWordEncoder(names, is_seen, settings)
        # Row r has P and the left half of W for relation r. Row r + relation_count has Q and the right half.
        factors = torch.randn(2 * relation_count, slice_count * settings.rank * dim)
        self.factors = nn.Parameter(factors / settings.rank**0.5)
        self.linear_weights = nn.Parameter(INITIAL_STD * torch.randn(2 * relation_count, slice_count * dim))
        self.biases = nn.Parameter(torch.zeros(relation_count, slice_count))
        output_weight = SOFTMAX_OUTPUT_WEIGHT if settings.loss == "softmax" else 1.0
        self.output_weights = nn.Parameter(torch.full((relation_count, slice_count), output_weight))

    def load_word_vectors(self, source: WordVectorSource) -> None:
        self.words.load_word_vectors(source)

    def encode_anchors(self, ids: Tensor) -> Tensor:
        return dropout(normalize(self.words(ids)), self.settings.dropout, self.training)

    def encode_candidates(self, ids: Tensor) -> Tensor:
        return self.encode_anchors(ids + self.tail_offset)

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        slopes, offsets, output_weights = self._compute_slices(anchors, directions)
        # Unflatten last: autograd copies the whole tensor for an in-place operation on a view.
        activations = (slopes.flatten(-3, -2) @ candidates.mT).add_(offsets.flatten(-2)[..., None]).tanh_()
        activations = activations.unflatten(-2, slopes.shape[-3:-1])  # [..., b, k, n]
        return (output_weights[..., None, :] @ activations).squeeze(-2)

    def score_pairs(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        slopes, offsets, output_weights = self._compute_slices(anchors, directions)
        return (output_weights * ((slopes * candidates[..., None, :]).sum(-1) + offsets).tanh()).sum(-1)

    def _compute_slices(self, anchors: Tensor, directions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return slopes [..., b, k, d], offsets [..., b, k] and u. A slice is tanh(slope · tail + offset)."""
        if directions.dim() == 1:  # group by direction, to avoid copying a relation's tensor for each row
            sort_order = directions.argsort(stable=True)
            unique_directions, inverse_indices, direction_counts = directions.unique(
                return_inverse=True, return_counts=True
            )
            direction_groups = zip(
                anchors[sort_order].split(direction_counts.tolist()),
                unique_directions.view(-1, 1, 1),
                strict=True,
            )
            group_results = [
                self._compute_slices(rows[None], direction) for rows, direction in direction_groups
            ]
            slopes, offsets, output_weights = (
                torch.cat(group_tensors, 1)[0] for group_tensors in zip(*group_results, strict=True)
            )
            inverse_order = sort_order.argsort()
            return slopes[inverse_order], offsets[inverse_order], output_weights[inverse_indices]
        relation_count, slice_count, dim = len(self.graph.relations), self.settings.slices, self.settings.dim
        relations = directions % relation_count
        parameter_rows = (directions, (directions + relation_count) % (2 * relation_count))
        anchor_factors, candidate_factors = (
            embedding(row_indices, self.factors).unflatten(-1, (slice_count, -1, dim))
            for row_indices in parameter_rows
        )
        anchor_weights, candidate_weights = (
            embedding(row_indices, self.linear_weights).unflatten(-1, (slice_count, dim))
            for row_indices in parameter_rows
        )
        projections = torch.einsum("...d,...krd->...kr", anchors, anchor_factors)
        slopes = torch.einsum("...kr,...krd->...kd", projections, candidate_factors) + candidate_weights
        offsets = torch.einsum("...d,...kd->...k", anchors, anchor_weights) + embedding(
            relations, self.biases
        )
        return slopes, offsets, embedding(relations, self.output_weights)

    def build_objective(self, valid_negatives: IdArray) -> Objective:
        if self.settings.loss == "softmax":
            return SoftmaxObjective(self, self.settings, compute_hints)
        return ContrastiveObjective(
            self, self.settings, valid_negatives, self.settings.loss, NEGATIVE_GROUP_SIZE
        )
