"""`init`: a working directory for users who installed the package and have no clone."""

import shlex
import sys
from itertools import count
from pathlib import Path
from typing import Any

from pipeline.config.params import dump_yaml, load_yaml, set_block
from pipeline.config.stage_template import CODE_DIRECTORY, CODE_PREFIX, TEMPLATE_DIRECTORY, get_dependencies
from pipeline.errors import InputError
from pipeline.storage import paths
from pipeline.storage.outputs import replace_file

STAGES_PATH = Path("dvc.yaml")


def create_project(directory: Path) -> str:
    """Write the stages, their settings and a DVC configuration without git, and return a summary."""
    params = load_yaml(TEMPLATE_DIRECTORY / paths.PARAMS_PATH)
    set_block(params, ("extract",), {"xml_dir": paths.SAMPLE_DIRECTORY.as_posix()})
    dvc_config = (TEMPLATE_DIRECTORY / ".dvc/config").read_text("utf-8")
    file_contents = {
        STAGES_PATH: dump_yaml(_build_stages()),
        paths.PARAMS_PATH: _render_params(params),
        Path(".dvcignore"): (TEMPLATE_DIRECTORY / ".dvcignore").read_text("utf-8"),
        Path(".dvc/config"): f"{dvc_config}    no_scm = true\n",
    }
    # `dvc repro` would replace existing outputs with those of the sample.
    for path in (
        *file_contents,
        paths.TABLES_DIRECTORY,
        paths.TEXT_TRIPLES_PATH,
        paths.DATASETS_DIRECTORY,
        paths.RUNS_DIRECTORY,
    ):
        if (directory / path).exists():
            raise InputError(f"{directory} already has {path}. Choose another directory, or pass --upgrade.")
    _write_files(directory, file_contents)
    return (
        "Created a working directory. To run all stages on the invented sample:\n"
        f"  cd {shlex.quote(str(directory))} && dvc repro"
    )


def upgrade_project(directory: Path) -> str:
    """Replace this package's stages in `directory`, keep other stages and settings, and return a summary."""
    stages_path, params_path = directory / STAGES_PATH, directory / paths.PARAMS_PATH
    if not (stages_path.is_file() and params_path.is_file() and "pairs" in load_yaml(params_path)):
        raise InputError(f"{directory} has no {STAGES_PATH} and {paths.PARAMS_PATH} from `pipeline init`.")
    if (directory / "pipeline" / "stages").is_dir():
        raise InputError(f"{directory} is a clone, whose {STAGES_PATH} comes from git. Use `git pull`.")
    previous_text, document = stages_path.read_text("utf-8"), _build_stages()
    for key, value in load_yaml(stages_path).items():
        document.setdefault(key, value)
        if key == "vars":
            document[key].extend([entry for entry in value or [] if entry not in document[key]])
        for name, stage in value.items() if key == "stages" else ():
            document[key].setdefault(name, stage)
    file_contents = {
        STAGES_PATH: dump_yaml(document),
        paths.PARAMS_PATH: _render_params(load_yaml(params_path)),
    }
    summary = f"{stages_path} is up to date."
    if file_contents[STAGES_PATH] != previous_text:
        backup_paths = (Path(f"{STAGES_PATH}.{index}.bak") for index in count(1))
        backup_path = next(path for path in backup_paths if not (directory / path).exists())
        file_contents = {backup_path: previous_text} | file_contents
        summary = f"Upgraded {stages_path}. The previous file is {backup_path}."
    _write_files(directory, file_contents)
    return f"{summary} Its stages now run {sys.executable}."


def _build_stages() -> dict[str, Any]:
    """Return dvc.yaml without source paths, which change between releases. The fingerprints cover them."""
    document = load_yaml(TEMPLATE_DIRECTORY / STAGES_PATH)
    for dependencies in map(get_dependencies, document["stages"].values()):
        for dependency in [name for name in dependencies if name.startswith(CODE_PREFIX)]:
            dependencies.remove(dependency)
    return document


def _render_params(params: dict[str, Any]) -> str:
    """Return the text of `params` with `code` and `command` set for the running installation."""
    # Without -P, a user's pipeline.py in the working directory would run instead of the stage.
    params.update(code=CODE_DIRECTORY.as_posix(), command=f"{shlex.quote(sys.executable)} -P -m pipeline")
    return dump_yaml(params)


def _write_files(directory: Path, file_contents: dict[Path, str]) -> None:
    for path, text in file_contents.items():
        with replace_file(directory / path, Path.is_file) as staged_path:
            staged_path.write_text(text, "utf-8")
