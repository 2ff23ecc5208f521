"""Find the original maker of a product, by following the source NDCs of repackagers."""

from pipeline.query.database import CANDIDATE_SQL, TableDatabase

# Bounds the length of a chain of repackagers, and ends a cycle of source NDCs.
MAX_SOURCE_DEPTH = 4
# `source_ndc` in the format of `ndc9`. It can be a package NDC. Null for a placeholder such as 0000-0000.
SOURCE_NDC9_SQL = """
    nullif(coalesce(
        printf('%05d%04d',
            try_cast(split_part(source_ndc, '-', 1) AS INT), try_cast(split_part(source_ndc, '-', 2) AS INT)),
        nullif(regexp_extract(repeat('0', 9 - len(source_ndc)) || source_ndc, '^[0-9]+')[:9], '')
    ), '000000000')
"""
# The rows of `{products}`, which has `labeler` and `source_ndc`, with the column `manufacturer`: the labeler
# at the end of the chain of source NDCs, or else of another NDC with that labeler code.
# The newest label has priority.
MANUFACTURERS_SQL = f"""
    WITH RECURSIVE
        listings AS MATERIALIZED (
            SELECT ndc9, arg_max(labeler, recency) AS labeler, max(recency) AS recency,
                arg_max_null(source_ndc, recency) AS source_ndc
            FROM products JOIN (
                SELECT *, row_number() OVER (ORDER BY date NULLS FIRST, set_id) AS recency FROM labels
            ) USING (set_id) WHERE kit_id IS NULL GROUP BY ndc9
        ),
        chains(first_source_ndc, ndc9, depth) AS (
            SELECT source_ndc, {SOURCE_NDC9_SQL}, 1 FROM (SELECT DISTINCT source_ndc FROM {{products}})
            UNION ALL SELECT first_source_ndc, {SOURCE_NDC9_SQL} AS source_ndc9, depth + 1
            FROM chains JOIN listings USING (ndc9)
            WHERE source_ndc9 IS NOT NULL AND depth < {MAX_SOURCE_DEPTH}
        ),
        codes AS (SELECT ndc9[:-5] AS code, arg_max(labeler, recency) AS labeler FROM listings GROUP BY ALL),
        sources AS (
            SELECT first_source_ndc AS source_ndc,
                coalesce(listings.labeler, codes.labeler, 'NDC labeler code ' || ndc9[:-5]) AS source_labeler
            FROM (SELECT first_source_ndc, arg_max(ndc9, depth) AS ndc9 FROM chains GROUP BY ALL)
                LEFT JOIN listings USING (ndc9) LEFT JOIN codes ON code = ndc9[:-5]
        )
    SELECT *, coalesce(source_labeler, labeler) AS manufacturer
    FROM {{products}} LEFT JOIN sources USING (source_ndc)
"""
PRODUCT_MANUFACTURERS_SQL = f"""
    WITH requested AS (
        SELECT root_id, labeler, source_ndc FROM members JOIN labels USING (set_id)
        WHERE kit_id IS NULL AND {CANDIDATE_SQL}
    )
    SELECT root_id, manufacturer FROM ({MANUFACTURERS_SQL.format(products="requested")})
"""


def fetch_original_manufacturers(database: TableDatabase, product_ids: set[str]) -> dict[str, str]:
    """Return the manufacturer of each of `product_ids`, by product id."""
    return dict(
        database.fetch_rows(f"FROM {database.format_subquery(PRODUCT_MANUFACTURERS_SQL)}", ids=product_ids)
    )
