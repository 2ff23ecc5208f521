import pytest
from fastapi.testclient import TestClient

from pipeline.stages.extract import extract_labels
from pipeline.stages.filter import FilterSettings, filter_triples
from pipeline.stages.mine import mine_triples
from pipeline.stages.report import write_report
from pipeline.stages.train import train_run
from pipeline.web import preloading
from pipeline.web.app import create_app
from tests.extract.spl.builders import write_files
from tests.pipeline.web.labels import build_label_files


@pytest.fixture(scope="module", autouse=True)
def preload_one_group():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(preloading, "PRELOADED_GROUP_NAMES", ["lactose"])
        yield


@pytest.fixture(scope="session")
def served_paths(tmp_path_factory):
    """Return the arguments of `create_app`: tables, text triples, a run and a report."""
    directory = tmp_path_factory.mktemp("served")
    paths = {name: directory / name for name in ("tables", "text_triples", "run", "report")}
    extract_labels([write_files(directory / "labels", build_label_files())], paths["tables"], 1)
    paths["text_triples"] = directory / "text-triples.parquet"
    mine_triples(paths["tables"], paths["text_triples"], workers=1)
    filter_triples(paths["tables"], directory / "datasets", FilterSettings(min_tail_count=1))
    settings = {"epochs": 1, "validate_every": 0}
    train_run(directory / "datasets/formulations", "precedent", paths["run"], settings=settings, device="cpu")
    write_report(tmp_path_factory.mktemp("no-outputs"), paths["report"])
    return paths


@pytest.fixture(scope="module")
def app(served_paths, tmp_path_factory):
    """Return the application, in a working directory that has no default outputs."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(tmp_path_factory.mktemp("empty"))
        yield create_app(**served_paths)


@pytest.fixture(scope="module")
def client(app):
    with TestClient(app, base_url="http://localhost") as test_client:
        yield test_client
