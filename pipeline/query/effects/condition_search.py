"""Find the labels that say that their drug causes or treats a condition."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection

from extract.mining.concept_resolver import QUALIFIER_WORDS, Concept, ConceptResolver
from extract.mining.hpo import find_term_id, load_ontology, read_hpo_version
from extract.mining.paraphrases import compute_paraphrase_key
from pipeline.errors import InputError, format_suggestion
from pipeline.storage.text_triples import PROBABLE_SCORE, TextTriples

RELATIONS_BY_OPTION = {"causes": "side_effects", "treats": "used_to_treat"}
HPO_ID_PATTERN = re.compile(r"(?i)HP[:_ ]?(\d{1,7})")
MAX_CONDITION_LENGTH = 200
MINING_NOTICE = "The triples were mined automatically, and a label's silence does not rule out an effect."

# Each list is one text with NUL between its values.
MATCHES_QUERY = f"""
    SELECT DISTINCT ON (set_id, head) set_id, head, concept, frequency, evidence FROM text_triples
    WHERE relation = $relation AND score >= {PROBABLE_SCORE} AND {{}}
        AND ($set_ids IS NULL OR set_id IN (SELECT unnest(string_split($set_ids, chr(0)))))
    ORDER BY frequency DESC NULLS LAST, score DESC, concept, evidence
"""
LONG_LIST_SQL = "{} IN (SELECT unnest(string_split($values, chr(0))))"
# DuckDB applies this during the scan, which saves 40% of the time, but its cost grows with the list.
SHORT_LIST_SQL = "contains(chr(0) || $values || chr(0), chr(0) || {} || chr(0))"
MAX_SHORT_LIST_LENGTH = 40


class MatchedEffect(NamedTuple):
    """The columns of a matching triple that a search shows."""

    concept: str
    frequency: float | None
    evidence: str


@dataclass(frozen=True)
class ConditionMatches:
    """`effects` has, for each set id and product name, the match with the highest frequency or score."""

    effects: dict[tuple[str, str], MatchedEffect]
    summary: str


class RowFilter(NamedTuple):
    """Selects the text triples in which `column` is one of `values`."""

    column: str
    values: list[str]
    description: str


def find_effects(
    text_triples: TextTriples,
    option: Literal["causes", "treats"],
    condition: str,
    set_ids: Collection[str] | None = None,
) -> ConditionMatches:
    """Return the triples of `option` for `condition`, a name or a code, and for the conditions below it.

    `set_ids`, if given, limits the search to those labels.
    """
    condition = " ".join(condition.split())
    if not any(map(str.isalnum, condition)) or len(condition) > MAX_CONDITION_LENGTH:
        raise InputError(f"--{option} needs a name or a code, of up to {MAX_CONDITION_LENGTH} characters.")
    concept = _resolve_condition(condition)
    with text_triples.open_connection() as connection:
        if concept and concept.identifier:
            row_filter = _build_hierarchy_filter(connection, concept.identifier, text_triples.has_concept_ids)
        else:
            row_filter = _build_wording_filter(connection, concept.name if concept else condition)
        if not concept and not row_filter.values:
            raise InputError(
                f'There is no condition "{condition}" in HPO or in {text_triples.path}. '
                + _format_suggestion(connection, condition)
            )
        is_short_list = len(row_filter.values) <= MAX_SHORT_LIST_LENGTH
        filter_sql = (SHORT_LIST_SQL if is_short_list else LONG_LIST_SQL).format(row_filter.column)
        parameters = {
            "relation": RELATIONS_BY_OPTION[option],
            "values": "\0".join(row_filter.values),
            "set_ids": None if set_ids is None else "\0".join(set_ids),
        }
        rows = connection.execute(MATCHES_QUERY.format(filter_sql), parameters).fetchall()
    effects = {(row[0], row[1]): MatchedEffect._make(row[2:]) for row in rows}
    return ConditionMatches(effects, f"--{option} matches {row_filter.description}. {MINING_NOTICE}")


def _resolve_condition(condition: str) -> Concept | None:
    """Return the concept that `condition` is a code or a synonym of. "Severe" and the like are ignored."""
    names = load_ontology().names
    code = f"HP:{int(match[1]):07}" if (match := HPO_ID_PATTERN.fullmatch(condition)) else condition.upper()
    if ":" in code:
        term_id = code if code in names else find_term_id(code)
        return Concept(names[term_id], term_id) if term_id in names else None
    unqualified_text = " ".join(word for word in condition.split() if word.lower() not in QUALIFIER_WORDS)
    texts = (condition, condition.upper(), unqualified_text)
    resolver = ConceptResolver(only_texts=texts)
    return next(map(resolver.resolve_concept, filter(resolver.is_synonym, texts)), None)


def _build_hierarchy_filter(connection: DuckDBPyConnection, term_id: str, has_concept_ids: bool) -> RowFilter:
    """Select the HPO term `term_id`, the terms below it, and the concepts that those include."""
    ontology = load_ontology()
    term_ids = {term_id, *ontology.find_descendants(term_id)}
    description = (
        f"{ontology.names[term_id]} ({term_id}, HPO {read_hpo_version()}) and the conditions below it"
    )
    if has_concept_ids:
        return RowFilter("nearest_hpo_id", list(term_ids), description)
    resolver = ConceptResolver()
    names = [
        name
        for name in _fetch_distinct(connection, "concept")
        if resolver.resolve_concept(name).hpo_id in term_ids
    ]
    return RowFilter("concept", names, description)


def _build_wording_filter(connection: DuckDBPyConnection, name: str) -> RowFilter:
    """Select the concepts with all the words of `name` ("ear infection" for "infection"), or such tails."""
    words = set(compute_paraphrase_key(name))
    for column in ("concept", "tail"):
        texts = _fetch_distinct(connection, column)
        if matches := [text for text in texts if words and words.issubset(compute_paraphrase_key(text))]:
            break
    return RowFilter(column, matches, f'the names with all the words of "{name}", for which HPO has no term')


def _format_suggestion(connection: DuckDBPyConnection, condition: str) -> str:
    if HPO_ID_PATTERN.fullmatch(condition):
        return 'Give a term under "Phenotypic abnormality", such as HP:0002018, or a name.'
    names = (*_fetch_distinct(connection, "concept"), *map(str.lower, load_ontology().names.values()))
    return format_suggestion(condition, dict.fromkeys(names))


def _fetch_distinct(connection: DuckDBPyConnection, column: str) -> list[str]:
    return sorted(
        value for (value,) in connection.execute(f"SELECT DISTINCT {column} FROM text_triples").fetchall()
    )
