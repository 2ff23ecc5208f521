"""Match a product to its Orange Book entries, by application, ingredients, form and strength."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from extract.reference.equivalence import EquivalenceRating
from extract.reference.substance_names import remove_hydration
from extract.substances.strengths import (
    COUNT_UNIT,
    ONE_PERCENT_BY_UNITS,
    PERCENT_UNIT,
    Strength,
    StrengthError,
    parse_strengths,
)

# Labels confuse NDA and ANDA, which share one sequence of numbers. Animal applications have their own.
APPLICATION_PATTERN = re.compile(r"(?:A?NDA|BLA|[AN])? ?0*(\d{1,6})", re.IGNORECASE)
# Text that `parse_strengths` rejects: "EQ", "USP", a container, and the words after a unit ("5MG BASE/ML").
QUALIFIER_PATTERN = re.compile(
    r"\bEQ |USP(?= UNIT)|/(?:BOT|DELIVERY)$|(?<=[A-Z%])(?<!USP) [A-Z][A-Z -]*(?=/|$)"
)
# Separates the phases of a pack, "0.18MG,0.215MG", but not thousands, "10,000 UNITS".
PHASE_SEPARATOR_PATTERN = re.compile(r"(?<!\d),")
NAME_STEM_LENGTH = 5
SOLID_FORM_PATTERN = re.compile("TABLET|CAPSULE")
# Bounds on a label's strength divided by the Orange Book's. Metoprolol succinate is 0.95 of its tartrate.
MIN_FACTOR, MAX_DENSITY, MAX_SALT_FACTOR = 0.94, 1.1, 1.4

type StrengthComparator = Callable[[ActiveStrength, Strength, bool], bool]


class ActiveStrength(NamedTuple):
    name: str
    strength: Strength | None


class OrangeBookEntry(NamedTuple):
    application_number: str
    product_number: str
    ingredient: str
    form: str
    route: str
    strength: str
    te_codes: list[str]
    marketing_type: str


class EntryStrength(NamedTuple):
    """The strength of one `ingredient` of an entry. `readings` are its alternative expressions."""

    ingredient: str
    readings: list[Strength]
    is_base_equivalent: bool


def parse_application_number(text: str | None) -> str | None:
    """Return the six digits of the application number `text`, or None if it is not a human drug's."""
    match = APPLICATION_PATTERN.fullmatch((text or "").strip())
    return match[1].zfill(6) if match else None


def match_entries(
    form: str, actives: Sequence[ActiveStrength], entries: Sequence[OrangeBookEntry]
) -> EquivalenceRating | None:
    """Return the rating of the product with `form` and `actives`, given the `entries` of its application.

    Return None if no entry matches, or if the matching entries differ in strength or share no code.
    """
    entries = [entry for entry in entries if _is_compatible_form(form.upper(), entry.form)]
    for compare_strengths in (_is_same_strength, _is_same_amount, _is_converted_strength):
        if matches := [entry for entry in entries if _has_strengths(entry, actives, compare_strengths)]:
            break
    # An approximate comparison can match neighbouring strengths, of which only one is the product's.
    if len({_format_strength_key(entry) for entry in matches}) != 1:
        return None

    # A strength per 1 mL is a concentration, which applies to every container size.
    label_volumes = {active.strength.denominator for active in actives if active.strength} - {1}

    def rank_entry(entry: OrangeBookEntry) -> tuple[int, bool, bool]:
        differing_words = {*form.upper().split(", ")} ^ {*entry.form.split(", ")}
        return (
            len(differing_words),
            _find_fill_volume(entry) not in label_volumes,
            entry.marketing_type == "DISCN",
        )

    best_rank = min(map(rank_entry, matches))
    matches = [entry for entry in matches if rank_entry(entry) == best_rank]
    te_codes = sorted(set.intersection(*({*entry.te_codes} for entry in matches)))
    if not te_codes and any(entry.te_codes for entry in matches):
        return None
    groups = {_format_group(entry, code) for entry in matches for code in te_codes if code.startswith("A")}
    product_numbers = sorted(entry.product_number for entry in matches)
    return EquivalenceRating(matches[0].application_number, product_numbers, te_codes, sorted(groups))


@lru_cache(maxsize=2**14)
def parse_entry_strengths(ingredient: str, strength: str) -> list[EntryStrength]:
    """Return each strength in an entry's `strength` text, paired with its name in `ingredient`."""
    names = [name.strip() for name in ingredient.split(";")]
    # A parenthesis with several strengths restates those before it.
    components = re.sub(r"\([^)]*;[^)]*\)", "", strength).split(";")
    if len(names) != len(components):
        names = [ingredient] * len(components)
    entry_strengths = []
    for name, component in zip(names, components, strict=True):
        for phase in PHASE_SEPARATOR_PATTERN.split(component):
            readings: list[Strength] = []
            for text in re.split(r"[()]", phase):
                with suppress(StrengthError):
                    readings += parse_strengths(QUALIFIER_PATTERN.sub("", text.strip()))
            if phase.strip() != "N/A":
                entry_strengths.append(EntryStrength(name, readings, "EQ " in phase))
    return entry_strengths


def _is_compatible_form(label_form: str, entry_form: str) -> bool:
    """Return False for a solid against a liquid, or for extended against immediate release."""
    if label_form == "KIT":
        return True
    if "EXTENDED" in label_form and SOLID_FORM_PATTERN.match(entry_form) and "RELEASE" not in entry_form:
        return False
    return bool(SOLID_FORM_PATTERN.match(label_form)) == bool(SOLID_FORM_PATTERN.match(entry_form))


def _has_strengths(
    entry: OrangeBookEntry, actives: Sequence[ActiveStrength], compare_strengths: StrengthComparator
) -> bool:
    """Return whether each strength of `entry` matches one of `actives`, and each of `actives` is matched."""
    entry_strengths = parse_entry_strengths(entry.ingredient, entry.strength)
    named_actives = [active for active in actives if _is_named_in(active.name, entry.ingredient)]
    pairs = [
        (active, index)
        for active in actives
        for index, entry_strength in enumerate(entry_strengths)
        if (active not in named_actives or _is_named_in(active.name, entry_strength.ingredient))
        and any(
            compare_strengths(active, reading, entry_strength.is_base_equivalent)
            for reading in entry_strength.readings
        )
    ]
    return (
        bool(named_actives and pairs)
        and {active for active, _ in pairs} == set(actives)
        and len({index for _, index in pairs}) == len(entry_strengths)
    )


def _is_named_in(active_name: str, ingredient: str) -> bool:
    """Compare by the stem of the first word, since the spelling of salts differs: clavulanic, clavulanate."""
    return remove_hydration(active_name)[:NAME_STEM_LENGTH] in ingredient


def _is_same_strength(active: ActiveStrength, reading: Strength, is_base_equivalent: bool) -> bool:
    return active.strength is not None and active.strength.is_equivalent(reading)


def _is_same_amount(active: ActiveStrength, reading: Strength, is_base_equivalent: bool) -> bool:
    """Also accept an amount per vial against the same amount in its reconstituted volume."""
    if active.strength and COUNT_UNIT in (active.strength.denominator_unit, reading.denominator_unit):
        return Strength(*active.strength[:2]).is_equivalent(Strength(*reading[:2]))
    return _is_same_strength(active, reading, is_base_equivalent)


def _is_converted_strength(active: ActiveStrength, reading: Strength, is_base_equivalent: bool) -> bool:
    """Also accept a salt against its base (550 mg for EQ 500MG BASE), and mg/mL against percent by mass."""
    if active.strength is None or _is_same_amount(active, reading, is_base_equivalent):
        return active.strength is not None
    units = active.strength.unit, active.strength.denominator_unit
    is_salt = is_base_equivalent and " " in remove_hydration(active.name)
    if reading.unit == PERCENT_UNIT and units in ONE_PERCENT_BY_UNITS:
        expected_ratio = reading.ratio * ONE_PERCENT_BY_UNITS[units]
    elif is_salt and units == (reading.unit, reading.denominator_unit):
        expected_ratio = reading.ratio
    else:
        return False
    max_factor = MAX_SALT_FACTOR if is_salt else MAX_DENSITY
    return MIN_FACTOR * expected_ratio <= active.strength.ratio <= max_factor * expected_ratio


def _format_group(entry: OrangeBookEntry, te_code: str) -> str:
    """Return the key that `entry` shares with the entries that are equivalent to it by `te_code`."""
    volume = _find_fill_volume(entry)
    strength = _format_strength_key(entry) + (f" in {volume:g} mL" if volume else "")
    return "|".join([entry.ingredient, entry.form, entry.route, strength, te_code])


def _find_fill_volume(entry: OrangeBookEntry) -> float | None:
    """Return the mL per container, if the Orange Book rates each size apart: "40MG/0.4ML (100MG/ML)"."""
    for strength in parse_entry_strengths(entry.ingredient, entry.strength):
        if len(strength.readings) > 1 and strength.readings[0].denominator_unit == "mL":
            return strength.readings[0].denominator
    return None


def _format_strength_key(entry: OrangeBookEntry) -> str:
    """Return the strength of `entry` in base units, so that "1GM" and "1000MG" have one key."""
    readings = [strength.readings for strength in parse_entry_strengths(entry.ingredient, entry.strength)]
    if not (readings and all(readings)):
        return entry.strength
    return ";".join(f"{first.ratio:.4g} {first.unit}/{first.denominator_unit}" for first, *_ in readings)
