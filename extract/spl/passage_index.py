"""A lossless index of the prose: each drug's distinct passages, with the labels that have them.

Labels repeat most of each other's text, so a search of the index reads a fraction of `sections`.
"""

import glob
import math
from collections.abc import Iterable
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from extract.spl.text_index import write_text_index

INDEX_DIRECTORY = "passages.parquet"
INDEXED_TABLES = ("products", "sections")
# Bounds a worker's memory. More parts per file would merge more duplicates.
PARTS_PER_FILE = 128

# A heading is a passage too: it can be the whole statement, as "Contains sulfites" is.
HEADED_PASSAGES_QUERY = """
    SELECT text, code, title, parent_titles, set_id FROM {sections}
    UNION ALL SELECT concat_ws('. ', parent_titles, title), code, title, parent_titles, set_id
    FROM (SELECT DISTINCT parent_titles, title, code, set_id FROM {sections})
"""
PASSAGES_QUERY = f"SELECT text, code, title, set_id FROM ({HEADED_PASSAGES_QUERY})"
# A row's labels are one text of comma-separated numbers. A list of set ids triples the time to search a file.
# Rows are sorted by `drug_name`, so a search of one drug's labels skips the other drugs' row groups:
# 0.4 s instead of 2.0 s for ibuprofen among 54,000 labels.
LABEL_KEYS_QUERY = """
    SELECT set_id, coalesce(min(generic_name), '') AS drug_name,
        (row_number() OVER (ORDER BY set_id))::TEXT AS label_number
    FROM products GROUP BY set_id
"""
WRITE_QUERY = f"""
    SELECT drug_name, text, code, title, parent_titles, string_agg(label_number, ',') AS label_numbers
    FROM ({HEADED_PASSAGES_QUERY}) JOIN ({LABEL_KEYS_QUERY}) USING (set_id)
    WHERE text <> '' GROUP BY ALL ORDER BY drug_name
"""
SELECTED_DRUG_SQL = "drug_name IN (SELECT drug_name FROM selected_labels)"
# Selects the rows of `PASSAGES_QUERY` of the labels in `{set_ids}` whose text matches `$pattern`.
# `{label_keys}` has the rows of `LABEL_KEYS_QUERY`. The first condition skips row groups. The `if` keeps
# DuckDB from applying the pattern before that condition, which would double the query's time.
SEARCH_QUERY = f"""
    WITH selected_labels AS MATERIALIZED (FROM {{label_keys}} WHERE set_id IN {{set_ids}})
    SELECT text, code, title, set_id FROM (
        SELECT text, code, title, unnest(string_split(label_numbers, ',')) AS label_number FROM {{index}}
        WHERE {SELECTED_DRUG_SQL} AND if({SELECTED_DRUG_SQL}, regexp_matches(text, $pattern), false)
    ) JOIN selected_labels USING (label_number)
"""


class IndexTask(NamedTuple):
    section_paths: tuple[Path, ...]
    output_path: Path


def plan_index_files(tables_directory: Path) -> list[IndexTask]:
    """Return one task per index file, for the parts of `sections` in `tables_directory`."""
    section_paths = sorted(tables_directory.resolve().glob("sections.parquet/part-*.parquet"))
    # Each file repeats the common passages, so a small last file would cost nearly as much as a full one.
    file_count = max(round(len(section_paths) / PARTS_PER_FILE), 1)
    return [
        IndexTask(paths, tables_directory.resolve() / INDEX_DIRECTORY / paths[0].name)
        for paths in batched(section_paths, math.ceil(len(section_paths) / file_count), strict=False)
    ]


def write_index_file(task: IndexTask) -> None:
    """Write the distinct passages of `task.section_paths` to `task.output_path`, and index their words."""
    import duckdb  # 0.1 s per process, and most processes write no index

    task.output_path.parent.mkdir(exist_ok=True)
    product_paths = task.output_path.parents[1].glob("products.parquet/part-*.parquet")
    query = WRITE_QUERY.format(sections=format_parquet_scan(map(str, task.section_paths)))
    # One thread makes the row order, and so the file's digest, deterministic.
    with duckdb.connect(config={"threads": 1, "temp_directory": ""}) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"CREATE VIEW products AS FROM {format_parquet_scan(map(str, product_paths))}")
        connection.sql(query).write_parquet(str(task.output_path), compression="zstd", row_group_size=4096)
        connection.execute(f"CREATE VIEW passages AS FROM {format_parquet_scan([str(task.output_path)])}")
        write_text_index(connection, task.output_path.parents[1], task.output_path.stem)


def format_parquet_scan(paths: Iterable[str]) -> str:
    """Return SQL that reads `paths` literally: no glob expansion, and no partitions from `key=value`."""
    literals = ", ".join("'" + glob.escape(path).replace("'", "''") + "'" for path in paths)
    return f"read_parquet([{literals}], hive_partitioning = false)"
