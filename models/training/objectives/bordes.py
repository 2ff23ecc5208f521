"""TransE's original training (Bordes et al. 2013): SGD on the summed margin loss, with unit-norm entities.

The gradient is explicit, so that a step updates only the rows of its batch. Autograd computes a dense
gradient of the whole table.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from models.core.objective import Objective

BATCH_COUNT = 100


class BordesObjective(Objective):
    def __init__(
        self,
        table: Tensor,
        entity_count: int,
        triple_rows: Tensor,
        norm: int,
        margin: float,
        learning_rate: float,
    ) -> None:
        """`table` has the entities and then the relations. `triple_rows` [n, 3] indexes into `table`."""
        super().__init__()
        self.table, self.entity_count, self.triple_rows = table.detach(), entity_count, triple_rows.int()
        self.norm, self.margin = norm, margin
        # The update of h, l and t per unit of distance gradient, for a positive and for a negative triple.
        self.step_sizes = learning_rate * table.new_tensor([[-1, -1, 1], [1, 1, -1]])[..., None]
        self.batch_size = math.ceil(len(triple_rows) / BATCH_COUNT)
        self.residual_signs = table.new_tensor([1, 1, -1]).repeat(2 * self.batch_size, 1)

    @torch.inference_mode()
    def run_epoch(self) -> float:
        triple_count, device = len(self.triple_rows), self.table.device
        shuffled_indices = torch.randperm(triple_count, device=device)
        corrupted_columns = torch.randint(2, (triple_count, 1), device=device) * 2 + 3
        negative_entities = torch.randint(
            self.entity_count, (triple_count, 1), dtype=torch.int32, device=device
        )
        triple_pairs = self.triple_rows.index_select(0, shuffled_indices).repeat(1, 2)
        triple_pairs.scatter_(1, corrupted_columns, negative_entities)
        return (
            float(torch.cat([self.train_batch(batch) for batch in triple_pairs.split(self.batch_size)]).sum())
            / triple_count
        )

    def train_batch(self, triple_pairs: Tensor) -> Tensor:
        """Run one SGD step on `triple_pairs` [n, 6], each a positive and its negative. Return the losses."""
        table, triple_count = self.table, len(triple_pairs)
        residuals = embedding_bag(
            triple_pairs.view(-1, 3),
            table,
            mode="sum",
            per_sample_weights=self.residual_signs[: 2 * triple_count],
        ).view(triple_count, 2, -1)  # h + l - t
        distances = torch.linalg.vector_norm(residuals, self.norm, dim=2, keepdim=True)
        losses = (distances[:, 0, 0] - distances[:, 1, 0]).add_(self.margin).relu_()
        is_violation = (losses > 0)[:, None, None]
        gradients = (
            residuals.sign_().mul_(is_violation)
            if self.norm == 1
            else residuals.mul_(is_violation / distances.add_(1e-12))
        )
        table.index_add_(
            0, triple_pairs.view(-1).long(), (gradients[:, :, None] * self.step_sizes).flatten(0, 2)
        )
        # Normalising the whole table instead makes an epoch 16% slower on a graph of WN11's size.
        if 2 * triple_pairs.numel() < self.entity_count:
            entity_rows = triple_pairs.view(-1, 3)[:, ::2].flatten().long()
            table.index_copy_(0, entity_rows, _normalize_in_place(table.index_select(0, entity_rows)))
        else:
            _normalize_in_place(table[: self.entity_count])
        return losses


def _normalize_in_place(vectors: Tensor) -> Tensor:
    return vectors.div_(torch.linalg.vector_norm(vectors, dim=1, keepdim=True))
