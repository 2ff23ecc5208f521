"""Score the heads of an inductive graph with trained weights. This module does not import torch."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import FloatArray, IdArray, expand_ranges
from models.core.graph import Graph
from models.core.predictor import Predictor, Removal
from models.core.sparse import build_binary_matrix
from models.precedent.blocks import map_blocks
from models.precedent.inductive.calibration import calibrate_logits
from models.precedent.inductive.features import ViewFeatureExtractor
from models.precedent.inductive.neighbours import EXCLUDED_SIMILARITY, compute_similarities
from models.precedent.inductive.network import compute_ensemble_logits
from models.precedent.inductive.reference_index import ReferenceIndex
from models.precedent.settings import KNOWN_FACT_LOGIT, UNSEEN_FACT_LOGIT, PrecedentSettings

MAX_PREDICTED_LOGIT = 12.0
MAX_UNLISTED_LOGIT = -6.0  # of an answer outside the shortlist
MIN_RETRIEVAL_SCORE = 1e-12  # of an answer that only a removed head has
VOTE_INVERSE_TEMPERATURE = 2.0


class InductivePredictor(Predictor):
    is_calibrated = has_similarities = True
    removable_head_count = 5  # each removal counts again over all training heads

    def __init__(self, graph: Graph, settings: PrecedentSettings, weights: Mapping[str, np.ndarray]) -> None:
        self.graph, self.settings, self.weights = graph, settings, weights
        self.thread_count = 1
        self._sorted_facts = graph.known_facts[np.argsort(graph.known_facts[:, 0], kind="stable")]
        self._is_indexed = np.zeros(len(graph.heads), bool)
        self._indexed_heads: tuple[ViewFeatureExtractor, csr_array] | None = None

    def compute_logits(self, heads: IdArray, relation: int) -> FloatArray:
        """Return the log-odds [heads, seen tails] of each tail of `relation`, given the facts of `heads`."""
        extractor, head_tokens = self._index_heads(heads)
        logits = np.concatenate(
            map_blocks(
                lambda block: self._score_tails(extractor, head_tokens[block], relation),
                heads,
                self.thread_count,
            )
        )
        rows, relations, tails = select_head_facts(self._sorted_facts, heads).T
        is_known = (relations == relation) & (tails < self.graph.seen_tail_count)
        logits[rows[is_known], tails[is_known]] = KNOWN_FACT_LOGIT
        return logits

    def score_queries(self, heads: IdArray, relations: IdArray) -> FloatArray:
        logits = np.empty((len(heads), self.graph.seen_tail_count), np.float32)
        for relation in np.unique(relations).tolist():
            distinct_heads, rows = np.unique(heads[relations == relation], return_inverse=True)
            logits[relations == relation] = self.compute_logits(distinct_heads, relation)[rows]
        return logits

    def score_removals(self, head: int, removals: Sequence[Removal], answers: IdArray) -> FloatArray:
        """Exclude a removed head from the counts, the regression and the neighbours. Names are not inputs."""
        _, directions, tails, removed_heads = np.array(removals).T
        facts = select_head_facts(self._sorted_facts, np.full(len(removals), head))
        facts = facts[(facts[:, 1] != directions[facts[:, 0]]) | (facts[:, 2] != tails[facts[:, 0]])]
        index = ReferenceIndex(self.graph, facts)
        query_tokens = index.encode_tokens(facts, len(removals))
        scores = np.empty((len(removals), len(answers)))
        for removed_head, relation in product(np.unique(removed_heads), np.unique(answers[:, 0])):
            is_row, is_column = removed_heads == removed_head, answers[:, 0] == relation
            logits = self._score_tails(
                self._build_extractor(index, removed_head), query_tokens[is_row], relation
            )
            scores[np.ix_(is_row, is_column)] = logits[:, answers[is_column, 1]]
        return scores

    def compute_similarities(self, heads: IdArray) -> FloatArray:
        extractor, head_tokens = self._index_heads(heads)
        return compute_similarities(extractor.index, head_tokens[heads])

    def _index_heads(self, heads: IdArray) -> tuple[ViewFeatureExtractor, csr_array]:
        """Return an extractor for `heads` and all unseen heads, and their tokens in the rows of their ids."""
        graph = self.graph
        if self._indexed_heads is None or not self._is_indexed[heads].all():
            self._is_indexed[heads] = self._is_indexed[graph.seen_head_count :] = True
            facts = graph.known_facts[self._is_indexed[graph.known_facts[:, 0]]]
            index = ReferenceIndex(graph, facts)
            self._indexed_heads = self._build_extractor(index), index.encode_tokens(facts, len(graph.heads))
        return self._indexed_heads

    def _build_extractor(self, index: ReferenceIndex, removed_head: int = -1) -> ViewFeatureExtractor:
        is_visible = np.arange(self.graph.seen_head_count) != removed_head
        return ViewFeatureExtractor(
            index,
            self.weights["precision_matrix"],
            is_visible,
            np.arange(len(index.token_views)),
            self.settings,
        )

    def _score_tails(
        self, extractor: ViewFeatureExtractor, query_tokens: csr_array, relation: int
    ) -> FloatArray:
        """Return the log-odds [queries, seen tails] of `relation`, from the visible heads of `extractor`."""
        logits = np.full((query_tokens.shape[0], self.graph.seen_tail_count), UNSEEN_FACT_LOGIT, np.float32)
        answers = self.graph.list_answers(relation)
        if relation == self.graph.target_relation_id:
            logits[:, answers] = self._score_answers(extractor, query_tokens)
        else:
            similarities = compute_similarities(extractor.index, query_tokens)
            similarities[:, ~extractor.is_visible] = EXCLUDED_SIMILARITY
            logits[:, answers] = self._vote_on_answers(similarities, relation)
        return logits

    def _score_answers(self, extractor: ViewFeatureExtractor, query_tokens: csr_array) -> FloatArray:
        features, counts = extractor.compute_features(query_tokens)
        shortlist_logits = calibrate_logits(
            self.weights["calibration"], compute_ensemble_logits(self.weights, features, np), features
        ).clip(-MAX_PREDICTED_LOGIT, MAX_PREDICTED_LOGIT)
        # Answers outside the shortlist keep their retrieval order, below all shortlisted answers.
        logits = np.log(counts.retrieval_scores.clip(min=MIN_RETRIEVAL_SCORE))
        logits -= np.take_along_axis(logits, counts.shortlist, 1).min(1, keepdims=True)
        logits += shortlist_logits.min(1, keepdims=True).clip(max=MAX_UNLISTED_LOGIT) - 0.1
        np.put_along_axis(logits, counts.shortlist, shortlist_logits, 1)
        return logits

    def _vote_on_answers(self, similarities: FloatArray, relation: int) -> FloatArray:
        """Return the logit of each answer's fraction among the training heads, weighted by `similarities`."""
        graph = self.graph
        votes = np.exp(VOTE_INVERSE_TEMPERATURE * (similarities - similarities.max(1, keepdims=True)))
        answers, (rows, _, tails) = graph.list_answers(relation), graph.facts[graph.facts[:, 1] == relation].T
        head_answers = build_binary_matrix(
            rows, np.searchsorted(answers, tails), (graph.seen_head_count, len(answers))
        )
        fractions = (votes @ head_answers + head_answers.mean(0) / 2 + 1e-9) / (
            votes.sum(1, keepdims=True) + 1
        )
        return np.log(fractions / (1 - fractions))


def select_head_facts(facts: IdArray, heads: IdArray) -> IdArray:
    """Return those of the sorted `facts` of each of `heads`, with its index in `heads` as the head."""
    start_indices, stop_indices = np.searchsorted(facts[:, 0], [heads, heads + 1])
    rows, fact_indices = expand_ranges(start_indices, stop_indices - start_indices)
    return np.column_stack([rows, facts[fact_indices, 1:]])
