"""Write tables, text triples or a dataset as the two CSV files that `neo4j-admin database import` reads."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyoxigraph import NamedNode

from pipeline.export.destinations import replace_export_directory
from pipeline.export.graph_elements import GraphEdge, GraphElements, GraphNode, GraphTraversal
from pipeline.export.results import ExportResult
from pipeline.export.sources import ExportSource

# A property without a type is a string, so a code keeps its leading zeros.
NODE_PROPERTIES = ["code", "version:int", "date:date", "url", "stands_for:string[]"]
EDGE_PROPERTIES = [
    *("split", "role", "mining_score:double", "source", "evidence", "section_code", "position:int"),
    *("frequency:double", "placebo_frequency:double", "mechanism", "management"),
]
IMPORT_NOTE = (
    "To load it, stop Neo4j and run in that directory: neo4j-admin database import full neo4j "
    "--nodes=nodes.csv --relationships=relationships.csv --multiline-fields=true"
)


def write_neo4j(source: ExportSource, output_directory: Path) -> ExportResult:
    node_ids, relationship_count = set(), 0
    with (
        replace_export_directory(output_directory, source, "neo4j") as directory,
        (directory / "nodes.csv").open("w", encoding="utf-8", newline="") as node_file,
        (directory / "relationships.csv").open("w", encoding="utf-8", newline="") as relationship_file,
    ):
        node_writer, relationship_writer = (
            csv.writer(file, lineterminator="\n") for file in (node_file, relationship_file)
        )
        node_writer.writerow(["id:ID", ":LABEL", "name", *NODE_PROPERTIES])
        relationship_writer.writerow([":START_ID", ":TYPE", ":END_ID", *EDGE_PROPERTIES])
        for element in _convert_literals(GraphTraversal(source)):
            if isinstance(element, GraphEdge):
                relationship_type = "mined_" * element.is_mined + element.relation
                cells = [element.start.value, relationship_type, _format_value(element.end)]
                relationship_writer.writerow(
                    [*cells, *_format_properties(element.properties, EDGE_PROPERTIES)]
                )
                relationship_count += 1
            elif element.iri.value not in node_ids:
                node_ids.add(element.iri.value)
                cells = [element.iri.value, element.kind + ";Invented" * source.invented, element.name]
                node_writer.writerow([*cells, *_format_properties(element.properties, NODE_PROPERTIES)])
    counts = {"nodes": len(node_ids), "relationships": relationship_count}
    return ExportResult(output_directory, counts, source.invented, [IMPORT_NOTE, *source.notices])


def _convert_literals(traversal: GraphTraversal) -> GraphElements:
    """Yield the elements of `traversal`, with a node for each literal, since a relation can have several."""
    for element in traversal:
        if isinstance(element, GraphEdge) and isinstance(element.end, str):
            iri = traversal.get_iri("value", f"{element.relation}:{element.end}")
            yield GraphNode(iri, "Value", element.end)
            yield element._replace(end=iri)
        else:
            yield element


def _format_properties(properties: Mapping[str, Any], headers: list[str]) -> Iterator[Any]:
    return (_format_value(properties.get(header.partition(":")[0])) for header in headers)


def _format_value(value: Any) -> Any:
    if isinstance(value, list):  # an IRI is percent-encoded, so it has no semicolon
        return ";".join(map(_format_value, value))
    return value.value if isinstance(value, NamedNode) else value
