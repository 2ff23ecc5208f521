"""The interface through which `predict` scores and explains queries. It needs no torch."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from models.core.arrays import FloatArray, IdArray
from models.core.graph import Graph


class Removal(NamedTuple):
    """One removed input of a query: the name, the fact `direction` and `answer`, or the training `head`.

    The other fields keep their defaults. `Removal()` removes nothing.
    """

    is_name: bool = False
    direction: int = -1
    answer: int = -1
    head: int = -1


class Predictor(Protocol):
    graph: Graph
    is_calibrated: bool  # a score is the log-odds that the triple is true
    has_similarities: bool
    # An explanation removes this many of the nearest heads that have an answer. 0 if the weights contain
    # the training triples, so that only given facts can be removed.
    removable_head_count: int

    def score_queries(self, heads: IdArray, relations: IdArray) -> FloatArray:
        """Return the scores [queries, seen tails] for the pairs of `heads` and `relations`."""

    def compute_similarities(self, heads: IdArray) -> FloatArray:
        """Return the similarity [heads, seen heads] of `heads`. Requires `has_similarities`."""

    def score_removals(self, head: int, removals: Sequence[Removal], answers: IdArray) -> FloatArray:
        """Return the scores [removals, answers] of `head`. `answers` [n, 2] has relations and tails."""
