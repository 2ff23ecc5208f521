from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pipeline.errors import InputError
from pipeline.fetch.references import REFERENCE_URLS
from pipeline.stages.fetch import fetch_reference
from pipeline.stages.link import link_references
from tests.extract.reference.file_builders import REFERENCE_FILES
from tests.pipeline.fetch.mock_server import read_downloads, respond_with

OUTPUT_DIRECTORY = Path("data/reference")
URL_PATHS = {source: urlsplit(url).path for source, (_, url) in REFERENCE_URLS.items()}
ARCHIVE_PAGE = b"""
    <a href="/media/1/download">Guidance for industry, May 2031</a>
    <a href="/media/2/download?attachment" title="October 2029: Inactive Ingredient Database File">Zip</a>
    <a href="/media/3/download?attachment">July 2030: Inactive Ingredient Database File</a>
    <a href="/media/4/download?attachment">April 2030: Inactive Ingredient Database File</a>
"""


@pytest.fixture(autouse=True)
def publish_reference_files(server):
    server.pages |= {URL_PATHS[source]: REFERENCE_FILES[name] for source, (name, _) in REFERENCE_URLS.items()}
    server.pages |= {
        URL_PATHS["inactive_ingredients"]: ARCHIVE_PAGE,
        "/media/3/download": REFERENCE_FILES["iig.zip"],
    }


def test_fetched_files_can_be_linked(run_fetch, linked_directory):
    assert run_fetch("reference").stderr.endswith("Next: pipeline link --reference data/reference\n")
    assert read_downloads(OUTPUT_DIRECTORY) == REFERENCE_FILES
    result = link_references(linked_directory / "tables")
    assert (result.sources.keys(), result.notes) == (REFERENCE_URLS.keys(), [])


def test_current_file_without_a_month_precedes_the_archive(server):
    server.pages[URL_PATHS["inactive_ingredients"]] += b'<a href="/media/5/download">Inactive Ingredients</a>'
    server.pages["/media/5/download"] = server.pages.pop("/media/3/download")
    assert fetch_reference(["inactive_ingredients"], base_url=server.url).files == [
        OUTPUT_DIRECTORY / "iig.zip"
    ]


def test_failed_files_are_named_and_earlier_copies_are_kept(server):
    fetch_reference(base_url=server.url)
    server.pages[URL_PATHS["orange_book"]] = server.pages[URL_PATHS["inactive_ingredients"]] = (
        b"<html></html>"
    )
    server.faults[URL_PATHS["unii_names"]].append(respond_with(403))
    server.pages[URL_PATHS["rxnorm"]] = REFERENCE_FILES["iig.zip"]
    result = fetch_reference(base_url=server.url)
    assert set(result.failures) == {"orange_book.zip", "iig.zip", "UNIIs.zip"}
    assert str(result).count("The earlier copy is kept.") == 3
    assert read_downloads(OUTPUT_DIRECTORY) == REFERENCE_FILES | {
        "rxnorm_mappings.zip": REFERENCE_FILES["iig.zip"]
    }


def test_unknown_name_or_no_available_file_is_an_error(server):
    with pytest.raises(InputError, match='Did you mean "orange_book"'):
        fetch_reference(["orangebook"], base_url=server.url)
    server.pages.clear()
    with pytest.raises(InputError, match=r"404.*5 files failed"):
        fetch_reference(base_url=server.url)
