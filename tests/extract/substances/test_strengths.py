"""Parsing strengths, and comparing them across units."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extract.substances.strengths import StrengthError, convert_strength, parse_strengths, split_strength


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("0.75 g", (750, "mg", 1, "1"), True),
        ("750MG", (750, "mg", None, None), True),
        ("751 mg", (750, "mg", 1, "1"), False),
        ("1,000 mg", (1, "g", 1, "1"), True),
        ("50 \N{MICRO SIGN}g", (0.05, "mg", 1, "1"), True),
        ("100 mg/5 mL", (20, "mg", 1, "mL"), True),
        ("160 mg per teaspoon", (325, "mg", 10.15, "mL"), True),
        ("100 mg", (100, "mg", 5, "mL"), False),
        ("20 mg/mL", (20, "mg", 1, "g"), False),
        ("1%", (10, "mg", 1, "g"), True),
        ("0.9 % w/v", (9, "g", 1, "L"), True),
        ("1%", (10, "mg", 1, "1"), False),
        ("5 g/100 g", (50, "mg", 1, "g"), True),
        ("100,000 USP units/mL", (100_000, "[USP'U]", 1, "mL"), True),
        ("25 mcg/hr", (0.6, "mg", 1, "d"), True),
        ("1GM/VIAL", (1000, "mg", 1, "1"), True),
        ("6X", (6, "[hp_X]", 1, "1"), True),
    ],
)
def test_text_is_compared_with_label_columns(text, columns, expected):
    (strength,) = parse_strengths(text)
    label_strength = convert_strength(*columns)
    assert strength.is_equivalent(label_strength) is expected
    assert label_strength.is_equivalent(strength) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("875/125 mg", ["875 mg", "125 mg"]),
        ("2 g/0.25 g", ["2 g", "250 mg"]),
        ("875 mg-125 mg", ["875 mg", "125 mg"]),
        ("400 mg/57 mg per 5 mL", ["400 mg/5 mL", "57 mg/5 mL"]),
        ("5 mg/mL; 0.1%", ["5 mg/mL", "0.1%"]),
    ],
)
def test_combination_has_one_strength_for_each_active(text, expected):
    assert parse_strengths(text) == [strength for item in expected for strength in parse_strengths(item)]


@pytest.mark.parametrize(
    "text", ["", "500", "mg", "5 mgg", "0,5 mg", "0,500 g", "250/5 mL", "5 mg/0 mL", "-5 mg"]
)
def test_invalid_strength_is_rejected(text):
    with pytest.raises(StrengthError):
        parse_strengths(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("testol 100 mg / 5 mL syrup", ("testol syrup", "100 mg / 5 mL")),
        ("testol 12 hour", ("testol 12 hour", None)),
        ("testol 500", ("testol 500", None)),
    ],
)
def test_strength_with_unit_is_split_from_name(text, expected):
    assert split_strength(text) == expected


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(["5", "0", ".", ",", " ", "/", "-", "mg", "g", "mL", "%", "per"])).map("".join)
)
def test_any_text_is_rejected_or_equivalent_to_itself(text):
    try:
        strengths = parse_strengths(text)
    except StrengthError:
        return
    assert strengths and all(strength.is_equivalent(strength) for strength in strengths)
