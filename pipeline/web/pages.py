"""Run the queries of a page, assign their errors to its fields, and render its template."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from models.core.errors import ModelError
from pipeline.errors import InputError
from pipeline.query.find.results import NOT_LISTED_CAVEAT, format_count
from pipeline.query.survey.flattening import format_excipient_count
from pipeline.storage.consistency import TablesVersion, read_tables_version
from pipeline.storage.manifests import INVENTED_NOTICE, read_manifest
from pipeline.web.messages import format_message, remove_option_advice
from pipeline.web.outputs import ServedOutputs

# The errors that a command reports in one line.
EXPECTED_ERRORS = (InputError, ModelError)
PAGING_PARAMETERS = ("offset", "limit")


def format_url(path: str, /, **parameters: Any) -> str:
    """Return `path` with `parameters`, except those that are None or empty. A list repeats its name."""
    query = urlencode({name: value for name, value in parameters.items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


ENVIRONMENT = Environment(
    loader=PackageLoader("pipeline.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    finalize=lambda value: "" if value is None else value,
)
ENVIRONMENT.filters.update(
    number="{:,}".format,
    count=format_count,
    percent=lambda fraction: f"{100 * fraction:.3g}%",
    message=format_message,
    remove_option_advice=remove_option_advice,
    excipient_count=format_excipient_count,
    extract_from=lambda key, row: row[key],
)
ENVIRONMENT.globals.update(
    format_url=format_url, not_listed_caveat=NOT_LISTED_CAVEAT, invented_notice=INVENTED_NOTICE
)


@lru_cache(maxsize=1)
def _read_tables_manifest(tables: Path, version: TablesVersion) -> dict[str, Any]:
    """Read the manifest, which checks that hundreds of files exist, once for each `version` of `tables`."""
    return read_manifest(tables, "tables")


class PageState:
    """The state of one response. `errors` has a message by query name, and `field_errors` by parameter."""

    def __init__(self, request: Request, outputs: ServedOutputs) -> None:
        self.path = request.url.path
        self.parameters = {name: request.query_params.getlist(name) for name in request.query_params}
        self.errors: dict[str, str] = {}
        self.field_errors: dict[str, str] = {}
        self.has_result = False
        try:
            self.manifest: dict[str, Any] | None = _read_tables_manifest(
                outputs.tables, read_tables_version(outputs.tables)
            )
        except InputError as error:
            self.manifest, self.errors["tables"] = None, str(error)

    def get_values(self, name: str) -> list[str]:
        return self.parameters.get(name, [])

    def get_value(self, name: str) -> str:
        return (self.get_values(name) or [""])[-1]

    def format_link(self, path: str | None = None, /, **changes: Any) -> str:
        """Return `path`, by default this page's, with the parameters of its first page and `changes`."""
        return format_url(path or self.path, **self.parameters | dict.fromkeys(PAGING_PARAMETERS) | changes)

    def run_query[T](self, name: str, query: Callable[[], T], fields: Iterable[str] = ()) -> T | None:
        """Return the result of `query`, or record its error under `name` and under one of `fields`."""
        if self.manifest is None:
            return None
        try:
            result = query()
        except EXPECTED_ERRORS as error:
            self.errors[name] = str(error)
            if field := self._find_field(str(error), fields):
                self.field_errors.setdefault(field, str(error))
            return None
        self.has_result = True
        return result

    def render_template(self, name: str, status_code: int | None = None, **variables: Any) -> HTMLResponse:
        content = ENVIRONMENT.get_template(name).render(variables, page=self)
        is_refused = self.errors and self.parameters and not self.has_result
        return HTMLResponse(content.encode(errors="replace"), status_code or (400 if is_refused else 200))

    def _find_field(self, message: str, fields: Iterable[str]) -> str | None:
        """Return the one of `fields` whose value `message` quotes or, failing that, whose name it has."""
        # Suggestions quote other values, and a remedy names other options.
        cause = re.split(r"Did you mean|Known:|Make it|Run `", message.casefold())[0]
        quotes = re.findall(r'"([^"]+)"', cause)

        def score_field(field: str) -> tuple[bool, ...]:
            text = " ".join(" ".join(self.get_values(field)).casefold().split())
            has_name, has_value = (
                bool(re.search(rf"(?<![\w/]){re.escape(word)}(?![\w/])", cause)) for word in (field, text)
            )
            return any(quote in text for quote in quotes), has_name, has_value

        best_field = max(filter(self.get_values, fields), key=score_field, default=None)
        return best_field if best_field and any(score_field(best_field)) else None


async def redirect_blank_parameters(request: Request) -> None:
    """Redirect a submitted form to the same address without its blank fields."""
    pairs = request.query_params.multi_items()
    if len(filled_pairs := [(name, value) for name, value in pairs if value.strip()]) < len(pairs):
        raise HTTPException(
            303, headers={"Location": f"{request.url.path}?{urlencode(filled_pairs)}".rstrip("?")}
        )


def create_page_router() -> APIRouter:
    return APIRouter(include_in_schema=False, dependencies=[Depends(redirect_blank_parameters)])
