"""Group the grades of an inactive ingredient under one excipient, and look up its usual functions."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

EXCIPIENTS_PATH = Path(__file__).with_name("excipients.toml")
# Unlike `chemistry.GRADE_PATTERN`, this keeps "dibasic" and numbers, which can distinguish two excipients.
QUALIFIER_PATTERN = re.compile(
    r"\([^()]*\)-?|\btype [\w-]+(?: corn| potato)?|(?<![\w.])(?:dl|[dl])-"
    r"|\b(?:(?:mono|di|tri|hemi|hepta|dodeca)hydrate|(?:an)?hydrous|unspecified(?: form)?|usp|nf|colloidal"
    r"|purified)\b"
)
# A viscosity, a molecular weight or a plural. It is removed only if the remainder is a listed excipient.
GRADE_SUFFIX_PATTERN = re.compile(r"(?: k-?| )\d[\d/ -]*$|s$")
DYE_PATTERN = re.compile(r"((?:ext\. )?f?d&c [a-z]+)\W*(?:no\b\W*)?(\d+)\b.*")


class Excipient(NamedTuple):
    """`name` is in upper case. `functions` has the most usual function first, and is empty if unknown."""

    name: str
    functions: tuple[str, ...]


@cache
def identify_excipient(ingredient_name: str) -> Excipient:
    """Return the excipient of which `ingredient_name` is a grade: HYPROMELLOSE for "Hypromellose 2910"."""
    catalogue = _read_excipients_file()
    name = _remove_qualifiers(ingredient_name.lower())
    ungraded_name = GRADE_SUFFIX_PATTERN.sub("", name)
    if ungraded_name in catalogue["functions"] or ungraded_name in catalogue["aliases"]:
        name = ungraded_name
    name = catalogue["aliases"].get(name, name)
    functions = catalogue["functions"].get(name) or next(
        (values for pattern, values in catalogue["function_patterns"] if pattern.fullmatch(name)), ()
    )
    return Excipient(name.upper(), tuple(functions))


def _remove_qualifiers(name: str) -> str:
    """Return `name` uninverted and without hydration state, type or parentheses. A lake becomes its dye."""
    if dye_match := DYE_PATTERN.fullmatch(name):
        return f"{dye_match[1]} no. {dye_match[2]}"
    segments = re.split(r",(?: |$)", QUALIFIER_PATTERN.sub("", name))
    return " ".join(" ".join(reversed(segments)).split()) or name


@cache
def _read_excipients_file() -> dict[str, Any]:
    catalogue = tomllib.loads(EXCIPIENTS_PATH.read_text(encoding="utf-8"))
    patterns = [(re.compile(pattern), values) for pattern, values in catalogue["function_patterns"].items()]
    return catalogue | {"function_patterns": patterns}
