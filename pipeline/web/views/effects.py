"""The Effects page, `/api/effects` and `/api/drugs`."""

from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import Field

from pipeline.query import effects_by_drug
from pipeline.query.effects.condition_search import MINING_NOTICE
from pipeline.query.find.results import SearchResult
from pipeline.query.find.rows import ResultRow
from pipeline.storage.text_triples import open_text_triples
from pipeline.web.api_responses import ViewParameters, build_rows_response, create_api_router
from pipeline.web.outputs import OutputsParameter, ServedOutputs, isolate_queries
from pipeline.web.pages import PageState, create_page_router

type ConditionOption = Literal["causes", "treats"]

page_router, api_router = create_page_router(), create_api_router()


class DrugParameters(ViewParameters):
    drug: str = Field(description="An active ingredient, a product's name or an NDC.")
    route: str | None = Field(None, description="A route, such as `oral`. By default, that of most products.")


class ConditionParameters(ViewParameters):
    condition: str = Field(description="The name or code of a condition.")
    relation: ConditionOption = Field(description="Whether the condition is a side effect or a use.")


class EffectsPageParameters(ViewParameters):
    drug: str | None = None
    route: str | None = None
    condition: str | None = None


@api_router.get("/effects")
@isolate_queries
def list_effects(outputs: OutputsParameter, parameters: Annotated[DrugParameters, Query()]) -> Response:
    """Return the rows of the table `drug_effects` for one drug, each with the evidence of one label."""
    result = effects_by_drug.list_drug_effects(
        outputs.tables, parameters.drug, parameters.route, **outputs.optional_paths
    )
    return build_rows_response(
        "effects",
        parameters,
        result.rows,
        result.summary,
        lambda: (result.rows, effects_by_drug.EFFECT_COLUMNS),
    )


@api_router.get("/drugs")
@isolate_queries
def list_drugs(outputs: OutputsParameter, parameters: Annotated[ConditionParameters, Query()]) -> Response:
    """Return the products of `find --causes` or `find --treats`, grouped by drug."""
    rows, result = _find_drugs(outputs, parameters.relation, parameters.condition)
    return build_rows_response(
        "drugs", parameters, rows, result.summary, lambda: (rows, effects_by_drug.CONDITION_COLUMNS)
    )


@page_router.get("/effects")
@isolate_queries
def render_effects_page(
    request: Request, outputs: OutputsParameter, parameters: Annotated[EffectsPageParameters, Query()]
) -> Response:
    page, effects, searches = PageState(request, outputs), None, None
    if drug := parameters.drug:
        query = partial(
            effects_by_drug.list_drug_effects,
            outputs.tables,
            drug,
            parameters.route,
            **outputs.optional_paths,
        )
        effects = page.run_query("effects", query, ["drug"])
    elif condition := parameters.condition:
        options: list[ConditionOption] = ["treats", "causes"]
        searches = page.run_query(
            "effects",
            lambda: {option: _find_drugs(outputs, option, condition) for option in options},
            ["condition"],
        )
    else:
        page.run_query("effects", partial(open_text_triples, outputs.text_triples, outputs.tables))
    return page.render_template(
        "effects.html", effects=effects, searches=searches, mining_notice=MINING_NOTICE
    )


def _find_drugs(
    outputs: ServedOutputs, option: ConditionOption, condition: str
) -> tuple[list[ResultRow], SearchResult]:
    result = outputs.find_products(None, **{option: condition})
    return effects_by_drug.group_by_drug(outputs.tables, result.rows, option), result
