"""Receive an uploaded file, and keep it in memory so that its results have an address."""

import secrets
from collections.abc import AsyncGenerator
from threading import Lock

from cachetools import TTLCache
from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from pipeline.errors import InputError
from pipeline.readers.uploads import UploadedFile

MAX_UPLOAD_BYTES = 20_000_000
# The size of a form's other fields and of its boundaries.
MAX_FORM_OVERHEAD_BYTES = 65_536
MAX_STORED_BYTES = 100_000_000
MAX_FILE_NAME_LENGTH = 100
UPLOAD_LIFETIME_HOURS = 24
OVERSIZE_MESSAGE = (
    f"The file is larger than {MAX_UPLOAD_BYTES // 10**6} MB. Split it, or delete some columns."
)


class InMemoryFormParser(MultiPartParser):
    spool_max_size = MAX_UPLOAD_BYTES + MAX_FORM_OVERHEAD_BYTES  # a larger file would be written to disk


class UploadStore:
    """The most recently used uploads, by a random id."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._files = TTLCache[str, UploadedFile](
            MAX_STORED_BYTES,
            UPLOAD_LIFETIME_HOURS * 3600,
            getsizeof=lambda file: len(file.content) + MAX_FORM_OVERHEAD_BYTES,
        )

    def add_file(self, file: UploadedFile) -> str:
        """Store `file`, and return its id."""
        with self._lock:
            self._files[upload_id := secrets.token_urlsafe(12)] = file
        return upload_id

    def get_file(self, upload_id: str) -> UploadedFile:
        with self._lock:
            if file := self._files.get(upload_id):
                return file
        raise InputError(
            f"The upload has expired: the server keeps one for at most {UPLOAD_LIFETIME_HOURS} hours, "
            "and only in memory. Upload the file again."
        )


async def receive_form(request: Request) -> tuple[UploadedFile | None, list[tuple[str, str]]]:
    """Return the file of the multipart form in `request`, if one was chosen, and the other fields."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise HTTPException(415, 'Send the file as multipart/form-data, in the field "file".')
    try:
        form = await InMemoryFormParser(request.headers, _stream_body(request), max_files=1).parse()
    except MultiPartException as error:
        raise HTTPException(400, f"The form cannot be read: {error.message}") from error
    except ClientDisconnect as error:
        raise HTTPException(400, "The upload was cancelled.") from error
    fields = [(name, value) for name, value in form.multi_items() if isinstance(value, str)]
    file = form.get("file")
    name, content = (file.filename, await file.read()) if isinstance(file, UploadFile) else (None, b"")
    await form.close()
    if len(content) > MAX_UPLOAD_BYTES:
        raise HTTPException(413, OVERSIZE_MESSAGE)
    return UploadedFile(name[-MAX_FILE_NAME_LENGTH:], content) if name else None, fields


async def _stream_body(request: Request) -> AsyncGenerator[bytes]:
    """Yield the body of `request`. Refuse it as soon as its declared or received size exceeds the limit."""
    declared_size, received_size = int(request.headers.get("content-length", 0)), 0
    async for chunk in request.stream():
        received_size += len(chunk)
        if max(declared_size, received_size) > InMemoryFormParser.spool_max_size:
            raise HTTPException(413, OVERSIZE_MESSAGE)
        yield chunk
