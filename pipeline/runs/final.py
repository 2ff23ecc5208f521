"""The inputs of a final run: a graph of every split, and the epoch count that validation selected."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from models.core.settings import GradientSettings, ModelSettings
from pipeline.datasets import SPLIT_NAMES, Dataset
from pipeline.errors import InputError
from pipeline.storage import paths
from pipeline.storage.manifests import read_manifest


def merge_splits(dataset: Dataset) -> Dataset:
    """Return `dataset` with every true triple in `train`, and an empty `valid`.

    `given` and `test` repeat rows of `train`, since they determine the input and the output relations.
    """
    entities, held_out_triples = dataset.tables["entities"], dataset.concat_triples("valid", "test")
    is_answer = entities["name"].isin(held_out_triples["tail"])
    is_answer |= entities["name"].isin(held_out_triples["head"]) & (not dataset.bipartite)
    tables = {
        "train": dataset.concat_triples(*SPLIT_NAMES, "given").drop_duplicates(),
        "valid": held_out_triples[:0],
        "test": held_out_triples,
        "entities": entities.assign(
            candidate=entities["candidate"] | is_answer & (entities["side"] != "head")
        ),
    }
    return replace(dataset, tables=dataset.tables | tables)


def can_select_epoch(settings: ModelSettings) -> bool:
    """Return whether `settings` validate before the last epoch. If not, training always keeps that epoch."""
    return isinstance(settings, GradientSettings) and 0 < settings.validate_every < settings.epochs


def read_validated_epoch(final_directory: Path, expected_manifest: dict[str, Any]) -> int | None:
    """Return the best epoch of the run NAME beside the `final_directory` NAME-final, or None.

    That run must have the values of `expected_manifest`, so that validation would select the same epoch.
    """
    directory = final_directory.resolve()
    if directory.name.endswith(paths.FINAL_SUFFIX):
        with suppress(InputError, KeyError):
            manifest = read_manifest(
                directory.parent / directory.name.removesuffix(paths.FINAL_SUFFIX), "run"
            )
            if not manifest.get("final") and all(
                manifest[key] == value for key, value in expected_manifest.items()
            ):
                return int(manifest["best_checkpoint"]["epoch"])
    return None
