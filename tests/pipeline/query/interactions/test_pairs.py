import csv
import json
import re
from pathlib import Path

import pytest

from pipeline.datasets import open_dataset
from pipeline.errors import InputError
from pipeline.query.interactions.pairs import check_interactions
from pipeline.query.show.product import get_product
from pipeline.query.sql.execution import execute_sql
from pipeline.stages.extract import extract_labels
from pipeline.stages.mine import mine_triples
from tests.extract.spl.builders import (
    build_ingredient,
    build_label,
    build_product,
    build_section,
    write_files,
)

# Each product's name, its actives, and the paragraphs of its interactions section.
LABELS = {
    "Mobix": (
        ["MELOXICAM"],
        "Meloxicam may diminish the antihypertensive effect of ACE inhibitors.",
        "Meloxicam increases the plasma concentration of lithium. Monitor patients for toxicity.",
        "Meloxicam had no effect on the pharmacokinetics of digoxin.",
    ),
    "Prinex": (["LISINOPRIL"], "Concomitant use of lisinopril with aliskiren is contraindicated."),
    "Lanox": (["DIGOXIN"],),
    "Glucor": (["METFORMIN HYDROCHLORIDE"], "Avoid concomitant use of metformin with meloxicam."),
    "Duovex": (["METFORMIN HYDROCHLORIDE", "GLYBURIDE"], "Avoid concomitant use of glyburide with bosentan."),
    "Coldex Day": (["PHENYLEPHRINE"],),
    "Coldex Night": (["DOXYLAMINE"],),
    "Advex": (
        ["IBUPROFEN"],
        "Concomitant use of ibuprofen with warfarin increases the risk of bleeding.",
        "Monitor patients with concomitant use of ibuprofen with anticoagulants for signs of bleeding.",
        "Concomitant use of ibuprofen with propanolol may reduce its antihypertensive effect.",
    ),
}


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory, files = tmp_path_factory.mktemp("interactions"), {}
    for index, (name, (actives, *paragraphs)) in enumerate(LABELS.items()):
        ingredients = "".join(build_ingredient(active, active[:5] * 2, "ACTIB") for active in actives)
        section = build_section("".join(f"<paragraph>{text}</paragraph>" for text in paragraphs), "34073-7")
        files[f"{index}.xml"] = build_label(
            build_product(name, f"1234-567{index}", inner_xml=ingredients), section, name.replace(" ", "-")
        )
    extract_labels([write_files(directory / "labels", files)], directory / "tables", 1)
    mine_triples(directory / "tables", directory / "text-triples.parquet", workers=1)
    return directory


@pytest.fixture
def check_drugs(data_directory, command):
    return lambda *drugs, **options: check_interactions(
        data_directory / "tables", drugs, text_triples=data_directory / "text-triples.parquet", **options
    )


@pytest.fixture
def linked_command(data_directory, command):
    """Run commands in a directory whose default paths are those of `data_directory`."""
    Path("data").symlink_to(data_directory)
    return command


def list_pair_statuses(result):
    return [(row["drug_a"], row["drug_b"], row["status"], row["management"]) for row in result.rows]


def test_pairs_are_read_from_both_labels_and_sorted_by_seriousness(check_drugs):
    result = check_drugs("lisinopril", "Meloxicam 15 mg", "metformin HCl")
    assert list_pair_statuses(result) == [
        ("meloxicam", "metformin", "stated", "avoid"),
        ("lisinopril", "meloxicam", "stated_for_class", "unspecified"),
        ("lisinopril", "metformin", "no_statement_found", None),
    ]
    assert [row["set_id"] for row in result.rows] == ["glucor", "mobix", None]
    assert "ACE inhibitors" in result.rows[1]["evidence"]
    assert "Labels read: 1 of lisinopril and 1 of metformin" in result.rows[2]["note"]
    assert not re.search(r"\bsafe", repr(result.rows) + result.summary)


def test_name_in_an_interactions_section_shows_its_sentence_without_a_triple(check_drugs):
    (row,) = check_drugs("digoxin", "meloxicam").rows
    assert (row["status"], row["set_id"], row["evidence"]) == (
        "no_statement_found",
        "mobix",
        LABELS["Mobix"][3],
    )


def test_drug_without_a_label_is_no_label_unless_the_other_label_names_it(check_drugs):
    assert list_pair_statuses(check_drugs("lithium", "meloxicam", "warfarin")) == [
        ("lithium", "meloxicam", "stated", "monitor"),
        ("lithium", "warfarin", "no_label", None),
        ("meloxicam", "warfarin", "no_label", None),
    ]


@pytest.mark.parametrize("request_text", ["Duovex", "1234-5674", "glyburide/metformin"])
def test_combination_is_split_into_its_actives(check_drugs, request_text):
    assert list_pair_statuses(check_drugs(request_text, "bosentan")) == [
        ("glyburide", "bosentan", "stated", "avoid"),
        ("metformin", "bosentan", "no_statement_found", None),
    ]


def test_repeated_active_is_reported_and_is_not_a_pair(check_drugs):
    result = check_drugs("Mobix", "meloxicam")
    assert not result.rows
    assert 'The same active, meloxicam, is in "Mobix" and "meloxicam"' in result.summary


@pytest.mark.parametrize(
    ("drug", "message"),
    [
        ("meloxicm", 'Did you mean "meloxicam"'),
        ("lisinapril", 'Did you mean "lisinopril"'),
        ("propanolol", 'Did you mean "propranolol"'),  # a label has the same misspelling
        ("metformin/glyburid", "No drug is named"),
        ("9999-9999", "is not an NDC of the tables"),
        ("Coldex", "different actives"),
        ("", "No drug is named"),
        ("'); --(", "No drug is named"),
    ],
)
def test_unresolved_drug_gives_no_answer_for_the_others(check_drugs, drug, message):
    with pytest.raises(InputError, match=f"{message}.*No pair was checked"):
        check_drugs("digoxin", "metformin", drug)


def test_command_reads_a_file_of_ndcs(linked_command):
    Path("list.csv").write_text("ndc\n1234-5670\n1234-5671\n")
    (row,) = csv.DictReader(
        linked_command("interactions", "--ndcs", "list.csv", "--format", "csv").stdout.splitlines()
    )
    assert (row["request_a"], row["drug_b"], row["status"]) == ("1234-5670", "lisinopril", "stated_for_class")
    assert (
        "Label of meloxicam (mobix): Meloxicam may"
        in linked_command("interactions", "--ndcs", "list.csv").stdout
    )
    assert json.loads(linked_command("interactions", "mobix", "mobix", "--format", "json").stdout) == []
    linked_command("interactions", "meloxicam", status=2)


def test_text_triples_of_format_1_must_be_mined_again(command):
    directory = Path(__file__).parents[3] / "formats" / "1"
    options = ["--tables", directory / "tables", "--text-triples", directory / "text-triples.parquet"]
    assert (
        "Run `pipeline mine` again"
        in command("interactions", "aspirin", "warfarin", *options, status=1).stderr
    )


def test_show_and_the_table_by_drug_have_the_interactions(linked_command):
    (product,) = get_product("data/tables", "1234-5671").rows
    assert [(item["concept"], item["management"]) for item in product["interactions"]] == [
        ("aliskiren", "contraindicated")
    ]
    assert "contraindicated: aliskiren" in linked_command("show", "1234-5671").stdout
    query = "SELECT concept, concept_id, management FROM drug_effects WHERE drug = 'metformin hydrochloride'"
    assert execute_sql(query, tables=Path("data/tables")).rows == [
        {"concept": "meloxicam", "concept_id": "UNII:MELOXMELOX", "management": "avoid"}
    ]
    linked_command("export", "data/tables", "--format", "rdf", "--out", "graph.nt")
    assert re.search(
        'mined:interacts_with> <[^>]*unii/MELOXMELOX>(?s:.*)term:management> "avoid"',
        Path("graph.nt").read_text(),
    )


def test_augment_adds_interactions_only_with_its_setting(linked_command):
    write_files(
        Path("graph"),
        {
            f"{split}.tsv": f"Prinex\tform\t{split}\nMobix\tform\t{split}\n"
            for split in ("train", "valid", "test")
        },
    )
    linked_command("import", "graph", "--out", "base", "--bipartite")
    for name, options in {"default": [], "extended": ["--set", "interactions=true"]}.items():
        linked_command("augment", "--dataset", "./base", "--out", name, "--min-score", "0.5", *options)
    assert open_dataset(Path("default")).added_relations == []
    assert open_dataset(Path("extended")).added_relations == ["interacts_with"]


def test_advice_for_a_class_precedes_a_statement_without_advice(check_drugs):
    (row,) = check_drugs("ibuprofen", "warfarin").rows
    assert (row["status"], row["management"], row["named_as"]) == ("stated", "monitor", "anticoagulants")
    assert [statement["named_as"] for statement in row["other_statements"]] == ["warfarin"]


def test_brand_that_labels_use_as_a_name_is_resolved_without_links(check_drugs):
    assert list_pair_statuses(check_drugs("Coumadin", "ibuprofen")) == [
        ("warfarin", "ibuprofen", "stated", "monitor")
    ]


def test_foreign_name_is_the_same_drug(check_drugs):
    assert check_drugs("rifampicin", "digoxin").rows[0]["drug_a"] == "rifampin"


def test_contraindication_of_one_label_in_many_is_shown_second_unless_its_ndc_is_given(tmp_path, command):
    texts = ["Concomitant use of meloxicam with lithium is contraindicated.", *[LABELS["Mobix"][2]] * 11]
    ingredient = build_ingredient("MELOXICAM", class_code="ACTIB")
    files = {
        f"{index}.xml": build_label(
            build_product(ndc=f"1234-{5600 + index}", inner_xml=ingredient),
            build_section(text, "34073-7"),
            f"set-{index}",
        )
        for index, text in enumerate(texts)
    }
    extract_labels([write_files(tmp_path / "labels", files)], Path("data/tables"), 1)
    mine_triples(Path("data/tables"), Path("data/text-triples.parquet"), workers=1)
    (row,) = check_interactions("data/tables", ["meloxicam", "lithium"]).rows
    assert [item["management"] for item in (row, *row["other_statements"])] == ["monitor", "contraindicated"]
    assert row["note"].endswith(
        "More serious: contraindicated, in a label of meloxicam. Read the other statements."
    )
    assert (
        "[contraindicated] Label of meloxicam (set-0)"
        in command("interactions", "meloxicam", "lithium").stdout
    )
    assert (
        check_interactions("data/tables", ["1234-5600", "lithium"]).rows[0]["management"] == "contraindicated"
    )
