"""Find and score spans of tokens with a dilated convolutional network, in numpy.

The network knows no relation: its weights determine what it finds. `benchmarks/miner/network.py` has the
same equations in torch, for training.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from operator import iadd
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DILATIONS = (1, 2, 4, 8, 1)
POOLING_LAYER_INDEX = 2  # the sentence's maximum is added to each token after this layer
MAX_SPAN_LENGTH = 10  # tokens
GAP_BIN_EDGES = (2, 3, 4, 5, 7, 10, 15, 25, 50)  # tokens between the fragments of a discontiguous span
MIN_LOG_ODDS = -4.0  # tokens, fragments and spans that score less are pruned
MIN_EARLY_LOG_ODDS = -4.5  # tokens that score less after the pooling layer are pruned early
CHUNK_TOKEN_COUNT = 2048  # a chunk's activations fit in the processor's cache
GROUP_TOKEN_COUNT = 1 << 17  # tokens that share their equal windows; bounds the memory of the activations

type FloatArray = NDArray[np.float32]
type IndexArray = NDArray[np.int64]


class FeatureGroup(NamedTuple):
    """Token `i` has the features `names[codes[i]]`."""

    codes: IndexArray
    names: list[list[str]]

    def index_features(self, feature_indices: Mapping[str, int]) -> IndexArray:
        """Return the indices of `names`, one row each, with 0 for padding and for unknown features."""
        width = max(map(len, self.names), default=0)
        rows = [
            [feature_indices.get(name, 0) for name in names] + [0] * (width - len(names))
            for names in self.names
        ]
        return np.array(rows, dtype=np.int64).reshape(len(rows), width)


class TokenFeatures(NamedTuple):
    """The features of the concatenated tokens of sentences that have `sentence_lengths` tokens."""

    groups: list[FeatureGroup]
    sentence_lengths: IndexArray


class ScoredSpans(NamedTuple):
    """Each row of `bounds` has the start and end of two fragments. A contiguous span repeats its fragment."""

    bounds: IndexArray
    probabilities: FloatArray


@dataclass(frozen=True)
class SpanModel:
    feature_indices: Mapping[str, int]
    weights: Mapping[str, FloatArray]

    def predict_spans(self, features: TokenFeatures) -> ScoredSpans:
        """Return the spans of at least `MIN_LOG_ODDS`, with bounds that index the concatenated tokens."""
        lengths = features.sentence_lengths
        sentence_ids = np.arange(len(lengths)).repeat(lengths)
        embeddings = [
            (group.codes, self.weights["embedding.weight"][group.index_features(self.feature_indices)].sum(1))
            for group in features.groups
        ]
        bounds, log_odds = [np.empty((0, 4), np.int64)], [np.empty(0, np.float32)]
        for group_start, group_end in _split_at_sentences(sentence_ids, GROUP_TOKEN_COUNT):
            group_ids = sentence_ids[group_start:group_end]
            vectors, vector_indices = self._encode_windows(
                [(codes[group_start:group_end], table) for codes, table in embeddings], group_ids
            )
            for start, end in _split_at_sentences(group_ids, CHUNK_TOKEN_COUNT):
                chunk_ids = group_ids[start:end]
                chunk_vectors = self._encode_sentences(vectors, vector_indices[start:end], chunk_ids)
                chunk_bounds, chunk_log_odds = self._score_spans(chunk_vectors, chunk_ids)
                is_kept = chunk_log_odds > MIN_LOG_ODDS
                bounds.append(chunk_bounds[is_kept] + group_start + start)
                log_odds.append(chunk_log_odds[is_kept])
        return ScoredSpans(np.concatenate(bounds), 1 / (1 + np.exp(-np.concatenate(log_odds))))

    @cached_property
    def _kernels(self) -> list[FloatArray]:
        """Return each convolution's matrix, in row-major order, which BLAS multiplies faster."""
        return [
            np.hstack(
                [self.weights[f"{name}.{index}.weight"] for name in ("center", "left", "right")]
            ).T.copy()
            for index in range(len(DILATIONS))
        ]

    def _apply_linear(self, layer_name: str, inputs: FloatArray) -> FloatArray:
        outputs = inputs @ self.weights[f"{layer_name}.weight"].T
        outputs += self.weights[f"{layer_name}.bias"]
        return outputs

    def _apply_convolution(self, layer_index: int, vectors: FloatArray, windows: IndexArray) -> FloatArray:
        """Return the layer's output for each row of `windows`: three indices of `vectors`, center first."""
        inputs = vectors.take(windows, 0)
        outputs = inputs.reshape(-1, len(self._kernels[layer_index])) @ self._kernels[layer_index]
        outputs += self.weights[f"center.{layer_index}.bias"]
        outputs.clip(0, np.inf, out=outputs)  # five times as fast as `np.maximum` with a scalar
        outputs += inputs[:, 0]
        return outputs

    def _encode_windows(
        self, embeddings: list[tuple[IndexArray, FloatArray]], sentence_ids: IndexArray
    ) -> tuple[FloatArray, IndexArray]:
        """Return the distinct outputs of the layers before pooling, and the index of each token's output.

        `embeddings` has the codes and the vectors of each feature group. Labels repeat each other's phrases,
        so computing each distinct window once halves the work. The last vector is the padding.
        """
        vector_indices, distinct_codes = _factorize_rows(np.column_stack([codes for codes, _ in embeddings]))
        tables = (
            table.take(codes, 0) for codes, (_, table) in zip(distinct_codes.T, embeddings, strict=True)
        )
        vectors = np.pad(reduce(iadd, tables), [(0, 1), (0, 0)])
        for index, dilation in enumerate(DILATIONS[: POOLING_LAYER_INDEX + 1]):
            padded_indices = np.append(vector_indices, len(vectors) - 1)
            vector_indices, windows = _factorize_rows(padded_indices[_build_windows(sentence_ids, dilation)])
            outputs = np.zeros((len(windows) + 1, vectors.shape[1]), np.float32)
            for start in range(0, len(windows), CHUNK_TOKEN_COUNT):
                rows = slice(start, min(start + CHUNK_TOKEN_COUNT, len(windows)))
                outputs[rows] = self._apply_convolution(index, vectors, windows[rows])
            vectors = outputs
        return vectors, vector_indices

    def _encode_sentences(
        self, window_vectors: FloatArray, vector_indices: IndexArray, sentence_ids: IndexArray
    ) -> FloatArray:
        """Return each token's final vector, of shape (tokens, width), from the results of `_encode_windows`.

        Layers after pooling update only the tokens of `_select_tokens`; `_score_spans` prunes the others.
        """
        padded_vectors = window_vectors.take(np.append(vector_indices, -1), 0)
        vectors = padded_vectors[:-1]
        _, starts, lengths = np.unique(sentence_ids, return_index=True, return_counts=True)
        vectors += self._apply_linear("pooling", np.maximum.reduceat(vectors, starts)).repeat(lengths, 0)
        for index in range(POOLING_LAYER_INDEX + 1, len(DILATIONS)):
            rows = self._select_tokens(vectors, index)
            windows = _build_windows(sentence_ids, DILATIONS[index])[rows]
            vectors[rows] = self._apply_convolution(index, padded_vectors, windows)
        return vectors

    def _select_tokens(self, vectors: FloatArray, layer_index: int) -> IndexArray:
        """Return the tokens that may be in a span, and the neighbors that later layers read for them."""
        is_candidate = self._apply_linear("inside", vectors)[:, 0] > MIN_EARLY_LOG_ODDS
        radius = sum(DILATIONS[layer_index + 1 :])
        return np.flatnonzero(np.convolve(is_candidate, np.ones(2 * radius + 1))[radius:][: len(vectors)])

    def _score_spans(self, vectors: FloatArray, sentence_ids: IndexArray) -> tuple[IndexArray, FloatArray]:
        """Return the bounds and the log odds of the candidates: contiguous spans, then pairs of fragments."""
        token_indices = np.flatnonzero(self._apply_linear("inside", vectors)[:, 0] > MIN_LOG_ODDS)
        # Tokens with equal run ids are consecutive, and in one sentence.
        run_ids = token_indices - np.arange(len(token_indices)) + sentence_ids[token_indices]
        run_lengths = np.searchsorted(run_ids, run_ids, side="right") - np.arange(len(run_ids))
        start_indices, offsets = np.nonzero(run_lengths[:, None] > np.arange(MAX_SPAN_LENGTH))
        first_vectors, last_vectors, inner_vectors = np.split(
            self._apply_linear("bounds", vectors[token_indices]), 3, 1
        )
        span_vectors = inner_vectors[start_indices]
        for offset in range(1, offsets.max(initial=0) + 1):  # A span extends the span in the previous row.
            rows = np.flatnonzero(offsets == offset)
            span_vectors[rows] = span_vectors[rows - 1] + inner_vectors[start_indices[rows] + offset]
        span_vectors /= (offsets[:, None] + 1).astype(np.float32)
        span_vectors += first_vectors[start_indices] + last_vectors[start_indices + offsets]
        span_vectors += self.weights["length.weight"][offsets]
        span_vectors.clip(0, np.inf, out=span_vectors)
        span_log_odds, *fragment_log_odds = self._apply_linear("span_output", span_vectors).T
        spans = token_indices[start_indices, None] + np.column_stack([np.zeros_like(offsets), offsets + 1])

        left_candidates, right_candidates = (
            np.flatnonzero(log_odds > MIN_LOG_ODDS) for log_odds in fragment_log_odds
        )
        gaps = spans[right_candidates, 0] - spans[left_candidates, 1, None]
        is_pair = (gaps > 0) & (
            sentence_ids[spans[right_candidates, 0]] == sentence_ids[spans[left_candidates, 0], None]
        )
        left_indices, right_indices = np.nonzero(is_pair)
        pair_vectors = (
            self._apply_linear("left_fragment", span_vectors[left_candidates])[left_indices]
            + self._apply_linear("right_fragment", span_vectors[right_candidates])[right_indices]
            + self.weights["gap.weight"][np.searchsorted(GAP_BIN_EDGES, gaps[is_pair], side="right")]
        )
        pair_log_odds = self._apply_linear("pair_output", np.maximum(pair_vectors, 0))[:, 0]
        pairs = np.hstack([spans[left_candidates[left_indices]], spans[right_candidates[right_indices]]])
        return np.vstack([np.tile(spans, 2), pairs]), np.concatenate([span_log_odds, pair_log_odds])


def _split_at_sentences(sentence_ids: IndexArray, token_count: int) -> Iterator[tuple[int, int]]:
    """Return the bounds of runs of whole sentences that have about `token_count` tokens."""
    starts = np.unique(np.searchsorted(sentence_ids, sentence_ids[::token_count]))
    return pairwise([*starts, len(sentence_ids)])


def _build_windows(sentence_ids: IndexArray, dilation: int) -> IndexArray:
    """Return the indices of each token and its left and right neighbors, with -1 outside its sentence."""
    windows = np.arange(len(sentence_ids))[:, None] + [0, -dilation, dilation]
    is_boundary = sentence_ids[dilation:] != sentence_ids[:-dilation]
    windows[:dilation, 1] = windows[-dilation:, 2] = -1
    windows[dilation:, 1][is_boundary] = windows[:-dilation, 2][is_boundary] = -1
    return windows


def _factorize_rows(rows: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return the index of each of `rows` among the distinct rows, and those rows."""
    shape = [column.max() + 1 for column in rows.T]
    row_indices, keys = pd.factorize(np.ravel_multi_index(tuple(rows.T), shape))
    return row_indices, np.column_stack(np.unravel_index(keys, shape))
