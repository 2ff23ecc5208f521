"""Read and write the fitted weights: a span model and the label scorer's coefficients, in one file."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from extract.mining.span_model import FloatArray, SpanModel

CONDITION_WEIGHTS_PATH = Path(__file__).with_name("conditions.safetensors")


@cache
def load_span_model(path: Path) -> SpanModel:
    with safe_open(path, "numpy") as file:
        weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        feature_names = json.loads(file.metadata()["feature_names"])
    return SpanModel({name: index for index, name in enumerate(feature_names)}, weights)


def save_weights(path: Path, feature_names: Sequence[str], weights: Mapping[str, FloatArray]) -> None:
    """Write `weights` in half precision. `feature_names` name the rows of the embedding."""
    tensors = {name: np.ascontiguousarray(weight, np.float16) for name, weight in weights.items()}
    save_file(tensors, path, {"feature_names": json.dumps(feature_names, separators=(",", ":"))})
