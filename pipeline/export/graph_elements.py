"""Convert tables, links, text triples and datasets to nodes and edges, which RDF and Neo4j both export."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import batched, groupby
from typing import Any, NamedTuple
from urllib.parse import quote

from pyoxigraph import NamedNode

from models.core.names import normalize_name
from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS
from pipeline.datasets.class_triples import CLASS_RELATION
from pipeline.execution.progress import track_progress
from pipeline.export.sources import BATCH_ROW_COUNT, ExportSource
from pipeline.query.effects.drug_effects import DRUG_EFFECTS_TABLE
from pipeline.query.find.products import LABEL_URL_PREFIX
from pipeline.storage.parquet_metadata import TEXT_TRIPLES_KIND

BASE_IRI = "urn:dailymed-kg:"
NAMESPACE_PREFIXES = {
    "kg": BASE_IRI + "term:",
    "mined": BASE_IRI + "mined:",
    "unii": "http://identifiers.org/unii/",
    "ncit": "http://purl.obolibrary.org/obo/NCIT_",
    "rxnorm": "http://purl.bioontology.org/ontology/RXNORM/",
    "ndfrt": "http://purl.bioontology.org/ontology/NDFRT/",
    "hp": "http://purl.obolibrary.org/obo/HP_",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
# The group of each pattern is the local name in its namespace.
CODE_PATTERNS = {
    "ncit": re.compile(r"(C\d{1,8})"),
    "unii": re.compile(r"(?:UNII:)?([0-9A-Z]{10})"),
    "hp": re.compile(r"HP:(\d{7})"),
    "ndfrt": re.compile(r"(?:NDFRT:)?(N\d{10})"),
}
# The tail of any other relation is a resource, even if it has no code in the label.
LITERAL_RELATIONS = {
    *("generic_name", "ndc", "source_ndc", "application_number", "marketing_status"),
    *("size", "score", "imprint", "coating", "symbol"),
}
INTERACTION_COLUMNS = ("mechanism", "management")
EVIDENCE_COLUMNS = (
    "evidence",
    "section_code",
    "position",
    "frequency",
    "placebo_frequency",
    *INTERACTION_COLUMNS,
)
INPUT_TABLES = {
    "tables": ("labels", "products", "triples", "label_rxcuis", "product_classes", DRUG_EFFECTS_TABLE),
    TEXT_TRIPLES_KIND: (TEXT_TRIPLES_KIND, DRUG_EFFECTS_TABLE),
    "dataset": ("entities", "mined", *SPLIT_NAMES, "given"),
}


class GraphNode(NamedTuple):
    """A node with one of its names. It is repeated for each other name."""

    iri: NamedNode
    kind: str
    name: str | None
    properties: Mapping[str, Any] = {}


class GraphEdge(NamedTuple):
    """An edge to a node, or to a literal `end`. `is_mined` marks an edge that was extracted from text."""

    start: NamedNode
    relation: str
    end: NamedNode | str
    properties: Mapping[str, Any] = {}
    is_mined: bool = False


type GraphElements = Iterator[GraphNode | GraphEdge]


@cache
def build_term(prefix: str, name: str) -> NamedNode:
    return NamedNode(NAMESPACE_PREFIXES[prefix] + quote(name, safe=""))


class GraphTraversal:
    """Iterates over the nodes and edges of `source`, with a progress bar."""

    def __init__(self, source: ExportSource) -> None:
        self.source = source
        # A separate namespace identifies invented resources in a store that also has real data.
        self.base_iri = BASE_IRI + "invented:" * source.invented
        self.get_iri = lru_cache(maxsize=1 << 16)(self.build_iri)
        self._resolve_iri = lru_cache(maxsize=1 << 16)(self._build_resource_iri)
        self._named_nodes: set[tuple[NamedNode, str | None]] = set()

    def __iter__(self) -> GraphElements:
        tables = [table for table in INPUT_TABLES[self.source.kind] if table in self.source.tables]
        with track_progress("Exporting", sum(map(self.source.count_rows, tables))) as self._advance_progress:
            if self.source.kind == "dataset":
                yield from self._describe_dataset()
            else:
                yield from self._describe_labels()
                yield from self._describe_products()
                yield from self._describe_attributes()
                yield from self._describe_links()
                yield from self._describe_text_triples()
                yield from self._describe_drug_effects()

    def build_iri(self, kind: str, name: str) -> NamedNode:
        return NamedNode(f"{self.base_iri}{kind}:{quote(name, safe=':')}")

    def _describe_labels(self) -> GraphElements:
        for set_id, title, version, date in self._read_rows("labels", "set_id", "title", "version", "date"):
            yield from self._describe_label(set_id, title, version=version, date=date)

    def _describe_label(self, set_id: str, title: str | None = None, **properties: Any) -> GraphElements:
        url = None if self.source.invented else NamedNode(LABEL_URL_PREFIX + quote(set_id, safe=""))
        label = self.get_iri("label", set_id)
        return self._describe_node(label, "Label", title, code=set_id, url=url, **properties)

    def _describe_products(self) -> GraphElements:
        columns = ("product_id", "set_id", "kit_id", "name")
        for product_id, set_id, kit_id, name in self._read_rows("products", *columns):
            product = self.get_iri("product", product_id)
            yield GraphNode(product, "Product", name, {"code": product_id})
            yield GraphEdge(product, "in_label", self.get_iri("label", set_id))
            if kit_id:
                yield GraphEdge(self.get_iri("product", kit_id), "has_part", product)

    def _describe_attributes(self) -> GraphElements:
        columns = ("product_id", "relation", "tail", "tail_code", "role")
        for product_id, relation, tail, code, role in self._read_rows("triples", *columns):
            product = self.get_iri("product", product_id)
            if relation in LITERAL_RELATIONS:
                yield GraphEdge(product, relation, tail)
            elif relation != "has_part":  # the tail is only a name; `products` identifies the part
                resource = self._resolve_iri(code, tail)
                yield from self._describe_node(resource, "Concept", tail, code=code)
                yield GraphEdge(product, relation, resource, {"role": role})

    def _describe_links(self) -> GraphElements:
        for set_id, rxcui, name in self._read_rows("label_rxcuis", "set_id", "rxcui", "rxnorm_name"):
            concept = build_term("rxnorm", rxcui)
            yield from self._describe_node(concept, "Concept", name, code=rxcui)
            yield GraphEdge(self.get_iri("label", set_id), "rxnorm_concept", concept)
        columns = ("product_id", "class_id", "class_name", "class_type")
        for product_id, class_id, name, class_type in self._read_rows("product_classes", *columns):
            if class_type == "EPC":
                drug_class = self._resolve_iri(class_id, name)
                yield from self._describe_node(drug_class, "Concept", name, code=class_id)
                yield GraphEdge(self.get_iri("product", product_id), CLASS_RELATION, drug_class)

    def _describe_text_triples(self) -> GraphElements:
        columns = ("head", "set_id", "relation", "concept", "concept_id", "score", *EVIDENCE_COLUMNS)
        for name, set_id, *effect in self._read_rows(TEXT_TRIPLES_KIND, *columns):
            yield from self._describe_label(set_id)
            yield from self._describe_node(head := self.get_iri("head", name), "Head", name)
            yield from self._describe_effect(head, set_id, effect, EVIDENCE_COLUMNS)

    def _describe_drug_effects(self) -> GraphElements:
        columns = ("drug", "moieties", "route", "set_id", "relation", "concept", "concept_id", "score")
        rows = self._read_rows(DRUG_EFFECTS_TABLE, *columns, *INTERACTION_COLUMNS)
        for (name, moieties, route), effects in groupby(rows, key=lambda row: row[:3]):
            drug = self.build_iri("drug", ":".join([*moieties, route or ""]))
            yield GraphNode(drug, "Drug", name)
            for moiety in moieties:
                # An active without a UNII is listed by its name.
                unii = None if moiety.lower() in name else moiety
                substance = self._resolve_iri(unii, moiety)
                yield from self._describe_node(substance, "Concept", None if unii else moiety, code=unii)
                yield GraphEdge(drug, "active_moiety", substance)
            if route:
                yield GraphEdge(drug, "route", route)
            for _, _, _, set_id, *effect in effects:
                yield from self._describe_effect(drug, set_id, effect, INTERACTION_COLUMNS)

    def _describe_effect(
        self, subject: NamedNode, set_id: str, effect: list[Any], detail_names: tuple[str, ...]
    ) -> GraphElements:
        """Yield a mined edge of `subject` from the label `set_id`. `effect` ends with `detail_names`."""
        relation, concept, concept_id, score, *details = effect
        condition = self._resolve_iri(concept_id, concept)
        yield from self._describe_node(condition, "Concept", concept, code=concept_id)
        properties = {"mining_score": score, "source": self.get_iri("label", set_id)}
        yield GraphEdge(
            subject, relation, condition, properties | dict(zip(detail_names, details, strict=True)), True
        )

    def _describe_dataset(self) -> GraphElements:
        iris: dict[str, dict[str, NamedNode]] = {"head": {}, "tail": {}, "both": {}}
        for side, name, code, product_ids in self._read_rows("entities", "side", "name", "code", "products"):
            kind = "entity" if side == "both" else side
            iris[side][name] = self._resolve_iri(code, name) if code else self.build_iri(kind, name)
            products = [self.build_iri("product", product_id) for product_id in product_ids]
            yield GraphNode(iris[side][name], kind.title(), name, {"code": code, "stands_for": products})
        heads, tails = iris["both"] or iris["head"], iris["both"] or iris["tail"]
        mined_triples = set()
        for head, relation, tail, score in self._read_rows("mined", *TRIPLE_COLUMNS, "score"):
            mined_triples.add((head, relation, tail))
            yield GraphEdge(
                heads[head], relation, tails[tail], {"mining_score": score, "split": "train"}, True
            )
        for table in (*SPLIT_NAMES, "given"):
            for head, relation, tail in self._read_rows(table, *TRIPLE_COLUMNS):
                if (head, relation, tail) not in mined_triples:
                    yield GraphEdge(heads[head], relation, tails[tail], {"split": table})

    def _describe_node(self, iri: NamedNode, kind: str, name: str | None, **properties: Any) -> GraphElements:
        """Yield the node `iri`, unless it was yielded before with this `name`."""
        if (iri, name) not in self._named_nodes:
            self._named_nodes.add((iri, name))
            yield GraphNode(iri, kind, name, properties)

    def _build_resource_iri(self, code: str | None, name: str) -> NamedNode:
        """Return the IRI that `code` identifies or, without a code, that of the normalised `name`."""
        if not code:
            return self.build_iri("name", normalize_name(name))
        code = code.strip().upper()
        for prefix, pattern in CODE_PATTERNS.items():
            if match := pattern.fullmatch(code):
                return build_term(prefix, match[1])
        return self.build_iri("code", code)

    def _read_rows(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        for rows in batched(self.source.read_rows(table, *columns), BATCH_ROW_COUNT, strict=False):
            yield from rows
            self._advance_progress(len(rows))
