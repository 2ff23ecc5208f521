"""A margin or logistic loss between each positive triple and its sampled negatives."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from models.core.arrays import FloatArray, IdArray, expand_ranges
from models.core.graph import Graph
from models.core.model import Model
from models.core.objective import Objective
from models.core.settings import ContrastiveSettings
from models.training.optimizer import ScheduledOptimizer, compute_batch_size


def estimate_in_range_fractions(graph: Graph, valid_negatives: IdArray) -> FloatArray:
    """Return for each direction the fraction of negatives to sample from its training answers.

    Other negatives are sampled uniformly. The fraction is fitted to `valid_negatives`, or is 0.5 if empty.
    """
    fractions = np.full(graph.direction_count, 0.5)
    negatives = valid_negatives[valid_negatives[:, 2] < graph.seen_tail_count]
    for relation in np.unique(negatives[:, 1]).tolist():
        answers = graph.list_answers(relation)
        observed_fraction = np.isin(negatives[negatives[:, 1] == relation, 2], answers).mean()
        chance_fraction = len(answers) / graph.seen_tail_count
        fractions[relation] = (observed_fraction - chance_fraction) / max(1 - chance_fraction, 1e-9)
    if not graph.bipartite:
        fractions[len(graph.relations) :] = fractions[: len(graph.relations)]
    return fractions.clip(0, 1)


class ContrastiveObjective(Objective):
    """A batch consists of groups. The queries of a group have one direction and share their negatives."""

    def __init__(
        self,
        model: Model,
        settings: ContrastiveSettings,
        valid_negatives: IdArray,
        loss: Literal["margin", "logistic"],
        group_size: int = 1,
    ) -> None:
        super().__init__()
        self.model, self.settings, self.loss, graph = model, settings, loss, model.graph
        queries = graph.build_queries(graph.facts)
        query_counts = np.bincount(queries[:, 1], minlength=graph.direction_count)
        batch_size = compute_batch_size(settings, len(queries))
        self.group_size = min(group_size, batch_size, math.ceil(len(queries) / graph.direction_count / 4))
        group_counts = -(-query_counts // self.group_size)
        self.groups_per_batch = batch_size // self.group_size
        steps_per_epoch = math.ceil(group_counts.sum() / self.groups_per_batch)
        self.optimizer = ScheduledOptimizer(model, settings, steps_per_epoch)
        # Indices into the queries sorted by direction. Its first queries pad a direction's last group.
        directions, offsets = expand_ranges(np.zeros_like(query_counts), group_counts * self.group_size)
        indices = (np.cumsum(query_counts) - query_counts)[directions] + offsets % query_counts[directions]
        self.queries, self.group_indices = map(
            model.make_tensor, (queries, indices.reshape(-1, self.group_size))
        )
        self.in_range_fractions = model.make_tensor(
            estimate_in_range_fractions(graph, valid_negatives).astype(np.float32)
            if settings.negatives_from == "data"
            else np.full(graph.direction_count, settings.negatives_from == "relation", np.float32)
        )
        # The training answers of all directions, and the index at which those of each direction start.
        answer_directions, answers = np.divmod(graph.answer_counts[0], graph.seen_tail_count)
        self.answers = model.make_tensor(answers)
        self.answer_starts = model.make_tensor(
            np.searchsorted(answer_directions, np.arange(graph.direction_count + 1))
        )

    def run_epoch(self) -> float:
        groups = self._shuffle_into_groups()
        group_batches = groups.split(self.groups_per_batch)
        negative_batches = self._sample_negatives(groups[:, :1, 1]).split(self.groups_per_batch)
        head_batches = [self._append_negative_heads(batch[..., 0]) for batch in group_batches]
        anchor_batches = self.model.encode_anchor_batches([heads.flatten() for heads in head_batches])
        batches = zip(group_batches, negative_batches, head_batches, anchor_batches, strict=True)
        losses = torch.stack([self._train_batch(*batch) for batch in batches])
        return self.optimizer.record_epoch_loss(float(losses.mean()))

    def _shuffle_into_groups(self) -> Tensor:
        """Return the queries in random groups: [groups, group_size, 3]."""
        queries = _shuffle_rows(self.queries)
        return queries[queries[:, 1].argsort(stable=True)][_shuffle_rows(self.group_indices)]

    def _sample_negatives(self, directions: Tensor) -> Tensor:
        """Return [groups, negatives]: tail ids for each of `directions` [groups, 1]."""
        shape, device = (len(directions), self.settings.negatives), directions.device
        starts, stops = self.answer_starts[directions], self.answer_starts[directions + 1]
        return torch.where(
            torch.rand(shape, device=device) < self.in_range_fractions[directions],
            self.answers[starts + torch.randint(2**62, shape, device=device) % (stops - starts)],
            torch.randint(self.model.graph.seen_tail_count, shape, device=device),
        )

    def _append_negative_heads(self, heads: Tensor) -> Tensor:
        """Append a row of random heads to `heads` [groups, group_size] for each corrupted group."""
        graph = self.model.graph
        corrupted_count = len(heads) // 2 if self.settings.corrupt_heads and graph.bipartite else 0
        return torch.cat([heads, torch.randint_like(heads[:corrupted_count], graph.seen_head_count)])

    def _train_batch(
        self, groups: Tensor, negatives: Tensor, head_ids: Tensor, head_vectors: Tensor
    ) -> Tensor:
        """Run one step. `head_ids` is from `_append_negative_heads`, and `head_vectors` encodes it."""
        model, (group_count, group_size, _) = self.model, groups.shape
        directions, tails = groups[:, :1, 1], groups[..., 2]
        corrupted_count = len(head_ids) - group_count
        heads, negative_heads = head_ids.split([group_count, corrupted_count])
        anchors, negative_anchors = head_vectors.view(*head_ids.shape, -1).split(
            [group_count, corrupted_count]
        )
        candidate_ids = torch.cat([tails, negatives], 1)
        candidates = model.encode_candidates(candidate_ids.flatten()).view(*candidate_ids.shape, -1)
        positive_scores = model.score_pairs(anchors, directions, candidates[:, :group_size])[..., None]
        negative_scores = model.score_candidates(anchors, directions, candidates[:, group_size:])
        is_negative = tails[..., None] != negatives[:, None]
        if corrupted_count:
            corrupted_slice = slice(corrupted_count)
            scores = model.score_pairs(
                negative_anchors, directions[corrupted_slice], candidates[corrupted_slice, :group_size]
            )
            negative_scores = torch.cat(
                [
                    scores[..., None].expand_as(negative_scores[corrupted_slice]),
                    negative_scores[corrupted_count:],
                ]
            )
            is_negative[corrupted_slice] = (heads[corrupted_slice] != negative_heads)[..., None]
        if self.loss == "margin":
            losses = (self.settings.margin - positive_scores + negative_scores).relu() * is_negative
        else:
            losses = softplus(-positive_scores) + softplus(negative_scores) * is_negative
        loss = losses.mean(2).sum()  # the papers' learning rates assume a sum over triples
        loss.backward()
        self.optimizer.apply_gradients()
        return loss.detach() / (group_count * group_size)


def _shuffle_rows(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows), device=rows.device)]
