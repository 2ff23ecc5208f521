"""Compare the Orange Book ratings of two products."""

from typing import Literal, NamedTuple

type EquivalenceStatus = Literal["equivalent", "same_application", "not_equivalent", "not_rated", "unknown"]


class EquivalenceRating(NamedTuple):
    """The Orange Book entry of one product.

    `equivalence_groups` has one key for each A code. A key includes the actives, form, route and strength.
    """

    application_number: str
    product_numbers: list[str]
    te_codes: list[str]
    equivalence_groups: list[str]


def compare_ratings(first: EquivalenceRating | None, second: EquivalenceRating | None) -> EquivalenceStatus:
    """Return whether two products are rated equivalent. None is a product without an Orange Book entry.

    `same_application` is one approved product under two labels, without an A code. `not_rated` means that
    an entry has no code, as for discontinued, OTC and single-source products.
    """
    if first is None or second is None:
        return "unknown"
    if set(first.equivalence_groups) & set(second.equivalence_groups):
        return "equivalent"
    if (first.application_number, first.product_numbers) == (
        second.application_number,
        second.product_numbers,
    ):
        return "same_application"
    return "not_equivalent" if first.te_codes and second.te_codes else "not_rated"
