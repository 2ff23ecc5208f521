import csv
import gzip
import hashlib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pipeline.cli.fetch import run_fetch_graph
from pipeline.errors import InputError
from pipeline.fetch.graphs import GRAPH_REGISTRY, find_graph
from pipeline.stages.fetch import fetch_drugs, fetch_graph, fetch_releases
from pipeline.stages.importing import import_graph
from tests.pipeline.fetch.mock_server import list_partial_sizes, read_downloads

SPLIT_CONTENTS = {"train": b"a\tr\tb\nb\tr\tc\n", "valid": b"a\tr\tc\n", "test": b"c\tr\tb\n"}
OUTPUT_DIRECTORY = Path("data/downloads/graphs/toy")


@pytest.fixture(autouse=True)
def publish_toy_graph(monkeypatch, server, other_server):
    source = {
        split: [split, len(content), hashlib.sha256(content).hexdigest()]
        for split, content in SPLIT_CONTENTS.items()
    }
    monkeypatch.setitem(
        GRAPH_REGISTRY, "toy", source | {"url": f"{other_server.url}/owner/data", "bipartite": True}
    )
    server.pages |= {f"/owner/data/{split}": content for split, content in SPLIT_CONTENTS.items()}


def test_fetched_graph_can_be_imported(server, other_server):
    output_directory = fetch_graph("toy", base_url=server.url).out
    assert output_directory == OUTPUT_DIRECTORY
    assert import_graph(output_directory, Path("dataset")).dataset.compute_counts()["triples"] == 4
    assert not other_server.requests


def test_output_ends_with_import_command(run_fetch):
    result = run_fetch("graph", "TOY", "--out", "my graph")
    assert "3 files, about 24 bytes" in result.stderr
    assert result.stderr.endswith("Next: pipeline import 'my graph' --bipartite\n")
    assert result.stdout == ""


def test_second_fetch_requests_only_missing_or_corrupted_files(run_fetch, server):
    run_fetch("graph", "toy")
    server.requests.clear()
    assert "had 3 already" in run_fetch("graph", "toy").stderr
    assert not server.requests
    (OUTPUT_DIRECTORY / "train.txt").write_bytes(b"damaged")
    (OUTPUT_DIRECTORY / "test.txt").unlink()
    run_fetch("graph", "toy")
    assert len(server.requests) == 2
    assert read_downloads(OUTPUT_DIRECTORY) == {
        f"{split}.txt": content for split, content in SPLIT_CONTENTS.items()
    }


def test_checksum_mismatch_prints_one_line_and_writes_no_file(run_fetch, server):
    server.pages["/owner/data/valid"] = b"other"
    result = run_fetch("graph", "toy")
    assert result.exit_code == 1
    _, error = result.stderr.splitlines()
    assert error.startswith(f"Error: {server.url}/owner/data/valid has the wrong SHA256 checksum")
    assert set(read_downloads(OUTPUT_DIRECTORY)) == {"train.txt", "test.txt"}
    assert not list_partial_sizes(OUTPUT_DIRECTORY)


def test_unknown_graph_error_includes_suggestion(run_fetch):
    result = run_fetch("graph", "fb15k237")
    assert result.exit_code == 1
    assert 'Did you mean "fb15k-237"' in result.stderr


def test_help_lists_all_graphs():
    assert all(name in run_fetch_graph.help for name in GRAPH_REGISTRY.keys() - {"toy"})


def test_urls_and_checksums_match_published_sources(shared_directory):
    with (shared_directory / "graphs/sources.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            graph = find_graph(row["dataset"])
            actual_sources = {
                download.name: (download.url, download.verifier.digest) for download in graph.downloads
            }
            assert actual_sources[f"{row['split']}.txt"] == (row["url"], row["sha256"])
            assert graph.bipartite == graph.name.startswith("paper")


def test_real_graph_passes_its_checksums(shared_directory, server, run_fetch):
    for download in find_graph("wn11").downloads:
        content = gzip.decompress((shared_directory / f"graphs/wn11/{download.name}.gz").read_bytes())
        server.pages[urlsplit(download.url).path] = content
    assert run_fetch("graph", "wn11").stderr.endswith("Next: pipeline import data/downloads/graphs/wn11\n")


def test_missing_split_is_error(run_fetch, server):
    del server.pages["/owner/data/valid"]
    result = run_fetch("graph", "toy")
    assert result.exit_code == 1 and "valid returned 404" in result.stderr


@pytest.mark.parametrize(
    ("function", "argument"), [(fetch_graph, "toy"), (fetch_drugs, ["alpha"]), (fetch_releases, ["otc"])]
)
def test_url_as_output_path_is_rejected(server, function, argument):
    with pytest.raises(InputError, match="is a URL"):
        function(argument, out=Path("s3://bucket/downloads"), base_url=server.url)
    assert not server.requests and not list(Path().iterdir())
