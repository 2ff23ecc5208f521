import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from extract.mining.triples import TEXT_TRIPLES_SCHEMA
from pipeline.errors import InputError
from pipeline.storage.parquet_metadata import METADATA_KEY
from pipeline.storage.text_triples import open_text_triples

FORMATS_DIRECTORY = Path(__file__).parents[2] / "formats"
FORMAT_1_PATH = FORMATS_DIRECTORY / "1/text-triples.parquet"


def test_format_1_has_all_rows_with_newest_columns_at_any_path(tmp_path):
    (tmp_path / "key=value").mkdir()
    path = Path(shutil.copy(FORMAT_1_PATH, tmp_path / "key=value" / "it's [1]*.parquet"))
    with open_text_triples(path, FORMATS_DIRECTORY / "1/tables").open_connection() as connection:
        table = connection.sql("FROM text_triples").to_arrow_table()
    assert table.schema.equals(TEXT_TRIPLES_SCHEMA)
    assert table["concept_id"].null_count == len(table) == pq.read_metadata(FORMAT_1_PATH).num_rows


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ("{}", "is not text triples"),
        ("[", "is not text triples"),
        ('{"kind": "text-triples", "format": 99}', "from a newer"),
        ('{"kind": "text-triples", "inputs": {"tables": "abc"}}', "mined from other tables"),
        ('{"kind": "text-triples", "invented": false}', "mined from other tables"),
    ],
)
def test_file_with_wrong_metadata_is_refused(tmp_path, metadata, message):
    table = pq.read_table(FORMAT_1_PATH).replace_schema_metadata({METADATA_KEY: metadata})
    pq.write_table(table, tmp_path / "text.parquet")
    with pytest.raises(InputError, match=message):
        open_text_triples(tmp_path / "text.parquet", FORMATS_DIRECTORY / "1/tables")


def test_missing_or_truncated_file_names_the_command(tmp_path):
    path = tmp_path / "text.parquet"
    with pytest.raises(InputError, match=r"does not exist.*`pipeline mine`"):
        open_text_triples(path)
    path.write_bytes(FORMAT_1_PATH.read_bytes()[:500])
    with pytest.raises(InputError, match=r"cannot be read.*`pipeline mine`"):
        open_text_triples(path)
