"""Build the application that `pipeline serve` runs."""

import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pipeline.storage import paths
from pipeline.web.guards import RequestGuardMiddleware, is_loopback
from pipeline.web.outputs import ServedOutputs
from pipeline.web.pages import EXPECTED_ERRORS, PageState
from pipeline.web.preloading import preload_tables
from pipeline.web.uploads import UploadStore
from pipeline.web.views import documents, effects, formulary, formulate, interactions, product, search


def create_app(
    tables: Path | str = paths.TABLES_DIRECTORY,
    *,
    links: Path | str | None = None,
    text_triples: Path | str | None = None,
    run: Path | str | None = None,
    groups: Path | str | None = None,
    report: Path | str = paths.REPORT_PATH,
    host: str = "127.0.0.1",
    allowed_hosts: Iterable[str] = (),
) -> FastAPI:
    """Return the pages and the JSON API for the directory `tables`. docs/serve.md defines the parameters."""
    optional_paths = {"links": links, "text_triples": text_triples, "run": run, "groups": groups}
    outputs = ServedOutputs(
        Path(tables), Path(report), **{name: Path(path) for name, path in optional_paths.items() if path}
    )

    @asynccontextmanager
    async def preload_outputs(app: FastAPI) -> AsyncIterator[None]:
        with preload_tables(outputs.tables, outputs.links, outputs.text_triples):
            yield

    app = FastAPI(
        title="dailymed-kg",
        version=version("dailymed-kg"),
        description="Each route calls the function of the command with its name, and returns the same rows.",
        docs_url=None,  # FastAPI's pages load scripts from another site
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        lifespan=preload_outputs,
    )
    for error_type in (*EXPECTED_ERRORS, HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, build_error_response)
    app.state.outputs, app.state.uploads = outputs, UploadStore()
    for view in (search, product, formulary, formulate, interactions, effects):
        app.include_router(view.page_router)
        app.include_router(view.api_router)
    app.include_router(documents.page_router)
    app.mount("/static", StaticFiles(packages=[("pipeline.web", "static")]))
    is_public = not is_loopback(host)
    app.add_middleware(
        RequestGuardMiddleware,
        allowed_hosts=[host, *allowed_hosts, *[socket.gethostname()] * is_public],
        allows_addresses=is_public,
    )
    return app


def build_error_response(request: Request, error: Exception) -> Response:
    """Return the message of `error` in one line: as JSON for the API, and otherwise as a page."""
    status_code, message, headers = 400, str(error), None
    if isinstance(error, HTTPException):
        status_code, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        message = " ".join(f"{problem['loc'][1]}: {problem['msg']}." for problem in error.errors())
    if request.url.path.startswith("/api/") or headers:
        return JSONResponse({"detail": message}, status_code, headers)
    return PageState(request, request.app.state.outputs).render_template(
        "error.html", status_code, message=message
    )
