"""Compare the layout of every real table with `pandas.read_html`. docs/extract.md lists the differences."""

import io
import re
from collections import Counter
from itertools import count, islice

import pandas as pd
import pytest
from lxml import etree

from extract.spl.archives import find_entries, read_entries
from extract.spl.values import V3_PREFIX
from tests.extract.spl.builders import build_section, get_column_values
from tests.extract.spl.passages import read_passages

DOCUMENTED_COUNTS = {
    "none": 11197,
    "single cell": 5735,
    "row without text": 19,
    "rowspan past its part": 5,
    "invalid span": 1,
}
pytestmark = pytest.mark.slow


def build_table_markup(table):
    """Return the markup of `table` with its spans, and with an id in place of the text of each cell."""
    cell_ids = count()

    def render_cell(cell):
        spans = "".join(f' {name}="{cell.get(name)}"' for name in ("colspan", "rowspan") if cell.get(name))
        return f"<td{spans}>{f'c{next(cell_ids)}' if ''.join(cell.itertext()).strip() else ''}</td>"

    parts = (
        (etree.QName(part).localname, "".join(f"<tr>{''.join(map(render_cell, row))}</tr>" for row in part))
        for part in table.iterchildren(f"{V3_PREFIX}thead", f"{V3_PREFIX}tbody", f"{V3_PREFIX}tfoot")
    )
    return "<table>" + "".join(f"<{tag}>{rows}</{tag}>" for tag, rows in parts) + "</table>"


def parse_cell_ids(cells):
    """Return the id in each of `cells`, without trailing empty cells."""
    return " ".join(match[0] if (match := re.match(r"c\d+", str(cell))) else "-" for cell in cells).rstrip(
        " -"
    )


def read_with_pandas(table_markup):
    """Return the cell ids of each row, in the header or the body."""
    [frame] = pd.read_html(io.StringIO(table_markup), flavor="lxml")
    return set(filter(None, map(parse_cell_ids, [*frame.columns.to_frame().to_numpy().T, *frame.to_numpy()])))


def collapse_single_cell_rows(rows):
    return {re.sub(r"^(c\d+)(?: \1)+$", r"\1", row) for row in rows}


def classify_difference(table_markup):
    """Return the first kind of difference that accounts for all the rows of `table_markup`."""
    if re.search(r'span="\d*[^\d"]', table_markup):
        return "invalid span"  # pandas raises ValueError
    texts = get_column_values(read_passages(build_section(table_markup)), "text")
    rows = {parse_cell_ids(map(str.strip, text.split("|"))) for text in texts}
    pandas_rows = read_with_pandas(table_markup)
    if rows == pandas_rows:
        return "none"
    rows, pandas_rows = collapse_single_cell_rows(rows), collapse_single_cell_rows(pandas_rows)
    if rows == pandas_rows:
        return "single cell"
    kind = "row without text"
    if not rows <= pandas_rows:
        kind = "rowspan past its part"
        parts = [
            part for _, part in re.findall(r"<(thead|tbody|tfoot)>(.*?)</\1>", table_markup) if ">c" in part
        ]
        part_rows = (read_with_pandas(f"<table>{part}</table>") for part in parts)
        pandas_rows = collapse_single_cell_rows(set().union(*part_rows))
    cell_ids = {cell_id for row in rows for cell_id in row.split()}
    has_every_cell = cell_ids >= set(re.findall(r"c\d+", table_markup))
    return kind if rows <= pandas_rows and has_every_cell else table_markup


def count_differences(entries):
    markup_counts = Counter(
        build_table_markup(table)
        for file in read_entries(entries)
        for table in etree.fromstring(file.content).iter(f"{V3_PREFIX}table")
    )
    kind_counts = Counter()
    for table_markup, table_count in markup_counts.items():
        if ">c0<" in table_markup:
            kind_counts[classify_difference(table_markup)] += table_count
    return kind_counts


def test_differences_in_sampled_files_are_of_documented_kinds(shared_directory):
    kind_counts = count_differences(islice(find_entries([shared_directory / "labels"]), 0, None, 20))
    assert kind_counts["none"] > 100 and kind_counts.keys() <= DOCUMENTED_COUNTS.keys()


@pytest.mark.exhaustive
def test_differences_in_all_files_have_documented_counts(shared_directory):
    assert count_differences(find_entries([shared_directory / "labels"])) == DOCUMENTED_COUNTS
