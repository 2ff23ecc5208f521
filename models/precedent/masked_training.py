"""Masked training: mask some facts, compute features from the unmasked facts, and predict the masked facts.

The feature extractor is fitted again for each mask, so a masked fact cannot leak into its own features.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from models.core.arrays import BoolArray, IdArray
from models.core.objective import Objective
from models.core.sparse import list_entries, select_entries
from models.precedent.blocks import map_blocks
from models.precedent.examples import ExampleBlock, concatenate_examples, sample_batches
from models.precedent.fact_index import FactIndex
from models.precedent.features import CandidateFeatures, FeatureExtractor, HeadBatch
from models.precedent.scorer import compute_candidate_logits
from models.precedent.settings import TRAINING_SHORTLIST_SIZE, PrecedentSettings, count_passes, is_large_graph
from models.training.optimizer import MIN_STEPS_PER_EPOCH, ScheduledOptimizer

FACT_MASK_RATE = 0.08
FAMILY_MASK_RATE = 0.15
# The heads that an epoch takes from each mask, so that its cost does not depend on the size of the graph.
MAX_FACT_MASK_HEAD_COUNT = 2400
MAX_FAMILY_MASK_HEAD_COUNT = 600
LARGE_GRAPH_SHORTLIST_SIZE = 48  # in training


class MaskedObjective(Objective):
    """An entry mask has one value for each stored entry of `index.reference_profiles`."""

    def __init__(self, scorer: nn.Module, index: FactIndex, settings: PrecedentSettings) -> None:
        super().__init__()
        self.scorer, self.index = scorer, index
        max_size = LARGE_GRAPH_SHORTLIST_SIZE if is_large_graph(index.graph) else TRAINING_SHORTLIST_SIZE
        self.settings = settings.model_copy(update={"shortlist": min(settings.shortlist, max_size)})
        self.profiles, self.head_count = index.reference_profiles, len(index.reference_heads)
        self.entry_rows, self.entry_facts = list_entries(self.profiles)
        example_count = min(self.head_count, MAX_FACT_MASK_HEAD_COUNT + MAX_FAMILY_MASK_HEAD_COUNT)
        self.pass_count, batch_count = (
            count_passes(index.graph),
            math.ceil(example_count / settings.batch_size),
        )
        self.steps_per_epoch = self.pass_count * max(batch_count, MIN_STEPS_PER_EPOCH)
        self.optimizer = ScheduledOptimizer(scorer, settings, self.steps_per_epoch)
        self.groups = torch.as_tensor(index.groups, device=next(scorer.parameters()).device)

    def run_epoch(self) -> float:
        columns = concatenate_examples(self._mask_facts() + self._mask_families(), self.groups.device)
        batches = sample_batches(columns, self.rng, self.pass_count, self.steps_per_epoch)
        losses = [self._train_batch(*batch) for batch in batches]
        return float(torch.stack(losses).mean())

    def _mask_facts(self) -> list[ExampleBlock]:
        is_masked = self._sample_mask(self.profiles.nnz, FACT_MASK_RATE)
        return self.build_examples(is_masked, ~is_masked, np.ones(self.head_count, bool), as_unseen=False)

    def _mask_families(self) -> list[ExampleBlock]:
        """Mask whole families. The input of each masked head is its name, some of its facts, or both."""
        index, rng, rows = self.index, self.rng, self.entry_rows
        is_masked = self._sample_mask(int(index.family_ids.max()) + 1, FAMILY_MASK_RATE)[index.family_ids][
            rows
        ]
        has_input_facts = rng.random(self.head_count) < 0.4
        is_input = rng.random(len(rows)) < (has_input_facts * rng.random(self.head_count) * 0.8)[rows]
        is_name_visible = ~has_input_facts | (rng.random(self.head_count) < 0.5)
        return self.build_examples(is_masked, is_input, is_name_visible, as_unseen=True)

    def _sample_mask(self, mask_size: int, mask_rate: float) -> BoolArray:
        return self.rng.permutation(mask_size) < math.ceil(mask_size * mask_rate)

    def build_examples(
        self, is_masked: BoolArray, is_input: BoolArray, is_name_visible: BoolArray, as_unseen: bool
    ) -> list[ExampleBlock]:
        """Build examples for heads that have a masked entry. `is_masked` and `is_input` are entry masks."""
        max_head_count = MAX_FAMILY_MASK_HEAD_COUNT if as_unseen else MAX_FACT_MASK_HEAD_COUNT
        head_rows: IdArray = self.rng.permutation(np.unique(self.entry_rows[is_masked]))[:max_head_count]
        extractor = FeatureExtractor(self.index, select_entries(self.profiles, ~is_masked), self.settings)
        # At inference, a fact that no reference head has is neither an input nor a candidate.
        is_observed = extractor.fact_counts > 0
        inputs = select_entries(self.profiles, is_input & is_observed[self.entry_facts])

        def build_block(rows: IdArray) -> ExampleBlock:
            reference_rows = np.full(len(rows), -1) if as_unseen else rows
            batch = HeadBatch(
                self.index.reference_heads[rows], inputs[rows], is_name_visible[rows], reference_rows[:, None]
            )
            features = extractor.retrieve_candidates(batch).features
            # With few facts in the graph, the shortlist also contains input facts. Their loss weight is 0.
            labels, input_flags = (
                np.take_along_axis(matrix.toarray(), features.shortlist, 1)
                for matrix in (self.profiles[rows], batch.facts)
            )
            loss_weights = (1 - input_flags) * (is_observed[features.shortlist] | (not as_unseen))
            return labels, loss_weights, *features

        return map_blocks(build_block, head_rows, torch.get_num_threads())

    def _train_batch(self, labels: Tensor, loss_weights: Tensor, *feature_tensors: Tensor) -> Tensor:
        features = CandidateFeatures(*feature_tensors)
        logits = compute_candidate_logits(dict(self.scorer.named_parameters("scorer")), features, torch)
        losses = binary_cross_entropy_with_logits(logits, labels, loss_weights, reduction="none")
        # Add a softmax of each masked fact against its group's negatives, as in a filtered rank.
        groups = self.groups[features.shortlist]
        targets, negative_odds = labels * loss_weights, logits.clamp(max=30).exp() * (1 - labels)
        group_odds = logits.new_zeros(len(logits), self.index.group_count).scatter_add(
            1, groups, negative_odds
        )
        ranking_losses = softplus((group_odds.gather(1, groups) + 1e-12).log() - logits) * targets
        # A head's weight grows with the square root of its number of masked facts.
        loss = ((ranking_losses + losses).sum(1) * targets.sum(1).clamp_min(1).rsqrt()).mean()
        loss.backward()
        self.optimizer.apply_gradients()
        return loss.detach()
