"""Cross-entropy over all answers, with one row of scores for each distinct (anchor, direction) pair."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from models.core.arrays import FloatArray, IdArray
from models.core.graph import Graph
from models.core.model import Model
from models.core.objective import Objective
from models.core.settings import SoftmaxSettings
from models.training.batches import SoftmaxBatch, SoftmaxBatcher
from models.training.optimizer import ScheduledOptimizer


def supports_bfloat16(device: torch.device) -> bool:
    """Return whether `device` computes bfloat16 natively. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class SoftmaxObjective(Objective):
    def __init__(
        self,
        model: Model,
        settings: SoftmaxSettings,
        compute_hints: Callable[[Graph], tuple[IdArray, FloatArray]],
    ) -> None:
        """`compute_hints` returns soft targets for a bipartite graph: triples and their weights."""
        super().__init__()
        self.model, self.settings, graph = model, settings, model.graph
        queries = graph.build_queries(graph.facts)
        fact_count, weights = len(queries), np.ones(len(queries), np.float32)
        if settings.hints and graph.bipartite:
            hint_triples, hint_weights = compute_hints(graph)
            queries = np.concatenate([queries, hint_triples])
            weights = np.concatenate([weights, settings.hints * hint_weights])
        self.batcher = SoftmaxBatcher(model, settings, queries, weights, fact_count)
        self.total_weight = float(weights.sum())
        # Scales a batch's summed loss to an estimate of the loss per training triple.
        self.loss_scale = len(self.batcher.rows) / (self.batcher.batch_size * len(graph.facts))
        self.optimizer = ScheduledOptimizer(model, settings, self.batcher.batch_count)
        self.use_bfloat16 = settings.bfloat16 and supports_bfloat16(model.device)

    def run_epoch(self) -> float:
        batches, losses = self.batcher.sample_batches(), []
        anchor_batches = self.model.encode_anchor_batches([batch.anchors for batch in batches])
        for batch in batches:
            with torch.autocast(self.model.device.type, torch.bfloat16, self.use_bfloat16):
                scores, penalty = self._score_batch(batch, next(anchor_batches))
            log_probabilities = scores.log_softmax(1).flatten()
            target_cells = batch.targets[:, 0] * len(batch.candidates) + batch.targets[:, 1]
            loss = -log_probabilities.index_select(0, target_cells).float() @ batch.weights
            (self.loss_scale * (loss if penalty is None else loss + penalty)).backward()
            self.optimizer.apply_gradients()
            losses.append(loss.detach())
        return self.optimizer.record_epoch_loss(float(torch.stack(losses).sum()) / self.total_weight)

    def _score_batch(self, batch: SoftmaxBatch, anchors: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the scores [rows, candidates] of `batch` from its encoded `anchors`, and its penalty."""
        model, (anchor_indices, directions) = self.model, batch.rows.T
        candidates = model.encode_candidates(batch.candidates)
        scores = model.score_candidates(anchors.index_select(0, anchor_indices), directions, candidates)
        # A sampled negative represents `tails_per_negative` tails, and an answer only itself.
        if (tails_per_negative := model.graph.seen_tail_count / self.settings.negatives) > 1:
            corrections = torch.full((len(candidates),), math.log(tails_per_negative), device=model.device)
            scores = scores + corrections.index_fill_(0, batch.targets[:, 1], 0)
        return scores, model.compute_penalty(anchors, candidates, batch.facts)
