"""Read another tool's scores: a table of `head`, `relation`, `tail`, `score` and optionally `side`."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from pipeline.errors import InputError
from pipeline.readers.delimited import SAMPLE_CHARACTER_COUNT, decode_text, detect_separator, split_rows
from pipeline.readers.tabular import PARQUET_MAGIC, TableLayout, describe_source, read_table

SCORE_LAYOUT = TableLayout(("head", "relation", "tail", "score"), ("side",))
# `read_table` accepts more dialects, but creates a Python string for each cell.
MIN_ARROW_BYTES = 1 << 20
CSV_BLOCK_BYTES = 1 << 21
DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())


def read_scores(path: Path) -> pd.DataFrame:
    """Return the rows of `path` as `normalize_scores` does."""
    rows = None
    if path.is_file() and path.stat().st_size >= MIN_ARROW_BYTES:
        with suppress(InputError, OSError, pa.ArrowException):  # `read_table` reads it or names the cause
            rows = _read_with_arrow(path)
    if rows is None:
        rows = read_table(path, SCORE_LAYOUT.required, SCORE_LAYOUT.optional)
    return normalize_scores(describe_source(path), rows)


def normalize_scores(source: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with categorical names and a finite float `score`. Errors name `source`."""
    names = SCORE_LAYOUT.normalize_header(rows.columns)
    for name in (*SCORE_LAYOUT.required, *SCORE_LAYOUT.optional):
        if names.count(name) > 1 or (name in SCORE_LAYOUT.required and name not in names):
            headers = ", ".join(map(str, rows.columns))[:200]
            raise InputError(f'{source} must have one column "{name}" (it has: {headers}). Add or rename it.')
    if rows.empty:
        raise InputError(f"{source} has no rows of scores.")
    rows = rows.set_axis(names, axis=1)
    name_columns = [name for name in ("head", "relation", "tail", "side") if name in names]
    return rows[name_columns].astype("category").assign(score=convert_scores(source, rows, rows["score"]))


def convert_scores(source: str, triples: pd.DataFrame, values: pd.Series) -> np.ndarray:
    """Return `values`, one for each row of `triples`, as floats. Refuse any that is not a finite number."""
    numbers = values
    if not pd.api.types.is_numeric_dtype(values):
        texts = values.astype("str")
        # "1,234" is ambiguous, unless another value shows that the comma is a decimal separator.
        if (texts.str.contains(",") & ~texts.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+")).any():
            texts = texts.str.replace(",", ".")
        numbers = pd.to_numeric(texts, errors="coerce")
    scores = numbers.to_numpy(float, na_value=np.nan)
    if len(invalid_indices := np.flatnonzero(~np.isfinite(scores))):
        value = values.iloc[invalid_indices[0]]
        description = "NaN or empty" if pd.isna(value) or value == "" else f'"{str(value)[:50]}"'
        raise InputError(
            f"{source}: the score of {format_triple(triples, invalid_indices[0])} is {description}. "
            f"A score must be a finite number, not NaN ({len(invalid_indices):,} invalid)."
        )
    return scores


def format_triple(triples: pd.DataFrame, row_index: int | np.integer) -> str:
    names = (str(triples[column].iloc[int(row_index)])[:100] for column in ("head", "relation", "tail"))
    return f"({', '.join(names)})"


def _read_with_arrow(path: Path) -> pd.DataFrame | None:
    """Read `path` with dictionary-encoded names. Return None if its first row does not give the columns."""
    with pa.input_stream(path) as stream:
        sample = stream.read(SAMPLE_CHARACTER_COUNT)
    if is_parquet := sample.startswith(PARQUET_MAGIC):
        headers = pq.read_schema(path).names
    else:
        text = decode_text(str(path), sample.rpartition(b"\n")[0])
        separator = detect_separator(str(path), text, 4, lambda rows: SCORE_LAYOUT.find_header(rows) == 0)
        headers = [cell for row in split_rows(str(path), text.partition("\n")[0], separator) for cell in row]
    names = SCORE_LAYOUT.normalize_header(headers)
    if not (has_header := set(names) >= set(SCORE_LAYOUT.required)):
        if is_parquet or len(names) != len(SCORE_LAYOUT.required):
            return None
        headers = names = list(SCORE_LAYOUT.required)
    column_types = {
        header: pa.float64() if name == "score" else DICTIONARY_TYPE
        for header, name in zip(headers, names, strict=True)
        if name in (*SCORE_LAYOUT.required, *SCORE_LAYOUT.optional)
    }
    if len(column_types) < sum(header in column_types for header in headers):  # a repeated column name
        return None
    if is_parquet:
        table = pq.ParquetFile(path, read_dictionary=list(column_types)).read(list(column_types))
    else:
        table = csv.open_csv(
            path,
            csv.ReadOptions(block_size=CSV_BLOCK_BYTES, column_names=headers, skip_rows=int(has_header)),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=column_types, include_columns=list(column_types)),
        ).read_all()
    rows = table.to_pandas(ignore_metadata=True)
    is_blank = (rows.isna() | (rows == "")).all(axis=1)
    return rows[~is_blank] if is_blank.any() else rows
