import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import InputError
from pipeline.query.database import open_database
from pipeline.query.text.search import TextMatch, search_text
from pipeline.stages.extract import extract_labels
from tests.extract.spl.builders import build_label, build_section, write_files

DOSAGE_CODE, WARNINGS_CODE = "34068-7", "34071-1"
DOSAGE_TEXTS = {
    "phrase": "Do not split or crush it. Swallow it whole. Do NOT<br/>crush or chew. Drink water.",
    "gap": "Do not split, crush or chew the tablets.",
    "reversed": "You may crush the tablets, but do not chew them.",
    "clauses": "Do not chew; crush the tablets. Do not freeze. Crushing is allowed.",
    "doses": "Take 2.5 mg daily for 5 days. Take 10 mg at night.",
    "unicode": "In Sjögren's syndrome, avoid β\u2011lactams™ and St. John\u2019s wort. Use 0.5% \uf0b7gel.",
}


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    """Return the directories of the same tables, without and with the index."""
    directory = tmp_path_factory.mktemp("text")
    sections_by_set_id = {
        set_id: build_section(f"<paragraph>{text}</paragraph>", DOSAGE_CODE, "Directions")
        for set_id, text in DOSAGE_TEXTS.items()
    }
    subsection = build_section("<paragraph>Do not crush it if pregnant.</paragraph>", "42229-5", "Pregnancy")
    sections_by_set_id["warning"] = build_section(code=WARNINGS_CODE, title="WARNINGS", inner_xml=subsection)
    labels = {
        f"{set_id}.xml": build_label(sections=sections, set_id=set_id)
        for set_id, sections in sections_by_set_id.items()
    }
    write_files(directory / "labels", labels)
    extract_labels([directory / "labels"], directory / "unindexed", 1)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("pipeline.stages.extract.MIN_INDEXED_PASSAGE_COUNT", 0)
        extract_labels([directory / "labels"], directory / "it's #1?", 1)
    return directory / "unindexed", directory / "it's #1?"


@pytest.fixture(scope="module")
def search_tables(directories):
    """Return a function that searches both directories, and asserts that their answers are equal."""
    with (
        open_database(directories[0]) as unindexed_database,
        open_database(directories[1]) as indexed_database,
    ):
        assert "words" in indexed_database.paths_by_table and "words" not in unindexed_database.paths_by_table

        def search_both(*arguments):
            matches = search_text(unindexed_database, *arguments)
            assert search_text(indexed_database, *arguments) == matches
            return matches

        yield search_both


@pytest.mark.parametrize(
    ("text", "section", "expected_set_ids"),
    [
        ("do not crush", None, {"phrase", "gap", "warning"}),
        ("do not crush", "dosage", {"phrase", "gap"}),
        ("do not crush", "warnings", {"warning"}),
        ("do not crush", "pregnancy", {"warning"}),
        ('"do not crush"', "dosage", {"phrase"}),
        ("tablet chew", None, {"gap", "reversed", "clauses"}),
        ("swallow water", None, set()),
        ("crush allowed", None, {"clauses"}),
        ('"crush" allowed', None, set()),
        ("rush", None, set()),
        ("swal*", None, {"phrase"}),
        ("SJOGREN β-lactam", None, {"unicode"}),
        ("st. john's wort", None, {"unicode"}),
        ("5 mg daily", None, set()),
        ("take 10 mg", None, {"doses"}),
        ("daily 2.5 mg", None, {"doses"}),
        ("0.5% gel", None, {"unicode"}),
        ("pregnancy", None, {"warning"}),
        ("crush OR water", None, set()),
        ("'); NEAR(crush --", None, set()),
    ],
)
def test_text_matches_within_one_sentence(search_tables, text, section, expected_set_ids):
    assert set(search_tables(text, section)) == expected_set_ids


def test_evidence_is_the_sentence_and_its_section(search_tables):
    assert search_tables("swallow") == {"phrase": TextMatch("Swallow it whole.", "Directions")}


def test_set_ids_limit_the_labels(search_tables):
    assert set(search_tables("crush", None, {"gap", "unicode"})) == {"gap"}


@given(st.lists(st.sampled_from([*" ".join(DOSAGE_TEXTS.values()).split(), '"', "*"]) | st.text(max_size=3)))
def test_index_changes_no_answer(search_tables, words):
    search_tables(" ".join(["crush", *words[:2]]) if len(words) % 2 else " ".join([*words[:2], "t*"]))


@pytest.mark.parametrize(
    ("text", "section", "message"),
    [("crush", "dosge", 'Did you mean "dos'), ('"*"', None, "has no word"), ("a " * 65, None, "65 words")],
)
def test_invalid_request_is_refused(search_tables, text, section, message):
    with pytest.raises(InputError, match=message):
        search_tables(text, section)


def test_damaged_index_is_named(directories, tmp_path):
    tables = shutil.copytree(directories[1], tmp_path / "tables")
    next(tables.glob("words.sqlite/*")).write_bytes(b"damaged" * 100)
    with open_database(tables) as database, pytest.raises(InputError, match=r"words\.sqlite.*cannot be read"):
        search_text(database, "crush")


def test_extraction_removes_the_previous_index(directories, tmp_path):
    tables = shutil.copytree(directories[1], tmp_path / "tables")
    label = build_label(sections=build_section("Crush it."), set_id="new")
    extract_labels([write_files(tmp_path / "labels", {"new.xml": label})], tables, 1)
    with open_database(tables) as database:
        assert set(search_text(database, "crush")) == {"new"}
