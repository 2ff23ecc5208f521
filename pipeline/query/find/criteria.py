"""Apply the criteria of a search, other than substances. A product must meet them all."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from pipeline.errors import InputError
from pipeline.query.find import alternatives, attributes, classes, names, prose, strengths
from pipeline.query.find.selection import ProductSelection, SearchScope

MAX_REQUEST_LENGTH = 1000

type Selector = Callable[[SearchScope, str], ProductSelection]


def select_products(
    scope: SearchScope, requests: Iterable[tuple[str, str]], section: str | None
) -> ProductSelection:
    """Return the products that meet `requests`, which are pairs of criterion and text.

    `section` limits the criterion "text" to the section of that name.
    """
    # Criteria run in this order. The later ones are slower, or suggest values from the products that remain.
    selectors: dict[str, Selector] = {
        "alternatives_to": alternatives.select_alternatives,
        "name": names.select_by_name,
        "class": classes.select_by_class,
        **{name: partial(attributes.select_by_attribute, name) for name in attributes.ATTRIBUTE_SQL},
        "labeler": attributes.select_by_labeler,
        "strength": strengths.select_by_strength,
        "imprint": attributes.select_by_imprint,
        "treats": partial(prose.select_by_effect, "treats"),
        "causes": partial(prose.select_by_effect, "causes"),
        "text": partial(prose.select_by_text, section),
    }
    selection = ProductSelection()
    for criterion, text in sorted(requests, key=lambda request: list(selectors).index(request[0])):
        if len(text) > MAX_REQUEST_LENGTH:
            raise InputError(
                f"The {criterion} has {len(text):,} characters; the limit is {MAX_REQUEST_LENGTH:,}."
            )
        selection = selection.intersect(selectors[criterion](scope, text))
        if scope.candidate_ids is None:
            scope = replace(scope, candidate_ids=selection.product_ids)
        else:
            scope = replace(scope, candidate_ids=scope.candidate_ids & (selection.product_ids or set()))
    return selection
