"""Compare the prose of the labels that two directories of tables both have.

A passage is identified by its label, its section's code and its text, so an insertion is one change.
"""

import re
from collections.abc import Iterator
from itertools import batched, groupby
from operator import attrgetter
from typing import NamedTuple

from rapidfuzz import fuzz, process

from extract.spl.passage_index import format_parquet_scan
from extract.spl.topics import TOPICS, classify_section
from pipeline.execution.progress import track_progress
from pipeline.query.database import SELECTED_IDS_SQL, TableDatabase
from pipeline.query.diff.changes import RecordChange

# Bounds the memory of one query.
LABELS_PER_BATCH = 3000
# A removed and an added passage of one section are one changed passage from this similarity, in percent.
MIN_SIMILARITY = 60
TOKEN_PATTERN = re.compile(r"\w+|\S")
# The range lets DuckDB skip the files of other labels.
BOTH_SECTIONS_SQL = """(
    SELECT set_id, is_new, position, code, title, parent_titles, text, kind
    FROM (SELECT *, false AS is_new FROM {} UNION ALL BY NAME SELECT *, true AS is_new FROM {})
    WHERE set_id BETWEEN $first_id AND $last_id
)"""
# Checksums first select the sections that differ, which halves the time for 54,000 labels.
DIFFERING_SECTIONS_QUERY = f"""
    CREATE TABLE differing_sections AS SELECT DISTINCT set_id, code FROM (
        SELECT set_id, code, sum(hash(text, title, parent_titles)) AS checksum FROM {{sections}}
        GROUP BY set_id, code, is_new
    )
    GROUP BY set_id, code, checksum HAVING count(*) = 1 AND set_id IN {SELECTED_IDS_SQL}
"""
# A section's titles are compared too, as one passage that precedes its others.
TITLES_SQL = """
    UNION ALL SELECT set_id, is_new, min(position) - 0.5, code, title, parent_titles,
        concat_ws(' > ', parent_titles, title), true
    FROM sections WHERE title IS NOT NULL GROUP BY set_id, is_new, code, title, parent_titles
"""
DIFFERENCE_QUERY = f"""
    WITH
        sections AS MATERIALIZED (
            FROM {{sections}} WHERE hash(set_id, code) IN (SELECT hash(set_id, code) FROM differing_sections)
        ),
        passages AS NOT MATERIALIZED (
            SELECT *, hash(set_id, code, is_title, {{comparison}}) AS passage_hash FROM (
                SELECT set_id, is_new, position, code, title, parent_titles, {{text}} AS text,
                    false AS is_title
                FROM sections WHERE kind <> 'title' {TITLES_SQL}
            )
        ),
        differences AS (
            SELECT passage_hash, sum(if(is_new, 1, -1)) AS count_change FROM passages GROUP BY passage_hash
            HAVING {{condition}}
        )
    SELECT set_id, is_new, position, code, title, parent_titles, text, is_title
    FROM passages JOIN differences USING (passage_hash) WHERE is_new = (count_change > 0)
    QUALIFY row_number() OVER (PARTITION BY passage_hash ORDER BY position DESC) <= abs(count_change)
    ORDER BY set_id, position, is_new, text
"""
SAME_FORMAT_SQL = {"text": "text", "comparison": "text", "condition": "count_change <> 0"}
# Format 1 has other white space, does not repeat spanning cells, and lacks Recent Major Changes. So tables
# are compared as sets of cells, and texts by their letters, digits and signs.
CROSS_FORMAT_SQL = {
    "text": r"unnest(if(kind = 'row', regexp_split_to_array(text, ' ?\| ?'), [text]))",
    "comparison": r"regexp_replace(text, '[\s\pZ•]', '', 'g')",
    "condition": f"""min(is_new) = max(is_new) AND min(text) <> ''
        AND min(code) IS DISTINCT FROM '{TOPICS["recent major changes"].codes[0]}'""",
}


class DifferingPassage(NamedTuple):
    """A passage that only the old version has, or only the new one if `is_new`."""

    set_id: str
    is_new: bool
    position: float
    code: str | None
    title: str | None
    parent_titles: str | None
    text: str
    is_title: bool

    @property
    def comparison_key(self) -> tuple[str | None, list[str]]:
        """Return `code`, and the words and signs of `text` without the white space between them."""
        return self.code, TOKEN_PATTERN.findall(self.text)

    @property
    def section_name(self) -> str | None:
        return self.title or classify_section(self.code, self.title, self.parent_titles)


def compare_prose(
    old_database: TableDatabase, new_database: TableDatabase, set_ids: set[str], is_same_format: bool
) -> Iterator[RecordChange]:
    """Yield the changes from `old_database` to `new_database` in the prose of the labels `set_ids`."""
    if not set_ids:
        return
    sections = BOTH_SECTIONS_SQL.format(
        *(
            format_parquet_scan(database.paths_by_table["sections"])
            for database in (old_database, new_database)
        )
    )
    new_database.fetch_rows(
        DIFFERING_SECTIONS_QUERY.format(sections=sections),
        ids=set_ids,
        first_id=min(set_ids),
        last_id=max(set_ids),
    )
    differing_ids = new_database.fetch_column(
        "SELECT DISTINCT set_id FROM differing_sections ORDER BY set_id"
    )
    query = DIFFERENCE_QUERY.format(
        sections=sections, **SAME_FORMAT_SQL if is_same_format else CROSS_FORMAT_SQL
    )
    with track_progress("Comparing prose", len(differing_ids)) as advance_progress:
        for batch in batched(differing_ids, LABELS_PER_BATCH, strict=False):
            rows = new_database.fetch_rows(query, first_id=batch[0], last_id=batch[-1])
            for _, passages in groupby(map(DifferingPassage._make, rows), attrgetter("set_id")):
                yield from _pair_passages(list(passages))
            advance_progress(len(batch))


def _pair_passages(passages: list[DifferingPassage]) -> Iterator[RecordChange]:
    """Yield the changes of one label. An added passage that resembles a removed one is a change of it."""
    removed_passages = {index: passage for index, passage in enumerate(passages) if not passage.is_new}
    changes = {}
    for index, passage in enumerate(passages):
        if not passage.is_new:
            continue
        candidates = {
            key: candidate.text
            for key, candidate in removed_passages.items()
            if candidate.is_title == passage.is_title
            and (candidate.code == passage.code or candidate.text == passage.text)
        }
        match = process.extractOne(passage.text, candidates, scorer=fuzz.ratio, score_cutoff=MIN_SIMILARITY)
        old_passage = removed_passages.pop(match[2]) if match else None
        if not old_passage or old_passage.comparison_key != passage.comparison_key:
            changes[index] = _build_change(old_passage, passage)
    changes |= {index: _build_change(passage, None) for index, passage in removed_passages.items()}
    for index in sorted(changes):
        yield changes[index]


def _build_change(old_passage: DifferingPassage | None, new_passage: DifferingPassage | None) -> RecordChange:
    passage = new_passage or old_passage
    assert passage
    change = RecordChange(
        passage.set_id,
        None,
        "section",
        "changed" if old_passage and new_passage else "added" if new_passage else "removed",
        old_passage.text if old_passage else None,
        new_passage.text if new_passage else None,
        "title" if passage.is_title else "text",
        passage.section_name,
    )
    if old_passage and old_passage.code != passage.code:
        sections = (f"{item.section_name or 'untitled'} ({item.code})" for item in (old_passage, passage))
        return change._replace(field="section", detail=" -> ".join(sections))
    return change
