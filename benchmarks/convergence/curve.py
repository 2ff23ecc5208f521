"""Record a training's validation MRR against its time, which excludes the validations."""

from collections.abc import Callable
from time import perf_counter

import torch
from torch import Tensor

from benchmarks.baselines import IdScoringModel
from models.core.graph import Graph
from models.core.model import Model


class ConvergenceCurve:
    """`points` has the elapsed seconds and the MRR, for each epoch that ended before `timeout`."""

    def __init__(self, compute_mrr: Callable[[Model], float], timeout: float) -> None:
        self.compute_mrr, self.timeout = compute_mrr, timeout
        self.points: list[tuple[float, float]] = []
        self.reset_clock()

    def reset_clock(self) -> None:
        self.start_time = perf_counter()

    def record_epoch(self, model: Model) -> bool:
        """Validate `model`, and return whether training must stop."""
        if (seconds := perf_counter() - self.start_time) > self.timeout:
            return True
        self.points.append((seconds, self.compute_mrr(model)))
        self.start_time = perf_counter() - seconds
        return False

    @property
    def best_mrr(self) -> float:
        return max((mrr for _, mrr in self.points), default=0)

    def find_seconds(self, target_mrr: float) -> float:
        """Return the seconds until the MRR first reached `target_mrr`, or infinity."""
        return next((seconds for seconds, mrr in self.points if mrr >= target_mrr), float("inf"))


class ComplExScorer(IdScoringModel):
    """Scores with a peer's weights: complex vectors of the seen `heads` and `tails`, and of `directions`."""

    def __init__(self, graph: Graph, heads: Tensor, directions: Tensor, tails: Tensor) -> None:
        super().__init__(graph)
        self.heads, self.directions, self.tails = heads, directions, torch.view_as_real(tails).flatten(1)

    def score_candidates(self, anchors: Tensor, directions: Tensor, candidates: Tensor) -> Tensor:
        queries = self.heads[anchors] * self.directions[directions]
        return torch.view_as_real(queries).flatten(1) @ self.tails[candidates].T
