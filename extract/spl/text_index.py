"""An inverted index of the prose in SQLite's FTS5, made from one file of the passage index.

Its passages are stored in `PASSAGE_ORDER_SQL`, each with an array of the passage index's label numbers.
"""

import re
import sqlite3
import unicodedata
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TEXT_INDEX_NAME = "words"
# The `struct` format of DuckDB's INTEGER.
LABEL_NUMBER_FORMAT: Final = "i"
BATCH_ROW_COUNT = 8192
COMBINING_MARK_PATTERN = re.compile("[\u0300-\u036f]")
NON_ASCII_SEPARATOR_PATTERN = re.compile(r"[^\x00-\x7f\w]")

# A label's first match in this order is its evidence: a whole sentence if possible, in a short passage.
PASSAGE_ORDER_SQL = "NOT ends_with(text, '.'), strlen(text), text, code, title, parent_titles"
INDEX_ROWS_QUERY = f"""
    SELECT text, code, title, parent_titles, string_split(joined_numbers, ',')::INTEGER[] AS label_numbers
    FROM (
        SELECT text, code, title, parent_titles, string_agg(label_numbers, ',') AS joined_numbers
        FROM passages GROUP BY text, code, title, parent_titles ORDER BY {PASSAGE_ORDER_SQL}
    )
"""
# The `ascii` tokenizer splits at each ASCII character that is not a letter or a digit.
SCHEMA_SQL = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE headings (heading_id INTEGER PRIMARY KEY, code TEXT, title TEXT, parent_titles TEXT);
    CREATE TABLE texts (passage_id INTEGER PRIMARY KEY, text TEXT);
    CREATE TABLE occurrences (passage_id INTEGER PRIMARY KEY, heading_id INTEGER, label_numbers BLOB);
    CREATE VIRTUAL TABLE words USING fts5(text, content = '', columnsize = 0, tokenize = 'ascii');
    INSERT INTO words (words, rank) VALUES ('hashsize', 67108864);
"""


def fold_text(text: str) -> str:
    """Return `text` in lower case, without accents, and with a space for each non-ASCII separator."""
    if text.isascii():
        return text.lower()
    unaccented_text = COMBINING_MARK_PATTERN.sub("", unicodedata.normalize("NFD", text.lower()))
    return NON_ASCII_SEPARATOR_PATTERN.sub(" ", unaccented_text)


def write_text_index(connection: DuckDBPyConnection, tables_directory: Path, part_name: str) -> None:
    """Index the view `passages` of `connection`, in a file `part_name` under `tables_directory`."""
    output_path = tables_directory / f"{TEXT_INDEX_NAME}.sqlite" / f"{part_name}.sqlite"
    output_path.parent.mkdir(exist_ok=True)
    heading_ids: dict[tuple[str | None, ...], int] = {}
    with closing(sqlite3.connect(output_path)) as index:
        index.executescript(SCHEMA_SQL)
        for batch in connection.sql(INDEX_ROWS_QUERY).to_arrow_reader(BATCH_ROW_COUNT):
            texts, *heading_columns = (column.to_pylist() for column in batch.columns[:-1])
            label_numbers = batch["label_numbers"].values.to_numpy()
            number_bounds = pairwise(batch["label_numbers"].offsets.to_pylist())
            occurrences = (
                (heading_ids.setdefault(tuple(heading), len(heading_ids)), label_numbers[start:end].tobytes())
                for (start, end), *heading in zip(number_bounds, *heading_columns, strict=True)
            )
            index.executemany("INSERT INTO occurrences VALUES (NULL, ?, ?)", occurrences)
            index.executemany("INSERT INTO texts VALUES (NULL, ?)", zip(texts))
        heading_rows = ((heading_id, *heading) for heading, heading_id in heading_ids.items())
        index.executemany("INSERT INTO headings VALUES (?, ?, ?, ?)", heading_rows)
        index.create_function("fold_text", 1, fold_text)
        index.execute("INSERT INTO words (rowid, text) SELECT passage_id, fold_text(text) FROM texts")
        index.commit()
