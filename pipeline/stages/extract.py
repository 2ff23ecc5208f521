"""The `extract` stage: convert SPL labels to Parquet tables."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from pathlib import Path

from extract.spl.archives import InputEntry, find_entries, find_files
from extract.spl.batches import (
    BatchResult,
    InputBatch,
    LabelOverrides,
    plan_parts,
    read_batch,
    write_part,
    write_skipped_table,
)
from extract.spl.errors import UnreadableInputError
from extract.spl.passage_index import INDEXED_TABLES, plan_index_files, write_index_file
from extract.spl.schemas import TABLE_ROW_TYPES, SkippedRow
from extract.spl.unread_versions import find_unread_versions
from extract.spl.updates import UpdateIndex
from extract.spl.versions import LabelVersion, merge_replaced_ids, select_newest_versions
from pipeline.errors import InputError
from pipeline.execution.parallel import WorkerPool, start_workers
from pipeline.storage.manifests import INVENTED_NOTICE
from pipeline.storage.outputs import replace_directory
from pipeline.storage.tables import open_tables

# With fewer passages, `find` reads all the prose in about a second, and the index is not worth its cost.
MIN_INDEXED_PASSAGE_COUNT = 1_000_000
# Bytes of XML per task. Below the minimum, scheduling costs more than parallelism saves.
MIN_BATCH_BYTES, MAX_BATCH_BYTES = 2 * 2**20, 128 * 2**20
# Bytes of spilled data per Parquet file, which bounds a worker's memory.
PART_BYTES = 5 * 2**20
# pyarrow imports pandas, if it can, to test each input's type. That takes a worker most of a second.
BLOCKED_MODULES = ("pandas",)


@dataclass(frozen=True)
class ExtractionResult:
    """`rows` is the row count of each table, and `skipped` the number of skipped files for each reason."""

    out: Path
    rows: dict[str, int]
    skipped: dict[str, int]
    invented: bool
    outdated_label_count: int

    def __str__(self) -> str:
        file_count = self.rows["labels"] + self.rows["skipped"]
        row_counts = _format_counts({name: self.rows[name] for name in TABLE_ROW_TYPES if name != "skipped"})
        lines = [f"Read {file_count:,} file{'s' * (file_count > 1)}. Rows in {self.out}: {row_counts}."]
        if self.skipped:
            lines.append(
                f"Skipped {self.rows['skipped']:,} (see skipped.parquet): {_format_counts(self.skipped)}."
            )
        if self.outdated_label_count:
            lines.append(
                f"Labels whose newest version may be a skipped file: {self.outdated_label_count:,} "
                "(see labels.unread_version). Download those files again."
            )
        if self.invented:
            lines.append(INVENTED_NOTICE)
        return "\n".join(lines)


def extract_labels(
    xml_dirs: Sequence[Path], out: Path, workers: int | None = None, scheduler: str | None = None
) -> ExtractionResult:
    """Write to `out` the tables of the newest labels in `xml_dirs`, which are files, directories or zips.

    The work runs on `workers` local processes, or on the dask cluster at the address `scheduler`.
    """
    input_names = ", ".join(map(str, xml_dirs))
    try:
        real_paths_by_input = {path: _list_real_paths(path) for path in xml_dirs}
        entries = list(find_entries(xml_dirs))
        with (
            replace_directory(out, "tables") as staged_output,
            start_workers(workers, scheduler, BLOCKED_MODULES) as pool,
        ):
            spill_directory = staged_output.directory / "spills"
            results = _read_labels(entries, spill_directory, pool)
            updates = UpdateIndex(update_list for result in results for update_list in result.update_lists)
            all_versions = [version for result in results for version in result.versions]
            versions, skipped_rows = _apply_deletions(results, updates)
            versions, superseded_rows = select_newest_versions(versions)
            skipped_rows += superseded_rows
            reason_counts = dict(Counter(sorted(row.reason for row in skipped_rows)).most_common())
            if not versions:
                raise InputError(
                    f"{input_names} holds no labels. Skipped: {_format_counts(reason_counts) or 'nothing'}."
                )
            _check_inputs_have_labels(real_paths_by_input, results)
            if all(updates.contains_source(version.source) for version in all_versions):
                _check_no_labels_are_missing(all_versions, input_names, out)

            unread_files = (
                file
                for result in results
                for file in result.unread_files
                if not updates.find_deleting_list(file.source)
            )
            unread_sources = find_unread_versions(versions, unread_files)
            overrides: LabelOverrides = {
                "unread_version": unread_sources,
                "replaces": merge_replaced_ids(all_versions),
            }
            row_counts = _write_tables(versions, skipped_rows, overrides, staged_output.directory, pool)
            shutil.rmtree(spill_directory)
            is_invented = any(version.is_invented for version in versions)
            staged_output.manifest.update(invented=is_invented, rows=row_counts, skipped=reason_counts)
            staged_output.input_digests["labels"] = hashlib.sha256(
                b"".join(version.digest for version in versions)
            ).hexdigest()
    except UnreadableInputError as error:
        raise InputError(str(error)) from None
    return ExtractionResult(out, row_counts, reason_counts, is_invented, len(unread_sources))


def _list_real_paths(path: Path) -> set[str]:
    if not (real_paths := {real_path for _, real_path in find_files([path])}):
        raise InputError(f"{path} holds no labels: no .xml file, loose or in a .zip. Check the path.")
    return real_paths


def _read_labels(entries: list[InputEntry], spill_directory: Path, pool: WorkerPool) -> list[BatchResult]:
    spill_directory.mkdir()
    batches = [InputBatch(group, spill_directory) for group in _partition_entries(entries, pool.count)]
    weights = [sum(entry.weight for entry in batch.entries) for batch in batches]
    return pool.map(read_batch, batches, "Reading labels", weights)


def _partition_entries(entries: list[InputEntry], worker_count: int) -> list[list[InputEntry]]:
    """Split `entries` into batches of decreasing weight, so that the workers finish at the same time."""
    remaining_weight = sum(entry.weight for entry in entries)
    groups: list[list[InputEntry]] = []
    capacity = 0
    for entry in entries:
        if capacity <= 0:
            capacity = min(max(remaining_weight // (2 * worker_count), MIN_BATCH_BYTES), MAX_BATCH_BYTES)
            groups.append([])
        groups[-1].append(entry)
        capacity -= entry.weight
        remaining_weight -= entry.weight
    return groups


def _apply_deletions(
    results: list[BatchResult], updates: UpdateIndex
) -> tuple[list[LabelVersion], list[SkippedRow]]:
    """Return the versions that no update deletes, and a skipped row for every other file."""
    versions, skipped_rows = [], []
    for result in results:
        files: list[LabelVersion | SkippedRow] = [*result.versions, *result.skipped_rows]
        for file in files:
            if list_source := updates.find_deleting_list(file.source):
                skipped_rows.append(SkippedRow(file.source, "deleted", f"listed in {list_source}"))
            elif isinstance(file, LabelVersion):
                versions.append(file)
            else:
                skipped_rows.append(file)
    return versions, skipped_rows


def _check_inputs_have_labels(
    real_paths_by_input: Mapping[Path, set[str]], results: list[BatchResult]
) -> None:
    """Refuse an input in which no file is a readable label or an update list."""
    useful_paths = {path for result in results for path in result.useful_paths}
    for path, real_paths in real_paths_by_input.items():
        if real_paths.isdisjoint(useful_paths):
            raise InputError(
                f"{path} holds no labels: none of its files is a readable drug label. "
                "Correct or remove that --xml-dir."
            )


def _check_no_labels_are_missing(
    versions: list[LabelVersion], input_names: str, output_directory: Path
) -> None:
    """Refuse to replace tables in `output_directory` that have a label outside the updates' `versions`."""
    try:
        existing_set_ids = open_tables(output_directory).read("labels", ["set_id"])["set_id"].to_pylist()
    except InputError:
        return  # There are no readable tables to lose.
    if missing_set_ids := set(existing_set_ids) - {version.set_id for version in versions}:
        raise InputError(
            f"{input_names} holds only an update, which would remove {len(missing_set_ids):,} of the "
            f"{len(existing_set_ids):,} labels in {output_directory}. To apply the update, put it in the "
            "directory of the release and run `pipeline extract --xml-dir DIRECTORY`. To extract it alone, "
            "choose a new --out."
        )


def _write_tables(
    versions: list[LabelVersion],
    skipped_rows: list[SkippedRow],
    label_overrides: LabelOverrides,
    directory: Path,
    pool: WorkerPool,
) -> dict[str, int]:
    """Write every table and the passage index to `directory`, and return the row count of each table."""
    parts = list(plan_parts(versions, directory, PART_BYTES, label_overrides))
    indexed_parts = [part for part in parts if part.table_name in INDEXED_TABLES]
    other_parts = [part for part in parts if part.table_name not in INDEXED_TABLES]
    other_parts.sort(key=lambda part: sum(part.starts) - sum(part.ends))  # the largest first
    part_row_counts = pool.map(write_part, indexed_parts, "Writing sections")
    index_tasks = plan_index_files(directory) if sum(part_row_counts) >= MIN_INDEXED_PASSAGE_COUNT else []
    # The index has few, long tasks. They start first, and the other tables occupy the remaining workers.
    tasks: list[Callable[[], int | None]] = [
        *(partial(write_index_file, task) for task in index_tasks),
        partial(write_skipped_table, skipped_rows, directory),
        *(partial(write_part, part) for part in other_parts),
    ]
    part_row_counts += [count for count in pool.map(call, tasks, "Writing tables") if count is not None]
    row_counts = dict.fromkeys(TABLE_ROW_TYPES, 0) | {"skipped": len(skipped_rows)}
    for part, row_count in zip(indexed_parts + other_parts, part_row_counts, strict=True):
        row_counts[part.table_name] += row_count
    return row_counts


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
