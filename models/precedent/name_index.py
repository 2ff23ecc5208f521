"""Represent names as sets of tokens, weighted by inverse document frequency (IDF)."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import FloatArray, IdArray
from models.core.names import normalize_name, split_words
from models.core.sparse import build_token_matrix
from models.precedent.overlap import ALL_ROWS, InvertedIndex, scale_entries

MAX_NAME_LENGTH = 200
AFFIX_LENGTH = 4
DIVISION_EPSILON = 1e-6


def extract_trigrams(name: str) -> list[str]:
    text = f" {normalize_name(name)[:MAX_NAME_LENGTH]} "
    return [text[start : start + 3] for start in range(len(text) - 2)]


def extract_words(name: str) -> list[str]:
    """Return the words of `name`, plus a token for the first word (brand or active moiety)."""
    words = split_words(name[:MAX_NAME_LENGTH]) if name else []
    return words + [f"^{word}" for word in words[:1]]


def extract_affixes(name: str) -> list[str]:
    """Return the words of `name`, and the start and the end of each, such as the class stem "sartan"."""
    words = split_words(name[:MAX_NAME_LENGTH]) if name else []
    return [
        token for word in words for token in (word, f"{word[:AFFIX_LENGTH]}-", f"-{word[-AFFIX_LENGTH:]}")
    ]


def compute_idf(document_frequencies: np.ndarray, document_count: int) -> FloatArray:
    return np.log((document_count + 2) / (document_frequencies.astype(float) + 1)).astype(np.float32)


class NameIndex:
    def __init__(
        self,
        heads: list[str],
        tails: list[str],
        reference_heads: IdArray,
        tokenize: Callable[[str], list[str]],
    ) -> None:
        """Index the names `heads` and `tails`. IDF is computed from `tails` and the `reference_heads` ids."""
        tokens = build_token_matrix([tokenize(name) for name in tails + heads])
        self.tail_tokens, self.head_tokens = tokens[: len(tails)], tokens[len(tails) :]
        self.reference_tokens = self.head_tokens[reference_heads]
        document_frequencies = self.reference_tokens.sum(0) + self.tail_tokens.sum(0)
        self.token_weights = compute_idf(document_frequencies, len(reference_heads) + len(tails)) ** 2
        self.reference_weights = self.sum_weights(self.reference_tokens)
        self.tail_weights = self.sum_weights(self.tail_tokens)
        self.tail_index = InvertedIndex(self.tail_tokens)

    def sum_weights(self, tokens: csr_array) -> FloatArray:
        """Return the total weight of each row of `tokens`, which is never 0."""
        return tokens @ self.token_weights + DIVISION_EPSILON

    def compare_with_tails(self, tokens: csr_array, tails: IdArray | slice = ALL_ROWS) -> FloatArray:
        """Return the weight that each of b rows of `tokens` shares with all tails, or its `tails` [b, k]."""
        return self.tail_index.compute_overlaps(
            scale_entries(tokens, np.ones(tokens.shape[0]), self.token_weights), tails
        )
