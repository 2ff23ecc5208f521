"""Closed-form baselines, as models that this project's evaluator can rank."""

import numpy as np
import torch
from torch import Tensor

from models.core.arrays import BoolArray
from models.core.graph import Graph
from models.core.model import Model
from models.core.settings import ModelSettings


class IdScoringModel(Model):
    """A model whose `score_candidates` receives entity ids instead of vectors."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, ModelSettings())

    def encode_anchors(self, ids: Tensor) -> Tensor:
        return ids

    def encode_candidates(self, ids: Tensor) -> Tensor:
        return ids


def build_incidence_tensor(graph: Graph) -> Tensor:
    """Return a boolean tensor [heads, relations, tails] that is true for each known triple of `graph`."""
    incidence = torch.zeros(len(graph.heads), len(graph.relations), len(graph.tails), dtype=torch.bool)
    incidence[torch.as_tensor(graph.known_facts).unbind(1)] = True
    return incidence


class EaseBaseline(IdScoringModel):
    """EASE (Steck 2019): a ridge regression of each (relation, tail) pair on a head's other pairs."""

    def __init__(self, graph: Graph, ridge: float) -> None:
        super().__init__(graph)
        incidence = build_incidence_tensor(graph)
        is_observed = incidence.any(0)
        features = incidence[:, is_observed].float()  # [heads, observed pairs]
        precision_matrix = torch.linalg.inv(features.T @ features + ridge * torch.eye(features.shape[1]))
        self.scores = torch.zeros(incidence.shape)
        self.scores[:, is_observed] = features @ (-precision_matrix / precision_matrix.diag()).fill_diagonal_(
            0
        )

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        return self.scores[anchors, directions][:, candidates]


class FormulationLookup(IdScoringModel):
    """Rank inactives by their frequency in training formulations with the same actives and dosage form.

    Ties are broken by the frequency within the dosage form, and then by the overall frequency.
    """

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.incidence = build_incidence_tensor(graph).numpy()
        self.inactives = self.incidence[: graph.seen_head_count, graph.relations.index("inactive")]
        # Two heads have the same id if they have the same set of tails.
        self.active_set_ids, self.form_set_ids = (
            np.unique(np.packbits(self.incidence[:, relation_id], 1), axis=0, return_inverse=True)[1]
            for relation_id in map(graph.relations.index, ("active", "form"))
        )

    def list_matches(self, head: int) -> list[BoolArray]:
        """Return masks of the training heads that match `head`, from the strictest criterion to none."""
        has_same_actives, has_same_form = (
            set_ids[: self.graph.seen_head_count] == set_ids[head]
            for set_ids in (self.active_set_ids, self.form_set_ids)
        )
        return [has_same_actives & has_same_form, has_same_form, np.ones_like(has_same_form)]

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        # The score of a tail is the lexicographic rank of its counts among the matches.
        scores = np.zeros((len(anchors), len(self.graph.tails)), np.int64)
        for row, head in enumerate(anchors.tolist()):
            for is_match in self.list_matches(head):
                keys = scores[row] * (self.graph.seen_head_count + 1) + self.inactives[is_match].sum(0)
                scores[row] = np.unique(keys, return_inverse=True)[1]
        return torch.as_tensor(scores).float()[:, candidates]


class LabelerLookup(FormulationLookup):
    """Extend `FormulationLookup`: at each level with a form, first count the formulations of the labeler."""

    def list_matches(self, head: int) -> list[BoolArray]:
        labelers = self.incidence[:, self.graph.relations.index("labeler")]
        has_same_labeler = labelers[: self.graph.seen_head_count, labelers[head]].any(1)
        active_matches, form_matches, all_heads = super().list_matches(head)
        return [
            active_matches & has_same_labeler,
            active_matches,
            form_matches & has_same_labeler,
            form_matches,
            all_heads,
        ]
