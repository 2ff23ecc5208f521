import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.config.params import load_yaml


def test_init_refuses_existing_params_file(command):
    Path("params.yaml").write_text("mine: true")
    assert "already has params.yaml" in command("init", ".", status=1).stderr
    assert Path("params.yaml").read_text() == "mine: true" and not Path("dvc.yaml").exists()


def test_init_and_use_labels_refuse_paths_overlapping_stage_outputs(command, sample):
    shutil.copytree(sample / "tables", "existing/data/tables")
    assert "already has data/tables" in command("init", "existing", status=1).stderr
    command("init", ".")
    assert "overlaps" in command("use-labels", ".", status=1).stderr


def test_generated_dvc_yaml_has_no_source_dependencies(command):
    command("init", ".")
    assert "${code}" not in Path("dvc.yaml").read_text()


def test_upgrade_replaces_stages_and_preserves_settings_and_custom_stages(command):
    command("init", "fresh")
    previous_text = "stages:\n  filter: {cmd: x, deps: ['${code}/pipeline/moved.py']}\n  plot: {cmd: plot}\n"
    previous_text += "vars: [{width: 3}]\n"
    Path("dvc.yaml").write_text(previous_text)
    Path("params.yaml").write_text("command: old\n# chosen in May\nfilter: {seed: 7}\npairs: {}\n")
    command("init", "--upgrade", ".")
    assert load_yaml(Path("dvc.yaml"))["stages"] == dict(
        load_yaml(Path("fresh/dvc.yaml"))["stages"], plot={"cmd": "plot"}
    )
    assert load_yaml(Path("dvc.yaml"))["vars"] == [{"comparisons": {}}, {"width": 3}]
    assert "# chosen in May\nfilter: {seed: 7}" in Path("params.yaml").read_text()
    assert load_yaml(Path("params.yaml"))["command"] == load_yaml(Path("fresh/params.yaml"))["command"]
    assert Path("dvc.yaml.1.bak").read_text() == previous_text
    assert "up to date" in command("init", "--upgrade", ".").stderr
    assert "has no dvc.yaml" in command("init", "--upgrade", "nowhere", status=1).stderr


@pytest.mark.parametrize("module_names", [["pipeline", "models", "extract"], ["models", "extract"]])
def test_user_modules_do_not_shadow_installed_packages(command, module_names):
    command("init", ".")
    for name in module_names:
        Path(f"{name}.py").write_text("print('shadowed')")
    stage_command = shlex.split(load_yaml(Path("params.yaml"))["command"])
    arguments = stage_command if "pipeline" in module_names else [sys.executable, "-m", "pipeline"]
    assert subprocess.run([*arguments, "sample"], capture_output=True, check=True).stdout == b""
    assert Path("data/sample/sample.json").exists()
