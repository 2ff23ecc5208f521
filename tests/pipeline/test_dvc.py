"""End-to-end tests of DVC with the installed package, in a new environment outside the checkout."""

import html
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pipeline import api
from tests.pipeline.outputs import add_run

ROOT_DIRECTORY = Path(__file__).parents[2]
SHELL_PAIR_NAME = "my model (v2);touch X"
pytestmark = pytest.mark.slow


def run_process(*arguments, cwd=None, status=0):
    result = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def install_project(requirement, directory):
    """Return a working directory of a new environment that shares this one's libraries but not its code."""
    venv.create(directory / "env")
    site_directory = next(directory.glob("env/lib/*/site-packages"))
    (site_directory / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip_options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run_process(directory / "env/bin/python", "-m", "pip", "install", *pip_options, requirement)
    run_process(directory / "env/bin/pipeline", "init", directory / "my work", cwd=directory)
    assert (directory / "env").as_posix() in YAML().load(directory / "my work/params.yaml")["code"]
    return directory / "my work"


def run_dvc(project_directory, *arguments, status=0):
    return run_process(sys.executable, "-m", "dvc", *arguments, cwd=project_directory, status=status)


def run_repro(project_directory, *targets):
    """Return the stages that ran after `fingerprint`, which always runs first."""
    first_stage, *stages = re.findall(
        r"Running stage '(.+)'", run_dvc(project_directory, "repro", *targets).stdout
    )
    assert first_stage == "fingerprint"
    return stages


@contextmanager
def edit_params(project_directory):
    params = YAML().load(project_directory / "params.yaml")
    yield params
    YAML().dump(params, project_directory / "params.yaml")


def build_pair(model, dataset="prfreq", **settings):
    return {"train": {"dataset": f"data/datasets/{dataset}", "model": model, **settings}, "evaluate": {}}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Return a git repository with a copy of the project's files."""
    directory = tmp_path_factory.mktemp("source") / "project"
    ignored_names = {".git", ".uv", ".venv", ".mypy_cache", "data", "tests"}
    shutil.copytree(
        ROOT_DIRECTORY,
        directory,
        ignore=lambda parent, _: (
            ignored_names if Path(parent) == ROOT_DIRECTORY else {"__pycache__", "cache"}
        ),
    )
    for arguments in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
        run_process("git", *arguments.split(), cwd=directory)
    return directory


def test_wheel_runs_all_stages_and_reruns_only_changed_stages(repository, tmp_path, sample, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run_process(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=repository)
    project_directory = install_project(next(tmp_path.glob("*.whl")), tmp_path)
    with edit_params(project_directory) as params:
        # Each pair costs two processes that import torch, so the other default pairs run in process below.
        params["pairs"] = {
            SHELL_PAIR_NAME: build_pair("complex", epochs=1) | {"seeds": 2},
            "prfreq-precedent": build_pair("precedent", epochs=1),
            "formulations-precedent": build_pair("precedent", "formulations", epochs=1),
        }
        params["comparisons"] = {"gain": [SHELL_PAIR_NAME, "prfreq-precedent"]}
    pair_count = len(params["pairs"])

    stages = run_repro(project_directory)
    assert len(stages) == 10 + 2 * pair_count and not (project_directory / "X").exists()
    # A final run reads its epoch count from the evaluated run, if that is trained first.
    assert stages.index("train@formulations-precedent") < stages.index("final@formulations")
    for arguments in (["Newname"], ["--given", "form=tablet"]):
        result = run_process(tmp_path / "env/bin/pipeline", "predict", *arguments, cwd=project_directory)
        assert "Predicted" in result.stdout and "not final" not in result.stderr
    assert "invented" in (project_directory / "data/report.html").read_text()
    assert run_repro(project_directory) == []
    metrics = json.loads(run_dvc(project_directory, "metrics", "show", "--json").stdout)[""]["data"]
    assert [file["data"]["data"] for file in metrics.values()] == ["invented"] * (pair_count + 1)
    assert metrics[f"data/metrics/{SHELL_PAIR_NAME}/summary.json"]["data"]["mrr_std"] > 0
    difference = metrics["data/comparisons/gain/summary.json"]["data"]
    assert difference["mrr_low"] < difference["mrr_difference"] < difference["mrr_high"]
    run_dvc(project_directory, "plots", "show")
    assert "hits" in (project_directory / "dvc_plots/index.html").read_text()

    previous_lock = (project_directory / "dvc.lock").read_bytes()
    output_paths = [
        project_directory / "data/runs" / SHELL_PAIR_NAME / "seeds/1/run.json",
        project_directory / "data/metrics" / SHELL_PAIR_NAME / "metrics.json",
        project_directory / "data/comparisons/gain/summary.json",
    ]
    previous_outputs = [path.read_bytes() for path in output_paths]
    with edit_params(project_directory) as params:
        params["pairs"][SHELL_PAIR_NAME]["train"]["dim"] = 8
    with next(tmp_path.glob("env/lib/*/site-packages/extract/substances/groups.toml")).open("a") as file:
        file.write("# No stage reads this file.\n")
    assert run_repro(project_directory) == [
        f"train@{SHELL_PAIR_NAME}",
        f"evaluate@{SHELL_PAIR_NAME}",
        "compare@gain",
        "report",
    ]
    (project_directory / "dvc.lock").write_bytes(previous_lock)
    run_dvc(project_directory, "checkout")
    assert [path.read_bytes() for path in output_paths] == previous_outputs

    labels_directory = shutil.copytree(sample / "labels", tmp_path / "my labels")
    max(labels_directory.glob("*.xml")).unlink()
    run_process(
        tmp_path / "env/bin/pipeline", "extract", "--xml-dir", labels_directory, cwd=project_directory
    )
    manifest_text = (project_directory / "data/tables/tables.json").read_text()
    assert run_repro(project_directory, "filter") == ["extract", "link", "filter"]
    assert (project_directory / "data/tables/tables.json").read_text() == manifest_text


def test_every_default_pair_trains_and_evaluates(command, sample, tmp_path):
    shutil.copytree(sample / "datasets", tmp_path / "data/datasets")
    command("mine", "--tables", sample / "tables", "--workers", "1")
    command("augment")
    command("init", "template")
    pairs = YAML().load(tmp_path / "template/params.yaml")["pairs"]
    assert len(pairs) == 10
    for name, pair in pairs.items():
        settings = {} if pair["train"]["model"] == "frequency" else {"epochs": 1}
        run = api.train(out=name, **pair["train"], **settings)
        assert 0 < api.evaluate(pair["train"]["dataset"], run, **pair["evaluate"])["filtered"]["mrr"] <= 1


def test_insufficient_data_replaces_stale_outputs_with_placeholders(
    repository, tmp_path, sample, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    project_directory = install_project(f"git+{repository.as_uri()}", tmp_path)
    with edit_params(project_directory) as params:
        params["pairs"] = {"2024": build_pair("frequency", "formulations")}
        del params["comparisons"]  # the key is optional
    shutil.copytree(sample / "datasets", project_directory / "data/datasets")
    add_run(project_directory / "data", "frequency", "formulations", name="2024")

    (tmp_path / "labels").mkdir()
    shutil.copy(min((sample / "labels").glob("*.xml")), tmp_path / "labels")
    run_process(tmp_path / "env/bin/pipeline", "use-labels", tmp_path / "labels", cwd=project_directory)
    assert run_repro(project_directory)[-1] == "report"
    manifest_path = project_directory / "data/datasets/formulations/dataset.json"
    reason = json.loads(manifest_path.read_text())["omitted"]
    assert reason in html.unescape((project_directory / "data/report.html").read_text())
    assert "too little data" in run_dvc(project_directory, "metrics", "show").stdout
    arguments = ["predict", "--run", "2024", "--given", "form=tablet"]
    assert (
        reason
        in run_process(tmp_path / "env/bin/pipeline", *arguments, cwd=project_directory, status=1).stderr
    )


def test_pair_name_with_a_quote_is_rejected_before_stages_run(command, tmp_path):
    command("init", ".")
    with edit_params(tmp_path) as params:
        params["pairs"] = {"a';touch X;'": build_pair("frequency")}
    assert "Rename it" in run_dvc(tmp_path, "repro", status=255).stderr
    assert not Path("data/sample").exists()
