"""The model interface: encode a query's anchor, encode its candidate answers, and score each pair."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from models.core.arrays import FloatArray, IdArray
from models.core.graph import Graph
from models.core.objective import Objective
from models.core.search_space import SearchSpace
from models.core.settings import ModelSettings

# Maps a word list and a dimension to the vectors of the in-vocabulary words.
type WordVectorSource = Callable[[list[str], int], Mapping[str, FloatArray]]


class Model(nn.Module):
    """A link predictor. A higher score means a more likely triple.

    A subclass implements `encode_anchors`, `encode_candidates`, `build_query_vectors` and `build_objective`.
    If its score is not a dot product, it overrides `score_candidates` and `score_pairs` instead of
    `build_query_vectors`.
    """

    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    recipes: ClassVar[dict[str, dict[str, Any]]] = {}
    search_space: ClassVar[SearchSpace] = {}  # the default of `tune`
    uses_names: ClassVar[bool] = False  # predicts for an unseen head from its name
    uses_given_facts: ClassVar[bool] = False  # predicts for an unseen head from `graph.given_facts`
    validation_start: ClassVar[float] = 0  # the fraction of the epochs before the first validation
    min_block_rows: ClassVar[int] = 1  # the fewest queries in a block of scores, if a call has a fixed cost

    _device_marker: Tensor

    def __init__(self, graph: Graph, settings: ModelSettings) -> None:
        super().__init__()
        self.graph = graph
        self.settings = settings.resolve_defaults(graph)
        self.register_buffer("_device_marker", torch.empty(0), persistent=False)

    @classmethod
    def select_class(cls, graph: Graph, is_format_1: bool = False) -> type[Model]:
        """Return the class that implements the model on `graph`, or that loads its runs of format 1."""
        return cls

    @classmethod
    def overrides_method(cls, method_name: str) -> bool:
        return getattr(cls, method_name) is not getattr(Model, method_name)

    @property
    def device(self) -> torch.device:
        return self._device_marker.device

    @property
    def is_calibrated(self) -> bool:
        """Return whether a score is the log-odds that the triple is true."""
        return False

    def encode_anchors(self, ids: Tensor) -> Tensor:
        """Map head `ids` [n] to representations [n, ...]."""
        raise NotImplementedError

    def encode_candidates(self, ids: Tensor) -> Tensor:
        """Map tail `ids` [n] to representations [n, ...]."""
        raise NotImplementedError

    def embed_tails(self, ids: Tensor) -> Tensor:
        """Map tail `ids` [n] to the vectors [n, d] that are exported."""
        return self.encode_candidates(ids)

    def embed_directions(self, directions: Tensor) -> Tensor:
        """Map `directions` [...] to vectors [..., d]. They are exported if a subclass implements this."""
        raise NotImplementedError

    def build_query_vectors(self, anchors: Tensor, directions: Tensor) -> Tensor:
        """Combine `anchors` and `directions` into vectors whose dot product with a candidate is the score."""
        raise NotImplementedError

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        """Score all `candidates` [..., n, d] for `anchors` [..., b, d]. Return [..., b, n].

        `directions` is [..., b] or [..., 1].
        """
        return self.build_query_vectors(anchors, directions) @ candidates.mT

    def score_pairs(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        """Score each of `anchors` [..., b, d] with the corresponding one of `candidates`. Return [..., b]."""
        return (self.build_query_vectors(anchors, directions) * candidates).sum(-1)

    def build_objective(self, valid_negatives: IdArray) -> Objective | None:
        """Return the objective that trains the model, or None if the model needs no training.

        `valid_negatives` contains the negative triples of the validation split.
        """
        return None

    def encode_anchor_batches(self, batches: list[Tensor]) -> Iterator[Tensor]:
        """Yield `encode_anchors` of each of an epoch's `batches`, with the weights at the time of `next`.

        A model overrides this to read the batches' shapes from the device once, instead of at each step.
        """
        return map(self.encode_anchors, batches)

    def compute_penalty(self, anchors: Tensor, candidates: Tensor, facts: Tensor) -> Tensor | None:
        """Return the term to add to a batch's summed softmax loss, from its encoded entities.

        Each of `facts` [n, 3] has an index into `anchors`, a direction, and an index into `candidates`.
        """
        return None

    def find_nearest_heads(self, heads: IdArray) -> IdArray:
        """Return [heads, n]: the most similar training heads first. Required if `uses_given_facts` is set."""
        raise NotImplementedError

    def load_word_vectors(self, source: WordVectorSource) -> None:
        """Initialise word embeddings from `source`. Required if the model has the setting `word_vectors`."""
        raise NotImplementedError

    def make_tensor(self, array: np.ndarray) -> Tensor:
        """Return `array` as a tensor on the model's device."""
        return torch.as_tensor(array, device=self.device)
