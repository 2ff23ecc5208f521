"""List and read the XML files in directories and nested zip archives, without decompressing images."""

import errno
import io
import lzma
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager, suppress
from copy import copy
from itertools import groupby
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import deflate

from extract.spl.errors import UnreadableInputError, UnusableFileError
from extract.spl.unread_versions import HEADER_BYTES
from extract.spl.updates import is_update_list

MAX_XML_BYTES = 64 * 2**20
MAX_ZIP_DEPTH = 3
MAX_INNER_ZIP_BYTES = 8 * 2**30
# A zip up to this size is one entry. The members of a larger one are distributed among the workers.
SMALL_ZIP_BYTES = 2**20
# A label's XML compresses by about this ratio, and rarely exceeds this size: the rest of its zip is images.
COMPRESSION_RATIO, MAX_LABEL_WEIGHT = 6, 2**19

ENCRYPTED_FLAG = 0x1
ZIP_SIGNATURE = b"PK\3\4"
ZIP_ERRORS = (
    BadZipFile,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
    EOFError,
    NotImplementedError,
    OverflowError,
    ValueError,
)


class InputEntry(NamedTuple):
    """A file, or one member of a large zip. It may contain any number of labels."""

    real_path: str
    source: str  # the path as the user gave it
    weight: int  # estimated bytes of XML
    member_index: int | None = None


class InputFile(NamedTuple):
    """An XML file or an update's list, at any depth of archives."""

    real_path: str  # of the file on disk that contains it
    source: str
    content: bytes | UnusableFileError


def find_entries(paths: Iterable[Path]) -> Iterator[InputEntry]:
    """Yield the XML files, zips and update lists at or under `paths`, each once."""
    for source, real_path in find_files(paths):
        size = Path(real_path).stat().st_size if Path(real_path).exists() else 0
        if not _is_zip(source):
            yield InputEntry(real_path, source, min(size, MAX_XML_BYTES))
        elif size <= SMALL_ZIP_BYTES:
            yield InputEntry(real_path, source, size * COMPRESSION_RATIO)
        else:
            with _open_archive(real_path, source) as archive:
                for index, member in enumerate(_list_members(archive)):
                    ratio = COMPRESSION_RATIO if _is_zip(member.filename) else 1
                    yield InputEntry(
                        real_path, source, min(member.file_size * ratio, MAX_LABEL_WEIGHT), index
                    )


def find_files(paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Yield the source and the real path of each input file at or under `paths`, once."""
    visited_paths: set[str] = set()
    for path in sorted(paths):
        if not path.exists():
            raise UnreadableInputError(f"{path} does not exist.")
        yield from _walk_directory(str(path), os.path.realpath(path), visited_paths)


def read_entries(entries: Iterable[InputEntry]) -> Iterator[InputFile]:
    """Yield each XML file and update list in `entries`."""
    for (real_path, source), group in groupby(entries, key=lambda entry: entry[:2]):
        if not _is_zip(source):
            yield InputFile(real_path, source, _read_file(next(group)))
            continue
        with _open_archive(real_path, source) as archive:
            members = _list_members(archive)
            for entry in group:
                for member in members if entry.member_index is None else [members[entry.member_index]]:
                    for member_source, content in _read_member(archive, member, source, depth=1):
                        yield InputFile(real_path, member_source, content)


def _walk_directory(source: str, real_path: str, visited_paths: set[str]) -> Iterator[tuple[str, str]]:
    """Follow symbolic links. `visited_paths` holds real paths, which excludes cycles and duplicates."""
    if real_path in visited_paths:
        return
    visited_paths.add(real_path)
    try:
        with os.scandir(real_path) as listing:
            children = sorted(listing, key=lambda child: child.name)
    except NotADirectoryError:
        yield source, real_path
        return
    except OSError as error:
        raise UnreadableInputError(f"{source} cannot be read: {error.strerror}.") from error
    for child in children:
        child_source = f"{source}{os.sep}{child.name}"
        child_path = os.path.realpath(child.path) if child.is_symlink() else child.path
        if child.is_dir():
            if child.name != "__MACOSX":
                yield from _walk_directory(child_source, child_path, visited_paths)
        elif (
            _is_input_name(child.name)
            and child_path not in visited_paths
            and (child.is_file() or not Path(child_path).exists())
        ):
            visited_paths.add(child_path)
            yield child_source, child_path


def _is_zip(name: str) -> bool:
    return name[-4:].lower() == ".zip"


def _is_input_name(name: str) -> bool:
    """Accept XML files, zips and update lists. Reject macOS metadata: `._NAME` and `__MACOSX/`."""
    *directory_names, base_name = name.replace("\\", "/").split("/")
    is_supported = base_name[-4:].lower() in (".xml", ".zip") or is_update_list(base_name)
    return is_supported and not base_name.startswith("._") and "__MACOSX" not in directory_names


def _read_file(entry: InputEntry) -> bytes | UnusableFileError:
    try:
        with Path(entry.real_path).open("rb") as file:
            return _read_within_limit(file, os.fstat(file.fileno()).st_size)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and entry.weight:
            raise  # It existed when listed: a disk was unmounted, or this worker's machine lacks it.
        return UnusableFileError("unreadable file", error.strerror or "")


def _read_within_limit(file: IO[bytes], size: int) -> bytes | UnusableFileError:
    if size > MAX_XML_BYTES:
        return _build_size_error(MAX_XML_BYTES, file.read(HEADER_BYTES))
    return file.read(size + 1 if size else MAX_XML_BYTES)  # a pipe has size 0


def _build_size_error(max_bytes: int, header: bytes = b"") -> UnusableFileError:
    return UnusableFileError("too large", f"over the limit of {max_bytes // 2**20:,} MB", header)


@contextmanager
def _open_archive(real_path: str, source: str) -> Iterator[ZipFile]:
    try:
        with Path(real_path).open("rb") as file, _open_zip(file) as archive:
            yield archive
    except OSError as error:
        raise UnreadableInputError(f"{source} cannot be read: {error.strerror}.") from error
    except ZIP_ERRORS as error:
        raise UnreadableInputError(
            f"{source} is truncated or is not a zip archive. Download it again, or remove it."
        ) from error


def _open_zip(file: IO[bytes]) -> ZipFile:
    archive = ZipFile(file)
    # A truncated zip of stored zips ends with an inner zip's central directory. zipfile accepts that
    # directory, and treats all preceding bytes as a preamble.
    if min((member.header_offset for member in archive.infolist()), default=0) > 0:
        file.seek(0)
        if file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE:
            raise BadZipFile("the central directory is missing")
    return archive


def _list_members(archive: ZipFile) -> list[ZipInfo]:
    return [member for member in archive.infolist() if _is_input_name(member.filename)]


def _read_member(
    archive: ZipFile, member: ZipInfo, archive_source: str, depth: int
) -> Iterator[tuple[str, bytes | UnusableFileError]]:
    """Yield the source and content of `member` or, if it is a zip, of each file in it."""
    source = f"{archive_source}/{member.filename}"
    try:
        if member.flag_bits & ENCRYPTED_FLAG:
            raise UnusableFileError("encrypted")
        if not _is_zip(member.filename):
            yield source, _read_member_content(archive, member)
        elif depth == MAX_ZIP_DEPTH:
            raise UnusableFileError("zips nested too deep", f"more than {MAX_ZIP_DEPTH}")
        else:
            with _open_seekable(archive, member) as file, _open_zip(file) as inner_archive:
                if not (inner_members := _list_members(inner_archive)):
                    raise UnusableFileError("no XML in zip")
                for inner_member in inner_members:
                    yield from _read_member(inner_archive, inner_member, source, depth + 1)
    except UnusableFileError as error:
        yield source, error
    except (*ZIP_ERRORS, OSError) as error:
        # Invalid bzip2 data raises OSError without errno, and a negative offset raises EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        yield source, UnusableFileError("corrupt zip", str(error))


def _read_member_content(archive: ZipFile, member: ZipInfo) -> bytes | UnusableFileError:
    """Decompress `member` with libdeflate, three times as fast as zlib. zipfile diagnoses invalid data."""
    if member.compress_type == ZIP_DEFLATED and max(member.file_size, member.compress_size) <= MAX_XML_BYTES:
        raw_member = copy(member)
        raw_member.compress_type, raw_member.file_size = ZIP_STORED, member.compress_size
        del raw_member.CRC  # It is the checksum of the decompressed data.
        with suppress(deflate.DeflateError, *ZIP_ERRORS):
            content = bytes(deflate.deflate_decompress(archive.read(raw_member), member.file_size))
            if deflate.crc32(content) == member.CRC:
                return content
    with archive.open(member) as file:
        return _read_within_limit(file, member.file_size)


@contextmanager
def _open_seekable(archive: ZipFile, member: ZipInfo) -> Iterator[IO[bytes]]:
    """Open `member` for random access. A compressed or small member is read once, into a temporary copy."""
    with archive.open(member) as file:
        if member.file_size <= SMALL_ZIP_BYTES:
            yield io.BytesIO(file.read(member.file_size + 1))
        elif member.compress_type == ZIP_STORED:
            yield file
        elif member.file_size > MAX_INNER_ZIP_BYTES:
            raise _build_size_error(MAX_INNER_ZIP_BYTES)
        else:
            with io.BytesIO() if member.file_size <= MAX_XML_BYTES else tempfile.TemporaryFile() as buffer:
                shutil.copyfileobj(file, buffer)
                yield buffer
