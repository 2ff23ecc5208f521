"""The Formulary page and `/api/formulary`: `find --ndcs` on an uploaded file."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import Field, NonNegativeInt

from pipeline.errors import InputError
from pipeline.export.result_workbook import build_result_workbook
from pipeline.query.find.flattening import flatten_search
from pipeline.query.find.results import SearchResult
from pipeline.query.find.screening import load_groups
from pipeline.readers.uploads import MAX_UPLOAD_ROW_COUNT, UploadedFile
from pipeline.web.api_responses import ViewParameters, build_download, build_rows_response, create_api_router
from pipeline.web.outputs import OutputsParameter, ServedOutputs, isolate_queries
from pipeline.web.pages import PageState, create_page_router
from pipeline.web.uploads import MAX_UPLOAD_BYTES, OVERSIZE_MESSAGE, receive_form

PAGE_SIZE = 200
WORKBOOK_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
UPLOAD_SCHEMA = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
FORMULARY_LOCK = Lock()

page_router, api_router = create_page_router(), create_api_router()


class FormularyParameters(ViewParameters):
    format: Literal["json", "csv", "xlsx"] = Field("json", description="`csv` and `xlsx` are downloads.")  # type: ignore[assignment]
    check: list[str] = Field([], description="Give each row's status for the substance.")


class StoredFormularyParameters(FormularyParameters):
    upload: str = Field(description="The id of an upload, from the address of the Formulary page.")


class FormularyPageParameters(FormularyParameters):
    upload: str | None = None
    status: str | None = None
    offset: NonNegativeInt = 0


@contextmanager
def serialize_checks() -> Iterator[None]:
    """Check one file at a time, since the result of a file at the limits needs hundreds of megabytes."""
    with FORMULARY_LOCK:
        yield


@api_router.post(
    "/formulary",
    openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": UPLOAD_SCHEMA}}}},
)
async def check_uploaded_formulary(
    request: Request, outputs: OutputsParameter, parameters: Annotated[FormularyParameters, Query()]
) -> Response:
    """Check each row of a workbook or CSV file, sent in the multipart field `file`."""
    file, fields = await receive_form(request)
    if not file or fields:
        raise InputError('Send only the field "file", and give the other parameters in the address.')
    return await run_in_threadpool(_build_file_response, file, parameters, outputs=outputs)


@api_router.get("/formulary")
def check_stored_formulary(
    request: Request, outputs: OutputsParameter, parameters: Annotated[StoredFormularyParameters, Query()]
) -> Response:
    """Check each row of a file that was uploaded on the Formulary page."""
    return _build_file_response(
        request.app.state.uploads.get_file(parameters.upload), parameters, outputs=outputs
    )


@page_router.post("/formulary")
async def store_formulary(request: Request, outputs: OutputsParameter) -> Response:
    """Store the uploaded file, and redirect to the address of its results."""
    try:
        file, fields = await receive_form(request)
    except HTTPException as error:
        page = PageState(request, outputs)
        page.field_errors["upload"] = error.detail
        return _render_form(page, outputs, error.status_code, result=None, file=None)
    if file:
        fields = [
            ("upload", request.app.state.uploads.add_file(file)),
            *(pair for pair in fields if pair[0] != "upload"),
        ]
    return RedirectResponse(f"/formulary?{urlencode([pair for pair in fields if pair[1].strip()])}", 303)


@page_router.get("/formulary")
@serialize_checks()
@isolate_queries
def render_formulary_page(
    request: Request, outputs: OutputsParameter, parameters: Annotated[FormularyPageParameters, Query()]
) -> Response:
    page, file, result = PageState(request, outputs), None, None

    def check_file() -> SearchResult:
        nonlocal file
        file = request.app.state.uploads.get_file(parameters.upload)
        return outputs.find_products(ndcs=file, check=parameters.check)

    if parameters.upload:
        result = page.run_query("formulary", check_file, ["check"])
    if (message := page.errors.get("formulary")) and (not file or message.startswith(file.name)):
        page.field_errors = {"upload": message}
    rows = result.lazy_rows if result else []
    statuses = [row["status"] for row in rows]
    indices = [index for index, status in enumerate(statuses) if parameters.status in (None, status)]
    return _render_form(
        page,
        outputs,
        result=result,
        file=file,
        status_counts=Counter(statuses),
        rows=[rows[index] for index in indices[parameters.offset :][:PAGE_SIZE]],
        row_count=len(indices),
        offset=parameters.offset,
        limit=PAGE_SIZE,
    )


def _render_form(
    page: PageState, outputs: ServedOutputs, status_code: int | None = None, **variables: object
) -> Response:
    variables |= {
        "groups": load_groups(outputs.groups),
        "max_row_count": MAX_UPLOAD_ROW_COUNT,
        "max_bytes": MAX_UPLOAD_BYTES,
        "oversize_message": OVERSIZE_MESSAGE,
    }
    return page.render_template("formulary.html", status_code, **variables)


@serialize_checks()
@isolate_queries
def _build_file_response(
    file: UploadedFile, parameters: FormularyParameters, *, outputs: ServedOutputs
) -> Response:
    result = outputs.find_products(ndcs=file, check=parameters.check)
    if parameters.format == "xlsx":
        content = build_result_workbook(*flatten_search(result), result.summary)
        return build_download("formulary.xlsx", content, WORKBOOK_MEDIA_TYPE)
    return build_rows_response(
        "formulary", parameters, result.lazy_rows, result.summary, partial(flatten_search, result)
    )
