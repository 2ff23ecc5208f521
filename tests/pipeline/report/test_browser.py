"""Tests of the report in Chromium."""

import pandas as pd
import pytest

from pipeline.datasets import TRIPLE_COLUMNS, Dataset, list_entities, write_dataset
from pipeline.stages.report import write_report
from pipeline.stages.train import train_run
from tests.pipeline.outputs import SCRIPT_INJECTION, SPECIAL_NAMES

pytestmark = pytest.mark.slow

PHONE_OPTIONS = {"viewport": {"width": 320, "height": 568}, "is_mobile": True, "has_touch": True}
DYE_NAMES = ["FD&C RED NO. 4", "FD&C RED NO. 40", "RED 400", "FERRIC OXIDE RED"]
PRODUCT_NAMES = ["CHILDRENS ADVIL", "ADVIL", "Ibuprofen", "Infants\N{RIGHT SINGLE QUOTATION MARK} Crème"]


def open_tab(browser, path, **context_options):
    """Return a tab at `path`, and a list that collects its errors and its requests for other URLs."""
    tab, errors = browser.new_context(offline=True, **context_options).new_page(), []
    tab.set_default_timeout(120_000)
    tab.on("pageerror", errors.append)
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("request", lambda request: request.url != path.as_uri() and errors.append(request.url))
    tab.goto(path.as_uri())
    return tab, errors


@pytest.fixture(scope="module")
def loaded_tab(browser, page):
    tab, errors = open_tab(browser, page.path)
    tab.wait_for_selector("body.drawn")
    return tab, errors


@pytest.fixture
def tab(loaded_tab):
    tab, errors = loaded_tab
    yield tab
    assert errors == []
    assert tab.evaluate("window.ran") is None


def capture_canvas(tab):
    tab.evaluate("new Promise(requestAnimationFrame)")
    return tab.evaluate("document.getElementById('canvas').toDataURL()")


def test_all_charts_render_offline(tab):
    assert tab.locator(".chart").count() == tab.locator(".chart:has(.trace)").count() >= 6


def test_search_highlights_product_and_lists_its_facts(tab):
    tab.fill("#search", "")
    initial_image = capture_canvas(tab)
    tab.fill("#search", " testol  2")
    assert tab.inner_text("#facts h3") == "Testol 2"
    assert set(tab.locator("#facts button").all_inner_texts()) == {
        *("ACTIVE 2", "FILLER 2", "LACTOSE MONOHYDRATE", "BOTTLE", "TABLET", "ORAL")
    }
    assert "11 matches" in tab.inner_text("#matches")
    assert capture_canvas(tab) != initial_image
    tab.click("#facts button:text('LACTOSE')")
    assert SCRIPT_INJECTION in tab.locator("#facts button").all_inner_texts()


def test_click_on_node_lists_its_facts(tab):
    tab.click("#zoom-reset")
    x, y, _ = tab.evaluate("graphCanvas.projectNode(nodes.find((node) => node.name === 'BOTTLE'))")
    tab.click("#canvas", position={"x": x, "y": y})
    assert tab.inner_text("#facts h3") == "BOTTLE"


def test_names_and_search_queries_are_treated_as_literal_text(tab):
    for name in SPECIAL_NAMES:
        tab.fill("#search", name)
        assert tab.inner_text("#facts h3") == name
    for pattern in ("T.stol", "Test%", "Testol_1", "["):
        tab.fill("#search", pattern)
        assert "No name" in tab.inner_text("#matches")


def test_chart_labels_are_escaped(tab, page):
    heads = page.contents["projections"][0]["head"]
    for name in set(heads) & set(SPECIAL_NAMES):
        tab.evaluate(
            "(n) => Plotly.Fx.hover(document.querySelector('.projection'), [{curveNumber:0, pointNumber:n}])",
            heads.index(name),
        )
        tab.wait_for_function(
            "(name) => document.querySelector('.projection .hoverlayer').textContent.includes(name)",
            arg=name[:39],
        )


def test_menus_update_displayed_content(tab, page):
    tab.select_option("#example-run", "formulations-precedent")
    assert tab.locator(".example:visible h3").all_inner_texts() == ["Guesses of formulations-precedent"]
    tab.select_option("#metric", "mean_rank")
    tab.wait_for_selector(".breakdown .ytitle:text('Mean rank')")
    tab.select_option("#rarity", "2")
    rare_count = sum(degree <= 2 for degree in page.contents["projections"][0]["degree"])
    tab.wait_for_function(
        "(n) => document.querySelectorAll('.projection .point').length === n", arg=rare_count
    )


@pytest.mark.parametrize("width", [320, 800, 1280])
def test_page_has_no_horizontal_overflow(tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_empty_report_logs_no_browser_errors(browser, tmp_path):
    tab, errors = open_tab(browser, write_report(tmp_path, tmp_path / "report.html").out)
    assert "pipeline filter" in tab.inner_text("#graph")
    assert errors == []


def test_terms_are_explained_and_allergy_questions_go_to_the_server(tab):
    terms = dict(
        zip(*(tab.locator(f"#glossary {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True)
    )
    assert "best model can come last" in terms["Raw MRR"] and "baseline" in terms["frequency"]
    assert "precedent" in terms and "gru" not in terms
    assert "pipeline serve" in tab.inner_text(".caution")


def test_dark_mode_recolors_the_page_the_graph_and_the_charts(tab):
    read_colors = """() => [
        getComputedStyle(document.body).backgroundColor,
        graphCanvas.context.fillStyle,
        document.querySelector(".breakdown").layout.font.color,
    ]"""
    capture_canvas(tab)
    light_colors = tab.evaluate(read_colors)
    tab.emulate_media(color_scheme="dark")
    tab.wait_for_function(
        f"(colors) => ({read_colors})().every((color, index) => color !== colors[index])", arg=light_colors
    )


@pytest.fixture(scope="module")
def graph_path(tmp_path_factory):
    """Return a report without charts, of two runs and a graph in which 100 products have WATER."""
    directory = tmp_path_factory.mktemp("graph")
    facts = [(f"Solution {index}", tail) for index in range(100) for tail in ("WATER", f"SALT {index % 9}")]
    facts += [(head, tail) for head in PRODUCT_NAMES for tail in (*DYE_NAMES, "IBUPROFEN")]
    rows = pd.DataFrame([(head, "contains_ingredient", tail) for head, tail in facts], columns=TRIPLE_COLUMNS)
    splits = {"train": rows[1:], "valid": rows[:0], "test": rows[:1]}
    write_dataset(
        Dataset(splits | {"entities": list_entities(splits, True)}, True, {}), directory / "datasets/pruniq"
    )
    for name in ("first", "second"):
        train_run(directory / "datasets/pruniq", "frequency", directory / "runs" / name)
    return write_report(directory, directory / "report.html").out


@pytest.fixture(scope="module")
def loaded_graph_tabs(browser, graph_path):
    return {"desktop": open_tab(browser, graph_path), "phone": open_tab(browser, graph_path, **PHONE_OPTIONS)}


@pytest.fixture
def graph_tab(loaded_graph_tabs, request):
    """Return a tab of the fitted graph with no selection. An indirect parameter selects "phone"."""
    tab, errors = loaded_graph_tabs[getattr(request, "param", "desktop")]
    tab.evaluate("clearSearch(), selectNode(null), graphCanvas.fitViewport()")
    yield tab
    assert errors == []


def get_view(tab):
    return tab.evaluate("(({ left, top, scale }) => ({ left, top, scale }))(graphCanvas)")


def is_selection_on_canvas(tab):
    return tab.evaluate("""() => {
        const [x, y] = graphCanvas.projectNode(graphCanvas.selectedNode);
        return x > 0 && y > 0 && x < graphCanvas.width && y < graphCanvas.height;
    }""")


def swipe_canvas(tab, *paths):
    """Move one touch point along each of `paths`, a start and an end offset from the canvas's centre."""
    tab.evaluate("graphCanvas.canvas.scrollIntoView({ block: 'center' })")
    box, session = tab.locator("#canvas").bounding_box(), tab.context.new_cdp_session(tab)
    for step in range(5):
        points = [
            {
                "x": box["x"] + box["width"] / 2 + start_x + (end_x - start_x) * step / 4,
                "y": box["y"] + box["height"] / 2 + start_y + (end_y - start_y) * step / 4,
            }
            for (start_x, start_y), (end_x, end_y) in paths
        ]
        session.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    capture_canvas(tab)


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("red 40", "FD&C RED NO. 40"),
        ("Red #4", "FD&C RED NO. 4"),
        ("fd & c red40", "FD&C RED NO. 40"),
        ("children's advil", "CHILDRENS ADVIL"),
        ("advil child", "CHILDRENS ADVIL"),
        ("advil", "ADVIL"),
        ("infant's creme", PRODUCT_NAMES[-1]),
        ("prof", "Ibuprofen"),
    ],
)
def test_search_ignores_punctuation_accents_and_word_order(graph_tab, query, expected_name):
    graph_tab.fill("#search", query)
    assert graph_tab.inner_text("#facts h3") == expected_name


def test_product_and_ingredient_of_one_name_are_distinguished(graph_tab):
    graph_tab.fill("#search", "ibuprofen")
    assert graph_tab.locator("#matches button").all_inner_texts() == [
        "Ibuprofen product",
        "IBUPROFEN ingredient",
    ]
    graph_tab.click("#matches button >> nth=1")
    assert graph_tab.inner_text("#facts .kind") == "ingredient"


@pytest.mark.parametrize(
    ("query", "container", "count"), [("solution", "#matches", 80), ("water", "#facts", 40)]
)
def test_long_list_can_be_expanded(graph_tab, query, container, count):
    graph_tab.fill("#search", query)
    graph_tab.click(f"{container} button:text-is('Show {count} more')")
    assert len(set(graph_tab.locator(f"{container} button").all_inner_texts())) == 100


def test_zoom_and_search_keep_the_selected_node_on_the_canvas(graph_tab):
    graph_tab.fill("#search", graph_tab.evaluate("nodes.toSorted((a, b) => a.x - b.x)[0].name"))
    initial_scale = get_view(graph_tab)["scale"]
    for _ in range(5):
        graph_tab.click("#zoom-in")
    assert get_view(graph_tab)["scale"] > 7 * initial_scale and is_selection_on_canvas(graph_tab)
    graph_tab.fill("#search", graph_tab.evaluate("nodes.toSorted((a, b) => b.x - a.x)[0].name"))
    assert is_selection_on_canvas(graph_tab)


def test_keyboard_moves_zooms_and_selects(graph_tab):
    initial_view = get_view(graph_tab)
    graph_tab.press("#zoom-in", "Shift+Tab")
    graph_tab.keyboard.press("+")
    zoomed_view = get_view(graph_tab)
    for key in ("ArrowRight", "ArrowUp", "Enter"):
        graph_tab.keyboard.press(key)
    view = get_view(graph_tab)
    assert view["left"] < zoomed_view["left"] and view["top"] > zoomed_view["top"]
    assert view["scale"] > initial_view["scale"] and is_selection_on_canvas(graph_tab)
    graph_tab.keyboard.press("0")
    assert get_view(graph_tab) == initial_view


@pytest.mark.parametrize("graph_tab", ["phone"], indirect=True)
def test_tapping_a_fact_scrolls_to_the_graph_and_the_result(graph_tab):
    graph_tab.fill("#search", "water")
    name = graph_tab.inner_text("#facts button >> nth=59")
    graph_tab.tap("#facts button >> nth=59")
    assert graph_tab.inner_text("#facts h3") == name
    for selector in ("#canvas", "#facts h3"):
        box = graph_tab.locator(selector).bounding_box()
        assert 0 < box["y"] < PHONE_OPTIONS["viewport"]["height"] - box["height"]


@pytest.mark.parametrize("graph_tab", ["phone"], indirect=True)
def test_pinch_zooms_and_a_vertical_drag_moves_the_zoomed_graph(graph_tab):
    initial_scale = get_view(graph_tab)["scale"]
    swipe_canvas(graph_tab, ((0, -20), (0, -80)), ((0, 20), (0, 80)))
    zoomed_view = get_view(graph_tab)
    assert zoomed_view["scale"] == pytest.approx(4 * initial_scale, rel=0.05)
    swipe_canvas(graph_tab, ((0, 40), (0, -40)))
    assert get_view(graph_tab)["top"] == pytest.approx(zoomed_view["top"] - 80, abs=2)


def test_back_restores_the_run_menu_with_its_predictions_and_the_selected_node(graph_tab):
    graph_tab.fill("#search", "water")
    graph_tab.select_option("#example-run", "second")
    graph_tab.goto("about:blank")
    graph_tab.go_back()
    assert graph_tab.input_value("#example-run") == "second" and graph_tab.inner_text("#facts h3") == "WATER"
    assert graph_tab.locator(".example:visible h3").all_inner_texts() == ["Guesses of second"]
    graph_tab.click("nav >> text=Predictions")
    graph_tab.select_option("#example-run", "first")
    graph_tab.go_back()
    assert (
        graph_tab.inner_text(".example:visible h3") == f"Guesses of {graph_tab.input_value('#example-run')}"
    )
