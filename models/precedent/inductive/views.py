"""Encode a head's facts as tokens. A view is a criterion of similarity, such as the same labeler and form.

A field tokenises the tails of one relation. A view is the Cartesian product of the tokens of some fields.
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import FloatArray, IdArray, expand_ranges, sort_unique
from models.core.graph import Graph
from models.core.sparse import build_binary_matrix, list_entries
from models.precedent.inductive import tokenizers

type View = tuple[str, ...]


class TokenField(NamedTuple):
    relation: str
    search_weight: float  # its weight in the similarity that selects the nearest heads
    kernel_weight: float  # its variance in the regression, relative to that of the noise
    tokenizer: tokenizers.Tokenizer = tokenizers.extract_name
    is_set: bool = False  # one token represents all of a head's tails


class TokenEntries(NamedTuple):
    """The entries of a sparse matrix of heads by token hashes, sorted by row. Each row has unit norm."""

    rows: IdArray
    hashes: IdArray
    weights: FloatArray


extract_strength_bins = partial(tokenizers.extract_quantity_bins, log_bin_width=0.55)
extract_size_bins = partial(tokenizers.extract_quantity_bins, log_bin_width=0.12)
# Stored weights depend on the order of the fields and of the views.
FIELDS = {
    "route": TokenField("route", 1, 0.15),
    "base_form": TokenField("form", 1.5, 0.25, tokenizers.extract_first_word),
    "form": TokenField("form", 1, 0.45),
    "form_qualifier": TokenField("form", 0.5, 0.5, tokenizers.extract_qualifiers),
    "actives": TokenField("active", 1, 0.08, is_set=True),
    "moiety": TokenField("active", 1.5, 0.04, tokenizers.extract_first_word),
    "salt": TokenField("active", 0.2, 0, tokenizers.extract_qualifiers),
    "stem": TokenField("active", 0.5, 0.02, tokenizers.extract_suffixes),
    "labeler": TokenField("labeler", 0.7, 0),
    "brand": TokenField("labeler", 1, 0.06, tokenizers.extract_first_word),
    "color": TokenField("color", 0.6, 0.2),
    "colors": TokenField("color", 0.3, 0, is_set=True),
    "shape": TokenField("shape", 0.3, 0),
    "strength": TokenField("strength", 0.2, 0),
    "strength_range": TokenField("strength", 0.3, 0, extract_strength_bins),
    "size_range": TokenField("size", 0.3, 0, extract_size_bins),
    "flavor": TokenField("flavor", 0.2, 0.3),
}
DEFAULT_SEARCH_WEIGHT = 0.2
TARGET_SEARCH_WEIGHT = 3.0
# The views of several fields, with their kernel weights. Each field is also a view.
PRODUCT_VIEWS: dict[View, float] = {
    ("base_form", "route"): 0.15,
    ("form", "route"): 0,
    ("moiety", "base_form"): 0.15,
    ("moiety", "form_qualifier"): 0.25,
    ("moiety", "route"): 0,
    ("actives", "form"): 0.5,
    ("stem", "base_form"): 0.1,
    ("salt", "base_form"): 0.03,
    ("labeler", "form"): 0.55,
    ("brand", "base_form"): 0.07,
    ("brand", "moiety", "base_form"): 1.4,
    ("brand", "color"): 0.04,
    ("colors", "base_form"): 0.2,
    ("color", "moiety", "base_form"): 0.15,
    ("shape", "base_form"): 0.2,
    ("shape", "moiety"): 0.12,
    ("strength", "moiety"): 0.17,
    ("size_range", "moiety", "shape"): 0.13,
}
PRIMARY_RELATIONS = ("active", "form", "route")
# From general to specific. The fraction in each view is the prior of the fraction in the next.
FORM_BACKOFF_VIEWS: list[View] = [("route",), ("base_form",), ("base_form", "route"), ("form",)]
ACTIVE_BACKOFF_VIEWS: list[View] = [("moiety", "base_form"), ("actives", "form")]
EVIDENCE_VIEWS: set[View] = {*ACTIVE_BACKOFF_VIEWS, ("moiety",), ("labeler", "form")}


def select_views(graph: Graph) -> tuple[dict[str, TokenField], dict[View, float]]:
    """Return the fields that apply to the relations of `graph`, and the views with their kernel weights."""
    relations = graph.relations[: graph.base_relation_count]
    fields = {name: field for name, field in FIELDS.items() if field.relation in relations}
    for relation_id, relation in enumerate(relations):
        if all(field.relation != relation for field in fields.values()):
            search_weight = (
                TARGET_SEARCH_WEIGHT if relation_id == graph.target_relation_id else DEFAULT_SEARCH_WEIGHT
            )
            fields[f"relation {relation}"] = TokenField(relation, search_weight, 0)
    views: dict[View, float] = {(name,): field.kernel_weight for name, field in fields.items()}
    return fields, views | {
        view: weight for view, weight in PRODUCT_VIEWS.items() if set(view) <= set(fields)
    }


class ViewEncoder:
    def __init__(self, graph: Graph) -> None:
        """Tokenise the tails of the known facts of `graph`."""
        relations, (self.fields, kernel_weights) = graph.relations, select_views(graph)
        self.views, self.kernel_weights = (
            list(kernel_weights),
            np.array([*kernel_weights.values()], np.float32),
        )
        self.search_weights = np.array([field.search_weight for field in self.fields.values()], np.float32)
        self.relation_count = len(relations)
        self.relation_ids = {name: relations.index(field.relation) for name, field in self.fields.items()}
        tails_by_relation = [sort_unique(facts[:, 2]) for facts in self._split_facts(graph.known_facts)]
        self.tails = {name: tails_by_relation[index] for name, index in self.relation_ids.items()}
        self.tail_tokens = {
            name: tokenizers.tokenize_tails(graph.tails, self.tails[name], field.tokenizer)
            for name, field in self.fields.items()
        }
        rng = np.random.default_rng(0)
        self.token_hashes = {
            name: rng.integers(2**63, size=tokens.shape[1]) for name, tokens in self.tail_tokens.items()
        }

    def encode_fields(self, facts: IdArray, row_count: int) -> dict[str, TokenEntries]:
        """Return the tokens of each field for `facts` [n, 3], whose heads are below `row_count`."""
        facts_by_relation = self._split_facts(facts)
        return {
            name: self._encode_field(name, facts_by_relation[relation_id], row_count)
            for name, relation_id in self.relation_ids.items()
        }

    def encode_views(self, fields: dict[str, TokenEntries]) -> list[TokenEntries]:
        """Return the tokens of each view, from the tokens of `fields`."""
        return [reduce(_multiply_tokens, (fields[name] for name in view)) for view in self.views]

    def _split_facts(self, facts: IdArray) -> list[IdArray]:
        return [facts[facts[:, 1] == relation_id] for relation_id in range(self.relation_count)]

    def _encode_field(self, name: str, facts: IdArray, row_count: int) -> TokenEntries:
        rows, _, tails = facts.T
        shape = (row_count, len(self.tails[name]))
        tokens: csr_array = (
            build_binary_matrix(rows, np.searchsorted(self.tails[name], tails), shape)
            @ self.tail_tokens[name]
        )
        rows, columns = list_entries(tokens)
        hashes = self.token_hashes[name][columns]
        if self.fields[name].is_set:
            rows, start_indices = np.unique(rows, return_index=True)
            hashes = np.add.reduceat(hashes, start_indices)
        return TokenEntries(rows, hashes, np.bincount(rows)[rows].astype(np.float32) ** -0.5)


def _multiply_tokens(left: TokenEntries, right: TokenEntries) -> TokenEntries:
    """Return one token for each pair of a `left` and a `right` token in the same row. Hashes wrap around."""
    start_indices, stop_indices = np.searchsorted(right.rows, [left.rows, left.rows + 1])
    left_indices, right_indices = expand_ranges(start_indices, stop_indices - start_indices)
    return TokenEntries(
        left.rows[left_indices],
        left.hashes[left_indices] + right.hashes[right_indices],
        left.weights[left_indices] * right.weights[right_indices],
    )
