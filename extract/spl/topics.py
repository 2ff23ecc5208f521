"""Classify a section by its code, title and parent titles. The topics are defined in topics.toml.

Codes are often missing or wrong, so titles decide too. The arguments are the columns of `sections` with the
same names, in any format, with None or "" for null.
"""

import re
import tomllib
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

PARENT_TITLE_SEPARATOR = " > "
BOXED_WARNING_TOPIC = "boxed warning"
# A boxed warning is titled "WARNING: SUBJECT". Other labels use that form for a sentence.
BOXED_WARNING_PATTERN = re.compile(
    r"\W*WARNINGS? ?: ?(?!.*\b(?:FLAMMABLE|EXTERNAL|KEEP|NOT|IF|THIS|AVOID|ONLY|CONTAINS?|SEE)\b)[A-Z][^a-z]+"
)
TITLE_NOISE_PATTERN = re.compile(r"\(.*?\)|\[.*?\]|^\W*otc\b|\bsection\W*$|[^a-z]")
HEADING_CACHE_SIZE = 2**16


class TopicDefinition(NamedTuple):
    codes: Sequence[str]
    titles: Sequence[str] = ()
    aliases: Sequence[str] = ()
    includes: Sequence[str] = ()
    scope: Literal["group", "standalone", "section"] = "section"


TOPICS = {
    topic: TopicDefinition(**fields)
    for topic, fields in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}
TOPIC_BY_CODE = {code: topic for topic, definition in TOPICS.items() for code in definition.codes}
TOPIC_BY_NAME = {name: topic for topic, definition in TOPICS.items() for name in (topic, *definition.aliases)}


@lru_cache(HEADING_CACHE_SIZE)
def classify_section(code: str | None, title: str | None, parent_titles: str | None) -> str | None:
    """Return the topic of a section, or None if neither `code` nor any title is recognised."""
    code_topic = TOPIC_BY_CODE.get(code or "")
    title_topics = _list_title_topics(title, parent_titles)
    if not title_topics:
        return code_topic
    topic = title_topics[0]
    for inner_topic in title_topics[1:]:
        if inner_topic == code_topic or _overrides_topic(inner_topic, topic):
            topic = inner_topic
    # An untitled subsection has its parent's title, so a code that no title confirms may be more specific.
    if code_topic and code_topic not in title_topics and TOPICS[code_topic].scope != "group":
        return code_topic if _overrides_topic(code_topic, topic) else topic
    return topic


def is_within_topic(topic: str, code: str | None, title: str | None, parent_titles: str | None) -> bool:
    """Return whether a request for `topic` selects the section. Subsections at any depth are selected."""
    title_topics = _list_title_topics(title, parent_titles)
    main_topics = {
        TOPIC_BY_CODE.get(code or ""),
        classify_section(code, title, parent_titles),
        *title_topics[:1],
    }
    return topic in title_topics or not main_topics.isdisjoint((topic, *TOPICS[topic].includes))


def find_topic(section_name: str) -> str | None:
    """Return the topic that `section_name` requests: a topic, an alias, a usual title or a LOINC code."""
    return (
        TOPIC_BY_CODE.get(section_name.strip())
        or TOPIC_BY_NAME.get(normalize_title(section_name))
        or _match_title(section_name)
    )


def normalize_title(title: str) -> str:
    """Return the words of `title` in lower case, without numbers, punctuation or bracketed remarks."""
    return " ".join(TITLE_NOISE_PATTERN.sub(" ", title.lower().replace("&", " and ")).split())


def _overrides_topic(inner_topic: str, outer_topic: str) -> bool:
    """Return whether a subsection about `inner_topic` has that topic, not its parent's `outer_topic`."""
    inner_scope, outer_scope = TOPICS[inner_topic].scope, TOPICS[outer_topic].scope
    return outer_scope == "group" or (inner_scope, outer_scope) == ("standalone", "section")


def _list_title_topics(title: str | None, parent_titles: str | None) -> list[str]:
    """Return the topics of the recognised titles, outermost first."""
    titles = [*(parent_titles or "").split(PARENT_TITLE_SEPARATOR), title or ""]
    return list(filter(None, map(_match_title, titles)))


@lru_cache(HEADING_CACHE_SIZE)
def _match_title(title: str) -> str | None:
    if BOXED_WARNING_PATTERN.fullmatch(title):
        return BOXED_WARNING_TOPIC
    match = _compile_title_pattern().fullmatch(normalize_title(title))
    return match.lastgroup.replace("_", " ") if match and match.lastgroup else None


@cache
def _compile_title_pattern() -> re.Pattern[str]:
    """Return one pattern for all titles, with a group named for each topic."""
    return re.compile(
        "|".join(
            f"(?P<{topic.replace(' ', '_')}>{'|'.join((topic, *definition.titles))})"
            for topic, definition in TOPICS.items()
        )
    )
