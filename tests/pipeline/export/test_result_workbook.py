import io
import tracemalloc
from datetime import date
from zipfile import ZipFile

from hypothesis import example, given, settings, strategies
from lxml import etree
from python_calamine import CalamineWorkbook

from pipeline.export.result_workbook import RESULTS_SHEET_PATH, build_result_workbook


def read_results(content):
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return workbook.get_sheet_by_name("results", load_merged_cells=False).to_python()


@settings(max_examples=20)
@given(strategies.text(" \t\r\n\0\x1f<>&\"'=_x0\xe9", max_size=12))
@example("=1+1")
@example("_x0041_")
@example("<r><t>x</t></r>")
def test_any_text_is_read_back_from_well_formed_xml(text):
    row = {"text": text, "empty": None, "list": ["a", "b"], "flag": False, "date": date(2020, 1, 2)}
    content = build_result_workbook([row], list(row), "Summary")
    assert read_results(content) == [list(row), [text, "", "a; b", False, "2020-01-02"]]
    with ZipFile(io.BytesIO(content)) as archive:
        assert etree.fromstring(archive.read(RESULTS_SHEET_PATH)).find("{*}dimension").get("ref") == "A1:E2"


def test_memory_is_less_than_the_size_of_the_cells():
    rows = [{"text": f"{index}{'x' * 10_000}"} for index in range(1000)]
    tracemalloc.start()
    content = build_result_workbook(rows, ["text"], "")
    _, peak_size = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_size < 3_000_000
    assert read_results(content)[-1] == [rows[-1]["text"]]
