"""Read the tables while another process may be replacing them."""

import time
from collections.abc import Callable
from pathlib import Path

from pipeline.errors import InputError
from pipeline.storage.manifests import COMMIT_MARKER_NAME

# A replacement only renames files. One that takes longer was interrupted.
REPLACEMENT_TIMEOUT_SECONDS = 3
POLL_INTERVAL_SECONDS = 0.02
MAX_READ_ATTEMPTS = 3

type FileVersion = tuple[int, int, int] | None
type TablesVersion = tuple[bool, FileVersion]


def read_file_version(path: Path) -> FileVersion:
    """Return a value that changes when the file `path` is replaced or written, or None if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_tables_version(directory: Path) -> TablesVersion:
    """Return a value that changes when a replacement of `directory` starts, and again when it ends."""
    return (directory / COMMIT_MARKER_NAME).exists(), read_file_version(directory / "tables.json")


def read_consistently[T](directory: Path, function: Callable[[], T]) -> T:
    """Return the result of a call of `function` during which the tables in `directory` did not change."""
    for _ in range(MAX_READ_ATTEMPTS):
        deadline = time.monotonic() + REPLACEMENT_TIMEOUT_SECONDS
        while (directory / COMMIT_MARKER_NAME).exists() and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL_SECONDS)
        version = read_tables_version(directory)
        try:
            result = function()
        except Exception:
            # Rows of two versions can cause any error.
            if read_tables_version(directory) == version:
                raise
        else:
            if read_tables_version(directory) == version:
                return result
    raise InputError(f"{directory} was replaced {MAX_READ_ATTEMPTS} times during one query. Try again.")
