"""An optimiser with its learning-rate schedule and gradient clipping.

It calls the functional API of `torch.optim`, whose classes would import `torch._dynamo`: that import takes as
long as importing torch.
"""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adagrad import adagrad
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from models.core.settings import GradientSettings

NESTEROV_MOMENTUM = 0.9
WARMUP_FRACTION = 0.1  # the fraction of steps in AdamW's linear warmup
PLATEAU_THRESHOLD = 0.01  # a smaller relative decrease of the epoch loss halves Nesterov's learning rate
MIN_STEPS_PER_EPOCH = 16  # lower bound on the optimizer steps for a small graph
# Each function's constant arguments, and the number of moments that it keeps for each weight.
UPDATE_RULES: dict[str, tuple[dict[str, Any], int]] = {
    "adamw": ({"amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}, 2),
    "adagrad": ({"lr_decay": 0.0, "eps": 1e-10}, 1),
    "nesterov": ({"momentum": NESTEROV_MOMENTUM, "dampening": 0.0, "nesterov": True}, 1),
}


def compute_batch_size(settings: GradientSettings, row_count: int) -> int:
    return min(settings.batch_size, math.ceil(row_count / MIN_STEPS_PER_EPOCH))


@cache
def supports_fused_update(optimizer_name: str, device: torch.device) -> bool:
    """Return whether torch has a fused kernel of `optimizer_name` for `device`, by running one step."""
    weight, moment_count = torch.zeros(1, device=device), UPDATE_RULES[optimizer_name][1]
    state = [[weight.clone()] for _ in range(moment_count)] + [[weight.new_zeros(())]]
    try:
        _update_weights(optimizer_name, [weight], [weight.clone()], state, lr=0, weight_decay=0, fused=True)
    except RuntimeError:
        return False
    return True


class ScheduledOptimizer(nn.Module):
    """The `state_dict` holds the moments and the position in the schedule."""

    completed_steps: Tensor
    plateau_factor: Tensor
    previous_loss: Tensor

    def __init__(self, module: nn.Module, settings: GradientSettings, steps_per_epoch: int) -> None:
        super().__init__()
        self.weights, self.settings = list(module.parameters()), settings
        self.total_steps = steps_per_epoch * settings.epochs
        self.is_fused = supports_fused_update(settings.optimizer, self.weights[0].device)
        moment_count = UPDATE_RULES[settings.optimizer][1]
        # For each weight: its moments, and then its number of updates.
        self.weight_states = [
            [
                *(torch.zeros_like(weight) for _ in range(moment_count)),
                torch.zeros((), device=weight.device if self.is_fused else "cpu"),
            ]
            for weight in self.weights
        ]
        for weight_index, weight_state in enumerate(self.weight_states):
            for state_index, tensor in enumerate(weight_state):
                self.register_buffer(f"state_{weight_index}_{state_index}", tensor)
        # These stay on the CPU, so that reading them does not synchronise with the device.
        self.register_buffer("completed_steps", torch.tensor(0))
        self.register_buffer("plateau_factor", torch.tensor(1.0))
        self.register_buffer("previous_loss", torch.tensor(math.inf, dtype=torch.float64))

    @property
    def step_count(self) -> int:
        return int(self.completed_steps)

    @torch.no_grad()
    def apply_gradients(self) -> None:
        """Update the weights from their accumulated gradients, and reset the gradients."""
        settings, schedule_factor = self.settings, float(self.plateau_factor)
        if settings.optimizer == "adamw":
            progress = (self.step_count + 0.5) / self.total_steps
            schedule_factor = min(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION))
        if settings.clip:
            nn.utils.clip_grad_norm_(self.weights, settings.clip)
        rows = [
            (weight, weight.grad, *weight_state)
            for weight, weight_state in zip(self.weights, self.weight_states, strict=True)
            if weight.grad is not None
        ]
        weights, gradients, *state = map(list, zip(*rows, strict=True))
        _update_weights(
            settings.optimizer,
            weights,
            gradients,
            state,
            lr=settings.learning_rate * schedule_factor,
            weight_decay=settings.weight_decay,
            fused=self.is_fused or None,
        )
        for weight in weights:
            weight.grad = None
        self.completed_steps += 1

    def record_epoch_loss(self, loss: float) -> float:
        """Update the plateau schedule with `loss`, and return `loss`."""
        if self.settings.optimizer == "nesterov" and loss > self.previous_loss * (1 - PLATEAU_THRESHOLD):
            self.plateau_factor /= 2
        self.previous_loss.fill_(loss)
        return loss


def _update_weights(
    optimizer_name: str, weights: list[Tensor], gradients: list[Tensor], state: list[Any], **options: Any
) -> None:
    """Run one step of `optimizer_name`. `state` has a list for each moment, and a list of update counts."""
    options |= UPDATE_RULES[optimizer_name][0] | {"maximize": False}
    if optimizer_name == "adamw":
        adamw(weights, gradients, state[0], state[1], [], state[2], **options)
    elif optimizer_name == "adagrad":
        adagrad(weights, gradients, state[0], state[1], **options)
    else:
        sgd(weights, gradients, state[0], **options)
