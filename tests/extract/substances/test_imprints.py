"""Comparing imprints."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.substances.imprints import is_partial_imprint, is_same_imprint, split_marks


@pytest.mark.parametrize(
    ("request_text", "imprint", "is_same", "is_partial"),
    [
        ("ip465", "IP;465", True, True),
        ("107 SG", "S;G;1;07", True, True),
        ("4 65 I P", "IP465", True, False),
        ("93 756", "93;756;93;756;", True, True),
        ("465", "IP;465", False, True),
        ("IP 46", "IP;465", False, False),
        ("IP 456", "IP;465", False, False),
        ("PI 465", "IP;465", False, False),
        ("5 5", "G;5", False, False),
    ],
)
def test_request_is_compared_with_imprint(request_text, imprint, is_same, is_partial):
    marks = split_marks(request_text), split_marks(imprint)
    assert (is_same_imprint(*marks), is_partial_imprint(*marks)) == (is_same, is_partial)


@given(st.lists(st.from_regex("[A-Z]{1,3}|[0-9]{1,3}", fullmatch=True), min_size=1, max_size=5), st.data())
def test_order_case_and_separators_are_ignored(marks, data):
    separator = data.draw(st.sampled_from(["", " ", "-", " / "]))
    request = separator.join(data.draw(st.permutations(marks))).lower()
    assert is_same_imprint(split_marks(request), split_marks(";".join(marks)))
