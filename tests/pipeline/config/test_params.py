"""Commands preserve the settings in params.yaml, and keep it consistent with their outputs."""

import shutil
from pathlib import Path

import pytest

from pipeline import api
from pipeline.config.params import read_block
from pipeline.config.project import Project
from pipeline.config.stage_config import load_stage_config
from pipeline.errors import InputError

PARAMS_PATH = Path("params.yaml")
SHARED_ANCHOR_YAML = {
    "blocks": """
  small:
    train: &base {dataset: data/datasets/prfreq, model: frequency}
    evaluate: &standard {}
  other:
    train: {<<: *base, dataset: data/datasets/pruniq}
    evaluate: *standard
""",
    "generated names": """
  small:
    train: {dataset: data/datasets/prfreq, model: frequency}
    evaluate: &id001 {}
  other:
    train: {dataset: data/datasets/pruniq, model: frequency}
    evaluate: *id001
""",
    "pair": """
  small: &pair
    train: {dataset: data/datasets/prfreq, model: frequency}
    evaluate: {}
  other: *pair
""",
    "merged pair": """
  other: &pair
    train: {dataset: data/datasets/prfreq, model: frequency}
    evaluate: {}
  small: {<<: *pair}
""",
}


@pytest.fixture
def project(command, sample):
    command("init", ".")
    for name in ("tables", "datasets"):
        shutil.copytree(sample / name, Path("data", name))


def list_comments():
    return [line for line in PARAMS_PATH.read_text().splitlines() if line.startswith("#")]


def test_extract_records_xml_dir_and_preserves_comments(command, project, sample):
    comments = list_comments()
    result = command("extract", "--xml-dir", sample / "labels", "--workers", 1)
    assert "Recorded in params.yaml" in result.stderr
    assert read_block(PARAMS_PATH, "extract") == {"xml_dir": str(sample / "labels")}
    assert list_comments() == comments


def test_failed_command_or_custom_output_path_does_not_modify_params(command, project):
    original_text = PARAMS_PATH.read_text()
    command("extract", "--xml-dir", "nowhere", status=1)
    command("train", "--model", "frequency", "--set", "seed=3", "--out", "elsewhere")
    assert PARAMS_PATH.read_text() == original_text


def test_filter_loads_saved_settings_only_for_stage_output_path(command, project):
    command("filter", "--set", "min_tail_count=2")
    command("filter", "--set", "seed=4")
    assert "Recorded" not in command("filter").stderr
    assert read_block(PARAMS_PATH, "filter") == {"min_tail_count": 2, "seed": 4}
    command("filter", "--out", "elsewhere")
    saved_count, default_count = (
        api.open_dataset(directory).compute_counts()["triples"]
        for directory in ("prfreq", "elsewhere/prfreq")
    )
    assert saved_count > default_count


def test_train_and_evaluate_save_and_reload_pair_settings(command, project):
    command("train", "--dataset", "pruniq", "--model", "transe", "--recipe", "bordes", "--set", "epochs=1")
    command("evaluate", "--run", "pruniq-transe", "--split", "valid")
    assert "of 1" in command("train", "--dataset", "pruniq", "--model", "transe").stderr
    assert "on valid" in command("evaluate", "--run", "pruniq-transe").stderr
    assert read_block(PARAMS_PATH, "pairs", "pruniq-transe") == {
        "train": {"dataset": "data/datasets/pruniq", "model": "transe", "recipe": "bordes", "epochs": 1},
        "evaluate": {"split": "valid"},
    }
    command("train", "--model", "frequency", "--out", "data/runs/pruniq-transe")
    assert read_block(PARAMS_PATH, "pairs", "pruniq-transe", "train") == {
        "dataset": "data/datasets/pruniq",
        "model": "frequency",
    }


def test_saved_paths_are_relative_to_the_project(command, project, tmp_path, monkeypatch):
    command("train", "--dataset", "pruniq", "--model", "frequency")
    original_text = PARAMS_PATH.read_text()
    monkeypatch.chdir("data")
    command("train", "--out", "runs/pruniq-frequency")
    assert (tmp_path / PARAMS_PATH).read_text() == original_text


@pytest.mark.parametrize("pairs", SHARED_ANCHOR_YAML.values(), ids=SHARED_ANCHOR_YAML)
def test_recording_a_pair_does_not_modify_aliased_pairs(command, project, pairs):
    PARAMS_PATH.write_text(f"pairs:{pairs}")
    expected = read_block(PARAMS_PATH, "pairs", "other")
    command("train", "--out", "data/runs/small", "--set", "seed=3")
    command("evaluate", "--run", "small", "--split", "valid")
    assert read_block(PARAMS_PATH, "pairs", "other") == expected
    assert read_block(PARAMS_PATH, "pairs", "small") == {
        "train": {"dataset": "data/datasets/prfreq", "model": "frequency", "seed": 3},
        "evaluate": {"split": "valid"},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filter: {}\nlabel_types: [otc]\npairs: {}", 'unknown key "label_types"'),
        ("filter: {}\nlabel_types: [otc]", 'unknown key "label_types"'),
        ("pairs: {a: {train: {}, epochs: 3}}", 'the pair a has the unknown key "epochs"'),
        ("pairs: {2024: {train: {}}}", "Put it in quotes"),
        ('pairs: {"a\'; touch X": {train: {}}}', "Rename it"),
        ("pairs: {a: {seeds: [1, 1]}}", "a.seeds is [1, 1]"),
        ("pairs: {a: {train: {seeds: 3}}}", "Move it beside train"),
        ("pairs: {a: {seeds: true}}", "a.seeds is True"),
        ("pairs: {a: {}}\ncomparisons: {c: [a, b]}", 'the unknown pair "b"'),
        ("pairs: {a: {}}\ncomparisons: {c: a}", "names of two pairs"),
        ("pairs: {v1.2: {train: {}}}", "Rename it"),
    ],
)
@pytest.mark.parametrize("name", ["filter", "fingerprint"])
def test_unknown_key_or_invalid_pair_name_is_rejected(command, project, name, text, message):
    PARAMS_PATH.write_text(text)
    assert message in command(name, status=1).stderr


def test_top_level_keys_of_anchors_and_custom_stages_are_accepted(command, project):
    Path("dvc.yaml").write_text(
        "stages: {plot: {cmd: 'plot ${width}', params: [style.color, {params.yaml: [dpi]}]}}"
    )
    PARAMS_PATH.write_text(
        "dpi: 9\nwidth: 3\nstyle: {color: red}\nshared: &shared {seed: 2}\nfilter: *shared\npairs: {}"
    )
    assert read_block(PARAMS_PATH, "filter") == {"seed": 2}


def test_unrecordable_input_requires_custom_output_path(command, project, sample):
    assert "--out" in command("filter", "--triples", sample / "tables", status=1).stderr
    assert "--out" in command("import", sample, "--out", "data/datasets/prfreq", status=1).stderr
    with pytest.raises(InputError, match="could overwrite"):
        api.read_labels(sample / "labels", out="data/tables")


def test_anchor_is_preserved_after_last_alias_is_removed(command, project):
    PARAMS_PATH.write_text("defaults: &defaults {min_tail_count: 3}\nfilter: *defaults\npairs: {}")
    command("filter", "--set", "seed=1")
    assert read_block(PARAMS_PATH, "filter") == {"min_tail_count": 3, "seed": 1}


def test_concurrent_params_edit_is_preserved(project):
    PARAMS_PATH.write_text("filter: {fold: 1}\npairs: {}")
    config = load_stage_config(Project(Path()), ("filter",), {"seed": 4})
    PARAMS_PATH.write_text("filter: {fold: 2, min_tail_count: 3}\npairs: {}")
    config.save_overrides()
    assert read_block(PARAMS_PATH, "filter") == {"fold": 2, "min_tail_count": 3, "seed": 4}
