import json
import resource
import subprocess
import sys
from importlib.metadata import version
from zipfile import ZipFile

import pandas as pd
import pytest
from click.testing import CliRunner

from pipeline.cli.main import cli
from pipeline.errors import InputError
from pipeline.stages.export import export
from pipeline.storage.manifests import INVENTED_NOTICE, read_output_digest

# The source, the format, the output, and one file of the output.
EXPORT_CASES = [
    ("tables", "csv", "out", "out/products.csv"),
    ("datasets/prfreq", "tsv", "out", "out/train.tsv"),
    ("tables", "rdf", "out.ttl", "out.ttl"),
    ("tables", "xlsx", "out.xlsx", "out.xlsx"),
]
EMBEDDINGS_EXPORT = ("runs/prfreq-transe", "embeddings", "out.parquet", "out.parquet")
EXPORT_PARAMETERS = ("source", "format", "output_name", "file_name")


@pytest.mark.parametrize(EXPORT_PARAMETERS, [*EXPORT_CASES, EMBEDDINGS_EXPORT])
def test_export_replaces_only_previous_export(
    data_directory, tmp_path, source, format, output_name, file_name
):
    for _ in range(2):
        export(data_directory / source, format, tmp_path / "repeated" / output_name)
    (tmp_path / file_name).parent.mkdir(exist_ok=True)
    (tmp_path / file_name).write_text("user data")
    with pytest.raises(InputError, match="did not write"):
        export(data_directory / source, format, tmp_path / output_name)
    assert (tmp_path / file_name).read_text() == "user data"


@pytest.mark.parametrize(EXPORT_PARAMETERS, [*EXPORT_CASES, EMBEDDINGS_EXPORT])
@pytest.mark.parametrize("offset", [10, -1])
def test_edited_export_is_not_replaced(
    data_directory, tmp_path, source, format, output_name, file_name, offset
):
    export(data_directory / source, format, tmp_path / output_name)
    content = bytearray((tmp_path / file_name).read_bytes())
    content[offset] ^= 1
    (tmp_path / file_name).write_bytes(content)
    with pytest.raises(InputError, match="edited"):
        export(data_directory / source, format, tmp_path / output_name)
    assert (tmp_path / file_name).read_bytes() == content


@pytest.mark.parametrize(EXPORT_PARAMETERS, EXPORT_CASES)
def test_export_records_its_input_and_version(
    sample_directory, tmp_path, source, format, output_name, file_name
):
    path = export(sample_directory / source, format, tmp_path / output_name).output_path
    if format == "xlsx":
        with ZipFile(path) as archive:
            text = b"".join(map(archive.read, archive.namelist())).decode()
    else:
        text = (path / "export.json" if path.is_dir() else path).read_text()
    assert read_output_digest(sample_directory / source, "dataset" if format == "tsv" else "tables") in text
    assert version("dailymed-kg") in text
    assert "invented" in text


def test_invented_data_is_flagged(sample_directory, tmp_path):
    assert str(export(sample_directory / "tables", "csv", tmp_path / "csv")).count(INVENTED_NOTICE) == 1
    assert pd.read_csv(tmp_path / "csv/products.csv")["invented"].all()
    export(sample_directory / "datasets/prfreq", "tsv", tmp_path / "tsv")
    assert INVENTED_NOTICE in (tmp_path / "tsv/INVENTED.txt").read_text()
    assert json.loads((tmp_path / "tsv/export.json").read_text())["invented"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("prfreq-precedent --format embeddings", "precedent"),
        ("data/tables --format tsv", "Use --format csv or xlsx or rdf or neo4j"),
        ("prfreq --format embeddings", "contains a dataset"),
        ("prfrq --format tsv", 'Did you mean "prfreq"'),
        ("prfreq --format tsv --raw", "--raw applies only to csv"),
        ("data/nothing --format csv", "data/nothing does not exist"),
        ("data/metrics --format csv", "data/metrics is not tables"),
        ("data/tables/tables.json --format csv", "is not tables"),
        ("data/tables --format rdf --out graph.gz", "names no RDF syntax"),
        ("data/tables --format xlsx --out all.csv", "does not end in .xlsx"),
        ("data/tables --format csv --out all.csv", "csv writes a directory"),
        ("data/tables --format csv --out data/tables/csv", "is inside the input"),
        ("data/tables --format csv --out s3://bucket/csv", "is a URL"),
    ],
)
def test_invalid_input_produces_one_line_error(data_directory, monkeypatch, arguments, message):
    monkeypatch.chdir(data_directory.parent)
    result = CliRunner().invoke(cli, ["export", *arguments.split()])
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


@pytest.mark.parametrize("format", ["csv", "rdf"])
@pytest.mark.parametrize(
    "corrupt_bytes",
    [lambda content: content[:100], lambda content: content[:4] + bytes(200) + content[204:]],
    ids=["truncated", "zeroed"],
)
def test_corrupt_table_error_includes_path_and_writes_no_output(data_copy, tmp_path, format, corrupt_bytes):
    part_path = data_copy / "tables/triples.parquet/part-00000.parquet"
    part_path.write_bytes(corrupt_bytes(part_path.read_bytes()))
    with pytest.raises(InputError, match=r"part-00000\.parquet is damaged"):
        export(data_copy / "tables", format, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.slow
@pytest.mark.parametrize(EXPORT_PARAMETERS, EXPORT_CASES)
def test_write_error_includes_output_path(data_directory, tmp_path, source, format, output_name, file_name):
    command = [sys.executable, "-B", "-c", "from pipeline.cli.main import main; main()"]
    result = subprocess.run(
        [*command, "export", data_directory / source, "--format", format, "--out", tmp_path / output_name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert result.stderr == f"Error: {tmp_path / output_name}: File too large.\n"
    assert not any(tmp_path.iterdir())


def test_dataset_name_is_resolved_and_output_defaults_to_exports(data_copy, monkeypatch):
    monkeypatch.chdir(data_copy.parent)
    for options in ("tsv", "xlsx", "csv", "csv --raw"):
        assert CliRunner().invoke(cli, ["export", "prfreq", "--format", *options.split()]).exit_code == 0
    output_names = {path.name for path in (data_copy / "exports").iterdir()}
    assert output_names == {"prfreq-tsv", "prfreq-xlsx.xlsx", "prfreq-csv", "prfreq-csv-raw"}
