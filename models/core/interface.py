"""Check that a class from another package implements `Model`. Each failure is a `ModelError`."""

import torch
from torch import Tensor

from models.core.errors import ModelError
from models.core.graph import Graph
from models.core.model import Model
from models.core.settings import ModelSettings

UNSEEN_NAME = "an unseen entity"


def check_model_class(model_type: object) -> type[Model]:
    """Return `model_type` if it is a subclass of `Model` with the required methods and attributes."""
    if not (isinstance(model_type, type) and issubclass(model_type, Model)):
        raise ModelError(f"{model_type!r} is not a subclass of models.core.model.Model.")
    if not (isinstance(model_type.Settings, type) and issubclass(model_type.Settings, ModelSettings)):
        raise ModelError("Settings is not a subclass of models.core.settings.ModelSettings.")
    is_dot_product = not model_type.overrides_method("score_candidates")
    is_required = {
        "encode_anchors": True,
        "encode_candidates": True,
        "build_query_vectors": is_dot_product,
        "score_pairs": not (is_dot_product or model_type.overrides_method("build_query_vectors")),
        "find_nearest_heads": model_type.uses_given_facts,
        "load_word_vectors": "word_vectors" in model_type.Settings.model_fields,
    }
    for method_name in filter(is_required.get, is_required):
        if not model_type.overrides_method(method_name):
            raise ModelError(f"{model_type.__name__} does not implement {method_name}.")
    return model_type


@torch.no_grad()
def check_model_instance(model: Model) -> None:
    """Check that the weights of `model` can be stored, and score seen and unseen entities."""
    graph = model.graph.add_unseen_entities([UNSEEN_NAME], [UNSEEN_NAME])
    model_copy = copy_model(model, graph).eval()
    heads, tails = (torch.tensor([0, 0, len(names) - 1]) for names in (graph.heads, graph.tails))
    anchors, directions = model_copy.encode_anchors(heads), torch.zeros_like(heads)
    scores = model_copy.score_candidates(anchors, directions, model_copy.encode_candidates(tails[1:]))
    _check_scores("score_candidates", scores, [3, 2])
    _check_scores(
        "score_pairs", model_copy.score_pairs(anchors, directions, model_copy.encode_candidates(tails)), [3]
    )


def copy_model(model: Model, graph: Graph) -> Model:
    """Return `model` on the CPU, and on `graph`, which may add unseen entities to its graph."""
    with torch.random.fork_rng(devices=[]):
        model_copy = type(model)(graph, model.settings)
    weights = {name: torch.from_numpy(weight.cpu().numpy()) for name, weight in model.state_dict().items()}
    for name, weight in model_copy.state_dict().items():
        if weight.shape != weights[name].shape:
            raise ModelError(
                f"The shape of {name} depends on unseen entities. "
                "Size it by graph.seen_head_count or graph.seen_tail_count."
            )
    model_copy.load_state_dict(weights)
    return model_copy


def _check_scores(method_name: str, scores: object, expected_shape: list[int]) -> None:
    actual = f"{scores.dtype} {list(scores.shape)}" if isinstance(scores, Tensor) else type(scores).__name__
    if actual != (expected := f"{torch.float32} {expected_shape}"):
        raise ModelError(f"{method_name} returned {actual} instead of {expected}.")
