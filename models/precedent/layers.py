"""Network operations that accept torch tensors in training, and numpy arrays in scoring."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def apply_linear(weights: Mapping[str, Any], prefix: str, name: str, inputs: Any) -> Any:
    """Apply the linear layer `prefix.name` of `weights` to the last axis of `inputs`."""
    weight, bias = weights[f"{prefix}.{name}.weight"], weights[f"{prefix}.{name}.bias"]
    matrix = inputs.reshape(-1, weight.shape[1])
    outputs = matrix @ weight.T + bias if isinstance(inputs, np.ndarray) else bias.addmm(matrix, weight.T)
    return outputs.reshape(*inputs.shape[:-1], len(bias))


def apply_relu(values: Any) -> Any:
    return np.maximum(values, 0) if isinstance(values, np.ndarray) else values.relu()


def apply_sigmoid(logits: Any) -> Any:
    return (1 + np.tanh(logits / 2)) / 2 if isinstance(logits, np.ndarray) else logits.sigmoid()


def apply_softmax(logits: Any) -> Any:
    """Return the softmax of `logits` along axis 1."""
    if not isinstance(logits, np.ndarray):
        return logits.softmax(1)
    odds = np.exp(logits - logits.max(1, keepdims=True, initial=-np.inf))
    return odds / odds.sum(1, keepdims=True)


def select_rows(matrix: Any, rows: Any) -> Any:
    """Return `matrix[rows]`. In torch, the gradient of that expression is slower and not deterministic."""
    if isinstance(matrix, np.ndarray):
        return matrix[rows]
    return matrix.index_select(0, rows.flatten()).view(*rows.shape, -1)


def list_linear_shapes(prefix: str, layer_sizes: Mapping[str, tuple[int, int]]) -> dict[str, tuple[int, ...]]:
    """Return the shapes of the weights and biases of `layer_sizes`, each an input and an output size."""
    return {
        f"{prefix}.{name}.{key}": shape
        for name, (input_size, output_size) in layer_sizes.items()
        for key, shape in {"weight": (output_size, input_size), "bias": (output_size,)}.items()
    }
