"""The addresses of the reference files that `link` reads."""

import calendar
import re

from bs4 import BeautifulSoup

from extract.reference.sources import SourceName
from pipeline.errors import InputError
from pipeline.fetch.client import HttpClient
from pipeline.fetch.releases import ZIP_FORMAT_CHECK
from pipeline.fetch.transfer import Download

DAILYMED_FILES_URL = "https://dailymed-data.nlm.nih.gov/public-release-files"
# The name of each source's downloaded file, and its URL. The publishers give no checksums.
REFERENCE_URLS: dict[SourceName, tuple[str, str]] = {
    "classes": (
        "pharmacologic_class_indexing_spl_files.zip",
        f"{DAILYMED_FILES_URL}/pharmacologic_class_indexing_spl_files.zip",
    ),
    "rxnorm": ("rxnorm_mappings.zip", f"{DAILYMED_FILES_URL}/rxnorm_mappings.zip"),
    "orange_book": ("orange_book.zip", "https://www.fda.gov/media/76860/download?attachment"),
    # Each quarterly file has a new URL, so this is the page that links to them.
    "inactive_ingredients": (
        "iig.zip",
        "https://www.fda.gov/drugs/drug-approvals-and-databases/inactive-ingredients-database-download",
    ),
    "unii_names": ("UNIIs.zip", "https://precision.fda.gov/uniisearch/archive/latest/UNIIs.zip"),
}
QUARTERLY_FILE_PATTERN = re.compile(r"/media/\d+/download|\.zip\b")
RELEASE_MONTH_PATTERN = re.compile(rf"({'|'.join(month.name for month in calendar.Month)}),?\s+(\d{{4}})")


def build_download(client: HttpClient, source_name: SourceName) -> Download:
    """Return the download of the current file of `source_name`."""
    file_name, url = REFERENCE_URLS[source_name]
    if source_name == "inactive_ingredients":
        url = _find_quarterly_file(client, url)
    return Download(file_name, url, None, ZIP_FORMAT_CHECK, None, "reference")


def _find_quarterly_file(client: HttpClient, page_url: str) -> str:
    """Return the URL of the database file with the newest "MONTH YEAR" on the page at `page_url`."""
    response = client.get_page(page_url)
    months_by_href = {}
    for link in BeautifulSoup(response.text, "lxml").find_all("a", href=QUARTERLY_FILE_PATTERN):
        description = f"{link.get('title', '')} {link.get_text(' ')}".upper()
        if re.search(r"INACTIVE\s+INGREDIENT", description):
            match = RELEASE_MONTH_PATTERN.search(description)
            # The page lists its archive by month, so a link without one is the current file.
            months_by_href[str(link["href"]).strip()] = (
                (False, int(match[2]), calendar.Month[match[1]]) if match else (True,)
            )
    if not months_by_href:
        raise InputError(
            f"{response.url} links no database file. If the page has changed, download it manually."
        )
    return str(response.url.join(max(months_by_href, key=months_by_href.__getitem__)))
