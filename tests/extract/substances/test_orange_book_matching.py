import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.reference.equivalence import compare_ratings
from extract.substances.orange_book_matching import (
    ActiveStrength,
    OrangeBookEntry,
    match_entries,
    parse_application_number,
    parse_entry_strengths,
)
from extract.substances.strengths import parse_strengths


def build_entry(strength, codes="AB", ingredient="TESTOL SODIUM", form="TABLET", **fields):
    entry = OrangeBookEntry("000001", "001", ingredient, form, "ORAL", strength, codes.split(), "RX")
    return entry._replace(**fields)


def match_product(strength, *entries, names=("Testol Sodium",), form="TABLET"):
    actives = list(map(ActiveStrength, names, parse_strengths(strength), strict=True))
    return match_entries(form, actives, entries)


@pytest.mark.parametrize(
    ("label_strength", "entry_strength", "is_match"),
    [
        ("1000 mg", "1GM", True),
        ("500 mg", "EQ 500MG BASE", True),
        ("550 mg", "EQ 500MG BASE", True),
        ("47.5 mg", "EQ 50MG TARTRATE", True),
        ("250 mg/5 mL", "EQ 250MG VALPROIC ACID/5ML", True),
        ("10 mg/g", "1%", True),
        ("16.05 mg/mL", "1.5%", True),
        ("20 mg/2 mL", "EQ 100MG BASE/10ML (EQ 10MG BASE/ML)", True),
        ("100000 unit/mL", "100,000 UNITS/ML", True),
        ("10 unit/mL", "100USP UNITS/10ML", True),
        ("17.5 g", "17.5GM/BOT", True),
        ("50000 unit", "50,000 IU", True),
        ("500 mg/10 mL", "500MG/VIAL", True),
        ("550 mg", "500MG", False),
        ("750 mg", "EQ 500MG BASE", False),
        ("400 mg", "EQ 500MG BASE", False),
        ("5 mg/mL", "10MG/ML", False),
        ("20 mg/g", "1%", False),
        ("5 mg", "N/A", False),
    ],
)
def test_label_strength_is_compared_with_entry_strength(label_strength, entry_strength, is_match):
    assert bool(match_product(label_strength, build_entry(entry_strength))) == is_match


def test_exact_strength_precedes_salt_conversion_which_must_be_unambiguous():
    entries = build_entry("EQ 250MG BASE", "AB1"), build_entry("EQ 300MG BASE", "AB1 AB2")
    assert match_product("300 mg", *entries).te_codes == ["AB1", "AB2"]
    assert match_product("330 mg", *entries) is None


def test_combination_strengths_are_paired_by_ingredient():
    entry = build_entry("5MG;10MG", ingredient="ALPHATOL; BETAMYCIN ACID")
    assert match_product("10 mg/5 mg", entry, names=("BETAMYCINATE", "ALPHATOL"))
    assert not match_product("5 mg/10 mg", entry, names=("BETAMYCINATE", "ALPHATOL"))
    assert not match_product("5 mg", entry, names=("ALPHATOL",))


@pytest.mark.parametrize(
    "product", [{"names": ("OTHEROL",)}, {"form": "TABLET, EXTENDED RELEASE"}, {"form": "SUPPOSITORY"}]
)
def test_application_of_another_drug_or_form_does_not_match(product):
    assert match_product("5 mg", build_entry("5MG"), **product) is None


def test_entry_is_chosen_by_form_and_then_by_marketing_type():
    entries = [build_entry("5MG", "", marketing_type="DISCN"), build_entry("5MG", "AA")]
    entries.append(build_entry("5MG", "BX", form="TABLET, CHEWABLE"))
    assert match_product("5 mg", *entries).te_codes == ["AA"]
    assert match_product("5 mg", *entries, form="TABLET, CHEWABLE").te_codes == ["BX"]


def test_indistinguishable_entries_with_different_codes_do_not_match():
    assert match_product("5 mg", build_entry("5MG", "AB1"), build_entry("5MG", "AB2")) is None


@pytest.mark.parametrize(
    ("first_codes", "second_codes", "second_fields", "expected"),
    [
        ("AB", "AB", {}, "equivalent"),
        ("AB1 AB3", "AB3", {}, "equivalent"),
        ("AB1", "AB2", {}, "not_equivalent"),
        ("AB1", "AB", {}, "not_equivalent"),
        ("BX", "BX", {}, "not_equivalent"),
        ("AB", "AB", {"form": "CAPSULE"}, "not_equivalent"),
        ("AB", "", {}, "not_rated"),
        ("", "", {"application_number": "000001"}, "same_application"),
        ("AB", "AB", {"strength": "2GM"}, "unknown"),
    ],
)
def test_ratings_are_compared_by_code_and_form(first_codes, second_codes, second_fields, expected):
    second_entry = build_entry("1GM", second_codes, application_number="000002")._replace(**second_fields)
    entries = build_entry("1000MG", first_codes), second_entry
    assert compare_ratings(*(match_product("1 g", entry) for entry in entries)) == expected


def test_container_sizes_of_one_concentration_are_rated_separately():
    entries = [
        build_entry(f"{amount} (100MG/ML)", "AP", form="INJECTABLE", product_number=amount)
        for amount in ("30MG/0.3ML", "40MG/0.4ML")
    ]
    small_size_rating, large_size_rating, any_size_rating = (
        match_product(strength, *entries, form="INJECTION")
        for strength in ("30 mg/0.3 mL", "40 mg/0.4 mL", "100 mg/mL")
    )
    assert (
        compare_ratings(small_size_rating, large_size_rating),
        compare_ratings(small_size_rating, any_size_rating),
    ) == (
        "not_equivalent",
        "equivalent",
    )


def test_application_number_is_its_digits_unless_it_is_not_a_human_drug():
    texts = ["ANDA020702", "NDA20702", "n 020702", "ANADA200702", "part343", "M012", None]
    assert list(map(parse_application_number, texts)) == ["020702"] * 3 + [None] * 4


@given(st.lists(st.sampled_from([*"015.,;/()% -", "EQ ", "MG", "ML", " BASE", "N/A", " UNITS"])).map("".join))
def test_any_strength_text_gives_nonnegative_readings(text):
    strengths = parse_entry_strengths("ALPHATOL; BETAMYCIN", text)
    assert all(reading.ratio >= 0 for strength in strengths for reading in strength.readings)
