"""Recognize a reference file by its content, whether a zip or the text file in it, and read it."""

import re
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import pyarrow as pa

from extract.reference.class_indexing import is_class_indexing, read_class_indexing
from extract.reference.delimited import normalize_column_name, read_delimited
from extract.reference.sources import REFERENCE_SOURCES, ReferenceFileError, SourceName
from extract.spl.archives import ZIP_ERRORS, ZIP_SIGNATURE
from extract.spl.errors import UnreadableInputError

TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
MAX_HEADER_BYTES = 4096
# The largest file, the UNII names, has about 80 MB of text.
MAX_TEXT_BYTES = 2**30


class ReferenceFile(NamedTuple):
    """`rows` has the publisher's columns as text or, for the class indexing, those of its link table."""

    source_name: SourceName
    path: Path
    rows: pa.Table


def read_reference_file(path: Path) -> ReferenceFile | None:
    """Read the file at `path`, or return None if neither its content nor its name is a reference file's."""
    with path.open("rb") as file:
        prefix = file.read(MAX_HEADER_BYTES)
    try:
        if prefix.startswith(ZIP_SIGNATURE) or path.suffix.lower() == ".zip":
            return _read_archive(path)
    except (*ZIP_ERRORS, UnreadableInputError, RuntimeError) as error:  # RuntimeError: an encrypted member
        raise ReferenceFileError(f"{path} is truncated or is not a readable zip archive.") from error
    source_name = _identify_header(prefix) or _identify_name(path.name)
    if source_name is None or source_name == "classes":
        return None
    rows = read_delimited(path.read_bytes(), REFERENCE_SOURCES[source_name], str(path))
    return ReferenceFile(source_name, path, rows)


def _read_archive(path: Path) -> ReferenceFile | None:
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.lower().endswith(TEXT_SUFFIXES)]
        # The main file of each zip is its largest, ahead of change logs, patents and documentation.
        for member in sorted(members, key=lambda member: -member.file_size):
            with archive.open(member) as file:
                prefix = file.read(MAX_HEADER_BYTES)
            source_name = _identify_header(prefix) or _identify_name(Path(member.filename).name)
            if source_name and source_name != "classes":
                location = f"{path}/{member.filename}"
                if member.file_size > MAX_TEXT_BYTES:
                    raise ReferenceFileError(f"{location} is over the limit of {MAX_TEXT_BYTES >> 20:,} MB.")
                rows = read_delimited(archive.read(member), REFERENCE_SOURCES[source_name], location)
                return ReferenceFile(source_name, path, rows)
    source_name = _identify_name(path.name)
    if source_name == "classes" or is_class_indexing(path):
        return ReferenceFile("classes", path, read_class_indexing(path))
    if source_name:
        source = REFERENCE_SOURCES[source_name]
        raise ReferenceFileError(
            f"{path} has no file with the columns of the {source.title} ({', '.join(source.columns)})."
        )
    return None


def _identify_header(prefix: bytes) -> SourceName | None:
    """Return the source that has more than half of its columns in one line of `prefix`.

    Any delimiter counts, so that a reformatted file is reported as invalid instead of being ignored.
    """
    for line in prefix.decode(errors="replace").splitlines():
        names = set(map(normalize_column_name, re.split(r"[~|,;\t]", line)))
        for source_name, source in REFERENCE_SOURCES.items():
            if 2 * len(names.intersection(map(normalize_column_name, source.columns))) > len(source.columns):
                return source_name
    return None


def _identify_name(file_name: str) -> SourceName | None:
    matches = (
        name
        for name, source in REFERENCE_SOURCES.items()
        if re.search(source.name_pattern, file_name.lower())
    )
    return next(matches, None)
