"""Retrieve a shortlist of answers for each query, and compute their features from the reference heads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import BoolArray, FloatArray, IdArray, select_top_columns
from models.core.graph import Graph
from models.core.sparse import list_entries, select_entries
from models.precedent.inductive.neighbours import FieldNeighbourSearch
from models.precedent.inductive.reference_index import ReferenceIndex
from models.precedent.inductive.regression import predict_fractions
from models.precedent.inductive.views import (
    ACTIVE_BACKOFF_VIEWS,
    EVIDENCE_VIEWS,
    FORM_BACKOFF_VIEWS,
    PRIMARY_RELATIONS,
    select_views,
)
from models.precedent.overlap import match_shortlists
from models.precedent.settings import PrecedentSettings

BACKOFF_PRIOR_COUNT = 2.0
MIN_FRACTION = 2e-3
LOGIT_SCALE = 3.0
GRADE_PRIOR_COUNT = 0.5
UNANIMITY_VIEW = ACTIVE_BACKOFF_VIEWS[-1]
MIN_UNANIMOUS_FAMILY_COUNT = 3
RETRIEVAL_EXPONENT = -1.25  # below -1, so that a specific view outweighs a general one
RETRIEVAL_PRIOR_WEIGHT = 0.1


class NetworkInput[Array](NamedTuple):
    """The features of b queries, each with n neighbours and a shortlist of k answers."""

    queries: Array  # [b, query features]
    subsets: Array  # [b, subset features]: which relations are given
    neighbours: Array  # [b, n, neighbour features]
    candidates: Array  # [b, k, candidate features]. The first three are selected by index
    neighbour_has_answer: Array  # [b, k, n]
    groups: Array  # [b, k]: the group of each answer


class ViewCounts(NamedTuple):
    """Weighted counts of the reference heads that match each of b queries in each of v views."""

    retrieval_scores: FloatArray  # [b, answers]
    shortlist: IdArray  # [b, k]: indices into `ReferenceIndex.answers`
    token_counts: IdArray  # [b, v]: the query's tokens
    supports: FloatArray  # [b, v, 1]: all matching heads
    answer_counts: FloatArray  # [b, v, k]: the matching heads that have the answer
    group_counts: FloatArray  # [b, v, k]: the matching heads that have any answer of its group


def count_input_features(graph: Graph) -> tuple[int, int, int, int]:
    """Return the number of query features, subset features, neighbour features and candidate features."""
    fields, views = select_views(graph)
    candidate_feature_count = 2 * len(views) + 7 * len(views.keys() & EVIDENCE_VIEWS) + 16
    subset_feature_count = 1 + graph.base_relation_count + 2 ** len(PRIMARY_RELATIONS)
    return len(views) + len(fields) + 2, subset_feature_count, len(fields) + 4, candidate_feature_count


@dataclass
class ViewFeatureExtractor:
    """Computes features from the reference heads for which `is_visible` is true."""

    index: ReferenceIndex
    precision_matrix: FloatArray
    is_visible: BoolArray
    counted_tokens: IdArray  # sorted. A query may have only these tokens
    settings: PrecedentSettings

    def __post_init__(self) -> None:
        all_answers, head_weights = self.index.head_answers, self.is_visible / self.index.family_sizes
        self.head_answers = select_entries(all_answers, self.is_visible[list_entries(all_answers)[0]])
        head_groups = (self.head_answers @ self.index.group_memberships).sign()
        answer_counts, total_count = head_weights @ self.head_answers, head_weights.sum() + 1
        group_counts = (head_weights @ head_groups)[self.index.answer_groups]
        self.global_fractions = answer_counts / total_count
        self.global_group_fractions = group_counts / total_count
        # The probability of each answer, given that a head has an answer of its group.
        prior_counts = GRADE_PRIOR_COUNT / np.bincount(self.index.answer_groups)[self.index.answer_groups]
        self.grade_fractions = (answer_counts + prior_counts) / (group_counts + GRADE_PRIOR_COUNT)
        # A frequent token has most of the heads, so it is counted once and not for each block of queries.
        token_heads = self.index.token_heads[self.counted_tokens]
        self.token_supports = token_heads @ self.is_visible
        self.token_answers, self.token_groups = token_heads @ self.head_answers, token_heads @ head_groups
        self.neighbour_search = FieldNeighbourSearch(self.index, self.is_visible, self.settings.neighbours)

    def compute_features(self, query_tokens: csr_array) -> tuple[NetworkInput[np.ndarray], ViewCounts]:
        """Return the features of each row of `query_tokens`, and the counts that hold its shortlist."""
        index, counts = self.index, self._count_matches(query_tokens)
        global_fractions = self.global_fractions[counts.shortlist]
        grade_fractions = self.grade_fractions[counts.shortlist]
        form_fractions, active_fractions = self._back_off_fractions(
            counts.answer_counts, counts.supports, global_fractions
        )
        form_group_fractions, active_group_fractions = self._back_off_fractions(
            counts.group_counts, counts.supports, self.global_group_fractions[counts.shortlist]
        )
        view_fractions = (counts.answer_counts + form_fractions[:, None]) / (counts.supports + 1)
        regression_fractions = np.take_along_axis(
            predict_fractions(index, self.precision_matrix, self.is_visible, query_tokens),
            counts.shortlist,
            1,
        )
        active_logits, form_logits = map(compute_scaled_logits, (active_fractions, form_fractions))
        form_grade_logits = compute_scaled_logits(grade_fractions * form_group_fractions)
        active_grade_logits = compute_scaled_logits(grade_fractions * active_group_fractions)
        # Stored weights depend on the order of the features.
        candidate_features = {
            "active_logit": active_logits,
            "grade_fraction": grade_fractions,
            "is_unanimous": self._find_unanimous_answers(query_tokens, counts),
            "form_grade_logit": form_grade_logits - form_logits,
            "active_grade_logit": LOGIT_SCALE * (active_grade_logits - active_logits),
            "form_group_fraction": form_group_fractions,
            "active_group_fraction": active_group_fractions,
            "form_logit": form_logits,
            "global_logit": compute_scaled_logits(global_fractions),
            "active_fraction": active_fractions,
            "form_fraction": form_fractions,
            "regression_logit": compute_scaled_logits(regression_fractions.clip(0.02, 0.98)) - active_logits,
            "regression_fraction": 2 * (regression_fractions - form_fractions),
            "similar_form_fraction": self._sum_similar_answers(form_fractions, counts.shortlist),
            "similar_active_fraction": self._sum_similar_answers(active_fractions, counts.shortlist),
            "similar_max_fraction": self._sum_similar_answers(view_fractions.max(1), counts.shortlist),
            "view_logits": (compute_scaled_logits(view_fractions) - form_logits[:, None]).mT,
            "view_fractions": 2 * (view_fractions - form_fractions[:, None]).mT,
            **self._describe_evidence(counts, grade_fractions),
        }
        query_features = {
            "log_supports": np.log1p(counts.supports[..., 0]) / 2,
            "log_token_counts": np.log1p(counts.token_counts[:, : len(index.encoder.fields)]),
            "form_answer_count": form_fractions.sum(1) / 10,
            "active_answer_count": active_fractions.sum(1) / 10,
        }
        neighbours, neighbour_features = self.neighbour_search.find_neighbours(query_tokens)
        features = NetworkInput(
            np.column_stack(list(query_features.values())).astype(np.float32),
            self._describe_subsets(counts),
            neighbour_features,
            np.ascontiguousarray(np.dstack(list(candidate_features.values())), np.float32),
            match_shortlists(self.head_answers[neighbours.ravel()], counts.shortlist),
            index.answer_groups[counts.shortlist],
        )
        return features, counts

    def _count_matches(self, query_tokens: csr_array) -> ViewCounts:
        index, (rows, tokens) = self.index, list_entries(query_tokens)
        query_count, view_count = query_tokens.shape[0], len(index.encoder.views)
        view_rows = rows * view_count + index.token_views[tokens]
        # Multiplies one row for each entry of `query_tokens`, and sums the rows of each query and view.
        view_sums = csr_array(
            (query_tokens.data, (view_rows, np.arange(len(tokens)))),
            shape=(query_count * view_count, len(tokens)),
        )
        distinct_tokens, token_indices = np.unique(tokens, return_inverse=True)
        token_rows = np.searchsorted(self.counted_tokens, distinct_tokens)
        supports = view_sums @ self.token_supports[token_rows[token_indices]]
        token_answers = self.token_answers[token_rows].toarray()
        retrieval_weights = query_tokens.data * (supports[view_rows] + 1) ** RETRIEVAL_EXPONENT
        retrieval_tokens = csr_array(
            (retrieval_weights, token_indices, query_tokens.indptr), shape=(query_count, len(distinct_tokens))
        )
        retrieval_scores = retrieval_tokens @ token_answers + RETRIEVAL_PRIOR_WEIGHT * self.global_fractions
        shortlist = select_top_columns(retrieval_scores, self.settings.shortlist)
        answer_counts = view_sums @ token_answers[token_indices[:, None], shortlist[rows]]
        token_groups = self.token_groups[token_rows].toarray()
        group_counts = view_sums @ token_groups[token_indices[:, None], index.answer_groups[shortlist][rows]]
        return ViewCounts(
            retrieval_scores,
            shortlist,
            np.diff(view_sums.indptr).reshape(query_count, view_count),
            supports.reshape(query_count, view_count, 1),
            answer_counts.reshape(query_count, view_count, -1),
            group_counts.reshape(query_count, view_count, -1),
        )

    def _describe_subsets(self, counts: ViewCounts) -> FloatArray:
        """Return a constant, a flag for each relation, and the one-hot subset of `PRIMARY_RELATIONS`."""
        graph, field_relations = self.index.graph, list(self.index.encoder.relation_ids.values())
        relation_memberships = np.eye(graph.base_relation_count)[field_relations]
        is_given = counts.token_counts[:, : len(field_relations)] @ relation_memberships > 0
        is_primary = np.equal.outer(graph.relations[: graph.base_relation_count], PRIMARY_RELATIONS)
        subset_indices = is_given @ is_primary @ 2 ** np.arange(len(PRIMARY_RELATIONS))
        columns = [np.ones(len(is_given)), is_given / 2, np.eye(2 ** len(PRIMARY_RELATIONS))[subset_indices]]
        return np.column_stack(columns).astype(np.float32)

    def _find_unanimous_answers(self, query_tokens: csr_array, counts: ViewCounts) -> BoolArray:
        """Return [b, k]: whether all matches in `UNANIMITY_VIEW` have the answer, in enough families."""
        index = self.index
        if UNANIMITY_VIEW not in index.encoder.views:
            return np.zeros(counts.shortlist.shape, bool)
        view_index = index.encoder.views.index(UNANIMITY_VIEW)
        token_slice = slice(*index.view_offsets[view_index : view_index + 2])
        matches = query_tokens[:, token_slice] @ index.token_heads[token_slice] * self.is_visible
        family_counts = (matches @ index.family_memberships).count_nonzero(axis=1)
        is_unanimous = np.isclose(counts.answer_counts[:, view_index], counts.supports[:, view_index])
        return is_unanimous & (family_counts >= MIN_UNANIMOUS_FAMILY_COUNT)[:, None]

    def _describe_evidence(self, counts: ViewCounts, grade_fractions: FloatArray) -> dict[str, FloatArray]:
        """Return features [b, k, views] of the unsmoothed `counts` in `EVIDENCE_VIEWS`."""
        is_selected = [view in EVIDENCE_VIEWS for view in self.index.encoder.views]
        positive_counts, group_counts, supports = (
            values[:, is_selected].mT
            for values in (counts.answer_counts, counts.group_counts, counts.supports)
        )
        negative_counts = (supports - positive_counts).clip(min=0)
        expected_counts = grade_fractions[..., None] * group_counts
        return {
            "log_positive_counts": np.log1p(positive_counts),
            "log_negative_counts": np.log1p(negative_counts) / 2,
            "raw_fractions": positive_counts / (supports + 0.1),
            "unanimity": np.log1p(positive_counts) * np.exp(-3 * negative_counts.clip(max=4)),
            "has_positive": np.sign(positive_counts),
            "other_grade_fractions": 2 * (group_counts - positive_counts) / (supports + 0.5),
            "grade_residuals": 3 * (positive_counts - expected_counts) / (group_counts + 1),
        }

    def _back_off_fractions(
        self, counts: FloatArray, supports: FloatArray, fractions: FloatArray
    ) -> Iterator[FloatArray]:
        """Yield `fractions` [b, k] updated with `counts` in the form views, and then in the active views."""
        views = self.index.encoder.views
        for backoff_views in (FORM_BACKOFF_VIEWS, ACTIVE_BACKOFF_VIEWS):
            for view_index in (views.index(view) for view in backoff_views if view in views):
                smoothed_counts = counts[:, view_index] + BACKOFF_PRIOR_COUNT * fractions
                fractions = smoothed_counts / (supports[:, view_index] + BACKOFF_PRIOR_COUNT)
            yield fractions

    def _sum_similar_answers(self, fractions: FloatArray, shortlist: IdArray) -> FloatArray:
        """Return for each answer of `shortlist` the sum of `fractions` over answers with similar names."""
        all_fractions = np.zeros((len(shortlist), len(self.index.answers)), np.float32)
        np.put_along_axis(all_fractions, shortlist, fractions, 1)
        return np.take_along_axis(all_fractions @ self.index.answer_similarities, shortlist, 1)


def compute_scaled_logits(fractions: FloatArray) -> FloatArray:
    return np.log((fractions + MIN_FRACTION) / (1 + MIN_FRACTION - fractions.clip(max=1))) / LOGIT_SCALE
