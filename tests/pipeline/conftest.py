import shutil

import pytest

from pipeline.stages.augment import augment_dataset
from pipeline.stages.extract import extract_labels
from pipeline.stages.filter import FilterSettings, filter_triples
from pipeline.stages.link import link_references
from pipeline.stages.report import write_report
from pipeline.stages.sample import write_sample
from tests.extract.reference.file_builders import REFERENCE_FILES, extract_test_tables
from tests.extract.spl.builders import write_files
from tests.pipeline.outputs import ReportPage, add_run, build_labels

# Chromium renders its own window even when headless. These reduce that cost, and pages keep their viewport.
CHROMIUM_ARGUMENTS = [
    *("--disable-gpu", "--disable-software-rasterizer", "--kiosk", "--force-device-scale-factor=0.5"),
    *("--force-prefers-reduced-motion", "--animation-duration-scale=0"),
]


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    """Return a data directory built from non-sample labels. Tests must not modify it."""
    root = tmp_path_factory.mktemp("outputs")
    directory = root / "data"
    extract_labels([write_files(root / "labels", build_labels())], directory / "tables", 1)
    filter_triples(directory / "tables", directory / "datasets", FilterSettings(split=[0.5, 0.1, 0.4]))
    mined_triples_path = write_files(
        root, {"mined.csv": "head,relation,tail,score\nTestol 1,side_effects,nausea,1\n"}
    )
    augment_dataset(
        directory / "datasets/prfreq", mined_triples_path / "mined.csv", directory / "datasets/prfreq-plus"
    )
    add_run(directory, "transe")
    add_run(directory, "precedent")
    add_run(directory, "precedent", "formulations")
    return directory


@pytest.fixture(scope="session")
def sample_directory(tmp_path_factory):
    """Return a data directory built from a subset of the sample."""
    root = tmp_path_factory.mktemp("invented")
    write_sample(root / "labels")
    extract_labels(sorted((root / "labels").glob("*.xml"))[:30], root / "data/tables", 1)
    filter_triples(root / "data/tables", root / "data/datasets", FilterSettings(min_tail_count=2))
    add_run(root / "data", "transe")
    return root / "data"


@pytest.fixture
def data_copy(data_directory, tmp_path):
    """Return a mutable copy of `data_directory`."""
    return shutil.copytree(data_directory, tmp_path / "data")


@pytest.fixture(scope="session")
def page(data_directory, tmp_path_factory):
    return ReportPage(write_report(data_directory, tmp_path_factory.mktemp("page") / "report.html").out)


@pytest.fixture(scope="session")
def linked_directory(tmp_path_factory):
    """Return a directory with `tables`, five `reference` files and their `links`. Tests only read it."""
    directory = tmp_path_factory.mktemp("linked")
    reference_directory = write_files(directory / "reference", REFERENCE_FILES)
    link_references(extract_test_tables(directory), reference_directory, directory / "links")
    return directory


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable_path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if executable_path is None:
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable_path, args=CHROMIUM_ARGUMENTS)
