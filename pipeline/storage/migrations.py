"""Map the stored keys of earlier formats to their current names."""

from collections.abc import Mapping
from typing import Any

_CHARACTER_MODEL_WEIGHTS = {
    "E": "ngram_embeddings",
    "W": "input_weights",
    "U": "recurrent_weights",
    "W_out": "output_weights",
    "c": "output_bias",
    "E_l": "direction_embeddings",
    "E_t": "tail_embeddings",
}
# By kind of document. A dotted key, such as the name of a weight, is migrated one component at a time.
RENAMED_KEYS: dict[str, dict[str, str]] = {
    "dataset": {"made": "provenance"},
    "gru_weights": _CHARACTER_MODEL_WEIGHTS,
    "hybrid_weights": _CHARACTER_MODEL_WEIGHTS | {"E_h": "head_embeddings", "W_hy": "projection"},
    "ntn_weights": {"W": "linear_weights", "b": "biases", "u": "output_weights"},
    "precedent_weights": {
        "judge": "scorer",
        "pair": "neighbour_layer",
        "pair_context": "neighbour_context_layer",
        "ballots": "attention_layer",
        "fact": "candidate_layer",
        "fact_context": "candidate_context_layer",
        "relation": "direction_embeddings",
        "rivals": "pooling_layer",
        "hidden": "hidden_layer",
        "out": "output_layer",
    },
    "run": {"kept": "best_checkpoint"},
    "vocabulary": {
        "told": "given_relation_ids",
        "own_relations": "base_relation_count",
        "candidates": "candidate_count",
    },
    "download_record": {"edition": "version", "day": "download_date"},
}
# By model: the settings that earlier formats lack, with the values that describe their weights.
ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "ntn": {"affix_length": 0, "entity_vectors": False, "frozen_weight": 0.0}
}


def migrate_keys(kind: str, document: Mapping[str, Any]) -> dict[str, Any]:
    """Return `document`, of any format, with the top-level keys of the newest format."""
    renamed_keys = RENAMED_KEYS.get(kind, {})
    return {
        ".".join(renamed_keys.get(component, component) for component in key.split(".")): value
        for key, value in document.items()
    }
