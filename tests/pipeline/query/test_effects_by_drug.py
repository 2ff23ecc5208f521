import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from extract.mining.triples import TEXT_TRIPLES_SCHEMA
from pipeline.errors import InputError
from pipeline.query.effects_by_drug import list_drug_effects
from pipeline.storage.parquet_metadata import TEXT_TRIPLES_FORMAT, TEXT_TRIPLES_KIND, encode_metadata
from tests.pipeline.query.formulation_labels import build_formulation, write_formulation_tables

# The index of a label, a concept, its frequency and the placebo's.
TRIPLES = [
    (0, "nausea", 0.3, None),
    (1, "nausea", 0.1, 0.04),
    (2, "nausea", 0.9, 0.5),
    (2, "vomiting", None, None),
    (3, "rash", None, None),
]


@pytest.fixture(scope="module")
def list_effects(tmp_path_factory):
    tablet, cream = build_formulation(["TESTOL"], []), build_formulation(["TESTOL"], [], "CREAM", "TOPICAL")
    products = [("Acme", tablet), ("Bravo", tablet), ("Vet", tablet), ("Acme", cream)]
    directory = write_formulation_tables(tmp_path_factory.mktemp("effects"), products)
    rows = [
        {"set_id": f"set-{index}", "head": f"Product {index}", "relation": "side_effects", "score": 0.9}
        | {"concept": concept, "frequency": frequency, "placebo_frequency": placebo_frequency}
        for index, concept, frequency, placebo_frequency in TRIPLES
    ]
    metadata = encode_metadata(
        {"kind": TEXT_TRIPLES_KIND, "format": TEXT_TRIPLES_FORMAT, "invented": False}, {}
    )
    table, path = pa.Table.from_pylist(rows, TEXT_TRIPLES_SCHEMA), directory / "text-triples.parquet"
    pq.write_table(table.replace_schema_metadata(metadata), path)
    return lambda *arguments: (
        list_drug_effects(directory / "tables", *arguments, links=directory / "links", text_triples=path).rows
    )


def test_rate_is_from_a_human_label_with_a_placebo_rate(list_effects):
    columns = ("concept", "label_count", "frequency", "placebo_frequency", "evidence_set_id", "label_type")
    assert [tuple(map(row.get, columns)) for row in list_effects("testol")] == [
        ("nausea", 3, 0.1, 0.04, "set-1", "human"),
        ("vomiting", 1, None, None, "set-2", "animal"),
    ]


def test_route_or_ndc_selects_the_labels_of_that_route(list_effects):
    assert list_effects("testol", "topical") == list_effects("10003-001")
    assert [row["concept"] for row in list_effects("10003-001")] == ["rash"]
    with pytest.raises(InputError, match="Its routes: oral, topical"):
        list_effects("testol", "nasal")
