import pytest

from extract.mining.frequencies.arms import build_drug_names
from extract.mining.frequencies.prose import read_sentence_frequency

DRUG_NAMES = build_drug_names("Zorbex", frozenset({"zorbamine"}))


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("The most common reactions (≥5%) were rash (20%), nausea (12%) and cough (6%).", (0.12, None)),
        ("Reactions were: rash 20%, and nausea 12%.", (0.12, None)),
        ("Reactions were nausea (12% vs. 4% with placebo) and rash.", (0.12, 0.04)),
        ("Reactions were nausea (placebo 4%; Zorbex 12%).", (0.12, 0.04)),
        ("Reactions more common than with placebo were nausea (12% vs 4%).", (0.12, 0.04)),
        ("Reactions (placebo, Zorbex) were nausea (4%, 12%).", (0.12, 0.04)),
        (
            "In trials, nausea occurred in 12% of Zorbex-treated patients and 4% of those on placebo.",
            (0.12, 0.04),
        ),
        ("In trials, nausea occurred in 12% of treated patients versus 4% with placebo.", (0.12, 0.04)),
        ("In all, nausea was reported in 24 (12%) patients on Zorbex and 60 (30%) on otherol.", (0.12, None)),
        (
            "The incidence of nausea was 4%, 9% and 12% on placebo, Zorbex and Zorbex XR, respectively.",
            (0.12, 0.04),
        ),
        ("In trials, 12% of patients experienced nausea.", (0.12, None)),
        ("Reactions were nausea (12% vs 4%).", None),
        ("Reactions were nausea (3% to 9%).", None),
        ("Reactions were nausea (<1%).", None),
        ("Reactions were nausea (by 3%).", None),
        ("Reactions were severe nausea (2%).", None),
        ("Reactions were vomiting and nausea (12%).", None),
        ("Reactions that led to discontinuation were nausea (2%).", None),
        ("In the placebo group, nausea occurred in 4% of patients.", None),
        ("In trials, nausea occurred in 30% of patients receiving otherol.", None),
        ("Reactions in more than 5% of patients were nausea and rash.", None),
        ("In trials, less than 1% of patients experienced nausea.", None),
    ],
)
def test_frequency_is_read_only_where_certain(sentence, expected):
    assert read_sentence_frequency(sentence, "nausea", DRUG_NAMES) == expected
