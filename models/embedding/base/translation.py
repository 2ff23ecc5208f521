"""The score of `transe`, `gru` and `hybrid`: the negative distance between h + l and t."""

from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from models.baselines.ease import compute_hints
from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.model import Model
from models.core.objective import Objective
from models.core.search_space import GRADIENT_SEARCH_SPACE, SearchSpace
from models.core.settings import ContrastiveSettings, SoftmaxSettings
from models.training.objectives.contrastive import ContrastiveObjective
from models.training.objectives.softmax import SoftmaxObjective

# Zhang 2016, section 5.2. The paper omits the margin, the distance, the decay and the epochs.
ZHANG_RECIPE: dict[str, Any] = {
    "loss": "margin",
    "dim": 50,
    "optimizer": "nesterov",
    "learning_rate": 0.01,
    "batch_size": 100,
    "spread": 0.01,
    "negatives": 1,
    "negatives_from": "all",
    "corrupt_heads": True,
    "dropout": 0.0,
    "forget": 0.0,
    "distance": "squared",
    "margin": 1.0,
    "weight_decay": 0.003,
    "epochs": 30,
    "validate_every": 2,
    "patience": 8,
}


class TranslationSettings(SoftmaxSettings, ContrastiveSettings):
    loss: Literal["softmax", "margin"] = Field("softmax", description="Loss function")
    distance: Literal["squared", "l2", "l1"] = Field(
        "squared", description="`squared` is L2 without the root"
    )
    dropout: float = Field(0.1, ge=0, lt=1, description="Dropout rate of the head or query vector")
    spread: float = Field(0.05, gt=0, description="Standard deviation of the initial weights")
    forget: float = Field(0.02, ge=0, lt=1, description="Probability of masking a head as unseen")

    def get_graph_defaults(self, graph: Graph) -> dict[str, Any]:
        return super().get_graph_defaults(graph) if self.loss == "softmax" else {}


class TranslationModel(Model):
    """A subclass implements `encode_anchors` (h), `embed_directions` (l) and `embed_tails` (t)."""

    search_space: ClassVar[SearchSpace] = {
        **GRADIENT_SEARCH_SPACE,
        "dropout": {"low": 0.0, "high": 0.5},
        "weight_decay": {"low": 0.0, "high": 0.2},
    }

    settings: TranslationSettings

    def encode_candidates(self, ids: Tensor) -> Tensor:
        # -|q - t|² = [2q, -1, -|q|²] · [t, |t|², 1], so that ranking is one matrix product.
        tails = self.embed_tails(ids)
        squared_norms = tails.square().sum(-1, keepdim=True)
        return torch.cat([tails, squared_norms, torch.ones_like(squared_norms)], -1)

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        queries = anchors + self.embed_directions(directions)
        if self.settings.distance == "l1":
            return -torch.cdist(queries, candidates[..., :-2], p=1)
        squared_norms = queries.square().sum(-1, keepdim=True)
        if self.training and (self.settings.loss, self.settings.distance) == ("softmax", "squared"):
            # Softmax is invariant to this term, and adding it loses precision in bfloat16.
            squared_norms = torch.zeros_like(squared_norms)
        queries = torch.cat([2 * queries, -torch.ones_like(squared_norms), -squared_norms], -1)
        return self._apply_root(queries @ candidates.mT)

    def score_pairs(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        residuals = anchors + self.embed_directions(directions) - candidates[..., :-2]
        if self.settings.distance == "l1":
            return -residuals.abs().sum(-1)
        return self._apply_root(-residuals.square().sum(-1))

    def _apply_root(self, scores: Tensor) -> Tensor:
        """Convert negative squared distances to L2 in training. Inference skips this monotonic step."""
        if self.training and self.settings.distance == "l2":
            return -(-scores).clamp_min(1e-12).sqrt()
        return scores

    def build_objective(self, valid_negatives: IdArray) -> Objective:
        if self.settings.loss == "softmax":
            return SoftmaxObjective(self, self.settings, compute_hints)
        return ContrastiveObjective(self, self.settings, valid_negatives, "margin")
