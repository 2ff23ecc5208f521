"""Give each strength a canonical name, so that equivalent strengths are one entity."""

from decimal import Decimal

from extract.substances.strengths import COUNT_UNIT, ONE_PERCENT_BY_UNITS, PERCENT_UNIT, Strength

MILLIGRAMS_PER_GRAM = 1000


def list_strength_names(strength: Strength) -> list[str]:
    """Return the names of `strength`, such as "200 mg". A percentage has two: per mL and per g."""
    if strength.unit == PERCENT_UNIT:
        return [
            _format_ratio(strength.ratio * ONE_PERCENT_BY_UNITS["mg", unit], "mg", unit)
            for unit in ("mL", "mg")
        ]
    return [_format_ratio(strength.ratio, strength.unit, strength.denominator_unit)]


def _format_ratio(ratio: float, unit: str, denominator_unit: str) -> str:
    """Format `ratio` with four significant digits and no exponent. A mass denominator is one gram."""
    if denominator_unit == "mg":
        ratio, denominator_unit = ratio * MILLIGRAMS_PER_GRAM, "g"
    amount = f"{Decimal(f'{ratio:.4g}'):f} {unit}"
    return amount if denominator_unit == COUNT_UNIT else f"{amount}/{denominator_unit}"
