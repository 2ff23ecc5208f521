"""Describe each field of a product that `get_product` returns as text."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

type ProductRow = Mapping[str, Any]

FIELD_BY_ROLE = {"active": "Active", "inactive": "Inactive", "may_contain": "May contain", "other": "Other"}
VERB_BY_RELATION = {"used_to_treat": "treats", "conditions_to_prevent": "prevents"}


def list_product_fields(product: ProductRow) -> dict[str, list[Any]]:
    """Return the text of each field of `product`, which may be a kit's part."""
    ingredients = {
        name: [describe_ingredient(item) for item in product["ingredients"] if item["role"] == role]
        for role, name in FIELD_BY_ROLE.items()
    }
    if not product["parts"]:
        ingredients["Inactive"] = ingredients["Inactive"] or ["Unknown: the label's table lists none"]
    return {
        "Generic name": [product["generic_name"]],
        "Routes": [join_texts(product["routes"], ", ").lower()],
        **ingredients,
        "Classes": [f"{item['class_name']} [{item['class_type']}]" for item in product["classes"]],
        "Mined uses": [
            f"{verb}: {concepts}"
            for relation, verb in VERB_BY_RELATION.items()
            if (
                concepts := "; ".join(
                    use["concept"] for use in product.get("uses") or () if use["relation"] == relation
                )
            )
        ],
        "Not for use in": [join_texts(item["concept"] for item in product.get("contraindications") or ())],
        "Interactions": [
            f"{management}: {join_texts(item['concept'] for item in items)}"
            for management, items in groupby(product.get("interactions") or (), itemgetter("management"))
        ],
        "Appearance": [_describe_appearance(product)],
        "Packages": list(map(_describe_package, product["packages"])),
        "Marketing": [join_texts([product["marketing_status"], _describe_period(product)], ", ")],
        "Approval": [join_texts([product["marketing_category"], product["application_number"]], ", ")],
        "Equivalence": [product["te_codes"] and f"{', '.join(product['te_codes'])} in the Orange Book"],
        "DEA schedule": [product["dea_schedule"]],
        "Source NDC": [product["source_ndc"]],
    }


def list_label_fields(product: ProductRow) -> dict[str, list[Any]]:
    """Return the text of each field that identifies the label of `product`."""
    version, date = product["label_version"], product["label_date"]
    return {
        "Labeler": [product["labeler"]],
        "Label": [join_texts([product["set_id"], version and f"version {version}", date], ", ")],
        "URL": [product["url"]],
    }


def list_content_fields(product: ProductRow) -> dict[str, list[Any]]:
    """Return the text of the source, RxCUIs and sections of the label of `product`."""
    return {
        "Source file": [product["source"]],
        "Label RxCUIs": [
            f"{item['rxcui']} {item['rxnorm_name']}"
            + f" (mapped for version {item['mapped_version']})"
            * (item["mapped_version"] != product["label_version"])
            for item in product["rxcuis"]
        ],
        "Sections": [join_texts(item["topic"] or f'"{item["title"]}"' for item in product["sections"])],
    }


def describe_part(part: ProductRow) -> str:
    unit = None if part["quantity_unit"] == "1" else part["quantity_unit"]
    quantity = part["quantity"] and join_texts([f"quantity {part['quantity']:.10g}", unit], " ")
    return join_texts([part["ndc"], part["name"], part["form"], quantity])


def describe_ingredient(ingredient: ProductRow) -> str:
    name, strength, basis_name, unii = (ingredient[key] for key in ("name", "strength", "basis_name", "unii"))
    basis = f"as {basis_name}" if strength and basis_name not in (None, name) else None
    return join_texts([name, strength, basis, unii and f"(UNII {unii})"], " ")


def _describe_appearance(product: ProductRow) -> str:
    return join_texts(
        [
            join_texts(product["colors"], ", ").lower(),
            (product["shape"] or "").lower(),
            product["size"] and f"{product['size']:g} {product['size_unit'] or ''}".strip(),
            product["score"]
            and ("not scored" if product["score"] == 1 else f"scored into {product['score']}"),
            product["imprint"] and f'imprint "{product["imprint"]}"',
            product["flavors"] and f"flavor {', '.join(product['flavors']).lower()}",
        ]
    )


def _describe_package(package: ProductRow) -> str:
    description = join_texts([package["ndc"] or "no NDC", package["description"]], "  ")
    return join_texts([description, package["note"] or _describe_period(package)])


def _describe_period(row: ProductRow) -> str:
    start, end = row["marketing_start"], row["marketing_end"]
    return join_texts([start and f"from {start}", end and f"until {end}"], " ")


def join_texts(texts: Iterable[str | None], separator: str = "; ") -> str:
    return separator.join(filter(None, texts))
