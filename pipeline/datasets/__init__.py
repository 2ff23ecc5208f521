"""A dataset: three splits of true triples, its entities, and its provenance."""

from collections.abc import Container, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.datasets.categories import index_names
from pipeline.errors import InputError
from pipeline.storage import paths
from pipeline.storage.manifests import read_manifest, read_output_digest
from pipeline.storage.outputs import StagedOutput, replace_directory, write_placeholder

TRIPLE_COLUMNS = ["head", "relation", "tail"]
SPLIT_NAMES = ("train", "valid", "test")


class InsufficientDataError(InputError):
    """The input is valid, but has insufficient data to build a dataset."""


@dataclass(frozen=True)
class Dataset:
    """`tables` has the splits and `entities`. Where they apply, it also has:

    - `valid_false` and `test_false`: a benchmark's false triples;
    - `given`: the known attributes of each held-out head;
    - `products`: the products that `entities` refers to;
    - `mined`: the rows of `train` that come from text triples, with a `score` (null in format 1).

    `directory` has the stored files, and is None for a dataset that is only in memory. `digest` identifies
    the contents. `input_digests` maps the name of each input to its digest, and is empty in format 1.
    """

    tables: dict[str, pd.DataFrame]
    bipartite: bool
    provenance: dict[str, Any]
    invented: bool = False
    added_relations: list[str] = field(default_factory=list)
    input_digests: dict[str, str] = field(default_factory=dict)
    digest: str = ""
    directory: Path | None = None

    @property
    def location(self) -> str:
        """Return `directory` as manifests record it, which is "" for a dataset that is only in memory."""
        return self.directory.as_posix() if self.directory else ""

    @property
    def triple_tables(self) -> list[str]:
        """Return the names of the tables of triples, except `mined`, which repeats rows of `train`."""
        return [name for name, table in self.tables.items() if "relation" in table and name != "mined"]

    def concat_triples(self, *names: str) -> pd.DataFrame:
        """Concatenate the triples of the tables `names`. An absent table counts as empty."""
        tables = [self.tables[name] for name in names if name in self.tables]
        return pd.concat(tables or [self.tables["train"][:0]], ignore_index=True)[TRIPLE_COLUMNS]

    def compute_counts(self) -> dict[str, int]:
        """Return the counts of Zhang's Table 2, and the row count of each table of triples."""
        true_triples = self.concat_triples(*SPLIT_NAMES)
        return {
            "triples": len(true_triples),
            "heads": true_triples["head"].nunique(),
            "relations": true_triples["relation"].nunique(),
            "tails": true_triples["tail"].nunique(),
            "entities": len(self.tables["entities"]),
        } | {name: len(self.tables[name]) for name in self.triple_tables}

    def __str__(self) -> str:
        counts = self.compute_counts()
        return (
            f"{counts['triples']:,} {'invented ' * self.invented}triples, {counts['heads']:,} heads, "
            f"{counts['relations']:,} relations, {counts['tails']:,} tails "
            f"(train {counts['train']:,}, valid {counts['valid']:,}, test {counts['test']:,})"
        )


def list_entities(tables: dict[str, pd.DataFrame], bipartite: bool) -> pd.DataFrame:
    """Return the entities of the triples in `tables`. A candidate is an answer in `tables["train"]`."""
    side_columns = {"head": ["head"], "tail": ["tail"]} if bipartite else {"both": ["head", "tail"]}
    frames = []
    for side, columns in side_columns.items():
        names = pd.concat(
            [table[column].drop_duplicates() for table in tables.values() for column in columns]
        )
        names = names.astype("str").drop_duplicates().sort_values(ignore_index=True)
        training_names = pd.concat([tables["train"][column].drop_duplicates() for column in columns])
        is_candidate = (index_names(names, training_names) >= 0) & (side != "head")
        frames.append(pd.DataFrame({"side": side, "name": names, "candidate": is_candidate}))
    entities = pd.concat(frames, ignore_index=True)
    entities.insert(2, "code", pd.Series(index=entities.index, dtype="str"))
    return entities.assign(products=pd.Series([[]] * len(entities), dtype=object))


def match_rows(
    rows: pd.DataFrame, other_rows: pd.DataFrame, columns: list[str] = TRIPLE_COLUMNS
) -> pd.Series[bool]:
    """Return whether each of `rows` equals a row of `other_rows` in `columns`."""
    keys, other_keys = np.zeros(len(rows), np.int64), np.zeros(len(other_rows), np.int64)
    for column in columns:
        other_indices, vocabulary = pd.factorize(other_rows[column])
        keys = keys * (len(vocabulary) + 1) + index_names(rows[column], vocabulary)
        other_keys = other_keys * (len(vocabulary) + 1) + other_indices
    return pd.Series(keys, rows.index).isin(other_keys)


def write_dataset(dataset: Dataset, output_directory: Path) -> Dataset:
    """Write `dataset` to `output_directory`, and return it with its `digest`."""
    with replace_directory(output_directory, "dataset") as staged_output:
        _stage_dataset(dataset, staged_output)
    return replace(
        dataset, digest=read_output_digest(output_directory, "dataset"), directory=output_directory
    )


def write_datasets(
    datasets: Mapping[str, Dataset],
    omission_reasons: Mapping[str, str],
    invented: bool,
    input_digests: Mapping[str, str],
    directory: Path,
) -> dict[str, Dataset]:
    """Write `datasets` under `directory` by name, and a placeholder for each of `omission_reasons`.

    No output is replaced until every dataset is staged. Return `datasets` with their digests.
    """
    with ExitStack() as exit_stack:
        for name, dataset in datasets.items():
            _stage_dataset(dataset, exit_stack.enter_context(replace_directory(directory / name, "dataset")))
        for name, reason in omission_reasons.items():
            write_placeholder(directory / name, "dataset", reason, invented, input_digests)
    return {
        name: replace(
            dataset, digest=read_output_digest(directory / name, "dataset"), directory=directory / name
        )
        for name, dataset in datasets.items()
    }


def _stage_dataset(dataset: Dataset, staged_output: StagedOutput) -> None:
    for name, rows in dataset.tables.items():
        table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        if name == "entities":  # a column of empty lists has no inferable type
            index = table.column_names.index("products")
            table = table.set_column(index, "products", table["products"].cast(pa.list_(pa.string())))
        pq.write_table(table, staged_output.directory / f"{name}.parquet")
    staged_output.input_digests.update(dataset.input_digests)
    staged_output.manifest.update(
        invented=dataset.invented,
        bipartite=dataset.bipartite,
        counts=dataset.compute_counts(),
        added_relations=dataset.added_relations,
        provenance=dataset.provenance,
    )


def locate_dataset(path_or_name: str | Path) -> Path:
    """Return the directory of `path_or_name`; a name is looked up in data/datasets."""
    return paths.locate_output(path_or_name, paths.DATASETS_DIRECTORY, "dataset")


def open_dataset(path_or_name: str | Path | Dataset, skipped_tables: Container[str] = ()) -> Dataset:
    """Open `path_or_name`, or that name in data/datasets, without reading the files of `skipped_tables`.

    A `Dataset` is returned unchanged.
    """
    if isinstance(path_or_name, Dataset):
        return path_or_name
    directory = locate_dataset(path_or_name)
    manifest = read_manifest(directory, "dataset")
    try:
        tables = {
            Path(name).stem: pq.ParquetFile(directory / name).read().to_pandas()
            for name in manifest["files"]
            if Path(name).stem not in skipped_tables
        }
        attributes = {
            key: manifest[key] for key in ("bipartite", "provenance", "invented", "added_relations")
        }
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{directory} is damaged ({str(error).splitlines()[0]}). Make it again.") from error
    if manifest["format"] == 1 and manifest["provenance"].get("stage") == "augment":
        # Format 1 has no `mined` table, but each augmentation appended its triples to `train`.
        mined_count = sum(step.get("added", 0) for step in list_provenance_steps(manifest["provenance"]))
        tables["mined"] = tables["train"].tail(mined_count).reset_index(drop=True).assign(score=np.nan)
    return Dataset(
        tables,
        **attributes,
        input_digests=manifest.get("inputs", {}),
        digest=read_output_digest(directory, "dataset"),
        directory=directory,
    )


def list_provenance_steps(provenance: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the provenance of each stage that built a dataset, in order, ending with `provenance`."""
    return [*list_provenance_steps(provenance["from"]), provenance] if "from" in provenance else [provenance]
