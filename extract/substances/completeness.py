"""Detect incomplete ingredient lists, for which an unlisted substance has the status `unknown`."""

import re
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from extract.substances.ingredients import ListedIngredient
from extract.substances.rows import ProductAttributes, ProductsByIngredient


class CompletenessRule(NamedTuple):
    """A product whose `attribute` matches `condition` must list an ingredient that matches `ingredient`."""

    attribute: str
    condition: str
    ingredient: str
    reason: str


NO_INACTIVES_REASON = "The label lists no inactive ingredients"
# Without a UNII, a matching name denotes a mixture of unspecified substances.
MIXTURE_PATTERN = re.compile(
    r"\bopa(dry|code|spray|glos|lux)|\b(ink|coat|coating|capsule|shell|colou?r(s|ants?|ings?)?)\b|^$",
    re.IGNORECASE,
)
MIXTURE_REASON = "The list has a coating, ink or colour whose own ingredients it does not give"
# Brands of premixed coating, which prose names without their ingredients.
COATING_BRAND_PATTERN = re.compile("opadry|opaspray")

CAPSULE_SHELL_PATTERN = r"\bgelatine?\b|pullulan|carrageenan|gellan"
HYPROMELLOSE_PATTERN = r"hypromellose|hydroxy ?propyl ?methyl ?cellulose"
COATING_PATTERN = (
    rf"{HYPROMELLOSE_PATTERN}|(hydroxypropyl|ethyl) ?cellulose|cellulose acetate|vinyl|acryl|copovidone"
    r"|shellac|\bgelatin|sucrose|wax|glaze|titanium|polyethylene glycol"
)
NO_SHELL_REASON = "The list names no shell for this capsule"
FORM_RULES = (
    CompletenessRule("form", "capsule", f"{CAPSULE_SHELL_PATTERN}|{HYPROMELLOSE_PATTERN}", NO_SHELL_REASON),
    # In these forms hypromellose can be the coating of the pellets, and not the shell.
    CompletenessRule("form", "capsule.*(release|pellets)", CAPSULE_SHELL_PATTERN, NO_SHELL_REASON),
    CompletenessRule(
        "form",
        "tablet.*(coated|delayed)",
        COATING_PATTERN,
        "The list names no coating for this coated tablet",
    ),
)
COATING_BRAND_RULE = CompletenessRule(
    "form", "tablet", COATING_PATTERN, "The label names a brand of coating, and the list has none"
)
DYE_RULE = CompletenessRule(
    "colors",
    "black|blue|brown|gray|green|orange|pink|purple|red|turquoise|yellow",
    r"\b(red|yellow|blue|green|violet|black|brown|lake|ci \d+)\b|d&c|ferric|iron oxide|hematite|indigo"
    r"|carmine|caramel|carotene|annatto|riboflavin|tartrazine|erythrosin",
    "The product is coloured, and the list names no colour",
)


def find_incomplete_lists(
    products: Collection[ProductAttributes],
    products_by_ingredient: ProductsByIngredient,
    coating_brand_set_ids: set[str],
    is_dye: bool,
) -> dict[str, str]:
    """Return the reason, by product id, for each of `products` whose ingredient list is incomplete.

    `coating_brand_set_ids` are the labels whose prose matches `COATING_BRAND_PATTERN`.
    `is_dye` enables `DYE_RULE`.
    """

    def select_products(predicate: Callable[[ListedIngredient], object]) -> set[str]:
        return set().union(
            *(
                product_ids
                for entry, product_ids in products_by_ingredient.items()
                if product_ids and predicate(entry)
            )
        )

    def apply_rule(rule: CompletenessRule, candidates: list[ProductAttributes]) -> dict[str, str]:
        match_condition = cache(re.compile(rule.condition, re.IGNORECASE).search)
        match_ingredient = re.compile(rule.ingredient, re.IGNORECASE).search
        complete_ids = select_products(lambda entry: match_ingredient(entry.name))
        return {
            product.product_id: rule.reason
            for product in candidates
            if product.product_id not in complete_ids and match_condition(getattr(product, rule.attribute))
        }

    # Exclude kits: only their parts have ingredient lists.
    kit_ids = {product.kit_id for product in products}
    non_kit_products = [product for product in products if product.product_id not in kit_ids]
    non_kit_product_ids = {product.product_id for product in non_kit_products}
    # A later assignment takes precedence.
    reasons = apply_rule(DYE_RULE, non_kit_products) if is_dye else {}
    reasons |= apply_rule(
        COATING_BRAND_RULE, [row for row in non_kit_products if row.set_id in coating_brand_set_ids]
    )
    for rule in FORM_RULES:
        reasons |= apply_rule(rule, non_kit_products)
    mixture_ids = select_products(lambda entry: not entry.unii and MIXTURE_PATTERN.search(entry.name))
    reasons |= dict.fromkeys(non_kit_product_ids & mixture_ids, MIXTURE_REASON)
    unlisted_ids = non_kit_product_ids - select_products(lambda entry: entry.role == "inactive")
    return reasons | dict.fromkeys(unlisted_ids, NO_INACTIVES_REASON)
