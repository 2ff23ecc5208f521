"""Open the directory of tables that `extract` writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from extract.spl.schemas import TABLE_ROW_TYPES
from pipeline.errors import InputError, format_suggestion
from pipeline.storage.manifests import read_manifest, read_output_digest


@dataclass(frozen=True)
class Tables:
    """Each table is a directory of Parquet parts, sorted by set id. A label's rows never span two parts."""

    directory: Path
    invented: bool
    row_counts: dict[str, int]
    skipped_counts: dict[str, int]

    @cached_property
    def digest(self) -> str:
        return read_output_digest(self.directory, "tables")

    def get_path(self, table: str) -> Path:
        if table not in TABLE_ROW_TYPES:
            raise InputError(f'There is no table "{table}". {format_suggestion(table, TABLE_ROW_TYPES)}')
        return self.directory / f"{table}.parquet"

    def list_parts(self, table: str) -> list[Path]:
        """Return the absolute paths of the Parquet files of `table`."""
        return sorted(self.get_path(table).resolve().glob("part-*.parquet"))

    def read(
        self, table: str, columns: Sequence[str] | None = None, filters: Any = None, **options: Any
    ) -> pa.Table:
        """Read `columns` of `table`, by default all. The other parameters are those of `pq.read_table`."""
        try:
            # By default pyarrow derives a column from any parent directory named `key=value`.
            return pq.read_table(
                self.list_parts(table),
                columns=columns and list(columns),
                filters=filters,
                partitioning=None,
                **options,
            )
        except (OSError, pa.ArrowInvalid) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"{self.get_path(table)} cannot be read ({cause}). Make it again with `pipeline extract`."
            ) from error


def open_tables(directory: Path) -> Tables:
    manifest = read_manifest(directory, "tables")
    return Tables(directory, manifest["invented"], manifest["rows"], manifest["skipped"])
