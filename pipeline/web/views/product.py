"""The Product page with its tab of substitutes, and `/api/show`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field, NonNegativeInt

from extract.substances.ndcs import is_complete_ndc
from extract.substances.substance import Status
from pipeline.query.find.flattening import EQUIVALENCE_DESCRIPTIONS
from pipeline.query.find.screening import load_groups
from pipeline.query.show import fields
from pipeline.query.show.evidence import EvidenceLevel, EvidenceLocator
from pipeline.query.show.flattening import flatten_products
from pipeline.query.show.outline import build_outline
from pipeline.query.show.product import ProductListings, get_product, list_products
from pipeline.query.show.substitutes import compare_inactives, group_alternatives
from pipeline.web.api_responses import ViewParameters, build_rows_response, create_api_router
from pipeline.web.outputs import OutputsParameter, ServedOutputs, isolate_queries
from pipeline.web.pages import PageState, create_page_router

SUBSTITUTES_PER_PAGE = 4

page_router, api_router = create_page_router(), create_api_router()


class ShowParameters(ViewParameters):
    id: str = Field(description="An NDC, a barcode, a product id or a label's set id.")
    section: str | None = Field(None, description="A section to read, such as `boxed warning` or `5.1`.")


class ProductPageParameters(ViewParameters):
    id: str | None = None
    check: list[str] = Field([])
    quote: list[str] = Field([])
    only_not_listed: bool = False
    offset: NonNegativeInt = 0


@api_router.get("/show")
@isolate_queries
def show_product(outputs: OutputsParameter, parameters: Annotated[ShowParameters, Query()]) -> Response:
    """Return a product and its label, or the passages of one section."""
    result = get_product(outputs.tables, parameters.id, section=parameters.section, **outputs.optional_paths)
    flatten_rows = partial(flatten_products, result.rows, is_section=parameters.section is not None)
    return build_rows_response("product", parameters, result.rows, result.summary, flatten_rows)


@page_router.get("/product")
@isolate_queries
def render_product_page(
    request: Request, outputs: OutputsParameter, parameters: Annotated[ProductPageParameters, Query()]
) -> Response:
    page = PageState(request, outputs)
    query = partial(get_product, outputs.tables, **outputs.optional_paths)
    if not (variables := _load_product(page, outputs, parameters, query)):
        return page.render_template("product_lookup.html")
    passages = variables["result"].passages_by_label[variables["product"]["set_id"]]
    # The mentions of a substance that is not listed are those that the rules found to be explained.
    substances = [
        substance
        for substance, finding in variables["findings"]
        if finding["status"] != Status.not_listed.name
    ]
    locator = EvidenceLocator(substances, parameters.quote)
    outline = list(build_outline(passages, locator))
    return page.render_template(
        "product.html",
        **variables,
        locator=locator,
        outline=outline,
        has_quote=any(EvidenceLevel.quote in section.evidence_levels for section in outline),
    )


@page_router.get("/product/substitutes")
@isolate_queries
def render_substitutes_page(
    request: Request, outputs: OutputsParameter, parameters: Annotated[ProductPageParameters, Query()]
) -> Response:
    page = PageState(request, outputs)
    query = partial(list_products, outputs.tables, links=outputs.links)
    if not (variables := _load_product(page, outputs, parameters, query)):
        return page.render_template("product_lookup.html")
    product = variables["product"]
    options: dict[str, Any] = {
        "alternatives_to": product["ndc"] or "",
        "without" if parameters.only_not_listed else "check": parameters.check,
    }
    alternatives = page.run_query("alternatives", partial(outputs.find_products, **options), ["check"])
    groups = group_alternatives(alternatives.rows if alternatives else ())
    page_groups = groups[parameters.offset :][:SUBSTITUTES_PER_PAGE]
    product_ids = [product["product_id"], *(group[0]["product_id"] for group in page_groups)]
    return page.render_template(
        "substitutes.html",
        **variables,
        options=options,
        alternatives=alternatives,
        columns=page_groups,
        column_count=len(groups),
        offset=parameters.offset,
        limit=SUBSTITUTES_PER_PAGE,
        comparisons=compare_inactives(outputs.tables, product_ids),
        locator=EvidenceLocator([substance for substance, _ in variables["findings"]], ()),
        equivalence_descriptions=EQUIVALENCE_DESCRIPTIONS,
    )


def _load_product(
    page: PageState,
    outputs: ServedOutputs,
    parameters: ProductPageParameters,
    query: Callable[[str], ProductListings],
) -> dict[str, Any] | None:
    """Return the template variables of one product of `parameters.id`, or None if there is none."""
    if not (parameters.id and (result := page.run_query("product", partial(query, parameters.id), ["id"]))):
        return None
    # An NDC also matches each kit that contains its product. As in `--alternatives-to`, the product is first.
    product, findings = min(result.products, key=lambda row: row["form"] == "KIT"), []
    is_record_id = parameters.id.strip().lower() in (product["product_id"].lower(), product["set_id"])
    code = (product["ndc"] or "") if is_record_id else parameters.id
    # The status for an NDC covers each of its listings. Without an NDC, every product is searched.
    ndc = code if is_complete_ndc(code) else None
    search = partial(outputs.find_products, ndc, check=parameters.check, label_type="all", all=True)
    if parameters.check and (screening := page.run_query("screening", search, ["check"])):
        findings = [
            (counts.substance, row["substances"][counts.substance.name] if "substances" in row else row)
            for row in screening.rows
            if row["product_id"] == product["product_id"]
            for counts in screening.filter_counts
        ]
    return {
        "result": result,
        "product": product,
        "findings": findings,
        "fields": fields,
        "groups": load_groups(outputs.groups),
    }
