"""Stage each output before replacing the previous one, which a failed stage leaves intact."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.storage.manifests import (
    COMMIT_MARKER_NAME,
    FORMAT_VERSIONS,
    build_provenance,
    combine_digests,
    compute_file_digest,
    write_json,
)
from pipeline.storage.staging import lock_staging_directory, move_file, remove_directory

# File managers create these in any directory that they display.
IGNORED_FILE_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}
CHECKPOINT_SUFFIX = ".checkpoint"  # replaces the suffix of the staging directory of a run
SEEDS_SUFFIX = ".seeds"  # the same, for the finished runs of an unfinished training of several seeds


@dataclass
class StagedOutput:
    """A directory being written, the extra keys of its manifest, and the digest of each input by name."""

    directory: Path
    manifest: dict[str, Any] = field(default_factory=dict)
    input_digests: dict[str, str] = field(default_factory=dict)


@contextmanager
def replace_directory(output_directory: Path, kind: str) -> Iterator[StagedOutput]:
    """Yield an empty directory whose files replace those of `output_directory` if the block succeeds.

    Only the files of the previous manifest are replaced. The directory itself stays, with its permissions,
    its other subdirectories and its symbolic links.
    """
    if output_directory.exists() and not output_directory.is_dir():
        raise _build_not_a_directory_error(output_directory)
    with lock_staging_directory(output_directory) as staging_directory:
        _commit_output(staging_directory, output_directory, kind)
        _check_replaceable(output_directory, kind, staging_directory, [])
        try:
            staged_output = StagedOutput(staging_directory / "partial")
            staging_directory.mkdir(mode=0o700)
            staged_output.directory.mkdir()
            yield staged_output
            file_names = _write_manifest(staged_output, kind)
            _check_replaceable(output_directory, kind, staging_directory, file_names)
            staged_output.directory.rename(staging_directory / "complete")
        finally:
            try:
                _commit_output(staging_directory, output_directory, kind)
            except KeyboardInterrupt:
                _commit_output(staging_directory, output_directory, kind)
                raise


@contextmanager
def replace_file(output_path: Path, is_replaceable: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a path whose file replaces `output_path`, provided that `is_replaceable` accepts the old file."""

    def check_replaceable() -> None:
        if output_path.exists() and not (
            output_path.is_file() and (output_path.stat().st_size == 0 or is_replaceable(output_path))
        ):
            raise InputError(
                f"{output_path} exists, and this command did not write it or it was edited since. "
                "Move it, or choose another --out."
            )

    check_replaceable()
    with lock_staging_directory(output_path) as staging_directory:
        remove_directory(staging_directory)
        try:
            staging_directory.mkdir(mode=0o700)
            yield staging_directory / output_path.name
            check_replaceable()
            move_file(staging_directory / output_path.name, output_path.resolve())
        finally:
            remove_directory(staging_directory)


def write_placeholder(
    output_directory: Path, kind: str, reason: str, invented: bool, input_digests: Mapping[str, str] = {}
) -> None:
    """Replace an output with a manifest that records the `reason` for its omission."""
    with replace_directory(output_directory, kind) as staged_output:
        staged_output.manifest.update(omitted=reason, invented=invented)
        staged_output.input_digests.update(input_digests)


def check_parent_directory(directory: Path, kind: str) -> None:
    """Refuse a `directory` for several outputs if it contains anything but outputs of `kind`."""
    if directory.is_file():
        raise _build_not_a_directory_error(directory)
    for path in sorted(directory.iterdir()) if directory.is_dir() else []:
        is_output = (path / f"{kind}.json").exists() or (path.is_dir() and not any(path.iterdir()))
        if not (is_output or path.name in IGNORED_FILE_NAMES or path.name.startswith(".")):
            raise _build_foreign_file_error(directory, path.name)


def _write_manifest(staged_output: StagedOutput, kind: str) -> list[str]:
    """Write the manifest of `staged`, and return the names of its other files."""
    digests = {
        name: compute_file_digest(staged_output.directory / name)
        for name in _list_files(staged_output.directory)
    }
    manifest = {
        "kind": kind,
        "format": FORMAT_VERSIONS[kind],
        **staged_output.manifest,
        **build_provenance(staged_output.input_digests),
        "digest": combine_digests(digests),
        "files": list(digests),
        "file_digests": digests,
    }
    write_json(staged_output.directory / f"{kind}.json", manifest)
    return list(digests)


def _commit_output(staging_directory: Path, output_directory: Path, kind: str) -> None:
    """Move a complete staged output into `output_directory`, and remove `staging_directory`.

    The manifest moves last, and each step is idempotent, so a second call finishes an interrupted one.
    """
    source_directory, manifest_name = staging_directory / "complete", f"{kind}.json"
    marker_path = output_directory / COMMIT_MARKER_NAME
    if manifest := _load_manifest(source_directory, kind):
        output_directory.resolve().mkdir(exist_ok=True)
        marker_path.touch()
        previous_names = set(_load_manifest(output_directory, kind).get("files", []))
        for name in (previous_names & set(_list_files(output_directory))) - set(manifest["files"]):
            (output_directory / name).unlink()
            if (parent := (output_directory / name).parent) != output_directory:
                with suppress(OSError):  # not empty
                    parent.rmdir()
        for name in [*manifest["files"], manifest_name]:
            if (source_directory / name).exists():
                move_file(source_directory / name, output_directory / name)
    if source_directory.exists():
        marker_path.unlink(missing_ok=True)
    remove_directory(staging_directory)


def _check_replaceable(directory: Path, kind: str, staging_directory: Path, new_names: list[str]) -> None:
    """Refuse a `directory` in which writing `new_names` would destroy or mix with a user's files."""
    manifest = _load_manifest(directory, kind)
    if not manifest and (directory / f"{kind}.json").exists():
        raise InputError(
            f"{directory / kind}.json is not a valid manifest, so the files of the previous output are "
            "unknown. Move or delete the directory, or choose another --out."
        )
    owned_names = {f"{kind}.json", *manifest["files"]} if manifest else set()
    for name in sorted({*owned_names, *new_names}):
        for relative_path in (Path(name), *Path(name).parents[:-1]):
            if (directory / relative_path).is_symlink():
                raise InputError(
                    f"{directory / relative_path} is a symbolic link, and this command writes that path. "
                    "Link the whole output directory instead, or choose another --out."
                )
        if (directory / name).is_dir():
            raise _build_foreign_file_error(directory, name)
    temporary_names = [
        staging_directory.stem + suffix for suffix in (".new", ".lock", CHECKPOINT_SUFFIX, SEEDS_SUFFIX)
    ]
    temporary_names.append(COMMIT_MARKER_NAME)
    for name in _list_files(directory):
        if name not in owned_names and Path(name).parts[0] not in temporary_names:
            raise _build_foreign_file_error(directory, name)
        # Users edit exports. In any other output a modified file is damage, which a rerun repairs.
        if kind == "export" and name in manifest.get("files", []) and _is_modified(directory, name, manifest):
            raise InputError(
                f"{directory / name} was edited after it was exported. Move it, or choose another --out."
            )


def _is_modified(directory: Path, name: str, manifest: dict[str, Any]) -> bool:
    if "file_digests" in manifest:
        return bool(compute_file_digest(directory / name) != manifest["file_digests"].get(name))
    # Format 1 has no digests, and wrote its manifest last.
    return (directory / name).stat().st_mtime > (directory / f"{manifest['kind']}.json").stat().st_mtime


def _load_manifest(directory: Path, kind: str) -> dict[str, Any]:
    """Return the manifest of any format in `directory`, or an empty dict if there is no valid one."""
    try:
        manifest = json.loads((directory / f"{kind}.json").read_bytes())
        return manifest if manifest["kind"] == kind and isinstance(manifest["files"], list) else {}
    except OSError, ValueError, KeyError, TypeError:
        return {}


def _list_files(directory: Path) -> list[str]:
    """Return the relative paths of the regular files under `directory`, without following links."""
    return sorted(
        path.relative_to(directory).as_posix()
        for path in directory.rglob("*")
        if path.is_file(follow_symlinks=False) and path.name not in IGNORED_FILE_NAMES
    )


def _build_not_a_directory_error(path: Path) -> InputError:
    return InputError(f"{path} is a file, and this command writes a directory. Choose another --out.")


def _build_foreign_file_error(directory: Path, name: str) -> InputError:
    return InputError(
        f"{directory} holds files that this command did not write, such as {name}. "
        "Move them, or choose another --out."
    )
