"""Report what the labels state about each pair of the requested drugs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from extract.mining.interactions import MANAGEMENT_RANKS, PROHIBITIONS
from pipeline.errors import InputError
from pipeline.query.database import open_database
from pipeline.query.find.ndc_list import NdcSource, read_entries
from pipeline.query.interactions.catalog import DrugCatalog
from pipeline.query.interactions.drugs import DrugResolver, RequestedDrug
from pipeline.query.interactions.statements import (
    NO_LABEL,
    NO_STATEMENT_FOUND,
    STATED,
    STATED_FOR_CLASS,
    LabelStatement,
    fetch_concepts,
    fetch_naming_sentences,
    fetch_statements,
)
from pipeline.storage.links import open_links
from pipeline.storage.manifests import INVENTED_NOTICE
from pipeline.storage.text_triples import open_text_triples

type InteractionRow = dict[str, Any]

STATUSES = (STATED, STATED_FOR_CLASS, NO_STATEMENT_FOUND, NO_LABEL)
STATEMENT_COLUMNS = ("management", "mechanism", "set_id", "label_of", "named_as", "evidence")
INTERACTION_COLUMNS = (
    *("drug_a", "drug_b", "status", *STATEMENT_COLUMNS),
    *("label_count_a", "label_count_b", "request_a", "request_b", "note", "invented"),
)
# Among hundreds of labels, a rarer prohibition is usually a miscoded section or a false positive.
MIN_LABEL_SHARE = 0.1
CAVEAT = (
    "The statements are mined by a program, which misses some and misreads others. Read the label. "
    "A pair without a statement may still interact."
)


@dataclass(frozen=True, repr=False)
class InteractionResult:
    """`rows` has one row for each pair of active ingredients. See docs/interactions.md."""

    rows: list[InteractionRow]
    summary: str

    def __repr__(self) -> str:
        return self.summary


def check_interactions(
    tables: Path | str,
    drugs: Iterable[str] = (),
    *,
    ndcs: NdcSource | None = None,
    links: Path | str | None = None,
    text_triples: Path | str | None = None,
) -> InteractionResult:
    """Return what the labels in the directory `tables` state about each pair of `drugs` and `ndcs`.

    `drugs` are names or NDCs, and `ndcs` is a file or a list of NDCs. `links` and `text_triples` are
    the outputs of `link` and `mine`, or None for their default paths. The links may be absent.
    """
    names = [
        " ".join(str(name).encode(errors="replace").decode().split())
        for name in ([drugs] if isinstance(drugs, str) else drugs)
    ]
    entries = [] if ndcs is None else read_entries(ndcs)
    if len(names) + len(entries) < 2:
        raise InputError("Give at least two drugs, as names or NDCs, or a file of them with --ndcs.")
    opened_links = open_links(Path(links) if links else None)
    with open_database(Path(tables)) as database, ThreadPoolExecutor(1) as executor:
        triples = open_text_triples(Path(text_triples) if text_triples else None, Path(tables))
        if not triples.has_interactions:
            raise InputError(
                f"{triples.path} has no interactions: an earlier release wrote it. Run `pipeline mine` again."
            )
        # DuckDB releases the GIL, so the queries of the triples overlap those of the tables.
        concepts = executor.submit(fetch_concepts, triples)
        catalog = DrugCatalog(database)
        requested_drugs = DrugResolver(catalog, opened_links, concepts.result()).resolve_requests(
            names, entries
        )
        for drug in requested_drugs:
            drug.set_ids -= triples.skipped_set_ids
        statements: Future[list[LabelStatement]] = executor.submit(
            list, fetch_statements(triples, requested_drugs, concepts.result(), catalog.actives_by_label)
        )
        sentences = list(fetch_naming_sentences(database, requested_drugs, catalog.actives_by_label))
    statements_by_pair = defaultdict(list)
    for statement in [*statements.result(), *sentences]:
        statements_by_pair[frozenset([statement.source, statement.target])].append(statement)
    rows: list[InteractionRow] = [
        _build_pair_row(
            first_drug,
            second_drug,
            statements_by_pair[frozenset([first_drug, second_drug])],
            catalog.actives_by_label,
        )
        | {"invented": database.invented}
        for first_drug, second_drug in combinations(requested_drugs, 2)
        if len({*first_drug.requests, *second_drug.requests}) > 1
    ]
    rows.sort(
        key=lambda row: (
            _rank_management(row["management"]),
            not row["evidence"],
            STATUSES.index(row["status"]),
        )
    )
    lines = [
        *_describe_drugs(requested_drugs, [*names, *(entry.text for entry in entries)]),
        _describe_statuses(rows),
    ]
    if not opened_links.has_source("classes"):
        lines.append(
            "Only the built-in classes were followed. "
            "For the FDA's, run `pipeline fetch reference` and `pipeline link`."
        )
    return InteractionResult(rows, "\n".join([*lines, CAVEAT, *[INVENTED_NOTICE] * database.invented]))


def _build_pair_row(
    first_drug: RequestedDrug,
    second_drug: RequestedDrug,
    statements: list[LabelStatement],
    actives_by_label: Mapping[str, frozenset[str]],
) -> InteractionRow:
    """Return the row of a pair. `other_statements` has the first statement of each other drug and status."""
    statements_by_kind: dict[tuple[str, str, bool], LabelStatement] = {}
    rare_prohibitions = _find_rare_prohibitions(statements)

    def is_rare(statement: LabelStatement) -> bool:
        return (statement.source, statement.management) in rare_prohibitions

    stating_drugs = {statement.source for statement in statements if statement.status == STATED}
    for statement in sorted(
        statements, key=lambda statement: (is_rare(statement), _rank_statement(statement, actives_by_label))
    ):
        if statement.status != NO_STATEMENT_FOUND or statement.source not in stating_drugs:
            statements_by_kind.setdefault(
                (statement.source.name, statement.status, is_rare(statement)), statement
            )
    # One sentence can name both the drug and its class.
    descriptions: dict[tuple[str, str | None], InteractionRow] = {}
    for statement in statements_by_kind.values():
        descriptions.setdefault(
            (statement.evidence, statement.management), _describe_statement(statement, actives_by_label)
        )
    main_statement, *other_statements = descriptions.values() or [dict.fromkeys(STATEMENT_COLUMNS)]
    unlabelled_names = [drug.name for drug in (first_drug, second_drug) if not drug.set_ids]
    default_status = NO_LABEL if unlabelled_names else NO_STATEMENT_FOUND
    status = min((statement.status for statement in statements), key=STATUSES.index, default=default_status)
    notes = [f"The tables have no label of {name}." for name in unlabelled_names]
    notes += [
        f"More serious: {other['management']}, in a label of {other['label_of']}. Read the other statements."
        for other in sorted(other_statements, key=lambda other: _rank_management(other["management"]))[:1]
        if _rank_management(other["management"]) < _rank_management(main_statement["management"])
    ]
    if status == NO_STATEMENT_FOUND:
        label_counts = " and ".join(
            f"{len(drug.set_ids):,} of {drug.name}" for drug in (first_drug, second_drug)
        )
        notes.append(f"No interaction was mined. Labels read: {label_counts}.")
        notes += ["A label names the drug: read the sentence."] * bool(statements)
    return (
        {"drug_a": first_drug.name, "drug_b": second_drug.name, **main_statement, "status": status}
        | {"label_count_a": len(first_drug.set_ids), "label_count_b": len(second_drug.set_ids)}
        | {"request_a": "; ".join(first_drug.requests), "request_b": "; ".join(second_drug.requests)}
        | {"note": " ".join(notes) or None, "other_statements": other_statements}
    )


def _find_rare_prohibitions(statements: list[LabelStatement]) -> set[tuple[RequestedDrug, str | None]]:
    """Return each drug and prohibition that under `MIN_LABEL_SHARE` of its labels state, and no NDC's."""
    labels_by_drug = defaultdict[RequestedDrug, set[str]](set)
    labels_by_prohibition = defaultdict[tuple[RequestedDrug, str | None], set[str]](set)
    for statement in statements:
        if statement.management:
            labels_by_drug[statement.source] |= statement.set_ids
        if statement.management in PROHIBITIONS:
            labels_by_prohibition[statement.source, statement.management] |= statement.set_ids
    return {
        (drug, management)
        for (drug, management), set_ids in labels_by_prohibition.items()
        if len(set_ids) < MIN_LABEL_SHARE * len(labels_by_drug[drug])
        and set_ids.isdisjoint(drug.product_set_ids)
    }


def _rank_management(management: str | None) -> int:
    return MANAGEMENT_RANKS.get(management or "", len(MANAGEMENT_RANKS))


def _rank_statement(
    statement: LabelStatement, actives_by_label: Mapping[str, frozenset[str]]
) -> tuple[object, ...]:
    """Order a pair's statements: prohibitions, other advice, no advice. In each, a name precedes a class."""
    return (
        min(_rank_management(statement.management), MANAGEMENT_RANKS["adjust_dose"]),
        _rank_management(statement.management) > MANAGEMENT_RANKS["monitor"],
        STATUSES.index(statement.status),
        _rank_management(statement.management),
        statement.set_ids.isdisjoint(statement.source.product_set_ids),
        all(len(actives_by_label[set_id]) > 1 for set_id in statement.set_ids),
        not statement.is_in_interactions_section,
        " " not in statement.evidence.partition(statement.tail)[2].strip(),  # rank headings last
        -len(statement.set_ids),
        statement.evidence,
        statement.tail,
        statement.source.name,
    )


def _describe_statement(
    statement: LabelStatement, actives_by_label: Mapping[str, frozenset[str]]
) -> InteractionRow:
    set_ids = statement.set_ids & statement.source.product_set_ids or statement.set_ids
    set_id = min(set_ids, key=lambda set_id: (len(actives_by_label[set_id]), set_id))
    values = (
        statement.management,
        statement.mechanism,
        set_id,
        " / ".join(sorted(actives_by_label[set_id])),
        statement.tail,
        statement.evidence,
    )
    return {"status": statement.status, **dict(zip(STATEMENT_COLUMNS, values, strict=True))}


def _describe_drugs(drugs: Sequence[RequestedDrug], requests: Sequence[str]) -> Iterator[str]:
    """Yield the actives of each request that is not an active's name, and each active that is given twice."""
    for request in dict.fromkeys(requests):
        names = [drug.name for drug in drugs if request in drug.requests]
        if names != [request.lower()]:
            yield f'"{request}" is {" and ".join(names)}.'
    for drug in drugs:
        if len(drug_requests := [f'"{request}"' for request in requests if request in drug.requests]) > 1:
            yield f"The same active, {drug.name}, is in {' and '.join(drug_requests)}: the doses add up."
    yield f"Labels read: {', '.join(f'{len(drug.set_ids):,} of {drug.name}' for drug in drugs)}."


def _describe_statuses(rows: Sequence[InteractionRow]) -> str:
    counts = Counter(row["status"] for row in rows)
    descriptions = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    return f"Pairs: {descriptions}." if rows else "There is no pair of different active ingredients."
