"""Resolve the words of a request to substances, by the linked UNII names."""

import re
from collections.abc import Iterable

from extract.reference.substance_names import normalize_name
from extract.substances.registry_names import SubstanceSynonym
from pipeline.query.database import TableDatabase
from pipeline.storage.links import Links

MAX_PHRASE_WORD_COUNT = 3
# Within a longer request, a shorter word is more often a release or a variant: "ER" is also erbium.
MIN_PHRASE_LENGTH = 3
SYNONYMS_SQL = """
    SELECT search_name, unii, preferred_name, bool_or(name_type = 'of'), bool_and(name_type = 'bn') FROM {}
    WHERE search_name IN (SELECT unnest($names::TEXT[])) GROUP BY ALL ORDER BY ALL
"""
# The registry names each ingredient of a combination "BRAND COMPONENT SUBSTANCE".
COMPONENTS_SQL = (
    "SELECT DISTINCT unii, preferred_name FROM {} WHERE starts_with(search_name, $prefix) ORDER BY 2"
)
BRAND_ACTIVES_SQL = """
    SELECT DISTINCT concat(unii), upper(ingredients.name)
    FROM ingredients JOIN members USING (product_id)
    WHERE role = 'active' AND ingredients.name IS NOT NULL
        AND root_id IN (SELECT product_id FROM products WHERE upper(name) = $name) ORDER BY 2
"""


def fetch_synonyms(database: TableDatabase, links: Links, phrases: Iterable[str]) -> list[SubstanceSynonym]:
    """Return each substance that has one of `phrases` as a whole name."""
    if not links.has_source("unii_names"):
        return []
    query = SYNONYMS_SQL.format(links.format_scan("unii_names"))
    rows = links.fetch_rows(query, database.connection, names=list(map(normalize_name, phrases)))
    return list(map(SubstanceSynonym._make, rows))


def fetch_components(database: TableDatabase, links: Links, brand_name: str) -> list[SubstanceSynonym]:
    """Return the substances that the registry lists for the combination `brand_name`."""
    if not links.has_source("unii_names"):
        return []
    name, query = normalize_name(brand_name), COMPONENTS_SQL.format(links.format_scan("unii_names"))
    rows = links.fetch_rows(query, database.connection, prefix=f"{name} COMPONENT ")
    return [SubstanceSynonym(name, *row) for row in rows]


def fetch_brand_substances(database: TableDatabase, links: Links, brand_name: str) -> list[SubstanceSynonym]:
    """Return the registry's components of `brand_name`, and the actives of the products with that name.

    Return [] if `brand_name` is an official name, or if the registry does not have it.
    """
    synonyms = fetch_synonyms(database, links, [brand_name])
    components = fetch_components(database, links, brand_name)
    if any(synonym.is_official for synonym in synonyms) or not synonyms + components:
        return []
    name = normalize_name(brand_name)
    return components + [
        SubstanceSynonym(name, *row) for row in database.fetch_rows(BRAND_ACTIVES_SQL, name=name)
    ]


def list_phrases(request: str) -> set[str]:
    """Return `request`, and each run of its words that can be the name of a substance."""
    words = re.split(r"[\s/,;+&]+", request.strip())
    phrases = (
        " ".join(words[start : start + word_count])
        for start in range(len(words))
        for word_count in range(1, MAX_PHRASE_WORD_COUNT + 1)
    )
    return {request} | {phrase for phrase in phrases if sum(map(str.isalpha, phrase)) >= MIN_PHRASE_LENGTH}
