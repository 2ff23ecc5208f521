"""The result of a search, and the lines of its summary."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from extract.substances.label_types import LABEL_CATEGORIES
from extract.substances.substance import Status, Substance
from pipeline.query.find.ndc_list import NdcMatch
from pipeline.query.find.rows import (
    KEPT_STATUSES,
    NOT_FOUND_STATUS,
    ResultRow,
    ScreenedProduct,
    SubstanceFilter,
)

NOT_LISTED_CAVEAT = (
    '"Not listed" does not mean "free of": labels omit traces, sources and what flavours are made of. '
    "Read the label, and ask a pharmacist or the maker."
)
SECTION_CAVEAT = (
    "--section goes by the codes and titles of sections. Some labels treat a subject inside a broader "
    "section, such as Warnings: omit --section to search those too."
)


class FilterCounts(NamedTuple):
    """The number of matching products with each status for `substance`, by whether `option` keeps it."""

    option: str
    substance: Substance
    kept_counts: dict[str, int]
    excluded_counts: dict[str, int]


@dataclass(frozen=True, repr=False)
class SearchResult:
    """`rows` has one dict for each product or list entry. `lazy_rows` builds them on access.

    `input_columns` are the keys copied from a list, and `criterion_columns` those that the criteria add.
    `total_count` is the number of rows on all pages. `summary` is built from `notes` and `filter_counts`.
    """

    lazy_rows: Sequence[ResultRow]
    summary: str
    substance_names: list[str]
    input_columns: list[str]
    criterion_columns: list[str]
    is_ndc_search: bool
    total_count: int
    notes: list[str]
    filter_counts: list[FilterCounts]

    @cached_property
    def rows(self) -> list[ResultRow]:
        return list(self.lazy_rows)

    def __repr__(self) -> str:
        return self.summary


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summarize_exclusions(excluded_counts: Counter[str]) -> Iterator[str]:
    """Yield a line for each reason in `excluded_counts`, with the option that includes those products."""
    if count := excluded_counts["unmarketed"]:
        yield f"Not counted: {format_count(count, 'product')} no longer marketed, or not yet. Pass --all."
    if count := excluded_counts["replaced"]:
        yield f"Not counted: {format_count(count, 'product')} whose label has been replaced. Pass --all."
    for category in LABEL_CATEGORIES:
        if count := excluded_counts[category]:
            yield f"Not counted: {format_count(count, f'{category} product')}. Pass --label-type {category}."


def count_statuses(
    filters: list[SubstanceFilter], screened_products: list[ScreenedProduct]
) -> Iterator[FilterCounts]:
    """Yield the count of each status among `screened_products`, for each of `filters`."""
    for index, (option, substance, _) in enumerate(filters):
        counts = Counter(findings[index].status for product, findings, _ in screened_products if product)
        yield FilterCounts(
            option,
            substance,
            {status.name: counts[status] for status in Status if status in KEPT_STATUSES[option]},
            {status.name: counts[status] for status in Status if status not in KEPT_STATUSES[option]},
        )


def summarize_filters(filter_counts: list[FilterCounts]) -> Iterator[str]:
    """Yield the lines of each of `filter_counts`, and then their caveat."""
    for option, substance, kept_counts, excluded_counts in filter_counts:
        yield f"{option} {substance.name}" + (f" ({substance.description})" if substance.description else "")
        for title, counts in (("Kept", kept_counts), ("Left out", excluded_counts)):
            if counts:
                yield f"  {title}: {', '.join(f'{count:,} {status}' for status, count in counts.items())}."
    if filter_counts:
        yield NOT_LISTED_CAVEAT


def summarize_ndcs(
    matches: list[NdcMatch], screened_products: list[ScreenedProduct], filters: list[SubstanceFilter]
) -> Iterator[str]:
    """Yield lines that list each entry of `matches` that is missing, flagged, filtered out or ambiguous."""
    missing_matches = [match for match in matches if not match.product_matches]
    products = [(match, product) for product, _, match in screened_products if match and product]
    selected_row_numbers = {match.entry.row_number for match, _ in products}
    matches_by_title: dict[str, Iterable[NdcMatch]] = {
        "NDCs not found, of which nothing is known": (
            match for match in missing_matches if match.candidate_ndcs
        ),
        "Entries that are blank or not NDCs": (
            match for match in missing_matches if not match.candidate_ndcs
        ),
        "NDCs that are not marketed": (match for match, product in products if product.marketing_notice),
        "NDCs whose label has been replaced": (match for match, product in products if product.replaced_by),
        "NDCs of animal drugs or bulk ingredients": (
            match for match, product in products if product.label_type != "human"
        ),
        "NDCs left out by the other criteria": (
            match
            for match in matches
            if match.product_matches and match.entry.row_number not in selected_row_numbers
        ),
    }
    for title, group in matches_by_title.items():
        yield from _format_entries(title, map(_format_entry, group))
    yield from _format_entries(
        "NDCs left out for their status",
        (
            f"{_format_entry(row.match)} "
            f"({min(row.findings).status.name if row.findings else NOT_FOUND_STATUS})"
            for row in screened_products
            if row.match and not row.passes_filters(filters)
        ),
    )
    yield from dict.fromkeys(
        f"{match.entry.text} is ambiguous: it can be {' or '.join(match.matched_ndcs)}. Add its hyphens."
        for match in matches
        if match.is_ambiguous
    )
    if inferred_matches := [match for match in matches if match.is_inferred]:
        yield (
            "Barcodes, or NDCs without hyphens or leading zeros, with one reading in these tables: "
            f"{len(inferred_matches):,}, such as {inferred_matches[0].entry.text} for "
            f"{inferred_matches[0].matched_ndcs[0]}. Compare the names."
        )


def _format_entry(match: NdcMatch) -> str:
    text = "".join(character if character.isprintable() else " " for character in match.entry.text)
    return text.strip() or f"row {match.entry.row_number}"


def _format_entries(title: str, entries: Iterable[str]) -> Iterator[str]:
    if unique_entries := dict.fromkeys(entries):
        yield f"{title} ({len(unique_entries):,}): {', '.join(unique_entries)}"
