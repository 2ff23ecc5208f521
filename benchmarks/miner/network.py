"""The equations of `extract.mining.span_model` in torch, with their loss."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from extract.mining.span_model import (
    DILATIONS,
    GAP_BIN_EDGES,
    MAX_SPAN_LENGTH,
    MIN_LOG_ODDS,
    POOLING_LAYER_INDEX,
)

SPELLING_COLUMNS = slice(3, 7)  # the features of a word and its affixes, which are dropped together
MIN_TARGET = 0.02  # a token or fragment with a higher target is a candidate, whatever its score


class TokenBatch(NamedTuple):
    """`token_indices` index the whole training data. `window_ids` number the batch's windows from 0."""

    token_indices: Tensor  # (tokens,)
    window_ids: Tensor  # (tokens,)
    sentence_ids: Tensor  # (tokens,), ascending from 0
    feature_ids: Tensor  # (tokens, features per token)


class SpanTargets(NamedTuple):
    tokens: Tensor  # (tokens,): the probability of being inside a span
    spans: Tensor  # (tokens, MAX_SPAN_LENGTH, 3): that of a span, a left fragment and a right fragment
    pair_keys: Tensor  # (pairs,), sorted results of `compute_pair_keys`
    pairs: Tensor  # (pairs,)


def compute_pair_keys(bounds: Tensor) -> Tensor:
    """Return one integer for each row of `bounds`, whose fragments are under 4,096 tokens apart."""
    offsets = bounds[:, 1:] - bounds[:, :1]
    return bounds[:, 0] << 36 | offsets[:, 0] << 24 | offsets[:, 1] << 12 | offsets[:, 2]


class SpanNetwork(nn.Module):
    """With `encoder`, a module that maps a `TokenBatch` to vectors of `width`, it is the teacher."""

    def __init__(
        self,
        feature_count: int,
        width: int,
        dropout: float,
        spelling_dropout: float,
        encoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.dropout_rate, self.spelling_dropout = encoder, dropout, spelling_dropout
        self.embedding = nn.EmbeddingBag(feature_count, width, mode="sum", padding_idx=0)
        self.center, self.left, self.right = (
            nn.ModuleList(nn.Linear(width, width, bias=has_bias) for _ in DILATIONS)
            for has_bias in (True, False, False)
        )
        self.pooling = nn.Linear(width, width)
        self.inside = nn.Linear(width, 1)
        self.bounds = nn.Linear(width, 3 * 2 * width)
        self.length = nn.Embedding(MAX_SPAN_LENGTH, 2 * width)
        self.span_output = nn.Linear(2 * width, 3)
        self.left_fragment, self.right_fragment = nn.Linear(2 * width, width), nn.Linear(2 * width, width)
        self.gap = nn.Embedding(len(GAP_BIN_EDGES) + 1, width)
        self.pair_output = nn.Linear(width, 1)
        # A feature that training never sees stays 0, like an unknown feature.
        for table in (self.embedding, self.length, self.gap):
            nn.init.zeros_(table.weight)
        nn.init.constant_(self.span_output.bias, MIN_LOG_ODDS - 1)

    def encode_tokens(self, batch: TokenBatch) -> Tensor:
        feature_ids, sentence_ids = batch.feature_ids, batch.sentence_ids
        if self.training:
            random_values = torch.rand(feature_ids.shape, device=feature_ids.device)
            is_kept = random_values > self.dropout_rate / 2
            is_kept[:, SPELLING_COLUMNS] = (
                random_values[:, SPELLING_COLUMNS.start, None] > self.spelling_dropout
            )
            feature_ids = feature_ids * is_kept
        vectors = self.embedding(feature_ids)
        dropout_mask = functional.dropout(torch.ones_like(vectors), self.dropout_rate, self.training)
        if self.encoder is not None:
            vectors = vectors + self.encoder(batch)
        for index, dilation in enumerate(DILATIONS):
            inputs = vectors * dropout_mask
            is_within = (sentence_ids[dilation:] == sentence_ids[:-dilation])[:, None]
            update = self.center[index](inputs)
            update[dilation:] += self.left[index](inputs[:-dilation]) * is_within
            update[:-dilation] += self.right[index](inputs[dilation:]) * is_within
            vectors = vectors + update.relu()
            if index == POOLING_LAYER_INDEX:
                maxima = torch.zeros_like(vectors).scatter_reduce(
                    0, sentence_ids[:, None].expand_as(vectors), vectors, "amax", include_self=False
                )
                vectors = vectors + self.pooling(maxima).index_select(0, sentence_ids)
        return vectors * dropout_mask

    def forward(self, batch: TokenBatch, targets: SpanTargets) -> tuple[Tensor, Tensor, Tensor]:
        """Return the candidates' bounds in the whole training data, their log odds, and the summed loss."""
        vectors, sentence_ids = self.encode_tokens(batch), batch.sentence_ids
        device = vectors.device
        token_log_odds, token_targets = self.inside(vectors)[:, 0], targets.tokens[batch.token_indices]
        token_indices = self._select_candidates(token_log_odds, token_targets)
        positions = torch.arange(len(token_indices), device=device)
        run_ids = token_indices - positions + sentence_ids[token_indices]
        run_lengths = torch.searchsorted(run_ids, run_ids, right=True) - positions
        start_indices, offsets = (
            (run_lengths[:, None] > torch.arange(MAX_SPAN_LENGTH, device=device)).nonzero().T
        )
        first_vectors, last_vectors, inner_vectors = self.bounds(vectors[token_indices]).chunk(3, 1)
        inner_sums = inner_vectors.T.cumsum(1).T
        inner_totals = inner_sums.index_select(0, start_indices + offsets) - (
            inner_sums - inner_vectors
        ).index_select(0, start_indices)
        span_vectors = (
            first_vectors.index_select(0, start_indices)
            + last_vectors.index_select(0, start_indices + offsets)
            + inner_totals / (offsets[:, None] + 1)
            + self.length(offsets)
        ).relu()
        starts, span_sentence_ids = (
            batch.token_indices[token_indices[start_indices]],
            sentence_ids[token_indices[start_indices]],
        )
        spans = torch.stack([starts, starts + offsets + 1], 1)
        span_log_odds, span_targets = self.span_output(span_vectors), targets.spans[starts, offsets]

        left_candidates, right_candidates = (
            self._select_candidates(span_log_odds[:, i], span_targets[:, i]) for i in (1, 2)
        )
        gaps = spans[right_candidates, 0] - spans[left_candidates, 1, None]
        is_pair = (gaps > 0) & (
            span_sentence_ids[right_candidates] == span_sentence_ids[left_candidates, None]
        )
        left_indices, right_indices = is_pair.nonzero().T
        gap_bins = torch.bucketize(
            gaps[left_indices, right_indices], gaps.new_tensor(GAP_BIN_EDGES), right=True
        )
        pair_vectors = (
            self.left_fragment(span_vectors[left_candidates]).index_select(0, left_indices)
            + self.right_fragment(span_vectors[right_candidates]).index_select(0, right_indices)
            + self.gap(gap_bins)
        )
        pair_log_odds = self.pair_output(pair_vectors.relu())[:, 0]
        pairs = torch.cat([spans[left_candidates[left_indices]], spans[right_candidates[right_indices]]], 1)
        pair_keys = compute_pair_keys(pairs)
        matches = torch.searchsorted(targets.pair_keys, pair_keys).clamp(max=len(targets.pair_keys) - 1)
        pair_targets = targets.pairs[matches] * (targets.pair_keys[matches] == pair_keys)
        loss = functional.binary_cross_entropy_with_logits(
            torch.cat([token_log_odds, span_log_odds.flatten(), pair_log_odds]),
            torch.cat([token_targets, span_targets.flatten(), pair_targets]),
            reduction="sum",
        )
        return torch.cat([spans.repeat(1, 2), pairs]), torch.cat([span_log_odds[:, 0], pair_log_odds]), loss

    def _select_candidates(self, log_odds: Tensor, targets: Tensor) -> Tensor:
        return ((log_odds > MIN_LOG_ODDS) | ((targets > MIN_TARGET) & self.training)).nonzero()[:, 0]
