"""Read the delimited text of a reference file."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from extract.reference.sources import ReferenceFileError, ReferenceSource


def _parse_header(first_line: bytes, source: ReferenceSource) -> list[str]:
    """Return the column names in `first_line`, with the spelling of `source.columns` where they match.

    Publishers change case and separators between releases: "Display Name" and "DISPLAY_NAME".
    """
    spellings = {normalize_column_name(column): column for column in source.columns}
    names = first_line.decode("utf-8-sig", "replace").split(source.delimiter)
    return [spellings.get(normalize_column_name(name), name.strip()) for name in names]


def read_delimited(content: bytes, source: ReferenceSource, location: str) -> pa.Table:
    """Return `source.columns` of `content` as text. `location` names the file in error messages."""
    column_names = _parse_header(content[: content.find(b"\n") + 1] or content, source)
    if invalid_columns := [column for column in source.columns if column_names.count(column) != 1]:
        raise ReferenceFileError(
            f'{location} needs exactly one column "{invalid_columns[0]}" to be the {source.title} '
            f"(its first line has: {', '.join(column_names)[:200]})."
        )
    try:
        table = csv.read_csv(
            pa.BufferReader(content.decode(errors="replace").encode()),
            csv.ReadOptions(column_names=column_names, skip_rows=1, use_threads=False),
            # Only the comma-separated file quotes its values. In the others, a quotation mark is data.
            csv.ParseOptions(delimiter=source.delimiter, quote_char=source.delimiter == "," and '"'),
            csv.ConvertOptions(column_types=dict.fromkeys(column_names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise ReferenceFileError(f"{location} is truncated or malformed ({str(error)[:120]}).") from error
    if not table.num_rows:
        raise ReferenceFileError(f"{location} is truncated: it has no rows.")
    if not content.endswith(b"\n") and _is_last_value_truncated(table.columns[-1]):
        raise ReferenceFileError(f"{location} is truncated in the last value of row {table.num_rows + 1}.")
    return table.select(source.columns)


def normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _is_last_value_truncated(column: pa.ChunkedArray) -> bool:
    """Return whether the last value of `column` occurs only as a proper prefix of its other values."""
    last_value = column[-1].as_py()
    completions = column[:-1].filter(pc.starts_with(column[:-1], last_value)).to_pylist()
    return bool(completions) and last_value not in completions
