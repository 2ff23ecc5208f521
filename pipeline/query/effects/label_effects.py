"""List the text triples of one label."""

from typing import NamedTuple

import duckdb

from pipeline.storage.connections import translate_read_errors
from pipeline.storage.text_triples import MANAGEMENT_RANK_SQL, PROBABLE_SCORE, TextTriples


class LabelEffect(NamedTuple):
    """One row of the text triples. Format 1 has None in the fields after `evidence`."""

    set_id: str
    head: str
    relation: str
    tail: str
    concept: str
    score: float
    evidence: str
    concept_id: str | None
    frequency: float | None
    placebo_frequency: float | None
    boxed_warning: bool | None
    section_code: str | None
    position: int | None
    mechanism: str | None
    management: str | None


LABEL_EFFECTS_QUERY = f"""
    SELECT * FROM (
        SELECT DISTINCT ON (relation, concept) {", ".join(LabelEffect._fields)} FROM (
            SELECT * REPLACE (bool_or(boxed_warning) OVER (PARTITION BY relation, concept) AS boxed_warning)
            FROM ({{triples}})
            WHERE set_id = $set_id AND score >= {PROBABLE_SCORE} AND head = coalesce($head, head)
        )
        ORDER BY {MANAGEMENT_RANK_SQL}, frequency DESC NULLS LAST, score DESC, tail, head
    )
    ORDER BY relation, {MANAGEMENT_RANK_SQL}, boxed_warning DESC, frequency DESC NULLS LAST, score DESC,
        concept
"""


def list_label_effects(
    connection: duckdb.DuckDBPyConnection, text_triples: TextTriples, set_id: str, head: str | None = None
) -> list[LabelEffect]:
    """Return one row per relation and concept of the label `set_id`, for the product name `head` if given."""
    query = LABEL_EFFECTS_QUERY.format(triples=text_triples.query)
    with translate_read_errors(text_triples.path, "mine"):
        rows = connection.execute(query, {"set_id": set_id, "head": head}).fetchall()
    return list(map(LabelEffect._make, rows))
