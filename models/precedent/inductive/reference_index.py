"""Index the training heads of an inductive graph by their tokens and their answers."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from models.core.arrays import IdArray, find_indices
from models.core.graph import Graph
from models.core.sparse import build_binary_matrix
from models.precedent.inductive.tokenizers import extract_word_prefixes, tokenize_tails
from models.precedent.inductive.views import TokenEntries, ViewEncoder

# The k heads of one family that share a token have the total weight k ** (1 - FAMILY_DISCOUNT).
FAMILY_DISCOUNT = 0.7
MIN_NAME_SIMILARITY = 0.25
TIE_BREAKING_SCALE = 1e-3
MAX_REGRESSION_HEAD_COUNT = 1500  # the covariance matrix is square


class ReferenceIndex:
    """An answer is a tail that the target relation has in training. A reference head is a training head.

    A group is a set of alternative answers, such as the grades of one excipient.
    """

    def __init__(self, graph: Graph, query_facts: IdArray) -> None:
        """Index only the tokens that `query_facts` [n, 3] have, which must include all later queries."""
        assert graph.target_relation_id is not None
        self.graph, self.target_relation_id = graph, graph.target_relation_id
        self.encoder, head_count = ViewEncoder(graph), graph.seen_head_count
        self.answers = graph.list_answers(self.target_relation_id)
        self.head_answers = self.encode_answers(graph.facts, head_count)
        tail_groups = self.answers if graph.tail_group_ids is None else graph.tail_group_ids[self.answers]
        groups, self.answer_groups = np.unique(tail_groups, return_inverse=True)
        self.group_memberships = build_binary_matrix(
            np.arange(len(self.answers)), self.answer_groups, (len(self.answers), len(groups))
        )
        _, self.family_ids, family_sizes = np.unique(
            graph.family_ids, return_inverse=True, return_counts=True
        )
        self.family_sizes = family_sizes[self.family_ids].astype(np.float32)
        self.family_memberships = build_binary_matrix(
            np.arange(head_count), self.family_ids, (head_count, head_count)
        )
        is_labeler_fact = (np.array(graph.relations) == "labeler")[graph.facts[:, 1]]
        self.labeler_counts = np.bincount(graph.facts[is_labeler_fact, 0], minlength=head_count)

        query_fields = self.encoder.encode_fields(query_facts, int(query_facts[:, 0].max(initial=0)) + 1)
        self.view_hashes = [np.unique(view.hashes) for view in self.encoder.encode_views(query_fields)]
        self.view_offsets = np.cumsum([0, *map(len, self.view_hashes)])
        self.token_views = np.repeat(np.arange(len(self.view_hashes)), np.diff(self.view_offsets))
        self.field_token_count = self.view_offsets[len(self.encoder.fields)]
        tokens = self.encode_tokens(graph.facts, head_count)
        self.field_tokens = tokens[:, : self.field_token_count]
        self.search_weights = self.encoder.search_weights[self.token_views[: self.field_token_count]]
        # A fixed jitter breaks ties between similarities identically in every batch.
        self.jitter = np.random.default_rng(0).random(head_count, np.float32) * TIE_BREAKING_SCALE
        # A fixed sample that prefers the heads of small families.
        sort_keys = np.random.default_rng(0).random(head_count) * self.family_sizes
        self.regression_heads = np.argsort(sort_keys)[:MAX_REGRESSION_HEAD_COUNT]
        self.regression_tokens = tokens[self.regression_heads]
        self.token_heads = self._discount_families(tokens).T.tocsr()
        self.answer_similarities = self._compare_answer_names()

    def encode_answers(self, facts: IdArray, row_count: int) -> csr_array:
        """Return the binary matrix [row_count, answers] of the target relation in `facts`."""
        columns = find_indices(self.answers, facts[:, 2])
        is_answer = (facts[:, 1] == self.target_relation_id) & (columns >= 0)
        return build_binary_matrix(facts[is_answer, 0], columns[is_answer], (row_count, len(self.answers)))

    def encode_tokens(self, facts: IdArray, row_count: int) -> csr_array:
        """Return the matrix [row_count, indexed tokens] of `facts`."""
        fields = self.encoder.encode_fields(facts, row_count)
        # Removing the tokens that are not indexed first keeps the product views small.
        fields = {
            name: self._select_indexed(view, index) for index, (name, view) in enumerate(fields.items())
        }
        rows, columns, weights = [], [], []
        for view_index, view in enumerate(self.encoder.encode_views(fields)):
            token_indices = find_indices(self.view_hashes[view_index], view.hashes)
            rows.append(view.rows[token_indices >= 0])
            columns.append(token_indices[token_indices >= 0] + self.view_offsets[view_index])
            weights.append(view.weights[token_indices >= 0])
        return csr_array(
            (np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))),
            shape=(row_count, self.view_offsets[-1]),
        )

    def _select_indexed(self, view: TokenEntries, view_index: int) -> TokenEntries:
        is_indexed = find_indices(self.view_hashes[view_index], view.hashes) >= 0
        return TokenEntries(view.rows[is_indexed], view.hashes[is_indexed], view.weights[is_indexed])

    def _discount_families(self, tokens: csr_array) -> csr_array:
        family_counts = (self.family_memberships.T @ tokens.sign()).power(-FAMILY_DISCOUNT)
        return tokens * (self.family_memberships @ family_counts)

    def _compare_answer_names(self) -> csr_array:
        """Return the cosine similarity of the names of distinct answers, such as grades of a substance."""
        words = tokenize_tails(self.graph.tails, self.answers, extract_word_prefixes)
        words = words @ diags_array(np.log1p(len(self.answers) / words.sum(0)) ** 0.5)
        words = diags_array((words * words).sum(1) ** -0.5) @ words
        similarities = csr_array(words @ words.T, dtype=np.float32)
        similarities.setdiag(0)
        return similarities * (similarities > MIN_NAME_SIMILARITY)
