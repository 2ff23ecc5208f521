"""Retrieve a shortlist of candidate facts for each query head, and compute their features."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from models.baselines.ease import EaseRegression
from models.core.arrays import BoolArray, FloatArray, IdArray, select_top_columns
from models.core.sparse import build_binary_matrix, list_entries, select_entries
from models.precedent.fact_index import FactIndex
from models.precedent.neighbours import (
    EXCLUDED_SCORE,
    NearestNeighbours,
    NeighbourSearch,
    QueryTokens,
    stack_features,
)
from models.precedent.overlap import match_shortlists
from models.precedent.regression import KernelRegression
from models.precedent.rules import NameRules, compute_fact_rule_features, scale_log_fraction
from models.precedent.settings import PrecedentSettings

NAME_MATCH_THRESHOLD = 0.85  # the fraction of a tail's trigram weight that must occur in the head's name


@dataclass(frozen=True)
class HeadBatch:
    heads: IdArray
    facts: csr_array  # [heads, base facts]: the facts that are visible to the model
    is_name_visible: BoolArray
    # [heads, m]: indices into `FactIndex.reference_heads` that cannot be neighbours, or -1.
    # The first is the head itself, and is -1 if it is unseen.
    excluded_rows: IdArray

    def select_name_tokens(self, head_tokens: csr_array) -> csr_array:
        """Return the rows of `head_tokens` for `heads`, empty unless `is_name_visible`."""
        tokens = head_tokens[self.heads]
        return select_entries(tokens, self.is_name_visible[list_entries(tokens)[0]])


class CandidateFeatures[Array](NamedTuple):
    """The scorer's input for b heads, each with n neighbours and a shortlist of k facts."""

    heads: Array  # [b, head features]
    neighbours: Array  # [b, n, neighbour features]
    candidates: Array  # [b, k, candidate features]
    neighbour_has_fact: Array  # [b, k, n]
    shortlist: Array  # [b, k]: fact ids
    direction_rows: Array  # [b, k]: the index of each fact's direction among those of the base facts


class RetrievalResult(NamedTuple):
    features: CandidateFeatures[np.ndarray]
    scores: FloatArray  # [b, base facts]: the retrieval scores that selected the shortlist
    neighbours: NearestNeighbours


def count_features(index: FactIndex) -> tuple[int, int, int]:
    """Return the number of head features, of neighbour features and of candidate features."""
    group_count = index.group_count
    return group_count + 4, 3 * group_count + 14, 2 * group_count + (18 if index.is_format_1 else 24)


class FeatureExtractor:
    def __init__(self, index: FactIndex, profiles: csr_array, settings: PrecedentSettings) -> None:
        """Fit on the reference heads' `profiles`. Training passes them without the facts to be predicted."""
        self.index, self.profiles, self.settings = index, profiles, settings
        self.neighbour_search = NeighbourSearch(index, profiles, settings.neighbours)
        self.ease_model = EaseRegression(profiles)
        self.name_rules = NameRules(index.head_affixes[index.reference_heads], profiles)
        self.regression = KernelRegression(index, profiles) if index.is_calibrated else None
        self.fact_counts = profiles.sum(0)

    def encode_queries(self, batch: HeadBatch) -> tuple[QueryTokens, FloatArray]:
        """Return the tokens of `batch`, and the fraction [b, base facts] of each tail that is in the name."""
        index = self.index
        trigrams, words = map(batch.select_name_tokens, (index.trigrams.head_tokens, index.words.head_tokens))
        coverage = (index.trigrams.compare_with_tails(trigrams) / index.trigrams.tail_weights).take(
            index.tail_rows, 1
        )
        rows, columns = np.divmod(np.flatnonzero(coverage > NAME_MATCH_THRESHOLD), coverage.shape[1])
        name_facts = build_binary_matrix(rows, columns, coverage.shape)
        facts = batch.facts if self.settings.use_facts else csr_array(batch.facts.shape, dtype=np.float32)
        return QueryTokens(facts, name_facts, trigrams, words), coverage

    def retrieve_candidates(self, batch: HeadBatch) -> RetrievalResult:
        index, (queries, name_scores) = self.index, self.encode_queries(batch)
        neighbours = self.neighbour_search.find_neighbours(queries, batch.excluded_rows)
        votes, ease_scores = (
            neighbours.sum_votes(self.profiles),
            self.ease_model.score_profiles(queries.facts),
        )
        fact_frequencies = self.fact_counts / self.profiles.shape[0]
        # The last column, of zeros, is for the facts that EASE does not cover.
        ease_scores = np.pad(ease_scores, [(0, 0), (0, 1)]).take(self.ease_model.fact_columns, 1)
        scores = (
            0.6 * votes + 0.3 * name_scores * name_scores * name_scores + 0.1 * fact_frequencies + ease_scores
        )
        if self.regression:
            scores = 0.1 * scores + (regression_scores := self.regression.score_profiles(queries.facts))
        scores[list_entries(batch.facts)] = EXCLUDED_SCORE
        shortlist = select_top_columns(scores, self.settings.shortlist).copy()

        def select_shortlist(values: FloatArray) -> FloatArray:
            return np.take_along_axis(values, shortlist, 1)

        tails, ease_scores, trigram_coverage = (
            index.tail_rows[shortlist],
            select_shortlist(ease_scores),
            select_shortlist(name_scores),
        )
        priors = select_shortlist(regression_scores) if self.regression else np.full_like(ease_scores, 0.5)
        group_counts = batch.facts @ index.group_memberships
        shared_words = index.words.compare_with_tails(queries.words, tails)
        same_group_counts = np.take_along_axis(group_counts, index.groups[shortlist], 1)
        # Stored weights depend on the order of the features. The scorer adds its output to the first.
        candidate_features = {
            "regression_logit": -np.log(1 / priors.clip(0.01, 0.99) - 1),
            "regression_probability": priors - 0.5,
            "ease_score": ease_scores,
            "compressed_ease_score": np.arcsinh(50 * ease_scores) / 3,
            "retrieval_score": select_shortlist(scores).clip(min=-1),
            "log_neighbour_vote": scale_log_fraction(select_shortlist(votes)),
            "log_fact_frequency": np.log(1 + self.fact_counts[shortlist]) / 4,
            "is_fact_unobserved": self.fact_counts[shortlist] == 0,
            "log_head_facts_in_group": np.log(1 + same_group_counts),
            "has_no_fact_in_group": same_group_counts == 0,
            "tail_trigrams_in_head_name": trigram_coverage,
            "tail_words_in_head_name": shared_words / index.words.tail_weights[tails],
            "head_trigrams_in_tail_name": trigram_coverage
            * index.trigrams.tail_weights[tails]
            / index.trigrams.sum_weights(queries.trigrams)[:, None],
            "head_words_in_tail_name": shared_words / index.words.sum_weights(queries.words)[:, None],
            **compute_fact_rule_features(
                self.ease_model,
                queries.facts,
                self.ease_model.fact_columns[shortlist],
                index.groups,
                index.group_count,
            ),
        }
        if not index.is_format_1:
            fact_words = (queries.facts @ index.fact_words).sign()
            candidate_features |= {
                "tail_words_in_other_tails": index.words.compare_with_tails(fact_words, tails)
                / index.words.tail_weights[tails],
                **self.name_rules.compute_features(
                    batch.select_name_tokens(index.head_affixes), shortlist, fact_frequencies[shortlist]
                ),
            }
        head_features = {
            "log_fact_counts": np.log1p(group_counts),
            "is_unseen": batch.excluded_rows[:, 0] < 0,
            "has_name": queries.trigrams.sum(1) > 0,
            "has_no_facts": group_counts.sum(1) == 0,
            "best_similarity": neighbours.similarities.max(1, initial=0),
        }
        features = CandidateFeatures(
            np.column_stack(list(head_features.values())),
            neighbours.features,
            stack_features(candidate_features),
            match_shortlists(neighbours.profiles, shortlist),
            shortlist,
            index.direction_rows[shortlist],
        )
        return RetrievalResult(features, scores, neighbours)
