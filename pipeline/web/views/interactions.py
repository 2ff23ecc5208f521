"""The Interactions page and `/api/interactions`."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from pipeline.errors import InputError
from pipeline.query.interactions.flattening import flatten_interactions
from pipeline.query.interactions.pairs import CAVEAT, InteractionResult, check_interactions
from pipeline.storage.text_triples import open_text_triples
from pipeline.web.api_responses import ViewParameters, build_rows_response, create_api_router
from pipeline.web.outputs import OutputsParameter, ServedOutputs, isolate_queries
from pipeline.web.pages import PageState, create_page_router

# The number of pairs is quadratic in the number of drugs.
MAX_DRUG_COUNT = 100

page_router, api_router = create_page_router(), create_api_router()


class InteractionParameters(ViewParameters):
    drugs: list[str] = Field(
        [],
        description="An active ingredient, a product's name or an NDC. Repeat it, or give one on each line.",
    )

    def check_pairs(self, outputs: ServedOutputs) -> InteractionResult:
        names = [line for text in self.drugs for line in text.splitlines() if line.strip()]
        if len(names) > MAX_DRUG_COUNT:
            raise InputError(f"The list has {len(names):,} drugs, and the limit is {MAX_DRUG_COUNT}.")
        return check_interactions(outputs.tables, names, **outputs.optional_paths)


@api_router.get("/interactions")
@isolate_queries
def list_interactions(
    outputs: OutputsParameter, parameters: Annotated[InteractionParameters, Query()]
) -> Response:
    """Return what the labels state about each pair of drugs. A pair without one may still interact."""
    result = parameters.check_pairs(outputs)
    flatten_rows = partial(flatten_interactions, result.rows)
    return build_rows_response("interactions", parameters, result.rows, result.summary, flatten_rows)


@page_router.get("/interactions")
@isolate_queries
def render_interactions_page(
    request: Request, outputs: OutputsParameter, parameters: Annotated[InteractionParameters, Query()]
) -> Response:
    page, result = PageState(request, outputs), None
    if parameters.drugs:
        result = page.run_query("interactions", partial(parameters.check_pairs, outputs), ["drugs"])
    else:
        page.run_query("interactions", partial(open_text_triples, outputs.text_triples, outputs.tables))
    return page.render_template("interactions.html", result=result, caveat=CAVEAT)
