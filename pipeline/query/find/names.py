"""Select products by name, generic name or active ingredient, and name the actives of a brand."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from extract.reference.substance_names import list_hydrate_names, remove_hydration
from extract.substances.registry_names import SubstanceSynonym
from extract.substances.strengths import split_strength
from pipeline.errors import find_nearest
from pipeline.query.database import CANDIDATE_SQL, SELECTED_IDS_SQL, VALUE_SEPARATOR, split_values
from pipeline.query.find.products import AMOUNT_SQL
from pipeline.query.find.search_terms import SearchTerms
from pipeline.query.find.selection import ProductSelection, SearchScope
from pipeline.query.find.strengths import select_by_strength
from pipeline.query.find.synonyms import fetch_components, fetch_synonyms, list_phrases
from pipeline.storage.links import ACTIVE_KEYS_SQL

MAX_SUGGESTION_LENGTH = 80
MAX_BRAND_LINES = 4

PRODUCT_NAMES_SQL = "concat_ws(chr(10), name, generic_name)"
ACTIVE_NAMES_SQL = "concat_ws(chr(10), name, array_to_string(moiety_names, chr(10)))"
# The products of each distinct name.
NAME_GROUPS_SQL = f"""
    SELECT names, is_active, lower(strip_accents(names)) AS folded_names,
        string_agg(coalesce(root_id, product_id), '{VALUE_SEPARATOR}') AS joined_ids
    FROM (
        SELECT product_id, {PRODUCT_NAMES_SQL} AS names, false AS is_active FROM products
        UNION ALL SELECT product_id, {ACTIVE_NAMES_SQL}, true FROM ingredients WHERE role = 'active'
    ) LEFT JOIN parts USING (product_id)
    GROUP BY ALL
"""
# The regular expression is only a prefilter for `SearchTerms`.
NAME_CANDIDATES_SQL = (
    "SELECT names, is_active, joined_ids FROM {} WHERE regexp_matches(folded_names, $pattern)"
)
# All the names, all the forms, routes and strengths, and the active ingredients of each product.
PRODUCT_FIELDS_SQL = f"""
    WITH candidates AS MATERIALIZED (FROM members WHERE {CANDIDATE_SQL})
    SELECT root_id, string_agg(names, chr(10)) AS names,
        concat(string_agg(attributes, chr(10))) AS attributes,
        list(active_name) FILTER (active_name IS NOT NULL) AS active_names
    FROM (
        SELECT root_id, {PRODUCT_NAMES_SQL} AS names, concat_ws(chr(10), form, routes::TEXT) AS attributes,
            NULL AS active_name
        FROM candidates
        UNION ALL SELECT root_id, {ACTIVE_NAMES_SQL}, {AMOUNT_SQL}, name
        FROM ingredients JOIN (SELECT product_id, root_id FROM candidates) USING (product_id)
        WHERE role = 'active'
    )
    GROUP BY root_id
"""
KNOWN_NAMES_SQL = f"""
    SELECT DISTINCT lower(name) FROM (
        SELECT unnest([name, generic_name]) AS name FROM products
        UNION SELECT unnest([name] || moiety_names) FROM ingredients WHERE role = 'active'
    )
    WHERE length(name) <= {MAX_SUGGESTION_LENGTH} ORDER BY length(lower(name)), 1
"""
SUBSTANCE_KEYS_SQL = f"""
    SELECT substance_key, coalesce(root_id, product_id) AS root_id
    FROM ({ACTIVE_KEYS_SQL}) LEFT JOIN parts USING (product_id)
"""
SUBSTANCE_PRODUCTS_SQL = f"SELECT DISTINCT * FROM {{}} WHERE substance_key IN {SELECTED_IDS_SQL}"


class NameCandidate(NamedTuple):
    """The `names` of a product, or of an active ingredient, and the joined ids of the products with them."""

    names: str
    is_active: bool
    joined_ids: str


def select_by_name(scope: SearchScope, request: str) -> ProductSelection:
    """Select products that match each word of `request`. A word can be a synonym of an active ingredient."""
    terms, name_terms = SearchTerms(request), SearchTerms(split_strength(request)[0])
    query = NAME_CANDIDATES_SQL.format(scope.database.format_subquery(NAME_GROUPS_SQL))
    rows = scope.database.fetch_rows(query, pattern=name_terms.format_prefilter())
    candidates = list(map(NameCandidate._make, rows))
    synonyms_by_product = _fetch_synonyms_by_product(scope, _find_synonyms(scope, request, candidates))
    # Most requests match one name. Only the other candidates need all of their fields.
    product_ids, candidate_ids = set[str](), set(synonyms_by_product)
    for names, _, joined_ids in candidates:
        if terms.match_product(names, ""):
            product_ids.update(split_values(joined_ids))
        elif len(terms.words) > 1:
            candidate_ids.update(split_values(joined_ids))
    field_matches = _match_fields(
        replace(scope, candidate_ids=candidate_ids - product_ids), request, synonyms_by_product
    )
    product_ids.update(field_matches)

    lines = [
        f'"{synonym.phrase.lower()}" is a name of {synonym.preferred_name.lower()} (UNII {synonym.unii}).'
        for synonym in sorted(set().union(*field_matches.values()))
    ]
    if not product_ids:
        lines += _suggest_names(scope, request)
        if components := fetch_components(scope.database, scope.links, name_terms.request):
            lines += _describe_brand(name_terms.request, [[synonym.preferred_name for synonym in components]])
    elif not lines and not any(name_terms.match_main_word(row.names) for row in candidates if row.is_active):
        query = f"SELECT active_names FROM {scope.database.format_subquery(PRODUCT_FIELDS_SQL)}"
        active_names = scope.database.fetch_column(query, ids=product_ids)
        lines += _describe_brand(name_terms.request, list(filter(None, active_names)))
    return ProductSelection(product_ids, lines)


def _match_fields(
    scope: SearchScope, request: str, synonyms_by_product: dict[str, set[SubstanceSynonym]]
) -> dict[str, set[SubstanceSynonym]]:
    """Match `request` against all fields of the candidates. Return the synonyms that each match needs."""
    if not scope.candidate_ids:
        return {}
    # A strength with a unit also matches in other units: "metformin 1 g" is 1000 mg.
    name, strength = split_strength(request)
    strength_ids = select_by_strength(scope, strength).product_ids if strength else None
    match_request, match_name = (cache(SearchTerms(text).match_product) for text in (request, name))
    matches: dict[str, set[SubstanceSynonym]] = {}
    query = f"SELECT root_id, names, attributes FROM {scope.database.format_subquery(PRODUCT_FIELDS_SQL)}"
    for product_id, names, attributes in scope.database.fetch_rows(query, ids=scope.candidate_ids):
        match_product = match_name if strength_ids and product_id in strength_ids else match_request
        for synonyms in (set(), synonyms_by_product.get(product_id, set())):
            if match_product("\n".join([names, *(synonym.phrase for synonym in synonyms)]), attributes):
                matches.setdefault(product_id, synonyms)
    return matches


def _find_synonyms(
    scope: SearchScope, request: str, candidates: list[NameCandidate]
) -> list[SubstanceSynonym]:
    """Return the synonyms in `request`, except combinations and unofficial names of `candidates`.

    The registry has brands among its common names, and "Treximet" must not select all sumatriptan.
    A suffixed name, such as "adalimumab-ryvk", is one biosimilar and not a synonym.
    """

    def is_label_name(phrase: str) -> bool:
        terms = SearchTerms(phrase)
        return any(terms.match_product(candidate.names, "") for candidate in candidates)

    return [
        synonym
        for synonym in fetch_synonyms(scope.database, scope.links, list_phrases(request))
        if not f"{synonym.phrase}-".startswith(f"{synonym.preferred_name}-")
        and (
            synonym.is_official
            or not (
                is_label_name(synonym.phrase) or fetch_components(scope.database, scope.links, synonym.phrase)
            )
        )
    ]


def _suggest_names(scope: SearchScope, request: str) -> Iterator[str]:
    suggestions = find_nearest(request, scope.database.fetch_cached_column(KNOWN_NAMES_SQL))
    alternatives = " or ".join(f'"{suggestion}"' for suggestion in suggestions)
    yield f'No name matches "{request}".' + f" Did you mean {alternatives}?" * bool(suggestions)
    if not scope.links.has_source("unii_names"):
        yield "Synonyms were not searched. To add them, run `pipeline fetch reference` and `pipeline link`."


def _fetch_synonyms_by_product(
    scope: SearchScope, synonyms: list[SubstanceSynonym]
) -> dict[str, set[SubstanceSynonym]]:
    """Return, by product id, the `synonyms` of its actives and their moieties, in any hydration state."""
    synonyms_by_key, synonyms_by_product = defaultdict(set), defaultdict[str, set[SubstanceSynonym]](set)
    for synonym in synonyms:
        for key in (synonym.unii, *list_hydrate_names(synonym.preferred_name)):
            synonyms_by_key[key].add(synonym)
    query = SUBSTANCE_PRODUCTS_SQL.format(scope.database.format_subquery(SUBSTANCE_KEYS_SQL))
    for key, product_id in scope.database.fetch_rows(query, ids=set(synonyms_by_key)) if synonyms else []:
        synonyms_by_product[product_id] |= synonyms_by_key[key]
    return synonyms_by_product


def _describe_brand(brand_name: str, active_names: list[list[str]]) -> Iterator[str]:
    """Yield a line for each of the most frequent sets in `active_names`, which has one list per product."""
    counts = Counter(
        " and ".join(sorted({remove_hydration(name).lower() for name in names})) for names in active_names
    )
    for actives in sorted(counts, key=lambda actives: (-counts[actives], actives))[:MAX_BRAND_LINES]:
        subject = f'"{brand_name}"' if len(counts) == 1 else "some of these products"
        yield f"Active in {subject}: {actives}. For its other products: pipeline find {shlex.quote(actives)}"
    if len(counts) > MAX_BRAND_LINES:
        yield f"The other products have {len(counts) - MAX_BRAND_LINES:,} more sets of active ingredients."
