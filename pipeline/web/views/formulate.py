"""The Formulate page, `/api/survey` and `/api/predict`."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from pipeline.query.predict.default_run import locate_default_run
from pipeline.query.predict.flattening import flatten_predictions
from pipeline.query.predict.prediction import predict_tails
from pipeline.query.results import TabularResult
from pipeline.query.survey.flattening import flatten_survey
from pipeline.query.survey.usage import survey_excipients
from pipeline.web.api_responses import ViewParameters, build_rows_response, create_api_router
from pipeline.web.outputs import OutputsParameter, ServedOutputs, isolate_queries
from pipeline.web.pages import PageState, create_page_router

MAX_TOP_COUNT = 100
EXCIPIENT_COUNT = 12
GIVEN_RELATIONS = ("active", "form", "route", "strength", "labeler", "color", "shape", "inactive")

page_router, api_router = create_page_router(), create_api_router()


class SurveyParameters(ViewParameters):
    active: list[str] = Field(
        [], description="An active ingredient, with its salts. Repeat for a combination."
    )
    form: str | None = Field(None, description="A dosage form with its subtypes, such as `tablet`.")
    route: str | None = Field(None, description="A route of administration, such as `oral`.")
    combinations: bool = Field(False, description="Include products that have other actives too.")

    def run_survey(self, outputs: ServedOutputs) -> TabularResult:
        return survey_excipients(
            outputs.tables, self.active, self.form, self.route, self.combinations, outputs.links
        )


class PredictParameters(ViewParameters):
    name: str | None = Field(None, description="The name of a product.")
    relation: str | None = Field(None, description="The relation to predict. By default, each.")
    given: list[Annotated[str, Field(pattern="=")]] = Field([], description="A fact, such as `form=tablet`.")
    top: int | None = Field(None, ge=1, le=MAX_TOP_COUNT, description="The number of answers.")
    complete: bool = Field(False, description="Return whole lists of inactives, not a ranking.")
    explain: bool = Field(False, description="Add the reasons for each answer.")
    by_excipient: bool = Field(False, description="Rank excipients, each with its likeliest grades.")

    def run_prediction(self, outputs: ServedOutputs) -> TabularResult:
        given = [
            (key.strip(), value.strip()) for key, _, value in (fact.partition("=") for fact in self.given)
        ]
        options = self.model_dump(exclude={*ViewParameters.model_fields, "given"})
        return predict_tails(outputs.run, given=given, links=outputs.links, **options)


class FormulatePageParameters(SurveyParameters):
    strength: str | None = None
    labeler: str | None = None
    color: str | None = None
    shape: str | None = None
    inactive: list[str] = Field([])
    complete: bool = False


@api_router.get("/survey")
@isolate_queries
def count_excipients(outputs: OutputsParameter, parameters: Annotated[SurveyParameters, Query()]) -> Response:
    """Count the excipients that products of an active, form or route list."""
    result = parameters.run_survey(outputs)
    return build_rows_response(
        "survey", parameters, result.rows, result.summary, partial(flatten_survey, result.rows)
    )


@api_router.get("/predict")
@isolate_queries
def predict_facts(outputs: OutputsParameter, parameters: Annotated[PredictParameters, Query()]) -> Response:
    """Rank the likely facts of a product, or of a new one. A prediction is not a fact."""
    result = parameters.run_prediction(outputs)
    flatten_rows = partial(flatten_predictions, result.rows)
    return build_rows_response("predictions", parameters, result.rows, result.summary, flatten_rows)


@page_router.get("/formulate")
@isolate_queries
def render_formulate_page(
    request: Request, outputs: OutputsParameter, parameters: Annotated[FormulatePageParameters, Query()]
) -> Response:
    page = PageState(request, outputs)
    predict_parameters = PredictParameters(
        relation="inactive",
        given=[f"{relation}={value}" for relation in GIVEN_RELATIONS for value in page.get_values(relation)],
        top=None if parameters.complete else EXCIPIENT_COUNT,
        complete=parameters.complete,
        by_excipient=not parameters.complete,
    )
    survey = prediction = None
    if predict_parameters.given:
        survey = page.run_query("survey", partial(parameters.run_survey, outputs), GIVEN_RELATIONS[:3])
        prediction = page.run_query(
            "prediction", partial(predict_parameters.run_prediction, outputs), GIVEN_RELATIONS
        )
    elif not outputs.run:
        page.run_query("prediction", partial(locate_default_run, ["inactive"]))
    return page.render_template(
        "formulate.html",
        survey=survey,
        survey_options=parameters.model_dump(include={*SurveyParameters.model_fields}, exclude_defaults=True),
        prediction=prediction,
        predict_options=predict_parameters.model_dump(exclude_defaults=True),
        excipient_count=EXCIPIENT_COUNT,
    )
