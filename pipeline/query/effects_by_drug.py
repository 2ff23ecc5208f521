"""List the effects of one drug, and the drugs of a search by condition."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from extract.substances.label_types import get_label_category
from extract.substances.ndcs import is_complete_ndc
from pipeline.errors import InputError
from pipeline.query.database import SELECTED_IDS_SQL, TableDatabase, open_database
from pipeline.query.effects.condition_search import MINING_NOTICE
from pipeline.query.effects.drug_effects import DRUG_EFFECT_COLUMN_DESCRIPTIONS, DRUG_EFFECTS_QUERY, DRUGS_SQL
from pipeline.query.find.criteria import select_products
from pipeline.query.find.ndc_list import resolve_ndc
from pipeline.query.find.rows import ResultRow
from pipeline.query.find.selection import SearchScope
from pipeline.storage.links import open_links
from pipeline.storage.manifests import INVENTED_NOTICE
from pipeline.storage.text_triples import MANAGEMENT_RANK_SQL, PROBABLE_SCORE, open_text_triples

# The columns of `drug_effects`, and those of one triple, preferably a human label's with a placebo rate.
EFFECT_COLUMNS = (
    *DRUG_EFFECT_COLUMN_DESCRIPTIONS,
    *("frequency", "placebo_frequency", "evidence", "evidence_set_id", "label_type", "invented"),
)
CONDITION_COLUMNS = ("drug", "label_count", "product_count", "matches", "evidence", "set_id", "invented")
PRODUCT_DRUGS_SQL = f"""
    {DRUGS_SQL}
    SELECT drugs.drug, drugs.route, list(DISTINCT root_id), count(DISTINCT set_id)
    FROM product_moieties LEFT JOIN product_routes USING (root_id) JOIN products ON root_id = product_id
    JOIN drugs ON drugs.moieties = product_moieties.moieties
        AND drugs.route IS NOT DISTINCT FROM product_routes.route
    GROUP BY ALL
"""
TRIPLES_SQL = f"""
    CREATE TEMP TABLE text_triples AS FROM ({{}}) AS triples
    SEMI JOIN (FROM products WHERE product_id IN {SELECTED_IDS_SQL}) AS products
        ON triples.set_id = products.set_id AND head = name
    WHERE score >= {PROBABLE_SCORE}
"""
LABEL_TYPES_SQL = "SELECT DISTINCT type_code, type FROM labels"
# An effect that under a tenth as many labels state as the most frequent one is often a misreading.
EFFECTS_SQL = f"""
    WITH examples AS (
        SELECT DISTINCT ON (relation, concept) relation, concept, frequency, placebo_frequency, evidence,
            set_id AS evidence_set_id, type_code, type
        FROM text_triples JOIN labels USING (set_id)
        ORDER BY list_contains($human_types::TEXT[], concat(type_code, type)) DESC, {MANAGEMENT_RANK_SQL},
            placebo_frequency IS NULL, frequency DESC NULLS LAST, boxed_warning DESC, score DESC,
            evidence, set_id
    )
    SELECT effects.*, examples.* EXCLUDE (relation, concept)
    FROM ({DRUG_EFFECTS_QUERY}) AS effects JOIN examples USING (relation, concept)
    WHERE drug = $drug AND route IS NOT DISTINCT FROM $route
    ORDER BY relation, 10 * label_count < max(label_count) OVER (PARTITION BY relation),
        frequency DESC NULLS LAST, label_count DESC, concept
"""


class DrugRoute(NamedTuple):
    drug: str
    route: str | None


class DrugIndex(NamedTuple):
    drugs_by_product: dict[str, list[DrugRoute]]
    product_ids_by_drug: dict[DrugRoute, set[str]]
    label_counts: dict[DrugRoute, int]


@dataclass(frozen=True, repr=False)
class DrugEffectsResult:
    """`rows` are the effects of `selected_drug`. `label_counts` has each drug and route that matches."""

    rows: list[dict[str, Any]]
    summary: str
    selected_drug: DrugRoute
    label_counts: dict[DrugRoute, int]

    def __repr__(self) -> str:
        return self.summary


def list_drug_effects(
    tables: Path | str,
    drug: str,
    route: str | None = None,
    *,
    links: Path | None = None,
    text_triples: Path | None = None,
) -> DrugEffectsResult:
    """Return the rows of `drug_effects` for `drug`, a name or an NDC, each with one label's evidence.

    If several drugs or routes match, select the drug of that name, or else the one with the most products.
    """
    with open_database(Path(tables)) as database:
        triples = open_text_triples(text_triples, Path(tables))
        index = database.get_cached(_build_drug_index)
        scope = SearchScope(database, open_links(links), Path(tables), text_triples)
        candidates = _match_drugs(scope, index, drug)
        matches = [
            match for match in candidates if not route or (match.route or "none").lower() == route.lower()
        ]
        if not matches:
            routes = ", ".join(dict.fromkeys((match.route or "none").lower() for match in candidates))
            raise InputError(f'No product of {drug} has the route "{route}". Its routes: {routes}.')
        database.fetch_rows(TRIPLES_SQL.format(triples.query), ids=index.product_ids_by_drug[matches[0]])
        human_types = {
            "".join(filter(None, label_type))
            for label_type in database.fetch_rows(LABEL_TYPES_SQL)
            if get_label_category(*label_type) == "human"
        }
        records = database.fetch_rows(EFFECTS_SQL, human_types=human_types, **matches[0]._asdict())
    rows = [
        dict(zip(EFFECT_COLUMNS, (*values, get_label_category(code, name), database.invented), strict=True))
        for *values, code, name in records
    ]
    return DrugEffectsResult(
        rows,
        "\n".join([MINING_NOTICE, *[INVENTED_NOTICE] * database.invented]),
        matches[0],
        {match: index.label_counts[match] for match in candidates},
    )


def group_by_drug(
    tables: Path, rows: Iterable[ResultRow], option: Literal["causes", "treats"]
) -> list[ResultRow]:
    """Return a row for each drug among `rows`, which `find` selected by `option`, most labels first."""
    with open_database(tables) as database:
        drugs_by_product = database.get_cached(_build_drug_index).drugs_by_product
    rows_by_drug = defaultdict(list)
    for row in rows:
        drugs = drugs_by_product.get(row["product_id"])
        rows_by_drug[drugs[0].drug if drugs else (row["name"] or "").lower()].append(row)
    drug_rows = []
    for drug, product_rows in rows_by_drug.items():
        match_counts = Counter(row[option] for row in product_rows)
        matches = [match for match, _ in match_counts.most_common()]
        example = next(row for row in product_rows if row[option] == matches[0])
        label_count = len({row["set_id"] for row in product_rows})
        values = (
            drug,
            label_count,
            len(product_rows),
            matches,
            example[f"{option}_evidence"],
            example["set_id"],
            example["invented"],
        )
        drug_rows.append(dict(zip(CONDITION_COLUMNS, values, strict=True)))
    return sorted(drug_rows, key=lambda row: (-row["label_count"], row["drug"]))


def _match_drugs(scope: SearchScope, index: DrugIndex, request: str) -> list[DrugRoute]:
    """Return the drugs of the products that `request` denotes, and the drug of that name, best first."""
    if not (name := request.strip().lower()):
        raise InputError("The drug is blank. Give an active ingredient, a product's name or an NDC.")
    if is_complete_ndc(request):
        product_ids = {
            match.product.product_id for match in resolve_ndc(scope.database, request).current_matches
        }
        summary_lines: Iterable[str] = ()
    else:
        selection = select_products(scope, [("name", request)], None)
        product_ids, summary_lines = selection.product_ids or set(), selection.summary_lines
    counts = Counter(
        drug for product_id in product_ids for drug in index.drugs_by_product.get(product_id, ())
    )
    counts.update(drug for drug in index.product_ids_by_drug if drug.drug == name)
    if not counts:
        cause = f'The labels of "{request}" state no active ingredient.'
        raise InputError(cause if product_ids else " ".join(summary_lines))
    return sorted(counts, key=lambda drug: (drug.drug != name, -counts[drug], drug.drug, drug.route or ""))


def _build_drug_index(database: TableDatabase) -> DrugIndex:
    index = DrugIndex(defaultdict(list), {}, {})
    for drug, route, product_ids, label_count in database.fetch_rows(PRODUCT_DRUGS_SQL):
        drug_route = DrugRoute(drug, route)
        index.product_ids_by_drug[drug_route], index.label_counts[drug_route] = set(product_ids), label_count
        for product_id in product_ids:
            index.drugs_by_product[product_id].append(drug_route)
    return index
