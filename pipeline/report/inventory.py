"""List the outputs in a data directory, and detect outdated ones from their input digests."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from models.core.model import Model
from pipeline.datasets import Dataset, list_provenance_steps, open_dataset
from pipeline.datasets.encoding import EncodedDataset, encode_dataset
from pipeline.report.limits import MAX_OUTPUT_COUNT
from pipeline.report.notices import NoticeLog
from pipeline.runs.dataset_check import find_dataset_mismatch
from pipeline.runs.store import Run, open_run
from pipeline.storage import paths
from pipeline.storage.manifests import compute_file_digest, read_manifest, read_output_digest
from pipeline.storage.parquet_metadata import read_metadata
from pipeline.storage.tables import Tables, open_tables

DATASET_ORDER = (paths.DEFAULT_DATASET, "pruniq", "formulations", paths.AUGMENTED_DATASET)
OTHER_TABLES_NOTICE = "was not made from the tables that are here."


@dataclass(frozen=True)
class DatasetEntry:
    directory: Path
    dataset: Dataset
    is_outdated: bool  # an input in the data directory has changed

    @cached_property
    def encoded_dataset(self) -> EncodedDataset:
        return encode_dataset(self.dataset)


@dataclass(frozen=True)
class RunEntry:
    run: Run
    is_outdated: bool  # the dataset has been rebuilt
    dataset_entry: DatasetEntry | None = None  # None if its dataset is absent or has been rebuilt
    model: Model | None = None  # loaded on the graph of `dataset_entry`

    @property
    def name(self) -> str:
        return self.run.directory.name


@dataclass
class Inventory:
    """`digests` has the digest of every readable output, by its path relative to `directory`."""

    directory: Path
    tables: Tables | None = None
    text_triples_metadata: dict[str, Any] | None = None
    datasets: dict[str, DatasetEntry] = field(default_factory=dict)
    runs: dict[str, RunEntry] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)

    def has_other_tables(self, input_digests: dict[str, str]) -> bool:
        """Return whether an output with `input_digests` was built from tables other than `tables`."""
        if self.tables is None:
            return False
        if "tables" in input_digests:
            return input_digests["tables"] != self.tables.digest
        # An output without digests has format 1, so it predates tables that have them.
        return not input_digests and "digest" in read_manifest(self.tables.directory, "tables")


def scan_outputs(data_directory: Path, notices: NoticeLog) -> Inventory:
    inventory = Inventory(data_directory)
    if _is_nonempty_directory(path := data_directory / paths.TABLES_DIRECTORY.name):
        with notices.catch_input_errors(path):
            inventory.tables = open_tables(path)
            inventory.digests[path.name] = inventory.tables.digest
    if (path := data_directory / paths.TEXT_TRIPLES_PATH.name).is_file():
        inventory.text_triples_metadata = read_metadata(path)
        inventory.digests[path.name] = compute_file_digest(path)
    for path in list_outputs(data_directory / paths.DATASETS_DIRECTORY.name, notices):
        with notices.catch_input_errors(path):
            entry = inventory.datasets[path.name] = _open_dataset_entry(path, inventory, notices)
            inventory.digests[f"datasets/{path.name}"] = entry.dataset.digest
    for path in list_outputs(data_directory / paths.RUNS_DIRECTORY.name, notices):
        with notices.catch_input_errors(path):
            if read_manifest(path, "run").get("final"):  # a final run has no held-out data to show
                continue
            inventory.runs[path.name] = _open_run_entry(path, inventory, notices)
            inventory.digests[f"runs/{path.name}"] = read_output_digest(path, "run")
    return inventory


def list_outputs(parent_directory: Path, notices: NoticeLog) -> list[Path]:
    """Return the output directories in `parent_directory`, in page order. Skip hidden directories."""
    directories = sorted(
        filter(_is_nonempty_directory, parent_directory.glob("[!.]*")),
        key=lambda path: get_sort_key(path.name),
    )
    if len(directories) > MAX_OUTPUT_COUNT:
        notices.add_notice(
            parent_directory,
            f"has {len(directories):,} outputs. The page shows the first {MAX_OUTPUT_COUNT}.",
        )
    return directories[:MAX_OUTPUT_COUNT]


def get_sort_key(name: str) -> tuple[int, str]:
    """Return the page order of the dataset `name`, or of a run whose name starts with a dataset's."""
    indices = [index for index, dataset in enumerate(DATASET_ORDER) if f"{name}-".startswith(f"{dataset}-")]
    return max(indices, default=len(DATASET_ORDER)), name


def _is_nonempty_directory(path: Path) -> bool:
    return path.is_dir() and any(path.iterdir())


def _open_dataset_entry(directory: Path, inventory: Inventory, notices: NoticeLog) -> DatasetEntry:
    dataset, tables = open_dataset(directory), inventory.tables
    first_step, input_digests = list_provenance_steps(dataset.provenance)[0], dataset.input_digests
    notice = None
    if tables and first_step.get("stage") == "filter":
        # Format 1 outputs have no digests, so compare row counts.
        has_same_count = first_step.get("rows", {}).get("read") == tables.row_counts["triples"]
        if inventory.has_other_tables(input_digests) or not (has_same_count or "tables" in input_digests):
            notice = OTHER_TABLES_NOTICE
    if directory.name == paths.AUGMENTED_DATASET:
        input_paths = {
            "dataset": f"datasets/{paths.DEFAULT_DATASET}",
            "text_triples": paths.TEXT_TRIPLES_PATH.name,
        }
        for name, path in input_paths.items():
            if (
                name in input_digests
                and inventory.digests.get(path, input_digests[name]) != input_digests[name]
            ):
                notice = notice or f"was not made from the data/{path} that is here."
    if notice:
        notices.add_notice(directory, notice)
    return DatasetEntry(directory, dataset, bool(notice))


def _open_run_entry(directory: Path, inventory: Inventory, notices: NoticeLog) -> RunEntry:
    run = open_run(directory)
    dataset_name = Path(run.manifest["dataset"]).name
    if (entry := inventory.datasets.get(dataset_name)) is None:
        notices.add_notice(directory, "has no dataset here, so it has no example predictions or vectors.")
        return RunEntry(run, is_outdated=False)
    if run.manifest["invented"] != entry.dataset.invented or find_dataset_mismatch(
        run, entry.dataset, entry.encoded_dataset
    ):
        notices.add_notice(
            directory, f"was trained on another {dataset_name} than the one here. Train it again."
        )
        return RunEntry(run, is_outdated=True)
    return RunEntry(run, False, entry, run.load_model(entry.encoded_dataset.graph))
