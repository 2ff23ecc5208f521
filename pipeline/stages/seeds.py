"""Train one model with several seeds, into one run that `evaluate` averages over."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from models.core.settings import ModelSettings
from pipeline.config.params import validate_seeds
from pipeline.datasets import Dataset
from pipeline.errors import InputError
from pipeline.runs.seeds import locate_seed_run
from pipeline.stages.train import (
    compute_input_digests,
    open_training_dataset,
    resolve_model_settings,
    train_run,
)
from pipeline.storage.manifests import build_provenance, read_manifest, write_json
from pipeline.storage.outputs import SEEDS_SUFFIX, StagedOutput, replace_directory
from pipeline.storage.staging import remove_directory


@dataclass(frozen=True)
class SeedTrainingResult:
    """`settings` are those of the first seed. `summaries` has one line for each seed."""

    output_directory: Path
    settings: ModelSettings
    summaries: list[str]

    def __str__(self) -> str:
        return "\n".join(self.summaries)


def train_seeds(
    dataset: str | Path | Dataset,
    model: str,
    output_directory: Path,
    seeds: int | list[int],
    recipe: str | None = None,
    settings: Mapping[str, Any] = {},
    device: str = "auto",
    resume: bool = False,
) -> SeedTrainingResult:
    """Call `train_run` for each of `seeds`. A count means consecutive seeds from the setting `seed`.

    Finished runs stay in a hidden directory until the last one ends, so that `resume` can skip them.
    """
    validate_seeds("seeds", seeds)
    model_settings = resolve_model_settings(model, recipe, settings)
    if isinstance(seeds, int):
        seeds = list(range(model_settings.seed, model_settings.seed + seeds))
    elif "seed" in settings and model_settings.seed != seeds[0]:
        raise InputError(f"seed={model_settings.seed} conflicts with seeds={seeds}. Remove one of the two.")
    inputs = build_provenance(compute_input_digests(open_training_dataset(dataset)[0], model_settings))
    inputs |= {"model": model, "recipe": recipe, "settings": model_settings.model_dump(mode="json")}
    with replace_directory(output_directory, "run") as staged_output:
        pending_directory, summaries = staged_output.directory.parent.with_suffix(SEEDS_SUFFIX), []
        _prepare_pending_directory(pending_directory, inputs, resume)
        for seed in seeds:
            seed_directory = pending_directory / str(seed)
            if (seed_directory / "run.json").exists():
                summaries.append(f"{output_directory}, seed {seed}: trained before the interruption.")
                continue
            seed_settings = {**settings, "seed": seed}
            result = train_run(dataset, model, seed_directory, recipe, seed_settings, device, resume=resume)
            summaries.append(str(replace(result, output_directory=Path(f"{output_directory}, seed {seed}"))))
        _stage_seed_runs(staged_output, pending_directory, seeds)
    remove_directory(pending_directory)
    return SeedTrainingResult(output_directory, model_settings, summaries)


def _prepare_pending_directory(directory: Path, inputs: dict[str, Any], resume: bool) -> None:
    """Empty `directory`, unless `resume` is set. Refuse to resume runs that had other `inputs`."""
    inputs_path, stored_inputs = directory / "inputs.json", None
    with suppress(OSError, ValueError):
        stored_inputs = json.loads(inputs_path.read_bytes()) if resume else None
    if stored_inputs is None:
        remove_directory(directory)
        directory.mkdir()
        write_json(inputs_path, inputs)
    elif stored_inputs != inputs:
        raise InputError(
            f"Cannot resume from {directory}: the dataset, the settings or the version of dailymed-kg has "
            "changed. Train without --resume to start again."
        )


def _stage_seed_runs(staged_output: StagedOutput, pending_directory: Path, seeds: list[int]) -> None:
    """Copy the run of each of `seeds` into `staged_output`, which takes the manifest of the first."""
    first_directory = pending_directory / str(seeds[0])
    manifest = read_manifest(first_directory, "run")
    for name in manifest["files"]:
        shutil.copy(first_directory / name, staged_output.directory)
    for seed in seeds[1:]:
        shutil.copytree(pending_directory / str(seed), locate_seed_run(staged_output.directory, seed))
    staged_output.manifest.update(manifest, seeds=seeds)
    staged_output.input_digests.update(manifest["inputs"])
