"""The outputs that the server reads. Only `create_app` sets their paths; no request can."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import Path
from threading import BoundedSemaphore
from typing import Annotated, Any

from fastapi import Depends, Request

from pipeline.query.find.results import SearchResult
from pipeline.stages.find import find_products
from pipeline.storage.consistency import read_consistently

# Each running query needs memory, and more queries at once finish no sooner.
MAX_CONCURRENT_QUERIES = 4


@dataclass(frozen=True)
class ServedOutputs:
    """A path that is None has the default of the commands."""

    tables: Path
    report: Path
    links: Path | None = None
    text_triples: Path | None = None
    run: Path | None = None
    groups: Path | None = None
    query_semaphore: BoundedSemaphore = field(
        init=False, default_factory=lambda: BoundedSemaphore(MAX_CONCURRENT_QUERIES)
    )

    @property
    def optional_paths(self) -> dict[str, Any]:
        """Return the keyword arguments `links` and `text_triples` of a query."""
        return {"links": self.links, "text_triples": self.text_triples}

    def find_products(self, name: str | None = None, **options: Any) -> SearchResult:
        return find_products(self.tables, name, groups=self.groups, **self.optional_paths, **options)


async def get_outputs(request: Request) -> ServedOutputs:
    return request.app.state.outputs


OutputsParameter = Annotated[ServedOutputs, Depends(get_outputs)]


def isolate_queries[**P, T](endpoint: Callable[P, T]) -> Callable[P, T]:
    """Make all queries of `endpoint`, which has the parameter `outputs`, read one version of the tables."""

    @wraps(endpoint)
    def call_endpoint(*arguments: P.args, **keyword_arguments: P.kwargs) -> T:
        outputs = keyword_arguments["outputs"]
        assert isinstance(outputs, ServedOutputs)
        with outputs.query_semaphore:
            return read_consistently(outputs.tables, partial(endpoint, *arguments, **keyword_arguments))

    return call_endpoint
