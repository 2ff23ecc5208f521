"""The manifest of an output directory, `<kind>.json`: its format, its files and its provenance."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.storage.migrations import migrate_keys

# The newest format version of each kind of output directory.
FORMAT_VERSIONS = {
    "sample": 1,
    "tables": 2,
    "dataset": 2,
    "run": 2,
    "evaluation": 2,
    "comparison": 1,
    "export": 2,
    "fingerprints": 1,
    "links": 1,
}
PRODUCER_COMMANDS = {
    "sample": "`pipeline sample`",
    "tables": "`pipeline extract`",
    "dataset": "`pipeline filter` or `pipeline import`",
    "run": "`pipeline train`",
    "evaluation": "`pipeline evaluate`",
    "comparison": "`pipeline compare`",
    "export": "`pipeline export`",
    "links": "`pipeline link`",
}
REQUIRED_KEYS = {
    "tables": {"invented", "rows", "skipped"},
    "evaluation": {"dataset", "run"},
    "links": {"sources"},
}
INVENTED_NOTICE = "This comes from the sample's invented labels, and says nothing about real drugs."
# Present in an output directory while its files are being replaced.
COMMIT_MARKER_NAME = ".incomplete"


class OmittedOutputError(InputError):
    """The output is a placeholder: its stage had too little data, for the given `reason`."""

    def __init__(self, directory: Path, manifest: dict[str, Any]) -> None:
        super().__init__(f"{directory} was omitted: {manifest['omitted']}")
        self.reason: str = manifest["omitted"]
        self.invented = bool(manifest.get("invented"))
        self.input_digests: dict[str, str] = manifest.get("inputs", {})


def read_manifest(directory: Path, kind: str) -> dict[str, Any]:
    """Return the manifest of a complete output of `kind`, with the keys of the newest format."""
    path, remedy = directory / f"{kind}.json", f"Make it again with {PRODUCER_COMMANDS[kind]}."
    if (directory / COMMIT_MARKER_NAME).exists():
        raise InputError(f"{directory} is being replaced, or its replacement was interrupted. {remedy}")
    if not path.is_file():
        cause = f"has no {path.name}" if directory.exists() else "does not exist"
        raise InputError(f"{directory} {cause}. Make it with {PRODUCER_COMMANDS[kind]}.")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT_VERSIONS[kind]:
            raise InputError(
                f"{directory} has format {manifest['format']}, from a newer dailymed-kg. Upgrade."
            )
        missing_names = [name for name in manifest["files"] if not (directory / name).exists()]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete {directory}. {remedy}") from error
    if missing_names:
        raise InputError(f"{directory} lacks {missing_names[0]}. {remedy}")
    if "omitted" in manifest:
        raise OmittedOutputError(directory, manifest)
    if missing_keys := REQUIRED_KEYS.get(kind, set()) - manifest.keys():
        raise InputError(f'{path} is damaged: it has no key "{min(missing_keys)}". {remedy}')
    return migrate_keys(kind, manifest)


def is_invented(path: Path) -> bool:
    """Return whether `path` is, or is in, an output directory derived from the sample."""
    for directory, kind in product((path, path.parent), FORMAT_VERSIONS):
        with suppress(OSError, ValueError, KeyError, TypeError):
            manifest = json.loads((directory / f"{kind}.json").read_bytes())
            return manifest["kind"] == kind and bool(manifest["invented"])
    return False


def build_provenance(input_digests: Mapping[str, str]) -> dict[str, Any]:
    """Return the keys that every output records: the package version, and the digest of each input."""
    from importlib.metadata import version

    return {"package_version": version("dailymed-kg"), "inputs": dict(input_digests)}


def read_output_digest(directory: Path, kind: str) -> str:
    """Return the digest of an output's files. Format 1 records none, so its files are hashed."""
    manifest = read_manifest(directory, kind)
    return manifest.get("digest") or combine_digests(
        {name: compute_file_digest(directory / name) for name in manifest["files"]}
    )


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def combine_digests(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(sorted(digests.items())).encode()).hexdigest()


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
