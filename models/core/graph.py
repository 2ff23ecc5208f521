"""The `Graph` class: entity and relation vocabularies, and id-encoded triples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from models.core.arrays import BoolArray, IdArray, expand_ranges, find_indices


@dataclass(frozen=True, eq=False)
class Graph:
    """The training triples, and the vocabulary of both seen and unseen entities.

    An id is an index into `heads`, `relations` or `tails`. Entities seen in training come first, and among
    tails the candidates have the lowest ids. Unless the graph is bipartite, `heads` and `tails` are one list.
    Weights depend only on seen entities, so they are valid for any graph that `add_unseen_entities` returns.

    A query is (anchor, direction, answer). Direction r predicts the tail of relation r from its head, and
    direction r + len(relations) predicts the head from the tail.
    """

    heads: list[str]
    relations: list[str]
    tails: list[str]
    facts: IdArray  # [n, 3]: the training triples, sorted and distinct
    bipartite: bool
    seen_head_count: int
    seen_tail_count: int
    candidate_count: int
    base_relation_count: int  # relations from this id on were added by augmentation
    family_ids: IdArray  # [seen_head_count]: related heads share an id
    given_relation_ids: tuple[int, ...] = ()  # the input relations of a held-out head, in an inductive split
    # Triples that are model inputs at inference time, and not training data.
    given_facts: IdArray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    # [seen_tail_count]: the grades of one excipient share an id. None if each tail is its own group.
    tail_group_ids: IdArray | None = None

    def add_unseen_entities(self, heads: Sequence[str], tails: Sequence[str] = ()) -> Graph:
        """Return a copy that has an id for each name in `heads` and `tails`."""
        if self.bipartite:
            return replace(self, heads=_merge_names(self.heads, heads), tails=_merge_names(self.tails, tails))
        entities = _merge_names(self.heads, [*heads, *tails])
        return replace(self, heads=entities, tails=entities)

    @property
    def direction_count(self) -> int:
        return len(self.relations) * (1 if self.bipartite else 2)

    @cached_property
    def target_relation_id(self) -> int | None:
        """Return the one relation that an inductive, bipartite split predicts, or None for another graph."""
        relation_ids = set(range(self.base_relation_count)) - set(self.given_relation_ids)
        if not (self.bipartite and self.given_relation_ids and len(relation_ids) == 1):
            return None
        return relation_id if len(self.list_answers(relation_id := relation_ids.pop())) else None

    @cached_property
    def known_facts(self) -> IdArray:
        """Return all triples that are available to a model: `facts` and `given_facts`."""
        return np.concatenate([self.facts, self.given_facts])

    @cached_property
    def head_degrees(self) -> IdArray:
        """Return the number of occurrences of each of `heads` in the training triples."""
        occurrences = self.facts[:, 0] if self.bipartite else self.facts[:, ::2].ravel()
        return np.bincount(occurrences, minlength=len(self.heads))

    @cached_property
    def answer_counts(self) -> tuple[IdArray, IdArray]:
        """Return the sorted training keys `direction * seen_tail_count + answer`, and their counts."""
        queries = self.build_queries(self.facts)
        return np.unique(queries[:, 1] * self.seen_tail_count + queries[:, 2], return_counts=True)

    def build_queries(self, triples: IdArray) -> IdArray:
        """Return the tail queries of `triples`, followed by the head queries unless bipartite."""
        if self.bipartite:
            return triples
        return np.concatenate([triples, triples[:, ::-1] + [0, len(self.relations), 0]])

    def count_answers(self, directions: IdArray, answers: IdArray) -> IdArray:
        """Return the training frequency of each of `answers` in the corresponding one of `directions`."""
        keys, key_counts = self.answer_counts
        indices = find_indices(keys, directions * self.seen_tail_count + answers)
        return np.where((indices >= 0) & (answers < self.seen_tail_count), key_counts[indices], 0)

    def list_answers(self, direction: int) -> IdArray:
        """Return the entities that are answers of `direction` in training."""
        keys, _ = self.answer_counts
        start, stop = np.searchsorted(keys, np.array([direction, direction + 1]) * self.seen_tail_count)
        return keys[start:stop] % self.seen_tail_count

    def is_irreflexive(self, relations: IdArray) -> BoolArray:
        """Return whether each of `relations` links entities of one set and has no self-loop in training."""
        self_loops = self.facts[self.facts[:, 0] == self.facts[:, 2]]
        return ~np.isin(relations, self_loops[:, 1]) & (not self.bipartite)

    def compute_keys(self, triples: IdArray) -> IdArray:
        """Return one integer for each of `triples`, ordered by head, direction and tail."""
        return (triples[:, 0] * 2 * len(self.relations) + triples[:, 1]) * len(self.tails) + triples[:, 2]

    def decode_keys(self, keys: IdArray) -> IdArray:
        """Return the triples of `keys`: the inverse of `compute_keys`."""
        pair_keys, tails = np.divmod(keys, len(self.tails))
        return np.stack([*np.divmod(pair_keys, 2 * len(self.relations)), tails], axis=1)

    def match_keys(
        self, sorted_keys: IdArray, anchors: IdArray, directions: IdArray
    ) -> tuple[IdArray, IdArray]:
        """Join `sorted_keys` to pairs of `anchors` and `directions`. Return pair indices and answers."""
        first_keys = self.compute_keys(np.stack([anchors, directions, np.zeros_like(anchors)], axis=1))
        start_indices, stop_indices = np.searchsorted(sorted_keys, [first_keys, first_keys + len(self.tails)])
        pair_indices, key_indices = expand_ranges(start_indices, stop_indices - start_indices)
        return pair_indices, sorted_keys[key_indices] % len(self.tails)


def _merge_names(names: list[str], new_names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*names, *new_names]))
