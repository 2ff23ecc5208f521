import json
import shutil
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.core.names import normalize_name
from pipeline.datasets import TRIPLE_COLUMNS, open_dataset, write_dataset
from pipeline.errors import InputError
from pipeline.stages.augment import AugmentSettings, augment_dataset
from pipeline.stages.filter import filter_triples
from pipeline.stages.importing import import_graph
from pipeline.storage.manifests import compute_file_digest
from pipeline.storage.parquet_metadata import TEXT_TRIPLES_FORMAT
from pipeline.storage.tables import open_tables
from tests.extract.spl.builders import write_files

TEXT_TRIPLE_COLUMNS = [*TRIPLE_COLUMNS, "score", "concept", "concept_id"]
GRAPH_FILES = {
    "train.txt": "Cold Relief\thas\tZINC\nZinc\thas\tTALC\n",
    "valid.txt": "Cold Relief\thas\tTALC\n",
    "test.txt": "Zinc\thas\tZINC\t1\nZinc\thas\tLEAD\t-1\n",
}


@pytest.fixture(scope="module")
def datasets_directory(tmp_path_factory):
    directory = write_files(tmp_path_factory.mktemp("graphs"), GRAPH_FILES)
    for name in ("bipartite", "plain"):
        import_graph(directory, directory / name, name == "bipartite")
    return directory


def run_augment(dataset, directory, rows, **overrides):
    table = pd.DataFrame(rows, columns=TEXT_TRIPLE_COLUMNS[: len(rows[0]) if rows else 4])
    table.to_csv(directory / "text.csv", index=False)
    augment_dataset(dataset, directory / "text.csv", directory / "out", AugmentSettings(**overrides))
    return open_dataset(directory / "out")


def list_added_triples(dataset):
    return list(dataset.tables["train"][2:].itertuples(index=False, name=None))


def test_each_rule_drops_and_counts_matching_rows(datasets_directory, tmp_path):
    rows = [
        ("Zinc", "causes", "rash", 0.9),
        ("Zinc", "causes", "itch", 0.89),
        ("Unknown", "causes", "rash", 1),
        ("cold relief", "HAS", "talc", 1),
        ("zinc", "has", "zinc", 1),
        ("zinc", "has", "lead", 1),
        ("zinc", "has", "talc", 1),
        ("ZINC", "causes", "rash", 0.95),
    ]
    dataset = run_augment(datasets_directory / "bipartite", tmp_path, rows)
    assert list_added_triples(dataset) == [("Zinc", "causes", "rash")]
    assert dataset.provenance["dropped"] == {
        "with a score below 0.9": 1,
        "with no entity in the graph": 1,
        "in validation or test": 3,
        "already in training": 1,
        "repeated": 1,
    }
    assert (
        len(list_added_triples(run_augment(datasets_directory / "bipartite", tmp_path, rows, min_score=0.5)))
        == 2
    )


def test_triple_with_one_matched_entity_is_added_with_graph_spelling(datasets_directory, tmp_path):
    rows = [
        ("COLD__relief", "causes", "Rash", 1),
        ("New", "Has", " talc", 1),
        ("talc", "has", "cold relief", 1),
    ]
    assert list_added_triples(run_augment(datasets_directory / "bipartite", tmp_path, rows)) == [
        ("Cold Relief", "causes", "Rash"),
        ("New", "has", "TALC"),
    ]
    assert ("TALC", "has", "Cold Relief") in list_added_triples(
        run_augment(datasets_directory / "plain", tmp_path, rows)
    )


def test_concept_merges_spellings_of_new_tail(datasets_directory, tmp_path):
    rows = [
        ("Zinc", "causes", tail, 1, concept)
        for tail, concept in [("itch", "pruritus"), ("itching", "pruritus"), ("rash", "")]
    ]
    assert [
        tail for *_, tail in list_added_triples(run_augment(datasets_directory / "bipartite", tmp_path, rows))
    ] == [
        "pruritus",
        "rash",
    ]


def test_new_tail_has_its_concept_id_as_code(datasets_directory, tmp_path):
    rows = [
        ("Zinc", "causes", "itch", 1, "pruritus", "HP:0000989"),
        ("Zinc", "causes", "died", 1, "death", ""),
    ]
    entities = run_augment(datasets_directory / "bipartite", tmp_path, rows).tables["entities"]
    assert entities.set_index("name")["code"].dropna().to_dict() == {"pruritus": "HP:0000989"}


def test_no_triple_is_added_to_held_out_head(datasets_directory, tmp_path):
    base_dataset = open_dataset(datasets_directory / "bipartite")
    given_triples = pd.DataFrame([("Zinc", "form", "TALC")], columns=TRIPLE_COLUMNS)
    write_dataset(
        replace(base_dataset, tables=base_dataset.tables | {"given": given_triples}), tmp_path / "base"
    )
    assert run_augment(tmp_path / "base", tmp_path, [("Zinc", "causes", "rash", 1)]).provenance["added"] == 0


@pytest.mark.parametrize(
    "content",
    [
        "Zinc\tcauses\trash\t0.9\n",
        "Score;Head;Relation;Tail\n0,9;Zinc;causes;rash\n",
        "head,relation,tail,score,evidence\nZinc,causes,rash,90%,It does\n",
        pd.DataFrame([["Zinc", "causes", "rash", 0.9]], columns=TEXT_TRIPLE_COLUMNS[:4])
        .astype({"score": "float32"})
        .to_parquet(),
    ],
    ids=["TSV", "decimal comma", "per cent", "Parquet"],
)
def test_user_table_is_read_in_each_supported_format(datasets_directory, tmp_path, content):
    write_files(tmp_path, {"text": content})
    assert (
        augment_dataset(
            datasets_directory / "bipartite", tmp_path / "text", tmp_path / "out"
        ).dataset.provenance["added"]
        == 1
    )


@pytest.mark.parametrize("name", ["bipartite", "plain"])
def test_empty_table_adds_no_triples_and_is_reported(datasets_directory, command, tmp_path, name):
    pq.write_table(pa.schema(dict.fromkeys(TEXT_TRIPLE_COLUMNS, pa.string())).empty_table(), "text.parquet")
    assert (
        "no text triples"
        in command("augment", "--dataset", datasets_directory / name, "--text-triples", "text.parquet").stderr
    )
    assert (
        open_dataset(f"{name}-plus").compute_counts()
        == open_dataset(datasets_directory / name).compute_counts()
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (f"a,r,b,1\na,r,b,{score}\n", f'row 2 has the score "{score}"')
            for score in ("1.1", "-0.1", "NaN", "high")
        ),
        ("a,r,b,1\na,r,b,\n", "row 2 has no score"),
        ("a,r,_,1\n", "row 1 has no tail"),
        ("head,relation,tail\na,r,b\n", 'no column "score"'),
        ("a,r,b\n", 'no column "score"'),
    ],
)
def test_error_includes_invalid_score_or_column(datasets_directory, command, tmp_path, text, cause):
    write_files(tmp_path, {"text.csv": text})
    assert (
        cause
        in command(
            "augment", "--dataset", datasets_directory / "plain", "--text-triples", "text.csv", status=1
        ).stderr
    )
    assert not (tmp_path / "data").exists()


def test_input_dataset_is_not_overwritten(datasets_directory, tmp_path):
    with pytest.raises(InputError, match="is the dataset to augment"):
        augment_dataset(datasets_directory / "plain", tmp_path / "text.csv", datasets_directory / "plain")


def test_invented_flag_propagates_and_newer_format_is_rejected(datasets_directory, tmp_path):
    def augment_with_metadata(metadata):
        table = pa.table([["Zinc"], ["causes"], ["rash"], [1.0]], names=TEXT_TRIPLE_COLUMNS[:4])
        pq.write_table(
            table.replace_schema_metadata({"dailymed_kg": json.dumps(metadata)}), tmp_path / "text"
        )
        return augment_dataset(datasets_directory / "plain", tmp_path / "text", tmp_path / "out").dataset

    assert augment_with_metadata({"format": 1, "invented": True}).invented
    with pytest.raises(InputError, match="from a newer dailymed-kg"):
        augment_with_metadata({"format": TEXT_TRIPLES_FORMAT + 1})


NAME_STRATEGY = st.sampled_from(["Zinc", "ZINC", "cold_relief", "talc", "LEAD", "rash", "Rash", "new"])


@settings(max_examples=12)
@given(
    st.lists(st.tuples(NAME_STRATEGY, st.sampled_from(["has", "HAS", "causes"]), NAME_STRATEGY, st.just(1))),
    st.sampled_from(["bipartite", "plain"]),
)
def test_only_training_split_changes_and_new_entities_are_not_candidates(
    datasets_directory, tmp_path_factory, rows, name
):
    original_dataset, augmented_dataset = (
        open_dataset(datasets_directory / name),
        run_augment(datasets_directory / name, tmp_path_factory.mktemp("any"), rows),
    )
    for table in ("valid", "test", "test_false"):
        assert augmented_dataset.tables[table].equals(original_dataset.tables[table])
    all_triples = augmented_dataset.concat_triples(*augmented_dataset.triple_tables)
    assert (
        not (all_triples.map(normalize_name) if original_dataset.bipartite else all_triples)
        .duplicated()
        .any()
    )
    entities = augmented_dataset.tables["entities"]
    assert not entities.duplicated(["side", "name"]).any()
    assert {*all_triples["head"], *all_triples["tail"]} == set(entities["name"])
    assert list(entities.query("candidate")["name"]) == list(
        original_dataset.tables["entities"].query("candidate")["name"]
    )


def convert_to_format_1(directory):
    manifest = json.loads((directory / "dataset.json").read_text())
    manifest = {
        key: value for key, value in manifest.items() if key not in ("inputs", "digest", "file_digests")
    }
    manifest |= {"format": 1, "files": [name for name in manifest["files"] if name != "mined.parquet"]}
    (directory / "dataset.json").write_text(json.dumps(manifest))
    (directory / "mined.parquet").unlink(missing_ok=True)


def test_mined_triples_preserve_their_highest_score_through_second_augmentation(datasets_directory, tmp_path):
    rows = [("Zinc", "has", "PEANUT OIL", 0.91), ("zinc", "has", "peanut oil", 0.95)]
    first_result = run_augment(datasets_directory / "bipartite", tmp_path, rows)
    second_directory = tmp_path / "second"
    second_directory.mkdir()
    second_result = run_augment(tmp_path / "out", second_directory, [("Zinc", "causes", "rash", 1)])
    expected_rows = [["Zinc", "has", "PEANUT OIL", 0.95], ["Zinc", "causes", "rash", 1.0]]
    assert second_result.tables["mined"].to_numpy().tolist() == expected_rows
    assert (
        len(second_result.concat_triples(*second_result.triple_tables)) == 7
        and "mined" not in second_result.compute_counts()
    )
    assert second_result.input_digests == {
        "dataset": first_result.digest,
        "text_triples": compute_file_digest(second_directory / "text.csv"),
    }

    convert_to_format_1(second_directory / "out")
    reopened_dataset = open_dataset(second_directory / "out")
    assert reopened_dataset.concat_triples("mined").equals(second_result.concat_triples("mined"))
    assert reopened_dataset.tables["mined"]["score"].isna().all()
    assert reopened_dataset.input_digests == {} and reopened_dataset.digest


def write_text_triples(path, set_id="other", **metadata):
    table = pa.table(
        [["Zinc"], ["causes"], ["rash"], [1.0], [set_id]], names=[*TEXT_TRIPLE_COLUMNS[:4], "set_id"]
    )
    metadata = {"format": 1, "invented": True} | metadata
    pq.write_table(table.replace_schema_metadata({"dailymed_kg": json.dumps(metadata)}), path)
    return path


def test_triples_mined_from_other_tables_are_rejected(sample, tmp_path):
    tables_digest = open_tables(sample / "tables").digest
    matching_triples_path = write_text_triples(tmp_path / "matching", inputs={"tables": tables_digest})
    mismatched_triples_path = write_text_triples(tmp_path / "foreign", inputs={"tables": "0" * 64})
    augment_dataset(sample / "datasets/prfreq", matching_triples_path, tmp_path / "plus")
    for dataset in (sample / "datasets/prfreq", tmp_path / "plus"):
        with pytest.raises(InputError, match="was mined from other tables"):
            augment_dataset(dataset, mismatched_triples_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_missing_digests_fall_back_to_label_and_invented_flag_comparison(sample, tmp_path):
    base_dataset = shutil.copytree(sample / "datasets/prfreq", tmp_path / "base")
    convert_to_format_1(base_dataset)
    set_id = open_tables(sample / "tables").read("triples")["set_id"][0].as_py()
    augment_dataset(base_dataset, write_text_triples(tmp_path / "text", set_id), tmp_path / "out")
    with pytest.raises(InputError, match="no label in common"):
        augment_dataset(base_dataset, write_text_triples(tmp_path / "text"), tmp_path / "out")
    with pytest.raises(InputError, match="one is from the invented sample"):
        augment_dataset(
            base_dataset, write_text_triples(tmp_path / "text", set_id, invented=False), tmp_path / "out"
        )


def test_plain_file_dataset_accepts_mined_triples_and_inherits_invented_flag(tmp_path):
    write_files(tmp_path, {"plain.csv": "".join(f"Drug {index},dosage_form,TABLET\n" for index in range(20))})
    filter_triples(tmp_path / "plain.csv", tmp_path / "datasets")
    text_triples = write_text_triples(tmp_path / "text", inputs={"tables": "0" * 64})
    assert augment_dataset(tmp_path / "datasets/prfreq", text_triples, tmp_path / "out").dataset.invented
