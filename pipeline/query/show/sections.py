"""Fetch a label's passages, list its sections, and select the passages of one."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from extract.spl.passage_index import format_parquet_scan
from extract.spl.text_index import fold_text
from extract.spl.topics import TOPICS, classify_section, find_topic, is_within_topic
from pipeline.query.database import TableDatabase
from pipeline.query.find.passages import list_section_paths

# The possible headings at the start of a passage: its first line, the words before a colon, or its capitals.
INLINE_HEADING_PATTERNS = tuple(map(re.compile, (r".{4,100}(?!.)", r"[^:\n]{4,60}(?=:)", r"[^a-z\n]{16,}\b")))
GROUP_TOPICS = {topic for topic, definition in TOPICS.items() if definition.scope == "group"}


class LabelPassage(NamedTuple):
    """The columns of `sections` that every format has."""

    set_id: str
    position: int
    section: int
    code: str | None
    title: str | None
    parent_titles: str | None
    kind: str
    block: int | None
    list_depth: int
    table_header: str | None
    text: str

    @property
    def topic(self) -> str | None:
        return classify_section(self.code, self.title, self.parent_titles)


def fetch_passages(database: TableDatabase, set_id: str) -> list[LabelPassage]:
    """Return the passages of the label `set_id`, in order."""
    sections = format_parquet_scan(list_section_paths(database, [set_id]))
    query = (
        f"SELECT {', '.join(LabelPassage._fields)} FROM {sections} WHERE set_id = $set_id ORDER BY position"
    )
    return list(map(LabelPassage._make, database.fetch_rows(query, set_id=set_id)))


def list_sections(passages: list[LabelPassage]) -> list[dict[str, str | None]]:
    """Return the `topic` and `title` of the first section of each topic, and of each one without a topic."""
    sections: dict[str | None, dict[str, str | None]] = {}
    for passage in passages:
        topic = passage.topic
        titles = [*filter(None, (passage.parent_titles or "").split(" > ")), passage.title]
        title = next((title for title in titles if classify_section(None, title, None) == topic), titles[-1])
        if topic or title:
            sections.setdefault(topic or title, {"topic": topic, "title": title})
    return list(sections.values())


def select_passages(passages: list[LabelPassage], section_name: str) -> list[LabelPassage]:
    """Return the `passages` of the topic `section_name`, or else of the sections with it in their title."""
    topic = find_topic(section_name)
    if topic:
        selection = {
            passage
            for passage in passages
            if is_within_topic(topic, passage.code, passage.title, passage.parent_titles)
        }
        # A section without a topic is often a table of contents, so it is searched only as a fallback.
        broad_topics = GROUP_TOPICS if selection else {*GROUP_TOPICS, None}
        broad_passages = (passage for passage in passages if passage.topic in broad_topics)
        return sorted(selection.union(_select_under_inline_headings(broad_passages, topic)))
    folded_name = fold_text(section_name).strip()
    if not any(map(str.isalnum, folded_name)):
        return []
    name_pattern = re.compile(rf"(?<![\w.]){re.escape(folded_name)}(?!\w)")
    return [
        passage
        for passage in passages
        if name_pattern.search(fold_text(f"{passage.parent_titles or ''} > {passage.title or ''}"))
    ]


def _select_under_inline_headings(passages: Iterable[LabelPassage], topic: str) -> Iterator[LabelPassage]:
    """Yield the `passages` under a heading of `topic` that is part of the text, not a title."""
    for _, section_passages in groupby(passages, lambda passage: passage.section):
        is_selected = False
        for passage in section_passages:
            matches = filter(None, (pattern.match(passage.text) for pattern in INLINE_HEADING_PATTERNS))
            if headings := [match[0] for match in matches if classify_section(None, match[0], None)]:
                is_selected = any(is_within_topic(topic, None, heading, None) for heading in headings)
            if is_selected:
                yield passage
