"""Read a list of NDCs, and match each entry to products."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from extract.substances.ndcs import (
    SCIENTIFIC_NOTATION_PATTERN,
    has_short_segment,
    is_complete_ndc,
    parse_ndc,
    split_padded_ndc,
)
from pipeline.errors import InputError
from pipeline.query.database import SELECTED_IDS_SQL, TableDatabase
from pipeline.query.find.products import MARKETING_NOTICE_SQL, ProductRecord, fetch_products
from pipeline.readers.uploads import UploadedFile

if TYPE_CHECKING:
    from pipeline.readers.tabular import TableSource

type NdcSource = PathLike[str] | str | Iterable[str] | UploadedFile

# Headers of the NDC column, reduced to lower-case letters and digits, in order of preference.
_NDC_HEADER = "(ndc|nationaldrugcode(ndc)?)"
_ID_SUFFIX = "(s|code|number|num|nbr|no|id)?"
HEADER_PATTERNS = (
    "ndc",
    f"{_NDC_HEADER}(package|pkg){_ID_SUFFIX}|(package|pkg){_NDC_HEADER}{_ID_SUFFIX}",
    f"{_NDC_HEADER}11(digits?)?{_ID_SUFFIX}|11digit{_NDC_HEADER}{_ID_SUFFIX}",
    f"(drug|item)?{_NDC_HEADER}(1[02](digits?)?|upc|hri)?{_ID_SUFFIX}|(1[02]digit|upc){_NDC_HEADER}{_ID_SUFFIX}",
    f"(upc|gtin(14)?|barcode){_ID_SUFFIX}",
    f"product{_NDC_HEADER}{_ID_SUFFIX}|{_NDC_HEADER}(9|product){_ID_SUFFIX}",
)

# An inner container often has no marketing dates. It is then marketed if any enclosing container is.
# A join on a plain column filters the scan, and one on `coalesce(ndc11, ndc)` does not.
CODES_SQL = f"""
    WITH
        codes AS MATERIALIZED (SELECT DISTINCT code FROM {{codes}} AS codes(code)),
        matched_packages AS MATERIALIZED (
            SELECT code, ndc, product_id, package_id AS matched_id, marketing_status IS NULL AS is_undated
            FROM (
                FROM packages JOIN codes ON ndc11 = code
                UNION ALL FROM packages JOIN codes ON ndc = code WHERE ndc11 IS NULL
            )
        ),
        package_notices AS (
            SELECT code, matched_packages.ndc, product_id, {MARKETING_NOTICE_SQL} AS notice,
                coalesce(marketing_status, marketing_start::TEXT, marketing_end::TEXT) IS NOT NULL
                AND (package_id = matched_id OR (is_undated AND starts_with(package_id, matched_id || '.')))
                AS applies
            FROM (FROM packages SEMI JOIN matched_packages USING (product_id))
            JOIN matched_packages USING (product_id)
        ),
        matches AS (
            SELECT code, ndc, product_id, NULL AS notice
            FROM products JOIN codes ON coalesce(ndc9, ndc) = code
            UNION ALL SELECT code, ndc, product_id,
                if(bool_and(notice IS NOT NULL) FILTER (applies), max(notice) FILTER (applies), NULL)
            FROM package_notices GROUP BY code, ndc, product_id
        )
    SELECT DISTINCT ON (code, root_id) code, ndc, root_id, notice FROM (
        SELECT code, ndc, coalesce(root_id, product_id) AS root_id, notice
        FROM matches LEFT JOIN parts USING (product_id)
    )
    ORDER BY code, root_id, notice NULLS FIRST, ndc
"""
ALL_CODES_SQL = (
    "(SELECT coalesce(ndc9, ndc) FROM products UNION ALL SELECT coalesce(ndc11, ndc) FROM packages)"
)
STORED_CODES_SQL = f"FROM code_matches WHERE code IN {SELECTED_IDS_SQL} ORDER BY code, root_id"


class NdcEntry(NamedTuple):
    """One row of a list. `cells_json` has its cells under `headers`: one text is a seventh of their size."""

    text: str
    row_number: int
    headers: Sequence[str] = ()
    cells_json: str = "[]"

    @property
    def cells(self) -> list[str]:
        return json.loads(self.cells_json)


class NdcProductMatch(NamedTuple):
    """A product that has the padded `code`, whose unpadded form in the label is `ndc`."""

    code: str
    ndc: str
    product: ProductRecord

    @property
    def staleness_rank(self) -> tuple[bool, bool]:
        return bool(self.product.replaced_by), bool(self.product.marketing_notice)


@dataclass(frozen=True)
class NdcMatch:
    """The `product_matches` of `entry`, for any of its `candidate_ndcs`."""

    entry: NdcEntry
    candidate_ndcs: set[str]
    product_matches: list[NdcProductMatch]

    @cached_property
    def current_matches(self) -> list[NdcProductMatch]:
        """Return the product matches that have the lowest `staleness_rank` for their code."""
        min_rank_by_code = {
            candidate.code: candidate.staleness_rank
            for candidate in sorted(self.product_matches, key=lambda candidate: candidate.staleness_rank)[
                ::-1
            ]
        }
        return [
            candidate
            for candidate in self.product_matches
            if candidate.staleness_rank == min_rank_by_code[candidate.code]
        ]

    @property
    def stale_matches(self) -> list[NdcProductMatch]:
        return [candidate for candidate in self.product_matches if candidate not in self.current_matches]

    @cached_property
    def matched_ndcs(self) -> list[str]:
        """Return the candidate NDCs that are in the tables, with hyphens."""
        codes = self.candidate_ndcs.intersection(candidate.code for candidate in self.product_matches)
        return ["-".join(split_padded_ndc(code)) for code in sorted(codes)]

    @property
    def is_ambiguous(self) -> bool:
        return len({tuple(ndc.split("-")[:2]) for ndc in self.matched_ndcs}) > 1

    @property
    def is_inferred(self) -> bool:
        """Return whether `entry` is inexact and exactly one product NDC matches it."""
        is_inexact = len(self.candidate_ndcs) > 1 or has_short_segment(self.entry.text)
        return is_inexact and bool(self.matched_ndcs) and not self.is_ambiguous


def read_entries(source: NdcSource) -> list[NdcEntry]:
    """Return the entries of `source`: a path, "-" for standard input, an upload, a data frame, or NDCs."""
    if hasattr(source, "columns"):  # testing for `DataFrame` would import pandas
        from pipeline.readers.tabular import convert_table_source

        return _read_file(convert_table_source(source))  # type: ignore[arg-type]
    if isinstance(source, UploadedFile):
        return _read_file(source)
    if isinstance(source, str) and is_complete_ndc(source):
        source = [source]
    if isinstance(source, str | PathLike):
        return _read_file(Path(source))
    return [NdcEntry("" if ndc is None else str(ndc), row_number) for row_number, ndc in enumerate(source, 1)]


def match_entries(database: TableDatabase, entries: list[NdcEntry]) -> list[NdcMatch]:
    """Return one match for each of `entries`. An item code that is not an NDC matches its exact spelling."""
    candidates_by_text = {entry.text: parse_ndc(entry.text) for entry in entries}
    codes = set().union(*candidates_by_text.values(), filter(str.isprintable, candidates_by_text))
    if database.is_shared:
        database.get_cached(_store_code_matches, version=date.today())
        rows = database.fetch_rows(STORED_CODES_SQL, ids=codes)
    else:
        rows = database.fetch_rows(CODES_SQL.format(codes=SELECTED_IDS_SQL), ids=codes, today=date.today())
    products = {product.product_id: product for product in fetch_products(database, {row[2] for row in rows})}
    matches_by_code = defaultdict(list)
    for code, ndc, product_id, package_notice in rows:
        product = products[product_id]
        if package_notice and not product.marketing_notice:
            product = product._replace(marketing_notice=f"{package_notice} (package {ndc})")
        matches_by_code[code].append(NdcProductMatch(code, ndc, product))
    matches = []
    for entry in entries:
        entry_codes = sorted({entry.text, *candidates_by_text[entry.text]})
        product_matches = [candidate for code in entry_codes for candidate in matches_by_code.get(code, ())]
        matches.append(NdcMatch(entry, candidates_by_text[entry.text], product_matches))
    return matches


def _store_code_matches(database: TableDatabase) -> None:
    """Run `CODES_SQL` for every code. Planning it for each request would take 20 ms."""
    query = f"CREATE OR REPLACE TABLE code_matches AS {CODES_SQL.format(codes=ALL_CODES_SQL)}"
    database.fetch_rows(query, today=date.today())


def resolve_ndc(database: TableDatabase, text: str) -> NdcMatch:
    """Return the match of the NDC `text`. Raise `InputError` unless it has exactly one reading."""
    (match,) = match_entries(database, [NdcEntry(text, 1)])
    if not match.product_matches:
        cause = "is not in the tables" if match.candidate_ndcs else "is not an NDC"
        raise InputError(f'"{text}" {cause}. Find the NDC of a product with `pipeline find NAME`.')
    if match.is_ambiguous:
        readings = dict.fromkeys(
            f"{candidate.ndc} ({candidate.product.name})" for candidate in match.product_matches
        )
        raise InputError(f"{text} is ambiguous: it can be {' or '.join(readings)}. Add its hyphens.")
    return match


def _read_file(path: TableSource) -> list[NdcEntry]:
    # Imported here because it imports pandas, which a search by name does not need.
    from pipeline.readers.tabular import describe_source, iterate_rows, read_keyed_table

    table, ndc_column = read_keyed_table(path, "ndc", HEADER_PATTERNS)
    if table.shape[1] == 1 and len(table):
        # The reader skips empty lines. In a single column they are blank NDCs, which keep the rows aligned.
        table = table.reindex(range(table.index[0], table.index[-1] + 1), fill_value="")
    # In a result, `ndc` is the product's NDC and `asked` is the entry.
    headers = [header for header in table.columns if (header, ndc_column) != ("ndc", "ndc")]
    entries = []
    for row_number, (text, *cells) in iterate_rows(table[[ndc_column, *headers]]):
        if SCIENTIFIC_NOTATION_PATTERN.fullmatch(text):
            raise InputError(
                f"{describe_source(path)}: row {row_number} has {text}, "
                "an NDC that a spreadsheet has rounded. Format the column as text and enter it again."
            )
        entries.append(NdcEntry(text, row_number, headers, json.dumps(cells)))
    if not any(parse_ndc(entry.text) for entry in entries):
        raise InputError(
            f'{describe_source(path)} contains no NDC. Put one on each line, or name their column "ndc".'
        )
    return entries
