from copy import deepcopy
from functools import partial

import pytest
import torch

from models.core.settings import GradientSettings
from models.training import optimizer
from models.training.optimizer import ScheduledOptimizer

STEP_COUNT = 5
REFERENCE_CLASSES = {
    "adamw": torch.optim.AdamW,
    "adagrad": torch.optim.Adagrad,
    "nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
}


@pytest.fixture(params=[True, False], ids=["fused", "unfused"])
def has_fused_kernels(request, monkeypatch):
    def raise_unsupported(*arguments, **options):
        raise NotImplementedError

    for kernel_name in () if request.param else ("_fused_adamw_", "_fused_adagrad_", "_fused_sgd_"):
        monkeypatch.setattr(torch, kernel_name, raise_unsupported)
    optimizer.supports_fused_update.cache_clear()
    yield request.param
    optimizer.supports_fused_update.cache_clear()


@pytest.mark.parametrize("optimizer_name", REFERENCE_CLASSES)
def test_steps_match_torch_optimizer_class(optimizer_name, has_fused_kernels):
    layers = torch.nn.ModuleList(torch.nn.Linear(3, 2) for _ in range(2))
    reference_layers = deepcopy(layers)
    settings = GradientSettings(optimizer=optimizer_name, epochs=1, learning_rate=0.1, weight_decay=0.2)
    scheduled_optimizer = ScheduledOptimizer(layers, settings, STEP_COUNT)
    reference_optimizer = REFERENCE_CLASSES[optimizer_name](
        reference_layers.parameters(), 0.1, weight_decay=0.2
    )
    for step, inputs in enumerate(torch.randn(STEP_COUNT, 3)):
        for module in (layers, reference_layers):
            module[step % 2](inputs).square().sum().backward()  # the other layer has no gradient
        if optimizer_name == "adamw":
            reference_optimizer.param_groups[0]["lr"] = 0.1 * (1 - (step + 0.5) / STEP_COUNT) / 0.9
        scheduled_optimizer.apply_gradients()
        reference_optimizer.step()
        reference_optimizer.zero_grad()
    assert scheduled_optimizer.is_fused == has_fused_kernels
    torch.testing.assert_close(layers.state_dict(), reference_layers.state_dict())


def test_plateau_schedule_is_restored_from_state_dict():
    layer, settings = torch.nn.Linear(1, 1), GradientSettings(optimizer="nesterov")
    first_optimizer, second_optimizer = (ScheduledOptimizer(layer, settings, 1) for _ in range(2))
    for loss in (2.0, 1.0, 1.0):
        first_optimizer.record_epoch_loss(loss)
    second_optimizer.load_state_dict(first_optimizer.state_dict())
    second_optimizer.record_epoch_loss(0.999)
    assert second_optimizer.plateau_factor == 0.25
