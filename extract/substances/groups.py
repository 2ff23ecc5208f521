"""Read the groups of `groups.toml`, and merge a user's groups file into them."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from extract.substances.substance import Substance
from extract.substances.terms import parse_terms

GROUPS_PATH = Path(__file__).with_name("groups.toml")
UNII_MATCHES_PATH = Path(__file__).with_name("unii_matches.tsv")
DYE_GROUP = "dye"
NUMBERED_DYE_NAME = re.compile(r"(red|yellow|blue|green|orange|violet) \d+")
# A colour without its number may be any dye of that colour. A table can have the number in another cell.
UNNUMBERED_DYE_TERMS = ("*d & c {} !", "{} no. !", "{} # !", "{} dye !", "{} lake !")
# The keys that a parent group inherits through `part_of`, and through `includes`.
PART_OF_KEYS: tuple[str, ...] = ("uniis", "names", "related", "everyday", "incidental")
INCLUDES_KEYS = (*PART_OF_KEYS, "unsourced", "strangers")

# One table of a groups file. The header of `groups.toml` documents the keys.
type GroupDefinition = dict[str, Any]


class GroupsFileError(Exception):
    """A groups file is invalid. The message names the file and the cause."""


def read_groups(user_path: Path | None = None) -> list[Substance]:
    """Return every group. A table of `user_path` with a built-in group's name extends that group."""
    definitions = read_builtin_definitions()
    for name, user_definition in (_read_user_definitions(user_path) if user_path else {}).items():
        _merge_keys(definitions.setdefault(name, {}), user_definition, user_definition)
        if not definitions[name].get("names"):
            raise GroupsFileError(f'{user_path}: [{name}] has no names. Add names = ["{name}"].')
    identifiers = _read_unii_matches()
    links = [
        (group["part_of"], name, PART_OF_KEYS) for name, group in definitions.items() if group.get("part_of")
    ]
    for name, group in definitions.items():
        links += [(name, member, INCLUDES_KEYS) for member in group.get("includes", ())]
    for parent, member, keys in links:
        if missing_names := {parent, member} - definitions.keys():
            raise GroupsFileError(f'{user_path}: "{missing_names.pop()}" is referenced, but is not a group.')
        _merge_keys(definitions[parent], definitions[member], keys)
        identifiers[parent] |= identifiers[member]
    for name, group in definitions.items():
        if match := NUMBERED_DYE_NAME.fullmatch(name):
            unnumbered_terms = [term.format(match[1]) for term in UNNUMBERED_DYE_TERMS]
            group["related"] = group.get("related", []) + unnumbered_terms
    return [build_substance(name, group, identifiers[name]) for name, group in definitions.items()]


def read_builtin_definitions() -> dict[str, GroupDefinition]:
    """Return the tables of `groups.toml` by group name. A test validates them."""
    return tomllib.loads(GROUPS_PATH.read_text(encoding="utf-8"))


def _read_user_definitions(path: Path) -> dict[str, GroupDefinition]:
    # Importing pydantic takes 0.1 s, which a search without a user's file does not need.
    from extract.substances.group_schema import find_schema_error

    try:
        definitions = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise GroupsFileError(f"{path} is not TOML in UTF-8: {error}.") from error
    if message := find_schema_error(definitions):
        raise GroupsFileError(f"{path}: {message}")
    return {name.lower(): definition for name, definition in definitions.items()}


def _merge_keys(target: GroupDefinition, source: GroupDefinition, keys: Iterable[str]) -> None:
    """For each of `keys` in `source`, append its list to that of `target`, or copy its scalar."""
    for key in source.keys() & keys:
        target[key] = target.get(key, []) + source[key] if isinstance(source[key], list) else source[key]


def _read_unii_matches() -> defaultdict[str, set[str]]:
    """Return the UNIIs and preferred names of `unii_matches.tsv`, by group."""
    identifiers = defaultdict(set)
    for line in UNII_MATCHES_PATH.read_text(encoding="utf-8").splitlines()[1:]:
        group_name, *unii_and_name = line.split("\t")
        identifiers[group_name].update(unii_and_name)
    return identifiers


def build_substance(name: str, group: GroupDefinition, related_identifiers: set[str]) -> Substance:
    return Substance(
        name,
        description=group.get("about", ""),
        aliases=tuple(group.get("aliases", ())),
        parent_name=group.get("part_of", ""),
        uniis=frozenset(map(str.upper, group.get("uniis", ()))),
        names=parse_terms(group.get("names", ())),
        related_terms=parse_terms(group.get("related", ())),
        unsourced_terms=parse_terms(group.get("unsourced", ())),
        source_terms=parse_terms(group.get("sources", ())),
        excluded_phrases=parse_terms(group.get("strangers", ())),
        ambiguous_terms=frozenset(parse_terms(group.get("everyday", ()))),
        incidental_terms=frozenset(parse_terms(group.get("incidental", ()))),
        related_identifiers=frozenset(related_identifiers),
        is_solvent=group.get("solvent", False),
        is_category=group.get("category", False),
        is_dye=DYE_GROUP in (name, group.get("part_of")),
    )
