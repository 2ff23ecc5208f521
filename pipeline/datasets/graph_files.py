"""Read a user's graph: one table, or a directory with a file for each split, as in OpenKE or an export."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS, match_rows
from pipeline.datasets.entities import fold_names
from pipeline.datasets.splitting import SplitSettings, assign_buckets, hash_keys, join_keys
from pipeline.errors import InputError
from pipeline.readers.delimited import decode_text
from pipeline.readers.tabular import (
    FrameSource,
    TableSource,
    compute_source_digest,
    describe_source,
    is_invented_source,
    read_table,
)
from pipeline.storage.manifests import compute_file_digest

SPLIT_NAME_PATTERNS = {"train": "train|training", "valid": "valid|validation|val|dev", "test": "test|testing"}
EXTENSION_PATTERN = r"(\.(txt|tsv|csv|tab|parquet|xlsx))?(\.gz)?"
LABEL_VALUES = {"true": "1", "yes": "1", "false": "-1", "no": "-1"}
EXTRA_EXPORT_TABLES = ("train_false", "valid_false", "test_false", "given")
# A relation column with fewer distinct values is never classified as a column of entities.
MIN_ENTITY_COUNT = 10
# The minimum Jaccard index at which two columns are treated as sharing an entity set.
MIN_ENTITY_OVERLAP = 0.2
MAX_SALT_COUNT = 10


@dataclass
class GraphFiles:
    """The `tables` of triples by name, the digest of each file that was read, and `notes` for the user.

    `settings` are those of the split, and None if the input had its splits. `sources_with_header` has the
    inputs whose header names the columns.
    """

    invented: bool
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    input_digests: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: SplitSettings | None = None
    sources_with_header: set[TableSource] = field(default_factory=set)


def read_graph(
    source: TableSource, columns: list[str] | None = None, settings: SplitSettings | None = None
) -> GraphFiles:
    """Read the graph in `source`, and split it by `settings` if it has no splits.

    `columns` is the column order of files without a header.
    """
    graph = GraphFiles(is_invented_source(source))
    if not (isinstance(source, Path) and source.is_dir()):
        _read_single_table(graph, source, columns, settings or SplitSettings())
    elif (source / "train2id.txt").is_file() and not _list_split_files(source, "train"):
        _read_openke(graph, source)
    else:
        _read_split_files(graph, source, columns)
    if settings and not graph.settings:
        raise InputError(f"{source} has its splits already, so --split and --seed do not apply. Remove them.")
    return graph


def validate_triples(source: str, rows: pd.DataFrame) -> None:
    """Reject `rows` if a head, relation or tail is empty. `source` names them in the error."""
    for column in TRIPLE_COLUMNS:
        if len(empty_rows := rows.index[rows[column] == ""]):
            raise InputError(f"{source}: row {empty_rows[0]} has no {column}. Fill it in or remove the row.")


def _read_single_table(
    graph: GraphFiles, path: TableSource, columns: list[str] | None, settings: SplitSettings
) -> None:
    """Add the triples of `path` to `graph`, divided by its column `split`, or else by `settings`."""
    source = describe_source(path)
    manifest = _read_export_manifest(path.parent) if isinstance(path, Path) else {}
    rows = _read_triples(graph, path, columns or TRIPLE_COLUMNS, ["label", "split"], manifest)
    has_header = path in graph.sources_with_header
    if not (has_header or isinstance(path, FrameSource)) and _starts_with_header(rows):
        graph.notes.append(f"Skipped the header: {', '.join(rows.iloc[0])}.")
        rows = rows.iloc[1:]
    if not (has_header or columns):
        _check_column_order(path, rows)
    rows = rows.assign(is_true=_parse_labels(source, rows))
    graph.notes += _describe_similar_names(rows)
    if "split" in rows:
        split_names = _parse_split_names(source, rows["split"])
    else:
        row_count, rows = len(rows), rows.drop_duplicates([*TRIPLE_COLUMNS, "is_true"])
        if len(rows) < row_count:
            graph.notes.append(f"Repeated triples, which were left out: {row_count - len(rows):,}.")
        rows, graph.settings = rows.sort_values(TRIPLE_COLUMNS), settings
        split_names = _assign_split_names(source, rows, settings, graph.notes)
    for split in SPLIT_NAMES:
        _add_split(graph, split, f"The {split} split of {source}", rows[split_names == split])


def _describe_similar_names(rows: pd.DataFrame) -> Iterator[str]:
    """Yield a note for each column of `rows` that has several spellings of one name."""
    for column in TRIPLE_COLUMNS:
        names = rows[column].drop_duplicates()
        if len(variants := names[fold_names(names).duplicated()]):
            yield (
                f"Distinct {column}s that differ from another only in case, spacing or accent encoding: "
                f"{len(variants):,}, such as {variants.iloc[0]!r}."
            )


def _assign_split_names(
    source: str, rows: pd.DataFrame, settings: SplitSettings, notes: list[str]
) -> pd.Series:
    """Return the split of each of `rows`, such that training has the names of the true held-out triples."""
    is_true = rows["is_true"].to_numpy()
    if not settings.can_split(true_count := int(is_true.sum())):
        raise InputError(
            f"{source} has {true_count} true triples, too few to split into train, valid and test."
        )
    keys = join_keys(rows["head"], rows["relation"], rows["tail"])
    # The triples of one split of an earlier import all hash to that split, so they need another salt.
    for salt in (settings.seed, *(f"{settings.seed} {index}" for index in range(1, MAX_SALT_COUNT))):
        hashes = hash_keys(keys, salt)
        if not assign_buckets(hashes[is_true], settings.split)[1]:
            break
    buckets = np.zeros(len(rows), int)
    for mask in filter(np.any, (is_true, ~is_true)):
        buckets[mask], _ = assign_buckets(hashes[mask], settings.split)
    training_rows = rows[is_true & (buckets == 0)]
    entity_names = pd.concat([training_rows["head"], training_rows["tail"]]).unique()
    is_known = rows[["head", "tail"]].apply(pd.Series.isin, values=entity_names).all(axis=1)
    is_unrankable = is_true & ~(is_known & rows["relation"].isin(training_rows["relation"].unique()))
    # In a very sparse graph, moving these triples would leave nothing to evaluate.
    if is_unrankable.any() and len(set(buckets[is_true & ~is_unrankable])) == len(SPLIT_NAMES):
        buckets[is_unrankable] = 0
        notes.append(
            f"Held-out triples moved to train, which lacked one of their names: {is_unrankable.sum():,}."
        )
    return pd.Series(np.array(SPLIT_NAMES)[buckets], rows.index)


def _parse_split_names(source: str, cells: pd.Series) -> pd.Series:
    """Return the name in `SPLIT_NAMES` of each of `cells`."""
    split_names = cells.str.lower().map(
        {alias: split for split, pattern in SPLIT_NAME_PATTERNS.items() for alias in pattern.split("|")}
    )
    if len(invalid_rows := cells.index[split_names.isna()]):
        raise InputError(
            f'{source}: row {invalid_rows[0]} has the split "{cells[invalid_rows[0]]}", '
            "not train, valid or test. Correct it, or remove the column."
        )
    return split_names


def _starts_with_header(rows: pd.DataFrame) -> bool:
    """Return whether no cell in the first of `rows` occurs in another row, as in the header `h,r,t`."""
    triples = rows[TRIPLE_COLUMNS]
    has_repeated_relations = 2 * triples["relation"].nunique() < len(triples)
    return has_repeated_relations and not triples.iloc[1:].isin(triples.iloc[0].tolist()).any(axis=None)


def _add_split(graph: GraphFiles, split: str, source: str, rows: pd.DataFrame) -> None:
    """Add `rows`, which have the column `is_true`, to `graph` as the true and false triples of `split`."""
    if not rows["is_true"].any():
        raise InputError(f"{source} has no true triples.")
    graph.tables[split] = rows.loc[rows["is_true"], TRIPLE_COLUMNS]
    if not rows["is_true"].all():
        graph.tables[f"{split}_false"] = rows.loc[~rows["is_true"], TRIPLE_COLUMNS]


def _read_split_files(graph: GraphFiles, directory: Path, columns: list[str] | None) -> None:
    split_paths = {split: _find_split_file(directory, split) for split in SPLIT_NAMES}
    manifest = _read_export_manifest(directory)
    splits = {
        split: _read_triples(graph, path, columns or TRIPLE_COLUMNS, ["label"], manifest)
        for split, path in split_paths.items()
    }
    if not manifest and _has_common_header(splits):
        graph.notes.append(f"Skipped the header of each file: {', '.join(splits['train'].iloc[0])}.")
        splits = {split: rows.iloc[1:] for split, rows in splits.items()}
    if not (manifest or columns or split_paths["train"] in graph.sources_with_header):
        _check_column_order(split_paths["train"], splits["train"])
    for split, path in split_paths.items():
        _add_split(
            graph, split, str(path), splits[split].assign(is_true=_parse_labels(str(path), splits[split]))
        )
    _add_exported_tables(graph, split_paths["train"], columns or TRIPLE_COLUMNS, manifest)


def _read_export_manifest(directory: Path) -> dict[str, Any]:
    """Return the manifest of `directory` if it is an export, complete or not, and otherwise an empty dict."""
    with suppress(OSError, ValueError):
        match json.loads((directory / "export.json").read_bytes()):
            case {"kind": "export", "format": int(), "files": list()} as manifest:
                return dict(manifest)
    return {}


def _list_split_files(directory: Path, split: str) -> list[Path]:
    """Return the files of `split`. A file named exactly `split` takes precedence over other names."""
    for name_pattern in (split, rf"([^.].*[-_.])?({SPLIT_NAME_PATTERNS[split]})"):
        pattern = re.compile(name_pattern + EXTENSION_PATTERN, re.IGNORECASE)
        if matches := [
            path for path in directory.iterdir() if pattern.fullmatch(path.name) and path.is_file()
        ]:
            return sorted(matches)
    return []


def _find_split_file(directory: Path, split: str) -> Path:
    match _list_split_files(directory, split):
        case [path]:
            return path
        case [first, second, *_]:
            raise InputError(f"{directory} has two {split} files, {first.name} and {second.name}. Keep one.")
    raise InputError(
        f"{directory} has no {split} file, such as {split}.tsv. To split one file, pass its path."
    )


def _read_triples(
    graph: GraphFiles, path: TableSource, columns: list[str], optional: list[str], manifest: dict[str, Any]
) -> pd.DataFrame:
    """Read `columns` and `optional` from `path`, and record its digest and its other columns in `graph`.

    `manifest` is that of the export in the directory of `path`, or empty.
    """

    def record_header(names_by_header: dict[str, str]) -> None:
        graph.sources_with_header.add(path)
        graph.notes += _describe_columns(describe_source(path), names_by_header, [*columns, *optional])

    file_name = path.name if isinstance(path, Path) else "triples"
    is_exported, rows = file_name in manifest.get("files", []), None
    if is_exported and isinstance(path, Path):
        rows = _read_exported_tsv(path, [*columns, optional[0]])
    if rows is None:
        rows = read_table(path, columns, optional, optional[0], on_header=record_header)
    graph.input_digests[file_name] = compute_source_digest(path, rows)
    # Format 1 guards cells against spreadsheets in every export; format 2 only in CSV without a schema.
    if is_exported and (
        manifest["format"] == 1 or (file_name.endswith(".csv") and "schema.sql" not in manifest["files"])
    ):
        rows = rows.apply(lambda column: column.str.removeprefix("'"))
    return rows


def _describe_columns(source: str, names_by_header: dict[str, str], known_names: list[str]) -> Iterator[str]:
    """Yield notes on the columns outside `known_names`, and on a `label` column with another header."""
    if headers := [header for header, name in names_by_header.items() if header and name not in known_names]:
        yield f"{source}: ignored the column{'s' * (len(headers) > 1)} {', '.join(headers)}."
    for header, name in names_by_header.items():
        if name == "label" and name in known_names and header.casefold() != name:
            yield f'{source}: the column "{header}" marks rows as true or false. Remove it if all are true.'


def _read_exported_tsv(path: Path, columns: list[str]) -> pd.DataFrame | None:
    """Read `path` verbatim, with no header detection. Return None if it lacks the layout of a TSV export."""
    with suppress(UnicodeDecodeError, csv.Error), path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))
        if (
            path.suffix == ".tsv"
            and {len(row) for row in rows} in ({3}, {4})
            and rows[0][:3] != TRIPLE_COLUMNS
        ):
            return pd.DataFrame(rows, range(1, len(rows) + 1), columns[: len(rows[0])], dtype="str")
    return None


def _add_exported_tables(
    graph: GraphFiles, train_path: Path, columns: list[str], manifest: dict[str, Any]
) -> None:
    """Add the tables that an export writes beside the splits. `mined` is read even without `manifest`."""
    for name in (*EXTRA_EXPORT_TABLES, "mined") if manifest else ("mined",):
        if (path := train_path.with_name(name + train_path.suffix)).is_file():
            rows = _read_triples(graph, path, columns, ["score"], manifest).reindex(
                columns=[*TRIPLE_COLUMNS, "score"]
            )
            scores = pd.to_numeric(rows["score"], errors="coerce").astype(float)
            graph.tables[name] = rows.assign(score=scores) if name == "mined" else rows[TRIPLE_COLUMNS]
    tables = graph.tables
    if "given" in tables:  # a TSV export repeats these rows in train.tsv
        tables["train"] = tables["train"][~match_rows(tables["train"], tables["given"])]
    if "mined" in tables:
        tables["mined"] = tables["mined"][match_rows(tables["mined"], tables["train"])]


def _has_common_header(splits: dict[str, pd.DataFrame]) -> bool:
    """Return whether all `splits` start with the same non-triple row, such as `h,r,t` or `0,1,2`."""
    if any(len(rows) < 2 for rows in splits.values()):
        return False
    first_rows = {tuple(rows[TRIPLE_COLUMNS].iloc[0]) for rows in splits.values()}
    relation = splits["train"]["relation"].iloc[0]
    is_relation_used = any((rows["relation"].iloc[1:] == relation).any() for rows in splits.values())
    return len(first_rows) == 1 and (not is_relation_used or set(*first_rows) == {"0", "1", "2"})


def _check_column_order(path: TableSource, rows: pd.DataFrame) -> None:
    """Reject training `rows` whose relations appear to be in the first or the last column of `path`."""
    values = {column: set(rows[column].unique()) for column in TRIPLE_COLUMNS}
    if (relation_count := len(values["relation"])) < MIN_ENTITY_COUNT:
        return
    overlaps = {
        frozenset((left_column, right_column)): len(values[left_column] & values[right_column])
        / len(values[left_column] | values[right_column])
        for left_column, right_column in combinations(TRIPLE_COLUMNS, 2)
    }
    head_tail_overlap = overlaps[frozenset(("head", "tail"))]
    for column, other_column, column_order in sorted(
        [("tail", "head", "head,tail,relation"), ("head", "tail", "relation,head,tail")],
        key=lambda candidate_layout: len(values[candidate_layout[0]]),
    ):
        distinct_count, overlap = len(values[column]), overlaps[frozenset(("relation", other_column))]
        # Integer relation and entity ids can overlap, so also check the distinct-value counts.
        has_entities = overlap >= max(MIN_ENTITY_OVERLAP, 2 * head_tail_overlap) and (
            distinct_count < relation_count or not rows["relation"].str.isdigit().all()
        )
        has_few_values = 3 * distinct_count <= relation_count and head_tail_overlap < MIN_ENTITY_OVERLAP
        if has_entities or has_few_values:
            raise InputError(
                f"{path} seems to have the columns {column_order}: its second column has {relation_count:,} "
                f"distinct values, and its {'third' if column == 'tail' else 'first'} has "
                f"{distinct_count:,}. Pass --columns {column_order}, or --columns {','.join(TRIPLE_COLUMNS)} "
                "if that is the order."
            )


def _parse_labels(source: str, rows: pd.DataFrame) -> pd.Series[bool]:
    """Validate `rows`, and return whether each is a true triple."""
    validate_triples(source, rows)
    if "label" not in rows:
        return pd.Series(True, index=rows.index)
    text = rows["label"].str.lower().str.replace("\N{MINUS SIGN}", "-").replace(LABEL_VALUES)
    labels = pd.to_numeric(text, errors="coerce")
    if len(invalid_rows := rows.index[~labels.isin([1, 0, -1])]):
        raise InputError(
            f'{source}: row {invalid_rows[0]} has "{rows["label"][invalid_rows[0]]}" as its fourth cell, '
            "which must be 1 or -1 in every row, or absent. Quote a value that contains the separator. "
            "To ignore the column, use a header such as head,relation,tail,weight."
        )
    return labels == 1


def _read_openke(graph: GraphFiles, directory: Path) -> None:
    """Read OpenKE's layout: ids in the order head, tail, relation, and optional files of their names."""
    graph.notes.append("Read OpenKE's layout.")
    for split in SPLIT_NAMES:
        path = directory / f"{split}2id.txt"
        graph.tables[split] = _read_openke_file(path, ["head", "tail", "relation"], r"(\d+)\s+(\d+)\s+(\d+)")[
            TRIPLE_COLUMNS
        ]
        graph.input_digests[path.name] = compute_file_digest(path)
    for kind, columns in {"entity": ["head", "tail"], "relation": ["relation"]}.items():
        if not (path := directory / f"{kind}2id.txt").is_file():
            continue
        graph.input_digests[path.name] = compute_file_digest(path)
        names = _read_openke_file(path, ["name", "id"], r"(.*\S)\s+(\d+)")
        if names["name"].duplicated().any() or names["id"].duplicated().any():
            raise InputError(f"{path} repeats a name or an id. Give each id one distinct name.")
        for split, rows in graph.tables.items():
            for column in columns:
                rows[column] = rows[column].map(names.set_index("id")["name"])
                if len(unnamed_rows := rows.index[rows[column].isna()]):
                    raise InputError(f"{path} lacks the {column} in row {unnamed_rows[0]} of {split}2id.txt.")


def _read_openke_file(path: Path, columns: list[str], row_pattern: str) -> pd.DataFrame:
    """Read a file whose first line is a row count, and whose other lines match `row_pattern`."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, and OpenKE's layout needs it.")
    lines = pd.Series(decode_text(str(path), path.read_bytes()).split("\n"), dtype="str").str.strip()
    lines.index += 1
    rows = lines[lines != ""].iloc[1:].str.extract(f"^{row_pattern}$").set_axis(columns, axis=1)
    if len(invalid_rows := rows.index[rows.isna().any(axis=1)]):
        raise InputError(f"{path}: row {invalid_rows[0]} is not {', '.join(columns)}, as in OpenKE's layout.")
    if rows.empty or lines[1] != str(len(rows)):
        raise InputError(
            f'{path} has {len(rows):,} rows under the first line "{lines[1][:40]}", '
            "which in OpenKE's layout is their count, above 0."
        )
    return rows
