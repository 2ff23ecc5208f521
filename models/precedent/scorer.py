"""The network that scores shortlisted facts. It has no per-head or per-fact weights to overfit."""

from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import Any

from models.precedent.fact_index import FactIndex
from models.precedent.features import CandidateFeatures, count_features
from models.precedent.layers import (
    apply_linear,
    apply_relu,
    apply_sigmoid,
    apply_softmax,
    list_linear_shapes,
    select_rows,
)
from models.precedent.rules import scale_log_fraction

ATTENTION_COUNT = 8  # the number of softmax attention heads, and of sigmoid gates


def list_scorer_layers(index: FactIndex, dim: int) -> dict[str, tuple[int, int]]:
    """Return the input size and the output size of each linear layer."""
    head_size, neighbour_size, candidate_size = count_features(index)
    return {
        "neighbour_layer": (neighbour_size, dim // 2 + 1),
        "neighbour_context_layer": (head_size, dim // 2 + 1),
        "attention_layer": (dim // 2 + 1, 2 * ATTENTION_COUNT),
        "candidate_layer": (candidate_size + 3 * ATTENTION_COUNT, dim),
        "candidate_context_layer": (head_size + ATTENTION_COUNT, dim),
        "pooling_layer": (dim, dim),
        "hidden_layer": (dim, dim),
        "output_layer": (dim, 1),
    }


def list_scorer_shapes(index: FactIndex, dim: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array that a run stores."""
    shapes = list_linear_shapes("scorer", list_scorer_layers(index, dim))
    return shapes | {"scorer.direction_embeddings.weight": (index.base_direction_count, dim)}


def compute_candidate_logits(
    weights: Mapping[str, Any], features: CandidateFeatures[Any], backend: ModuleType
) -> Any:
    """Return the log-odds [b, k] of each shortlisted fact. `backend` is the module `numpy` or `torch`."""
    apply_layer = partial(apply_linear, weights, "scorer")
    pairs = (
        apply_layer("neighbour_layer", features.neighbours)
        + apply_layer("neighbour_context_layer", features.heads)[:, None]
    )
    pair_logits = 3 * apply_layer("attention_layer", apply_relu(pairs))
    attention, gates = (
        apply_softmax(pair_logits[..., :ATTENTION_COUNT]),
        apply_sigmoid(pair_logits[..., ATTENTION_COUNT:]),
    )
    has_fact = backend.asarray(features.neighbour_has_fact, dtype=backend.float32)
    fractions, gated_counts = has_fact @ attention, has_fact @ gates
    candidates = backend.concatenate(
        [
            features.candidates,
            fractions,
            scale_log_fraction(fractions, backend),
            backend.log(1 + gated_counts),
        ],
        axis=2,
    )
    context = backend.concatenate([features.heads, backend.log1p(gates.sum(1))], axis=1)
    hidden = apply_relu(
        apply_layer("candidate_layer", candidates)
        + apply_layer("candidate_context_layer", context)[:, None]
        + select_rows(weights["scorer.direction_embeddings.weight"], features.direction_rows)
    )
    corrections = apply_relu(
        apply_layer("hidden_layer", hidden) + apply_layer("pooling_layer", hidden.mean(1))[:, None]
    )
    return features.candidates[..., 0] + apply_layer("output_layer", hidden + corrections)[..., 0]
