"""Find the reference heads nearest to each query head, and describe each such pair with features."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from models.core.arrays import FloatArray, IdArray, select_top_columns
from models.precedent.fact_index import FactIndex
from models.precedent.layers import apply_softmax
from models.precedent.name_index import DIVISION_EPSILON, compute_idf
from models.precedent.overlap import ALL_ROWS, InvertedIndex, compute_pair_overlaps, scale_entries
from models.precedent.proposals import ProposalIndex

EXCLUDED_SCORE = -9.0  # below every similarity and every retrieval score
VOTE_INVERSE_TEMPERATURE = 8.0
MAX_POSTING_COUNT = 5000  # up to this many reference heads, a query is compared with all of them
PROPOSALS_PER_NEIGHBOUR = 3


class QueryTokens(NamedTuple):
    """Binary matrices with one row for each of b query heads."""

    facts: csr_array
    name_facts: csr_array  # the facts whose tail occurs in the head's name
    trigrams: csr_array
    words: csr_array


class NearestNeighbours(NamedTuple):
    """The n nearest reference heads of each of b query heads, in no particular order."""

    rows: IdArray  # [b, n]: indices into `FactIndex.reference_heads`
    profiles: csr_array  # [b * n, base facts]
    similarities: FloatArray  # [b, n]
    vote_weights: FloatArray  # [b, n]
    features: FloatArray  # [b, n, neighbour features]

    def sum_votes(self, reference_facts: csr_array) -> FloatArray:
        """Return [b, facts]: the total vote weight of the neighbours that have each of `reference_facts`."""
        batch_size, neighbour_count = self.rows.shape
        votes = csr_array(
            (self.vote_weights.ravel(), self.rows.ravel(), np.arange(batch_size + 1) * neighbour_count),
            shape=(batch_size, reference_facts.shape[0]),
        )
        return (votes @ reference_facts).toarray()


def stack_features(features: dict[str, np.ndarray]) -> FloatArray:
    """Return [b, n, features] from the values of `features`, which are [b, n] or [b, n, groups]."""
    planes = [np.moveaxis(np.atleast_3d(values), 2, 0) for values in features.values()]
    return np.ascontiguousarray(np.moveaxis(np.concatenate(planes, dtype=np.float32), 0, 2))


class NeighbourSearch:
    def __init__(self, index: FactIndex, profiles: csr_array, neighbour_count: int) -> None:
        """Index `profiles`, which has one row for each of `index.reference_heads`."""
        self.index, self.profiles, head_count = index, profiles, profiles.shape[0]
        self.neighbour_count = neighbour_count
        self.fact_weights = compute_idf(profiles.sum(0), head_count)
        self.fact_group_weights = index.group_memberships * self.fact_weights[:, None]
        # `group_weights` and `group_counts` have the shape [reference heads, groups].
        self.group_weights = profiles @ self.fact_group_weights
        self.group_counts = profiles @ index.group_memberships
        # A fixed jitter breaks ties identically in every batch. A fully masked head is excluded.
        jitter = np.random.default_rng(0).random(head_count) * 1e-3
        self.offsets = (jitter + EXCLUDED_SCORE * (profiles.sum(1) == 0)).astype(np.float32)
        self.log_family_sizes = np.log(index.family_sizes, dtype=np.float32)
        trigrams = index.trigrams
        unit_trigrams = scale_entries(
            trigrams.reference_tokens, trigrams.reference_weights**-0.5, trigrams.token_weights
        )
        name_tokens = hstack([unit_trigrams, profiles], "csr")
        self.fact_index, self.name_index = InvertedIndex(profiles), InvertedIndex(name_tokens)
        self.proposal_index = None
        if head_count > MAX_POSTING_COUNT and not index.is_format_1:
            proposal_count = PROPOSALS_PER_NEIGHBOUR * (neighbour_count + 1)
            self.proposal_index = ProposalIndex(name_tokens, self.offsets, proposal_count, MAX_POSTING_COUNT)

    def compute_similarities(self, queries: QueryTokens, rows: IdArray | slice = ALL_ROWS) -> FloatArray:
        """Return the similarity of each of b `queries` to all reference heads, or to its `rows` [b, n]."""
        group_weights = queries.facts @ self.fact_group_weights
        query_scales = (group_weights.sum(1) + DIVISION_EPSILON) ** -0.5
        facts = scale_entries(queries.facts, 0.5 * query_scales, self.fact_weights)
        # The cosine ignores the relation groups in which the query head has no facts.
        reference_weights = np.matvec(self.group_weights[rows], np.sign(group_weights))
        # Half of each of the facts' cosine, their recall and the names' cosine, and 0.2 of `name_facts`.
        similarities = 1 / np.sqrt(reference_weights + DIVISION_EPSILON) + query_scales[:, None]
        similarities *= self.fact_index.compute_overlaps(facts, rows)
        similarities += self.name_index.compute_overlaps(self._weight_tokens(queries, 0), rows)
        similarities += self.offsets[rows]
        return similarities

    def find_neighbours(self, queries: QueryTokens, excluded_rows: IdArray) -> NearestNeighbours:
        """Return the neighbours of `queries`. `excluded_rows` [b, m] has reference rows to omit, or -1."""
        if self.proposal_index:
            # This approximates the facts' cosine by their recall.
            rows = self.proposal_index.propose_rows(self._weight_tokens(queries, 1))
            similarities = self.compute_similarities(queries, rows)
        else:
            rows, similarities = np.arange(len(self.offsets))[None], self.compute_similarities(queries)
        similarities[(rows == excluded_rows.T[..., None]).any(0)] = EXCLUDED_SCORE
        columns = select_top_columns(similarities, self.neighbour_count)
        rows, similarities = (
            np.take_along_axis(rows, columns, 1),
            np.take_along_axis(similarities, columns, 1),
        )
        vote_logits = VOTE_INVERSE_TEMPERATURE * similarities - 0.5 * self.log_family_sizes[rows]
        profiles = self.profiles[rows.ravel()]
        features = self._describe_pairs(queries, rows, profiles, similarities.clip(min=-1))
        return NearestNeighbours(
            rows, profiles, similarities, apply_softmax(vote_logits) * (similarities > -1), features
        )

    def _weight_tokens(self, queries: QueryTokens, recall_weight: float) -> csr_array:
        """Return `queries` for `name_index`. Its overlap includes the facts' recall times `recall_weight`."""
        trigram_scales = 0.5 * self.index.trigrams.sum_weights(queries.trigrams) ** -0.5
        trigrams = scale_entries(queries.trigrams, trigram_scales, np.ones(queries.trigrams.shape[1]))
        name_facts, facts = (
            scale_entries(tokens, weight / (tokens @ self.fact_weights + offset), self.fact_weights)
            for tokens, weight, offset in (
                (queries.name_facts, 0.2, 3),
                (queries.facts, recall_weight, DIVISION_EPSILON),
            )
        )
        return hstack([trigrams, name_facts + facts], "csr")

    def _describe_pairs(
        self, queries: QueryTokens, rows: IdArray, profiles: csr_array, similarities: FloatArray
    ) -> FloatArray:
        """Return the features of each of `queries` with its neighbours `rows`, which have `profiles`."""
        trigrams, words = self.index.trigrams, self.index.words
        weights_and_counts = np.column_stack([self.fact_group_weights, np.ones_like(self.fact_weights)])
        overlaps = compute_pair_overlaps(queries.facts, profiles, weights_and_counts)
        shared_weights, shared_counts = overlaps[..., :-1], overlaps[..., -1]
        shared_trigrams, shared_words = (
            compute_pair_overlaps(tokens, names.reference_tokens[rows.ravel()], names.token_weights)
            for tokens, names in ((queries.trigrams, trigrams), (queries.words, words))
        )
        query_group_weights = queries.facts @ self.fact_group_weights
        neighbour_weights, neighbour_counts = (
            self.group_weights.take(rows, 0),
            self.group_counts.take(rows, 0),
        )
        overlap = np.einsum("bng->bn", shared_weights)
        # "Recall" is the shared fraction of the query head's weight, and "precision" of the neighbour's.
        fact_recall = overlap / (query_group_weights.sum(1, keepdims=True) + DIVISION_EPSILON)
        fact_precision = overlap / (np.matvec(neighbour_weights, query_group_weights > 0) + DIVISION_EPSILON)
        trigram_recall = shared_trigrams / trigrams.sum_weights(queries.trigrams)[:, None]
        trigram_precision = shared_trigrams / trigrams.reference_weights[rows]
        # Stored weights depend on the order of these features.
        return stack_features(
            {
                "similarity": similarities,
                "similarity_minus_best": similarities - similarities.max(1, keepdims=True, initial=-1),
                "fact_cosine": np.sqrt(fact_recall * fact_precision),
                "name_cosine": np.sqrt(trigram_recall * trigram_precision),
                "name_fact_recall": compute_pair_overlaps(queries.name_facts, profiles, self.fact_weights)
                / (queries.name_facts @ self.fact_weights + 3)[:, None],
                "log_shared_fact_count": np.log(1 + shared_counts),
                "log_query_only_fact_count": np.log(1 + queries.facts.sum(1)[:, None] - shared_counts),
                "log_neighbour_only_fact_count": np.log(
                    1 + np.einsum("bng->bn", neighbour_counts) - shared_counts
                ),
                "fact_recall": fact_recall,
                "log_family_size": self.log_family_sizes[rows] / 2,
                "trigram_recall": trigram_recall,
                "word_recall": shared_words / words.sum_weights(queries.words)[:, None],
                "trigram_precision": trigram_precision,
                "word_precision": shared_words / words.reference_weights[rows],
                "group_fact_recalls": shared_weights / (query_group_weights[:, None] + DIVISION_EPSILON),
                "group_fact_precisions": shared_weights / (neighbour_weights + DIVISION_EPSILON),
                "log_neighbour_fact_counts": np.log(1 + neighbour_counts),
            }
        )
