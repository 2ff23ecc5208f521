from dataclasses import replace

import pandas as pd
import pytest

from pipeline import api
from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS
from pipeline.runs.store import locate_run_dataset

TRIPLES = pd.DataFrame(
    [(f"drug {index // 5}", f"r{index % 2}", f"salt {index % 13}") for index in range(200)],
    columns=TRIPLE_COLUMNS,
)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_data_frame_gives_the_metrics_and_answers_of_its_file(tmp_path):
    TRIPLES.to_csv("graph.csv", index=False)
    stored_dataset = api.import_graph("graph.csv", out="graph")
    run = api.train(TRIPLES.sample(frac=1, random_state=0), "run", model="frequency")
    expected_metrics = api.evaluate("graph", run)
    assert api.evaluate(TRIPLES, run) == api.evaluate(stored_dataset, run) == expected_metrics
    TRIPLES[:3].to_csv("queries.csv", index=False)
    assert api.predict(run, queries=TRIPLES[:3]).equals(api.predict(run, queries="queries.csv"))
    with pytest.raises(api.InputError, match="trained on a dataset in memory"):
        locate_run_dataset(run)


def test_training_split_can_be_split_again():
    training_triples = api.open_dataset(TRIPLES).tables["train"]
    tables = api.open_dataset(training_triples).tables
    assert min(len(tables[split]) for split in SPLIT_NAMES) > 0.04 * len(training_triples)


def test_edited_dataset_is_used_instead_of_its_files():
    dataset = api.import_graph(TRIPLES, out="graph")
    assert api.open_dataset(dataset).location == "graph"
    dataset.tables["train"].replace("salt 0", "new salt", inplace=True)
    edited_dataset = api.open_dataset(dataset)
    assert edited_dataset.directory is None and edited_dataset.digest != dataset.digest
    is_candidate = edited_dataset.tables["entities"].set_index("name")["candidate"]
    assert is_candidate["new salt"] and not is_candidate["salt 0"]


def test_held_out_entity_becomes_a_candidate_once_training_has_it():
    dataset = api.import_graph(TRIPLES, bipartite=True)
    new_triple = TRIPLES[:1].assign(tail="new salt")
    for split, expected in {"valid": False, "train": True}.items():
        dataset.tables[split] = pd.concat([dataset.tables[split], new_triple])
        dataset = api.open_dataset(dataset)
        assert dataset.tables["entities"].set_index("name")["candidate"]["new salt"] == expected


def test_edit_keeps_attributes_and_mined_tails_out_of_the_candidates(sample):
    formulations = api.open_dataset(sample / "datasets/formulations")
    mined_triple = formulations.tables["train"].query("relation == 'inactive'")[:1].assign(tail="x", score=1)
    dataset = api.augment_dataset(formulations, mined_triple, "plus")
    expected_entities = dataset.tables["entities"].query("candidate")["name"].tolist()
    dataset.tables["train"] = dataset.tables["train"][::-1]
    assert (
        api.open_dataset(dataset).tables["entities"].query("candidate")["name"].tolist() == expected_entities
    )


def test_filter_and_augment_accept_frames_and_keep_the_invented_flag(sample):
    triples = api.read_tables(sample / "tables", ["triples"])["triples"]
    dataset = api.filter_triples(triples, "datasets")["prfreq"]
    assert dataset.invented and dataset.digest == api.open_dataset(sample / "datasets/prfreq").digest
    assert api.filter_triples(dataset, "again")["prfreq"].invented
    scored_triples = dataset.tables["train"][:1].assign(tail="new tail", score=0.95)
    assert api.augment_dataset(dataset, scored_triples, "plus").tables["mined"].equals(scored_triples)


def test_numbers_and_named_index_are_read_as_names():
    frame = pd.DataFrame({"head": [1, 2, 3], "relation": "r", "tail": [7.0, 8.0, 9.0], "split": SPLIT_NAMES})
    assert api.open_dataset(frame.set_index("head")).tables["test"].to_numpy().tolist() == [["3", "r", "9"]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (TRIPLES.drop(columns="tail"), 'The data frame has no column "tail"'),
        (TRIPLES.mask(TRIPLES == "salt 2"), "row 3 has no tail"),
        (TRIPLES[:0], "has 0 true triples"),
        (pd.DataFrame(), "has 0 true triples"),
        ([("a", "r", "b")], "The dataset is a list"),
    ],
)
def test_invalid_argument_raises_input_error(source, cause):
    with pytest.raises(api.InputError, match=cause):
        api.open_dataset(source)


def test_dataset_without_a_split_is_rejected():
    with pytest.raises(api.InputError, match='no table "valid"'):
        api.open_dataset(replace(api.open_dataset(TRIPLES), tables={"train": TRIPLES}))
