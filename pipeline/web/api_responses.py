"""The parameters and responses that the routes of the JSON API share."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from pipeline.export.csv_text import format_csv_batches

type ResponseRows = Sequence[Mapping[str, Any]]


class ViewParameters(BaseModel):
    """An unknown parameter is an error: ignoring a misspelt `without` would return unscreened products."""

    model_config = ConfigDict(extra="forbid")

    format: Literal["json", "csv"] = Field("json", description="`csv` downloads the command's CSV.")
    raw: bool = Field(False, description="Write exact CSV values, without the apostrophes for spreadsheets.")


class RowsResponse(BaseModel):
    total: int = Field(description="The number of rows before `limit` and `offset`.")
    rows: list[dict[str, Any]] = Field(description="The rows of the command's `--format json`.")
    summary: str = Field(description="The command's summary, with its caveats.")


class ErrorResponse(BaseModel):
    detail: str = Field(description="The command's message.")


def create_api_router() -> APIRouter:
    return APIRouter(
        prefix="/api",
        responses={
            200: {"model": RowsResponse, "content": {"text/csv": {}}},
            "4XX": {"model": ErrorResponse},
        },
    )


def build_rows_response(
    name: str,
    parameters: ViewParameters,
    rows: ResponseRows,
    summary: str,
    flatten_rows: Callable[[], tuple[ResponseRows, Sequence[str]]],
    total_count: int | None = None,
) -> Response:
    """Return `rows` as JSON, or the rows and columns of `flatten_rows` as the download `name`.csv."""
    buffer = io.BytesIO()  # each part is freed once it is written, which bounds the memory of a long result
    if parameters.format == "csv":
        buffer.writelines(map(str.encode, format_csv_batches(*flatten_rows(), parameters.raw)))
        return build_download(f"{name}.csv", buffer.getvalue(), "text/csv")
    buffer.write(b'{"total":%d,"rows":[' % (len(rows) if total_count is None else total_count))
    buffer.writelines(
        b"," * bool(index) + to_json(row, inf_nan_mode="null") for index, row in enumerate(rows)
    )
    buffer.write(b'],"summary":%b}' % to_json(summary))
    return Response(buffer.getvalue(), media_type="application/json")


def build_download(file_name: str, content: bytes, media_type: str) -> Response:
    """Return `content` as an attachment. `file_name` is a constant, so no user text enters a header."""
    return Response(
        content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{file_name}"'}
    )
