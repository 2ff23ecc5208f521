"""Fetch what a substitute must share with a product: actives, strengths, routes, kind of form and release."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from extract.reference.substance_names import remove_hydration
from extract.substances import dosage_forms
from extract.substances.strengths import Strength, convert_strength
from pipeline.query.database import CANDIDATE_SQL, SELECTED_IDS_SQL, TableDatabase
from pipeline.query.find.passages import format_passage_search
from pipeline.query.find.strengths import has_distinct_matches

DISPLAY_PANEL_CODE = "51945-4"
# One row for each product or kit part that has an active ingredient.
DOSAGE_UNITS_SQL = f"""
    WITH selected AS MATERIALIZED (FROM members WHERE {CANDIDATE_SQL})
    SELECT root_id, product_id, set_id, concat(form), concat_ws(chr(10), name, generic_name), concat(title),
        coalesce(routes, []), quantity, actives
    FROM selected JOIN (
        SELECT product_id,
            list(struct_pack(
                unii, name := concat(ingredients.name),
                numerator, numerator_unit, denominator, denominator_unit
            )) AS actives
        FROM ingredients SEMI JOIN selected USING (product_id) WHERE role = 'active' GROUP BY product_id
    ) USING (product_id)
    LEFT JOIN labels USING (set_id)
"""
LABEL_PRODUCTS_SQL = f"""
    SELECT DISTINCT set_id, concat(form), concat_ws(chr(10), name, generic_name) FROM products
    WHERE set_id IN {SELECTED_IDS_SQL}
"""
SYRINGE_VOLUMES_SQL = f"""
    SELECT product_id, list(quantity) FROM packages
    WHERE product_id IN {SELECTED_IDS_SQL} AND parent_id IS NULL GROUP BY product_id
    HAVING bool_and(regexp_matches(form, 'syringe|injector', 'i') AND lower(quantity_unit) = 'ml')
"""
PANELS_SQL = "SELECT set_id, min(text) FROM ({}) GROUP BY set_id"


class ActiveAmount(NamedTuple):
    """An active ingredient. `name` omits the hydration state, but not the salt."""

    unii: str | None
    name: str
    strength: Strength | None

    def is_equivalent(self, other: ActiveAmount) -> bool:
        is_same_substance = (self.unii and self.unii == other.unii) or (self.name and self.name == other.name)
        return bool(
            is_same_substance
            and self.strength
            and other.strength
            and self.strength.is_equivalent(other.strength)
        )


class DosageUnit(NamedTuple):
    """A product, or a part of a kit that holds `quantity` of it. `title` is that of the label `set_id`."""

    product_id: str
    set_id: str
    form: str
    names: str
    title: str
    routes: list[str]
    quantity: float | None
    actives: list[ActiveAmount]

    @property
    def is_injection(self) -> bool:
        return "inject" in self.form.lower()

    def has_same_actives(self, other: DosageUnit) -> bool:
        return len(self.actives) == len(other.actives) and has_distinct_matches(
            [active.is_equivalent for active in self.actives], other.actives
        )


class DosageProfile(NamedTuple):
    """The normalized form, release and routes of `unit`.

    `syringe_volumes` is empty unless the unit is an injection that is supplied only in prefilled syringes.
    """

    unit: DosageUnit
    form_kind: frozenset[str]
    release: str
    release_markers: frozenset[str]
    routes: frozenset[str]
    syringe_volumes: frozenset[float]

    def accepts_substitute(self, other: DosageProfile) -> bool:
        """Return whether `other` has the same actives, form and release, and each route of this profile.

        A prefilled syringe is one dose, so a syringe of 60 mg/2 mL does not replace one of 30 mg/mL.
        """
        return (
            (self.form_kind, self.release) == (other.form_kind, other.release)
            and _are_compatible(self.release_markers, other.release_markers)
            and _are_compatible(self.syringe_volumes, other.syringe_volumes)
            and (self.routes <= other.routes if self.routes else not other.routes)
            and self.unit.quantity == other.unit.quantity
            and self.unit.has_same_actives(other.unit)
        )


def fetch_dosage_units(database: TableDatabase, product_ids: set[str]) -> dict[str, list[DosageUnit]]:
    """Return the units of each of `product_ids` that has an active ingredient."""

    @cache
    def build_active(unii: str | None, name: str, *amount: Any) -> ActiveAmount:
        return ActiveAmount(unii, remove_hydration(name), convert_strength(*amount))

    units_by_product = defaultdict(list)
    query = f"FROM {database.format_subquery(DOSAGE_UNITS_SQL)} ORDER BY product_id"
    for product_id, *fields, actives in database.fetch_rows(query, ids=product_ids):
        amounts = [build_active(*active.values()) for active in actives]
        units_by_product[product_id].append(DosageUnit._make([*fields, amounts]))
    return units_by_product


def build_profiles(
    database: TableDatabase, units_by_product: dict[str, list[DosageUnit]]
) -> dict[str, list[DosageProfile]]:
    """Return the profile of each unit of `units_by_product`."""
    all_units = [unit for units in units_by_product.values() for unit in units]
    label_releases = _infer_label_releases(database, {unit.set_id: unit.title for unit in all_units})
    injection_ids = {unit.product_id for unit in all_units if unit.is_injection}
    volumes = dict(database.fetch_rows(SYRINGE_VOLUMES_SQL, ids=injection_ids)) if injection_ids else {}

    def build_profile(unit: DosageUnit) -> DosageProfile:
        release = dosage_forms.find_stated_release(unit.form, unit.names) or label_releases.get(unit.set_id)
        return DosageProfile(
            unit,
            dosage_forms.get_form_kind(unit.form, unit.names),
            release or "immediate",
            dosage_forms.find_release_markers(unit.names, unit.title) if release else frozenset(),
            frozenset(map(str.lower, unit.routes)),
            frozenset(volumes.get(unit.product_id, ())),
        )

    return {product_id: list(map(build_profile, units)) for product_id, units in units_by_product.items()}


def _are_compatible[T](first_values: frozenset[T], second_values: frozenset[T]) -> bool:
    """Return whether the sets have a common value, or either is empty."""
    return not (first_values and second_values and first_values.isdisjoint(second_values))


def _infer_label_releases(database: TableDatabase, titles: dict[str, str]) -> dict[str, str]:
    """Return, by set id, the release that only one of `titles`, or its label's display panel, states.

    If a product of the label states a release, the title and the panel describe that product.
    A panel can show other products, so a release that only it states gets the prefix "possibly".
    """
    title_releases = {set_id: dosage_forms.find_title_release(title) for set_id, title in titles.items()}
    for set_id, form, names in database.fetch_rows(LABEL_PRODUCTS_SQL, ids=set(title_releases)):
        if dosage_forms.find_stated_release(form, names):
            title_releases.pop(set_id, None)
    panel_releases = database.fetch_superset(_fetch_panel_releases, set(title_releases))
    return {
        set_id: release
        for set_id, title_release in title_releases.items()
        if (release := title_release or panel_releases.get(set_id))
    }


def _fetch_panel_releases(database: TableDatabase, set_ids: set[str] | None) -> dict[str, str]:
    """Return the release that the display panel states, for `set_ids` or, if it is None, for every label."""
    if set_ids is None:
        set_ids = set(database.fetch_column("SELECT set_id FROM labels"))
    panels = database.fetch_rows(
        PANELS_SQL.format(format_passage_search(database, set_ids, f"code = '{DISPLAY_PANEL_CODE}'")),
        ids=set_ids,
        pattern=f"(?i){dosage_forms.ANY_RELEASE_PATTERN}",
    )
    return {set_id: f"possibly {dosage_forms.find_release_phrase(text)}" for set_id, text in panels}
