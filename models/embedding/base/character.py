"""The base of `gru` and `hybrid`: a translation model with a character encoder for heads."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field
from torch import Tensor, nn

from models.core.graph import Graph
from models.core.settings import override_default
from models.embedding.base.translation import ZHANG_RECIPE, TranslationModel, TranslationSettings
from models.embedding.encoders.characters import CharacterGRU
from models.embedding.encoders.lookup import LookupEncoder


class CharacterModelSettings(TranslationSettings):
    # A few epochs cannot overfit, so they need no dropout, and they gain more from steps than from width.
    large_graph_defaults: ClassVar[dict[str, Any]] = {
        "epochs": 7,
        "dim": 128,
        "hidden": 64,
        "batch_size": 256,
        "learning_rate": 0.007,
        "spread": 0.08,
        "dropout": 0.0,
        "piece_dropout": 0.1,
    }

    epochs: int = override_default(TranslationSettings, "epochs", 40)
    dropout: float = override_default(TranslationSettings, "dropout", 0.2)
    char_dim: int = Field(64, ge=1, le=4096, description="Dimension of a character embedding")
    hidden: int = Field(128, ge=1, le=4096, description="Size of the hidden state, in each direction")
    ngrams: int = Field(5, ge=1, le=10, description="Maximum length of an embedded character n-gram")
    piece_dropout: float = Field(0.2, ge=0, lt=1, description="Dropout rate of character n-grams")
    pooling: Literal["last", "mean"] = Field("mean", description="How the hidden states of a name are pooled")


class CharacterModel(TranslationModel):
    """A subclass implements `build_head_vectors`."""

    Settings = CharacterModelSettings
    # This hidden size reproduces the parameter count of Zhang's Table 8.
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "zhang": ZHANG_RECIPE
        | {
            "clip": 5.0,
            "epochs": 20,
            "char_dim": 8,
            "hidden": 32,
            "ngrams": 1,
            "piece_dropout": 0.0,
            "pooling": "last",
        }
    }
    uses_names = True

    def __init__(self, graph: Graph, settings: CharacterModelSettings) -> None:
        super().__init__(graph, settings)
        self.rnn = CharacterGRU(
            graph.heads,
            graph.seen_head_count,
            dim=settings.dim,
            char_dim=settings.char_dim,
            hidden_size=settings.hidden,
            max_ngram_length=settings.ngrams,
            pooling=settings.pooling,
            initial_std=settings.spread,
            ngram_dropout=settings.piece_dropout,
        )
        self.direction_embeddings = nn.Embedding(graph.direction_count, settings.dim)
        nn.init.normal_(self.direction_embeddings.weight, std=settings.spread)
        self.tail_embeddings = LookupEncoder(graph.seen_tail_count, settings.dim, settings.spread)

    def build_head_vectors(self, ids: Tensor, name_vectors: Tensor) -> Tensor:
        """Return h for the heads `ids`, whose names `rnn` encoded as `name_vectors`."""
        raise NotImplementedError

    def encode_anchors(self, ids: Tensor) -> Tensor:
        return self.build_head_vectors(ids, self.rnn(ids))

    def encode_anchor_batches(self, batches: list[Tensor]) -> Iterator[Tensor]:
        return map(self.build_head_vectors, batches, self.rnn.encode_batches(batches), strict=True)

    def embed_directions(self, directions: Tensor) -> Tensor:
        return self.direction_embeddings(directions)

    def embed_tails(self, ids: Tensor) -> Tensor:
        return self.tail_embeddings(ids)
