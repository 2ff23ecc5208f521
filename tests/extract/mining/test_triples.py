import pandas as pd
import pyarrow as pa

from extract.mining.abbreviations import select_definition_texts
from extract.mining.concepts import assign_concepts
from extract.mining.triples import TEXT_TRIPLES_SCHEMA, build_triples
from extract.spl.schemas import build_schema

HEADER = "| Zorbex (%) | Placebo (%)"
PRODUCTS = pa.table({"set_id": ["a"], "name": ["Zorbex"], "generic_name": ["zorbamine"]})
PASSAGES = [
    {"code": "34066-1", "kind": "paragraph", "text": "Zorbex can cause pain."},
    {"kind": "paragraph", "text": "Reactions were pain (9%) and rash (2%)."},
    {"kind": "row", "block": 0, "table_header": HEADER, "text": HEADER},
    {"kind": "row", "block": 0, "table_header": HEADER, "text": "Pain | 6 | 3"},
    {"kind": "row", "block": 0, "table_header": HEADER, "text": "Cough | <1 | 0"},
    {"kind": "row", "block": 0, "table_header": HEADER, "text": "Gout | 0 | 2"},
    {"kind": "paragraph", "text": "Some patients discontinued because of:"},
    {"kind": "item", "block": 1, "text": "fever (1%)"},
]


def build_rows(*occurrences):
    """Return the triples by concept. An occurrence is a position in `PASSAGES`, a tail and a score."""
    defaults = {"set_id": "a", "section": 0, "code": "34084-4"}
    sections = pa.Table.from_pylist(
        [defaults | passage | {"position": index} for index, passage in enumerate(PASSAGES)],
        build_schema("sections"),
    )
    mentions = pd.DataFrame(occurrences, columns=["position", "tail", "score"]).assign(
        set_id="a",
        head="Zorbex",
        relation="side_effects",
        evidence=[PASSAGES[row[0]]["text"] for row in occurrences],
    )
    triples = build_triples(assign_concepts(mentions, select_definition_texts(sections)), sections, PRODUCTS)
    assert triples.schema == TEXT_TRIPLES_SCHEMA
    return {row["concept"]: row for row in triples.to_pylist()}


def test_table_row_is_evidence_with_its_header_and_keeps_best_score_and_boxed_warning():
    assert build_rows((0, "pain", 0.99), (1, "pain", 0.9), (3, "Pain", 0.8)) == {
        "pain": {
            "head": "Zorbex",
            "relation": "side_effects",
            "tail": "Pain",
            "set_id": "a",
            "score": 0.99,
            "concept": "pain",
            "concept_id": "HP:0012531",
            "nearest_hpo_id": "HP:0012531",
            "frequency": 0.06,
            "placebo_frequency": 0.03,
            "boxed_warning": True,
            "evidence": f"{HEADER}\nPain | 6 | 3",
            "section_code": "34084-4",
            "position": 3,
            "mechanism": None,
            "management": None,
        }
    }


def test_improbable_occurrence_gives_neither_frequency_nor_boxed_warning():
    row = build_rows((0, "pain", 0.3), (1, "pain", 0.9), (3, "Pain", 0.3))["pain"]
    assert (row["frequency"], row["position"], row["boxed_warning"]) == (0.09, 1, False)


def test_row_without_frequency_still_has_its_header():
    row = build_rows((4, "Cough", 0.9))["cough"]
    assert (row["frequency"], row["evidence"]) == (None, f"{HEADER}\nCough | <1 | 0")


def test_item_under_discontinuation_introduction_has_no_frequency():
    assert build_rows((7, "fever", 0.9))["fever"]["frequency"] is None


def test_reaction_that_only_placebo_had_gives_no_triple():
    assert build_rows((5, "Gout", 0.9)) == {}


def test_no_mentions_give_no_triples():
    assert build_rows() == {}
