"""The kind and the release of a dosage form."""

import pytest

from extract.substances.dosage_forms import find_stated_release, find_title_release, get_form_kind


@pytest.mark.parametrize(
    ("first_form", "second_form", "expected"),
    [
        ("TABLET", "TABLET, FILM COATED", True),
        ("CAPSULE", "Capsule, liquid filled", True),
        ("CAPSULE, DELAYED RELEASE", "CAPSULE, DELAYED RELEASE PELLETS", True),
        ("INJECTION", "INJECTION, SOLUTION, CONCENTRATE", True),
        ("FOR SUSPENSION", "POWDER, FOR SUSPENSION", True),
        ("SOLUTION", "SOLUTION/ DROPS", True),
        ("TABLET", "CAPSULE", False),
        ("TABLET", "TABLET, CHEWABLE", False),
        ("TABLET", "TABLET, FOR SUSPENSION", False),
        ("INJECTION", "INJECTION, SUSPENSION", False),
        ("INJECTION", "INJECTABLE, LIPOSOMAL", False),
        ("INJECTION", "INJECTION, POWDER, LYOPHILIZED, FOR SOLUTION", False),
        ("CREAM", "OINTMENT", False),
    ],
)
def test_forms_have_same_kind(first_form, second_form, expected):
    assert (get_form_kind(first_form, "") == get_form_kind(second_form, "")) is expected


def test_name_can_state_kind():
    assert get_form_kind("TABLET", "Testol Chewable") == get_form_kind("TABLET, CHEWABLE", "Testol")


@pytest.mark.parametrize(
    ("form", "names", "expected"),
    [
        ("TABLET, FILM COATED, EXTENDED RELEASE", "Testol", "extended"),
        ("CAPSULE", "Testol\nTestol Extended - Release", "extended"),
        ("TABLET", "Testol ER 500 mg", "extended"),
        ("TABLET", "EC-Testol", "delayed"),
        ("TABLET", "Dr. Smith's Testol", None),
        ("TABLET", "Testol Immediate Release", None),
    ],
)
def test_release_is_read_from_form_or_name(form, names, expected):
    assert find_stated_release(form, names) == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Testol Delayed-Release Capsules", "delayed"),
        (
            "See full prescribing information for Testol Capsules. TESTOL extended-release capsules",
            "extended",
        ),
        ("Testol Tablets and Testol Extended-release Tablets", None),
    ],
)
def test_title_states_release_only_of_all_its_forms(title, expected):
    assert find_title_release(title) == expected
