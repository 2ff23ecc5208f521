"""Select products by the pharmacologic class of an active ingredient."""

import re

from pipeline.errors import InputError, format_suggestion
from pipeline.query.database import TableDatabase
from pipeline.query.find.search_terms import SearchTerms, normalize_text
from pipeline.query.find.selection import ProductSelection, SearchScope, format_values
from pipeline.storage.links import Links

CLASS_ABBREVIATIONS = {
    "nsaid": "nonsteroidal anti-inflammatory drug",
    "ssri": "serotonin reuptake inhibitor",
    "snri": "serotonin and norepinephrine reuptake inhibitor",
    "maoi": "monoamine oxidase inhibitor",
    "ace inhibitor": "angiotensin converting enzyme inhibitor",
    "arb": "angiotensin 2 receptor blocker",
    "ppi": "proton pump inhibitor",
    "ccb": "calcium channel blocker",
    "h 2 blocker": "histamine 2 receptor antagonist",
    "antibiotic": "antibacterial",
    "sulfa": "sulfonamide",
    "statin": "hmg-coa reductase inhibitor",
}
CLASS_NAMES_SQL = (
    "SELECT DISTINCT unnest([class_name] || class_synonyms) AS name, class_name FROM {} ORDER BY ALL"
)
PRODUCT_CLASSES_SQL = "SELECT product_id, class_id, class_name, class_type FROM {product_classes}"
CLASS_PRODUCTS_SQL = """
    SELECT coalesce(root_id, product_id), array_to_string(list_sort(list(DISTINCT class_name)), '; ')
    FROM {} AS product_classes LEFT JOIN parts USING (product_id)
    WHERE list_contains($names, class_name) GROUP BY 1
"""
CLASS_CAVEAT = "A product whose active ingredient has no class in the indexing file is not found."


def select_by_class(scope: SearchScope, request: str) -> ProductSelection:
    """Select products of the class `request` and its subclasses, or else of each class with those words."""
    links, connection = scope.links, scope.database.connection
    links.require_source("classes")
    rows = links.fetch_rows(CLASS_NAMES_SQL.format(links.format_scan("substance_classes")), connection)
    full_name = CLASS_ABBREVIATIONS.get(_build_class_key(request), request)
    terms, key = SearchTerms(full_name), _build_class_key(full_name)
    matches = [(name, class_name) for name, class_name in rows if terms.match_whole_words(name)]
    all_names = {class_name for _, class_name in matches}
    class_names = sorted(all_names)
    if any(_build_class_key(name) == key for name, _ in matches):
        # A subclass extends the name: "Partial Opioid Agonist", "Penicillin-class Antibacterial".
        pattern = re.compile(rf"(?<!non )\b{re.escape(key)}(?:(?: class)? anti(?:bacterial|microbial))?$")
        class_names = sorted(
            {class_name for name, class_name in matches if pattern.search(_build_class_key(name))}
        )
    if not class_names:
        suggestion = format_suggestion(request, sorted({class_name for _, class_name in rows}))
        raise InputError(f'There is no pharmacologic class "{request}". {suggestion}')
    query = CLASS_PRODUCTS_SQL.format(format_product_classes(scope.database, links))
    classes_by_product = dict(links.fetch_rows(query, connection, names=class_names))
    lines = [f"--class: {format_values(class_names)}. {CLASS_CAVEAT}"]
    if other_names := sorted(all_names.difference(class_names)):
        lines.append(f"Not counted: other classes with those words, {format_values(other_names)}.")
    return ProductSelection(set(classes_by_product), lines, {"class": classes_by_product})


def format_product_classes(database: TableDatabase, links: Links) -> str:
    """Return a table expression with the classes of each product."""
    with links.translate_errors():
        return database.format_subquery(links.format_query(PRODUCT_CLASSES_SQL), links.digest)


def _build_class_key(name: str) -> str:
    return normalize_text(name).removesuffix("s")
