"""Train on whole families that are masked, from random subsets of their given facts.

The statistics are counted again for each mask, so a family's answers cannot leak into its features.
"""

import math
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.objective import Objective
from models.precedent.blocks import map_blocks
from models.precedent.examples import ExampleBlock, concatenate_examples, sample_batches
from models.precedent.inductive.calibration import update_coefficients
from models.precedent.inductive.features import NetworkInput, ViewFeatureExtractor
from models.precedent.inductive.network import MEMBER_COUNT, compute_ensemble_logits, compute_shortlist_logits
from models.precedent.inductive.predictor import select_head_facts
from models.precedent.inductive.reference_index import ReferenceIndex
from models.precedent.inductive.regression import compute_precision_matrix
from models.precedent.inductive.views import PRIMARY_RELATIONS
from models.precedent.settings import PrecedentSettings, count_passes, is_large_graph
from models.training.optimizer import MIN_STEPS_PER_EPOCH, ScheduledOptimizer

MAX_EXAMPLES_PER_EPOCH = 704
MASK_COUNT = 8  # each epoch divides the families among this many masks
# Each example draws one pair: the probability of each primary relation, and of each other given relation.
RELATION_RATES = [
    *((1, 0), (1, 0), (1, 0), (1, 0.4), (1, 0.7), (1, 0.9), (1, 1)),
    *((0.5, 0), (0.5, 0.2), (0.2, 0.4), (0, 0.1)),
]
SINGLE_TAIL_RELATIONS = ("labeler", "strength", "shape", "size", "score")
SINGLE_TAIL_RATE = 0.5
GIVEN_ANSWER_RATE = 0.12  # the fraction of examples in which some answers are given
# These two limit overfitting: the query features can identify a large family.
QUERY_DROPOUT = 0.2
MAX_UNDISCOUNTED_FAMILY_SIZE = 6  # in the loss
PRECISION_LOSS_WEIGHT = 50.0
MAX_RANKED_ANSWER_COUNT = 20
RANK_TEMPERATURE = 0.25  # in standard deviations of an example's highest logits
AVERAGING_PASS_COUNT = 3  # the time constant of the moving average of the weights
CALIBRATION_START = 0.3  # the fraction of the steps before the first update of the calibration


class MaskedFamilyObjective(Objective):
    def __init__(
        self, layers: nn.Module, calibration: Tensor, graph: Graph, settings: PrecedentSettings
    ) -> None:
        """Train a copy of `layers`, and keep the weights of `layers` at the moving average of the copy's.

        The coefficients `calibration` are updated in place, for that average.
        """
        super().__init__()
        self.graph, self.settings, self.calibration = graph, settings, calibration
        self.index = ReferenceIndex(graph, graph.facts)
        self.precision_matrix = compute_precision_matrix(self.index)
        self.averaged_weights, self.network = dict(layers.named_parameters("layers")), deepcopy(layers)
        batch_count = math.ceil(min(graph.seen_head_count, MAX_EXAMPLES_PER_EPOCH) / settings.batch_size)
        self.pass_count = count_passes(graph)
        self.steps_per_epoch = self.pass_count * max(batch_count, MIN_STEPS_PER_EPOCH)
        self.optimizer = ScheduledOptimizer(self.network, settings, self.steps_per_epoch)

    def run_epoch(self) -> float:
        head_masks = self.sample_masks()
        # A large graph fills the epoch from its first masks, which bounds the number of counting passes.
        heads = np.argsort(head_masks + self.rng.random(len(head_masks)))[:MAX_EXAMPLES_PER_EPOCH]
        columns = self.build_examples(head_masks, heads, self.sample_input_facts(heads))
        batches = sample_batches(columns, self.rng, self.pass_count, self.steps_per_epoch)
        losses = [self._train_batch(*batch) for batch in batches]
        if self.optimizer.step_count > CALIBRATION_START * self.optimizer.total_steps:
            self._update_calibration(*columns)
        return self.optimizer.record_epoch_loss(float(torch.stack(losses).mean()))

    def sample_masks(self) -> IdArray:
        """Return the index of a random mask for each training head. The heads of a family have the same."""
        family_ids = self.index.family_ids
        return (self.rng.permutation(family_ids.max() + 1) % MASK_COUNT)[family_ids]

    def sample_input_facts(self, heads: IdArray) -> IdArray:
        """Return a random subset of the facts of each of `heads`, with its index in `heads` as the head."""
        graph, rng = self.graph, self.rng
        facts = rng.permutation(select_head_facts(graph.facts, heads))
        rows, relations = facts[:, 0], facts[:, 1]
        primary_rates, secondary_rates = np.hsplit(rng.choice(RELATION_RATES, len(heads)), 2)
        relation_rates = np.where(np.isin(graph.relations, PRIMARY_RELATIONS), primary_rates, secondary_rates)
        is_input = (rng.random(relation_rates.shape) < relation_rates)[rows, relations]
        is_input &= (is_attribute := relations != graph.target_relation_id)
        # An example without inputs gets the relation of a random fact.
        fallback_relations = np.full(len(heads), -1)
        fallback_relations[rows[is_attribute]] = relations[is_attribute]
        fallback_relations[rows[is_input]] = -1
        is_input |= relations == fallback_relations[rows]
        # A head has the tails of all its products, but a user describes one product.
        is_repeated = np.isin(graph.relations, SINGLE_TAIL_RELATIONS)[relations]
        is_repeated[np.unique(rows * len(graph.relations) + relations, return_index=True)[1]] = False
        is_input &= ~(is_repeated & (rng.random(len(heads)) < SINGLE_TAIL_RATE)[rows])
        answer_rates = rng.random(len(heads)) * (rng.random(len(heads)) < GIVEN_ANSWER_RATE)
        is_given_answer = rng.random(len(facts)) < answer_rates[rows]
        return facts[np.where(is_attribute, is_input, is_given_answer)]

    def build_examples(self, head_masks: IdArray, heads: IdArray, input_facts: IdArray) -> list[Tensor]:
        """Return the labels, loss weights and features of `heads`, ordered by their index in `head_masks`.

        The features of a head are counted from the heads of the other masks.
        """
        index = self.index
        head_weights = (MAX_UNDISCOUNTED_FAMILY_SIZE / index.family_sizes).clip(max=1)
        query_tokens = index.encode_tokens(input_facts, len(heads))
        given_answers = index.encode_answers(input_facts, len(heads))

        def build_block(extractor: ViewFeatureExtractor, rows: IdArray) -> ExampleBlock:
            features, counts = extractor.compute_features(query_tokens[rows])
            labels, is_given = (
                np.take_along_axis(answers.toarray(), counts.shortlist, 1)
                for answers in (index.head_answers[heads[rows]], given_answers[rows])
            )
            # At inference, an answer that no reference head has is not a candidate.
            loss_weights = (1 - is_given) * (extractor.global_fractions[counts.shortlist] > 0)
            return labels, loss_weights * head_weights[heads[rows], None], *features

        blocks: list[ExampleBlock] = []
        for mask_index in np.unique(head_masks[heads]):
            rows = np.flatnonzero(head_masks[heads] == mask_index)
            tokens = np.unique(query_tokens[rows].indices)
            extractor = ViewFeatureExtractor(
                index, self.precision_matrix, head_masks != mask_index, tokens, self.settings
            )
            blocks += map_blocks(partial(build_block, extractor), rows, torch.get_num_threads())
        return concatenate_examples(blocks, self.calibration.device)

    @torch.no_grad()
    def _update_calibration(self, labels: Tensor, loss_weights: Tensor, *feature_tensors: Tensor) -> None:
        """Fit to the ensemble as it predicts: without dropout, and with equal weight for each head.

        An epoch of a large graph has one mask, which one family can dominate, so `loss_weights` apply there.
        """
        blocks = zip(*(tensor.split(self.settings.batch_size) for tensor in feature_tensors), strict=True)
        logits = torch.cat(
            [compute_ensemble_logits(self.averaged_weights, NetworkInput(*block), torch) for block in blocks]
        )
        coefficients = self.calibration.cpu().numpy()
        features = NetworkInput(*(tensor.cpu().numpy() for tensor in feature_tensors))
        weights = loss_weights if is_large_graph(self.graph) else loss_weights > 0
        update_coefficients(
            coefficients, logits.cpu().numpy(), features, labels.cpu().numpy(), weights.cpu().numpy()
        )
        self.calibration.copy_(torch.from_numpy(coefficients))

    def _train_batch(
        self, labels: Tensor, loss_weights: Tensor, queries: Tensor, *feature_tensors: Tensor
    ) -> Tensor:
        weights = dict(self.network.named_parameters("layers"))
        features = NetworkInput(dropout(queries, QUERY_DROPOUT), *feature_tensors)
        member = self.optimizer.step_count % MEMBER_COUNT  # each batch trains one member of the ensemble
        logits = compute_shortlist_logits(weights, features, torch, member)
        losses = binary_cross_entropy_with_logits(logits, labels, loss_weights, reduction="none").sum(1)
        precisions = compute_smooth_average_precision(logits, labels, loss_weights > 0)
        loss = (losses + PRECISION_LOSS_WEIGHT * (1 - precisions) * loss_weights.amax(1)).mean()
        loss.backward()
        self.optimizer.apply_gradients()
        averaging_rate = max(
            self.pass_count / (AVERAGING_PASS_COUNT * self.steps_per_epoch),
            2 / (self.optimizer.step_count + 1),
        )
        with torch.no_grad():
            for averaged_weight, weight in zip(self.averaged_weights.values(), weights.values(), strict=True):
                averaged_weight.lerp_(weight, averaging_rate)
        return loss.detach()


def compute_smooth_average_precision(logits: Tensor, labels: Tensor, is_ranked: Tensor) -> Tensor:
    """Return a differentiable average precision for each row of `logits` (Brown et al. 2020).

    It is invariant to the scale and offset of a row, so cross-entropy alone determines those.
    """
    top_count, labels = min(MAX_RANKED_ANSWER_COUNT, logits.shape[1]), labels * is_ranked
    scales = (logits.topk(top_count).values.var(1, correction=0, keepdim=True) + 1e-2).sqrt()
    scores = logits / (RANK_TEMPERATURE * scales)
    is_positive, columns = labels.topk(top_count)
    is_above = (scores[:, None] - scores.gather(1, columns)[..., None]).sigmoid()  # [b, top_count, k]
    # An answer compared with itself contributes 0.5 to both counts.
    positive_ranks, ranks = (is_above @ torch.stack([labels, is_ranked.float()], 2) + 0.5).unbind(2)
    return (positive_ranks / ranks * is_positive).sum(1) / is_positive.sum(1).clamp_min(1)
