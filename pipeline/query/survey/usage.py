"""The `survey` query: the excipients that matching products list, counted over distinct formulations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from extract.substances.excipients import Excipient, identify_excipient
from pipeline.errors import InputError
from pipeline.query.database import TableDatabase, open_database, split_values
from pipeline.query.find.selection import format_values
from pipeline.query.results import TabularResult
from pipeline.query.survey.amounts import AMOUNTS_NOTICE, format_max_amounts
from pipeline.query.survey.selection import INGREDIENT_KEY_SQL, SelectionSummary, create_selection_table
from pipeline.storage import paths
from pipeline.storage.links import open_links
from pipeline.storage.manifests import INVENTED_NOTICE

MAX_COMPANION_COUNT = 3
TOTALS_SQL = """
    SELECT count(DISTINCT formulation_id), count(*), count(DISTINCT application),
        list(DISTINCT routes), list(DISTINCT coalesce(form, '')), (SELECT count(*) FROM selection)
    FROM selection WHERE has_inactives
"""
LISTINGS_SQL = f"""
    CREATE TEMP TABLE listings AS SELECT DISTINCT formulation_id, product_count, {INGREDIENT_KEY_SQL} AS key
    FROM (
        SELECT formulation_id, min(product_id) AS product_id, count(*) AS product_count
        FROM selection GROUP BY ALL
    ) JOIN ingredients USING (product_id) WHERE role = 'inactive'
"""
# A grade's name is its most frequent spelling over all products.
GRADES_SQL = f"""
    SELECT key, coalesce(name, key) AS name, unii, formulation_count FROM (
        SELECT {INGREDIENT_KEY_SQL} AS key, arg_max(upper(name), (row_count, name)) AS name,
            any_value(unii) AS unii
        FROM (SELECT unii, name, count(*) AS row_count FROM ingredients WHERE role = 'inactive' GROUP BY ALL)
        GROUP BY key
    ) JOIN (SELECT key, count(*) AS formulation_count FROM listings GROUP BY key) USING (key)
    ORDER BY formulation_count DESC, name, key
"""
# `$excipients` has the index of the excipient of each of `$keys`. Companions are ordered by Jaccard index.
USAGE_SQL = f"""
    WITH
        usages AS MATERIALIZED (
            SELECT DISTINCT excipient, formulation_id, product_count
            FROM listings JOIN (SELECT unnest($keys) AS key, unnest($excipients) AS excipient) USING (key)
        ),
        totals AS MATERIALIZED (
            SELECT excipient, count(*) AS formulation_count, sum(product_count) AS product_count
            FROM usages GROUP BY ALL
        ),
        applications AS (
            SELECT excipient, count(DISTINCT application) AS application_count FROM usages
            JOIN (SELECT DISTINCT formulation_id, application FROM selection) USING (formulation_id)
            GROUP BY ALL
        ),
        labelers AS (
            SELECT excipient,
                string_agg(manufacturer, chr(31) ORDER BY usage_count DESC, manufacturer) AS names
            FROM (
                SELECT excipient, manufacturer, count(*) AS usage_count FROM usages
                JOIN (SELECT DISTINCT formulation_id, manufacturer FROM selection) USING (formulation_id)
                GROUP BY ALL
            )
            GROUP BY ALL
        ),
        pairs AS (
            SELECT usages.excipient, other.excipient AS companion, count(*) AS joint_count
            FROM usages JOIN usages AS other USING (formulation_id) GROUP BY ALL
        ),
        companions AS (
            SELECT pairs.excipient, arg_max([companion, joint_count], (
                joint_count / (totals.formulation_count + other.formulation_count - joint_count), -companion
            ), {MAX_COMPANION_COUNT}) AS companions
            FROM pairs JOIN totals USING (excipient) JOIN totals AS other ON other.excipient = companion
            WHERE companion != pairs.excipient GROUP BY ALL
        )
    SELECT excipient, formulation_count, application_count, product_count, names, coalesce(companions, [])
    FROM totals JOIN applications USING (excipient) JOIN labelers USING (excipient)
        LEFT JOIN companions USING (excipient)
    ORDER BY formulation_count DESC, excipient
"""


def survey_excipients(
    tables: str | Path = paths.TABLES_DIRECTORY,
    active: str | Iterable[str] = (),
    form: str | None = None,
    route: str | None = None,
    combinations: bool = False,
    links: str | Path | None = None,
) -> TabularResult:
    """Count the excipients of the human products in `tables` that have each `active`, `form` and `route`.

    `combinations` includes products with further actives. `links` adds synonyms and approved amounts.
    """
    actives = [active] if isinstance(active, str) else list(active or ())
    attributes = {
        field: value for field, value in {"form": form, "route": route}.items() if value is not None
    }
    reference_links = open_links(Path(links) if links else None)
    with open_database(Path(tables)) as database:
        selection = create_selection_table(database, reference_links, actives, attributes, combinations)
        formulation_count, product_count, application_count, route_lists, forms, match_count = (
            database.fetch_rows(TOTALS_SQL)[0]
        )
        if not formulation_count:
            raise InputError("No matching product lists its inactive ingredients, so they are unknown.")
        rows = _fetch_excipient_rows(database, formulation_count)
    notes = [
        f"Distinct formulations: {formulation_count:,}. Human products: {product_count:,}. "
        f"Applications: {application_count:,}.",
        *_describe_selection(selection, match_count - product_count),
    ]
    if reference_links.has_source("inactive_ingredients"):
        amounts = reference_links.fetch_max_amounts(
            {grade["unii"] for row in rows for grade in row["grades"]},
            {route for routes in route_lists for route in split_values(routes)},
            forms,
        )
        for row in rows:
            row["max_amounts"] = format_max_amounts(
                {grade["name"]: amounts.get(grade["unii"], []) for grade in row["grades"][::-1]}
            )
        notes.append(AMOUNTS_NOTICE)
    if database.invented:
        rows = [row | {"invented": True} for row in rows]
        notes.append(INVENTED_NOTICE)
    return TabularResult(rows, "\n".join(notes))


def _fetch_excipient_rows(database: TableDatabase, total_count: int) -> list[dict[str, Any]]:
    """Return a row for each excipient of the table `selection`, which has `total_count` formulations."""
    database.fetch_rows(LISTINGS_SQL)
    grades: dict[Excipient, dict[str, dict[str, Any]]] = defaultdict(dict)
    for key, name, unii, formulation_count in database.fetch_rows(GRADES_SQL):
        grades[identify_excipient(name)][key] = {
            "name": name,
            "unii": unii,
            "formulation_count": formulation_count,
        }
    excipients = sorted(grades, key=lambda excipient: excipient.name)
    indices_by_key = {key: index for index, excipient in enumerate(excipients) for key in grades[excipient]}
    usages = database.fetch_rows(
        USAGE_SQL, keys=list(indices_by_key), excipients=list(indices_by_key.values())
    )
    return [
        {
            "excipient_name": excipients[index].name,
            "functions": list(excipients[index].functions),
            "share": formulation_count / total_count,
            "formulation_count": formulation_count,
            "application_count": application_count,
            "product_count": product_count,
            "grades": list(grades[excipients[index]].values()),
            "labelers": split_values(labelers),
            "used_with": [
                {"name": excipients[companion].name, "formulation_count": joint_count}
                for companion, joint_count in companions
            ],
        }
        for index, formulation_count, application_count, product_count, labelers, companions in usages
    ]


def _describe_selection(selection: SelectionSummary, unknown_count: int) -> Iterator[str]:
    """Yield the notes on `selection`, in which `unknown_count` products list no inactives."""
    if names := selection.active_names:
        suffix = ", including combinations with other actives" * selection.includes_combinations
        yield f"Names searched for the actives: {format_values(names)}{suffix}."
    if selection.combination_count:
        yield (
            f"Products excluded for having other actives too: {selection.combination_count:,}. "
            "--combinations includes them."
        )
    if unknown_count:
        yield f"Products excluded because their inactives are unknown: {unknown_count:,}."
    yield "Shares count what labels list. Functions are the usual ones, and are model-labelled."
