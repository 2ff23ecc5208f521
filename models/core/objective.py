"""The interface between a model's loss and the training loop."""

import numpy as np
import torch
from torch import nn


class Objective(nn.Module):
    """Train a model for one epoch at a time.

    A checkpoint holds the `state_dict` of the model and of its objective. So whatever an epoch passes to the
    next must be a parameter, a buffer or a submodule, such as a `ScheduledOptimizer`. Random state is not
    stored: each epoch draws from `rng` and from torch's global generators, which `seed_epoch` resets.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rng = np.random.default_rng(0)

    def seed_epoch(self, seed: int, epoch: int) -> None:
        """Reset `rng` and torch's generators to a state that depends only on `seed` and `epoch`."""
        self.rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(self.rng.integers(2**63))

    def run_epoch(self) -> float:
        """Update the model's weights for one epoch, and return the mean loss."""
        raise NotImplementedError
