"""Build a `Dataset` from a user's graph, and convert the arguments of the Python API to one."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS, Dataset, list_entities, match_rows, open_dataset
from pipeline.datasets.graph_files import GraphFiles, read_graph, validate_triples
from pipeline.errors import InputError
from pipeline.execution.progress import print_message
from pipeline.readers.tabular import FrameSource, compute_frame_digest, convert_cells
from pipeline.storage.manifests import combine_digests

type DatasetArgument = str | Path | pd.DataFrame | Dataset


def convert_to_dataset(source: DatasetArgument) -> Dataset:
    """Return the dataset of `source`: a path, a name, a `Dataset`, or triples, which `import` would split.

    The result's `directory` is None unless it equals a stored dataset.
    """
    match source:
        case str() | PathLike():
            return open_dataset(source)
        case Dataset():
            return source if _matches_directory(source) else _validate_dataset(source)
        case pd.DataFrame():
            graph = read_graph(FrameSource(source))
            for note in graph.notes:
                print_message(note)
            return build_dataset(graph)
    raise InputError(
        f"The dataset is a {type(source).__name__}. Pass a path, a name, a Dataset or a DataFrame of triples."
    )


def build_dataset(graph: GraphFiles, bipartite: bool = False) -> Dataset:
    """Return the dataset of `graph`, which is not stored."""
    tables = graph.tables
    bipartite = bipartite or "given" in tables  # only `formulations`, which is bipartite, has that table
    entities, added_relations = list_entities(tables, bipartite), []
    if "mined" in tables:
        # As after `augment`, an entity is a candidate only if a stated triple has it as an answer.
        stated_tables = tables | {"train": tables["train"][~match_rows(tables["train"], tables["mined"])]}
        entities = list_entities(stated_tables, bipartite)
        stated_relations = (
            rows["relation"].unique() for name, rows in stated_tables.items() if name != "mined"
        )
        added_relations = sorted(set(tables["mined"]["relation"]).difference(*stated_relations))
    provenance = {"stage": "import", "files": list(graph.input_digests)}
    return _set_content_digest(
        Dataset(
            {name: rows.reset_index(drop=True) for name, rows in tables.items()} | {"entities": entities},
            bipartite,
            provenance | ({"settings": graph.settings.model_dump()} if graph.settings else {}),
            graph.invented,
            added_relations,
            graph.input_digests,
        )
    )


def _matches_directory(dataset: Dataset) -> bool:
    """Return whether `dataset` is stored, and neither it nor its files changed since it was opened."""
    try:
        stored_dataset = open_dataset(dataset.directory) if dataset.directory else None
    except InputError:
        return False
    return (
        stored_dataset is not None
        and replace(stored_dataset, tables={}) == replace(dataset, tables={})
        and _compute_content_digest(stored_dataset) == _compute_content_digest(dataset)
    )


def _validate_dataset(dataset: Dataset) -> Dataset:
    """Validate the triples of `dataset`, which the caller built or edited, and update its entities."""
    triple_tables = {}
    for name in dict.fromkeys([*SPLIT_NAMES, *dataset.triple_tables]):
        if not set(TRIPLE_COLUMNS) <= set(dataset.tables.get(name, ())):
            raise InputError(f'The dataset has no table "{name}" with the columns head, relation and tail.')
        triple_tables[name] = convert_cells(dataset.tables[name][TRIPLE_COLUMNS])
        validate_triples(f'The table "{name}"', triple_tables[name])
    tables = dataset.tables | {name: rows.reset_index(drop=True) for name, rows in triple_tables.items()}
    entities = list_entities(triple_tables, dataset.bipartite)
    if "entities" in tables:
        entities = _update_entities(replace(dataset, tables=tables), entities)
    if "mined" in tables:
        tables["mined"] = tables["mined"][match_rows(tables["mined"], tables["train"])]
    return _set_content_digest(replace(dataset, tables=tables | {"entities": entities}, directory=None))


def _update_entities(dataset: Dataset, entities: pd.DataFrame) -> pd.DataFrame:
    """Return `entities` with their columns in `dataset`. Attributes and mined tails stay non-candidates."""
    keys, previous_entities, triples = ["side", "name"], dataset.tables["entities"], dataset.tables["train"]
    is_stated = ~match_rows(triples, dataset.concat_triples("mined"))
    is_target = match_rows(triples, dataset.concat_triples("valid", "test"), ["relation"])
    target_triples = triples[is_stated & (is_target | ("given" not in dataset.tables))]
    answers = list_entities({"train": target_triples}, dataset.bipartite).query("candidate")
    retained_entities = previous_entities[match_rows(previous_entities, entities, keys)]
    retained_entities["candidate"] |= match_rows(retained_entities, answers, keys)
    retained_entities["candidate"] &= match_rows(retained_entities, entities[entities["candidate"]], keys)
    new_entities = entities[~match_rows(entities, retained_entities, keys)]
    return pd.concat([retained_entities, new_entities], ignore_index=True)


def _set_content_digest(dataset: Dataset) -> Dataset:
    return replace(dataset, digest=_compute_content_digest(dataset))


def _compute_content_digest(dataset: Dataset) -> str:
    """Return a digest of the tables of `dataset`, without the lists of products, which cannot be hashed."""
    digests = {
        name: compute_frame_digest(rows.drop(columns="products", errors="ignore"))
        for name, rows in dataset.tables.items()
    }
    return combine_digests(digests | {"added_relations": str(dataset.added_relations)})
