"""Find the abbreviations that a label defines (Schwartz and Hearst 2003)."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from extract.mining.corpus import iterate_rows
from extract.mining.paraphrases import ABBREVIATION_REGEX

# "premature ejaculation (PE)", "PE (premature ejaculation)" and, in a table's legend, "PE = ...".
DEFINITION_PATTERN = re.compile(
    rf"[(\[]\s?(?P<trailing>{ABBREVIATION_REGEX})\s?[)\];,]"
    rf"|\b(?P<leading>{ABBREVIATION_REGEX})(?: \(| ?= ?)(?=(?P<long_form>[^\W\d][\w '\u2019-]+))"
)
PRECEDING_PHRASE_PATTERN = re.compile(r"[\w\s'\u2019/,\u2010-\u2013-]*")
WORD_PATTERN = re.compile(r"[\w'\u2019]+")
MAX_LONG_FORM_LENGTH = 120
DEFINITION_COLUMNS = ("text", "title", "parent_titles")
DEFINITION_SCHEMA = pa.schema({"set_id": pa.string(), "text": pa.string()})
SHORT_FORM_REGEX = (
    r"[a-z]?[A-Z][\w-]*[A-Z]\w*"  # includes `ABBREVIATION_REGEX`, whose lookahead Arrow rejects
)


def select_definition_texts(sections: pa.Table) -> pa.Table:
    """Return the `set_id` and `text` of the passages, then the titles, that may define an abbreviation."""
    tables = []
    for column in DEFINITION_COLUMNS:
        texts = pc.dictionary_encode(sections[column]).combine_chunks()
        is_candidate = pc.match_substring_regex(texts.dictionary, _format_prefilter(SHORT_FORM_REGEX))
        table = pa.table({"set_id": sections["set_id"], "text": texts}).filter(
            is_candidate.take(texts.indices)
        )
        tables.append(table.cast(DEFINITION_SCHEMA))
    return pa.concat_tables(tables)


def find_label_definitions(
    definition_texts: pa.Table, short_forms: Collection[str]
) -> dict[str, dict[str, str]]:
    """Return, by set id, the first long form that `definition_texts` gives each abbreviation.

    Only the texts that may define one of `short_forms` are read.
    """
    definitions: defaultdict[str, dict[str, str]] = defaultdict(dict)
    if short_forms:
        texts = pc.dictionary_encode(definition_texts["text"]).combine_chunks()
        prefilter = _format_prefilter("|".join(map(re.escape, short_forms)))
        is_candidate = pc.match_substring_regex(texts.dictionary, prefilter).take(texts.indices)
        for set_id, text in dict.fromkeys(iterate_rows(definition_texts.filter(is_candidate))):
            definitions[set_id] = find_definitions(text) | definitions[set_id]
    return definitions


def _format_prefilter(short_form_regex: str) -> str:
    return rf"[(\[]\s?(?:{short_form_regex})s?\s?[)\];,]|\b(?:{short_form_regex})s?(?: \(| ?=)"


@lru_cache(maxsize=1 << 14)
def find_definitions(text: str) -> dict[str, str]:
    """Return the long form of each abbreviation that `text` defines. A plural abbreviation loses its "s"."""
    definitions: dict[str, str] = {}
    for match in DEFINITION_PATTERN.finditer(text):
        short_form = (match["trailing"] or match["leading"]).removesuffix("s")
        if match["trailing"]:
            reversed_prefix = text[max(match.start() - MAX_LONG_FORM_LENGTH, 0) : match.start()][::-1]
            phrase = PRECEDING_PHRASE_PATTERN.findall(reversed_prefix)[0][::-1]
        else:
            phrase = match["long_form"]
        long_form = _match_long_form(short_form, phrase.strip())
        if long_form and (match["trailing"] or long_form == phrase.strip()):
            definitions.setdefault(short_form, " ".join(long_form.split()))
    return definitions


def _match_long_form(short_form: str, phrase: str) -> str | None:
    """Return the end of `phrase` that `short_form` abbreviates: by its initials, or else by its letters."""
    letters = [character for character in short_form.lower() if character.isalnum()]
    words = list(WORD_PATTERN.finditer(phrase))[-min(len(letters) + 5, 2 * len(letters)) :]
    if [word[0][0].lower() for word in words[-len(letters) :]] == letters:
        return phrase[words[-len(letters)].start() :]
    for word in reversed(words):
        long_form = phrase[word.start() :]
        characters = iter(long_form.lower())
        if word[0][0].lower() == letters[0] and all(letter in characters for letter in letters):
            return None if short_form in long_form else long_form
    return None
