"""Parse strengths such as "100 mg/5 mL", and compare them across units."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

# The unit of a count, as in UCUM. As a denominator it is one tablet, vial, spray and so on.
COUNT_UNIT = "1"
PERCENT_UNIT = "%"
# Concentrations are often rounded: 325 mg/10.15 mL is 160 mg/5 mL.
CONCENTRATION_TOLERANCE = 0.005
MAX_STRENGTH_WORD_COUNT = 8
# One percent is 1 g in 100 mL, 1 g in 100 g, or 1 mL in 100 mL. The values are in base units.
ONE_PERCENT_BY_UNITS = {("mg", "mL"): 10.0, ("mg", "mg"): 0.01, ("mL", "mL"): 0.01, ("mL", "mg"): 1e-5}
# For each base unit, the factor that converts each group of spellings to it.
UNIT_SPELLINGS: dict[str, dict[str, float]] = {
    "mg": {
        "mg milligram": 1,
        "g gm gram": 1e3,
        "kg kilogram": 1e6,
        "mcg ug \N{GREEK SMALL LETTER MU}g microgram": 1e-3,
        "ng nanogram": 1e-6,
    },
    "mL": {"ml cc milliliter millilitre": 1, "l liter litre": 1e3, "ul": 1e-3, "tsp teaspoon": 5},
    "unit": {"unit u iu uspu": 1},
    "mEq": {"meq": 1},
    "mmol": {"mmol": 1, "mol": 1e3, "umol": 1e-3},
    "mCi": {"mci": 1, "uci": 1e-3, "ci": 1e3, "mbq": 1 / 37, "gbq": 1e3 / 37},
    "h": {"h hr hour": 1, "d day": 24},
    PERCENT_UNIT: {"% percent": 1},
    COUNT_UNIT: {
        "1 each ea tablet tab capsule cap vial bottle packet pouch patch syringe ampule bag dose spray "
        "actuation puff inh inhalation suppository lozenge scoopful": 1
    },
    # Homeopathic dilutions, allergens and vaccines.
    "hp_x": {"x hp_x": 1},
    "hp_c": {"c hp_c": 1},
    **{unit: {unit: 1} for unit in ("bau", "au", "pnu", "cfu", "pfu", "lf", "cm2")},
}
CONVERSION_BY_SPELLING = {
    spelling: (base_unit, factor)
    for base_unit, factors in UNIT_SPELLINGS.items()
    for spellings, factor in factors.items()
    for spelling in spellings.split()
}
# A number, a unit, or both. The lookahead rejects the empty string.
QUANTITY_PATTERN = re.compile(r"(?=\S)([0-9]+(?:\.[0-9]+)?|\.[0-9]+)? ?([^\W\d][\w' ]*|%)?")
SEPARATOR_PATTERN = re.compile(r" ?(?:[/;,+-]|\b(?:per|in|and)\b) ?")
# Thousands separators, brackets of UCUM units, and qualifiers of a unit: "1% w/v", "400 USP units".
IGNORED_TEXT_PATTERN = re.compile(
    r"(?<=[1-9]),(?=\d{3}(?!\d))|(?<=\d0),(?=\d{3}(?!\d))|[\[\]]|\b[wv]/[wv]\b|\b(?:usp|international)(?= u)"
)


class StrengthError(ValueError):
    """Text that is not a strength. `unit` is the unknown unit, if that is the cause."""

    def __init__(self, message: str, unit: str | None = None) -> None:
        super().__init__(message)
        self.unit = unit


class Strength(NamedTuple):
    """`amount` of the base unit `unit`, in `denominator` of the base unit `denominator_unit`."""

    amount: float
    unit: str
    denominator: float = 1
    denominator_unit: str = COUNT_UNIT

    @property
    def ratio(self) -> float:
        return self.amount / self.denominator

    def is_equivalent(self, other: Strength) -> bool:
        """Return whether `other` is the same dose per unit, or the same concentration.

        100 mg/5 mL is equivalent to 20 mg/mL and to 2%, but not to 100 mg.
        """
        if self.unit == PERCENT_UNIT != other.unit:
            return other.is_equivalent(self)
        units = (self.unit, self.denominator_unit)
        tolerance = 1e-9 if self.denominator_unit == COUNT_UNIT else CONCENTRATION_TOLERANCE
        if other.unit == PERCENT_UNIT and units in ONE_PERCENT_BY_UNITS:
            return math.isclose(self.ratio, other.ratio * ONE_PERCENT_BY_UNITS[units], rel_tol=tolerance)
        return units == (other.unit, other.denominator_unit) and math.isclose(
            self.ratio, other.ratio, rel_tol=tolerance
        )


def convert_strength(
    numerator: float | None,
    numerator_unit: str | None,
    denominator: float | None = None,
    denominator_unit: str | None = None,
) -> Strength | None:
    """Convert the four strength columns of `ingredients` to base units, or return None without `numerator`.

    A unit that has no conversion is kept, in lower case.
    """
    if numerator is None or math.isnan(numerator):
        return None
    unit, factor = _get_conversion(numerator_unit)
    if denominator is None or not denominator > 0:
        return Strength(numerator * factor, unit)
    base_unit, denominator_factor = _get_conversion(denominator_unit)
    return Strength(numerator * factor, unit, denominator * denominator_factor, base_unit)


def parse_strengths(text: str) -> list[Strength]:
    """Return one strength for each active ingredient in `text`. Raise `StrengthError` if it is invalid.

    A number without a unit takes the next unit ("5/325 mg"), and a denominator applies to the amounts before
    it ("400 mg/57 mg per 5 mL"). A mass is a denominator only in grams ("5 g/100 g"), and not if it is
    the smaller one ("2 g/0.25 g").
    """
    folded_text = IGNORED_TEXT_PATTERN.sub("", unicodedata.normalize("NFKC", text).lower())
    folded_text = " ".join(folded_text.split())
    if re.search(r"\d,\d", folded_text):
        raise StrengthError(f'The strength "{text}" has a comma in a number. Use a decimal point.')
    strengths: list[Strength] = []
    amounts: list[Strength] = []  # the numerators that have no denominator yet
    numbers: list[float] = []  # the numbers that have no unit yet
    for item in SEPARATOR_PATTERN.split(folded_text):
        if not (match := QUANTITY_PATTERN.fullmatch(item)):
            raise StrengthError(f'"{text}" is not a strength. Examples: "750 mg", "100 mg/5 mL", "0.5%".')
        number, spelling = match.groups()
        if spelling is None:
            numbers.append(float(number))
            continue
        unit, factor = _get_conversion(spelling)
        if unit not in UNIT_SPELLINGS:
            raise StrengthError(f'The strength "{text}" has the unknown unit "{spelling}".', spelling)
        is_denominator = unit in ("mL", "h", COUNT_UNIT, "cm2") or (
            unit == "mg" and factor >= 1e3 and not _exceeds_mass(amounts, float(number or 1) * factor)
        )
        if amounts and not numbers and (is_denominator or number is None) and float(number or 1) > 0:
            denominator = float(number or 1) * factor
            strengths += [Strength(*amount[:2], denominator, unit) for amount in amounts]
            amounts = []
        elif number is None or (amounts and is_denominator):
            raise StrengthError(f'The strength "{text}" lacks an amount, or a unit before "{item}".')
        elif numbers and unit in ("mL", "h"):
            raise StrengthError(f'The strength "{text}" has no unit before "{item}". Add one, such as mg.')
        else:
            amounts += [Strength(value * factor, unit) for value in (*numbers, float(number))]
            numbers = []
    if numbers:
        raise StrengthError(f'The strength "{text}" has a number without a unit. Add one, such as mg.')
    return strengths + amounts


def split_strength(text: str) -> tuple[str, str | None]:
    """Return `text` without its longest strength that has a unit, and that strength or None.

    The rest of `text` is never empty.
    """
    words = text.split()
    for word_count in range(min(len(words) - 1, MAX_STRENGTH_WORD_COUNT), 0, -1):
        for start in reversed(range(len(words) - word_count + 1)):
            strength = " ".join(words[start : start + word_count])
            with suppress(StrengthError):
                # "30 tablets" and "12 hour" are not strengths in a name.
                if all(item.unit not in (COUNT_UNIT, "h") for item in parse_strengths(strength)):
                    return " ".join(words[:start] + words[start + word_count :]), strength
    return text, None


def _exceeds_mass(amounts: list[Strength], milligrams: float) -> bool:
    return any(amount.unit == "mg" and amount.amount > milligrams for amount in amounts)


def _get_conversion(spelling: str | None) -> tuple[str, float]:
    """Return the base unit of `spelling`, and the factor to it. An unknown unit is its own base."""
    key = re.sub(r"[\[\]' ]", "", (spelling or COUNT_UNIT).lower())
    return CONVERSION_BY_SPELLING.get(key) or CONVERSION_BY_SPELLING.get(key.removesuffix("s"), (key, 1))
