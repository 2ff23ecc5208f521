from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"


def pytest_collection_modifyitems(items):
    """Start the longest test file first, so that the parallel workers finish together."""
    items.sort(key=lambda item: item.path.name != "test_dvc.py")


@pytest.fixture(scope="session")
def shared_directory():
    """Return the directory of real labels and benchmark graphs, which is not part of the repository."""
    if not (SHARED_DIRECTORY / "data").is_dir():
        pytest.skip("needs the real labels and graphs in ../shared/data")
    return SHARED_DIRECTORY / "data"


@pytest.fixture(scope="session")
def real_tables(shared_directory, tmp_path_factory, worker_id):
    """Return the directory of the real labels' tables. Tests only read it."""
    from pipeline.stages.extract import extract_labels

    # The parent of a parallel worker's directory is common to the workers of one run.
    base_directory = tmp_path_factory.getbasetemp()
    output_directory = (base_directory if worker_id == "master" else base_directory.parent) / "real-tables"
    with FileLock(output_directory.with_suffix(".lock")):
        if not output_directory.exists():
            extract_labels([shared_directory / "labels"], output_directory)
    return output_directory


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """Return a directory with the sample's `labels`, `tables` and `datasets`. Tests only read it."""
    from pipeline.stages.extract import extract_labels
    from pipeline.stages.filter import filter_triples
    from pipeline.stages.sample import write_sample

    directory = tmp_path_factory.mktemp("sample")
    write_sample(directory / "labels")
    extract_labels([directory / "labels"], directory / "tables", workers=1)
    filter_triples(directory / "tables", directory / "datasets")
    return directory


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run `pipeline` in an empty directory, and assert its exit status and that an error is one line."""
    from click.testing import CliRunner

    from pipeline.cli.main import cli

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLUMNS", raising=False)  # a table wraps at this width

    def run_command(*arguments, status=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status == 1:
            assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1
        return result

    return run_command
