"""Read what each drug's labels state about the other drugs: mined interactions, and sentences with a name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from extract.mining.interactions import INTERACTION_RELATION
from extract.mining.interactions.drug_classes import is_class_name, match_class
from extract.mining.interactions.lexicon import is_drug_word
from extract.spl.topics import TOPICS
from pipeline.query.database import SELECTED_IDS_SQL, VALUE_SEPARATOR, TableDatabase, split_values
from pipeline.query.find.passages import format_passage_search
from pipeline.query.interactions.drugs import RequestedDrug
from pipeline.query.text.patterns import SENTENCE_BOUNDARY_PATTERN
from pipeline.storage.text_triples import PROBABLE_SCORE, TextTriples

STATED, STATED_FOR_CLASS, NO_STATEMENT_FOUND, NO_LABEL = (
    "stated",
    "stated_for_class",
    "no_statement_found",
    "no_label",
)
CONCEPTS_SQL = f"""
    SELECT concept, bool_or(score >= {PROBABLE_SCORE}) FROM text_triples
    WHERE relation = '{INTERACTION_RELATION}' GROUP BY concept
"""
INTERACTION_CODES = (*TOPICS["drug interactions"].codes, *TOPICS["ask a doctor or pharmacist"].codes)
STATEMENTS_SQL = f"""
    SELECT concept, tail, score >= {PROBABLE_SCORE}, management, mechanism, evidence,
        bool_or(section_code IN {INTERACTION_CODES}), string_agg(set_id, '{VALUE_SEPARATOR}')
    FROM text_triples
    WHERE relation = '{INTERACTION_RELATION}' AND set_id IN {SELECTED_IDS_SQL}
        AND concept IN (SELECT unnest($concepts::TEXT[]))
    GROUP BY ALL
"""
INTERACTION_SECTION_SQL = (
    f"code IN {INTERACTION_CODES} OR regexp_matches(concat(title, parent_titles), 'interaction', 'i')"
)
NAMING_PASSAGES_SQL = f"SELECT text, string_agg(set_id, '{VALUE_SEPARATOR}') FROM ({{}}) GROUP BY text"


class LabelStatement(NamedTuple):
    """A statement in the labels `set_ids` of `source`. `tail` is the text that matches `target`."""

    source: RequestedDrug
    target: RequestedDrug
    status: str
    tail: str
    management: str | None
    mechanism: str | None
    evidence: str
    set_ids: set[str]
    is_in_interactions_section: bool = True


def fetch_concepts(triples: TextTriples) -> dict[str, bool]:
    """Return the concepts of all interactions, and whether each has a probable one."""
    with triples.open_connection() as connection:
        return dict(connection.execute(CONCEPTS_SQL).fetchall())


def fetch_statements(
    triples: TextTriples,
    drugs: Sequence[RequestedDrug],
    concepts: Iterable[str],
    actives_by_label: Mapping[str, frozenset[str]],
) -> Iterator[LabelStatement]:
    """Yield the mined interactions among `drugs`. An improbable one is only a sentence with a name."""
    targets = defaultdict[str, list[tuple[RequestedDrug, str]]](list)
    for concept in concepts:
        for drug in drugs:
            if status := _match_concept(concept, drug):
                targets[concept].append((drug, status))
    parameters = {"ids": VALUE_SEPARATOR.join(_list_set_ids(drugs)), "concepts": list(targets)}
    with triples.open_connection() as connection:
        rows = connection.execute(STATEMENTS_SQL, parameters).fetchall()
    for concept, tail, is_probable, management, mechanism, evidence, is_in_section, joined_ids in rows:
        for source, set_ids in _list_sources(drugs, joined_ids):
            set_ids = {
                set_id
                for set_id in set_ids
                if not _is_about_other_active(evidence, source, actives_by_label[set_id])
            }
            for target, status in targets[concept]:
                # Exclude the labels of combinations that contain `target`.
                if target is not source and (
                    other_ids := {set_id for set_id in set_ids if target.name not in actives_by_label[set_id]}
                ):
                    statement = LabelStatement(
                        source,
                        target,
                        status,
                        tail,
                        management,
                        mechanism,
                        evidence,
                        other_ids,
                        bool(is_in_section),
                    )
                    yield (
                        statement
                        if is_probable
                        else statement._replace(status=NO_STATEMENT_FOUND, management=None, mechanism=None)
                    )


def _fetch_naming_passages(database: TableDatabase, drugs: Sequence[RequestedDrug]) -> list[tuple[str, str]]:
    """Return each passage of the interactions sections of `drugs` that names any, with its joined set ids."""
    return database.fetch_rows(
        NAMING_PASSAGES_SQL.format(format_passage_search(database, INTERACTION_SECTION_SQL)),
        ids=_list_set_ids(drugs),
        pattern="|".join(drug.name_pattern.pattern for drug in drugs),
    )


def fetch_naming_sentences(
    database: TableDatabase,
    drugs: Sequence[RequestedDrug],
    actives_by_label: Mapping[str, frozenset[str]],
) -> Iterator[LabelStatement]:
    """Yield each sentence of an interactions section of one of `drugs` that names another."""
    first_words = {drug: {alias.partition(" ")[0] for alias in drug.aliases} for drug in drugs}
    for text, joined_ids in _fetch_naming_passages(database, drugs):
        lower_text = text.lower()
        sources = list(_list_sources(drugs, joined_ids))
        for target, words in first_words.items():
            other_sources = [(source, set_ids) for source, set_ids in sources if source is not target]
            if not (other_sources and any(map(lower_text.__contains__, words))):
                continue
            sentences = SENTENCE_BOUNDARY_PATTERN.split(text)
            matches = list(filter(None, map(target.name_pattern.search, sentences)))
            for source, set_ids in other_sources:
                other_ids = {set_id for set_id in set_ids if target.name not in actives_by_label[set_id]}
                yield from (
                    LabelStatement(
                        source,
                        target,
                        NO_STATEMENT_FOUND,
                        match[0],
                        None,
                        None,
                        match.string.strip(),
                        other_ids,
                    )
                    for match in matches
                    if other_ids
                )


def _list_set_ids(drugs: Iterable[RequestedDrug]) -> set[str]:
    return set().union(*(drug.set_ids for drug in drugs))


def _list_sources(
    drugs: Iterable[RequestedDrug], joined_ids: str
) -> Iterator[tuple[RequestedDrug, set[str]]]:
    """Yield each of `drugs` that has some of the labels `joined_ids`, with those labels."""
    set_ids = set(split_values(joined_ids))
    return ((drug, drug_ids) for drug in drugs if (drug_ids := set_ids & drug.set_ids))


def _match_concept(concept: str, drug: RequestedDrug) -> str | None:
    """Return `STATED` if `concept` names `drug`, and `STATED_FOR_CLASS` if it names one of its classes."""
    if concept in drug.aliases:
        return STATED
    # "lopinavir/ritonavir" names ritonavir, but "insulin secretagogue" does not name insulin.
    if (
        drug.name_pattern.search(concept)
        and not is_class_name(concept)
        and any(map(is_drug_word, drug.name.split()))
    ):
        return STATED
    return STATED_FOR_CLASS if match_class(concept, drug.class_keys) else None


def _is_about_other_active(evidence: str, drug: RequestedDrug, label_actives: frozenset[str]) -> bool:
    """Return whether `evidence`, of a combination's label, names another of its actives and not `drug`."""
    return (
        len(label_actives) > 1
        and any(name in evidence.lower() for name in label_actives)
        and not drug.name_pattern.search(evidence)
    )
