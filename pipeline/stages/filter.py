"""The `filter` stage: build Zhang's PRUniq and PRFreq (section 3.1.2), and `formulations`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from pipeline.config.settings import CommaSeparatedList
from pipeline.datasets import (
    SPLIT_NAMES,
    TRIPLE_COLUMNS,
    Dataset,
    InsufficientDataError,
    list_entities,
    write_datasets,
)
from pipeline.datasets.attributes import AttributeTriples, read_attributes
from pipeline.datasets.class_triples import add_class_triples
from pipeline.datasets.entities import describe_entities, fold_names, identify_tails, unify_spellings
from pipeline.datasets.formulations import FOLD_COUNT, build_formulation_tables
from pipeline.datasets.splitting import SplitSettings, assign_buckets, hash_keys, join_keys
from pipeline.execution.progress import Advance, track_progress
from pipeline.readers.tabular import TableSource
from pipeline.storage import paths
from pipeline.storage.outputs import check_parent_directory

# The relative durations of the steps, for the progress bar.
STEP_WEIGHTS = {"read": 1, "formulations": 8, "splits": 3, "write": 1}


class FilterSettings(SplitSettings):
    relations: CommaSeparatedList[str] = Field(
        ["contains_ingredient", "dosage_form", "package_form", "consumed_in"],
        min_length=1,
        description="The relations to keep",
    )
    label_types: CommaSeparatedList[str] = Field(
        [],
        description="`prescription`, `otc`, `vaccine`, `plasma`, `animal`, `bulk` or type codes. "
        "Empty selects all, except animal and bulk labels in `formulations`",
    )
    min_tail_count: int = Field(6, ge=1, description="Triples that a tail needs to stay in PRFreq")
    fold: int = Field(
        0, ge=0, lt=FOLD_COUNT, description="Which fold of the formulations is held out, from 0"
    )


@dataclass(frozen=True)
class FilterResult:
    """`omission_reasons` maps the name of each dataset absent from `datasets` to the cause."""

    output_directory: Path
    datasets: dict[str, Dataset]
    omission_reasons: dict[str, str]
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join(
            [
                *self.notes,
                *(f"{self.output_directory / name}: {dataset}." for name, dataset in self.datasets.items()),
                *(f"Left out {name}: {reason}" for name, reason in self.omission_reasons.items()),
            ]
        )


def filter_triples(
    triples: TableSource,
    output_directory: Path,
    settings: FilterSettings | None = None,
    keep_going: bool = False,
    links_directory: Path | None = None,
) -> FilterResult:
    """Build the datasets in the directory `output_directory` from `triples`: the tables, or a plain file.

    With `keep_going`, a dataset with too little data is written as a placeholder. Without it, too little
    data for `pruniq` or `prfreq` raises `InsufficientDataError` before anything is written, and a
    placeholder for `formulations` is written only to replace an earlier output. The relation
    `pharmacologic_class` comes from the links in `links_directory`.
    """
    settings = settings or FilterSettings()
    if not paths.is_same_path(output_directory, paths.DATASETS_DIRECTORY):
        check_parent_directory(output_directory, "dataset")
    with track_progress("Filtering", sum(STEP_WEIGHTS.values())) as advance_progress:
        attributes = add_class_triples(read_attributes(triples), settings.relations, links_directory)
        advance_progress(STEP_WEIGHTS["read"])
        datasets, omission_reasons, notes = _build_datasets(
            attributes, settings, keep_going, advance_progress
        )
        placeholders = {
            name: reason
            for name, reason in omission_reasons.items()
            if keep_going or (output_directory / name).exists()
        }
        datasets = write_datasets(
            datasets, placeholders, attributes.invented, attributes.input_digests, output_directory
        )
    return FilterResult(output_directory, datasets, omission_reasons, notes)


def _build_datasets(
    attributes: AttributeTriples, settings: FilterSettings, keep_going: bool, advance_progress: Advance
) -> tuple[dict[str, Dataset], dict[str, str], list[str]]:
    """Return the `datasets`, `omission_reasons` and `notes` of a `FilterResult`."""
    provenance = {"stage": "filter", "settings": settings.model_dump(mode="json")}
    tables: dict[str, dict[str, pd.DataFrame]] = {}
    omission_reasons: dict[str, str] = {}
    notes: list[str] = []

    @contextmanager
    def record_omission(*names: str, is_optional: bool = keep_going) -> Iterator[None]:
        try:
            yield
        except InsufficientDataError as error:
            if not is_optional:
                raise
            omission_reasons.update(dict.fromkeys(names, str(error)))

    # The largest dataset is built first, while the least memory is in use.
    with record_omission("formulations", is_optional=True):
        tables["formulations"] = build_formulation_tables(
            attributes, settings.label_types, settings.fold, settings.seed
        )
    advance_progress(STEP_WEIGHTS["formulations"])
    with record_omission("pruniq", "prfreq"):
        rows, provenance["rows"], notes = attributes.select_rows(settings.relations, settings.label_types)
        rows = identify_tails(rows.assign(head=unify_spellings(rows["head"])))
        unique_triples = rows.drop_duplicates(TRIPLE_COLUMNS).sort_values(TRIPLE_COLUMNS)
        unique_triples["hash"] = _hash_triples(unique_triples, settings.seed)
        tail_counts = unique_triples.groupby("tail")["tail"].transform("size")
        for name, min_tail_count in {"pruniq": 1, "prfreq": settings.min_tail_count}.items():
            with record_omission(name):
                selected_triples = unique_triples[tail_counts >= min_tail_count]
                splits = _split_triples(selected_triples, name, attributes.source, settings, notes)
                entities = describe_entities(list_entities(splits, bipartite=True), rows)
                tables[name] = splits | {"entities": entities}

    advance_progress(STEP_WEIGHTS["splits"])
    datasets = {
        name: Dataset(tables[name], True, provenance, attributes.invented, [], attributes.input_digests)
        for name in paths.FILTERED_DATASETS
        if name in tables
    }
    return datasets, omission_reasons, notes


def _hash_triples(triples: pd.DataFrame, seed: int) -> NDArray[np.float64]:
    """Hash `triples` by folded name and `tail_code`, since new labels can change an entity's spelling."""
    heads, relations, tails = (fold_names(triples[column]) for column in TRIPLE_COLUMNS)
    tail_codes = triples["tail_code"].astype("str")
    return hash_keys(join_keys(heads, relations, tail_codes.mask(tail_codes == "", tails)), seed)


def _split_triples(
    triples: pd.DataFrame, name: str, source: str, settings: FilterSettings, notes: list[str]
) -> dict[str, pd.DataFrame]:
    """Split `triples` by their column `hash`. `name` and `source` are for the error and the `notes`."""
    if not settings.can_split(len(triples)):
        remedy = f", or lower min_tail_count ({settings.min_tail_count})" if name == "prfreq" else ""
        raise InsufficientDataError(
            f"{source} gives {len(triples)} triples for {name}, too few to split into train, valid and test. "
            f"Use more labels{remedy}."
        )
    buckets, reassigned_count = assign_buckets(triples["hash"].to_numpy(), settings.split)
    if reassigned_count:
        notes.append(
            f"{name} is so small that a split was empty. Triples reassigned to fill it, "
            f"whose split can change with more labels: {reassigned_count}."
        )
    return {
        split: triples.loc[buckets == index, TRIPLE_COLUMNS].astype("str").reset_index(drop=True)
        for index, split in enumerate(SPLIT_NAMES)
    }
