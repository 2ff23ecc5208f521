"""Select the human products that match a survey's conditions, and identify their formulations."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from extract.substances.label_types import get_label_category
from pipeline.errors import InputError, format_suggestion
from pipeline.query.database import TableDatabase
from pipeline.query.find.manufacturers import MANUFACTURERS_SQL
from pipeline.query.find.search_terms import SearchTerms
from pipeline.query.survey.actives import match_active_names, split_combination
from pipeline.storage.links import Links

INGREDIENT_KEY_SQL = "coalesce(unii, upper(name))"
# A part of a kit is a product here, and defaults to the routes, application and source of its kit.
CANDIDATES_SQL = """
    CREATE TEMP TABLE candidates AS WITH
        kits AS (
            SELECT parts.product_id, kit.routes, kit.application_number, kit.source_ndc
            FROM parts JOIN products AS kit ON kit.product_id = root_id
        )
    SELECT product_id, upper(form) AS form, labeler,
        array_to_string(list_sort(if(len(products.routes) > 0, products.routes, kits.routes)), chr(31))
            AS routes,
        coalesce(products.application_number, kits.application_number) AS application_number,
        coalesce(products.source_ndc, kits.source_ndc) AS source_ndc
    FROM products JOIN (
        SELECT set_id, labeler FROM labels
        WHERE concat(type_code, ' ', type) IN (SELECT unnest($label_types::TEXT[]))
    ) USING (set_id) LEFT JOIN kits USING (product_id)
    WHERE product_id NOT IN (SELECT kit_id FROM parts)
"""
# `formulation_id` is a hash of the form, the routes and the set of actives and inactives.
# A monograph number is not an application. Labels write one application as "ANDA076155" or "ANDA 76155".
SELECTION_SQL = rf"""
    CREATE TEMP TABLE selection AS WITH
        matches AS MATERIALIZED (FROM candidates WHERE {{condition}}),
        compositions AS (
            SELECT product_id, bool_or(role = 'inactive') AS has_inactives,
                list_bit_xor(list_distinct(list(hash(role || {INGREDIENT_KEY_SQL})))) AS ingredient_hash
            FROM ingredients {{semi_join}}
            WHERE role IN ('active', 'inactive') AND coalesce(unii, name) IS NOT NULL
            GROUP BY product_id
        )
    SELECT product_id, form, routes, manufacturer, coalesce(has_inactives, false) AS has_inactives,
        hash(form, routes, ingredient_hash) AS formulation_id,
        nullif(regexp_extract(application_number, '(?i)^(?:A?NDA|BLA|B[AN])?\s*0*(\d+)', 1), '')
            AS application
    FROM ({MANUFACTURERS_SQL.format(products="matches")}) LEFT JOIN compositions USING (product_id)
"""
ACTIVE_NAMES_SQL = """
    SELECT DISTINCT name, unnest(list_distinct([name, unii] || moiety_names || moieties))
    FROM (SELECT DISTINCT name, unii, moiety_names, moieties FROM ingredients WHERE role = 'active')
    WHERE name IS NOT NULL
"""
ACTIVE_CONDITION_SQL = (
    "product_id IN (SELECT product_id FROM ingredients WHERE role = 'active' AND name IN (SELECT unnest({})))"
)
NO_OTHER_ACTIVE_SQL = "NOT " + ACTIVE_CONDITION_SQL.replace("name IN", "name NOT IN")
# The text that each condition matches, and its suggestions. A form can include a route: "oral solution".
ATTRIBUTE_SQL = {
    "form": ("concat_ws(' ', form, routes)", "form"),
    "route": ("concat(routes)", "unnest(string_split(routes, chr(31)))"),
}


class SelectionSummary(NamedTuple):
    """`combination_count` is the number of products that were excluded for having other actives too."""

    active_names: list[str]
    combination_count: int
    includes_combinations: bool


class _Condition(NamedTuple):
    """`sql` is a predicate on `candidates`, with a `{}` for the parameter that is bound to `values`."""

    description: str
    sql: str
    values: list[str]


def create_selection_table(
    database: TableDatabase,
    links: Links,
    actives: Sequence[str],
    attributes: dict[str, str],
    include_combinations: bool,
) -> SelectionSummary:
    """Create the table `selection`: the products with all `actives` and the form and route in `attributes`.

    Products with further actives are excluded, unless `include_combinations` is set or no other matches.
    """
    label_types = database.fetch_rows(
        "SELECT DISTINCT concat(type_code, ' ', type), type_code, type FROM labels"
    )
    human_types = [text for text, *fields in label_types if get_label_category(*fields) == "human"]
    database.fetch_rows(CANDIDATES_SQL, label_types=human_types)
    conditions = _build_active_conditions(database, links, actives)
    active_names = [name for condition in conditions for name in condition.values]
    conditions += [_build_attribute_condition(database, *item) for item in attributes.items()]
    if not (product_count := _count_products(database, conditions)):
        raise InputError(_describe_empty_selection(database, conditions))
    exact_count = 0
    if actives and not include_combinations:
        exact_conditions = [*conditions, _Condition("", NO_OTHER_ACTIVE_SQL, active_names)]
        if exact_count := _count_products(database, exact_conditions):
            conditions = exact_conditions
    # Without a condition, the join would remove few rows and cost more than it saves.
    semi_join = "SEMI JOIN matches USING (product_id)" * bool(conditions)
    _fetch_matching_rows(database, SELECTION_SQL.replace("{semi_join}", semi_join), conditions)
    combination_count = product_count - exact_count if exact_count else 0
    return SelectionSummary(sorted(set(map(str.upper, active_names))), combination_count, not exact_count)


def _build_active_conditions(
    database: TableDatabase, links: Links, actives: Sequence[str]
) -> list[_Condition]:
    names_by_alias, conditions = defaultdict(list), []
    for name, alias in database.fetch_rows(ACTIVE_NAMES_SQL) if actives else ():
        names_by_alias[alias.upper()].append(name)
    match_aliases = partial(match_active_names, names=names_by_alias, links=links)
    for active in (part for request in actives for part in split_combination(request, match_aliases)):
        if not (aliases := match_aliases(active)):
            known_names = sorted({name.upper() for names in names_by_alias.values() for name in names})
            raise InputError(
                f'No product has the active "{active}". {format_suggestion(active, known_names)}'
            )
        names = [name for alias in aliases for name in names_by_alias[alias]]
        conditions.append(_Condition(f'the active "{active}"', ACTIVE_CONDITION_SQL, names))
    return conditions


def _build_attribute_condition(database: TableDatabase, attribute: str, request: str) -> _Condition:
    """Match the whole words of `request`, so that the form "tablet" includes "TABLET, FILM COATED"."""
    text_sql, suggestion_sql = ATTRIBUTE_SQL[attribute]
    texts = database.fetch_column(f"SELECT DISTINCT {text_sql} FROM candidates")
    if matching_texts := list(filter(SearchTerms(request).match_whole_words, texts)):
        return _Condition(
            f'the {attribute} "{request}"', f"{text_sql} IN (SELECT unnest({{}}))", matching_texts
        )
    values = sorted(filter(None, database.fetch_column(f"SELECT DISTINCT {suggestion_sql} FROM candidates")))
    raise InputError(
        f'No human product has the {attribute} "{request}". {format_suggestion(request, values)}'
    )


def _fetch_matching_rows(database: TableDatabase, query: str, conditions: Sequence[_Condition]) -> list[Any]:
    """Return the rows of `query`, in which `{condition}` stands for the conjunction of `conditions`."""
    parameters = {f"values_{index}": condition.values for index, condition in enumerate(conditions)}
    predicates = [
        condition.sql.format(f"${name}::TEXT[]")
        for name, condition in zip(parameters, conditions, strict=True)
    ]
    return database.fetch_rows(query.format(condition=" AND ".join(predicates) or "true"), **parameters)


def _count_products(database: TableDatabase, conditions: Sequence[_Condition]) -> int:
    query = "SELECT count(*) FROM candidates WHERE {condition}"
    return int(_fetch_matching_rows(database, query, conditions)[0][0])


def _describe_empty_selection(database: TableDatabase, conditions: list[_Condition]) -> str:
    """Name one of `conditions`, or else a pair, or else all, that no product satisfies."""
    subsets = (*combinations(conditions, 1), *combinations(conditions, 2), conditions)
    empty_subset = next(subset for subset in subsets if not _count_products(database, subset))
    if not empty_subset:
        return "The tables have no human product."
    return f"No human product has {' together with '.join(item.description for item in empty_subset)}."
