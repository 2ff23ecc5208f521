"""Encode a name with a bidirectional GRU over its characters."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, embedding_bag

from models.core.names import normalize_name
from models.embedding.encoders.recurrence import PackedGRUFunction

MAX_NAME_LENGTH = 120
MAX_NGRAM_COUNT = 60_000


class CharacterGRU(nn.Module):
    """The input at each character is the summed embedding of the known n-grams that end at it.

    With `max_ngram_length=1` and `pooling="last"` this is Zhang's encoder.
    """

    ngram_ids: Tensor  # [characters of all names, max_ngram_length], with -1 for an unknown n-gram
    lengths: Tensor  # [names]
    starts: Tensor  # [names]: the row of each name's first character in `ngram_ids`

    def __init__(
        self,
        names: list[str],
        seen_count: int,
        *,
        dim: int,
        char_dim: int,
        hidden_size: int,
        max_ngram_length: int,
        pooling: Literal["last", "mean"],
        initial_std: float,
        ngram_dropout: float,
    ) -> None:
        super().__init__()
        texts = [normalize_name(name)[:MAX_NAME_LENGTH] or " " for name in names]
        lengths = torch.tensor([len(text) for text in texts])
        self.register_buffer("lengths", lengths, persistent=False)
        self.register_buffer("starts", lengths.cumsum(0) - lengths, persistent=False)
        ngrams = [
            padded_text[end - length : end]
            for padded_text in (" " * (max_ngram_length - 1) + text for text in texts)
            for end in range(max_ngram_length, len(padded_text) + 1)
            for length in range(1, max_ngram_length + 1)
        ]
        ngram_counts = Counter(ngrams[: int(lengths[:seen_count].sum()) * max_ngram_length])
        ids = {ngram: index for index, (ngram, _) in enumerate(ngram_counts.most_common(MAX_NGRAM_COUNT))}
        ngram_ids = np.array([ids.get(ngram, -1) for ngram in ngrams]).reshape(-1, max_ngram_length)
        self.register_buffer("ngram_ids", torch.from_numpy(ngram_ids), persistent=False)
        self.pooling, self.ngram_dropout = pooling, ngram_dropout
        self.ngram_embeddings = nn.Parameter(initial_std * torch.randn(len(ids), char_dim))
        # The first axis is the reading direction: forward, then backward.
        self.input_weights = nn.Parameter(initial_std * torch.randn(2, char_dim, 3 * hidden_size))
        self.recurrent_weights = nn.Parameter(initial_std * torch.randn(2, hidden_size, 3 * hidden_size))
        self.output_weights = nn.Parameter(initial_std * torch.randn(2, hidden_size, dim))
        self.output_bias = nn.Parameter(torch.zeros(dim))

    def forward(self, ids: Tensor) -> Tensor:
        return next(self.encode_batches([ids]))

    def encode_batches(self, batches: list[Tensor]) -> Iterator[Tensor]:
        """Yield the vectors of each of `batches` of name ids. All shapes are read from the device at once."""
        steps = torch.arange(MAX_NAME_LENGTH, device=self.lengths.device)
        step_sizes = torch.stack([(self.lengths[ids, None] > steps).sum(0) for ids in batches])
        for ids, size_tensor, sizes in zip(batches, step_sizes, step_sizes.tolist(), strict=True):
            yield self._encode_packed(ids, size_tensor, [size for size in sizes if size])

    def _encode_packed(self, ids: Tensor, size_tensor: Tensor, step_sizes: list[int]) -> Tensor:
        """Pack the names `ids` by time step, longest first, as `torch.nn.utils.rnn.PackedSequence` does.

        `step_sizes` has the number of names at each step, and `size_tensor` has the same on the device.
        """
        name_lengths = self.lengths[ids]
        lengths, sort_order = name_lengths.sort(descending=True, stable=True)
        step_offsets = size_tensor.cumsum(0) - size_tensor
        step_indices = torch.repeat_interleave(size_tensor, output_size=sum(step_sizes))
        sequence_indices = torch.arange(len(step_indices), device=ids.device) - step_offsets[step_indices]
        output_rows = sort_order[sequence_indices]
        character_indices = self.starts[ids][output_rows] + step_indices
        reversed_indices = step_offsets[lengths[sequence_indices] - 1 - step_indices] + sequence_indices
        previous_indices = (step_offsets[step_indices - 1] + sequence_indices)[len(ids) :]
        ngram_ids = self.ngram_ids.index_select(0, character_indices)
        weights = dropout((ngram_ids >= 0).to(self.ngram_embeddings.dtype), self.ngram_dropout, self.training)
        with torch.autocast(ids.device.type, enabled=False):
            character_embeddings = embedding_bag(
                ngram_ids.clamp_min(0), self.ngram_embeddings, mode="sum", per_sample_weights=weights
            )
            inputs = (
                torch.stack([character_embeddings, character_embeddings.index_select(0, reversed_indices)])
                @ self.input_weights
            )
            states = PackedGRUFunction.apply(
                inputs, self.recurrent_weights, step_sizes, previous_indices
            )  # [2, characters, hidden_size]
        if self.pooling == "last":
            pooled_states = states.index_select(1, step_offsets[name_lengths - 1] + sort_order.argsort())
        else:
            state_sums = states.new_zeros(2, len(ids), states.shape[2]).index_add_(1, output_rows, states)
            pooled_states = state_sums / name_lengths[:, None].sqrt()
        return (pooled_states @ self.output_weights).sum(0) + self.output_bias
