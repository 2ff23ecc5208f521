"""Cut weighted queries into the batches of a softmax, in torch on the model's device.

A row is a distinct (anchor, direction) pair. The shapes of all batches are read from the device before an
epoch's first step, so that no step waits for the device.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.core.arrays import FloatArray, IdArray
from models.core.model import Model
from models.core.settings import SoftmaxSettings
from models.training.optimizer import compute_batch_size


@dataclass(frozen=True)
class SoftmaxBatch:
    anchors: Tensor  # the distinct head ids
    candidates: Tensor  # the distinct tail ids
    rows: Tensor  # [rows, 2]: an index into `anchors`, and a direction
    targets: Tensor  # [targets, 2]: an index into `rows`, and an index into `candidates`
    weights: Tensor  # [targets]
    facts: Tensor  # [facts, 3]: an index into `anchors`, a direction, and an index into `candidates`


class SoftmaxBatcher:
    def __init__(
        self, model: Model, settings: SoftmaxSettings, queries: IdArray, weights: FloatArray, fact_count: int
    ) -> None:
        """Group `queries` into rows. The first `fact_count` are training triples, and the others hints."""
        self.model, self.negative_count, graph = model, settings.negatives, model.graph
        keys = graph.compute_keys(queries)
        order = np.argsort(keys)
        _, starts, lengths = np.unique(keys[order] // len(graph.tails), return_index=True, return_counts=True)
        self.answers, self.weights, self.is_fact = map(
            model.make_tensor, (queries[order, 2], weights[order], order < fact_count)
        )
        self.rows, self.row_starts, self.row_lengths = map(
            model.make_tensor, (queries[order[starts], :2], starts, lengths)
        )
        self.batch_size = compute_batch_size(settings, len(starts))
        self.batch_count = math.ceil(len(starts) / self.batch_size)

    def sample_batches(self) -> list[SoftmaxBatch]:
        """Return the batches of one epoch, in a random order."""
        device, order = self.model.device, self._shuffle_rows()
        rows, lengths = self.rows[order], self.row_lengths[order]
        target_rows = torch.repeat_interleave(lengths, output_size=len(self.answers))
        offsets = self.row_starts[order] - lengths.cumsum(0) + lengths
        query_indices = torch.arange(len(target_rows), device=device) + offsets[target_rows]
        row_batches = torch.arange(len(rows), device=device) // self.batch_size
        target_batches = row_batches[target_rows]

        anchors, rows[:, 0] = self._index_distinct(rows[:, 0], row_batches, self.model.graph.seen_head_count)
        candidates, columns = self._sample_candidates(self.answers[query_indices], target_batches)
        fact_indices = self.is_fact[query_indices].nonzero()[:, 0]
        facts = torch.column_stack([rows[target_rows[fact_indices]], columns[fact_indices]])
        target_counts = self._count_by_batch(target_batches)
        batch_fields = zip(
            anchors,
            candidates,
            rows.split(self.batch_size),
            torch.column_stack([target_rows % self.batch_size, columns]).split(target_counts),
            self.weights[query_indices].split(target_counts),
            facts.split(self._count_by_batch(target_batches[fact_indices])),
            strict=True,
        )
        batches = [SoftmaxBatch(*fields) for fields in batch_fields]
        return [batches[index] for index in torch.randperm(len(batches)).tolist()]

    def _shuffle_rows(self) -> Tensor:
        """Return a permutation of the rows. A bipartite head's rows stay adjacent, to encode it once."""
        if not self.model.graph.bipartite:
            return torch.randperm(len(self.rows), device=self.model.device)
        head_order = torch.randperm(self.model.graph.seen_head_count, device=self.model.device)
        return head_order.argsort()[self.rows[:, 0]].argsort(stable=True)

    def _sample_candidates(self, answers: Tensor, batch_indices: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return each batch's `answers` and sampled negatives, and the index of each answer among them."""
        tail_count, device = self.model.graph.seen_tail_count, self.model.device
        if tail_count <= self.negative_count:
            return [torch.arange(tail_count, device=device)] * self.batch_count, answers
        negatives = [
            torch.randperm(tail_count, device=device)[: self.negative_count].clone()
            for _ in range(self.batch_count)
        ]
        negative_batches = torch.arange(self.batch_count, device=device).repeat_interleave(
            self.negative_count
        )
        candidates, columns = self._index_distinct(
            torch.cat([answers, *negatives]), torch.cat([batch_indices, negative_batches]), tail_count
        )
        return candidates, columns[: len(answers)]

    def _index_distinct(
        self, ids: Tensor, batch_indices: Tensor, id_count: int
    ) -> tuple[list[Tensor], Tensor]:
        """Return the distinct `ids` of each batch, and the index of each of `ids` within its batch."""
        keys, key_indices = (batch_indices * id_count + ids).unique(return_inverse=True)
        key_counts = torch.bincount(keys // id_count)
        batch_starts = key_counts.cumsum(0) - key_counts
        return list((keys % id_count).split(key_counts.tolist())), key_indices - batch_starts[batch_indices]

    def _count_by_batch(self, batch_indices: Tensor) -> list[int]:
        return torch.bincount(batch_indices, minlength=self.batch_count).tolist()
