"""Propagate findings between products: by a shared NDC, from source to repackager, and from part to kit."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cache

from extract.substances.ndcs import parse_ndc
from extract.substances.rows import ProductAttributes
from extract.substances.substance import Finding, Status


class ProductIndex:
    """`rows` by product id, by NDC and by the id of their kit."""

    def __init__(self, rows: Iterable[ProductAttributes]) -> None:
        self.rows_by_id = {row.product_id: row for row in rows}
        self.rows_by_ndc: dict[str, list[ProductAttributes]] = defaultdict(list)
        self.rows_by_kit: dict[str, list[ProductAttributes]] = defaultdict(list)
        for row in self.rows_by_id.values():
            self.rows_by_ndc[row.ndc].append(row)
            self.rows_by_kit[row.kit_id].append(row)


class ProductGraph:
    """`products` holds, by id, the requested products and each product whose findings propagate to them."""

    def __init__(self, index: ProductIndex, requested_product_ids: Iterable[str]) -> None:
        self.index = index
        self.products: dict[str, ProductAttributes] = {}
        self.product_ids_by_ndc: dict[str, list[str]] = defaultdict(list)
        self.repackagers_by_ndc: dict[str, list[ProductAttributes]] = defaultdict(list)
        parse_source = cache(lambda source_ndc: {ndc[:9] for ndc in parse_ndc(source_ndc)})
        product_queue = [index.rows_by_id[product_id] for product_id in sorted(requested_product_ids)]
        visited_ndcs = {""}

        def visit_ndc(ndc: str) -> None:
            if ndc not in visited_ndcs:
                visited_ndcs.add(ndc)
                product_queue.extend(index.rows_by_ndc.get(ndc, ()))

        while product_queue:
            row = product_queue.pop()
            if row.product_id in self.products:
                continue
            self.products[row.product_id] = row
            self.product_ids_by_ndc[row.ndc].append(row.product_id)
            visit_ndc(row.ndc)
            product_queue += index.rows_by_kit.get(row.product_id, ())
            if row.kit_id:
                product_queue.append(index.rows_by_id[row.kit_id])
            for source_ndc in parse_source(row.source_ndc):
                self.repackagers_by_ndc[source_ndc].append(row)
                visit_ndc(source_ndc)

    def get_outermost_kit_id(self, product_id: str) -> str:
        """Return the id of the outermost kit that contains `product_id`, or `product_id` itself."""
        while kit_id := self.products[product_id].kit_id:
            product_id = kit_id
        return product_id

    def propagate_findings(self, findings: dict[str, Finding]) -> None:
        """Update `findings` in place with the highest-priority finding propagated to each product."""
        product_queue = deque(sorted(findings))
        status_by_ndc: dict[str, Status] = {}
        while product_queue:
            product = self.products[product_queue.popleft()]
            for product_id, finding in self._derive_findings(
                product, findings[product.product_id], status_by_ndc
            ):
                if product_id not in findings or finding.status < findings[product_id].status:
                    findings[product_id] = finding
                    product_queue.append(product_id)

    def _derive_findings(
        self, product: ProductAttributes, finding: Finding, status_by_ndc: dict[str, Status]
    ) -> Iterator[tuple[str, Finding]]:
        """Yield the findings that `finding` implies. `status_by_ndc` records the propagated statuses."""
        status, evidence = finding
        if product.kit_id:
            yield product.kit_id, Finding(status, f"Its part {product.name}: {evidence}")
        if not product.ndc or status >= status_by_ndc.get(product.ndc, Status.not_listed):
            return
        status_by_ndc[product.ndc] = status
        for product_id in self.product_ids_by_ndc[product.ndc]:
            if product_id != product.product_id:
                yield product_id, Finding(status, f"The same NDC in label {product.set_id}: {evidence}")
        # A source's incomplete list does not invalidate a repackager's list.
        for repackager in self.repackagers_by_ndc.get(product.ndc, ()) if status < Status.unknown else ():
            source = f"Its source, {repackager.source_ndc} in label {product.set_id}"
            yield repackager.product_id, Finding(max(status, Status.mentioned), f"{source}: {evidence}")
