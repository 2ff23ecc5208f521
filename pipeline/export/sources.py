"""The input of an export: its kind, its provenance, and its rows in batches of bounded size."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from extract.mining.hpo import format_hpo_notice, read_hpo_version
from extract.mining.interactions import INTERACTION_RELATION
from extract.spl.schemas import TABLE_ROW_TYPES
from pipeline.datasets import TRIPLE_COLUMNS, Dataset, list_provenance_steps, open_dataset
from pipeline.datasets.conversion import DatasetArgument, convert_to_dataset
from pipeline.errors import InputError, format_suggestion
from pipeline.storage import paths
from pipeline.storage.manifests import INVENTED_NOTICE, compute_file_digest, read_manifest, read_output_digest
from pipeline.storage.parquet_metadata import TEXT_TRIPLES_KIND, read_metadata
from pipeline.storage.tables import open_tables

BATCH_ROW_COUNT = 20_000
IN_MEMORY_PATH = Path("The argument")
MINED_NOTICE = "Triples marked as mined were extracted from text automatically, and some are wrong."


@dataclass(frozen=True)
class ExportSource:
    """`tables` maps each table's name to its Parquet files or to its rows."""

    path: Path  # `IN_MEMORY_PATH` for a dataset that is not stored
    kind: str  # tables, table, text-triples, dataset or run
    invented: bool
    input_digests: dict[str, str]
    tables: Mapping[str, list[Path] | pa.Table] = field(default_factory=dict)
    hpo_version: str | None = None  # set if the source contains mined triples
    bipartite: bool = False
    linked_concept_ids: Mapping[str, str] = field(default_factory=dict)  # by an interaction's concept

    @property
    def notices(self) -> list[str]:
        """Return the notices that every export of this source must include."""
        mining_notices = [MINED_NOTICE, format_hpo_notice(self.hpo_version)] if self.hpo_version else []
        return mining_notices + [INVENTED_NOTICE] * self.invented

    def count_rows(self, table: str) -> int:
        parts = self.tables[table]
        return sum(map(_count_file_rows, parts)) if isinstance(parts, list) else len(parts)

    def read_schema(self, table: str) -> pa.Schema:
        parts = self.tables[table]
        if not isinstance(parts, list):
            return parts.schema
        with _open_parquet(parts[0]) as file:
            return file.schema_arrow

    def read_batches(self, table: str) -> Iterator[pa.RecordBatch]:
        parts = self.tables[table]
        if not isinstance(parts, list):
            yield from parts.to_batches(BATCH_ROW_COUNT)
            return
        for path in parts:
            with _open_parquet(path) as file:
                batches = file.iter_batches(BATCH_ROW_COUNT, use_threads=False)
                yield from map(self._fill_concept_ids, batches) if self.linked_concept_ids else batches

    def _fill_concept_ids(self, triples: pa.RecordBatch) -> pa.RecordBatch:
        concepts = pc.if_else(pc.equal(triples["relation"], INTERACTION_RELATION), triples["concept"], None)
        linked_ids = pa.array(map(self.linked_concept_ids.get, concepts.to_pylist()), pa.string())
        index = triples.schema.get_field_index("concept_id")
        return triples.set_column(index, triples.field(index), pc.coalesce(triples[index], linked_ids))

    def read_rows(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        """Yield the values of `columns` in each row of `table`, if it exists. A missing column is null."""
        for batch in self.read_batches(table) if table in self.tables else ():
            yield from zip(
                *(
                    batch[column].to_pylist() if column in batch.schema.names else [None] * len(batch)
                    for column in columns
                ),
                strict=True,
            )


def open_source(name_or_path: DatasetArgument) -> ExportSource:
    """Open `name_or_path`: tables, one table, text triples, a dataset in any form, or a run."""
    if not isinstance(name_or_path, str | PathLike):
        return _build_dataset_source(convert_to_dataset(name_or_path))
    path = _locate_source(Path(name_or_path))
    kind = _detect_kind(path)
    if kind == "dataset":
        return _build_dataset_source(open_dataset(path))
    if kind == "run":
        is_invented = bool(read_manifest(path, kind).get("invented"))
        return ExportSource(path, kind, is_invented, {kind: read_output_digest(path, kind)})
    if kind == "tables" or (path.stem in TABLE_ROW_TYPES and _detect_kind(path.parent) == "tables"):
        tables = open_tables(path if kind else path.parent)
        parts = {name: tables.list_parts(name) for name in (TABLE_ROW_TYPES if kind else [path.stem])}
        return ExportSource(path, kind or "table", tables.invented, {"tables": tables.digest}, parts)
    metadata = read_metadata(path)
    if metadata.get("kind") != TEXT_TRIPLES_KIND:
        raise InputError(
            f"{path} is not tables, text triples, a dataset or a run. "
            f"Pass an output of `pipeline`, such as {paths.TABLES_DIRECTORY}."
        )
    input_digests = {"text_triples": compute_file_digest(path)}
    is_invented = bool(metadata.get("invented"))
    return ExportSource(
        path,
        TEXT_TRIPLES_KIND,
        is_invented,
        input_digests,
        {TEXT_TRIPLES_KIND: [path]},
        get_hpo_version(metadata),
    )


def _locate_source(name_or_path: Path) -> Path:
    paths_by_name = {
        path.name: path
        for root in (paths.RUNS_DIRECTORY, paths.DATASETS_DIRECTORY)
        for path in root.glob("[!.]*")
    }
    path = name_or_path if _detect_kind(name_or_path) else paths_by_name.get(str(name_or_path), name_or_path)
    if not path.exists():
        is_name = paths_by_name and len(path.parts) == 1
        suggestion = f" {format_suggestion(str(path), sorted(paths_by_name))}" if is_name else ""
        raise InputError(f"{path} does not exist.{suggestion}")
    return path


def _detect_kind(directory: Path) -> str | None:
    kinds = ("tables", "dataset", "run")
    return next((kind for kind in kinds if (directory / f"{kind}.json").is_file()), None)


def _build_dataset_source(dataset: Dataset) -> ExportSource:
    """Convert `dataset`. If it has mined triples, `train` gains `mined` and `score` columns."""
    frames, hpo_version = dict(dataset.tables), None
    if len(frames.get("mined", ())):
        training_triples = frames["train"].merge(
            frames["mined"], how="left", on=TRIPLE_COLUMNS, indicator="mined"
        )
        frames["train"] = training_triples.assign(mined=training_triples["mined"] == "both")[
            [*TRIPLE_COLUMNS, "mined", "score"]
        ]
        hpo_version = get_hpo_version(*list_provenance_steps(dataset.provenance))
    tables = {name: pa.Table.from_pandas(frame, preserve_index=False) for name, frame in frames.items()}
    # Arrow cannot infer the item type of a column of empty lists.
    column_index = tables["entities"].column_names.index("products")
    product_ids = tables["entities"]["products"].cast(pa.list_(pa.string()))
    tables["entities"] = tables["entities"].set_column(column_index, "products", product_ids)
    path, input_digests = dataset.directory or IN_MEMORY_PATH, {"dataset": dataset.digest}
    return ExportSource(
        path, "dataset", dataset.invented, input_digests, tables, hpo_version, dataset.bipartite
    )


def get_hpo_version(*records: Mapping[str, Any]) -> str:
    """Return the HPO releases in the provenance `records`. Format 1 and users' tables record none."""
    versions = sorted({record["hpo_version"] for record in records if "hpo_version" in record})
    return " and ".join(versions) or f"not recorded (installed: {read_hpo_version()})"


def _count_file_rows(path: Path) -> int:
    with _open_parquet(path) as file:
        return int(file.metadata.num_rows)


@contextmanager
def _open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{path} is damaged: it cannot be read as Parquet. Make it again.") from error
