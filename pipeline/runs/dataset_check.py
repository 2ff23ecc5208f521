"""Check that a dataset matches a run's training and validation data."""

import hashlib

import numpy as np

from models.training.validation import build_validator
from pipeline.datasets import TRIPLE_COLUMNS, Dataset
from pipeline.datasets.encoding import EncodedDataset
from pipeline.errors import InputError
from pipeline.runs.store import Run

SPLIT_TABLES = {
    "validation split": ("valid", "valid_false"),
    "test split": ("test", "test_false"),
    "set of given facts": ("given",),
}
# Tie-breaking varies between machines. A different split changes the metric by about 0.01.
VALIDATION_TOLERANCE = 5e-4


def compute_split_digests(dataset: Dataset) -> dict[str, str]:
    """Return a digest of each held-out table of `dataset` that is independent of row order and encoding."""
    return {
        name: hashlib.sha256(
            dataset.concat_triples(name)
            .sort_values(TRIPLE_COLUMNS)
            .to_csv(index=False, lineterminator="\n")
            .encode()
        ).hexdigest()
        for names in SPLIT_TABLES.values()
        for name in names
    }


def find_dataset_mismatch(run: Run, dataset: Dataset, encoded_dataset: EncodedDataset) -> str | None:
    """Return the name of the part of `dataset` that differs from the dataset of `run`, or None.

    Raise an `InputError` if `run` is final, since no part of a dataset is held out from it.
    """
    if run.is_final:
        raise InputError(
            f"{run.directory} is a final run: it was trained on the validation and test splits too, so it "
            "cannot be evaluated. Evaluate a run that was trained without --final."
        )
    graph, run_graph = encoded_dataset.graph, run.graph
    if (
        graph.heads[: graph.seen_head_count] != run_graph.heads
        or graph.tails[: graph.seen_tail_count] != run_graph.tails
        or (graph.relations, graph.candidate_count) != (run_graph.relations, run_graph.candidate_count)
    ):
        return "vocabulary"
    if not np.array_equal(graph.facts, run_graph.facts):
        return "training split"
    if "split_digests" not in run.manifest:
        return None if _reproduces_validation_metric(run, encoded_dataset) else "validation split"
    digests = compute_split_digests(dataset)
    stored_digests = digests | run.manifest["split_digests"]  # `tune` stores none of the test split
    for description, names in SPLIT_TABLES.items():
        if any(digests[name] != stored_digests[name] for name in names):
            return description
    return None


def _reproduces_validation_metric(run: Run, encoded_dataset: EncodedDataset) -> bool:
    """Identify the validation split of a format 1 `run`, which stores only the metric measured on it."""
    stored_metric, validation_triples = (
        run.manifest["best_checkpoint"]["validation"],
        encoded_dataset.splits["valid"],
    )
    if stored_metric is None:  # the run was never validated, so validation cannot leak
        return True
    if not len(validation_triples.positives):
        return False
    metric = build_validator(encoded_dataset.graph, validation_triples).compute_metric(
        run.load_model(encoded_dataset.graph)
    )
    return bool(abs(metric - stored_metric) <= VALIDATION_TOLERANCE)
