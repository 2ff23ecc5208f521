"""Select the top-scoring tails of any torch `Model`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from models.core.arrays import FloatArray, IdArray
from models.core.model import Model
from models.core.predictor import Predictor, Removal
from models.core.ranked_answers import TopAnswers, rank_answers
from models.core.scoring import score_blocks, score_triples


class ModelPredictor(Predictor):
    removable_head_count = 0

    def __init__(self, model: Model) -> None:
        self.model, self.graph = model, model.graph
        self.is_calibrated, self.has_similarities = model.is_calibrated, model.uses_given_facts

    def score_queries(self, heads: IdArray, relations: IdArray) -> FloatArray:
        blocks = score_blocks(self.model, heads, relations, np.arange(self.graph.seen_tail_count))
        return torch.cat([scores for _, scores in blocks]).float().cpu().numpy()

    def compute_similarities(self, heads: IdArray) -> FloatArray:
        """Return similarities that decrease along the nearest heads of `heads`, and are 0 elsewhere."""
        nearest_heads = self.model.find_nearest_heads(heads)
        similarities = np.zeros((len(heads), self.graph.seen_head_count))
        np.put_along_axis(similarities, nearest_heads, np.arange(nearest_heads.shape[1], 0, -1), 1)
        return similarities

    def score_removals(self, head: int, removals: Sequence[Removal], answers: IdArray) -> FloatArray:
        """Score with a copy of the model for each of `removals`, which must be given facts."""
        scores, given_facts = [], self.graph.given_facts
        for removal in removals:
            is_kept = (given_facts != (head, removal.direction, removal.answer)).any(1)
            with torch.random.fork_rng(devices=[]):
                model = type(self.model)(
                    replace(self.graph, given_facts=given_facts[is_kept]), self.model.settings
                )
            model.load_state_dict(self.model.state_dict())
            scores.append(score_triples(model, np.insert(answers, 0, head, axis=1)))
        return np.array(scores)


def find_top_answers(model: Model, heads: IdArray, relations: IdArray, top_count: int) -> TopAnswers:
    """Return `rank_answers` of `model` for the pairs of `heads` and `relations`."""
    return rank_answers(ModelPredictor(model), np.column_stack([heads, relations]), top_count)
