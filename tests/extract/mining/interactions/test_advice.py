import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extract.mining.interactions.advice import (
    classify_management,
    get_clause,
    is_without_effect,
)
from extract.mining.interactions.mechanisms import predict_mechanism
from extract.mining.interactions.substances import INTERACTION_WEIGHTS_PATH
from extract.mining.weights import load_span_model


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zorbex is contraindicated with pimozide.", "contraindicated"),
        ("Pimozide levels rise [see Contraindications (4)].", "unspecified"),
        ("Zorbex is not contraindicated with digoxin, but monitor its levels.", "monitor"),
        ("Zorbex should not be taken with rifampin.", "avoid"),
        ("Use with rifampin is generally not recommended.", "avoid"),
        ("If rifampin cannot be avoided, double the Zorbex dose.", "adjust_dose"),
        ("Monitor lithium levels to avoid toxicity.", "monitor"),
        ("With verapamil, do not exceed 10 mg daily.", "adjust_dose"),
        ("Take Zorbex at least 2 hours before antacids.", "adjust_dose"),
        ("No dose adjustment is needed with digoxin.", "unspecified"),
        ("The data do not suggest the need for dose adjustment.", "unspecified"),
        ("Use an alternative method of contraception with rifampin.", "unspecified"),
        ("Rifampin reduced the exposure after a single dose.", "unspecified"),
        ("As probenecid is contraindicated in infants, do not use this regimen in children.", "unspecified"),
        ("Concomitant use with calcium is contraindicated in neonates.", "contraindicated"),
        ("Clarithromycin is contraindicated for co-administration with certain drugs.", "unspecified"),
        ("Milrinone must not be administered in the same infusion.", "unspecified"),
        ("Zorbex should be temporarily discontinued in patients given iodinated contrast.", "avoid"),
        ("The risk is lowered by a reduction in the dose of insulin.", "adjust_dose"),
        ("The AUC fell by 7% when Zorbex was administered 4 hours before colesevelam.", "unspecified"),
        ("The heart rate falls after the first titration dose.", "unspecified"),
        ("Use caution with sedatives: the reaction can be fatal.", "unspecified"),
    ],
)
def test_management_is_what_the_text_advises(text, expected):
    assert classify_management(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rifampin lowers the plasma concentration of Zorbex and its effect.", "pharmacokinetic"),
        ("Aspirin increases the risk of bleeding.", "pharmacodynamic"),
        ("Spironolactone raises serum potassium levels, and can cause hyperkalemia.", "pharmacodynamic"),
        ("Avoid rifampin.", "unspecified"),
    ],
)
def test_mechanism_is_the_change_that_the_text_describes(text, expected):
    assert predict_mechanism(text, load_span_model(INTERACTION_WEIGHTS_PATH)) == expected


def test_lack_of_effect_applies_only_to_its_clause():
    text = "Zorbex did not alter digoxin levels, but it doubled those of lithium."
    assert is_without_effect(get_clause(text, text.index("digoxin")))
    assert not is_without_effect(get_clause(text, text.index("lithium")))


def test_advice_overrides_a_lack_of_effect():
    assert not is_without_effect("Zorbex did not alter warfarin levels, and the INR should be monitored.")


@settings(derandomize=True, max_examples=50)
@given(
    st.lists(st.sampled_from(["but ", "; ", "(", ")", "digoxin ", "•"]), min_size=1).map("".join), st.data()
)
def test_clause_contains_its_offset(text, data):
    offset = data.draw(st.integers(0, len(text) - 1))
    assert text[offset] in get_clause(text, offset)
