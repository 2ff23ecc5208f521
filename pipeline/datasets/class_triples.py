"""Add the pharmacologic classes in the links to the input triples of `filter`."""

from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd

from pipeline.datasets.attributes import AttributeTriples
from pipeline.datasets.categories import concat_categories
from pipeline.storage.links import open_links
from pipeline.storage.manifests import compute_file_digest

CLASS_RELATION = "pharmacologic_class"
# A product's other triples give its head and label type.
CLASS_TRIPLES_QUERY = f"""
    SELECT DISTINCT head, '{CLASS_RELATION}' AS relation, class_name AS tail, class_id AS tail_code,
        '' AS role, product_id, type_code
    FROM {{product_classes}} JOIN product_heads USING (product_id) WHERE class_type = 'EPC' ORDER BY ALL
"""


def add_class_triples(
    attributes: AttributeTriples, relations: list[str], links_directory: Path | None = None
) -> AttributeTriples:
    """Append a triple for each product's established classes, if `relations` has `CLASS_RELATION`.

    `attributes` from a plain file are returned unchanged, since only tables can be joined to the links.
    """
    if attributes.tables is None or CLASS_RELATION not in map(str.lower, relations):
        return attributes
    links = open_links(links_directory)
    links.require_source("classes")
    with duckdb.connect() as connection:
        connection.register("ingredients", attributes.tables.read("ingredients"))
        connection.register("product_heads", attributes.rows.drop_duplicates("product_id").astype("str"))
        rows = links.fetch_rows(links.format_query(CLASS_TRIPLES_QUERY), connection)
    class_rows = pd.DataFrame(rows, columns=attributes.rows.columns, dtype="str")
    classes_digest = compute_file_digest(Path(links.list_files()["substance_classes"]))
    return replace(
        attributes,
        rows=concat_categories([attributes.rows, class_rows]),
        input_digests=attributes.input_digests | {"classes": classes_digest},
    )
