"""Open a private DuckDB connection for reading a stage's output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from pipeline.errors import InputError

CONNECTION_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}


def create_connection() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=CONNECTION_SETTINGS)
    return connection.execute("SET GLOBAL parquet_metadata_cache = true; SET enable_progress_bar = false")


@contextmanager
def open_connection(path: Path, command: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open an in-memory connection. Report a read error as damage to `path`, which `command` writes."""
    with translate_read_errors(path, command), create_connection() as connection:
        yield connection


@contextmanager
def translate_read_errors(path: Path, command: str) -> Iterator[None]:
    """Raise an `InputError` that names `path` and `command` for a DuckDB read error."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise MemoryError from error
    except duckdb.ParserException, duckdb.CatalogException:
        raise  # a bug in a query, not a damaged file
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} cannot be read ({cause}). Make it again with `pipeline {command}`."
        ) from error
