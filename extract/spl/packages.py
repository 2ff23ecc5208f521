"""Read a product's containers. SPL nests them inside out: the carton is listed within its bottle."""

from collections.abc import Iterator

from extract.spl.ingredients import EMPTY_PAIR, MeasuredAmount, read_ratio
from extract.spl.ndc import PACKAGE_LAYOUTS, pad_ndc
from extract.spl.schemas import PackageRow
from extract.spl.values import V3_PREFIX, Element, normalize_date, normalize_number

CONTENT_TAG = f"{V3_PREFIX}asContent"
# Labels from before 2009 use "Medicine" in tag names for "Product".
CONTAINER_TAGS = {f"{V3_PREFIX}containerPackagedProduct", f"{V3_PREFIX}containerPackagedMedicine"}
CODE_TAG, FORM_TAG, QUANTITY_TAG, SUBJECT_OF_TAG = (
    f"{V3_PREFIX}code",
    f"{V3_PREFIX}formCode",
    f"{V3_PREFIX}quantity",
    f"{V3_PREFIX}subjectOf",
)
MARKETING_TAG, STATUS_TAG, PERIOD_TAG = (
    f"{V3_PREFIX}marketingAct",
    f"{V3_PREFIX}statusCode",
    f"{V3_PREFIX}effectiveTime",
)
LOW_TAG, HIGH_TAG = f"{V3_PREFIX}low", f"{V3_PREFIX}high"
# A marketing act with this code marks a drug sample, and does not give the marketing status.
DRUG_SAMPLE_CODE = "C96974"

type MarketingPeriod = tuple[str, str, str]  # status, start and end
NO_MARKETING = ("", "", "")


def read_packages(
    content: Element, package_id: str, product_id: str, parent: PackageRow | None = None
) -> Iterator[PackageRow]:
    """Yield the container that the `asContent` element `content` describes, then its outer containers."""
    ndc = form_code = form = ""
    quantity, marketing = EMPTY_PAIR, NO_MARKETING
    outer_contents = []
    for child in content:
        tag = child.tag
        if tag == SUBJECT_OF_TAG:
            for act in child:
                if act.tag == MARKETING_TAG:
                    marketing = read_marketing(act, marketing)
        elif tag == QUANTITY_TAG:
            quantity = read_ratio(child)[0]
        elif tag in CONTAINER_TAGS:
            for grandchild in child:
                tag = grandchild.tag
                if tag == CODE_TAG:
                    ndc = grandchild.get("code", "").strip()
                elif tag == FORM_TAG:
                    form_code, form = grandchild.get("code", ""), grandchild.get("displayName", "")
                elif tag == CONTENT_TAG:
                    outer_contents.append(grandchild)
    total = _compute_total_quantity(quantity, parent) if parent else quantity
    parent_id = parent.package_id if parent else ""
    ndc11 = pad_ndc(ndc, PACKAGE_LAYOUTS) or ""
    package = PackageRow(
        package_id, parent_id, product_id, ndc, ndc11, form_code, form, *quantity, *total, *marketing
    )
    yield package
    for position, outer_content in enumerate(outer_contents, 1):
        yield from read_packages(outer_content, f"{package_id}.{position}", product_id, package)


def read_marketing(act: Element, previous_period: MarketingPeriod) -> MarketingPeriod:
    """Return the status and dates of the marketing `act`, or `previous_period` for a drug-sample act."""
    status = start = end = ""
    for child in act:
        tag = child.tag
        if tag == STATUS_TAG:
            status = child.get("code", "")
        elif tag == PERIOD_TAG:
            for bound in child:
                if bound.tag == LOW_TAG:
                    start = normalize_date(bound.get("value"))
                elif bound.tag == HIGH_TAG:
                    end = normalize_date(bound.get("value"))
        elif previous_period != NO_MARKETING and child.get("code") == DRUG_SAMPLE_CODE:
            return previous_period
    return status, start, end


def _compute_total_quantity(quantity: MeasuredAmount, inner_package: PackageRow) -> MeasuredAmount:
    value, unit = quantity
    if unit != "1":  # The label gives an amount of product instead of a container count.
        return quantity
    if not inner_package.total_quantity:
        return EMPTY_PAIR
    total_quantity = normalize_number(str(float(value) * float(inner_package.total_quantity)))
    return total_quantity, inner_package.total_quantity_unit
