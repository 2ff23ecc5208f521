"""Build the rows of a result from products and their findings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from extract.substances.substance import Finding, Status, Substance
from pipeline.query.find.ndc_list import NdcMatch
from pipeline.query.find.products import ProductRecord
from pipeline.query.find.selection import ProductSelection

type ResultRow = dict[str, Any]

NOT_LISTED_FINDING = Finding(Status.not_listed, "Not in the list")
NOT_FOUND_STATUS = "not_found"
# The statuses that each option keeps.
KEPT_STATUSES = {
    "--with": frozenset(Status) - {Status.unknown, Status.not_listed},
    "--without": frozenset({Status.not_listed}),
    "--check": frozenset(Status),
}
LABEL_TYPE_NOTES = {
    "animal": "Animal drug, not for human use",
    "bulk": "Bulk ingredient, not a finished drug",
}
PRODUCT_COLUMNS = (
    *("ndc", "name", "strength", "form", "routes", "labeler", "status", "evidence", "note", "marketed"),
    *("label_type", "label_date", "replaced_by", "generic_name", "product_id", "set_id", "invented", "url"),
)
# Without a substance, these columns of the criteria are also the `evidence`.
EVIDENCE_COLUMNS = ("text_evidence", "treats_evidence", "causes_evidence")
EMPTY_ROW = dict.fromkeys(PRODUCT_COLUMNS)
RESERVED_COLUMNS = frozenset({*PRODUCT_COLUMNS, "asked", "readings", "substances"})


class SubstanceFilter(NamedTuple):
    """A `substance`, the `option` that requested it, and its `findings` by product id."""

    option: str
    substance: Substance
    findings: Mapping[str, Finding | None]

    def get_finding(self, product: ProductRecord) -> Finding:
        """Return the finding for `product`. A replaced label is outdated, so it never gives `not_listed`."""
        if finding := self.findings.get(product.product_id):
            return finding
        if product.replaced_by:
            return Finding(Status.unknown, f"The label is outdated: label {product.replaced_by} replaces it")
        return NOT_LISTED_FINDING


class ScreenedProduct(NamedTuple):
    """A `product` with one finding for each filter. `product` is None if `match` has no product."""

    product: ProductRecord | None
    findings: Sequence[Finding]
    match: NdcMatch | None = None

    def passes_filters(self, filters: list[SubstanceFilter]) -> bool:
        if self.product is None:
            return all(substance_filter.option == "--check" for substance_filter in filters)
        # A generator would double the time of this call, which runs for every product.
        for index, substance_filter in enumerate(filters):
            if self.findings[index].status not in KEPT_STATUSES[substance_filter.option]:
                return False
        return True


def screen_products(products: list[ProductRecord], filters: list[SubstanceFilter]) -> list[ScreenedProduct]:
    columns = [map(substance_filter.get_finding, products) for substance_filter in filters]
    return list(
        map(
            ScreenedProduct,
            products,
            zip(*columns, strict=True) if filters else [()] * len(products),
            strict=True,
        )
    )


def screen_single_ndc(
    match: NdcMatch, filters: list[SubstanceFilter], selection: ProductSelection, include_all: bool
) -> list[ScreenedProduct]:
    """Return each selected product of `match`. None of them is `not_listed` unless all of them are."""
    product_matches = match.product_matches if include_all else match.current_matches
    products = {
        candidate.product.product_id: candidate.product
        for candidate in product_matches
        if candidate.product in selection
    }
    # Each candidate NDC is a different product, so a finding for one gives the others `unknown`.
    status = Status.unknown if match.is_ambiguous else None
    return [
        _merge_findings(product, match, filters, status)
        for product in sorted(products.values(), key=lambda product: (product.name or "").lower())
    ]


def screen_list_entry(
    match: NdcMatch, filters: list[SubstanceFilter], selection: ProductSelection
) -> list[ScreenedProduct]:
    """Return the product of `match` with the highest-priority status, or [] if `selection` excludes it."""
    if not match.product_matches:
        return [ScreenedProduct(None, [], match)] if selection.product_ids is None else []
    products = [candidate.product for candidate in match.current_matches if candidate.product in selection]
    products.sort(key=lambda product: product.label_date or "", reverse=True)
    products.sort(
        key=lambda product: (
            sorted(substance_filter.get_finding(product).status for substance_filter in filters),
            product.label_type == "human",
        )
    )
    return [_merge_findings(product, match, filters) for product in products[:1]]


def _merge_findings(
    product: ProductRecord, match: NdcMatch, filters: list[SubstanceFilter], status: Status | None = None
) -> ScreenedProduct:
    """Screen `product`, and merge any higher-priority finding of `match`, limited to `status` if given."""
    findings = []
    for substance_filter in filters:
        finding = substance_filter.get_finding(product)
        candidates = [
            (substance_filter.get_finding(candidate.product), candidate)
            for candidate in match.current_matches
        ]
        candidates += [
            (substance_filter.findings.get(candidate.product.product_id) or NOT_LISTED_FINDING, candidate)
            for candidate in match.product_matches
        ]
        min_finding, candidate = min(candidates, key=lambda pair: pair[0].status)
        merged_status = min_finding.status if status is None else max(status, min_finding.status)
        if merged_status < finding.status:
            source = f"{match.entry.text} also matches {candidate.product.name} ({candidate.ndc})"
            finding = Finding(
                merged_status, f"{source}, which is {min_finding.status.name}: {min_finding.evidence}"
            )
        findings.append(finding)
    return ScreenedProduct(product, findings, match)


def get_substance_columns(substance_name: str) -> dict[str, str]:
    """Return the CSV column for each field of a substance's finding."""
    return {field: f"{substance_name}_{field}" for field in ("status", "evidence")}


def rename_input_columns(
    headers: Iterable[str], substance_names: Iterable[str], criterion_columns: Iterable[str]
) -> dict[str, str]:
    """Map each of a file's `headers` to its key in a row, adding `input_` if the name is reserved."""
    row_key_by_header = {header: header for header in headers}
    reserved_columns = RESERVED_COLUMNS.union(
        criterion_columns, *(get_substance_columns(name).values() for name in substance_names)
    )
    for header in row_key_by_header:
        if header in reserved_columns:
            key = f"input_{header}"
            while key in row_key_by_header.values():
                key = f"input_{key}"
            row_key_by_header[header] = key
    return row_key_by_header


def build_row(
    screened_product: ScreenedProduct,
    substance_names: list[str],
    input_columns: dict[str, str],
    selection: ProductSelection,
    invented: bool,
) -> ResultRow:
    """Return the row of `screened_product`. `substance_names` has the name for each of its findings."""
    product, findings, match = screened_product
    row: ResultRow = {}
    if match:
        row = dict(zip(input_columns.values(), match.entry.cells, strict=True))
        row["asked"] = match.entry.text
    row |= EMPTY_ROW
    row["invented"] = invented
    if product:
        row.update(zip(product._fields, product, strict=True), url=product.url)
        row["marketed"] = not row.pop("marketing_notice")
        notes = list_notes(product, match, selection.notes.get(product.product_id))
        row["note"] = ". ".join(notes) or None
        for name, values in selection.columns.items():
            row[name] = values.get(product.product_id)
        if findings:
            row |= _format_finding(min(findings))
        elif selection.columns:
            row["evidence"] = "; ".join(filter(None, map(row.get, EVIDENCE_COLUMNS))) or None
    elif match:
        row |= {"status": NOT_FOUND_STATUS, "evidence": _describe_missing_entry(match)}
    if match:
        row["readings"] = _format_product_matches(match)
    if len(set(substance_names)) > 1:
        fields = map(_format_finding, findings)
        missing_fields = ({"status": NOT_FOUND_STATUS, "evidence": row["evidence"]} for _ in substance_names)
        row["substances"] = dict(zip(substance_names, fields if product else missing_fields, strict=True))
    return row


def _describe_missing_entry(match: NdcMatch) -> str:
    if not match.entry.text.strip():
        return "The NDC is blank"
    return "The NDC is not in the tables" if match.candidate_ndcs else "The entry is not an NDC"


def _format_finding(finding: Finding) -> dict[str, str]:
    return {"status": finding.status.name, "evidence": finding.evidence}


def _format_product_matches(match: NdcMatch) -> list[str]:
    return [
        f"{candidate.ndc} {candidate.product.name} (label {candidate.product.set_id})"
        for candidate in match.product_matches
    ]


def list_notes(
    product: ProductRecord, match: NdcMatch | None, criterion_note: str | None = None
) -> list[str]:
    """Return the warnings for the `note` column of the row of `product`."""
    notes = [
        LABEL_TYPE_NOTES.get(product.label_type),
        product.marketing_notice,
        product.replaced_by and f"Replaced by label {product.replaced_by}",
        criterion_note,
    ]
    if match and match.is_ambiguous:
        notes.append(f"Ambiguous NDC: {' or '.join(_format_product_matches(match))}")
    elif match and len(match.current_matches) > 1:
        notes.append(f"The NDC has several listings: {' and '.join(_format_product_matches(match))}")
    if match and match.is_inferred:
        notes.append(f"Read as {match.current_matches[0].ndc}: compare the name")
    return list(filter(None, notes))
