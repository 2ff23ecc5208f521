"""The torch `Model` that trains the network and exposes `InductivePredictor` to the evaluator."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.model import Model
from models.core.objective import Objective
from models.precedent.blocks import HEAD_BLOCK_SIZE
from models.precedent.inductive.network import MEMBER_COUNT, list_layer_sizes, list_weight_shapes
from models.precedent.inductive.predictor import InductivePredictor
from models.precedent.inductive.training import MaskedFamilyObjective
from models.precedent.settings import UNSEEN_FACT_LOGIT, PrecedentSettings


class InductivePrecedent(Model):
    Settings = PrecedentSettings
    uses_given_facts = True
    min_block_rows = 2 * HEAD_BLOCK_SIZE
    validation_start = 0.5  # a validation split of few families can prefer an undertrained network by chance

    settings: PrecedentSettings
    precision_matrix: Tensor
    calibration: Tensor

    def __init__(self, graph: Graph, settings: PrecedentSettings) -> None:
        super().__init__(graph, settings)
        layer_sizes = list_layer_sizes(graph, self.settings.dim)
        self.layers = nn.ModuleList(_build_network(layer_sizes) for _ in range(MEMBER_COUNT))
        for name in ("precision_matrix", "calibration"):
            self.register_buffer(name, torch.zeros(list_weight_shapes(graph, self.settings.dim)[name]))

    @property
    def is_calibrated(self) -> bool:
        return True

    @cached_property
    def _predictor(self) -> InductivePredictor:
        return InductivePredictor(self.graph, self.settings, {})

    def encode_anchors(self, ids: Tensor) -> Tensor:
        return ids

    def encode_candidates(self, ids: Tensor) -> Tensor:
        return ids

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        return self._compute_logits(anchors, directions)[:, candidates.clamp(max=self.graph.seen_tail_count)]

    def score_pairs(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        columns = candidates.clamp(max=self.graph.seen_tail_count)
        return self._compute_logits(anchors, directions).gather(1, columns[:, None]).squeeze(1)

    def build_objective(self, valid_negatives: IdArray) -> Objective:
        objective = MaskedFamilyObjective(self.layers, self.calibration, self.graph, self.settings)
        self.precision_matrix.copy_(torch.from_numpy(objective.precision_matrix))
        return objective

    def _compute_logits(self, heads: Tensor, relations: Tensor) -> Tensor:
        """Return the log-odds of each seen tail for each query, plus a last column for unseen tails."""
        self._predictor.weights = {name: weight.cpu().numpy() for name, weight in self.state_dict().items()}
        self._predictor.thread_count = torch.get_num_threads()
        logits = self._predictor.score_queries(heads.cpu().numpy(), relations.cpu().numpy())
        return self.make_tensor(np.pad(logits, [(0, 0), (0, 1)], constant_values=UNSEEN_FACT_LOGIT))


def _build_network(layer_sizes: dict[str, tuple[int, int]]) -> nn.ModuleDict:
    """Return linear layers of `layer_sizes`, initialised to return the prior pooled within each group."""
    layers = nn.ModuleDict({name: nn.Linear(*dimensions) for name, dimensions in layer_sizes.items()})
    for name in ("gate", "compatibility", "output", "skip", "group_gate"):
        for weight in layers[name].parameters():
            nn.init.zeros_(weight)
    return layers
