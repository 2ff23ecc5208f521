"""Select the products that can replace one NDC, and describe how each differs from it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from extract.reference.equivalence import compare_ratings
from extract.reference.substance_names import list_hydrate_names
from pipeline.errors import InputError
from pipeline.query.database import SELECTED_IDS_SQL, TableDatabase
from pipeline.query.find.formulations import DosageProfile, DosageUnit, build_profiles, fetch_dosage_units
from pipeline.query.find.manufacturers import fetch_original_manufacturers
from pipeline.query.find.ndc_list import NdcMatch, resolve_ndc
from pipeline.query.find.products import ProductRecord
from pipeline.query.find.ratings import fetch_ratings
from pipeline.query.find.results import format_count
from pipeline.query.find.rows import list_notes
from pipeline.query.find.selection import ProductSelection, SearchScope
from pipeline.query.find.strengths import has_distinct_matches

ACTIVES_SQL = """
    SELECT coalesce(root_id, product_id) AS root_id, unii, upper(name) AS name
    FROM ingredients LEFT JOIN parts USING (product_id) WHERE role = 'active'
"""
ACTIVE_PRODUCTS_SQL = f"SELECT DISTINCT root_id FROM {{}} WHERE unii = $unii OR name IN {SELECTED_IDS_SQL}"
INACTIVES_SQL = f"""
    SELECT coalesce(root_id, product_id), coalesce(unii, upper(name)), concat(
        coalesce(upper(name), unii), if(role = 'may_contain', ' (may contain)', '')
    )
    FROM ingredients LEFT JOIN parts USING (product_id)
    WHERE role <> 'active' AND coalesce(unii, name) IS NOT NULL AND product_id IN (
        FROM {SELECTED_IDS_SQL} UNION ALL SELECT product_id FROM parts WHERE root_id IN {SELECTED_IDS_SQL}
    )
    ORDER BY 3 DESC
"""
NO_ORANGE_BOOK_NOTICE = (
    "Therapeutic equivalence is unknown: the Orange Book is not linked. "
    "Run `pipeline fetch reference` and `pipeline link`."
)


def select_alternatives(scope: SearchScope, request: str) -> ProductSelection:
    """Select other products with the actives, strengths, routes, form and release of the NDC `request`."""
    database = scope.database
    match = resolve_ndc(database, request)
    reference = _choose_reference(match)
    profiles_by_product = build_profiles(database, _fetch_candidates(database, reference))
    reference_profiles = profiles_by_product[reference.product_id]
    for candidate in match.product_matches:
        profiles_by_product.pop(candidate.product.product_id, None)
    predicates = [profile.accepts_substitute for profile in reference_profiles]
    product_ids = {
        key for key, profiles in profiles_by_product.items() if has_distinct_matches(predicates, profiles)
    }

    lines = list(_describe_reference(reference, reference_profiles, match))
    if other_count := len(profiles_by_product) - len(product_ids):
        lines.append(
            f"Not counted: {format_count(other_count, 'product')} with the same actives and strengths, "
            "but another form, release, route or syringe size."
        )
    ratings = fetch_ratings(database, scope.links, product_ids | {reference.product_id})
    reference_rating = ratings.get(reference.product_id)
    if not scope.links.has_source("orange_book"):
        lines.append(NO_ORANGE_BOOK_NOTICE)
    elif reference_rating is None:
        lines.append(f"Therapeutic equivalence is unknown: the Orange Book has no entry for {reference.ndc}.")
    else:
        lines.append(f"Its Orange Book code: {', '.join(reference_rating.te_codes) or 'none'}.")
    columns: dict[str, dict[str, Any]] = {
        "original_maker": fetch_original_manufacturers(database, product_ids),
        "equivalence": {key: compare_ratings(reference_rating, ratings.get(key)) for key in product_ids},
        "te_code": {key: ", ".join(rating.te_codes) or None for key, rating in ratings.items()},
        **_compare_inactives(database, reference.product_id, product_ids),
    }
    reference_amounts = _list_injected_amounts(reference_profiles)
    notes = {
        key: f"Same concentration as {reference.ndc}, but in another volume: compare the containers"
        for key in product_ids
        if _list_injected_amounts(profiles_by_product[key]) != reference_amounts
    }
    return ProductSelection(product_ids, lines, columns, notes)


def _choose_reference(match: NdcMatch) -> ProductRecord:
    """Return the product of `match` in the newest current label, and a kit only if no product has the NDC."""
    return max(
        match.current_matches,
        key=lambda candidate: (candidate.product.form != "KIT", candidate.product.label_date or ""),
    ).product


def _fetch_candidates(database: TableDatabase, reference: ProductRecord) -> dict[str, list[DosageUnit]]:
    """Return the units of each product with the actives and strengths of `reference`, itself included."""
    reference_units = fetch_dosage_units(database, {reference.product_id}).get(reference.product_id)
    if not reference_units or not all(unit.has_same_actives(unit) for unit in reference_units):
        raise InputError(
            f"The label of {reference.ndc} ({reference.name}) does not state its active ingredients and "
            "their strengths, so its alternatives are unknown."
        )
    unii, name, _ = reference_units[0].actives[0]
    query = ACTIVE_PRODUCTS_SQL.format(database.format_subquery(ACTIVES_SQL))
    product_ids = database.fetch_column(query, unii=unii, ids=set(list_hydrate_names(name)))
    predicates = [unit.has_same_actives for unit in reference_units]
    return {
        product_id: units
        for product_id, units in fetch_dosage_units(database, {*product_ids, reference.product_id}).items()
        if len(units) == len(reference_units) and has_distinct_matches(predicates, units)
    }


def _list_injected_amounts(profiles: list[DosageProfile]) -> list[float]:
    """Return the numerators of the strengths in `profiles`, for injections."""
    actives = (active for profile in profiles if profile.unit.is_injection for active in profile.unit.actives)
    return sorted(active.strength.amount for active in actives if active.strength)


def _describe_reference(
    reference: ProductRecord, profiles: list[DosageProfile], match: NdcMatch
) -> Iterator[str]:
    releases = sorted({f"{profile.release} release" for profile in profiles})
    details = [
        reference.name,
        reference.strength,
        reference.form,
        *map(str.lower, reference.routes),
        *releases,
    ]
    yield f"Alternatives to {reference.ndc}: {'; '.join(filter(None, [*details, reference.labeler]))}"
    for note in list_notes(reference, match):
        yield f"  Note: {note}."


def _compare_inactives(
    database: TableDatabase, reference_id: str, product_ids: set[str]
) -> dict[str, dict[str, Any]]:
    """Return the columns of inactives that only a product lists, and that only `reference_id` lists.

    A product has no values if either list is empty, since an empty list is unknown.
    """
    names_by_product = defaultdict[str, dict[str, str]](dict)
    for product_id, key, name in database.fetch_rows(INACTIVES_SQL, ids={reference_id, *product_ids}):
        names_by_product[product_id][key] = name
    reference_names = names_by_product.get(reference_id)

    def subtract_names(first_names: dict[str, str], second_names: dict[str, str]) -> list[str]:
        return sorted(name for key, name in first_names.items() if key not in second_names)

    pairs = [(key, names, reference_names) for key, names in names_by_product.items() if reference_names]
    return {
        "added_inactives": {key: subtract_names(names, other_names) for key, names, other_names in pairs},
        "omitted_inactives": {key: subtract_names(other_names, names) for key, names, other_names in pairs},
    }
