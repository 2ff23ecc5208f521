import pytest

from extract.substances.strength_names import list_strength_names
from extract.substances.strengths import parse_strengths


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.75 g", ["750 mg"]),
        ("0.25 mcg", ["0.00025 mg"]),
        ("1200000 units", ["1200000 unit"]),
        ("100 mg/3 mL", ["33.33 mg/mL"]),
        ("1%", ["10 mg/mL", "10 mg/g"]),
    ],
)
def test_strength_name_is_in_base_units_without_exponent(text, expected):
    assert list_strength_names(*parse_strengths(text)) == expected
