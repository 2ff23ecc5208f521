"""Resolve the name by which a user requests a section."""

from extract.spl.topics import TOPIC_BY_NAME, TOPICS, find_topic
from pipeline.errors import InputError, format_suggestion


def resolve_topic(section_name: str) -> str:
    """Return the topic of `section_name`. Raise `InputError`, with suggestions, if it is unknown."""
    if topic := find_topic(section_name):
        return topic
    raise InputError(
        f'There is no section "{section_name}". {format_suggestion(section_name, TOPICS | TOPIC_BY_NAME)}'
    )
