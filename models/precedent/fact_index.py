"""Index a graph for `precedent`: each head is a set of facts and a name."""

import numpy as np

from models.core.arrays import IdArray, find_indices
from models.core.graph import Graph
from models.core.sparse import build_binary_matrix, build_token_matrix
from models.precedent.name_index import NameIndex, extract_affixes, extract_trigrams, extract_words

MAX_GROUP_COUNT = 8
FORMAT_1_GROUP_COUNT = 4


class FactIndex:
    """A fact is a (direction, answer) pair that occurs in training. A head's profile is its set of facts.

    Facts of added relations have the highest ids and are excluded from profiles, so they do not affect the
    scores of base relations. A reference head is a training head with a non-empty profile.
    """

    def __init__(self, graph: Graph, use_names: bool, is_format_1: bool = False) -> None:
        """Index `graph`. If `is_format_1` is set, it gives the features that weights of format 1 expect."""
        self.is_format_1, direction_groups = is_format_1, assign_groups(graph)
        self.is_calibrated = is_format_1 and bool(graph.given_relation_ids)
        if is_format_1:
            direction_groups = (
                np.arange(max(graph.direction_count, FORMAT_1_GROUP_COUNT)) % FORMAT_1_GROUP_COUNT
            )
        self.graph, (keys, _) = graph, graph.answer_counts
        directions, answers = np.divmod(keys, graph.seen_tail_count)
        is_added = directions % len(graph.relations) >= graph.base_relation_count
        sort_order = np.argsort(is_added, kind="stable")
        self.fact_count, self.base_fact_count = len(keys), int((~is_added).sum())
        self._ids_by_key_index = np.append(np.argsort(sort_order), -1)
        # These arrays describe each base fact. `tail_rows` indexes the tails of the name indexes.
        self.directions, self.answers = directions[~is_added], answers[~is_added]
        self.groups, self.group_count = direction_groups[self.directions], int(direction_groups.max()) + 1
        self.group_memberships = np.eye(self.group_count, dtype=np.float32)[self.groups]
        distinct_directions, self.direction_rows = np.unique(self.directions, return_inverse=True)
        self.base_direction_count = len(distinct_directions)
        tails, self.tail_rows = np.unique(self.answers, return_inverse=True)

        queries = graph.build_queries(graph.known_facts)
        fact_ids = self.find_facts(queries[:, 1], queries[:, 2])
        self.head_facts = build_binary_matrix(
            queries[fact_ids >= 0, 0], fact_ids[fact_ids >= 0], (len(graph.heads), self.fact_count)
        )
        self.profiles = self.head_facts[:, : self.base_fact_count]
        self.added_facts = self.head_facts[:, self.base_fact_count :]
        self.reference_heads = np.flatnonzero(self.profiles[: graph.seen_head_count].sum(1))
        self.reference_profiles = self.profiles[self.reference_heads]
        _, self.family_ids, family_sizes = np.unique(
            graph.family_ids[self.reference_heads], return_inverse=True, return_counts=True
        )
        self.family_sizes = family_sizes[self.family_ids]
        # In an inductive split a head's name is derived from its given facts, so the name is redundant.
        head_names = graph.heads if use_names and not graph.given_relation_ids else [""] * len(graph.heads)
        self.trigrams, self.words = (
            NameIndex(head_names, [graph.tails[tail] for tail in tails], self.reference_heads, tokenize)
            for tokenize in (extract_trigrams, extract_words)
        )
        self.fact_words = self.words.tail_tokens[self.tail_rows]
        self.head_affixes = build_token_matrix(list(map(extract_affixes, head_names)))

    def find_facts(self, directions: IdArray, answers: IdArray) -> IdArray:
        """Return the fact id of each pair of `directions` and `answers`, or -1 if absent from training."""
        tail_count = self.graph.seen_tail_count
        key_indices = find_indices(self.graph.answer_counts[0], directions * tail_count + answers)
        return self._ids_by_key_index[np.where(answers < tail_count, key_indices, -1)]


def assign_groups(graph: Graph) -> IdArray:
    """Return the feature group of each direction. Only the rarest of many directions share a group."""
    frequencies = np.bincount(graph.build_queries(graph.facts)[:, 1], minlength=graph.direction_count)
    frequencies[np.arange(len(frequencies)) % len(graph.relations) >= graph.base_relation_count] = 0
    frequent_directions = np.sort(np.argsort(-frequencies, kind="stable")[:MAX_GROUP_COUNT])
    frequent_directions = frequent_directions[frequencies[frequent_directions] > 0]
    groups = np.full(graph.direction_count, frequencies[frequent_directions].argmin())
    groups[frequent_directions] = np.arange(len(frequent_directions))
    return groups
