from pathlib import Path

import pytest

from pipeline.datasets import open_dataset
from pipeline.datasets.attributes import read_attributes
from pipeline.datasets.class_triples import CLASS_RELATION, add_class_triples
from pipeline.errors import InputError


def test_established_classes_become_triples(linked_directory):
    attributes = read_attributes(linked_directory / "tables")
    attributes = add_class_triples(attributes, [CLASS_RELATION], linked_directory / "links")
    rows = attributes.select_rows([CLASS_RELATION], ["prescription"]).rows
    assert set(rows["head"]) == {"Testol 0", "Testol 1", "Testol 2", "Phase"}
    assert set(zip(rows["tail"], rows["tail_code"], strict=True)) == {("Loop Diuretic", "N0000000001")}
    assert set(attributes.input_digests) == {"tables", "classes"}


def test_links_are_required_only_for_the_class_relation(linked_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    attributes = read_attributes(linked_directory / "tables")
    assert add_class_triples(attributes, ["dosage_form"]) is attributes
    with pytest.raises(InputError, match="pipeline link"):
        add_class_triples(attributes, [CLASS_RELATION])


def test_filter_keeps_the_class_relation(command, linked_directory):
    settings = [
        f"--set={setting}" for setting in (f"relations={CLASS_RELATION}", "min_tail_count=1", "split=2,1,1")
    ]
    command(
        "filter", "--triples", linked_directory / "tables", "--links", linked_directory / "links", *settings
    )
    assert set(open_dataset(Path("data/datasets/pruniq")).tables["train"]["tail"]) == {"Loop Diuretic"}
