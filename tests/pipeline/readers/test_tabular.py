import csv
import gzip
import io
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import InputError
from pipeline.readers import workbooks
from pipeline.readers.tabular import read_keyed_table, read_table

TRIPLE_COLUMNS = ["head", "relation", "tail"]
TRIPLE_ROWS = [
    ["Café", "has", "CELLULOSE, MICROCRYSTALLINE"],
    ["NA", "is", "007"],
    ["'tis", "in", '5" strip'],
]


def format_csv(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def encode_parquet(columns, names):
    buffer = io.BytesIO()
    pq.write_table(pa.table(list(map(list, columns)), names=names), buffer, compression="none")
    return buffer.getvalue()


def encode_workbook(*sheets, start_cell=(0, 0), hidden_index=None):
    """Return an .xlsx file in which each of `sheets` is a list of rows that starts in cell `start_cell`."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        for sheet_index, rows in enumerate(sheets):
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate(rows):
                sheet.write_row(start_cell[0] + row_index, start_cell[1], row)
            if sheet_index == hidden_index:
                sheet.hide()
    return buffer.getvalue()


HEADERLESS_CSV, CSV_WITH_HEADER = format_csv(TRIPLE_ROWS), format_csv([TRIPLE_COLUMNS, *TRIPLE_ROWS])
PARQUET_CONTENT = encode_parquet(zip(*TRIPLE_ROWS, strict=True), TRIPLE_COLUMNS)


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")

    def write_and_read(content, columns=TRIPLE_COLUMNS, name="table.txt", **options):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(directory / name, columns, **options)

    return write_and_read


EQUIVALENT_TABLES = {
    "no header": HEADERLESS_CSV,
    "header": CSV_WITH_HEADER,
    "tabs": format_csv(TRIPLE_ROWS, "\t"),
    "tabs without quoting": "".join("\t".join(row) + "\n" for row in TRIPLE_ROWS),
    "semicolons": format_csv(TRIPLE_ROWS, ";"),
    "bars": format_csv(TRIPLE_ROWS, "|"),
    "all quoted": format_csv([TRIPLE_COLUMNS, *TRIPLE_ROWS], quoting=csv.QUOTE_ALL),
    "spaces": format_csv(TRIPLE_ROWS, "\t")
    .replace("\t", " , ")
    .replace(TRIPLE_ROWS[0][2], f'"{TRIPLE_ROWS[0][2]}"'),
    "CRLF": CSV_WITH_HEADER.replace("\n", "\r\n"),
    "CR": CSV_WITH_HEADER.replace("\n", "\r"),
    "byte-order mark": CSV_WITH_HEADER.encode("utf-8-sig"),
    "UTF-16": CSV_WITH_HEADER.encode("utf-16"),
    "Windows-1252": CSV_WITH_HEADER.encode("windows-1252"),
    "title": "My graph\n\n" + CSV_WITH_HEADER,
    "title and no header": "# Exported today\n# By me\n" + HEADERLESS_CSV,
    "title with a comma": "My graph, part 2\n" + format_csv([TRIPLE_COLUMNS, *TRIPLE_ROWS], ";"),
    "Excel's hint": "sep=,\n" + CSV_WITH_HEADER,
    "empty rows": CSV_WITH_HEADER.replace("\n", "\n,,\n \n"),
    "trailing separators": HEADERLESS_CSV.replace("\n", ",\n"),
    "joined files": CSV_WITH_HEADER + "head,relation,tail\n",
    "other order and case": format_csv([row[::-1] for row in [["Head", " RELATION", "Tail "], *TRIPLE_ROWS]]),
    "other names": "source,predicate,target\n" + HEADERLESS_CSV,
    "other columns": format_csv(
        [["", "subject", "predicate", "object", "source"], *([0, *row, 0] for row in TRIPLE_ROWS)]
    ),
    "Parquet": PARQUET_CONTENT,
    "pandas header": pd.DataFrame(TRIPLE_ROWS).to_csv(index=False),
    "pandas header and index": pd.DataFrame(TRIPLE_ROWS, index=["x", "y", "z"]).to_csv(sep="\t"),
    "index under other names": pd.DataFrame(TRIPLE_ROWS, [7, 2, 5], ["from", "via", "to"]).to_csv(),
    "R header and index": pd.DataFrame(TRIPLE_ROWS, [1, 2, 3], ["V1", "V2", "V3"]).to_csv(),
    "Parquet with an index": pd.DataFrame(TRIPLE_ROWS, list("xyz"), list("012")).to_parquet(),
    "workbook": encode_workbook(TRIPLE_ROWS),
    "workbook with a title and a margin": encode_workbook(
        [["My graph"], [], TRIPLE_COLUMNS, *TRIPLE_ROWS], start_cell=(2, 1)
    ),
    "workbook with a cover sheet": encode_workbook([["Read me"]], [TRIPLE_COLUMNS, *TRIPLE_ROWS], []),
    "workbook with a hidden sheet": encode_workbook(
        [TRIPLE_COLUMNS, *TRIPLE_ROWS], [TRIPLE_COLUMNS], hidden_index=1
    ),
    "Parquet without names": encode_parquet(zip(*TRIPLE_ROWS, strict=True), ["0", "1", "2"]),
}


@pytest.mark.parametrize("variant", EQUIVALENT_TABLES)
def test_equivalent_variants_parse_to_identical_rows(read_content, variant):
    assert read_content(EQUIVALENT_TABLES[variant]).to_numpy().tolist() == TRIPLE_ROWS


@pytest.mark.parametrize("content", [CSV_WITH_HEADER.encode(), PARQUET_CONTENT], ids=["text", "Parquet"])
def test_gzipped_table_is_read(read_content, content):
    assert read_content(gzip.compress(content), name="table.GZ").to_numpy().tolist() == TRIPLE_ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a;r;1,2,3,4-x\n", [["a", "r", "1,2,3,4-x"]]),
        ("a\tr\tb, c, d, e\n", [["a", "r", "b, c, d, e"]]),
        ('a,r,"x; y; z"\n', [["a", "r", "x; y; z"]]),
        ("A | TABLET | 1,r,x\n", [["A | TABLET | 1", "r", "x"]]),
        ("'a'\tr\t'b'\n", [["'a'", "r", "'b'"]]),
        ('"Big" relief\tr\t"x\nb\tr\tc\n', [['"Big" relief', "r", '"x'], ["b", "r", "c"]]),
        ("#a,r,b\nhead,r,c\n", [["#a", "r", "b"], ["head", "r", "c"]]),
        ("a,r,,1\n", [["a", "r", "", "1"]]),
        ("A, oral|r|TABLET, COATED\n", [["A, oral", "r", "TABLET, COATED"]]),
        ("a,1|r|b,2\nc,1,2|r|d,3\n", [["a,1", "r", "b,2"], ["c,1,2", "r", "d,3"]]),
        ("a; b,r,c; d\n", [["a; b", "r", "c; d"]]),
        ("0,1,2\n3,1,4\n", [["0", "1", "2"], ["3", "1", "4"]]),
    ],
)
def test_punctuation_in_names_is_preserved(read_content, text, rows):
    assert read_content(text, label_column="label").to_numpy().tolist() == rows


def test_quote_after_separator_sample_is_parsed(read_content):
    assert read_content("a,r,b\n" * 25_000 + 'a,r,"x, y"\n').loc[25_001, "tail"] == "x, y"


def test_row_numbers_match_spreadsheet_row_numbers(read_content):
    assert list(read_content('Title\nhead,relation,tail\na,r,"b\nc"\n\nd,r\n').index) == [3, 5]


def test_single_column_is_not_split_at_punctuation(read_content):
    for header in ("", "term\n"):
        assert list(read_content(header + "pain, chest\nrash; itch\n", ["term"])["term"]) == [
            "pain, chest",
            "rash; itch",
        ]
    assert read_content("Term,Concept\nitch,pruritus\n", ["term"], optional=["concept"]).shape == (1, 2)


@pytest.mark.parametrize(
    ("cells", "is_label"),
    [(["1", "0"], True), (["right", "wrong"], True), (["0.5", "0"], False), (["checked", "checked"], False)],
)
def test_extra_column_is_ignored_only_if_it_cannot_be_label(read_content, cells, is_label):
    text = format_csv([[*TRIPLE_COLUMNS, "other"], *(["a", "r", "b", cell] for cell in cells)])
    assert ("label" in read_content(text, optional=["label"], label_column="label")) == is_label


def test_parquet_values_are_converted_to_strings(read_content):
    content = encode_parquet([[7], [None], [0.5], [[1]]], [*TRIPLE_COLUMNS, "nested"])
    assert read_content(content).to_numpy().tolist() == [["7", "", "0.5"]]


@pytest.mark.parametrize("content", ["", "\n \n", "head,relation,tail\n"])
def test_empty_table_returns_columns_and_zero_rows(read_content, content):
    pd.testing.assert_index_equal(read_content(content).columns, pd.Index(TRIPLE_COLUMNS))
    assert read_content(content).empty


INVALID_TABLES = {
    r'no column "relation" \(it has: head, rel, tail\)': "head,rel,tail\na,r,b\n",
    'no column "tail"': "a,r\n",
    'no column "relation".* separated by': "a r b\n",
    "row 2 has more cells": "a,r,b\na,r,TABLET, COATED\n",
    "row 3 has more cells than the header": "head,relation,tail\na,r,b\na,r,TABLET, COATED\n",
    "row 2 has a misplaced quote": 'a,r,b\na,r,"b\nc,r,d\n',
    "row 1 looks like data": "a,r,b\nhead,relation,tail\n",
    'two columns named "head"': "head,relation,tail,Head\n",
    'two columns named "tail"': encode_parquet(["a", "r", "b", "c"], [*TRIPLE_COLUMNS, "tail"]),
    "a row of 2,001 cells": "a," * 2000,
    "not a readable .xlsx workbook": b"PK\x03\x04",
    ".xls or encrypted": b"\xd0\xcf\x11\xe0",
    "2 sheets that could be the table: Sheet1, Sheet2": encode_workbook(
        [TRIPLE_COLUMNS, *TRIPLE_ROWS], [TRIPLE_COLUMNS, *TRIPLE_ROWS]
    ),
    "1,000,001 rows by 16,001 columns": encode_workbook([["x"]], start_cell=(1_000_000, 16_000)),
    r'either "," or "\|" as the separator': "a,1|r|b,2\n",
    "not text": b"a,r,\0",
    "known encoding": b"a,r,\xe9\x81",
    "damaged Parquet": PARQUET_CONTENT[:-9],
}


@pytest.mark.parametrize("cause", INVALID_TABLES)
def test_invalid_table_is_rejected_with_its_name_and_cause(read_content, cause):
    with pytest.raises(InputError, match=rf"table\.txt.*{cause}"):
        read_content(INVALID_TABLES[cause])


def test_missing_file_or_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "none", TRIPLE_COLUMNS)
    with pytest.raises(InputError, match="is not a file"):
        read_table(tmp_path, TRIPLE_COLUMNS)


NAME_STRATEGY = st.text("aé0 ,;|\t\n\"'#\\", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.lists(NAME_STRATEGY, min_size=3, max_size=3), min_size=1), st.sampled_from("\t,;|"))
def test_names_round_trip_with_header(read_content, rows, separator):
    assert read_content(format_csv([TRIPLE_COLUMNS, *rows], separator)).to_numpy().tolist() == rows


@given(st.lists(st.lists(NAME_STRATEGY, min_size=3, max_size=3), min_size=1), st.sampled_from("\t,;|"))
def test_quoted_names_round_trip_without_header(read_content, rows, separator):
    assert read_content(format_csv(rows, separator, quoting=csv.QUOTE_ALL)).to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV_WITH_HEADER.encode()),
        ("a.tsv", format_csv(TRIPLE_ROWS, "\t").encode()),
        ("a.gz", gzip.compress(b"a,r,b", mtime=0)),
        ("a", PARQUET_CONTENT),
        ("a.xlsx", encode_workbook(TRIPLE_ROWS)),
    ],
    ids=["CSV", "TSV", "gzip", "Parquet", "workbook"],
)
def test_corrupted_file_is_parsed_or_rejected(read_content, name, content):
    rng = random.Random(0)
    for _ in range(100):
        corrupted_content = bytearray(content)
        for _ in range(rng.randint(1, 4)):
            offset = rng.randrange(len(corrupted_content))
            replacement = rng.choice([rng.randbytes(1), bytes(rng.choices(b'\t\n",;', k=rng.randrange(3)))])
            corrupted_content[offset : offset + 1] = replacement
        with suppress(InputError):
            table = read_content(
                bytes(corrupted_content), name=name, optional=["label"], label_column="label"
            )
            assert all(isinstance(cell, str) for cell in table.to_numpy().flat)


def test_workbook_over_decompressed_size_limit_is_rejected(read_content, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_INFLATED_BYTES", 2**20)
    buffer = io.BytesIO(encode_workbook(TRIPLE_ROWS))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/media/image.bmp", bytes(2**20))
    with pytest.raises(InputError, match="inflates to more than 1 MiB"):
        read_content(buffer.getvalue())


def test_workbook_numbers_are_read_without_decimal_point_or_exponent(read_content):
    content = encode_workbook([[69375066, 63187029060, 0.9]])
    assert read_content(content).to_numpy().tolist() == [["69375066", "63187029060", "0.9"]]


@pytest.mark.parametrize(
    "content", [CSV_WITH_HEADER.encode(), PARQUET_CONTENT, encode_workbook(TRIPLE_ROWS)], ids=range(3)
)
def test_hyphen_path_reads_standard_input(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_table(Path("-"), TRIPLE_COLUMNS).to_numpy().tolist() == TRIPLE_ROWS


def read_ndc_table(directory, content):
    (directory / "list").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_keyed_table(directory / "list", "ndc", ["ndcpackagecode", "(product)?ndc(code)?"])


STOCK_ROWS = [["Drug", "NDC Code", "Qty"], ["b", "1-2", "5"], ["a", "", "6"], ["b", "1-2", "5"]]


@pytest.mark.parametrize(
    "content",
    [
        format_csv([["Stock"], *STOCK_ROWS]),
        encode_workbook([["Notes"]], [["Stock"], *STOCK_ROWS]),
        encode_parquet(zip(*STOCK_ROWS[1:], strict=True), STOCK_ROWS[0]),
    ],
    ids=["CSV", "workbook", "Parquet"],
)
def test_keyed_table_preserves_every_row_and_column(tmp_path, content):
    rows, key_column = read_ndc_table(tmp_path, content)
    assert [list(rows.columns), *rows.to_numpy().tolist()] == STOCK_ROWS
    assert key_column == "NDC Code"


@pytest.mark.parametrize(
    ("text", "expected_columns", "expected_key_column"),
    [
        ("1-2\n", ["ndc"], "ndc"),
        ("PRODUCTNDC\tNDCPACKAGECODE\n1\t1-2\n", ["PRODUCTNDC", "NDCPACKAGECODE"], "NDCPACKAGECODE"),
        ("NDC,Code\n1-2,x\n", ["NDC", "Code"], "NDC"),
        (",ndc,,qty,qty\n0,1-2,,3,4\n", ["column_1", "ndc", "qty", "qty_5"], "ndc"),
    ],
)
def test_key_column_matches_earliest_pattern(tmp_path, text, expected_columns, expected_key_column):
    rows, key_column = read_ndc_table(tmp_path, text)
    assert (list(rows.columns), key_column) == (expected_columns, expected_key_column)
    assert list(rows[key_column]) == ["1-2"]


def test_two_columns_that_match_one_key_pattern_are_rejected(tmp_path):
    with pytest.raises(InputError, match='two columns named "ndc"'):
        read_ndc_table(tmp_path, "NDC,NDC Code\n1-2,3-4\n")
