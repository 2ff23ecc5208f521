import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.reference.delimited import read_delimited
from extract.reference.files import read_reference_file
from extract.reference.sources import REFERENCE_SOURCES, ReferenceFileError
from tests.extract.reference.file_builders import REFERENCE_FILES, TEXT_FILES
from tests.extract.spl.builders import build_label, build_zip, write_files

ORANGE_BOOK_TEXT = TEXT_FILES["products.txt"]


def read_content(directory, name, content):
    return read_reference_file(write_files(directory, {name: content}) / name)


def test_renamed_files_are_recognized_by_content(tmp_path):
    source_names = [read_content(tmp_path, "download", data).source_name for data in REFERENCE_FILES.values()]
    assert source_names == ["orange_book", "inactive_ingredients", "unii_names", "rxnorm", "classes"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ORANGE_BOOK_TEXT,
        ORANGE_BOOK_TEXT.replace("\r\n", "\n"),
        ORANGE_BOOK_TEXT.rstrip(),
        ORANGE_BOOK_TEXT.replace("Trade_Name", "TRADE NAME"),
        ORANGE_BOOK_TEXT.replace("\r\n", "~new\r\n"),
        "".join("~".join(line.split("~")[::-1]) + "\n" for line in ORANGE_BOOK_TEXT.splitlines()),
    ],
    ids=["bom", "lf", "no-final-newline", "header-spelling", "added-column", "column-order"],
)
def test_unpacked_variants_have_the_rows_of_the_zip(tmp_path, text):
    expected = read_content(tmp_path, "a.zip", REFERENCE_FILES["orange_book.zip"]).rows
    assert read_content(tmp_path, "b.txt", text).rows == expected


def test_newest_class_document_is_chosen_by_integer_version(tmp_path):
    rows = read_content(tmp_path, "a.zip", REFERENCE_FILES["pharmacologic_class_indexing_spl_files.zip"]).rows
    assert rows.select(["class_name", "class_type", "class_synonyms"]).to_pydict() == {
        "class_name": ["Loop Diuretic", "Testols"],
        "class_type": ["EPC", "CS"],
        "class_synonyms": [["water pill"], ["water pill"]],
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        *((name, content[:-30], "truncated") for name, content in REFERENCE_FILES.items()),
        ("a.zip", b"<html>Blocked</html>", "not a readable zip"),
        ("a.zip", build_zip({"a.txt": ORANGE_BOOK_TEXT[:-40]}), "truncated"),
        ("a.txt", ORANGE_BOOK_TEXT[:-6], "truncated in the last value"),
        ("a.txt", ORANGE_BOOK_TEXT.splitlines(True)[0], "no rows"),
        ("a.txt", ORANGE_BOOK_TEXT.replace("TE_Code", "Rating"), 'column "TE_Code"'),
        ("a.txt", "May\n" + ORANGE_BOOK_TEXT.replace("~", ","), 'column "Ingredient"'),
        ("products.txt", "", 'column "Ingredient"'),
        ("orange_book.zip", build_zip({"a.txt": "a~b\n1~2\n"}), "no file with the columns"),
        ("a.zip", build_zip({"products.txt": "a~b\n1~2\n"}), 'column "Ingredient"'),
        ("class_indexing.zip", build_zip({"a.xml": "<document>"}), "truncated XML"),
        ("class_indexing.zip", build_zip({"a.xml": build_label()}), "no document"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_invalid_file_is_named_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(ReferenceFileError, match=f"{name}.*{cause}"):
        read_content(tmp_path, name, content)


@pytest.mark.parametrize(
    "content", ["Downloaded in May\n", build_zip({"label.xml": build_label()}), build_zip({"a.csv": "a,b\n"})]
)
def test_unrelated_file_is_not_a_reference_file(tmp_path, content):
    assert read_content(tmp_path, "other", content) is None


@given(st.lists(st.lists(st.text('aé"\\,; ', min_size=1), min_size=4, max_size=4), min_size=1))
def test_tab_separated_values_are_read_verbatim(rows):
    source = REFERENCE_SOURCES["unii_names"]
    content = "".join("\t".join(row) + "\r\n" for row in [source.columns, *rows]).encode()
    assert [list(row.values()) for row in read_delimited(content, source, "a.txt").to_pylist()] == rows
