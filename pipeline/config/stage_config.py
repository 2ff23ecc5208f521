"""Load the settings of one command, and record them in params.yaml if it writes a stage's output.

`dvc repro` overwrites each stage's output. Unless params.yaml records the settings of that output, the
next `dvc repro` would replace it with one from other inputs.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.params import convert_to_json_types
from pipeline.config.project import Project
from pipeline.errors import InputError
from pipeline.storage import paths

if TYPE_CHECKING:
    from pydantic import BaseModel

# In params.yaml these are relative to the project's root. `word_vectors` may also be the name of a model.
PATH_SETTINGS = ("xml_dir", "reference", "dataset", "vocabulary", "word_vectors")


@dataclass(frozen=True)
class StageConfig:
    """`saved_values` is the block under `keys` in the params.yaml of `project`, and `overrides` replace them.

    `project` is None if the command does not write to a stage's output path.
    """

    project: Project | None
    keys: tuple[str, ...]
    saved_values: dict[str, Any]
    overrides: dict[str, Any]
    removed_keys: frozenset[str] = frozenset()  # saved settings that no longer apply

    def __post_init__(self) -> None:
        self._format_overrides(self.overrides)  # fail before the stage runs

    @property
    def values(self) -> dict[str, Any]:
        """Return the effective settings, with paths relative to the current directory."""
        return self._resolve_saved_paths() | self.overrides

    def _resolve_saved_paths(self) -> dict[str, Any]:
        root = self.project.root if self.project else Path()
        saved_paths = {
            key: str(root / Path(value).expanduser())
            for key, value in self.saved_values.items()
            if _is_path(key, value, root)
        }
        return self.saved_values | saved_paths

    def require_input(self, path: Path, stage_path: Path, option: str) -> None:
        """Refuse a `path` for `option` other than `stage_path`, since params.yaml cannot record it."""
        if self.project and not paths.is_same_path(path, self.project.root / stage_path):
            raise InputError(
                f"{option} {path} cannot be recorded in {self.project.params_path}, so `dvc repro` would "
                "overwrite the result. Pass another --out."
            )

    def save_overrides(self, settings: BaseModel | None = None) -> list[str]:
        """Save the overrides, with the types that they have in `settings`, and return summary lines."""
        if self.project is None:
            return []
        saved_values = self._resolve_saved_paths()
        typed_values = settings.model_dump(mode="json", include=set(self.overrides)) if settings else {}
        changes = {
            key: value
            for key, value in self._format_overrides(self.overrides | typed_values).items()
            if self.overrides[key] != saved_values.get(key)
        }
        previous_block, block = self.project.update_block(self.keys, changes, self.removed_keys)
        if block == previous_block:
            return []
        previous_suffix = f" (it was {format_block(previous_block)})" if previous_block else ""
        return [
            f"Recorded in {self.project.params_path} for `dvc repro`: "
            f"{'.'.join(self.keys)} is {format_block(block)}{previous_suffix}."
        ]

    def _format_overrides(self, values: dict[str, Any]) -> dict[str, Any]:
        return {
            key: self.project.format_path(Path(value))
            if self.project and _is_path(key, value, Path())
            else value
            for key, value in convert_to_json_types(values).items()
        }


def load_stage_config(
    project: Project | None, keys: tuple[str, ...], overrides: dict[str, Any]
) -> StageConfig:
    return StageConfig(project, keys, project.read_block(keys) if project else {}, overrides)


def format_block(block: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in block.items()) or "the defaults"


def _is_path(key: str, value: object, root: Path) -> bool:
    return (
        key in PATH_SETTINGS and isinstance(value, str) and (key != "word_vectors" or (root / value).exists())
    )
