import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.substances.excipients import EXCIPIENTS_PATH, identify_excipient

CATALOGUE = tomllib.loads(EXCIPIENTS_PATH.read_text())


@pytest.mark.parametrize(
    ("name", "expected_name", "expected_function"),
    [
        ("HYPROMELLOSE 2208 (100000 MPA.S)", "HYPROMELLOSE", "film former"),
        ("Hypromelloses", "HYPROMELLOSE", "film former"),
        ("HYPROMELLOSE PHTHALATE (31% PHTHALATE, 40 CST)", "HYPROMELLOSE PHTHALATE", "enteric coating"),
        ("POVIDONE K29/32", "POVIDONE", "binder"),
        ("CROSPOVIDONE (12 MPA.S AT 5%)", "CROSPOVIDONE", "disintegrant"),
        ("CELLULOSE, MICROCRYSTALLINE", "MICROCRYSTALLINE CELLULOSE", "diluent"),
        ("ANHYDROUS LACTOSE", "LACTOSE", "diluent"),
        ("POLYETHYLENE GLYCOL, UNSPECIFIED", "POLYETHYLENE GLYCOL", "plasticizer"),
        ("SODIUM STARCH GLYCOLATE TYPE A POTATO", "SODIUM STARCH GLYCOLATE", "disintegrant"),
        ("SODIUM PHOSPHATE, DIBASIC, DIHYDRATE", "DIBASIC SODIUM PHOSPHATE", "buffer"),
        ("SODIUM PHOSPHATE, MONOBASIC", "MONOBASIC SODIUM PHOSPHATE", "buffer"),
        ("FD&C BLUE NO. 1", "FD&C BLUE NO. 1", "colorant"),
        ("FD&C Blue #2--Aluminum Lake", "FD&C BLUE NO. 2", "colorant"),
        (
            "HYDROXYPROPYL CELLULOSE, LOW SUBSTITUTED",
            "LOW-SUBSTITUTED HYDROXYPROPYL CELLULOSE",
            "disintegrant",
        ),
        ("MAGNESIUM STEARATE", "MAGNESIUM STEARATE", "lubricant"),
        ("Invented Pigments 7", "INVENTED PIGMENTS 7", None),
    ],
)
def test_grade_is_assigned_to_its_excipient(name, expected_name, expected_function):
    excipient = identify_excipient(name)
    assert (excipient.name, next(iter(excipient.functions), None)) == (expected_name, expected_function)


def test_each_listed_name_and_alias_is_reachable():
    for name, expected in ({name: name for name in CATALOGUE["functions"]} | CATALOGUE["aliases"]).items():
        assert identify_excipient(name).name == expected.upper() and identify_excipient(name).functions


@given(
    st.sampled_from(sorted(CATALOGUE["functions"])),
    st.sampled_from(
        [" 400", " K30", " (15 MPA.S)", ", UNSPECIFIED", " MONOHYDRATE", " 2910 (5 CPS)", " TYPE A"]
    ),
)
def test_grade_suffix_does_not_change_the_excipient(name, suffix):
    assert identify_excipient(name.title() + suffix) == identify_excipient(name)
