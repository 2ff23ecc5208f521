"""The network that scores shortlisted answers, on torch tensors in training and otherwise on numpy arrays."""

from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import Any

from models.core.graph import Graph
from models.precedent.inductive.calibration import TERM_COUNT
from models.precedent.inductive.features import LOGIT_SCALE, MIN_FRACTION, NetworkInput, count_input_features
from models.precedent.inductive.reference_index import MAX_REGRESSION_HEAD_COUNT
from models.precedent.layers import apply_linear, apply_relu, apply_sigmoid, list_linear_shapes

MEMBER_COUNT = 2  # networks in the ensemble
ATTENTION_COUNT = 4
MAX_ATTENTION_LOGIT = 12.0


def list_layer_sizes(graph: Graph, dim: int) -> dict[str, tuple[int, int]]:
    """Return the input size and the output size of each linear layer."""
    query_size, subset_size, neighbour_size, candidate_size = count_input_features(graph)
    query_size += subset_size
    hidden_size, pair_size = dim // 3 + 1, dim // 8 + 1
    return {
        "gate": (query_size, candidate_size),
        "candidate": (candidate_size, hidden_size),
        "candidate_context": (query_size, hidden_size),
        "compatibility": (hidden_size, ATTENTION_COUNT),
        "neighbour": (neighbour_size, pair_size),
        "neighbour_context": (query_size, pair_size),
        "attention": (pair_size, ATTENTION_COUNT),
        "vote": (2 * ATTENTION_COUNT, hidden_size),
        "vote_context": (ATTENTION_COUNT, hidden_size),
        "bottleneck": (hidden_size, hidden_size // 2 + 1),
        "output": (hidden_size // 2 + 1, 1),
        "skip": (hidden_size, 1),
        "group_gate": (hidden_size, 1),
    }


def list_weight_shapes(graph: Graph, dim: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array that a run stores."""
    head_count = min(graph.seen_head_count, MAX_REGRESSION_HEAD_COUNT)
    shapes: dict[str, tuple[int, ...]] = {
        "precision_matrix": (head_count, head_count),
        "calibration": (count_input_features(graph)[1], TERM_COUNT),
    }
    for member in range(MEMBER_COUNT):
        shapes |= list_linear_shapes(f"layers.{member}", list_layer_sizes(graph, dim))
    return shapes


def compute_ensemble_logits(
    weights: Mapping[str, Any], features: NetworkInput[Any], backend: ModuleType
) -> Any:
    """Return the mean of `compute_shortlist_logits` over the members of the ensemble."""
    return (
        sum(compute_shortlist_logits(weights, features, backend, member) for member in range(MEMBER_COUNT))
        / MEMBER_COUNT
    )


def compute_shortlist_logits(
    weights: Mapping[str, Any], features: NetworkInput[Any], backend: ModuleType, member: int
) -> Any:
    """Return the uncalibrated log-odds [b, k] of each shortlisted answer.

    `backend` is the module `numpy` or `torch`. `member` is the index of a network in the ensemble.
    """

    apply_layer = partial(apply_linear, weights, f"layers.{member}")

    def compute_logit(fractions: Any) -> Any:
        return backend.log((fractions + MIN_FRACTION) / (1 + MIN_FRACTION - fractions))

    queries = backend.concatenate([features.queries, features.subsets], axis=1)[:, None]
    prior_logits, grade_fractions = LOGIT_SCALE * features.candidates[..., :1], features.candidates[..., 1:2]
    has_answer = backend.asarray(features.neighbour_has_answer, dtype=backend.float32)
    # The support of each view scales the features of that view.
    candidates = apply_layer("candidate", features.candidates * (1 + apply_layer("gate", queries)))
    candidates = candidates + apply_layer("candidate_context", queries)

    # A neighbour's weight depends on its similarity, and on how well its answers suit the query.
    pairs = apply_layer("neighbour", features.neighbours) + apply_layer("neighbour_context", queries)
    compatibilities = has_answer.mT @ apply_layer("compatibility", apply_relu(candidates))
    attention_logits = 3 * apply_layer("attention", apply_relu(pairs)) + compatibilities / 4
    attention = backend.exp(attention_logits.clip(max=MAX_ATTENTION_LOGIT))  # [b, n, ATTENTION_COUNT]
    totals = attention.sum(1)[:, None]
    votes = (has_answer @ attention + apply_sigmoid(prior_logits)) / (totals + 1)
    vote_logits = compute_logit(votes) - prior_logits
    vote_features = backend.concatenate([votes, vote_logits], axis=2)

    hidden = apply_relu(
        candidates
        + apply_layer("vote", vote_features)
        + apply_layer("vote_context", backend.log1p(totals) / 3)
    )
    corrections = apply_layer("output", apply_relu(apply_layer("bottleneck", hidden)))
    logits = prior_logits + corrections + apply_layer("skip", hidden)

    # Interpolate towards the group's total probability, divided among its answers by `grade_fractions`.
    is_same_group = backend.asarray(
        features.groups[..., None] == features.groups[:, None], dtype=backend.float32
    )
    pooled_logits = compute_logit((grade_fractions * (is_same_group @ apply_sigmoid(logits))).clip(max=1))
    return (logits + apply_sigmoid(apply_layer("group_gate", hidden)) * (pooled_logits - logits))[..., 0]
