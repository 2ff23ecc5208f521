"""The Search page, `/api/find` and `/api/suggest`."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import Field, NonNegativeInt

from pipeline.errors import InputError
from pipeline.query.find.flattening import flatten_search, list_criterion_details
from pipeline.query.find.results import SearchResult
from pipeline.query.find.screening import load_groups
from pipeline.query.find.suggestions import SuggestionKind, list_search_criteria, list_suggestions
from pipeline.storage.consistency import read_consistently
from pipeline.web.api_responses import ViewParameters, build_rows_response, create_api_router
from pipeline.web.outputs import OutputsParameter, ServedOutputs, isolate_queries
from pipeline.web.pages import PageState, create_page_router

PAGE_SIZE = 50

page_router, api_router = create_page_router(), create_api_router()


def define_list_field(description: str, alias: str | None = None) -> Any:
    """Return the field of a parameter that can be repeated."""
    return Field([], description=description, alias=alias)


class SearchParameters(ViewParameters):
    q: str | None = Field(None, description="The search box: a name, an NDC, a barcode or an imprint.")
    search_by: Literal["name", "imprint"] | None = Field(None, description="How to read `q`.")
    name: str | None = Field(None, description="Words of a name, or one NDC or barcode.")
    ndcs: list[str] = define_list_field("An NDC of a list. The result has one row for each.")
    with_: list[str] = define_list_field("Keep products that have the substance, or may have it.", "with")
    without: list[str] = define_list_field("Keep products whose label does not list the substance.")
    check: list[str] = define_list_field("Give each product's status for the substance, and keep all.")
    keep_excluded: bool = Field(False, description="Treat `without` as `check`.")
    alternatives_to: str | None = Field(None, description="Keep products that can replace this NDC.")
    strength: list[str] = define_list_field("A strength in any unit, such as `750 mg`.")
    form: list[str] = define_list_field("A dosage form with its subtypes, such as `tablet`.")
    route: list[str] = define_list_field("A route of administration, such as `oral` or `iv`.")
    labeler: list[str] = define_list_field("Words of the name of the company that filed the label.")
    imprint: list[str] = define_list_field("The marks on a tablet or capsule, such as `IP 465`.")
    color: list[str] = define_list_field("A colour, such as `white`.")
    shape: list[str] = define_list_field("A shape, such as `round`.")
    class_: list[str] = define_list_field("A pharmacologic class, such as `loop diuretic`.", "class")
    causes: list[str] = define_list_field("A side effect, mined from the label.")
    treats: list[str] = define_list_field("A use, mined from the label.")
    text: list[str] = define_list_field("Words or a phrase in the label's prose.")
    section: str | None = Field(None, description="The section that `text` searches, such as `dosage`.")
    label_type: str = Field("human", description="`human`, `animal`, `bulk` or `all`.")
    all: bool = Field(False, description="Include products that are not marketed, and replaced labels.")
    limit: NonNegativeInt | None = Field(None, description="The maximum number of rows. By default, all.")
    offset: NonNegativeInt = Field(0, description="The number of rows to skip.")

    def build_options(self, outputs: ServedOutputs) -> dict[str, Any]:
        """Return the keyword arguments of `find_products`."""
        options = self.model_dump(exclude={*ViewParameters.model_fields, "q", "search_by", "keep_excluded"})
        if self.keep_excluded:
            options |= {"without": [], "check": self.without + self.check}
        if self.q and self.name:
            raise InputError("Give either q or name, not both.")
        if self.q and (self.search_by or list_search_criteria(outputs.tables, self.q)[0]) == "imprint":
            options["imprint"].append(self.q)
        elif self.q:
            options["name"] = self.q
        return options | {"ndcs": self.ndcs or None}


@api_router.get("/find")
@isolate_queries
def find_products(outputs: OutputsParameter, parameters: Annotated[SearchParameters, Query()]) -> Response:
    """Find products by name, NDC, appearance, class, prose and what they contain."""
    result = outputs.find_products(**parameters.build_options(outputs))
    return build_rows_response(
        "products",
        parameters,
        result.lazy_rows,
        result.summary,
        partial(flatten_search, result),
        result.total_count,
    )


@api_router.get("/suggest")
def suggest_values(
    outputs: OutputsParameter,
    q: Annotated[str, Query(description="The start of a word of the value.")],
    kind: Annotated[SuggestionKind, Query(description="The kind of value.")] = "product",
) -> Response:
    """Complete a partly typed value."""
    query = partial(
        list_suggestions, outputs.tables, kind, q, groups=outputs.groups, **outputs.optional_paths
    )
    rows = read_consistently(outputs.tables, query)
    return build_rows_response("suggestions", ViewParameters(), rows, "", lambda: (rows, ["value"]))


@page_router.get("/")
@isolate_queries
def render_search_page(
    request: Request, outputs: OutputsParameter, parameters: Annotated[SearchParameters, Query()]
) -> Response:
    page, limit = PageState(request, outputs), min(parameters.limit or PAGE_SIZE, 10 * PAGE_SIZE)

    def search_products() -> tuple[SearchResult, list[str]]:
        criteria = list_search_criteria(outputs.tables, parameters.q) if parameters.q else []
        changes = {"search_by": parameters.search_by or next(iter(criteria), None), "limit": limit}
        options = parameters.model_copy(update=changes).build_options(outputs)
        return outputs.find_products(**options), [*criteria]

    search = page.run_query("search", search_products, page.parameters) if page.parameters else None
    result, criteria = search or (None, [])
    return page.render_template(
        "search.html",
        result=result,
        criteria=criteria,
        offset=parameters.offset,
        limit=limit,
        groups=load_groups(outputs.groups),
        list_criterion_details=list_criterion_details,
    )
