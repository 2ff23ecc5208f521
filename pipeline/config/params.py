"""Read, validate and edit a YAML file of settings, such as params.yaml."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from io import StringIO
from pathlib import Path
from typing import Any, TypeGuard

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from pipeline.errors import InputError, format_suggestion

TOP_LEVEL_KEYS = ("code", "command", "extract", "link", "filter", "mine", "augment", "pairs", "comparisons")
PAIR_KEYS = ("train", "evaluate")
MAX_SEED_COUNT = 100
# These characters are syntax in a DVC stage name, a DVC parameter path, a file path or a quoted argument.
RESERVED_CHARACTERS = "./\\'@:${}[]*?"


def is_valid_pair_name(name: object) -> bool:
    return (
        isinstance(name, str)
        and name.isprintable()
        and name == name.strip() != ""
        and not set(name) & set(RESERVED_CHARACTERS)
    )


def read_block(path: Path, *keys: str) -> dict[str, Any]:
    """Return the block under `keys`. A file with no block for any stage is itself the block."""
    document = load_yaml(path)
    if "pairs" in document or keys[0] in document:
        validate_params(path, document)
    elif keys[-1] in document:
        _validate_keys(path, document, [*TOP_LEVEL_KEYS, *PAIR_KEYS], "the top level")
        keys = keys[-1:]
    else:
        keys = ()
    for key in keys:
        if key not in document:
            raise InputError(f"{path} has no block {'.'.join(keys)}. Add it, or omit --params.")
        document = _require_mapping(path, key, document[key])
    return convert_to_json_types(document)


def validate_params(path: Path, document: Mapping[str, Any]) -> None:
    """Refuse keys of the params `document` that DVC would ignore, and pair names that it would misparse."""
    _validate_keys(path, document, [*TOP_LEVEL_KEYS, *_list_custom_keys(path)], "the top level")
    for key in TOP_LEVEL_KEYS[2:]:
        _require_mapping(path, key, document.get(key))
    pairs = document.get("pairs") or {}
    for name, pair in pairs.items():
        _validate_name(path, "pair", name)
        blocks = _require_mapping(path, name, pair)
        _validate_keys(path, blocks, [*PAIR_KEYS, "seeds"], f"the pair {name}")
        for key in PAIR_KEYS:
            _require_mapping(path, f"{name}.{key}", blocks.get(key))
        if "seeds" in (blocks.get("train") or {}):
            raise InputError(
                f"{path}: {name}.train has the key seeds. Move it beside train, as {name}.seeds."
            )
        validate_seeds(f"{path}: {name}.seeds", blocks.get("seeds"))
    for name, pair_names in (document.get("comparisons") or {}).items():
        _validate_name(path, "comparison", name)
        if not (isinstance(pair_names, list) and len(pair_names) == 2):
            raise InputError(f"{path}: the comparison {name} must be a list of the names of two pairs.")
        for pair_name in pair_names:
            if not (isinstance(pair_name, str) and pair_name in pairs):
                suggestion = format_suggestion(str(pair_name), pairs, 1)
                raise InputError(
                    f'{path}: the comparison {name} has the unknown pair "{pair_name}". {suggestion}'
                )


def validate_seeds(location: str, seeds: object) -> None:
    """Refuse `seeds` unless it is None, a count, or a list of distinct seeds. The error names `location`."""
    is_valid = seeds is None or (_is_integer(seeds) and 1 <= seeds <= MAX_SEED_COUNT)
    if isinstance(seeds, list) and all(_is_integer(seed) and seed >= 0 for seed in seeds):
        is_valid = 1 <= len(set(seeds)) == len(seeds) <= MAX_SEED_COUNT
    if not is_valid:
        raise InputError(
            f"{location} is {seeds}. It must be a count from 1 to {MAX_SEED_COUNT}, or a list of distinct "
            "non-negative integers such as [0, 1, 2]."
        )


def set_block(document: dict[str, Any], keys: tuple[str, ...], block: dict[str, Any]) -> None:
    """Set the mapping under `keys` to `block`, keeping comments and every block that shares an anchor."""
    parent, reference_counts = document, Counter(map(id, _walk_mappings(document)))
    for key in keys:
        child = parent.get(key)
        if not isinstance(child, dict) or reference_counts[id(child)] > 1 or _get_merge_sources(child):
            child = parent[key] = CommentedMap(convert_to_json_types(child or {}))
        parent = child
    for key in parent.keys() - block.keys():
        del parent[key]
    parent.update({key: value for key, value in block.items() if key not in parent or parent[key] != value})


def load_yaml(path: Path) -> dict[str, Any]:
    try:
        document = _create_yaml().load(path.read_bytes())
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    return _require_mapping(path, "the top level", document)


def dump_yaml(document: dict[str, Any]) -> str:
    for value in document.values():
        if _get_anchor(value):  # ruamel would drop an anchor that has no alias
            value.anchor.always_dump = True
    stream = StringIO()
    _create_yaml().dump(document, stream)
    return stream.getvalue()


def convert_to_json_types(block: Mapping[str, Any]) -> dict[str, Any]:
    """Return a deep copy of `block` in JSON's types, with merge keys and aliases expanded."""
    return json.loads(json.dumps(block, default=str))


def _create_yaml() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _require_mapping(path: Path, location: str, value: object) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{path}: {location} must be a mapping of `setting: value` lines.")
    return value or {}


def _is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and not isinstance(value, bool)


def _validate_name(path: Path, kind: str, name: object) -> None:
    """Refuse the `name` of a pair or a comparison if DVC would misparse it."""
    if not isinstance(name, str):
        raise InputError(f"{path}: YAML does not read the {kind} name {name} as text. Put it in quotes.")
    if not is_valid_pair_name(name):
        raise InputError(
            f'{path}: the {kind} name "{name}" has surrounding whitespace, a control character or one of '
            f"{' '.join(RESERVED_CHARACTERS)}. Rename it."
        )


def _validate_keys(path: Path, mapping: Mapping[str, Any], valid_keys: list[str], location: str) -> None:
    for key, value in mapping.items():
        # A top-level key that defines an anchor is used through its aliases.
        if key not in valid_keys and not (location == "the top level" and _get_anchor(value)):
            raise InputError(
                f'{path}: {location} has the unknown key "{key}". Check its spelling and indentation. '
                + format_suggestion(str(key), valid_keys, 1)
            )


def _list_custom_keys(params_path: Path) -> list[str]:
    """Return the top-level keys that the stages in the dvc.yaml beside `params_path` refer to."""
    stages_path = params_path.with_name("dvc.yaml")
    stages = (
        convert_to_json_types(load_yaml(stages_path).get("stages") or {}) if stages_path.is_file() else {}
    )
    references = re.findall(r"\$\{([\w-]+)", json.dumps(stages))
    for stage in stages.values():
        for entry in stage.get("do", stage).get("params", []):
            references += [entry] if isinstance(entry, str) else entry.get(params_path.name) or []
    return sorted({name.partition(".")[0] for name in references} - {"key", "item", *TOP_LEVEL_KEYS})


def _get_anchor(node: object) -> str | None:
    return getattr(getattr(node, "anchor", None), "value", None)


def _get_merge_sources(node: object) -> list[Any]:
    return list(getattr(node, "merge", []))


def _walk_mappings(node: object) -> Iterator[object]:
    """Yield each mapping under `node` once for every alias and merge key through which it is reachable."""
    if isinstance(node, dict):
        yield node
        for child in (*node.values(), *_get_merge_sources(node)):
            yield from _walk_mappings(child)
