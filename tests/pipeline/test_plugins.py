"""The package in docs/plugins.md, and broken variants of it, installed in a temporary directory."""

import json
import re
import runpy
import sys
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder

from models.core.errors import ModelError
from models.embedding.transe import TransE
from models.registry import load_model_class
from pipeline import api
from pipeline.contract import build_clustered_dataset, check_model
from pipeline.datasets import write_dataset

PAGE_TEXT = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
EXAMPLE_FILES = dict(re.findall(r"(?ms)^`([\w/]+\.(?:py|toml))` [^\n]*:\n\n```\w+\n(.*?)^```", PAGE_TEXT))
TRAIN_ARGUMENTS = (
    "train",
    "--dataset",
    "dataset",
    "--model",
    "distmult",
    "--out",
    "run",
    "--set",
    "epochs=2",
)


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Return a function that builds and installs the example, with `new_text` instead of `old_text`."""
    write_dataset(build_clustered_dataset(), tmp_path / "dataset")

    def install_wheel(old_text="", new_text="", directory_name="plugin"):
        source_directory = tmp_path / directory_name
        for name, text in EXAMPLE_FILES.items():
            (source_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (source_directory / name).write_text(text.replace(old_text, new_text))
        assert any(old_text in text for text in EXAMPLE_FILES.values())
        with ZipFile(next(WheelBuilder(str(source_directory)).build(versions=["standard"]))) as wheel:
            wheel.extractall(source_directory / "site-packages")
        monkeypatch.syspath_prepend(source_directory / "site-packages")
        sys.modules.pop("kg_distmult", None)
        return source_directory

    yield install_wheel
    sys.modules.pop("kg_distmult", None)


def test_documented_plugin_passes_its_contract_test(install_plugin):
    runpy.run_path(install_plugin() / "test_distmult.py")["test_distmult_satisfies_contract"]()


def test_plugin_trains_evaluates_predicts_exports_and_tunes(install_plugin, command):
    install_plugin()
    command(*TRAIN_ARGUMENTS, "--set", "epochs=6")
    assert api.evaluate("dataset", "run")["filtered"]["mrr"] > 0.85
    assert api.predict("run", "delphi 3", "is")["tail"][0] == "is3x0"
    command("export", "run", "--format", "embeddings", "--out", "vectors.parquet")
    assert set(pd.read_parquet("vectors.parquet")["kind"]) == {"head", "tail", "relation"}
    command(
        "tune",
        "--dataset",
        "dataset",
        "--model",
        "distmult",
        "--trials",
        2,
        "--out",
        "tuned",
        "--set",
        "epochs=1",
    )
    assert pd.read_parquet("tuned/trials.parquet")["params_learning_rate"].nunique() == 2


def test_run_of_uninstalled_plugin_is_refused(install_plugin, command):
    source_directory = install_plugin()
    command(*TRAIN_ARGUMENTS)
    sys.path.remove(str(source_directory / "site-packages"))
    assert 'model "distmult"' in command("evaluate", "--run", "run", status=1).stderr
    assert 'no model "distmult"' in command(*TRAIN_ARGUMENTS, status=1).stderr


def test_run_cannot_name_a_module_to_import(install_plugin, command):
    install_plugin()
    command(*TRAIN_ARGUMENTS)
    del sys.modules["kg_distmult"]
    manifest = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(manifest | {"model": "kg_distmult:DistMult"}))
    assert "no installed plug-in" in command("evaluate", "--run", "run", status=1).stderr
    assert "kg_distmult" not in sys.modules


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_cause"),
    [
        ("from torch import nn", "import absent_module", "__init__.py:1: ModuleNotFoundError"),
        ("class DistMult(Model):", "class DistMult(Model)", "SyntaxError"),
        ("kg_distmult:DistMult", "kg_distmult:Absent", "no attribute 'Absent'"),
        ("DistMult(Model)", "DistMult(nn.Module)", "not a subclass of models.core.model.Model"),
        ("Settings = SoftmaxSettings", "Settings = dict", "Settings is not a subclass"),
        ("def encode_candidates", "def encode_tails", "does not implement encode_candidates"),
        ("def build_query_vectors", "def build_queries", "does not implement build_query_vectors"),
        ("(self, graph, settings)", "(self, graph)", "TypeError"),
        ("graph.seen_head_count", "len(graph.heads)", "heads.weight depends on unseen entities"),
        ("return self.heads(ids)", "return self.heads.weight[ids * 2]", "IndexError"),
        (
            "return anchors *",
            "return anchors[:, None] *",
            "score_candidates returned torch.float32 [3, 3, 2]",
        ),
        ("compute_hints)", "compute_hints).run_epoch", "must return an Objective"),
        ("return SoftmaxObjective(", "raise Exception('first\\nsecond')  # ", "Exception: first second"),
    ],
)
def test_broken_plugin_gets_one_line_and_writes_nothing(
    install_plugin, command, old_text, new_text, expected_cause
):
    install_plugin(old_text, new_text)
    message = command(*TRAIN_ARGUMENTS, status=1).stderr
    assert 'The plug-in "distmult"' in message and expected_cause in message
    assert not list(Path().glob("*run*"))


def test_plugin_that_breaks_after_training_gets_one_line(install_plugin, command):
    install_plugin()
    command(*TRAIN_ARGUMENTS)
    install_plugin("return self.tails(ids)", "return ids", "upgraded-plugin")
    assert 'The plug-in "distmult"' in command("evaluate", "--run", "run", status=1).stderr


def test_name_in_two_packages_is_refused(install_plugin):
    install_plugin()
    install_plugin(
        '[project]\nname = "kg-distmult"',
        '[tool.hatch.build]\ninclude = ["*.py"]\n[project]\nname = "fork"',
        "fork",
    )
    with pytest.raises(ModelError, match="declared twice"):
        load_model_class("distmult")


def test_plugin_cannot_replace_builtin_model(install_plugin):
    install_plugin('distmult = "', 'transe = "')
    assert load_model_class("transe") is TransE


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        (
            "return self.heads(ids)",
            "self.call_count = getattr(self, 'call_count', 0) + self.training\n"
            "        return self.heads(ids) * (self.call_count if self.training else 1)",
            "A resumed training differs",
        ),
        (
            "    def build_objective",
            "    def score_pairs(self, *inputs):\n"
            "        return -super().score_pairs(*inputs)\n\n    def build_objective",
            "score_pairs differs",
        ),
        ("return self.heads(ids)", "return self.heads(ids) * len(self.graph.heads)", "more unseen entities"),
    ],
)
def test_contract_detects_violation(install_plugin, old_text, new_text, expected_message):
    install_plugin(old_text, new_text)
    with pytest.raises(AssertionError, match=expected_message):
        check_model("distmult")
