"""The `fingerprint` stage: one file for each stage, which changes with the inputs that DVC cannot track.

DVC does not follow links to directories, and its dependencies cannot be optional or be derived from the
name of a model. This stage runs first in every `dvc repro`, and every other stage depends on its file.
"""

import ast
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from models.registry import DEFAULT_MODEL, MODEL_REGISTRY, find_entry_point, is_model_name, list_model_names
from pipeline.config.params import load_yaml
from pipeline.config.project import Project
from pipeline.config.stage_template import CODE_DIRECTORY, TEMPLATE_DIRECTORY, list_code_paths
from pipeline.errors import InputError, format_suggestion
from pipeline.storage import paths
from pipeline.storage.manifests import combine_digests, compute_file_digest, write_json
from pipeline.storage.outputs import IGNORED_FILE_NAMES, replace_directory


def write_fingerprints(project: Project) -> None:
    """Validate the params.yaml of `project`, and write `STAGE.json` or `STAGE-PAIR.json` for each stage."""
    params, stages = project.read_params(), load_yaml(TEMPLATE_DIRECTORY / "dvc.yaml")["stages"]
    fingerprints = {name: {"code": _digest_code(list_code_paths(stage))} for name, stage in stages.items()}
    del fingerprints["fingerprint"]
    labels_path = project.root / str((params.get("extract") or {}).get("xml_dir", paths.SAMPLE_DIRECTORY))
    fingerprints["extract"]["linked_labels"] = _digest_file_stats(_find_linked_directories(labels_path))
    reference = (params.get("link") or {}).get("reference", paths.REFERENCE_DIRECTORY)
    fingerprints["link"]["reference"] = _digest_setting_file(project, reference)
    vocabulary = (params.get("mine") or {}).get("vocabulary")
    fingerprints["mine"]["vocabulary"] = _digest_setting_file(project, vocabulary)
    train_code, evaluate_code, final_code = map(fingerprints.pop, ("train", "evaluate", "final"))
    settings_by_pair = {
        name: (pair or {}).get("train") or {} for name, pair in (params.get("pairs") or {}).items()
    }
    for name, settings in settings_by_pair.items():
        model_digests = _digest_model(project, name, settings)
        fingerprints[f"train-{name}"] = train_code | model_digests
        if (seeds := (params["pairs"][name] or {}).get("seeds")) is not None:
            fingerprints[f"train-{name}"]["seeds"] = str(seeds)
        fingerprints[f"evaluate-{name}"] = evaluate_code | {"model_code": model_digests["model_code"]}
    for dataset, name in paths.FINAL_PAIRS.items():
        settings = settings_by_pair.get(name, {})
        fingerprints[f"final-{dataset}"] = (
            final_code | _digest_model(project, name, settings) | {"settings": combine_digests(settings)}
        )
    with replace_directory(project.root / paths.FINGERPRINTS_DIRECTORY, "fingerprints") as staged_output:
        for name, fingerprint in fingerprints.items():
            write_json(staged_output.directory / f"{name}.json", fingerprint)


def _digest_model(project: Project, pair_name: str, settings: dict[str, Any]) -> dict[str, str]:
    """Digest the source files and the word vectors of the model that the `settings` of a pair name."""
    if not is_model_name(model := str(settings.get("model", DEFAULT_MODEL))):
        suggestion = format_suggestion(model, list_model_names())
        raise InputError(f'{project.params_path}: {pair_name} has the unknown model "{model}". {suggestion}')
    return {
        "model_code": _digest_code(list_model_files(model))
        if model in MODEL_REGISTRY
        else _digest_plugin(model),
        "word_vectors": _digest_setting_file(project, settings.get("word_vectors")),
    }


def _digest_plugin(model: str) -> str:
    """Digest the top-level package of the plug-in `model`, and the files of `models` that it imports."""
    entry_point = find_entry_point(model)
    if (spec := find_spec(entry_point.module.partition(".")[0])) is None:
        raise InputError(
            f'The plug-in "{model}" names the missing module {entry_point.module}. Reinstall it.'
        )
    root_paths = [Path(location) for location in spec.submodule_search_locations or [str(spec.origin)]]
    plugin_paths = {
        path.relative_to(root_path.parent).as_posix(): path
        for root_path in root_paths
        for path in _walk_files([root_path])
        if path.parent.name != "__pycache__"
    }
    try:
        imported_names = [
            name
            for path in plugin_paths.values()
            if path.suffix == ".py"
            for name in _list_imported_names(path)
        ]
    except SyntaxError as error:
        raise InputError(f'The plug-in "{model}" has a syntax error: {error}.') from error
    return combine_digests(
        {name: compute_file_digest(path) for name, path in plugin_paths.items()}
        | {entry_point.value: _digest_code(_list_module_files(imported_names))}
    )


def list_model_files(model: str) -> set[Path]:
    """Return the source file of the built-in `model`, and every file that it imports, transitively."""
    return _list_module_files([MODEL_REGISTRY[model].partition(":")[0]])


def _list_module_files(module_names: Iterable[str]) -> set[Path]:
    """Return the files of `module_names`, in the package `models`, and of their transitive imports."""
    pending_modules, source_paths = list(module_names), set()
    while pending_modules:
        module_path = CODE_DIRECTORY.joinpath(*pending_modules.pop().split("."))
        for path in (module_path.with_suffix(".py"), module_path / "__init__.py"):
            if path.is_file() and path not in source_paths:
                source_paths.add(path)
                pending_modules += _list_imported_names(path)
    return source_paths


def _list_imported_names(source_path: Path) -> list[str]:
    """Return the dotted names that `source_path` imports from the package `models`."""
    names = []
    for node in ast.walk(ast.parse(source_path.read_bytes(), source_path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    return [name for name in names if name.startswith("models.")]


def _digest_code(code_paths: Iterable[Path]) -> str:
    return combine_digests(
        {
            path.relative_to(CODE_DIRECTORY).as_posix(): compute_file_digest(path)
            for path in _walk_files(code_paths)
            if path.parent.name != "__pycache__"
        }
    )


def _digest_setting_file(project: Project, value: object) -> str:
    return _digest_file_stats([project.root / Path(str(value)).expanduser()] if value else [])


def _digest_file_stats(input_paths: Iterable[Path]) -> str:
    """Digest the name, size and modification time of each file, since the files can be gigabytes."""
    stats = {str(path): path.stat() for path in _walk_files(input_paths)}
    return combine_digests({name: f"{stat.st_size} {stat.st_mtime_ns}" for name, stat in stats.items()})


def _find_linked_directories(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*") if path.is_symlink() and path.is_dir())


def _walk_files(root_paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the files among and under `root_paths`, following links and visiting each directory once."""
    visited_directories = set()
    for root_path in root_paths:
        if root_path.is_file():
            yield root_path
        for directory, subdirectory_names, file_names in root_path.walk(follow_symlinks=True):
            if directory.resolve() in visited_directories:
                subdirectory_names.clear()
                continue
            visited_directories.add(directory.resolve())
            subdirectory_names.sort()
            file_paths = (directory / name for name in file_names if name not in IGNORED_FILE_NAMES)
            yield from filter(Path.is_file, file_paths)
