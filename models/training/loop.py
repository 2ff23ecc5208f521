"""The training loop, with periodic validation, early stopping and restoration of the best weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from models.core.errors import ModelError
from models.core.graph import Graph
from models.core.model import Model
from models.core.objective import Objective
from models.core.settings import GradientSettings, ModelSettings
from models.evaluation.classification import LabelledTriples
from models.training.validation import Validator, build_validator


@dataclass(frozen=True)
class EpochRecord:
    epoch: int
    loss: float | None
    validation: float | None


@dataclass(frozen=True)
class TrainingState:
    """All that the next epoch depends on. `tensors` has the model, its objective and the best weights."""

    curve: list[EpochRecord]
    tensors: dict[str, Tensor]


@dataclass(frozen=True)
class TrainedModel:
    model: Model
    curve: list[EpochRecord]
    best_record: EpochRecord  # the epoch whose weights `model` has
    validator: Validator


def train_model(
    model_type: type[Model],
    graph: Graph,
    valid_split: LabelledTriples,
    settings: ModelSettings,
    device: str | torch.device = "cpu",
    initialize_weights: Callable[[Model], None] = lambda _: None,
    on_epoch: Callable[[TrainingState], None] = lambda _: None,
    stop_epoch: int | None = None,
    initial_state: TrainingState | None = None,
) -> TrainedModel:
    """Build a `model_type` on `graph`, pass it to `initialize_weights`, and train it.

    `on_epoch` receives the state after each epoch, which the next epoch overwrites. A copy of it is a valid
    `initial_state`. `stop_epoch` ends training early, and leaves the learning-rate schedule unchanged.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        model = model_type.select_class(graph)(graph, settings.resolve_defaults(graph)).to(device)
        initialize_weights(model)
        settings, validator = model.settings, build_validator(graph, valid_split)
        objective = model.build_objective(valid_split.negatives)
        if objective is None:
            record = EpochRecord(
                0, None, validator.compute_metric(model) if len(valid_split.positives) else None
            )
            return TrainedModel(model.eval(), [record], record, validator)

        if not (isinstance(objective, Objective) and isinstance(settings, GradientSettings)):
            raise TypeError(
                "build_objective must return an Objective, and Settings must subclass GradientSettings"
            )
        validation_epochs = _list_validation_epochs(model, settings) if len(valid_split.positives) else set()
        best_weights = {name: weight.clone() for name, weight in model.state_dict().items()}
        state = TrainingState([], _collect_tensors(model, objective, best_weights))
        if initial_state:
            _restore_state(state, initial_state)
        curve = state.curve
        while len(curve) < (stop_epoch or settings.epochs) and not _has_plateaued(curve, settings):
            epoch = len(curve) + 1
            model.train()
            objective.seed_epoch(settings.seed, epoch)
            loss = objective.run_epoch()
            if not math.isfinite(loss) or not all(weight.sum().isfinite() for weight in model.parameters()):
                raise ModelError(
                    f"The loss became NaN or infinite in epoch {epoch}. "
                    f"Lower learning_rate, which is {settings.learning_rate:g}."
                )
            metric = validator.compute_metric(model) if epoch in validation_epochs else None
            curve.append(EpochRecord(epoch, loss, metric))
            if metric is not None and _list_best_records(curve)[-1].epoch == epoch:
                for name, weight in model.state_dict().items():
                    best_weights[name].copy_(weight)
            on_epoch(state)
        if best_records := _list_best_records(curve):
            model.load_state_dict(best_weights)
        return TrainedModel(model.eval(), curve, (best_records or curve)[-1], validator)


def _list_validation_epochs(model: Model, settings: GradientSettings) -> set[int]:
    interval, epoch_count = settings.validate_every, settings.epochs
    epochs = {*range(interval, epoch_count, interval), epoch_count} if interval else set()
    return {epoch for epoch in epochs if epoch >= model.validation_start * epoch_count}


def _list_best_records(curve: list[EpochRecord]) -> list[EpochRecord]:
    """Return the records of `curve` that have its highest validation metric, in order."""
    best_metric = max((record.validation for record in curve if record.validation is not None), default=-1)
    return [record for record in curve if record.validation == best_metric]


def _has_plateaued(curve: list[EpochRecord], settings: GradientSettings) -> bool:
    """Return whether the last epoch of `curve` was validated `settings.patience` epochs after the best."""
    if not curve or curve[-1].validation is None:
        return False
    return curve[-1].epoch - _list_best_records(curve)[0].epoch >= settings.patience


def _collect_tensors(
    model: Model, objective: Objective, best_weights: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Return the tensors of a `TrainingState`. A weight that `model` and `objective` share occurs once."""
    tensors = nn.ModuleDict({"objective": objective, "model": model}).state_dict(keep_vars=True)
    unique_items = {id(tensor): (name, tensor.detach()) for name, tensor in tensors.items()}
    return dict(unique_items.values()) | {f"best.{name}": weight for name, weight in best_weights.items()}


def _restore_state(state: TrainingState, initial_state: TrainingState) -> None:
    """Copy `initial_state` into the curve and the tensors of `state`."""
    expected_shapes, actual_shapes = (
        {name: tensor.shape for name, tensor in tensors.items()}
        for tensors in (state.tensors, initial_state.tensors)
    )
    if expected_shapes != actual_shapes:
        raise ModelError("The checkpoint's tensors do not match the model. Train without --resume.")
    state.curve.extend(initial_state.curve)
    for name, tensor in state.tensors.items():
        tensor.copy_(initial_state.tensors[name])
