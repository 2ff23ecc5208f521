"""Spelling suggestions."""

import pytest

from pipeline.errors import find_nearest

CHOICES = ["zinc", "inert", "x", "g", "mg", "Keppra", "metformin hcl er", "metformin", "Loop Diuretic"]


@pytest.mark.parametrize(
    ("word", "expected_matches"),
    [
        ("neurontin", []),
        ("furlongs", []),
        ("%", []),
        ("mgg", ["mg"]),
        ("metfromin", ["metformin", "metformin hcl er"]),
        ("KEPPRA XR", ["Keppra"]),
        ("diuretik", ["Loop Diuretic"]),
        ("loopdiuretic", ["Loop Diuretic"]),
    ],
)
def test_only_close_names_are_suggested(word, expected_matches):
    assert find_nearest(word, CHOICES) == expected_matches
