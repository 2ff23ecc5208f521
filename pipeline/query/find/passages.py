"""Search the passages of some labels, in the passage index if the tables have one."""

import glob
from collections.abc import Collection

from extract.spl.passage_index import LABEL_KEYS_QUERY, PASSAGES_QUERY, SEARCH_QUERY, format_parquet_scan
from pipeline.query.database import SELECTED_IDS_SQL, TableDatabase

# The index groups the passages of all labels of a drug, so it is faster to read a few labels in `sections`.
MAX_UNINDEXED_LABEL_COUNT = 20
UNINDEXED_PASSAGES_QUERY = (
    f"FROM (FROM ({{}}) WHERE set_id IN {SELECTED_IDS_SQL}) WHERE regexp_matches(text, $pattern)"
)
SET_ID_RANGES_QUERY = """
    SELECT file_name, min(stats_min_value), max(stats_max_value) FROM parquet_metadata($paths)
    WHERE path_in_schema = 'set_id' AND num_values > 0 GROUP BY file_name
"""


def format_passage_search(database: TableDatabase, set_ids: Collection[str], condition: str = "true") -> str:
    """Return a query of `text`, `code`, `title` and `set_id`, for the labels `$ids` and the text `$pattern`.

    `set_ids` is the value of `$ids`. `condition` is an SQL condition on `code`.
    """
    # Only a shared database recovers the time to read the range of each part.
    has_few_labels = database.is_shared and len(set_ids) <= MAX_UNINDEXED_LABEL_COUNT
    if not has_few_labels and (index_paths := database.paths_by_table.get("passages")):
        return SEARCH_QUERY.format(
            index=f"(FROM {format_parquet_scan(index_paths)} WHERE {condition})",
            label_keys=database.format_subquery(LABEL_KEYS_QUERY),
            set_ids=SELECTED_IDS_SQL,
        )
    paths = list_section_paths(database, set_ids) if has_few_labels else database.paths_by_table["sections"]
    sections = f"(FROM {format_parquet_scan(paths)} WHERE {condition})"
    return UNINDEXED_PASSAGES_QUERY.format(PASSAGES_QUERY.format(sections=sections))


def list_section_paths(database: TableDatabase, set_ids: Collection[str]) -> list[str]:
    """Return the parts of `sections` that can have `set_ids`, or else one part, since a scan needs one."""
    return [
        path
        for path, min_id, max_id in database.get_cached(_list_set_id_ranges)
        if any(min_id <= set_id <= max_id for set_id in set_ids)
    ] or database.paths_by_table["sections"][:1]


def _list_set_id_ranges(database: TableDatabase) -> list[tuple[str, str, str]]:
    """Return the path and the range of set ids of each part of `sections` that has rows."""
    paths = [glob.escape(path) for path in database.paths_by_table["sections"]]
    return database.fetch_rows(SET_ID_RANGES_QUERY, paths=paths)
