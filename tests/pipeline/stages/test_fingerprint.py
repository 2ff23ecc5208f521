from pathlib import Path

import grimp
import pytest

from models.registry import MODEL_REGISTRY
from pipeline.config.params import load_yaml
from pipeline.config.stage_template import CODE_DIRECTORY, list_code_paths
from pipeline.stages.fingerprint import list_model_files
from tests.extract.spl.builders import write_files
from tests.files import read_directory_contents

STAGE_DEFINITIONS = load_yaml(CODE_DIRECTORY / "dvc.yaml")["stages"]


@pytest.fixture(scope="module")
def import_graph():
    return grimp.build_graph("extract", "models", "pipeline", cache_dir=None)


def find_source_files(import_graph, module):
    """Return the files of `module` and of its transitive imports."""
    modules = {module, *import_graph.find_upstream_modules(module)}
    paths = (CODE_DIRECTORY.joinpath(*name.split(".")) for name in modules)
    return {path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in paths}


def list_changed_fingerprints(command, edited_path, text):
    command("fingerprint")
    previous_contents = read_directory_contents(Path("data/fingerprints"))
    edited_path.write_text(text)
    command("fingerprint")
    changes = read_directory_contents(Path("data/fingerprints")).items() - previous_contents.items()
    return {name for name, _ in changes} - {"fingerprints.json"}


@pytest.mark.parametrize("name", sorted(STAGE_DEFINITIONS.keys() - {"fingerprint"}))
def test_stage_dependencies_match_transitive_imports(import_graph, name):
    declared_paths = list_code_paths(STAGE_DEFINITIONS[name])
    module_name = {"train": "seeds", "final": "train"}.get(name, name)
    source_files = find_source_files(import_graph, f"pipeline.stages.{module_name}")
    # A change to the schemas reaches later stages through the tables.
    exempt_paths = [CODE_DIRECTORY / "pipeline/errors.py", CODE_DIRECTORY / "extract/spl/schemas.py"]
    assert not {
        path for path in source_files if not any(map(path.is_relative_to, declared_paths + exempt_paths))
    }
    source_files |= {path.with_suffix(".toml") for path in source_files}  # a module's data file
    assert not [
        root for root in declared_paths if not any(path.is_relative_to(root) for path in source_files)
    ]


@pytest.mark.parametrize("model", MODEL_REGISTRY)
def test_a_model_fingerprint_covers_exactly_its_imports(import_graph, model):
    expected = find_source_files(import_graph, MODEL_REGISTRY[model].partition(":")[0])
    assert {path for path in list_model_files(model) if path.name != "__init__.py"} == expected


@pytest.mark.parametrize("name", ["train", "evaluate"])
def test_model_source_is_a_dependency_of_only_that_model(name):
    (complex_path,) = (path for path in list_model_files("complex") if path.stem == "complex")
    assert not any(map(complex_path.is_relative_to, list_code_paths(STAGE_DEFINITIONS[name])))
    assert [model for model in MODEL_REGISTRY if complex_path in list_model_files(model)] == ["complex"]


@pytest.mark.parametrize(
    ("edited_path", "expected_name"),
    [
        ("archive/new.xml", "extract.json"),
        ("data/reference/UNIIs.zip", "link.json"),
        ("terms.txt", "mine.json"),
        ("vectors.txt", "train-words.json"),
    ],
)
def test_untracked_input_changes_only_its_stage_fingerprint(command, monkeypatch, edited_path, expected_name):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("params.yaml").write_text(
        "extract: {xml_dir: labels}\nmine: {vocabulary: terms.txt}\n"
        "pairs: {words: {train: {model: ntn, word_vectors: ~/vectors.txt}}, plain: {train: {model: ntn}}}"
    )
    for name in ("labels/2027", "archive", "data/reference"):
        Path(name).mkdir(parents=True)
    Path("labels/2027/linked").symlink_to("../../archive")
    Path("archive/cycle").symlink_to(".")
    for name in ("terms.txt", "vectors.txt"):
        Path(name).write_text("first")
    assert list_changed_fingerprints(command, Path(edited_path), "second") == {expected_name}


def test_pair_settings_change_only_the_fingerprint_of_its_final_run(command):
    contents = []
    for pairs in ("{}", "{formulations-precedent: {train: {epochs: 2}}}"):
        Path("params.yaml").write_text(f"pairs: {pairs}")
        command("fingerprint")
        contents.append(read_directory_contents(Path("data/fingerprints")))
    changed_names = {name for name, content in contents[0].items() if contents[1][name] != content}
    assert changed_names == {"final-formulations.json", "fingerprints.json"}


def test_seeds_change_only_the_fingerprint_of_their_training(command):
    Path("params.yaml").write_text("pairs: {a: {}, b: {}}")
    assert list_changed_fingerprints(command, Path("params.yaml"), "pairs: {a: {seeds: 2}, b: {}}") == {
        "train-a.json"
    }


@pytest.mark.parametrize(
    ("module", "edited_name"),
    [("flat_plugin", "flat_plugin.py"), ("nested_plugin.model", "nested_plugin/layers.py")],
)
def test_plugin_code_changes_only_the_fingerprints_of_its_pairs(
    command, tmp_path, monkeypatch, module, edited_name
):
    site_files = {
        "plugin-1.dist-info/METADATA": "Name: plugin\nVersion: 1\n",
        "plugin-1.dist-info/entry_points.txt": f"[dailymed_kg.models]\ncustom = {module}:Custom\n",
        "flat_plugin.py": "raise ImportError",
        "nested_plugin/__init__.py": "raise ImportError",
    }
    monkeypatch.syspath_prepend(site_directory := write_files(tmp_path / "site", site_files))
    Path("params.yaml").write_text("pairs: {a: {train: {model: custom}}, b: {}}")
    changed_names = list_changed_fingerprints(
        command, site_directory / edited_name, "import models.core.model"
    )
    assert changed_names == {"train-a.json", "evaluate-a.json"}
    (site_directory / edited_name).write_text("def")
    assert "has a syntax error" in command("fingerprint", status=1).stderr
