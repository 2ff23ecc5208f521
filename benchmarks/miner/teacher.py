"""Fine-tune a pretrained encoder as a teacher, and distil its spans of unlabelled text into a network."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.miner.network import SpanNetwork, TokenBatch
from benchmarks.miner.training import UNLABELLED_FOLD, FitSettings, SpanTrainer, TrainingData
from extract.mining.span_model import IndexArray, ScoredSpans

MAX_WORDPIECE_COUNT = 512
SORTED_BATCH_COUNT = 40
LABELLED_FRACTION = 0.5  # of the unlabelled windows of side effects. The teacher reads all indications.
TEACHER_SETTINGS = FitSettings(64, 0.2, 0.6, 3, 10, 4e-3, 2e-4)
STUDENT_SETTINGS = FitSettings(64, 0.1, 0.3, 4, 24, 5e-3)
STUDENT_REFINEMENT_SETTINGS = FitSettings(64, 0.1, 0.15, 1, 12, 7e-4)


class TeacherSpans(NamedTuple):
    """The `spans` that a teacher finds in the unlabelled windows of `window_mask`."""

    window_mask: np.ndarray
    spans: ScoredSpans


class PretrainedEncoder(nn.Module):
    """Encodes each window with a transformer, and represents a token by the mean of its wordpieces."""

    def __init__(self, model_name: str, tokens: list[str], width: int, device: str) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        self.transformer = AutoModel.from_pretrained(
            model_name, dtype=torch.float32, attention_probs_dropout_prob=0.0
        )
        # These are frozen to save time, as attention dropout is omitted.
        nn.ModuleList([self.transformer.embeddings, self.transformer.encoder.layer[0]]).requires_grad_(False)
        self.projection = nn.Linear(self.transformer.config.hidden_size, width)
        tokenizer = AutoTokenizer.from_pretrained(model_name)
        distinct_tokens = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
        wordpieces = tokenizer(
            list(distinct_tokens),
            add_special_tokens=False,
            padding="max_length",
            truncation=True,
            max_length=8,
        )
        self.wordpiece_ids = torch.tensor(wordpieces["input_ids"], device=device)
        self.token_codes = torch.tensor([distinct_tokens[token] for token in tokens], device=device)
        self.start_id = tokenizer.cls_token_id

    def forward(self, batch: TokenBatch) -> Tensor:
        wordpiece_ids = self.wordpiece_ids[self.token_codes[batch.token_indices]]
        token_indices, offsets = wordpiece_ids.nonzero().T
        rows = batch.window_ids[token_indices]
        columns = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows) + 1
        columns = columns.clamp(max=MAX_WORDPIECE_COUNT - 1)
        input_ids = rows.new_zeros(int(batch.window_ids[-1]) + 1, int(columns.max()) + 1)
        input_ids[:, 0] = self.start_id
        input_ids[rows, columns] = wordpiece_ids[token_indices, offsets]
        with torch.autocast(rows.device.type, torch.bfloat16, enabled=rows.is_cuda):
            states = self.transformer(input_ids, attention_mask=input_ids > 0).last_hidden_state
        vectors = self.projection(states[rows, columns].float())
        vector_sums = vectors.new_zeros(len(wordpiece_ids), vectors.shape[1]).index_add(
            0, token_indices, vectors
        )
        return vector_sums / wordpiece_ids.count_nonzero(1).clamp(min=1)[:, None]


class LengthSortedTrainer(SpanTrainer):
    """Batches windows of similar length together, since a transformer pads them to the longest."""

    def iterate_batches(self, windows: IndexArray, window_count: int) -> Iterator[TokenBatch]:
        lengths, chunk_size = np.diff(self.data.window_starts), SORTED_BATCH_COUNT * window_count
        for chunk in np.split(windows, range(chunk_size, len(windows), chunk_size)):
            batches = np.split(chunk[lengths[chunk].argsort()], range(window_count, len(chunk), window_count))
            for index in torch.randperm(len(batches)).tolist():
                yield from super().iterate_batches(batches[index], window_count)


def predict_with_teacher(
    data: TrainingData, model_name: str, held_out_folds: Collection[int], device: str
) -> TeacherSpans:
    """Fine-tune the encoder `model_name` outside `held_out_folds`, and apply it to unlabelled windows."""
    torch.manual_seed(0)
    trainer = LengthSortedTrainer(data, device)
    encoder = PretrainedEncoder(model_name, data.tokens, TEACHER_SETTINGS.width, device)
    is_training = trainer.select_annotated_windows(held_out_folds)
    teacher = trainer.fit_network(is_training, data.annotations, TEACHER_SETTINGS, encoder)
    is_sampled = torch.rand(len(is_training)).numpy() < LABELLED_FRACTION
    window_mask = (data.window_folds == UNLABELLED_FOLD) & (is_sampled | (data.window_repeats > 1))
    return TeacherSpans(window_mask, trainer.predict_spans(teacher, window_mask))


def distil_teacher(
    trainer: SpanTrainer, network: SpanNetwork, teacher_spans: TeacherSpans, held_out_folds: Collection[int]
) -> SpanNetwork:
    """Continue training `network` on the annotations, and on the mean of its spans and `teacher_spans`."""
    torch.manual_seed(0)
    annotations, is_annotated = trainer.data.annotations, trainer.select_annotated_windows(held_out_folds)
    mean_spans = average_spans(teacher_spans.spans, trainer.predict_spans(network, teacher_spans.window_mask))
    spans = concatenate_spans(annotations, mean_spans)
    network = trainer.fit_network(
        is_annotated | teacher_spans.window_mask, spans, STUDENT_SETTINGS, None, network.state_dict()
    )
    return trainer.fit_network(
        is_annotated, annotations, STUDENT_REFINEMENT_SETTINGS, None, network.state_dict()
    )


def concatenate_spans(*span_sets: ScoredSpans) -> ScoredSpans:
    return ScoredSpans(*map(np.concatenate, zip(*span_sets, strict=True)))


def average_spans(*predictions: ScoredSpans) -> ScoredSpans:
    """Return each span of `predictions` with its mean probability. A prediction that lacks it counts as 0."""
    all_bounds, probabilities = concatenate_spans(*predictions)
    bounds, indices = np.unique(all_bounds, return_inverse=True, axis=0)
    return ScoredSpans(bounds, (np.bincount(indices, probabilities) / len(predictions)).astype(np.float32))
