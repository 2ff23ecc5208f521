"""Search the tables for products, and return each one's status for the requested substances."""

from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from extract.substances.label_types import LABEL_CATEGORIES
from extract.substances.ndcs import is_complete_ndc
from pipeline.errors import InputError
from pipeline.query.database import open_database
from pipeline.query.find import results, rows
from pipeline.query.find.criteria import select_products
from pipeline.query.find.ndc_list import NdcSource, match_entries, read_entries
from pipeline.query.find.products import fetch_products
from pipeline.query.find.selection import SearchScope, exclude_products
from pipeline.query.lazy_sequence import LazySequence
from pipeline.storage.links import open_links
from pipeline.storage.manifests import INVENTED_NOTICE

# One request, or several that must all be met.
type RequestTexts = str | float | Iterable[str] | None


def find_products(
    tables: Path | str,
    name: str | None = None,
    *,
    ndcs: NdcSource | None = None,
    with_: RequestTexts = (),
    without: RequestTexts = (),
    check: RequestTexts = (),
    form: RequestTexts = None,
    route: RequestTexts = None,
    strength: RequestTexts = None,
    alternatives_to: str | None = None,
    labeler: RequestTexts = None,
    imprint: RequestTexts = None,
    color: RequestTexts = None,
    shape: RequestTexts = None,
    class_: RequestTexts = None,
    causes: RequestTexts = None,
    treats: RequestTexts = None,
    text: RequestTexts = None,
    section: str | None = None,
    label_type: str = "human",
    all: bool = False,
    groups: Path | str | None = None,
    links: Path | str | None = None,
    text_triples: Path | str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> results.SearchResult:
    """Search the directory `tables` by `name` (or one NDC), other criteria, and substances.

    `ndcs` is a file or an iterable of NDCs, and gives one row for each entry. `with_` and `without` filter by
    status; `check` only reports it. `label_type` is "human", "animal", "bulk" or "all". `all` includes
    unmarketed products and replaced labels. Neither excludes a requested NDC. `groups` is a TOML file of
    additional substance groups. `links` and `text_triples` are the outputs of `link` and `mine`, or None for
    their default paths. `limit` and `offset` select a page of the rows. docs/find.md defines the other
    parameters, which are the command's options.
    """
    if min(limit or 0, offset) < 0:
        raise InputError(f"limit and offset cannot be negative (limit={limit}, offset={offset}).")
    if label_type not in (*LABEL_CATEGORIES, "all"):
        raise InputError(f'label_type is "{label_type}". Use {", ".join(LABEL_CATEGORIES)} or all.')
    if section is not None and not text:
        raise InputError(
            "--section limits --text to a section. Pass --text, or read it with `pipeline show`."
        )
    is_list = ndcs is not None
    if name is not None and is_complete_ndc(name):
        if is_list:
            raise InputError(f"Give either the NDC {name} or a list of NDCs, not both.")
        ndcs, name = [name], None
    requests = _list_requests({"--with": with_, "--without": without, "--check": check})
    criteria = _list_requests(
        {"name": name, "form": form, "route": route, "strength": strength, "labeler": labeler}
        | {"imprint": imprint, "color": color, "shape": shape, "class": class_}
        | {"alternatives_to": alternatives_to, "causes": causes, "treats": treats, "text": text}
    )
    with open_database(Path(tables)) as database:
        scope = SearchScope(
            database,
            open_links(Path(links) if links else None),
            Path(tables),
            Path(text_triples) if text_triples else None,
        )
        if ndcs is None:
            matches = []
            selection = select_products(scope, criteria, section)
            # DuckDB releases the GIL, so this query overlaps the Python code of the screening.
            with ThreadPoolExecutor(1) as executor:
                products_future = executor.submit(
                    fetch_products, database.open_cursor(), selection.product_ids
                )
                filters = _build_filters(scope, requests, groups, selection.product_ids)
            products, excluded_counts = exclude_products(products_future.result(), label_type, all)
        else:
            matches, excluded_counts = match_entries(database, read_entries(ndcs)), Counter()
            product_ids = {
                candidate.product.product_id for match in matches for candidate in match.product_matches
            }
            selection = select_products(replace(scope, candidate_ids=product_ids), criteria, section)
            filters = _build_filters(scope, requests, groups, product_ids)

    if ndcs is None:
        if manufacturers := selection.columns.get("original_maker"):
            products.sort(key=lambda product: (manufacturers[product.product_id] or "").casefold())
        screened_products = rows.screen_products(products, filters)
    elif is_list:
        screened_products = [
            row for match in matches for row in rows.screen_list_entry(match, filters, selection)
        ]
    else:
        screened_products = rows.screen_single_ndc(matches[0], filters, selection, all)
        _, excluded_counts = exclude_products(
            [candidate.product for candidate in matches[0].stale_matches], "all", all
        )
    substance_names = [substance_filter.substance.name for substance_filter in filters]
    input_columns = rows.rename_input_columns(
        matches[0].entry.headers if matches else (), substance_names, selection.columns
    )
    kept_products = [row for row in screened_products if row.passes_filters(filters)]
    result_rows = LazySequence(
        lambda row: rows.build_row(row, substance_names, input_columns, selection, database.invented),
        kept_products[offset:][:limit],
    )
    count_and_noun = (len(matches), "row") if is_list else (len(screened_products), "matching product")
    notes = [
        *selection.summary_lines,
        *[results.SECTION_CAVEAT] * bool(section),
        *results.summarize_exclusions(excluded_counts),
        *results.summarize_ndcs(matches, screened_products, filters),
    ]
    filter_counts = list(results.count_statuses(filters, screened_products))
    summary_lines = [
        f"Showing {len(kept_products):,} of {results.format_count(*count_and_noun)}.",
        *notes,
        *results.summarize_filters(filter_counts),
        *[INVENTED_NOTICE] * database.invented,
    ]
    return results.SearchResult(
        result_rows,
        "\n".join(summary_lines),
        list(dict.fromkeys(substance_names)),
        list(input_columns.values()),
        list(selection.columns),
        is_ndc_search=ndcs is not None,
        total_count=len(kept_products),
        notes=notes,
        filter_counts=filter_counts,
    )


def _list_requests(texts_by_option: Mapping[str, RequestTexts]) -> list[tuple[str, str]]:
    """Return a pair of option and text for each value. Surrogates, from non-UTF-8 arguments, are replaced."""
    return [
        (option, str(text).encode(errors="replace").decode())
        for option, texts in texts_by_option.items()
        for text in ([texts] if isinstance(texts, str | int | float) else texts or ())
    ]


def _build_filters(
    scope: SearchScope,
    requests: list[tuple[str, str]],
    groups: Path | str | None,
    product_ids: set[str] | None,
) -> list[rows.SubstanceFilter]:
    """Screen `product_ids`, or every product if None, for each distinct substance in `requests`."""
    if not requests:
        return []
    # Deferred import: a search without a substance does not need the rules.
    from pipeline.query.find.screening import ProductScreener

    screener = ProductScreener(scope.database, Path(groups) if groups else None, product_ids, scope.links)
    substances = [
        (option, substance) for option, text in requests for substance in screener.parse_request(text)
    ]
    return [
        rows.SubstanceFilter(option, substance, screener.screen_products(substance))
        for index, (option, substance) in enumerate(substances)
        if (option, substance) not in substances[:index]
    ]
