"""Score the facts of any head with trained weights. This module does not import torch."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import batched

import numpy as np

from models.core.arrays import FloatArray, IdArray, find_indices
from models.core.predictor import Predictor, Removal
from models.core.sparse import list_entries, select_entries
from models.precedent.blocks import HEAD_BLOCK_SIZE, map_blocks
from models.precedent.fact_index import FactIndex
from models.precedent.features import FeatureExtractor, HeadBatch
from models.precedent.neighbours import EXCLUDED_SCORE, NearestNeighbours
from models.precedent.scorer import compute_candidate_logits
from models.precedent.settings import KNOWN_FACT_LOGIT, UNSEEN_FACT_LOGIT, PrecedentSettings

REMOVABLE_HEAD_COUNT = 16
MIN_PREDICTED_LOGIT = UNSEEN_FACT_LOGIT / 3


class FactPredictor(Predictor):
    """A column of its logits is a fact id. The last column is for the facts that training lacks."""

    def __init__(
        self, index: FactIndex, settings: PrecedentSettings, weights: Mapping[str, np.ndarray]
    ) -> None:
        self.index, self.settings, self.weights = index, settings, weights
        self.graph, self.is_calibrated, self.has_similarities = index.graph, index.is_calibrated, True
        self.removable_head_count = REMOVABLE_HEAD_COUNT
        self.reference_added_facts = index.added_facts[index.reference_heads]
        self.added_fact_counts = index.added_facts.sum(0)

    @cached_property
    def extractor(self) -> FeatureExtractor:
        return FeatureExtractor(self.index, self.index.reference_profiles, self.settings)

    def compute_fact_logits(self, heads: IdArray, thread_count: int = 1) -> FloatArray:
        """Return the log-odds [heads, facts + 1] of each fact, given the names and facts of `heads`."""
        extractor = self.extractor  # fitted before the threads start
        logits = np.concatenate(
            map_blocks(
                lambda block: self._score_batch(extractor, self._build_batch(block)), heads, thread_count
            )
        )
        logits[list_entries(self.index.head_facts[heads])] = KNOWN_FACT_LOGIT
        return logits

    def score_queries(self, heads: IdArray, relations: IdArray) -> FloatArray:
        distinct_heads, rows = np.unique(heads, return_inverse=True)
        distinct_relations, relation_rows = np.unique(relations, return_inverse=True)
        columns = self.index.find_facts(distinct_relations[:, None], np.arange(self.graph.seen_tail_count))
        return self.compute_fact_logits(distinct_heads)[rows[:, None], columns[relation_rows]]

    def compute_similarities(self, heads: IdArray) -> FloatArray:
        queries, _ = self.extractor.encode_queries(self._build_batch(heads))
        similarities = np.full((len(heads), self.graph.seen_head_count), EXCLUDED_SCORE)
        similarities[:, self.index.reference_heads] = self.extractor.neighbour_search.compute_similarities(
            queries
        )
        return similarities

    def score_removals(self, head: int, removals: Sequence[Removal], answers: IdArray) -> FloatArray:
        """Exclude a removed head from the neighbours. The statistics over all heads are unchanged."""
        index, blocks = self.index, []
        for block in batched(removals, HEAD_BLOCK_SIZE, strict=False):
            is_name, directions, tails, heads = np.array(block).T
            batch = self._build_batch(np.full(len(block), head))
            rows, fact_ids = list_entries(batch.facts)
            facts = select_entries(batch.facts, fact_ids != index.find_facts(directions, tails)[rows])
            excluded_rows = np.column_stack([batch.excluded_rows, find_indices(index.reference_heads, heads)])
            logits = self._score_batch(
                self.extractor, HeadBatch(batch.heads, facts, is_name == 0, excluded_rows)
            )
            blocks.append(logits[:, index.find_facts(*answers.T)])
        return np.concatenate(blocks)

    def _build_batch(self, heads: IdArray) -> HeadBatch:
        reference_rows = find_indices(self.index.reference_heads, heads)
        return HeadBatch(
            heads, self.index.profiles[heads], np.ones(len(heads), bool), reference_rows[:, None]
        )

    def _score_batch(self, extractor: FeatureExtractor, batch: HeadBatch) -> FloatArray:
        features, scores, neighbours = extractor.retrieve_candidates(batch)
        shortlist_logits = compute_candidate_logits(self.weights, features, np).clip(
            MIN_PREDICTED_LOGIT, KNOWN_FACT_LOGIT - 1
        )
        # Facts outside the shortlist keep their retrieval order, below all shortlisted facts.
        scores -= np.take_along_axis(scores, features.shortlist, 1).min(1, keepdims=True)
        logits = np.maximum(20 * scores, MIN_PREDICTED_LOGIT)
        logits += shortlist_logits.min(1, keepdims=True).clip(max=-5) - 0.1
        np.put_along_axis(logits, features.shortlist, shortlist_logits, 1)
        unseen_logits = np.full((len(logits), 1), UNSEEN_FACT_LOGIT)
        return np.concatenate(
            [logits, self._score_added_facts(neighbours), unseen_logits], 1, dtype=np.float32
        )

    def _score_added_facts(self, neighbours: NearestNeighbours) -> FloatArray:
        """Score the facts of added relations by the vote of `neighbours`, smoothed by frequency."""
        votes = neighbours.sum_votes(self.reference_added_facts)
        fractions = 0.95 * votes + 0.05 * self.added_fact_counts / self.graph.seen_head_count
        return -np.log(1 / fractions.astype(float).clip(1e-9, 1 - 1e-9) - 1)
