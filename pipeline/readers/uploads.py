"""A table that was uploaded to the server. It stays in memory, and has lower limits than a local file."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass, field

from pipeline.errors import InputError

MAX_UPLOAD_ROW_COUNT = 100_000
MAX_UPLOAD_CELL_COUNT = 3_000_000
MAX_UPLOAD_INFLATED_BYTES = 100_000_000
SHARED_STRING_END_PATTERN = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si\s*/>")
SHARED_STRING_REFERENCE_PATTERN = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")


@dataclass(frozen=True)
class UploadedFile:
    """The `content` of a CSV, TSV or `.xlsx` file. Its string is `name`, for use in messages."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name

    def check_shape(self, row_count: int, column_count: int) -> None:
        """Refuse a table with too many rows or cells. `row_count` includes one row for the header."""
        if row_count > MAX_UPLOAD_ROW_COUNT + 1:
            raise InputError(f"{self} has more than {MAX_UPLOAD_ROW_COUNT:,} rows. Split it.")
        if row_count * column_count > MAX_UPLOAD_CELL_COUNT:
            raise InputError(
                f"{self} has {row_count:,} rows by {column_count:,} columns, and the limit is "
                f"{MAX_UPLOAD_CELL_COUNT:,} cells. Delete the columns that you do not need."
            )

    def check_workbook(self) -> None:
        """Check the shape of each sheet and the inflated size, which counts a shared string at each use."""
        # Deferred imports: every search imports this module.
        import zipfile

        from pipeline.readers.workbooks import ARCHIVE_ERRORS, measure_sheet

        # `read_sheets` reports a damaged archive.
        with suppress(*ARCHIVE_ERRORS), zipfile.ZipFile(io.BytesIO(self.content)) as archive:
            inflated_size = sum(member.file_size for member in archive.infolist())
            self._check_inflated_size(inflated_size)
            string_sizes = {
                index: len(string_xml)
                for member in archive.infolist()
                if member.filename.lower().endswith("sharedstrings.xml")
                for index, string_xml in enumerate(SHARED_STRING_END_PATTERN.split(archive.read(member)))
            }
            for member_xml in map(archive.read, archive.infolist()):
                self.check_shape(*measure_sheet(member_xml))
                references = SHARED_STRING_REFERENCE_PATTERN.finditer(member_xml)
                inflated_size += sum(string_sizes.get(int(reference[1]), 0) for reference in references)
                self._check_inflated_size(inflated_size)

    def _check_inflated_size(self, byte_count: int) -> None:
        if byte_count > MAX_UPLOAD_INFLATED_BYTES:
            raise InputError(
                f"{self} inflates to more than {MAX_UPLOAD_INFLATED_BYTES // 10**6} MB. Save it as CSV."
            )
