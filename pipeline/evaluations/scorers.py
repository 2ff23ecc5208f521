"""Convert a table of scores or a scoring function, which use names, to a model, which uses ids."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from models.core.arrays import FloatArray, IdArray
from models.core.graph import Graph
from models.evaluation.external_scores import FunctionScorer, TableScorer
from pipeline.datasets import TRIPLE_COLUMNS
from pipeline.datasets.encoding import decode_triples
from pipeline.errors import InputError, format_suggestion
from pipeline.readers.scores import convert_scores, format_triple

# Maps rows of `head`, `relation`, `tail` and `side` to one score for each row.
type ScoringFunction = Callable[[pd.DataFrame], ArrayLike]

SIDE_NAMES = ["tail", "head"]


def build_table_scorer(source: str, rows: pd.DataFrame, graph: Graph) -> TableScorer:
    """Index `rows`, from `normalize_scores`. Without a `side`, a score applies to both sides."""
    keys, row_indices = _compute_query_keys(source, rows, graph)
    sort_order = np.argsort(keys, kind="stable")
    keys, row_indices = keys[sort_order], row_indices[sort_order]
    if len(duplicate_indices := row_indices[1:][keys[1:] == keys[:-1]]):
        raise InputError(
            f"{source} has duplicate rows for {format_triple(rows, duplicate_indices.min())} "
            f"({len(np.unique(duplicate_indices)):,} duplicate). Keep one score for each triple"
            + ("." if graph.bipartite else ' and side, with "head" or "tail" in a column "side".')
        )
    return TableScorer(graph, keys, rows["score"].to_numpy()[row_indices])


def build_function_scorer(source: str, scoring_function: ScoringFunction, graph: Graph) -> FunctionScorer:
    def score_queries(queries: IdArray) -> FloatArray:
        side_ids, relations = np.divmod(queries[:, 1], len(graph.relations))
        triples = np.where(side_ids[:, None], queries[:, ::-1], queries)
        triples[:, 1] = relations
        table = pa.table(decode_triples(graph, triples) | {"side": pa.array(SIDE_NAMES).take(side_ids)})
        values = np.asarray(scoring_function(table.to_pandas()))
        if values.shape != (len(queries),):
            raise InputError(
                f"{source} returned an array of shape {values.shape} for {len(queries):,} rows. "
                "Return one score for each row."
            )
        return convert_scores(source, table.to_pandas(), pd.Series(values))

    return FunctionScorer(graph, score_queries)


def _compute_query_keys(source: str, rows: pd.DataFrame, graph: Graph) -> tuple[IdArray, IdArray]:
    """Return the key of each query that `rows` scores, and the index of its row."""
    vocabularies = zip(TRIPLE_COLUMNS, (graph.heads, graph.relations, graph.tails), strict=True)
    triples = np.stack([_encode_names(source, rows[column], names) for column, names in vocabularies], axis=1)
    keys, row_indices = graph.compute_keys(graph.build_queries(triples)), np.arange(len(rows))
    row_indices = np.resize(row_indices, len(keys))
    if "side" not in rows:
        return keys, row_indices
    side_ids = _encode_names(source, rows["side"], SIDE_NAMES)
    is_selected = side_ids[row_indices] == np.arange(len(keys)) // len(rows)
    if not is_selected.any():
        raise InputError(f'{source} has only rows whose side is "head", but this dataset predicts tails.')
    return keys[is_selected], row_indices[is_selected]


def _encode_names(source: str, column: pd.Series, vocabulary: list[str]) -> IdArray:
    """Return the index in `vocabulary` of each value of the categorical `column`."""
    names = pd.Index([*(str(name).strip() for name in column.cat.categories), ""])  # null has the code -1
    codes = column.cat.codes.to_numpy()
    ids = pd.Index(vocabulary).get_indexer(names)[codes]
    if len(unknown_codes := pd.unique(codes[ids < 0])):
        name = names[int(unknown_codes[0])]
        raise InputError(
            f'{source} has the unknown {column.name} "{name[:100]}" ({len(unknown_codes):,} unknown). '
            f"Use the dataset's names. {format_suggestion(name, vocabulary, 1)}"
        )
    return ids
