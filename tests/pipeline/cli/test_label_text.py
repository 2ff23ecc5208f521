from hypothesis import given
from hypothesis import strategies as st

from pipeline.cli.label_text import format_passages


def format_table(rows, width):
    """Return the lines of a table of `rows`, without its section's heading and its rules."""
    heading = {"parent_titles": None, "title": "T", "topic": None, "block": 0, "kind": "row"}
    passages = [heading | {"cells": row, "text": " | ".join(row), "header_cells": rows[0]} for row in rows]
    return [line for line in list(format_passages(passages, width))[4:] if line.strip("- ")]


def test_repeated_column_is_printed_once_and_equal_values_are_kept():
    rows = [["Event", "Event", "Drug", "Placebo"], ["Skin"], ["Rash", "Rash", "2", "2"]]
    assert format_table(rows, 80) == ["Event  Drug  Placebo", "Skin", "Rash   2     2"]


def test_stacked_values_stay_beside_their_names():
    rows = [["Response\nFirst week\nLast week", "10%\n20%"]]
    assert format_table(rows, 13) == ["Response", "First     10%", "week", "Last      20%", "week"]


def test_table_wider_than_terminal_prints_each_cell_with_its_heading():
    rows = [["Reaction", "Treatment", "Comparator"], ["Nausea", "12%", "4%"]]
    assert format_table(rows, 20)[-3:] == ["Reaction: Nausea", "Treatment: 12%", "Comparator: 4%"]


@given(
    st.lists(st.lists(st.text("ab1 \n\x1b", max_size=30), min_size=1, max_size=8), min_size=1),
    st.integers(20, 80),
)
def test_any_table_is_printable_and_fits_the_width(rows, width):
    assert all(line.isprintable() and len(line) <= width for line in format_table(rows, width))
