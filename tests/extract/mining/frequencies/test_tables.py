import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.mining.frequencies.arms import build_drug_names
from extract.mining.frequencies.tables import parse_table

DRUG_NAMES = build_drug_names("Zorbex XR", frozenset({"zorbamine hydrochloride"}))


def read_frequency(table, caption="", drug_names=DRUG_NAMES, tail="nausea"):
    """Return the frequency of `tail` in the last row of `table`, whose rows are separated by " // "."""
    return parse_table(tuple(table.split(" // ")), caption, drug_names)[-1].get_frequency(tail)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("| Zorbex | Placebo // Nausea | 12% | 4.1 %", (0.12, 0.041)),
        ("| Placebo\nN=90\n% | Zorbamine\nN=95\n% // Nausea^a | 4 | 12", (0.12, 0.04)),
        ("| Zorbex | Placebo // | n (%) | n (%) // Nausea | 24 (12) | 0", (0.12, 0)),
        ("| Zorbex % (n) | Vehicle % (n) // Nausea | 12 (24) | 4 (8)", (0.12, 0.04)),
        ("| Zorbex (N=200) | Placebo (N=100) // Nausea | 24 (12) | 4 (4)", (0.12, 0.04)),
        ("| Zorbex | Placebo // Nausea | 24/200 (12%) | 4/100\n(4%)", (0.12, 0.04)),
        (
            "| Zorbex | Zorbex | Placebo | Placebo // | n | % | n | % // Nausea | 24 | 12 | 8 | 4",
            (0.12, 0.04),
        ),
        ("| Placebo | 5 mg | 10 mg | 20 mg // Nausea | 4% | <1% | 12% | 9%", (0.12, 0.04)),
        ("| Zorbex | Zorbex | Placebo // | 5 mg % | 10 mg % | % // Nausea | 6 | 12 | 4", (0.12, 0.04)),
        ("| Zorbex | Otherol | Placebo // Nausea | 12% | 30% | 4%", (0.12, 0.04)),
        ("| Otherol | Zorbex // Nausea | 30% | 12%", (0.12, None)),
        ("| Zorbex | Placebo // Nausea | 12% | <1%", (0.12, None)),
        ("| Zorbex + Otherol | Placebo + Otherol // Nausea | 12% | 4%", (0.12, 0.04)),
        ("| Zorbex + placebo | Otherol + placebo // Nausea | 12% | 30%", (0.12, None)),
        (
            "| RA | RA | OA | OA // | Zorbex | Placebo | Zorbex | Placebo // Nausea | 5% | 1% | 12% | 4%",
            (0.12, 0.04),
        ),
        (
            "| Trial 1 | Trial 1 | Trial 2 // | Zorbex | Placebo | Zorbex // Nausea | 5% | 1% | 12%",
            (0.12, None),
        ),
        ("| Zorbex | Zorbex // | Grade 3-4 (%) | All Grades (%) // Nausea | 2 | 12", (0.12, None)),
        ("| Q + P % | P % // Q = zorbamine, P = prednisone // Nausea | 12 | 30", (0.12, None)),
        (
            "| Zorbex % | Placebo % // Rash | \u02c21 | 0 // Pain | \u02c21 | 0 // Nausea | 12 | 4",
            (0.12, 0.04),
        ),
        ("| ZBX | OTH // Nausea | 12% | 30%", (0.12, None)),
        ("| | Zorbex % | Placebo % // Digestive | Nausea | 12 | 4", (0.12, 0.04)),
        ("| Zorbex % | Placebo % // Digestive System\nVomiting\nNausea | 7\n12 | 2\n4", (0.12, 0.04)),
        (
            "| Zorbex | Placebo // Rash | 1% | 2% // Children | Placebo | Zorbex // Nausea | 4% | 12%",
            (0.12, 0.04),
        ),
        ("Reaction | Percent incidence // Nausea | 12", (0.12, None)),
    ],
)
def test_rates_are_read(table, expected):
    assert read_frequency(table) == expected


@pytest.mark.parametrize(
    "table",
    [
        "| Group A | Group B // Nausea | 12% | 4%",
        "Nausea | 12% | 4%",
        "| Zorbex (N=200) | Placebo (N=100) // Nausea | 24 | 4",
        "| Zorbex | Placebo // Nausea | 24 (12) | 4 (4)",
        "| Comparator | Placebo // Nausea | 12% | 4%",
        "| Placebo // Nausea | 4%",
        "| Zorbex | Placebo | Zorbex | Placebo // Nausea | 5% | 1% | 12% | 4%",
        "| Zorbex | Placebo // Nausea | <1% | 0%",
        "| Zorbex | Zorbex // | Grade 3 (%) | Grade 4 (%) // Nausea | 2 | 1",
        "| Zorbex n (%/year) | Placebo n (%/year) // Nausea | 24 (1.2) | 4 (0.4)",
        "| Zorbex | Placebo // Nausea/vomiting | 12% | 4%",
        "| Zorbex | Placebo // Severe nausea | 12% | 4%",
        "| Zorbex | Placebo // Dyspepsia [includes nausea] | 12% | 4%",
        "| Zorbex | Placebo // Rash | 5% | 1% // Serious reactions // Nausea | 2% | 1%",
        "| Zorbex % | Placebo % // Digestive\nDry mouth Vomiting\nNausea | 3\n7\n12 | 1\n2\n4",
        "| Zorbex | Placebo // n | % | n | % // Nausea | 24 | 12 | 8 | 4",
        "| Extended-release zorbamine | Immediate-release zorbamine // Nausea | 5% | 12%",
    ],
)
def test_ambiguous_rate_is_null(table):
    assert read_frequency(table) is None


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Adverse reactions (% of patients)", (0.12, 0.04)),
        ("Adverse reactions in at least 2% of patients", None),
        ("Percentage who discontinued because of a reaction", None),
    ],
)
def test_caption_determines_meaning_of_bare_numbers(caption, expected):
    assert read_frequency("| Zorbex | Placebo // Nausea | 12 | 4", caption) == expected


@pytest.mark.parametrize(
    ("row_texts", "expected"),
    [
        (("| % | %", "| Zorbex | Placebo", "Nausea | 12 | 4"), "| % > Zorbex | % > Placebo"),
        (("Rash | 3%", "Nausea | 12%"), ""),
    ],
)
def test_incomplete_or_false_stored_header_is_replaced(row_texts, expected):
    assert parse_table(row_texts, "", DRUG_NAMES, row_texts[0])[-1].header == expected


def test_combination_takes_column_with_all_its_actives():
    drug_names = build_drug_names("Duozor", frozenset({"zorbamine and otherol"}))
    table = "| Placebo | Otherol | Zorbamine | Zorbamine + otherol // Nausea | 4% | 30% | 20% | 12%"
    assert read_frequency(table, drug_names=drug_names) == (0.12, 0.04)


@given(st.lists(st.integers(0, 100), min_size=4, max_size=4), st.permutations(range(4)))
def test_column_order_does_not_matter(rates, order):
    headings = ["Zorbex 5 mg", "Zorbex 10 mg", "Placebo", "Otherol"]
    header = " | ".join(f"{headings[index]} (%)" for index in order)
    cells = " | ".join(str(rates[index]) for index in order)
    assert read_frequency(f"| {header} // Nausea | {cells}") == (max(rates[:2]) / 100, rates[2] / 100)


CELLS = st.sampled_from(
    ["", "Zorbex", "Placebo", "%", "N=", "1.2.3", "5", "1,5%", "(3)", ".", "4\n5", "Nausea", "200%"]
)


@given(st.lists(st.lists(CELLS, min_size=1, max_size=4).map(" | ".join), min_size=1, max_size=5))
def test_malformed_table_gives_only_fractions(row_texts):
    rows = parse_table(tuple(row_texts), "%", DRUG_NAMES)
    assert len(rows) == len(row_texts)
    assert all(0 <= frequency.drug <= 1 for row in rows for frequency in row.frequencies.values())
