"""Find the labels whose prose has some words, with a matching sentence of each.

The index and the scan of `sections` only propose passages, in the same order. `SentencePattern` decides, so
both give the same answers. The index is part of the tables' output, and is replaced with them.
"""

import sqlite3
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from extract.spl.passage_index import HEADED_PASSAGES_QUERY, LABEL_KEYS_QUERY, format_parquet_scan
from extract.spl.text_index import LABEL_NUMBER_FORMAT, PASSAGE_ORDER_SQL, TEXT_INDEX_NAME
from extract.spl.topics import classify_section, is_within_topic
from pipeline.errors import InputError
from pipeline.query.database import TableDatabase
from pipeline.query.text.patterns import SentencePattern, parse_patterns
from pipeline.query.text.section_names import resolve_topic

type Heading = tuple[str | None, str | None, str | None]
type HeadingFilter = Callable[[Heading], bool]
type CandidatePassage = tuple[str, Heading, Iterable[int]]

LABEL_NUMBERS_QUERY = f"SELECT label_number::INTEGER, set_id FROM ({LABEL_KEYS_QUERY})"
SCAN_QUERY = f"""
    SELECT text, (code, title, parent_titles), list(label_number::INTEGER)
    FROM ({HEADED_PASSAGES_QUERY}) JOIN ({LABEL_KEYS_QUERY}) USING (set_id)
    WHERE {{conditions}} GROUP BY text, code, title, parent_titles ORDER BY {PASSAGE_ORDER_SQL}
"""
OCCURRENCES_QUERY = """
    SELECT passage_id, heading_id, label_numbers FROM words CROSS JOIN occurrences ON passage_id = words.rowid
    WHERE words MATCH ? ORDER BY words.rowid
"""
HEADING_QUERY = "SELECT code, title, parent_titles FROM headings WHERE heading_id = ?"
TEXT_QUERY = "SELECT text FROM texts WHERE passage_id = ?"


class TextMatch(NamedTuple):
    """A `sentence` of a label. `section` is its section's title, or the topic if it has no title."""

    sentence: str
    section: str | None


def search_text(
    database: TableDatabase, text: str, section: str | None = None, set_ids: Container[str] | None = None
) -> dict[str, TextMatch]:
    """Return a sentence that matches `text`, by set id, for each label that has one.

    `section` is the name of a section to search, with its subsections. `set_ids` limits the labels.
    """
    patterns = parse_patterns(text)
    topic = None if section is None else resolve_topic(section)
    is_selected = cache(lambda heading: topic is None or is_within_topic(topic, *heading))
    set_id_by_number = dict(database.get_cached(TableDatabase.fetch_rows, LABEL_NUMBERS_QUERY))
    pending_numbers = {
        number for number, set_id in set_id_by_number.items() if set_ids is None or set_id in set_ids
    }
    index_paths = database.paths_by_table.get(TEXT_INDEX_NAME, [])
    scanned_passages = [] if index_paths else _scan_sections(database, patterns[0], is_selected)
    matches: dict[str, TextMatch] = {}
    for pattern in patterns:
        indexed_passages = (
            _search_index(Path(path), pattern, is_selected, pending_numbers) for path in index_paths
        )
        for passage, heading, label_numbers in chain(scanned_passages, *indexed_passages):
            matched_numbers = pending_numbers.intersection(label_numbers)
            if matched_numbers and (sentence := pattern.find_sentence(passage)):
                match = TextMatch(sentence, heading[1] or classify_section(*heading))
                matches |= dict.fromkeys(map(set_id_by_number.__getitem__, matched_numbers), match)
                pending_numbers -= matched_numbers
    return matches


def _scan_sections(
    database: TableDatabase, pattern: SentencePattern, is_selected: HeadingFilter
) -> list[CandidatePassage]:
    """Return the selected passages that may have the words of `pattern`."""
    prefilters = {f"prefilter_{index}": regex for index, regex in enumerate(pattern.list_prefilters())}
    query = SCAN_QUERY.format(
        sections=format_parquet_scan(database.paths_by_table["sections"]),
        conditions=" AND ".join(f"regexp_matches(text, ${name})" for name in prefilters),
    )
    rows = database.fetch_rows(query, **prefilters)
    return [row for row in rows if is_selected(row[1])]


def _search_index(
    index_path: Path, pattern: SentencePattern, is_selected: HeadingFilter, pending_numbers: set[int]
) -> Iterator[CandidatePassage]:
    """Yield the selected passages that may match `pattern`, of labels still in `pending_numbers`."""
    # Many passages have the same labels. Testing each array once saves a quarter of a common word's time.
    exhausted_arrays = set()
    try:
        with closing(sqlite3.connect(f"{index_path.as_uri()}?immutable=1&mode=ro", uri=True)) as index:
            get_heading = cache(lambda heading_id: index.execute(HEADING_QUERY, [heading_id]).fetchone())
            occurrences = index.execute(OCCURRENCES_QUERY, [pattern.format_index_query()])
            for passage_id, heading_id, number_array in occurrences:
                if number_array in exhausted_arrays or not is_selected(get_heading(heading_id)):
                    continue
                label_numbers = memoryview(number_array).cast(LABEL_NUMBER_FORMAT)
                if pending_numbers.isdisjoint(label_numbers):
                    exhausted_arrays.add(number_array)
                else:
                    [(text,)] = index.execute(TEXT_QUERY, [passage_id])
                    yield text, get_heading(heading_id), label_numbers
    except sqlite3.Error as error:
        raise InputError(
            f"{index_path} cannot be read ({error}). Make it again with `pipeline extract`."
        ) from error
