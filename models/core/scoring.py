"""Compute a trained model's scores in blocks of bounded size."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from models.core.arrays import FloatArray, IdArray
from models.core.errors import ModelError
from models.core.model import Model

CPU_BLOCK_SCORES = 1 << 20  # about the size of a CPU cache
ACCELERATOR_BLOCK_SCORES = 1 << 27
MAX_BLOCK_ROWS = 2048


def compute_block_rows(model: Model, column_count: int) -> int:
    """Return the number of rows in a block of scores with `column_count` columns."""
    score_count = CPU_BLOCK_SCORES if model.device.type == "cpu" else ACCELERATOR_BLOCK_SCORES
    return min(max(score_count // column_count, 16), MAX_BLOCK_ROWS)


@torch.no_grad()
def score_blocks(
    model: Model, anchors: IdArray, directions: IdArray, candidates: IdArray
) -> Iterator[tuple[slice, Tensor]]:
    """Yield a slice of the queries and its scores for all `candidates`. Fastest if `anchors` is sorted."""
    model.eval()
    candidate_blocks = model.make_tensor(candidates).split(4 * MAX_BLOCK_ROWS)
    candidate_vectors = torch.cat([model.encode_candidates(ids) for ids in candidate_blocks])
    block_rows = max(compute_block_rows(model, len(candidates)), model.min_block_rows)
    for start in range(0, len(anchors), block_rows):
        row_slice = slice(start, start + block_rows)
        anchor_vectors = encode_unique_anchors(model, anchors[row_slice])
        scores = model.score_candidates(
            anchor_vectors, model.make_tensor(directions[row_slice]), candidate_vectors
        )
        yield row_slice, _require_finite(scores)


@torch.no_grad()
def score_triples(model: Model, triples: IdArray) -> FloatArray:
    model.eval()
    scores = np.empty(len(triples))
    for start in range(0, len(triples), MAX_BLOCK_ROWS):
        heads, relations, tails = triples[start : start + MAX_BLOCK_ROWS].T
        tail_vectors = model.encode_candidates(model.make_tensor(tails))
        head_vectors = encode_unique_anchors(model, heads)
        block_scores = model.score_pairs(head_vectors, model.make_tensor(relations), tail_vectors)
        scores[start : start + MAX_BLOCK_ROWS] = _require_finite(block_scores).cpu().numpy()
    return scores


def encode_unique_anchors(model: Model, anchors: IdArray) -> Tensor:
    """Return the representation of each of `anchors`, encoding each distinct id once."""
    unique_ids, inverse_indices = np.unique(anchors, return_inverse=True)
    return model.encode_anchors(model.make_tensor(unique_ids)).index_select(
        0, model.make_tensor(inverse_indices)
    )


def _require_finite(scores: Tensor) -> Tensor:
    if not scores.sum().isfinite():
        raise ModelError("The model produced a NaN or infinite score. Train with a lower learning_rate.")
    return scores
