import pytest

from pipeline.datasets import SPLIT_NAMES
from pipeline.stages.filter import filter_triples
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_product,
    build_quantity,
    extract_rows,
)
from tests.pipeline.datasets.test_formulations import build_source

APPEARANCE_XML = "".join(
    f'<subjectOf><characteristic><code code="{code}"/><value {attributes}/></characteristic></subjectOf>'
    for code, attributes in [
        ("SPLCOLOR", 'displayName="white"'),
        ("SPLCOLOR", 'displayName="BLUE"'),
        ("SPLSHAPE", 'displayName="Round"'),
        ("SPLSIZE", 'value="9" unit="mm"'),
        ("SPLSCORE", 'value="2"'),
    ]
)
# The labeler, NDC, source NDC and strength of each product.
PRODUCT_SPECIFICATIONS = {
    "Original": ("Maker, Inc.", "1111-0001", "", build_quantity(0.2, "g")),
    "Syrup": ("Maker, Inc.", "1111-0002", "", build_quantity(100, "mg", 5, "mL")),
    "Cream": ("MAKER INC", "1111-0003", "", build_quantity(1, "g", 100, "g")),
    "Repackaged": ("Packer", "22222-001", "01111-0001-30", ""),
    "Repackaged twice": ("Clinic", "33333-001", "22222-001", ""),
    "Absent product": ("Packer", "22222-002", "1111-0099", ""),
    "Absent labeler": ("Packer", "22222-003", "44444-001", ""),
    "Self-reference": ("Distributor", "55555-001", "55555-001", ""),
    "Irregular source": ("Importer", "66666-001", "X12", ""),
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    directory, files = tmp_path_factory.mktemp("attributes"), {}
    for index, (name, (labeler, ndc, source_ndc, quantity)) in enumerate(PRODUCT_SPECIFICATIONS.items()):
        inner_xml = build_ingredient(name, f"U{index}", "ACTIB", quantity) + build_ingredient("TALC", "UT")
        product = build_product(
            name, ndc, "TABLET", inner_xml + build_source(source_ndc) * bool(source_ndc), APPEARANCE_XML
        )
        files[f"{index}.xml"] = build_label(product, set_id=f"set-{index}", labeler=labeler)
    extract_rows(directory, files)
    return filter_triples(directory / "out", directory / "datasets").datasets["formulations"]


def list_tails(dataset, product_name, relation):
    head = dataset.tables["products"].set_index("name").loc[product_name, "head"]
    triples = dataset.concat_triples(*SPLIT_NAMES, "given")
    return sorted(triples.loc[(triples["head"] == head) & (triples["relation"] == relation), "tail"])


@pytest.mark.parametrize(
    ("product_name", "relation", "expected"),
    [
        ("Cream", "labeler", ["Maker, Inc."]),
        ("Repackaged", "labeler", ["Maker, Inc."]),
        ("Repackaged twice", "labeler", ["Maker, Inc."]),
        ("Absent product", "labeler", ["Maker, Inc."]),
        ("Absent labeler", "labeler", ["NDC labeler code 44444"]),
        ("Self-reference", "labeler", ["Distributor"]),
        ("Irregular source", "labeler", ["Importer"]),
        ("Original", "strength", ["200 mg"]),
        ("Syrup", "strength", ["20 mg/mL"]),
        ("Cream", "strength", ["10 mg/g"]),
        ("Repackaged", "strength", []),
        ("Original", "color", ["BLUE", "WHITE"]),
        ("Original", "shape", ["ROUND"]),
        ("Original", "size", ["9 mm"]),
        ("Original", "score", ["2"]),
    ],
)
def test_formulation_has_normalized_attributes(dataset, product_name, relation, expected):
    assert list_tails(dataset, product_name, relation) == expected


def test_attribute_tails_are_not_candidates(dataset):
    is_candidate = dataset.tables["entities"].query("side == 'tail'").set_index("name")["candidate"]
    assert is_candidate["TALC"] and not is_candidate[["ROUND", "WHITE", "9 mm"]].any()
