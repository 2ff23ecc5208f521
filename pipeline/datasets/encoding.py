"""Convert between a dataset's names and the ids that models use."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from models.core.arrays import IdArray, sort_unique
from models.core.graph import Graph
from models.evaluation.classification import LabelledTriples
from pipeline.datasets import TRIPLE_COLUMNS, Dataset
from pipeline.datasets.categories import index_names


@dataclass(frozen=True)
class EncodedDataset:
    """`graph` is the training graph plus the held-out entities. `splits` maps split names to triples."""

    graph: Graph
    splits: dict[str, LabelledTriples]


def encode_dataset(dataset: Dataset, splits: tuple[str, ...] = ("valid", "test")) -> EncodedDataset:
    """Encode the training graph of `dataset`, its given facts and the held-out `splits`."""
    held_out_triples = dataset.concat_triples(*splits, *(f"{split}_false" for split in splits), "given")
    graph = _build_training_graph(dataset).add_unseen_entities(
        held_out_triples["head"].unique().tolist(), held_out_triples["tail"].unique().tolist()
    )

    def encode_table(name: str) -> IdArray:
        return encode_triples(graph, dataset.concat_triples(name))

    return EncodedDataset(
        replace(graph, given_facts=encode_table("given")),
        {split: LabelledTriples(encode_table(split), encode_table(f"{split}_false")) for split in splits},
    )


def encode_triples(graph: Graph, triples: pd.DataFrame) -> IdArray:
    """Return the ids of `triples` in `graph`, with -1 for an unknown name."""
    vocabularies = (graph.heads, graph.relations, graph.tails)
    ids = [
        index_names(triples[column], names)
        for column, names in zip(TRIPLE_COLUMNS, vocabularies, strict=True)
    ]
    return np.stack(ids, axis=1).astype(np.int64)


def decode_triples(graph: Graph, triples: IdArray) -> dict[str, pa.Array]:
    """Return the columns `head`, `relation` and `tail`, with the names of `triples` in `graph`."""
    vocabularies = (graph.heads, graph.relations, graph.tails)
    return {
        column: pa.array(names, pa.string()).take(ids)
        for column, names, ids in zip(TRIPLE_COLUMNS, vocabularies, triples.T, strict=True)
    }


def _build_training_graph(dataset: Dataset) -> Graph:
    training_triples, entities = dataset.tables["train"], dataset.tables["entities"]
    candidate_names = entities.loc[entities["candidate"], "name"].tolist()
    heads, tails = (sorted(training_triples[side].unique().tolist()) for side in ("head", "tail"))
    tails = list(dict.fromkeys(candidate_names + tails + ([] if dataset.bipartite else heads)))
    heads = heads if dataset.bipartite else tails
    # A relation that is absent from training still gets an id, so that its triples are evaluated.
    relations = set(dataset.concat_triples(*dataset.triple_tables)["relation"].unique())
    base_relations = sorted(relations - set(dataset.added_relations))
    given_relations = set(dataset.concat_triples("given")["relation"].unique())
    if given_relations:  # a rare input relation may occur in no held-out head
        given_relations |= set(base_relations) - set(
            dataset.concat_triples("valid", "test")["relation"].unique()
        )
    graph = Graph(
        heads=heads,
        relations=base_relations + dataset.added_relations,
        tails=tails,
        facts=np.empty((0, 3), np.int64),
        bipartite=dataset.bipartite,
        seen_head_count=len(heads),
        seen_tail_count=len(tails),
        candidate_count=len(candidate_names),
        base_relation_count=len(base_relations),
        given_relation_ids=tuple(sorted(map(base_relations.index, given_relations))),
        family_ids=_encode_groups(entities, "head", "family", heads),
        tail_group_ids=_encode_groups(entities, "tail", "excipient", tails),
    )
    keys = sort_unique(graph.compute_keys(encode_triples(graph, training_triples)))
    return replace(graph, facts=graph.decode_keys(keys))


def _encode_groups(entities: pd.DataFrame, side: str, column: str, names: list[str]) -> IdArray:
    """Return an id for the `column` of each of `names` on `side`. A null value gets a unique id."""
    if column not in entities:
        return np.arange(len(names))
    values = entities[entities["side"] == side].set_index("name")[column].reindex(names)
    group_ids, _ = pd.factorize(values, sort=True)
    return np.where(group_ids < 0, -1 - np.arange(len(names)), group_ids).astype(np.int64)
