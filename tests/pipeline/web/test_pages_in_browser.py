import csv
import socket
from threading import Thread

import pytest
import uvicorn
from python_calamine import CalamineWorkbook

from tests.pipeline.web.labels import FILLER_COUNT, LITHIUM_SENTENCE

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

CONTEXT_OPTIONS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 320, "height": 640}, "color_scheme": "dark"},
}


@pytest.fixture(scope="module")
def base_url(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module", params=CONTEXT_OPTIONS)
def monitored_tab(browser, base_url, request):
    """Return a tab, and a list that collects its script errors and its requests for other sites."""
    expect.set_options(timeout=30_000)
    tab, errors = browser.new_page(base_url=base_url, **CONTEXT_OPTIONS[request.param]), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    tab.on("request", lambda request: request.url.startswith(base_url) or errors.append(request.url))
    yield tab, errors
    tab.close()


@pytest.fixture
def tab(monitored_tab):
    tab, errors = monitored_tab
    yield tab
    assert errors == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth && !window.ran")


def open_filters(tab):
    tab.wait_for_load_state()
    if not tab.locator(".filters[open]").count():
        tab.locator(".filters > summary").click()


def download_csv_column(tab, column, scope="main"):
    """Request the visible CSV link in `scope`. A click would also render Chromium's download animation."""
    response = tab.request.get(
        tab.locator(scope).get_by_role("link", name="Download CSV").get_attribute("href")
    )
    assert response.headers["content-disposition"].startswith("attachment")
    return [row[column] for row in csv.DictReader(response.text().splitlines())]


def test_search_by_keyboard_then_avoid_a_substance_and_go_back(tab):
    tab.goto("/")
    tab.locator("#q").press_sequentially("mel")
    expect(tab.get_by_role("option", name="meloxicam")).to_be_visible()
    tab.keyboard.press("ArrowDown")
    with tab.expect_navigation(url="**/?q=meloxicam"):
        tab.keyboard.press("Enter")
    expect(tab.locator("tbody tr")).to_have_count(4)

    open_filters(tab)
    tab.get_by_label("lactose").check()
    tab.get_by_text("Apply").click()
    expect(tab.locator(".notes")).to_contain_text("Left out: 1 listed, 1 mentioned, 1 unknown")
    tab.reload()
    expect(tab.locator("tbody tr")).to_contain_text(["1000-0003"])
    expect(tab.locator("tbody tr")).to_contain_text(["Not listed lactose 2020-01-02"])
    expect(tab.get_by_text('does not mean "free of"')).to_be_visible()
    assert download_csv_column(tab, "labeler") == ["Cedar"]

    tab.go_back()
    expect(tab.locator("tbody tr")).to_have_count(4)
    expect(tab.get_by_label("lactose")).not_to_be_checked()


def test_imprint_reading_persists_until_the_text_changes(tab):
    tab.goto("/?q=prinex&search_by=imprint")
    for text, expected_url in {"prinex": "**/?q=prinex&search_by=imprint", "mobix": "**/?q=mobix"}.items():
        tab.fill("#q", text)
        with tab.expect_navigation(url=expected_url):
            tab.keyboard.press("Enter")


def test_search_results_are_paged(tab):
    tab.goto("/?q=testol")
    tab.get_by_text("Next").click()
    expect(tab.locator("tbody tr")).to_have_count(FILLER_COUNT - 50)


def test_product_marks_evidence_and_compares_substitutes(tab):
    tab.goto("/?q=1000-0002&check=lactose")
    tab.locator("a.name").click()
    expect(tab.locator(".label mark strong")).to_have_text("lactose")
    expect(tab.locator(".label mark strong")).to_be_visible()
    tab.get_by_role("link", name="Substitutes").click()
    expect(tab.locator(".screened td")).to_contain_text(["Mentioned", "Listed", "Not listed", "Unknown"])
    cells = tab.locator(".ingredients tr", has_text="CROSPOVIDONE").locator("td")
    expect(cells).to_contain_text(["not in its list", "not in its list", "+ listed", "unknown"])
    assert download_csv_column(tab, "labeler") == ["Acme", "Cedar", "Delta"]
    column, region = (tab.locator(name).bounding_box() for name in ("thead th >> nth=1", "[role=region]"))
    assert column["x"] + column["width"] <= region["x"] + region["width"]


def test_formulary_is_uploaded_reloaded_and_downloaded(tab):
    content = b"Ward,NDC\nNorth,1000-0001\nSouth,1000-0003\nEast,\n"
    tab.goto("/formulary")
    tab.set_input_files("#file", {"name": "<b>stock.csv", "mimeType": "text/csv", "buffer": content})
    tab.get_by_label("lactose").check()
    with tab.expect_navigation(url="**/formulary?upload=*"):
        tab.get_by_role("button", name="Check").click()
    tab.reload()
    expect(tab.locator("tbody .status")).to_contain_text(["Listed", "Not listed", "Not found"])
    with tab.expect_download() as download:
        tab.get_by_text("Download workbook").click()
    with download.value.path().open("rb") as file:
        rows = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["Ward", "North", "South", "East"]
    tab.locator(".segments").get_by_text("Not found").click()
    expect(tab.locator("tbody tr")).to_contain_text(["East"])
    open_filters(tab)
    tab.get_by_label("gluten").check()
    tab.get_by_role("button", name="Check").click()
    expect(tab.locator("tbody tr").first).to_contain_text(
        "Listed lactose LACTOSE (inactive) ○ Not listed gluten"
    )


def test_formulate_separates_counted_shares_from_predictions(tab):
    tab.goto("/formulate")
    tab.fill("#active", "meloxicam")
    tab.get_by_text("Show excipients").click()
    expect(tab.locator("#survey summary").first).to_contain_text("TALC")
    expect(tab.locator("#survey .value")).to_have_text(["100%", "33.3%", "33.3%"])
    expect(tab.locator("#prediction h2")).to_contain_text("not facts")
    assert "TALC" in download_csv_column(tab, "tail", "#prediction")
    tab.get_by_text("Show whole lists").click()
    expect(tab.locator("#prediction h3").first).to_contain_text("List 1")


def test_interactions_are_sorted_and_link_to_their_sentence(tab):
    tab.goto("/interactions")
    tab.fill("#drugs", "Mobix\nlithium\nPrinex\naliskiren")
    tab.get_by_text("Check pairs").click()
    expect(tab.locator(".interaction").nth(0)).to_contain_text("Contraindicated lisinopril + aliskiren")
    expect(tab.locator(".interaction").nth(1)).to_contain_text(LITHIUM_SENTENCE)
    assert download_csv_column(tab, "management")[:2] == ["contraindicated", "monitor"]
    tab.locator(".interaction").nth(1).get_by_text("Read it in the label").click()
    expect(tab.locator("#evidence")).to_contain_text(LITHIUM_SENTENCE.rstrip("."))
    expect(tab.locator("#evidence")).to_be_in_viewport()


def test_effects_show_rates_against_placebo_and_the_drugs_of_a_condition(tab):
    tab.goto("/effects")
    tab.fill("#drug", "Mobix")
    tab.get_by_text("Show effects").click()
    expect(tab.locator(".rates summary").first).to_contain_text("nausea 1 of 4 labels 12% placebo 4%")
    assert "osteoarthritis" in download_csv_column(tab, "concept")
    tab.fill("#condition", "nausea")
    tab.get_by_text("Show drugs").click()
    expect(tab.locator("#causes summary")).to_contain_text(["meloxicam"])
    assert download_csv_column(tab, "drug", "#causes") == ["meloxicam"]


def test_report_links_back_to_the_search_page(tab):
    tab.goto("/?q=digoxin")
    tab.get_by_text("Model report").click()
    # The report's inline script creates the link.
    tab.get_by_role("link", name="dailymed-kg").click()
    expect(tab.locator("#q")).to_be_focused()
