"""Train a span network on windows of tokens."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.miner.network import SpanNetwork, SpanTargets, TokenBatch, compute_pair_keys
from extract.mining.span_model import MAX_SPAN_LENGTH, MIN_LOG_ODDS, IndexArray, ScoredSpans

UNLABELLED_FOLD, EXAMPLE_FOLD = -1, -2
PREDICTION_WINDOW_COUNT = 24


@dataclass(frozen=True)
class TrainingData:
    """Concatenated tokens, divided into windows of whole consecutive sentences."""

    feature_names: list[str]
    feature_ids: IndexArray  # (tokens, features per token)
    tokens: list[str]
    sentence_ids: IndexArray  # (tokens,)
    window_starts: IndexArray  # (windows + 1,)
    window_folds: IndexArray  # (windows,): a cross-validation fold, UNLABELLED_FOLD or EXAMPLE_FOLD
    window_repeats: IndexArray  # (windows,): occurrences per epoch
    annotations: ScoredSpans


class FitSettings(NamedTuple):
    width: int
    dropout: float
    spelling_dropout: float
    epoch_count: int
    batch_window_count: int
    learning_rate: float
    encoder_learning_rate: float = 0


SUPERVISED_SETTINGS = FitSettings(64, 0.2, 0.5, 6, 12, 5e-3)
# High dropout stops the network from memorizing names, but also hides the words of their context.
REFINEMENT_SETTINGS = FitSettings(64, 0.1, 0.15, 2, 12, 1.5e-3)


class SpanTrainer:
    def __init__(self, data: TrainingData, device: str) -> None:
        self.data, self.device = data, device
        self.feature_ids = torch.tensor(data.feature_ids, device=device).int()
        self.sentence_ids = torch.tensor(data.sentence_ids, device=device)

    def select_annotated_windows(self, held_out_folds: Collection[int]) -> np.ndarray:
        return ~np.isin(self.data.window_folds, [*held_out_folds, UNLABELLED_FOLD])

    def fit_annotations(self, held_out_folds: Collection[int]) -> SpanNetwork:
        """Train a network on the annotated text outside `held_out_folds`."""
        torch.manual_seed(0)
        is_training, spans = self.select_annotated_windows(held_out_folds), self.data.annotations
        network = self.fit_network(is_training, spans, SUPERVISED_SETTINGS)
        return self.fit_network(is_training, spans, REFINEMENT_SETTINGS, initial_weights=network.state_dict())

    def fit_network(
        self,
        window_mask: np.ndarray,
        spans: ScoredSpans,
        settings: FitSettings,
        encoder: nn.Module | None = None,
        initial_weights: dict[str, Tensor] | None = None,
    ) -> SpanNetwork:
        """Train a network to predict `spans` in the windows that `window_mask` selects."""
        network = SpanNetwork(
            len(self.data.feature_names), settings.width, settings.dropout, settings.spelling_dropout, encoder
        )
        if initial_weights:
            network.load_state_dict(initial_weights)
        network.to(self.device).train()
        parameters = dict(network.named_parameters())
        pretrained_parameters = [parameters.pop(name) for name in list(parameters) if "transformer" in name]
        optimizer = torch.optim.AdamW(
            [{"params": list(parameters.values())}, {"params": pretrained_parameters}],
            weight_decay=0.05,
            fused=True,
        )
        windows = np.flatnonzero(window_mask).repeat(self.data.window_repeats[window_mask])
        epochs = [windows[torch.randperm(len(windows)).numpy()] for _ in range(settings.epoch_count)]
        step_count = -(-len(windows) * settings.epoch_count // settings.batch_window_count)
        learning_rates = [settings.learning_rate, settings.encoder_learning_rate]
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            learning_rates,
            step_count,
            pct_start=0.1,
            anneal_strategy="linear",
            cycle_momentum=False,
        )
        targets = self._build_targets(spans)
        for batch in self.iterate_batches(np.concatenate(epochs), settings.batch_window_count):
            optimizer.zero_grad()
            (network(batch, targets)[2] / len(batch.token_indices)).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
        return network.eval()

    @torch.no_grad()
    def predict_spans(self, network: SpanNetwork, window_mask: np.ndarray) -> ScoredSpans:
        targets = self._build_targets(self.data.annotations)  # they affect only the unused loss
        batches = self.iterate_batches(np.flatnonzero(window_mask), PREDICTION_WINDOW_COUNT)
        bounds, log_odds = map(
            torch.cat, zip(*(network(batch, targets)[:2] for batch in batches), strict=True)
        )
        is_kept = log_odds > MIN_LOG_ODDS
        return ScoredSpans(bounds[is_kept].cpu().numpy(), log_odds[is_kept].sigmoid().cpu().numpy())

    def iterate_batches(self, windows: IndexArray, window_count: int) -> Iterator[TokenBatch]:
        starts = self.data.window_starts
        for batch_windows in np.split(windows, range(window_count, len(windows), window_count)):
            ranges = [np.arange(starts[window], starts[window + 1]) for window in batch_windows]
            token_indices, window_ids = torch.tensor(
                np.stack([np.concatenate(ranges), np.arange(len(ranges)).repeat(list(map(len, ranges)))]),
                device=self.device,
            )
            sentence_keys = self.sentence_ids[token_indices] * window_count + window_ids
            sentence_ids = (sentence_keys.diff(prepend=sentence_keys[:1]) != 0).cumsum(0)
            yield TokenBatch(token_indices, window_ids, sentence_ids, self.feature_ids[token_indices])

    def _build_targets(self, spans: ScoredSpans) -> SpanTargets:
        bounds, probabilities = spans
        token_targets = np.zeros(len(self.data.tokens), np.float32)
        span_targets = np.zeros((len(token_targets), MAX_SPAN_LENGTH, 3), np.float32)
        is_pair = bounds[:, 0] != bounds[:, 2]
        for output_index, (mask, column) in enumerate([(~is_pair, 0), (is_pair, 0), (is_pair, 2)]):
            starts, lengths = bounds[mask, column], bounds[mask, column + 1] - bounds[mask, column]
            np.maximum.at(span_targets, (starts, lengths - 1, output_index), probabilities[mask])
            rows, offsets = np.nonzero(lengths[:, None] > np.arange(MAX_SPAN_LENGTH))
            np.maximum.at(token_targets, starts[rows] + offsets, probabilities[mask][rows])
        pair_keys, order = compute_pair_keys(torch.tensor(bounds[is_pair])).sort()
        tensors = (token_targets, span_targets, pair_keys, torch.tensor(probabilities[is_pair])[order])
        return SpanTargets(*(torch.as_tensor(tensor, device=self.device) for tensor in tensors))
