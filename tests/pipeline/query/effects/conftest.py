import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from extract.mining.concepts import CONCEPT_COLUMNS, load_concept_resolver
from extract.mining.triples import TEXT_TRIPLES_SCHEMA
from pipeline.storage.parquet_metadata import TEXT_TRIPLES_FORMAT, TEXT_TRIPLES_KIND, encode_metadata
from pipeline.storage.text_triples import ADDED_COLUMN_TYPES, open_text_triples

DEFAULT_VALUES = {"head": "Testol", "relation": "side_effects", "score": 0.9, "boxed_warning": False}


@pytest.fixture(scope="session")
def write_text_triples(tmp_path_factory):
    """Return a function that writes and opens text triples. A row needs only `set_id` and `tail`."""

    def write_rows(rows, format_version=TEXT_TRIPLES_FORMAT):
        resolver = load_concept_resolver(())
        concepts = [
            dict(zip(CONCEPT_COLUMNS, resolver.resolve_concept(row["tail"]), strict=True)) for row in rows
        ]
        table = pa.Table.from_pylist(
            [
                DEFAULT_VALUES | {"evidence": row["tail"]} | concept | row
                for row, concept in zip(rows, concepts, strict=True)
            ],
            TEXT_TRIPLES_SCHEMA,
        )
        metadata = encode_metadata(
            {"kind": TEXT_TRIPLES_KIND, "format": format_version, "invented": False}, {}
        )
        path = tmp_path_factory.mktemp("mined") / "text-triples.parquet"
        table = table.drop_columns(list(ADDED_COLUMN_TYPES) if format_version == 1 else [])
        pq.write_table(table.replace_schema_metadata(metadata), path)
        return open_text_triples(path)

    return write_rows
