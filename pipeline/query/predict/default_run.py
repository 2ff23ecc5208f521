"""Select the run that `predict` uses if the user names none."""

from contextlib import suppress
from pathlib import Path

from pipeline.errors import InputError
from pipeline.query.predict.queries import FORMULATION_RELATIONS, normalize_relation
from pipeline.runs.store import locate_run
from pipeline.storage import paths
from pipeline.storage.manifests import read_manifest, read_output_digest


def locate_default_run(relations: list[str]) -> Path:
    """Return the final run of the dataset that has `relations`.

    Return the evaluated run of the same pair instead if only that exists, or only that is up to date.
    """
    is_formulations = any(normalize_relation(relation) in FORMULATION_RELATIONS for relation in relations)
    dataset_name = "formulations" if is_formulations else paths.DEFAULT_DATASET
    run_directories = [
        locate_run(paths.FINAL_PAIRS[dataset_name] + suffix) for suffix in (paths.FINAL_SUFFIX, "")
    ]
    if not (existing_directories := list(filter(Path.exists, run_directories))):
        raise InputError(
            f"{run_directories[0]} does not exist. Make it with `dvc repro` or "
            f"`pipeline train --final --dataset {dataset_name}`, or pass --run."
        )
    return max(existing_directories, key=lambda directory: _is_trained_on(directory, dataset_name))


def _is_trained_on(run_directory: Path, dataset_name: str) -> bool:
    """Return whether the run in `run_directory` has the digest of the current dataset `dataset_name`."""
    with suppress(InputError, KeyError):
        digest = read_manifest(run_directory, "run")["inputs"]["dataset"]
        return bool(digest == read_output_digest(paths.DATASETS_DIRECTORY / dataset_name, "dataset"))
    return False
