"""Complete a partly typed value, and decide whether a search text is a name or an imprint."""

from collections.abc import Hashable, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

from extract.spl.text_index import fold_text
from extract.substances.imprints import split_marks
from extract.substances.ndcs import is_complete_ndc
from pipeline.errors import WORD_PATTERN
from pipeline.query.database import TableDatabase, open_database
from pipeline.query.find.attributes import match_imprints
from pipeline.query.find.names import MAX_SUGGESTION_LENGTH
from pipeline.query.find.screening import load_groups
from pipeline.storage.links import open_links
from pipeline.storage.text_triples import PROBABLE_SCORE, open_text_triples

type SuggestionKind = Literal[
    "product", "drug", "active", "inactive", "substance", "form", "route", "labeler", "class", "condition"
]
type SearchCriterion = Literal["name", "imprint"]

MAX_SUGGESTION_COUNT = 8
# A shorter word starts too many names to show that a text is a name.
MIN_NAME_WORD_LENGTH = 3
# Each query selects a value and its description, once for each occurrence.
ACTIVES_SQL = "SELECT lower(unnest([name] || moiety_names)), '' FROM ingredients WHERE role = 'active'"
INACTIVES_SQL = "SELECT lower(name), '' FROM ingredients WHERE role <> 'active'"
VALUES_SQL = {
    "drug": f"SELECT lower(name), '' FROM products UNION ALL {ACTIVES_SQL}",
    "active": ACTIVES_SQL,
    "inactive": INACTIVES_SQL,
    "form": "SELECT lower(form), '' FROM products",
    "route": "SELECT lower(unnest(routes)), '' FROM products",
    "labeler": "SELECT labeler, '' FROM labels",
    "ndc": "SELECT ndc, 'NDC of ' || name FROM products",
    "imprint": "SELECT replace(imprint, ';', ' '), 'imprint' FROM products",
}
CLASSES_SQL = "SELECT class_name, '' FROM {product_classes} WHERE class_type = 'EPC'"
CONDITIONS_SQL = f"""
    SELECT concept, '' FROM ({{}})
    WHERE score >= {PROBABLE_SCORE} AND relation IN ('side_effects', 'used_to_treat')
"""
RANKED_VALUES_SQL = f"""
    SELECT value, min(description) FROM ({{}}) AS occurrences(value, description)
    WHERE length(value) <= {MAX_SUGGESTION_LENGTH} GROUP BY value ORDER BY count(*) DESC, value
"""
SOURCES_BY_KIND = {"product": ("drug", "imprint", "ndc"), "substance": ("inactive", "active")}


class ValueSuggestion(NamedTuple):
    """`key` is the folded words of `value`, each preceded by a space."""

    key: str
    value: str
    description: str | None


def list_suggestions(
    tables: Path,
    kind: SuggestionKind,
    text: str,
    *,
    groups: Path | None = None,
    links: Path | None = None,
    text_triples: Path | None = None,
) -> list[dict[str, str | None]]:
    """Return the most frequent values of `kind` with a word that starts with `text`, first words first."""
    if not (key := _build_key(text)):
        return []
    file_version: Hashable = None
    if kind == "class":
        opened_links = open_links(links)
        queries, file_version = [opened_links.format_query(CLASSES_SQL)], opened_links.digest
    elif kind == "condition":
        triples = open_text_triples(text_triples, tables)
        queries, file_version = [CONDITIONS_SQL.format(triples.query)], triples.version
    else:
        queries = [VALUES_SQL[source] for source in SOURCES_BY_KIND.get(kind, (kind,))]
    with open_database(tables) as database:
        sources = [database.get_cached(_fetch_suggestions, query, version=file_version) for query in queries]
    if kind == "substance":
        sources.insert(
            0,
            [
                ValueSuggestion(
                    _build_key(" ".join([group.name, *group.aliases])), group.name, group.description
                )
                for group in load_groups(groups)
            ],
        )
    descriptions: dict[str, str | None] = {}
    for suggestion in islice(
        chain.from_iterable(_match_key(source, key) for source in sources), MAX_SUGGESTION_COUNT
    ):
        descriptions.setdefault(suggestion.value, suggestion.description or None)
    return [{"value": value, "description": description} for value, description in descriptions.items()]


def list_search_criteria(tables: Path, text: str) -> list[SearchCriterion]:
    """Return the criteria of `find` that `text` can be, the likeliest first. An NDC counts as a name."""
    if is_complete_ndc(text) or not (marks := split_marks(text)):
        return ["name"]
    with open_database(tables) as database:
        same_imprints, longer_imprints = match_imprints(database, marks)
        names = database.get_cached(_fetch_suggestions, VALUES_SQL["drug"])
    if not same_imprints + longer_imprints:
        return ["name"]
    word_keys = [_build_key(mark) for mark in marks if mark.isalpha() and len(mark) >= MIN_NAME_WORD_LENGTH]
    if not any(key in name.key for key in word_keys for name in names):
        return ["imprint", "name"]
    # "IBU 800" is an imprint, and "Advil", which is one too, is more probably a name.
    is_code = same_imprints and any(map(str.isdigit, marks))
    return ["imprint", "name"] if is_code else ["name", "imprint"]


def _build_key(text: str) -> str:
    return "".join(f" {word}" for word in WORD_PATTERN.findall(fold_text(text).replace("'", "")))


def _match_key(suggestions: list[ValueSuggestion], key: str) -> Iterable[ValueSuggestion]:
    matches = [suggestion for suggestion in suggestions if key in suggestion.key]
    return sorted(matches, key=lambda suggestion: not suggestion.key.startswith(key))


def _fetch_suggestions(database: TableDatabase, query: str) -> list[ValueSuggestion]:
    """Return the values of `query`, most frequent first."""
    rows = database.fetch_rows(RANKED_VALUES_SQL.format(query))
    return [ValueSuggestion(_build_key(value), value, description) for value, description in rows]
