"""Fetch the rows that determine a product's status. The rules are in `extract.substances`."""

import sys
from collections.abc import Mapping
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock

from cachetools import LRUCache

from extract.spl.passage_index import format_parquet_scan
from extract.substances.groups import GroupsFileError, read_groups
from extract.substances.ingredients import ListedIngredient
from extract.substances.mentions import SectionText
from extract.substances.ndcs import parse_ndc
from extract.substances.related_products import ProductGraph, ProductIndex
from extract.substances.requests import UnknownSubstanceError
from extract.substances.rows import LabelsByPassage, ProductAttributes
from extract.substances.status import StatusResolver, build_passage_prefilter
from extract.substances.substance import Finding, Substance
from extract.substances.synonym_requests import SynonymRequestParser, UnknownBrandError
from pipeline.errors import InputError, format_suggestion
from pipeline.query.database import SELECTED_IDS_SQL, VALUE_SEPARATOR, TableDatabase, split_values
from pipeline.query.find.passages import format_passage_search
from pipeline.query.find.synonyms import fetch_brand_substances, fetch_synonyms
from pipeline.storage.consistency import FileVersion, read_file_version
from pipeline.storage.links import Links

PENDING_PRODUCTS_QUERY = """
    CREATE OR REPLACE TEMP TABLE pending_products AS
    SELECT root_id, product_id, set_id, kit_id, coalesce(ndc9, ndc) AS ndc, source_ndc, name, form,
        colors, flavors
    FROM members
"""
# Removes and returns each product whose `{key}` is in `$ids`, with every part of its outermost kit.
POP_PRODUCTS_QUERY = f"""
    DELETE FROM pending_products
    WHERE root_id IN (SELECT root_id FROM pending_products WHERE {{key}} IN {SELECTED_IDS_SQL})
    RETURNING concat_ws(
        '{VALUE_SEPARATOR}', product_id, set_id, coalesce(kit_id, ''), coalesce(ndc, ''),
        coalesce(source_ndc, ''), coalesce(name, ''), coalesce(form, ''),
        coalesce(array_to_string(colors, ', '), ''), coalesce(array_to_string(flavors, ', '), '')
    )
"""
# Grouping by the text of `moieties`, which is empty in most rows, is faster than grouping by the list.
INGREDIENTS_QUERY = f"""
    SELECT coalesce(name, ''), coalesce(unii, ''), role, coalesce(moiety_text, ''),
        string_agg(product_ids, '{VALUE_SEPARATOR}')
    FROM (
        SELECT name, unii, role,
            if(len(moieties) > 0, array_to_string(moieties, '{VALUE_SEPARATOR}'), NULL) AS moiety_text,
            count(*) AS row_count,
            string_agg(product_id, '{VALUE_SEPARATOR}')
                FILTER (product_id IN {SELECTED_IDS_SQL}) AS product_ids
        FROM ingredients GROUP BY ALL
    )
    GROUP BY ALL ORDER BY sum(row_count) DESC, 1, 2, 3, 4
"""
# Passages are sorted by length, so that the evidence quotes the shortest match.
# A passage can be in thousands of labels, whose indices in `$ids` are a sixth as long as their set ids.
MATCHING_PASSAGES_QUERY = f"""
    SELECT text, code, title, string_agg(label_index, '{VALUE_SEPARATOR}')
    FROM (
        {{passages}}
        UNION ALL SELECT title, NULL, NULL, set_id FROM labels
        WHERE if(set_id IN {SELECTED_IDS_SQL}, regexp_matches(title, $pattern), false)
    )
    JOIN unnest(string_split($ids, '{VALUE_SEPARATOR}')) WITH ORDINALITY AS ids(set_id, label_index)
    USING (set_id) GROUP BY text, code, title ORDER BY length(text), text, code, title
"""
UNREAD_VERSIONS_QUERY = "SELECT set_id, unread_version FROM {} WHERE unread_version IS NOT NULL"
# Format 1 records only the path of a damaged file. DailyMed names a label's archive DATE_SETID.zip.
FORMAT_1_UNREAD_VERSIONS_QUERY = """
    SELECT set_id, max(skipped.source) FROM {} AS skipped
    JOIN labels ON contains(lower(skipped.source), set_id)
    WHERE reason NOT IN ('superseded', 'duplicate', 'deleted', 'not a drug label') AND NOT coalesce(
        try_strptime(regexp_extract(skipped.source, '([0-9]{{8}})_[0-9a-fA-F]{{8}}-', 1), '%Y%m%d')
            < labels.date,
        false
    )
    GROUP BY set_id
"""

# The capacity of `FindingsCache`, in substances for which every product was screened.
MAX_CACHED_SUBSTANCE_COUNT = 25
# A screening of more products can read most of the passage index, and so take as long as a complete one.
LARGE_SCREENING_SIZE = 2000
MAX_PARTIAL_SCREENING_SIZE = 20_000
# The memory of a cached `Substance`, in findings.
SUBSTANCE_SIZE = 1000

type CachedFindings = dict[str, Finding | None]


def load_groups(groups_path: Path | None) -> list[Substance]:
    """Return the built-in groups of substances, merged with those of `groups_path` if it is given."""
    try:
        return _read_groups(groups_path, groups_path and read_file_version(groups_path))
    except GroupsFileError as error:
        raise InputError(str(error)) from None


@lru_cache(maxsize=2)
def _read_groups(groups_path: Path | None, version: FileVersion) -> list[Substance]:
    """Read the groups, and so compile their terms, once for each `version` of `groups_path`."""
    return read_groups(groups_path)


class FindingsCache:
    """The findings of the products screened so far in a shared `database`, for the most recent substances."""

    def __init__(self, database: TableDatabase) -> None:
        self._resolver = database.fetch_superset(_build_resolver, None)
        self._cache_lock, self._screening_lock = Lock(), Lock()
        self._findings_by_substance = LRUCache[Substance, CachedFindings](
            MAX_CACHED_SUBSTANCE_COUNT * (len(self._resolver.graph.products) + SUBSTANCE_SIZE),
            getsizeof=lambda findings: len(findings) + SUBSTANCE_SIZE,
        )

    def screen_products(
        self, database: TableDatabase, substance: Substance, product_ids: set[str] | None
    ) -> CachedFindings:
        """Return the findings for `substance`, after screening those of `product_ids` that they lack."""
        with self._cache_lock:
            findings = self._findings_by_substance.setdefault(substance, {})
        product_count = len(self._resolver.graph.products)
        if len(findings) == product_count:
            return findings
        pending_ids = set(self._resolver.graph.products if product_ids is None else product_ids).difference(
            findings
        )
        is_second_large_screening = min(len(pending_ids), len(findings)) > LARGE_SCREENING_SIZE
        if is_second_large_screening or len(pending_ids) > MAX_PARTIAL_SCREENING_SIZE:
            with self._screening_lock:  # one complete screening at a time, which bounds the memory
                if len(findings) < product_count:
                    findings |= _screen_graph(database, self._resolver, substance)
        elif pending_ids:
            findings |= _screen_graph(database, self._resolver.select_products(pending_ids), substance)
        with self._cache_lock:
            self._findings_by_substance[substance] = findings  # updates the size
        return findings


class ProductScreener:
    """Screen `product_ids`, or every product if it is None, for substances.

    `groups_path` is an optional file of additional groups. With `links`, a request can be any UNII name of an
    ingredient.
    """

    def __init__(
        self,
        database: TableDatabase,
        groups_path: Path | None,
        product_ids: set[str] | None,
        links: Links | None = None,
    ) -> None:
        groups = load_groups(groups_path)
        self.database, self.product_ids = database, product_ids
        self.resolver = database.fetch_superset(_build_resolver, product_ids)
        self.parser = SynonymRequestParser(
            groups,
            list(self.resolver.products_by_ingredient),
            partial(fetch_synonyms, database, links or Links()),
            partial(fetch_brand_substances, database, links or Links()),
        )

    def parse_request(self, text: str) -> list[Substance]:
        """Return one substance for each item of `text`. Raise `InputError` for an unknown item."""
        try:
            return self.parser.parse_request(text)
        except UnknownBrandError as error:
            raise InputError(str(error)) from None
        except UnknownSubstanceError as error:
            item = " ".join(str(error).split())
            known_names = [name for group in self.parser.groups for name in (group.name, *group.aliases)]
            known_names += [entry.name.lower() for entry in self.parser.ingredients if entry.name]
            raise InputError(
                f'"{item}" is no group, and no label here has an ingredient with that name or UNII. '
                + format_suggestion(item, dict.fromkeys(known_names))
            ) from None

    def screen_products(self, substance: Substance) -> Mapping[str, Finding | None]:
        """Return the findings by product id. A product without a finding is `not_listed`."""
        if not self.database.is_shared:
            return _resolve_statuses(self.database, self.resolver, substance)
        findings_cache = self.database.get_cached(FindingsCache)
        return findings_cache.screen_products(self.database, substance, self.product_ids)


def _screen_graph(database: TableDatabase, resolver: StatusResolver, substance: Substance) -> CachedFindings:
    """Return an entry for every product of `resolver`, with one copy of each distinct finding."""
    findings, deduplicate_finding = (
        _resolve_statuses(database, resolver, substance),
        cache(lambda finding: finding),
    )
    return {
        product_id: deduplicate_finding(findings.get(product_id)) for product_id in resolver.graph.products
    }


def _resolve_statuses(
    database: TableDatabase, resolver: StatusResolver, substance: Substance
) -> dict[str, Finding]:
    return resolver.resolve_statuses(substance, partial(_fetch_passages, database, substance))


def _build_resolver(database: TableDatabase, product_ids: set[str] | None) -> StatusResolver:
    requested_ids = set(
        database.fetch_column("SELECT product_id FROM products") if product_ids is None else product_ids
    )
    graph = ProductGraph(ProductIndex(_fetch_linked_products(database, requested_ids)), requested_ids)
    products_by_ingredient = {
        ListedIngredient(name, unii, role, tuple(split_values(moieties))): list(
            map(sys.intern, split_values(ids))
        )
        for name, unii, role, moieties, ids in database.fetch_rows(INGREDIENTS_QUERY, ids=set(graph.products))
    }
    return StatusResolver(graph, products_by_ingredient, _fetch_unread_versions(database))


def _fetch_linked_products(database: TableDatabase, product_ids: set[str]) -> list[ProductAttributes]:
    """Return `product_ids` and each product that NDCs link them to, with their kits and parts.

    This is a superset of what `ProductGraph` visits. Loading all adds 0.4 s to a 1.5 s search by NDC.
    """
    database.connection.execute(PENDING_PRODUCTS_QUERY)
    products: list[ProductAttributes] = []
    key, ids = "product_id", product_ids
    while ids:
        rows = database.fetch_column(POP_PRODUCTS_QUERY.format(key=key), ids=ids)
        new_products = [ProductAttributes._make(map(sys.intern, row.split(VALUE_SEPARATOR))) for row in rows]
        products += new_products
        source_ndcs = {product.source_ndc for product in new_products}
        ids = {ndc[:9] for source_ndc in source_ndcs for ndc in parse_ndc(source_ndc)}
        key, ids = "ndc", ids | {product.ndc for product in new_products if product.ndc}
    return products


def _fetch_passages(database: TableDatabase, substance: Substance, set_ids: set[str]) -> LabelsByPassage:
    rows = database.fetch_rows(
        MATCHING_PASSAGES_QUERY.format(passages=format_passage_search(database, set_ids)),
        pattern=build_passage_prefilter(substance),
        ids=set_ids,
    )
    get_set_id = {str(index): set_id for index, set_id in enumerate(set_ids, 1)}.__getitem__
    return {SectionText(*passage): list(map(get_set_id, split_values(indices))) for *passage, indices in rows}


def _fetch_unread_versions(database: TableDatabase) -> dict[str, str]:
    """Return, by set id, the damaged file that is or may be a newer version of the label."""
    labels = format_parquet_scan(database.paths_by_table["labels"])
    if any(row[0] == "unread_version" for row in database.fetch_rows(f"DESCRIBE FROM {labels}")):
        query = UNREAD_VERSIONS_QUERY.format(labels)
    else:
        query = FORMAT_1_UNREAD_VERSIONS_QUERY.format(format_parquet_scan(database.paths_by_table["skipped"]))
    return dict(database.fetch_rows(query))
