"""Move an epoch's examples to the model's device once, and cut them into batches there."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

# Labels [b, k], loss weights [b, k], and then the features of b examples.
type ExampleBlock = tuple[np.ndarray, ...]


def concatenate_examples(blocks: list[ExampleBlock], device: torch.device) -> list[Tensor]:
    """Return one tensor on `device` for each field of `blocks`."""
    return [torch.as_tensor(np.concatenate(arrays), device=device) for arrays in zip(*blocks, strict=True)]


def sample_batches(
    columns: list[Tensor], rng: np.random.Generator, pass_count: int, batch_count: int
) -> Iterator[list[Tensor]]:
    """Yield at most `batch_count` batches, which make `pass_count` shuffled passes over `columns`."""
    shuffled_rows = np.concatenate([rng.permutation(len(columns[0])) for _ in range(pass_count)])
    for rows in torch.as_tensor(shuffled_rows, device=columns[0].device).tensor_split(batch_count):
        if len(rows):
            yield [column.index_select(0, rows) for column in columns]
