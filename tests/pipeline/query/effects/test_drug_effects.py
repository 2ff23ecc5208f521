import pytest

from extract.spl.passage_index import format_parquet_scan
from pipeline.query.effects.drug_effects import DRUG_EFFECTS_QUERY
from pipeline.query.effects.label_effects import list_label_effects
from pipeline.stages.extract import extract_labels
from pipeline.storage.connections import create_connection
from pipeline.storage.tables import open_tables
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_part,
    build_product,
    build_route,
    write_files,
)

MOIETY_XML = (
    '<activeMoiety><activeMoiety><code code="M1"/><name>TESTOLIN</name></activeMoiety></activeMoiety>'
)
BASE_XML = build_ingredient("TESTOLIN", "M1", "ACTIB", inner_xml=MOIETY_XML)
SALT_XML = build_ingredient("TESTOLIN SODIUM", "S1", "ACTIM", inner_xml=MOIETY_XML)
OTHER_XML = build_ingredient("OTHEROL", "M2", "ACTIB")
ORAL_XML = build_route("ORAL")
KIT_PARTS_XML = "".join(
    build_part("Part", "TABLET", active_xml, ORAL_XML) for active_xml in (BASE_XML, OTHER_XML)
)
PRODUCTS_BY_SET_ID = {
    "base": build_product(inner_xml=BASE_XML, outer_xml=ORAL_XML)
    + build_product(ndc="1234-0001", inner_xml=BASE_XML, outer_xml=ORAL_XML)
    + build_product("Sibling", "1234-0002", inner_xml=OTHER_XML, outer_xml=ORAL_XML),
    "salt": build_product(inner_xml=SALT_XML, outer_xml=ORAL_XML),
    "silent": build_product(inner_xml=SALT_XML, outer_xml=ORAL_XML),
    "cream": build_product(inner_xml=BASE_XML, outer_xml=build_route("TOPICAL")),
    "kit": build_product(form="KIT", inner_xml=KIT_PARTS_XML),
}
ROWS = [
    {
        "set_id": "base",
        "tail": "itching",
        "frequency": 0.02,
        "placebo_frequency": 0.01,
        "boxed_warning": True,
    },
    {"set_id": "base", "tail": "pruritus", "frequency": 0.04, "placebo_frequency": 0.03},
    {"set_id": "base", "tail": "nausea", "head": "Sibling"},
    {"set_id": "salt", "tail": "itch", "frequency": 0.1},
    {"set_id": "silent", "tail": "itch", "score": 0.3},
    {"set_id": "cream", "tail": "itch"},
    {"set_id": "kit", "tail": "itch"},
]


@pytest.fixture(scope="module")
def text_triples(write_text_triples):
    return write_text_triples(ROWS)


def test_triples_are_grouped_by_moieties_and_route(text_triples, tmp_path):
    files = {f"{set_id}.xml": build_label(xml, set_id=set_id) for set_id, xml in PRODUCTS_BY_SET_ID.items()}
    extract_labels([write_files(tmp_path / "labels", files)], tmp_path / "tables", workers=1)
    tables = open_tables(tmp_path / "tables")
    with text_triples.open_connection() as connection:
        for name in ("labels", "products", "ingredients"):
            connection.execute(
                f"CREATE VIEW {name} AS FROM {format_parquet_scan(map(str, tables.list_parts(name)))}"
            )
        columns = (
            "drug, route, concept, label_count, drug_label_count, min_frequency, max_frequency, "
            "max_placebo_frequency, boxed_warning, set_id"
        )
        rows = connection.execute(f"SELECT {columns} FROM ({DRUG_EFFECTS_QUERY})").fetchall()
    assert rows == [
        ("otherol", "ORAL", "nausea", 1, 1, None, None, None, False, "base"),
        ("otherol / testolin", "ORAL", "pruritus", 1, 1, None, None, None, False, "kit"),
        ("testolin", "ORAL", "pruritus", 2, 3, 0.04, 0.1, 0.03, True, "salt"),
        ("testolin", "TOPICAL", "pruritus", 1, 1, None, None, None, False, "cream"),
    ]


def test_label_has_one_effect_per_concept_and_product(text_triples):
    connection = create_connection()
    (effect,) = list_label_effects(connection, text_triples, "base", "Testol")
    assert (effect.concept, effect.frequency, effect.boxed_warning) == ("pruritus", 0.04, True)
    assert len(list_label_effects(connection, text_triples, "base")) == 2
