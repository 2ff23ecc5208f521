"""The metadata of a single-file Parquet output, which is the equivalent of a directory's manifest."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.storage.manifests import build_provenance

METADATA_KEY = b"dailymed_kg"
TEXT_TRIPLES_KIND, TEXT_TRIPLES_FORMAT = "text-triples", 2


def read_metadata(path: Path) -> dict[str, Any]:
    """Return the metadata of the file at `path`, or an empty dict if this package did not write it."""
    # Deferred: queries import this module for its constants, and pyarrow takes 0.1 s to import.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return decode_metadata((pq.read_schema(path).metadata or {})[METADATA_KEY])
    except pa.ArrowException, OSError, KeyError, ValueError:
        return {}


def decode_metadata(value: bytes) -> dict[str, Any]:
    """Return the metadata in `value`, or an empty dict if it is not a JSON object."""
    try:
        return dict(json.loads(value))
    except ValueError, TypeError:
        return {}


def validate_text_triples_format(path: Path, metadata: dict[str, Any]) -> None:
    """Refuse the text triples at `path` if their `metadata` records a newer format."""
    if metadata.get("format", TEXT_TRIPLES_FORMAT) > TEXT_TRIPLES_FORMAT:
        raise InputError(f"{path} has format {metadata['format']}, from a newer dailymed-kg. Upgrade.")


def encode_metadata(values: Mapping[str, Any], input_digests: Mapping[str, str]) -> dict[bytes, str]:
    """Return the Arrow schema metadata that records `values` and the output's provenance."""
    return {METADATA_KEY: json.dumps({**values, **build_provenance(input_digests)})}
