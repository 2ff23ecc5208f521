"""Compare each product's status for some substances between two directories of tables."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from extract.substances.substance import Substance
from pipeline.errors import InputError
from pipeline.query.database import TableDatabase
from pipeline.query.diff.changes import RecordChange
from pipeline.query.find.products import ProductRecord, fetch_products
from pipeline.query.find.rows import SubstanceFilter
from pipeline.query.find.screening import ProductScreener
from pipeline.storage.links import Links


def compare_statuses(
    databases: tuple[TableDatabase, TableDatabase],
    product_ids: set[str] | None,
    skipped_set_ids: set[str],
    requests: list[str],
    groups_path: Path | None,
    links: Links,
) -> Iterator[RecordChange]:
    """Yield each change of a product's status for `requests`, from the first of `databases` to the second.

    `product_ids` limits the products, unless it is None. The labels `skipped_set_ids` are not compared.
    """
    old_products, new_products = (
        {product.product_id: product for product in fetch_products(database, product_ids)}
        for database in databases
    )
    pairs = [
        pair for pair in _pair_products(old_products, new_products) if pair[1].set_id not in skipped_set_ids
    ]
    old_screener = ProductScreener(databases[0], groups_path, set(old_products), links)
    new_screener = ProductScreener(databases[1], groups_path, set(new_products), links)
    substances = [
        substance for request in requests for substance in _parse_request(request, old_screener, new_screener)
    ]
    for substance in dict.fromkeys(substances):
        old_filter, new_filter = (
            SubstanceFilter("--check", substance, screener.screen_products(substance))
            for screener in (old_screener, new_screener)
        )
        for old_product, new_product in pairs:
            old_finding, new_finding = (
                old_filter.get_finding(old_product),
                new_filter.get_finding(new_product),
            )
            if old_finding.status != new_finding.status:
                yield RecordChange(
                    new_product.set_id,
                    new_product.product_id,
                    "product",
                    "changed",
                    old_finding.status.name,
                    new_finding.status.name,
                    substance.name,
                    f"{old_finding.evidence} -> {new_finding.evidence}",
                )


def _pair_products(
    old_products: dict[str, ProductRecord], new_products: dict[str, ProductRecord]
) -> Iterator[tuple[ProductRecord, ProductRecord]]:
    """Yield the two versions of each product. An NDC that moved to another label is the same product."""
    removed_by_ndc = defaultdict(list)
    for product_id, product in old_products.items():
        if product.ndc and product_id not in new_products:
            removed_by_ndc[product.ndc].append(product)
    for product_id, product in new_products.items():
        previous_products = (
            [old_products[product_id]]
            if product_id in old_products
            else removed_by_ndc.get(product.ndc or "", [])
        )
        yield from ((old_product, product) for old_product in previous_products)


def _parse_request(
    request: str, old_screener: ProductScreener, new_screener: ProductScreener
) -> list[Substance]:
    """Return the substances of `request`, which may name an ingredient that only one directory has."""
    try:
        return new_screener.parse_request(request)
    except InputError:
        return old_screener.parse_request(request)
