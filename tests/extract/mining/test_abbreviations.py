import pandas as pd
import pyarrow as pa
import pytest

from extract.mining.abbreviations import find_definitions, select_definition_texts
from extract.mining.concepts import assign_concepts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("For adults with social anxiety disorder (SAD).", {"SAD": "social anxiety disorder"}),
        (
            "5.1 Transfusion-Related Acute Lung Injury (TRALI)",
            {"TRALI": "Transfusion-Related Acute Lung Injury"},
        ),
        ("It may cause diabetic ketoacidosis [DKA].", {"DKA": "diabetic ketoacidosis"}),
        ("Cases of torsade de pointes (TdP; see below)", {"TdP": "torsade de pointes"}),
        ("Treat urinary tract infections (UTIs) early", {"UTI": "urinary tract infections"}),
        ("CRS (cytokine release syndrome) occurred", {"CRS": "cytokine release syndrome"}),
        ("PE = pleural effusion; NR = not reported", {"PE": "pleural effusion", "NR": "not reported"}),
        ("in two trials (USA) of CHF (NYHA class II)", {}),
    ],
)
def test_definitions_are_found(text, expected):
    assert find_definitions(text) == expected


def test_definition_applies_to_all_sections_of_its_label_only():
    sections = pa.table(
        {
            "set_id": ["a", "b", "c"],
            "text": ["Men with premature ejaculation (PE) were studied.", "PE occurred.", "PE occurred."],
            "title": [None, None, "Pleural Effusion (PE)"],
            "parent_titles": pa.nulls(3, pa.string()),
        }
    )
    mentions = pd.DataFrame({"set_id": ["a", "b", "c", "a"], "tail": ["PE", "PE", "PE", "rash"]})
    concepts = assign_concepts(mentions, select_definition_texts(sections))["concept"]
    assert list(concepts) == ["premature ejaculation", "pulmonary embolism", "pleural effusion", "skin rash"]
