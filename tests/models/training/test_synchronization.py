"""No training step reads a tensor's values on the host, which would wait for a GPU."""

import pytest
from torch.overrides import TorchFunctionMode

from models.training.objectives.bordes import BordesObjective
from models.training.optimizer import ScheduledOptimizer
from tests.models.graphs import build_model

HOST_READS = {
    "__bool__",
    "__float__",
    "__index__",
    "__int__",
    "cpu",
    "item",
    "nonzero",
    "numpy",
    "tolist",
    "unique",
}


class HostReadRecorder(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.events = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in HOST_READS:
            self.events.append(function.__name__)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("model_name", "recipe"),
    [
        ("transe", None),
        ("transe", "bordes"),
        ("transe", "zhang"),
        ("gru", None),
        ("hybrid", "zhang"),
        ("precedent", None),
    ],
)
def test_epoch_reads_no_tensor_between_its_steps(monkeypatch, model_name, recipe):
    model, recorder = build_model(model_name, recipe, dim=4).train(), HostReadRecorder()
    objective, train_batch = model.build_objective(model.graph.facts[:0]), BordesObjective.train_batch
    # The optimiser reads only its counters, which stay on the CPU.
    monkeypatch.setattr(ScheduledOptimizer, "apply_gradients", lambda _: recorder.events.append("step"))
    monkeypatch.setattr(
        BordesObjective,
        "train_batch",
        lambda *arguments: recorder.events.append("step") or train_batch(*arguments),
    )
    with recorder:
        objective.run_epoch()
    step_count, first_step = recorder.events.count("step"), recorder.events.index("step")
    assert step_count > 10 and recorder.events[-1] != "step"
    assert recorder.events[first_step : first_step + step_count] == ["step"] * step_count
