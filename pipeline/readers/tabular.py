"""The reader of users' tables: CSV, TSV, `.xlsx` or Parquet, gzipped or not, with or without a header.

`read_table` returns the columns that the caller names. `read_keyed_table` returns all of a file's columns.
Both read standard input if the path is `-`, and a data frame if it is a `FrameSource`. They return every cell
as stripped text ("" if empty), skip empty rows, and index each row by its number in the file, from 1.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import InputError
from pipeline.readers.delimited import decode_text, detect_separator, split_rows
from pipeline.readers.uploads import MAX_UPLOAD_ROW_COUNT, UploadedFile
from pipeline.storage.manifests import compute_file_digest, is_invented
from pipeline.storage.parquet_metadata import read_metadata

type ErrorHandler = Callable[[str], None]
type TableSource = Path | FrameSource | UploadedFile

STANDARD_INPUT = Path("-")
COLUMN_ALIASES = {
    "subject": "head",
    "predicate": "relation",
    "object": "tail",
    "source": "head",
    "target": "tail",
}
MAX_HEADER_ROW = 20
MAX_COLUMN_COUNT = 1000
BATCH_ROW_COUNT = 8192
# The names that pandas, polars, Spark and R give to unnamed columns.
DEFAULT_COLUMN_NAME_PATTERN = re.compile(r"(column_?|_c|V)?(\d+)")
TRUE_LABEL_PATTERN = "[+]?1([.]0)?|t(rue)?|y(es)?|pos(itive)?|right|correct"
FALSE_LABEL_PATTERN = "[-\N{MINUS SIGN}]1([.]0)?|0([.]0)?|f(alse)?|no?|neg(ative)?|wrong|incorrect"
GZIP_MAGIC, PARQUET_MAGIC, ZIP_MAGIC, XLS_MAGIC = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, eq=False)
class FrameSource:
    """A caller's data frame, which the readers accept instead of a path. Its string names it in messages."""

    rows: pd.DataFrame

    def __str__(self) -> str:
        return "The data frame"


class KeyedTable(NamedTuple):
    """`rows` has all of a file's columns. `key_column` is the name of the key column."""

    rows: pd.DataFrame
    key_column: str


@dataclass(frozen=True)
class TableLayout:
    """The columns that a caller expects. `key_patterns`, if any, match the required column's header."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    key_patterns: Sequence[str] = ()

    def normalize_header(self, cells: Iterable[object]) -> list[str]:
        """Return the canonical column names for the header `cells`."""
        names = [re.sub(r"[\s_-]+", "_", str(cell).casefold()).strip("_") for cell in cells]
        for alias, name in COLUMN_ALIASES.items():
            if alias in names and name not in names:
                names[names.index(alias)] = name
        for pattern in self.key_patterns:
            # A cell that contains a separator is a title, or a row split at the wrong separator.
            matches = [
                not re.search("[,;|]", name) and re.fullmatch(pattern, re.sub(r"[\W_]", "", name))
                for name in names
            ]
            if any(matches):
                return [self.required[0] if match else "" for match in matches]
        return names

    def find_header(self, rows: Iterable[Iterable[object]]) -> int | None:
        """Return the index of the first of `rows` that names every required column.

        Fall back to a first row with half of the required columns, so that the error lists those missing.
        """
        row_names = [set(self.normalize_header(row)) for row in islice(rows, MAX_HEADER_ROW)]
        for index, names in enumerate(row_names):
            if names >= set(self.required):
                return index
        known_count = len(row_names[0] & {*self.required, *self.optional}) if row_names else 0
        return 0 if 2 * known_count >= len(self.required) else None


def _raise_input_error(message: str) -> None:
    raise InputError(message)


def convert_table_source(table: str | Path | pd.DataFrame) -> TableSource:
    """Return `table`, an argument of the Python API, in the form that the readers accept."""
    if isinstance(table, str | PathLike):
        return Path(table).expanduser()
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The table is a {type(table).__name__}. Pass a path or a DataFrame.")
    return FrameSource(table)


def read_table(
    path: TableSource,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    label_column: str | None = None,
    on_wide_row: ErrorHandler = _raise_input_error,
    on_header: Callable[[dict[str, str]], None] | None = None,
) -> pd.DataFrame:
    """Read `columns`, and those of `optional` that the file has.

    A row is the header only if it names the columns. A file without one must have exactly `columns`, in
    that order. One extra column directly after `columns` is read as `label_column`, which is one of
    `optional`, unless the header gives it another name and it does not mark rows as true or false.
    `on_wide_row` is called with a message for each row that has too many cells. If it returns, the row is
    skipped. If the file has a header, `on_header` receives the canonical name of each header cell.
    """
    source, layout = describe_source(path), TableLayout(columns, optional)
    cells, has_header = _read_cells(path, layout, on_wide_row, bool(label_column or on_header))
    if not has_header:
        return _assign_columns_by_position(
            source, cells, columns, [label_column] if label_column else [], on_wide_row
        )
    names = layout.normalize_header(cells.columns)
    if label_column and set(names[:-1]) - {""} == set(columns) and _is_label_like(cells.iloc[:, -1]):
        names[-1] = label_column
    _check_columns(source, cells, names, layout)
    nested_headers = cells.attrs.pop("nested_headers", [])
    if on_header:
        on_header(dict(zip(cells.columns, names, strict=True)) | dict.fromkeys(nested_headers, ""))
    return cells.set_axis(names, axis=1)[[name for name in [*columns, *optional] if name in names]]


def read_keyed_table(path: TableSource, key_name: str, key_patterns: Sequence[str]) -> KeyedTable:
    """Read every column under its original header, and every row in order, even if its key is blank.

    `key_patterns` are regular expressions, in order of preference. Each is matched against a whole header
    cell, reduced to lower-case letters and digits: "NDC Code" is `ndccode`. The header is the first row with
    a match, and the key column is the one that matches the earliest pattern; two such columns are an error.
    A file without a header must have one column, which is named `key_name`. A blank or repeated header
    cell gets its column's number as a suffix (`column_3`, `qty_4`), so that names are unique. A number in a
    workbook is returned as its digits, which lack any leading zeros.

        rows, key_column = read_keyed_table(path, "ndc", ["ndcpackagecode", "ndc(code|number)?"])
    """
    source, layout = describe_source(path), TableLayout([key_name], key_patterns=key_patterns)
    cells, has_header = _read_cells(path, layout, _raise_input_error, True)
    if not has_header:
        if isinstance(path, UploadedFile):  # `_read_cells` allowed one more row, for a header
            path.check_shape(len(cells) + 1, 1)
        return KeyedTable(
            _assign_columns_by_position(source, cells, [key_name], [], _raise_input_error), key_name
        )
    names = layout.normalize_header(cells.columns)
    _check_columns(source, cells, names, layout)
    headers: list[str] = []
    for number, header in enumerate(cells.columns, 1):
        headers.append(header if header and header not in headers else f"{header or 'column'}_{number}")
    is_used = (cells.columns != "") | (cells != "").any().to_numpy()
    return KeyedTable(cells.set_axis(headers, axis=1).loc[:, is_used], headers[names.index(key_name)])


def read_whole_table(path: TableSource) -> pd.DataFrame:
    """Read every column of `path`, whose first row is its header."""
    cells, has_header = _read_cells(path, TableLayout([]), _raise_input_error, True)
    if not has_header:
        raise InputError(f"{describe_source(path)} has no header. Name the columns in its first row.")
    return cells


def iterate_rows(cells: pd.DataFrame) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each row. `itertuples` is several times slower on Arrow strings."""
    for start_index in range(0, len(cells), BATCH_ROW_COUNT):
        batch = cells.iloc[start_index : start_index + BATCH_ROW_COUNT]
        yield from zip(batch.index, batch.to_numpy().tolist(), strict=True)


def describe_source(path: TableSource) -> str:
    """Return the name of `path` for use in messages."""
    return "Standard input" if path == STANDARD_INPUT else str(path)


def compute_source_digest(path: TableSource, rows: pd.DataFrame) -> str:
    """Return the digest of the file at `path`, or of its `rows` if it is a data frame or a stream."""
    return compute_file_digest(path) if _is_file(path) else compute_frame_digest(rows)


def compute_frame_digest(rows: pd.DataFrame) -> str:
    """Return a digest of the values of `rows`, in order."""
    return hashlib.sha256(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes()).hexdigest()


def is_invented_source(path: TableSource) -> bool:
    """Return whether the table at `path` is derived from the invented sample."""
    if isinstance(path, FrameSource):
        return bool(path.rows.attrs.get("invented"))
    return (isinstance(path, Path) and is_invented(path)) or bool(read_source_metadata(path).get("invented"))


def read_source_metadata(path: TableSource) -> dict[str, Any]:
    """Return the metadata of `path` if it is a Parquet file that this package wrote, else an empty dict."""
    return read_metadata(path) if _is_file(path) else {}


def convert_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` as text, with "" for null and rows numbered from 1. The float 7.0 becomes "7"."""
    columns = {
        index: (column.convert_dtypes() if column.dtype.kind == "f" else column).astype("str").fillna("")
        for index, (_, column) in enumerate(frame.reset_index(drop=True).items())
    }
    cells = pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
    return cells.set_axis(frame.columns.map(str), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _is_file(path: TableSource) -> TypeGuard[Path]:
    return isinstance(path, Path) and path != STANDARD_INPUT and path.is_file()


def _read_cells(
    path: TableSource, layout: TableLayout, on_wide_row: ErrorHandler, read_all_columns: bool
) -> tuple[pd.DataFrame, bool]:
    """Return the data rows of `path`, and whether their column labels come from a header."""
    if isinstance(path, FrameSource):
        index_names = [name for name in path.rows.index.names if name and name not in path.rows.columns]
        cells = _strip_cells(convert_cells(path.rows.reset_index(index_names) if index_names else path.rows))
        return cells, _has_column_names(cells)
    source, content = describe_source(path), _read_bytes(path)
    if content.startswith(PARQUET_MAGIC):
        cells = _read_parquet(source, content, layout, read_all_columns)
        return cells, _has_column_names(cells)
    if content.startswith(XLS_MAGIC):
        raise InputError(f"{source} is an .xls or encrypted workbook. Save it as .xlsx, CSV, TSV or Parquet.")
    if is_workbook := content.startswith(ZIP_MAGIC):
        cells = _read_workbook(source, content, layout)
        if isinstance(path, UploadedFile):  # `check_workbook` counts only cells with a reference attribute
            path.check_shape(*cells.shape)
    else:
        text = decode_text(source, content)
        separator = detect_separator(
            source, text, len(layout.required) or 2, lambda rows: layout.find_header(rows) is not None
        )
        if isinstance(path, UploadedFile):
            rows = split_rows(source, text, separator, limit=MAX_UPLOAD_ROW_COUNT + 2)
            path.check_shape(len(rows), max(map(len, rows), default=0))
        else:
            rows = split_rows(source, text, separator)
        cells = _build_frame(source, rows)
    header_index = layout.find_header(cells.head(MAX_HEADER_ROW).to_numpy())
    if header_index is None or cells.empty:
        return _drop_default_labels(cells), False

    title_rows, header, data_rows = (
        cells.iloc[:header_index],
        cells.iloc[header_index],
        cells.iloc[header_index + 1 :],
    )
    if len(
        wide_row_numbers := title_rows.index[(title_rows != "").sum(axis=1) >= max(len(layout.required), 3)]
    ):
        raise InputError(
            f"{source}: row {wide_row_numbers[0]} looks like data, but the header is in row {header.name}."
        )
    if not is_workbook:  # in text, a cell beyond the header indicates an unquoted separator
        is_beyond_header = (header != "")[::-1].cumsum()[::-1] == 0
        data_rows = data_rows[
            _check_row_widths(source, data_rows.loc[:, is_beyond_header], "the header names", on_wide_row)
        ]
    is_repeated_header = (data_rows == header).all(axis=1)  # concatenated files repeat the header
    return data_rows[~is_repeated_header].set_axis(list(header), axis=1), True


def _has_column_names(cells: pd.DataFrame) -> bool:
    return not all(map(DEFAULT_COLUMN_NAME_PATTERN.fullmatch, cells.columns))


def _read_bytes(path: Path | UploadedFile) -> bytes:
    if isinstance(path, UploadedFile):
        # The inflated size of these formats is unknown until they are read.
        if path.content.startswith((GZIP_MAGIC, PARQUET_MAGIC)):
            raise InputError(f"{path} is gzipped or Parquet. Upload it as .xlsx, CSV or TSV.")
        if path.content.startswith(ZIP_MAGIC):
            path.check_workbook()
        return path.content
    if path != STANDARD_INPUT and (path.is_dir() or not path.exists()):
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    try:
        content = sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes()
        if content.startswith(GZIP_MAGIC):
            return pa.input_stream(pa.py_buffer(content), compression="gzip").read()
    except OSError as error:
        raise InputError(f"{describe_source(path)} cannot be read: {error}") from error
    return content


def _read_parquet(source: str, content: bytes, layout: TableLayout, read_all_columns: bool) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        headers = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        names = layout.normalize_header(headers)
        if not read_all_columns and set(layout.required) <= set(names):
            # Other columns, such as a text triple's evidence, can dominate the file size.
            known_names = {*layout.required, *layout.optional}
            headers = [header for header, name in zip(headers, names, strict=True) if name in known_names]
        table = file.read(list(dict.fromkeys(headers)))
        table = table.select(
            [index for index, field in enumerate(table.schema) if not pa.types.is_nested(field.type)]
        )
        table = table.cast(pa.schema([(name, pa.string()) for name in table.column_names]))
        table.validate(full=True)
        cells = table.to_pandas()
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{source} is damaged Parquet: {cause}") from error
    cells = _strip_cells(cells)
    cells.attrs["nested_headers"] = [header for header in headers if header not in cells]
    return cells


def _read_workbook(source: str, content: bytes, layout: TableLayout) -> pd.DataFrame:
    """Return the only sheet with a header, or else the only non-empty sheet."""
    from pipeline.readers.workbooks import read_sheets

    sheets = {name: _build_frame(source, rows) for name, rows in read_sheets(source, content).items()}
    names = [
        name
        for name, cells in sheets.items()
        if layout.find_header(cells.head(MAX_HEADER_ROW).to_numpy()) is not None
    ] or [name for name, cells in sheets.items() if not cells.empty]
    if len(names) > 1:
        raise InputError(
            f"{source} has {len(names)} sheets that could be the table: {', '.join(names)[:200]}. "
            "Merge them into one sheet, or save one as a separate file."
        )
    if not names:
        return pd.DataFrame()
    cells = sheets[names[0]]
    return cells.loc[:, (cells != "").any().cummax()]  # a table need not start in column A


def _build_frame(source: str, rows: list[list[str]]) -> pd.DataFrame:
    """Return the non-empty `rows`, padded to the last non-empty column."""
    if (width := max(map(len, rows), default=0)) > MAX_COLUMN_COUNT:
        raise InputError(f"{source} has a row of {width:,} cells. Put each row on a separate line.")
    columns = {index: [row[index] if index < len(row) else "" for row in rows] for index in range(width)}
    cells = _strip_cells(pd.DataFrame(columns, dtype="str"))
    is_nonempty = cells != ""
    # Removing an empty inner column would shift the columns after it.
    return cells.loc[is_nonempty.any(axis=1), is_nonempty.any(axis=0)[::-1].cummax()[::-1].astype(bool)]


def _strip_cells(cells: pd.DataFrame) -> pd.DataFrame:
    columns = {
        index: column.astype("str").fillna("").str.strip() for index, (_, column) in enumerate(cells.items())
    }
    stripped_cells = pd.DataFrame(columns, index=cells.index).set_axis(cells.columns, axis=1)
    return stripped_cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _drop_default_labels(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop the index column and the default column names that a data frame library writes."""
    if len(cells) < 2:
        return cells
    first_row, data_rows = list(cells.iloc[0]), cells.iloc[1:]
    if first_row[0] == "" and all(first_row[1:]):
        index = data_rows.iloc[:, 0]
        has_index = _is_default_header(first_row[1:]) or (index.str.isdigit().all() and index.is_unique)
        return data_rows.iloc[:, 1:] if has_index else cells
    # `0 1 2` is also a valid triple of integer ids, so some column must have no value of that form.
    if _is_default_header(first_row) and not all(
        column.str.fullmatch(DEFAULT_COLUMN_NAME_PATTERN.pattern).any() for _, column in data_rows.items()
    ):
        return data_rows
    return cells


def _is_default_header(cells: list[str]) -> bool:
    """Return whether `cells` are default column names, numbered consecutively from 0 or 1."""
    column_numbers = [match and match[2] for match in map(DEFAULT_COLUMN_NAME_PATTERN.fullmatch, cells)]
    return any(
        column_numbers == [str(start_index + index) for index in range(len(cells))] for start_index in (0, 1)
    )


def _check_columns(source: str, cells: pd.DataFrame, names: list[str], layout: TableLayout) -> None:
    """Reject a header whose normalised `names` lack a required column or repeat a known one."""
    for column in [*layout.required, *layout.optional]:
        if names.count(column) > 1:
            raise InputError(f'{source} has two columns named "{column}". Remove or rename one.')
        if column in layout.required and column not in names:
            headers = ", ".join(filter(None, cells.columns))
            raise InputError(
                f'{source} has no column "{column}" (it has: {headers[:200]}). Add or rename it.'
            )


def _is_label_like(column: pd.Series) -> bool:
    """Return whether `column` marks some rows as false, in which case it must not be ignored."""
    values = pd.Series(column[column != ""].unique()).str.lower()
    is_false = values.str.fullmatch(FALSE_LABEL_PATTERN)
    return bool(is_false.any() and (is_false | values.str.fullmatch(TRUE_LABEL_PATTERN)).all())


def _assign_columns_by_position(
    source: str,
    cells: pd.DataFrame,
    columns: Sequence[str],
    optional: Sequence[str],
    on_wide_row: ErrorHandler,
) -> pd.DataFrame:
    if cells.empty:
        return pd.DataFrame(columns=list(columns), dtype="str")
    if cells.shape[1] < len(columns):
        raise InputError(
            f'{source} has no column "{columns[cells.shape[1]]}": it needs {", ".join(columns)}, '
            "separated by tabs, commas or semicolons."
        )
    if len(columns) > 1:  # one-cell rows above the first multi-cell row are a title
        cells = cells[((cells != "").sum(axis=1) > 1).cummax()]
    names = [*columns, *optional]
    expected_description = f"{', '.join(names)}, and no header names them"
    cells = cells[_check_row_widths(source, cells.iloc[:, len(names) :], expected_description, on_wide_row)]
    return cells.iloc[:, : len(names)].set_axis(names[: cells.shape[1]], axis=1)


def _check_row_widths(
    source: str, extra_cells: pd.DataFrame, expected_description: str, on_wide_row: ErrorHandler
) -> pd.Series[bool]:
    """Call `on_wide_row` for each row with a value in `extra_cells`, and return the valid-row mask."""
    is_valid = (extra_cells == "").all(axis=1)
    for row_number in extra_cells.index[~is_valid]:
        on_wide_row(
            f"{source}: row {row_number} has more cells than {expected_description}. "
            "Quote a value that contains the separator."
        )
    return is_valid
