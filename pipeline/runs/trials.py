"""The history of a search: its best run and the table of its trials, from which the search resumes."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config.stage_config import format_block
from pipeline.errors import InputError
from pipeline.storage.manifests import compute_file_digest, read_manifest
from pipeline.storage.outputs import StagedOutput

TRIALS_FILE_NAME = "trials.parquet"
TRIALS_SCHEMA = pa.schema(
    {
        "number": pa.int64(),
        "state": pa.string(),
        "value": pa.float64(),
        "seconds": pa.float64(),
        "end_time": pa.float64(),
        "error": pa.string(),
        "steps": pa.list_(pa.int64()),
        "step_values": pa.list_(pa.float64()),
        "settings": pa.string(),
    }
)


@dataclass
class TrialRecord:
    """A row of `TRIALS_SCHEMA`. A step is the number of tenths of the epochs that preceded a validation."""

    number: int
    settings: dict[str, Any]
    state: Literal["complete", "pruned", "failed"] = "complete"
    value: float | None = None  # the best validation metric
    seconds: float = 0
    end_time: float = 0  # Unix time
    error: str | None = None
    steps: list[int] = field(default_factory=list)
    step_values: list[float] = field(default_factory=list)

    def format_summary(self, setting_names: Iterable[str]) -> str:
        """Return one line with the state, the result and the values of `setting_names`."""
        values = {name: self.settings[name] for name in setting_names}
        values |= {name: f"{value:.3g}" for name, value in values.items() if isinstance(value, float)}
        result = self.error or f"Validation {self.value:.3f}."
        return f"Trial {self.number} ({format_block(values)}): {self.state} in {self.seconds:.1f} s. {result}"


@dataclass(frozen=True)
class SerializedRun:
    """The files of a run by name, and its manifest. A worker needs no shared file system to return it."""

    files: dict[str, bytes]
    manifest: dict[str, Any]


@dataclass
class SearchHistory:
    """`arguments` has the search space, and whatever else must be unchanged for the search to resume."""

    arguments: dict[str, Any]
    records: list[TrialRecord] = field(default_factory=list)
    best_run: SerializedRun | None = None

    @property
    def space(self) -> dict[str, Any]:
        return self.arguments["search space"]

    @property
    def best_value(self) -> float:
        return self.best_run.manifest["best_checkpoint"]["validation"] if self.best_run else -1.0

    def add_trial(self, record: TrialRecord, run: SerializedRun | None) -> None:
        """Add `record`, and keep its `run` if that has the highest validation metric."""
        self.records = sorted([*self.records, record], key=lambda trial: trial.number)
        if run and record.value is not None and record.value > self.best_value:
            tuning = {"best_trial": record.number, "arguments": self.arguments}
            self.best_run = SerializedRun(run.files, run.manifest | {"tuning": tuning})

    def write_files(self, staged_output: StagedOutput) -> SerializedRun:
        """Write the best run and the table of trials into `staged_output`, and return that run."""
        if self.best_run is None:
            raise InputError(f"No trial completed. Trial 0 failed: {self.records[0].error}")
        for name, content in self.best_run.files.items():
            (staged_output.directory / name).write_bytes(content)
        staged_output.manifest.update(self.best_run.manifest)
        rows = [asdict(record) | {"settings": json.dumps(record.settings)} for record in self.records]
        table = pa.Table.from_pylist(rows, TRIALS_SCHEMA)
        for name in self.space:
            values = [record.settings[name] for record in self.records]
            is_uniform = len({type(value) for value in values if value is not None}) <= 1
            table = table.append_column(f"params_{name}", [values if is_uniform else list(map(str, values))])
        pq.write_table(table, staged_output.directory / TRIALS_FILE_NAME)
        return self.best_run


def read_history(directory: Path, arguments: dict[str, Any]) -> SearchHistory:
    """Return the search in `directory`, which must have the same `arguments`, or else an empty history."""
    if not (directory / "run.json").is_file() or not (directory / TRIALS_FILE_NAME).exists():
        return SearchHistory(arguments)
    manifest = read_manifest(directory, "run")
    if "tuning" not in manifest:
        return SearchHistory(arguments)
    remedy = "Delete the directory to start again, or choose another --out."
    for key, value in arguments.items():
        if manifest["tuning"]["arguments"].get(key) != value:
            raise InputError(f"The search in {directory} cannot resume with another {key}. {remedy}")
    for name, digest in manifest["file_digests"].items():
        if compute_file_digest(directory / name) != digest:
            raise InputError(f"{directory} is damaged: {name} has changed. {remedy}")
    rows = pq.read_table(directory / TRIALS_FILE_NAME, columns=TRIALS_SCHEMA.names).to_pylist()
    files = {name: (directory / name).read_bytes() for name in manifest["files"]}
    return SearchHistory(
        arguments,
        [TrialRecord(**row | {"settings": json.loads(row["settings"])}) for row in rows],
        SerializedRun(files, manifest),
    )
