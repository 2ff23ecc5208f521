"""`precedent`: retrieve a shortlist of facts for a head, and score them with a neural network."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.model import Model
from models.core.objective import Objective
from models.core.search_space import SearchSpace
from models.precedent.blocks import HEAD_BLOCK_SIZE
from models.precedent.fact_index import FactIndex
from models.precedent.inductive.model import InductivePrecedent
from models.precedent.masked_training import MaskedObjective
from models.precedent.predictor import FactPredictor
from models.precedent.scorer import list_scorer_layers
from models.precedent.settings import PrecedentSettings

INITIAL_LOGIT = -3.0


class Precedent(Model):
    """The torch `Model` that trains the network and exposes `FactPredictor` to the evaluator."""

    Settings = PrecedentSettings
    search_space: ClassVar[SearchSpace] = {
        "dim": [48, 96, 192],
        "learning_rate": {"low": 0.002, "high": 0.03, "log": True},
        "neighbours": [32, 64, 128],
        "shortlist": [64, 96, 192],
    }
    uses_names = True
    uses_given_facts = True
    min_block_rows = 2 * HEAD_BLOCK_SIZE
    is_format_1: ClassVar[bool] = False

    settings: PrecedentSettings

    def __init__(self, graph: Graph, settings: PrecedentSettings) -> None:
        super().__init__(graph, settings)
        self.index = FactIndex(graph, settings.use_name, self.is_format_1)
        layer_sizes = list_scorer_layers(self.index, self.settings.dim)
        self.scorer = nn.ModuleDict({name: nn.Linear(*sizes) for name, sizes in layer_sizes.items()})
        self.scorer["direction_embeddings"] = nn.Embedding(self.index.base_direction_count, self.settings.dim)
        nn.init.normal_(self.get_parameter("scorer.direction_embeddings.weight"), std=0.1)
        nn.init.constant_(self.get_parameter("scorer.output_layer.bias"), INITIAL_LOGIT)
        self._predictor = FactPredictor(self.index, self.settings, {})

    @classmethod
    def select_class(cls, graph: Graph, is_format_1: bool = False) -> type[Model]:
        if is_format_1:
            return Format1Precedent
        return cls if graph.target_relation_id is None else InductivePrecedent

    @property
    def is_calibrated(self) -> bool:
        return self.index.is_calibrated

    def encode_anchors(self, ids: Tensor) -> Tensor:
        """Return each head's log-odds of every fact, plus a last column for facts absent from training."""
        self._predictor.weights = {name: weight.cpu().numpy() for name, weight in self.state_dict().items()}
        return self.make_tensor(
            self._predictor.compute_fact_logits(ids.cpu().numpy(), torch.get_num_threads())
        )

    def encode_candidates(self, ids: Tensor) -> Tensor:
        return ids

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        unique_directions, inverse_indices = torch.unique(directions, return_inverse=True)
        columns = self._find_columns(unique_directions[:, None], candidates)
        return anchors.gather(1, columns.index_select(0, inverse_indices))

    def score_pairs(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        return anchors.gather(1, self._find_columns(directions, candidates)[:, None]).squeeze(1)

    def build_objective(self, valid_negatives: IdArray) -> Objective:
        return MaskedObjective(self.scorer, self.index, self.settings)

    def find_nearest_heads(self, heads: IdArray) -> IdArray:
        return np.argsort(-self._predictor.compute_similarities(heads))[:, : self.settings.neighbours]

    def _find_columns(self, directions: Tensor, answers: Tensor) -> Tensor:
        fact_ids = self.index.find_facts(directions.cpu().numpy(), answers.cpu().numpy())
        return self.make_tensor(np.where(fact_ids < 0, self.index.fact_count, fact_ids))


class Format1Precedent(Precedent):
    """Score a run of format 1. Its weights assume four groups, and a regression in an inductive split."""

    is_format_1 = True
