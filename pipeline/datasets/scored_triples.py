"""Read the input of `augment`, and aggregate it in DuckDB: most labels repeat another label's triples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from extract.mining.interactions import CONTRAINDICATION_RELATION, INTERACTION_RELATION
from pipeline.datasets import TRIPLE_COLUMNS
from pipeline.datasets.entities import fold_names
from pipeline.errors import InputError
from pipeline.readers.tabular import (
    TableSource,
    compute_source_digest,
    describe_source,
    read_source_metadata,
    read_table,
)
from pipeline.storage.connections import open_connection
from pipeline.storage.parquet_metadata import TEXT_TRIPLES_KIND, validate_text_triples_format
from pipeline.storage.text_triples import open_text_triples

SCORED_TRIPLE_COLUMNS = [*TRIPLE_COLUMNS, "score"]
CONCEPT_COLUMNS = ["concept", "concept_id"]
DISTINCT_TRIPLES_QUERY = """
    SELECT head, relation, tail, coalesce(nullif(concept, ''), tail) AS concept, max(score) AS score,
        count(*) AS count
    FROM scored_triples WHERE score >= $min_score GROUP BY ALL
"""
CONCEPTS_QUERY = "SELECT DISTINCT concept, concept_id FROM scored_triples WHERE concept_id != '' ORDER BY ALL"
TOTALS_QUERY = "SELECT count(*), list(DISTINCT set_id) FROM scored_triples"


@dataclass(frozen=True)
class ScoredTriples:
    """`rows` has each distinct triple of sufficient score, with its `concept`, top `score` and `count`.

    `concepts`, `row_count` and `set_ids` also cover the rows of lower scores.
    """

    rows: pd.DataFrame
    concepts: pd.DataFrame
    row_count: int
    set_ids: set[str]
    metadata: dict[str, Any]
    digest: str


def read_scored_triples(path: TableSource, min_score: float, include_interactions: bool) -> ScoredTriples:
    """Read the output of `mine`, or a user's table, whose interactions are always included."""
    metadata, user_rows = read_source_metadata(path), pd.DataFrame()
    validate_text_triples_format(source_path := Path(str(path)), metadata)
    with open_connection(source_path, "mine") as connection:
        if metadata.get("kind") == TEXT_TRIPLES_KIND:
            triples = connection.sql(open_text_triples(source_path).query)
            if not include_interactions:
                triples = triples.filter(f"relation NOT IN {INTERACTION_RELATION, CONTRAINDICATION_RELATION}")
        else:
            triples = connection.from_arrow(pa.Table.from_pandas(user_rows := _read_user_table(path)))
        triples.create_view("scored_triples")
        rows = connection.sql(DISTINCT_TRIPLES_QUERY, params={"min_score": min_score}).to_arrow_table()
        concepts = connection.sql(CONCEPTS_QUERY).to_arrow_table()
        [(row_count, set_ids)] = connection.sql(TOTALS_QUERY).fetchall()
    return ScoredTriples(
        rows.to_pandas(),
        concepts.to_pandas(),
        row_count,
        set(set_ids or ()) - {""},
        metadata,
        compute_source_digest(path, user_rows),
    )


def _read_user_table(path: TableSource) -> pd.DataFrame:
    source, optional_columns = describe_source(path), [*CONCEPT_COLUMNS, "set_id"]
    rows = read_table(path, SCORED_TRIPLE_COLUMNS, optional_columns)
    for column in SCORED_TRIPLE_COLUMNS:
        if len(empty_rows := rows.index[fold_names(rows[column]) == ""]):
            raise InputError(f"{source}: row {empty_rows[0]} has no {column}. Fill it in or remove the row.")
    # A score is at most 1, so a comma is a decimal separator.
    score_texts = rows["score"].str.replace(",", ".")
    scores = pd.to_numeric(score_texts.str.removesuffix("%"), errors="coerce") / (
        1 + 99 * score_texts.str.endswith("%")
    )
    if len(invalid_rows := rows.index[~scores.between(0, 1)]):
        raise InputError(
            f'{source}: row {invalid_rows[0]} has the score "{rows["score"][invalid_rows[0]]}", '
            "not a number from 0 to 1."
        )
    rows = rows.reindex(columns=SCORED_TRIPLE_COLUMNS + optional_columns, fill_value="").astype("str")
    return rows.assign(score=scores.astype(float))
