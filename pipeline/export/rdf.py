"""Write tables, text triples or a dataset as one RDF file, in the syntax that its extension specifies."""

from collections.abc import Iterator, Mapping
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import Any

from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, serialize

from pipeline.errors import InputError
from pipeline.export.destinations import DIGEST_PLACEHOLDER, replace_export_file
from pipeline.export.graph_elements import (
    NAMESPACE_PREFIXES,
    GraphEdge,
    GraphNode,
    GraphTraversal,
    build_term,
)
from pipeline.export.results import ExportResult
from pipeline.export.sources import ExportSource
from pipeline.storage.manifests import build_provenance

RDF_TYPE, RDFS_LABEL = build_term("rdf", "type"), build_term("rdfs", "label")
TYPED_NODE_KINDS = {"Label", "Product", "Drug"}
ROLE_RELATIONS = {"active": "active_ingredient", "inactive": "inactive_ingredient"}
# The IRI of a node has its code, and RDF does not distinguish splits.
OMITTED_PROPERTIES = {"code", "split"}


def write_rdf(source: ExportSource, output_path: Path) -> ExportResult:
    extension = output_path.suffix[1:]
    syntax = RdfFormat.from_extension(extension) if extension else RdfFormat.N_TRIPLES
    if syntax is None:
        raise InputError(f"{output_path} names no RDF syntax. Use the extension .nt, .ttl, .rdf or .jsonld.")
    statement_count = 0

    def count_statements() -> Iterator[Triple]:
        nonlocal statement_count
        for statement in _generate_statements(GraphTraversal(source)):
            statement_count += 1
            yield statement

    # Given a path, pyoxigraph raises an OSError without errno.
    with replace_export_file(output_path) as staged_path, staged_path.open("wb") as file:
        serialize(count_statements(), file, syntax, prefixes=NAMESPACE_PREFIXES)
    return ExportResult(
        output_path, {f"statements in {syntax.name}": statement_count}, source.invented, source.notices
    )


def _generate_statements(traversal: GraphTraversal) -> Iterator[Triple]:
    graph, provenance = (
        NamedNode(traversal.base_iri + "graph"),
        build_provenance(traversal.source.input_digests),
    )
    properties = {"file_digest": DIGEST_PLACEHOLDER, "package_version": provenance["package_version"]}
    yield from _convert_properties(
        graph, properties | {f"{name}_digest": digest for name, digest in provenance["inputs"].items()}
    )
    for comment in ["Written by pipeline export, of dailymed-kg", *traversal.source.notices]:
        yield Triple(graph, build_term("rdfs", "comment"), Literal(comment))
    for element in traversal:
        yield from (
            _convert_node(element) if isinstance(element, GraphNode) else _convert_edge(element, traversal)
        )


def _convert_node(node: GraphNode) -> Iterator[Triple]:
    if node.kind in TYPED_NODE_KINDS:
        yield Triple(node.iri, RDF_TYPE, build_term("kg", node.kind))
    if node.name:
        yield Triple(node.iri, RDFS_LABEL, Literal(node.name))
    yield from _convert_properties(node.iri, node.properties)


def _convert_edge(edge: GraphEdge, traversal: GraphTraversal) -> Iterator[Triple]:
    """Yield the statement of `edge`. Attach mined properties by reification, which every syntax has."""
    end = Literal(edge.end) if isinstance(edge.end, str) else edge.end
    yield (
        statement := Triple(edge.start, build_term("mined" if edge.is_mined else "kg", edge.relation), end)
    )
    if role_relation := ROLE_RELATIONS.get(edge.properties.get("role", "")):
        yield Triple(edge.start, build_term("kg", role_relation), end)
    if edge.properties.get("mining_score") is not None:
        key = "\t".join(map(str, [statement, *edge.properties.values()]))
        node = traversal.build_iri("statement", sha256(key.encode()).hexdigest()[:32])
        yield Triple(node, RDF_TYPE, build_term("rdf", "Statement"))
        for component in ("subject", "predicate", "object"):
            yield Triple(node, build_term("rdf", component), getattr(statement, component))
        yield from _convert_properties(node, edge.properties)


def _convert_properties(subject: NamedNode, properties: Mapping[str, Any]) -> Iterator[Triple]:
    for name, values in properties.items():
        if values is None or name in OMITTED_PROPERTIES:
            continue
        predicate = build_term("rdfs", "seeAlso") if name == "url" else build_term("kg", name)
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, date):
                yield Triple(subject, predicate, Literal(str(value), datatype=build_term("xsd", "date")))
            else:
                yield Triple(subject, predicate, value if isinstance(value, NamedNode) else Literal(value))
