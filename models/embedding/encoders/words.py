"""Encode an entity as the mean embedding of the tokens of its name."""

from itertools import chain, compress

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from models.core.arrays import expand_ranges
from models.core.model import WordVectorSource
from models.core.names import split_words
from models.core.settings import GradientSettings
from models.embedding.encoders.lookup import mask_as_unseen

INITIAL_STD = 0.1
MIN_AFFIX_LENGTH = 3


class WordEncoderSettings(GradientSettings):
    word_dropout: float = Field(0.15, ge=0, lt=1, description="Probability of masking a token as unseen")
    affix_length: int = Field(
        4, ge=0, le=16, description="A word's prefixes and suffixes, from 3 up to this length, are tokens too"
    )
    entity_vectors: bool = Field(False, description="An entity's whole name is a token too")
    word_vectors: str | None = Field(
        None, description="A GloVe or word2vec text file, or a Hugging Face model"
    )
    frozen_weight: float = Field(
        2.0,
        ge=0,
        description="Weight of a constant copy of `word_vectors`, which is added to the learned ones",
    )


class MeanWordEncoder(nn.Module):
    """Tokens unseen in training are dropped. A name without a seen token maps to a shared vector."""

    frozen_vectors: Tensor | None

    def __init__(self, names: list[str], is_seen: list[bool], settings: WordEncoderSettings) -> None:
        super().__init__()
        self.settings, name_words = settings, [split_words(name) for name in names]
        self.vocabulary = list(dict.fromkeys(chain.from_iterable(compress(name_words, is_seen))))
        name_tokens = list(map(self._list_tokens, names, name_words, strict=True))
        seen_tokens = dict.fromkeys(chain(self.vocabulary, *compress(name_tokens, is_seen)))
        ids = {token: index for index, token in enumerate(seen_tokens)}
        name_token_ids = [
            [ids[token] for token in tokens if token in ids] or [len(ids)] for tokens in name_tokens
        ]
        self.lengths = np.array([len(token_ids) for token_ids in name_token_ids])
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.token_ids = np.fromiter(chain.from_iterable(name_token_ids), np.int64)
        self.weight = nn.Parameter(INITIAL_STD * torch.randn(len(ids) + 1, settings.dim))
        has_frozen_copy = settings.word_vectors and settings.frozen_weight
        self.register_buffer("frozen_vectors", torch.zeros_like(self.weight) if has_frozen_copy else None)

    def _list_tokens(self, name: str, words: list[str]) -> list[str]:
        """Return `words`, then their affixes and the whole `name`, with markers that no word contains."""
        affixes = [
            affix
            for word in words
            for length in range(MIN_AFFIX_LENGTH, min(len(word), self.settings.affix_length) + 1)
            for affix in (f"{word[:length]}-", f"-{word[-length:]}")
        ]
        return [*words, *affixes, *[f"name:{name}"] * self.settings.entity_vectors]

    def forward(self, ids: Tensor) -> Tensor:
        name_ids = ids.cpu().numpy()
        lengths = self.lengths[name_ids]
        _, token_indices = expand_ranges(self.starts[name_ids], lengths)
        token_ids = torch.as_tensor(self.token_ids[token_indices], device=ids.device)
        offsets = torch.as_tensor(np.cumsum(lengths) - lengths, device=ids.device)
        masked_ids = mask_as_unseen(
            token_ids, len(self.weight) - 1, self.settings.word_dropout, self.training
        )
        vectors = embedding_bag(masked_ids, self.weight, offsets, mode="mean")
        if self.frozen_vectors is None:
            return vectors
        return vectors + embedding_bag(token_ids, self.frozen_vectors, offsets, mode="mean")

    @torch.no_grad()
    def load_word_vectors(self, source: WordVectorSource) -> None:
        """Copy the pretrained vectors from `source`, scaled to a mean norm of 1. Other tokens start at 0."""
        pretrained_vectors = source(self.vocabulary, self.weight.shape[1])
        rows = [index for index, word in enumerate(self.vocabulary) if word in pretrained_vectors]
        vectors = torch.as_tensor(np.stack([pretrained_vectors[self.vocabulary[row]] for row in rows])).to(
            self.weight
        )
        self.weight[rows] = vectors / vectors.norm(dim=1).mean().clamp_min(1e-12)
        self.weight[len(self.vocabulary) : -1] = 0
        if self.frozen_vectors is not None:
            self.frozen_vectors[rows] = self.settings.frozen_weight * self.weight[rows]
