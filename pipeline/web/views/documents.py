"""The report, the description of the API, and the stylesheet that the report shares."""

from importlib.resources import files

from fastapi import HTTPException, Request, Response
from fastapi.responses import FileResponse

from pipeline.web.outputs import OutputsParameter
from pipeline.web.pages import PageState, create_page_router

# The report is one file with inline scripts and styles, and makes no request.
REPORT_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; frame-ancestors 'none'"
)

page_router = create_page_router()


@page_router.get("/report")
def get_report(outputs: OutputsParameter) -> Response:
    if not outputs.report.is_file():
        raise HTTPException(
            404, f"{outputs.report} does not exist. Make it with `make repro` or `pipeline report`."
        )
    return FileResponse(
        outputs.report, media_type="text/html", headers={"Content-Security-Policy": REPORT_POLICY}
    )


@page_router.get("/docs")
def render_api_page(request: Request, outputs: OutputsParameter) -> Response:
    return PageState(request, outputs).render_template("api.html", description=request.app.openapi())


@page_router.get("/static/theme.css")
def get_theme() -> Response:
    return FileResponse(str(files("pipeline.report") / "assets" / "theme.css"))
