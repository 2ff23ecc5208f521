import pytest
from hypothesis import given
from hypothesis import strategies as st

from extract.spl.topics import TOPICS, classify_section, find_topic, is_within_topic
from pipeline.storage.tables import open_tables

UNCLASSIFIED_CODE, PRECAUTIONS_CODE, WARNINGS_CODE = "42229-5", "42232-9", "34071-1"


@pytest.mark.parametrize(
    ("code", "title", "parent_titles", "expected_topic"),
    [
        ("42228-7", None, None, "pregnancy"),
        ("43684-0", "8.1 Pregnancy", "8 USE IN SPECIFIC POPULATIONS", "pregnancy"),
        (PRECAUTIONS_CODE, "Data", "PRECAUTIONS > Pregnancy (Category B):", "pregnancy"),
        (PRECAUTIONS_CODE, "Data", "Usage in Pregnancy", "pregnancy"),
        (UNCLASSIFIED_CODE, "DOSAGE & ADMINISTRATION SECTION", None, "dosage and administration"),
        # A title corrects a wrong code.
        ("34079-4", "Risk Summary", "8 USE IN SPECIFIC POPULATIONS > 8.2 Lactation", "lactation"),
        (WARNINGS_CODE, "WARNING: LACTIC ACIDOSIS", None, "boxed warning"),
        # An untitled subsection has its parent's title.
        ("34073-7", "PRECAUTIONS", None, "drug interactions"),
        ("50566-9", "Warnings", None, "stop use"),
        ("34066-1", "WARNING", None, "boxed warning"),
        # A subsection of a specific topic, or of a leaflet, keeps that topic.
        ("34070-3", "Pregnancy", "CONTRAINDICATIONS", "contraindications"),
        ("42231-1", "What are the possible side effects of Testol?", None, "medication guide"),
        ("42230-3", "WARNING: A RARE EFFECT", "Patient Information", "patient information"),
        ("34076-0", "17.1 Medication Guide", "17 PATIENT COUNSELING INFORMATION", "medication guide"),
        # A title that only contains a topic's name does not have that topic.
        ("43685-7", "5.8 Seizure Control During Pregnancy", None, "warnings and precautions"),
        (WARNINGS_CODE, "WARNING: FOR EXTERNAL USE ONLY", None, "warnings"),
        (UNCLASSIFIED_CODE, "Repackaging Information", None, None),
        (None, None, None, None),
    ],
)
def test_section_is_classified_by_code_and_titles(code, title, parent_titles, expected_topic):
    assert classify_section(code, title, parent_titles) == expected_topic


@pytest.mark.parametrize(
    ("topic", "heading", "is_expected"),
    [
        ("precautions", ("42228-7", "Data", "PRECAUTIONS > Pregnancy"), True),
        ("clinical pharmacology", ("43682-4", "Absorption", None), True),
        ("warnings", ("34075-2", "5.9 Laboratory Tests", "5 WARNINGS AND PRECAUTIONS"), True),
        ("warnings", ("50570-1", "Do not use", None), True),
        ("pregnancy", ("34070-3", "Pregnancy", "CONTRAINDICATIONS"), True),
        ("pregnancy", ("53414-9", "Warnings", None), True),
        ("storage and handling", ("34069-5", "HOW SUPPLIED", None), True),
        ("pregnancy", ("77290-5", "8.2 Lactation", "8 USE IN SPECIFIC POPULATIONS"), False),
        ("boxed warning", (WARNINGS_CODE, "WARNINGS", None), False),
        ("dosage and administration", ("43678-2", "3 DOSAGE FORMS AND STRENGTHS", None), False),
        ("dosage and administration", ("34088-5", "OVERDOSAGE", None), False),
    ],
)
def test_request_selects_subsections_and_equivalent_sections(topic, heading, is_expected):
    assert is_within_topic(topic, *heading) == is_expected


@pytest.mark.parametrize(
    ("section_name", "expected_topic"),
    [
        ("Black-Box warning", "boxed warning"),
        ("boxed_warning", "boxed warning"),
        ("dosage", "dosage and administration"),
        ("side effects", "adverse reactions"),
        ("8.3 Nursing Mothers", "lactation"),
        (" 34073-7", "drug interactions"),
        ("pregnacy", None),
        ("", None),
    ],
)
def test_section_name_resolves_to_topic(section_name, expected_topic):
    assert find_topic(section_name) == expected_topic


def test_each_name_and_code_belongs_to_one_topic():
    for topic, definition in TOPICS.items():
        assert {find_topic(name) for name in (topic, *definition.aliases, *definition.codes)} == {topic}
        assert classify_section(None, topic, None) == topic
        assert set(definition.includes) <= set(TOPICS)


TITLES = st.sampled_from(list(TOPICS)) | st.text(max_size=20)


@given(st.sampled_from([definition.codes[0] for definition in TOPICS.values()]), st.lists(TITLES, min_size=1))
def test_section_is_within_its_topic_and_each_parent_topic(code, titles):
    heading = (code, titles[-1], " > ".join(titles[:-1]))
    for topic in {classify_section(*heading), *titles} & set(TOPICS):
        assert is_within_topic(topic, *heading)


def test_real_pregnancy_sections_without_a_code_get_their_topic(real_tables):
    columns = ["set_id", "code", "title", "topic"]
    sections = open_tables(real_tables).read("sections", columns).group_by(columns).aggregate([]).to_pandas()
    titled_ids = set(sections.set_id[sections.title.str.fullmatch(r"(?i)[\d. ]*pregnancy:?", na=False)])
    uncoded_ids = titled_ids - set(sections.set_id[sections.code == "42228-7"])
    recovered_ids = uncoded_ids & set(sections.set_id[sections.topic == "pregnancy"])
    assert len(recovered_ids) > 0.98 * len(uncoded_ids) > 250
