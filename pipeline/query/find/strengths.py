"""Select products by the strengths of their active ingredients."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from extract.substances.strengths import (
    CONVERSION_BY_SPELLING,
    COUNT_UNIT,
    Strength,
    StrengthError,
    convert_strength,
    parse_strengths,
)
from pipeline.errors import InputError, format_suggestion
from pipeline.query.database import CANDIDATE_SQL, VALUE_SEPARATOR, split_values
from pipeline.query.find.products import AMOUNT_SQL
from pipeline.query.find.selection import ProductSelection, SearchScope, format_values

# An active ingredient's numerator, its unit, its denominator, its unit, and then their text.
type AmountRow = Sequence[Any]

NUMBERS_PATTERN = re.compile(r"[0-9]*\.?[0-9]+(?: ?[/-] ?[0-9]*\.?[0-9]+)*")
PRODUCT_AMOUNTS_SQL = f"""
    SELECT root_id, list_sort(list(struct_pack(
        numerator, numerator_unit, denominator, denominator_unit, text := {AMOUNT_SQL}
    ))) AS amounts
    FROM ingredients JOIN members USING (product_id)
    WHERE role = 'active' AND numerator IS NOT NULL AND {CANDIDATE_SQL} GROUP BY root_id, product_id
"""
# The products of each distinct list of amounts.
AMOUNT_GROUPS_SQL = f"""
    SELECT amounts, string_agg(root_id, '{VALUE_SEPARATOR}') FROM {{}}
    GROUP BY amounts ORDER BY count(*) DESC, amounts
"""


def select_by_strength(scope: SearchScope, request: str) -> ProductSelection:
    """Select products that have a distinct active ingredient for each strength in `request`.

    A number without a unit matches the amount as the label states it.
    """
    strengths, numbers = list[Strength](), request.strip()
    if NUMBERS_PATTERN.fullmatch(numbers):
        predicates = [_build_number_predicate(float(number)) for number in re.split("[/-]", numbers)]
    else:
        strengths = _parse_request(request)
        predicates = [_build_strength_predicate(strength) for strength in strengths]
    # "500 mg" is a dose per tablet or vial. The summary lists the concentrations with that numerator.
    numerator_predicates = [
        _build_strength_predicate(strength, column_count=2)
        for strength in strengths
        if strength.denominator_unit == COUNT_UNIT
    ]
    product_ids: set[str] = set()
    concentrations, other_strengths = Counter[str](), Counter[str]()
    query = AMOUNT_GROUPS_SQL.format(scope.database.format_subquery(PRODUCT_AMOUNTS_SQL))
    for amount_structs, joined_ids in scope.database.fetch_rows(query, ids=scope.candidate_ids):
        amounts = [tuple(amount.values()) for amount in amount_structs]
        if has_distinct_matches(predicates, amounts):
            product_ids.update(split_values(joined_ids))
            continue
        text = "; ".join(amount[-1] for amount in amounts)
        is_concentration = numerator_predicates and has_distinct_matches(numerator_predicates, amounts)
        (concentrations if is_concentration else other_strengths)[text] += 1
    lines = []
    if concentrations:
        lines.append(
            f"Not counted: concentrations, {format_values(list(concentrations))}. Pass one to --strength."
        )
    if other_strengths and not product_ids:
        known_strengths = format_values(list(other_strengths))
        lines.append(f'None of these products has the strength "{request}". They have {known_strengths}.')
    return ProductSelection(product_ids, lines)


def has_distinct_matches[T](predicates: Sequence[Callable[[T], bool]], items: Sequence[T]) -> bool:
    """Return whether each of `predicates` accepts one of `items` that no earlier predicate accepted."""
    remaining_items = list(items)
    for predicate in predicates:
        index = next((index for index, item in enumerate(remaining_items) if predicate(item)), None)
        if index is None:
            return False
        del remaining_items[index]
    return True


def _parse_request(request: str) -> list[Strength]:
    try:
        return parse_strengths(request)
    except StrengthError as error:
        suggestion = format_suggestion(error.unit, CONVERSION_BY_SPELLING) if error.unit else ""
        raise InputError(f"{error} {suggestion}".strip()) from None


def _build_number_predicate(number: float) -> Callable[[AmountRow], bool]:
    return lambda amount: amount[0] == number


def _build_strength_predicate(strength: Strength, column_count: int = 4) -> Callable[[AmountRow], bool]:
    """Return a test of the first `column_count` columns of an amount: 2 ignores its denominator."""
    return lambda amount: bool(
        (label_strength := convert_strength(*amount[:column_count]))
        and strength.is_equivalent(label_strength)
    )
