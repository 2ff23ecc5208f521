"""Match a label's wording of a drug class, and a drug's name, to the classes of `drug-classes.toml`."""

import re
from collections.abc import Iterable, Set
from functools import cache, lru_cache
from typing import Any

from extract.mining.seeds import read_toml

PLURAL_PATTERN = re.compile(r"(?<=[a-z]{2}[^su])(?<!diabete)(?<!si)(?<!digitali)s\b")
QUALIFIER_PATTERN = re.compile(
    r"^(?:(?:other|certain|some|select|concomitant|oral|systemic|intravenous|iv|injectable|topical|inhaled"
    r"|parenteral|(?:immediate|extended) release|chronic"
    r"|(?:low|high) dose) )+| (?:therapy|treatment|use|product|tablet|injection|containing(?: product"
    r"| medication)?s?)$|(?<=^alcohol)(?:ic)? (?:drinks?|beverages?|intake|consumption)$"
)
NEGATED_CLASS_PATTERN = re.compile(
    r"\bnon[ -]?(?:live|benzodiazepine|opioid|narcotic|thiazide|corticosteroid)"
)
ENZYME_ROLE_PATTERNS = {"inhibitor": "inhibit", "inducer": "induc", "substrate": "substrate|metaboli[sz]ed"}
STRENGTH_PATTERNS = {"strong": "strong|potent", "moderate": "moderate", "weak": "weak|mild"}
# Such a wording needs a drug that acts on each of its enzymes: "combined P-gp and strong CYP3A4 inhibitors".
CONJUNCTION_PATTERN = re.compile(r"\b(?:combined|dual|both)\b|p ?gp and strong")


def build_substance_key(text: str) -> str:
    """Return `text` in lower case, without brackets, hyphens or qualifiers such as "oral"."""
    words = re.sub(
        r"\(.*?(?:\)|$)|[\s\-\u2010-\u2015\xad®™*]",
        " ",
        text.lower().replace("\u2019", "'").replace("sulph", "sulf"),
    ).split()
    return QUALIFIER_PATTERN.sub("", " ".join(words)) or text.lower()


@lru_cache(maxsize=1 << 14)
def build_class_key(text: str) -> str:
    """Return the substance key of `text` in the singular."""
    return PLURAL_PATTERN.sub("", build_substance_key(text))


@lru_cache(maxsize=1 << 14)
def find_class_name(tail: str) -> str | None:
    """Return the name of the class that `tail` names, or None unless it names exactly one."""
    key = build_class_key(tail)
    if enzyme_names := [name for names in _list_enzyme_classes(key) for name in names]:
        return enzyme_names[0] if len(enzyme_names) == 1 else None
    texts = {NEGATED_CLASS_PATTERN.sub("", text) for text in (key, tail.lower())}
    return next((name for name, pattern in _compile_wordings() if any(map(pattern.search, texts))), None)


@lru_cache(maxsize=1 << 14)
def is_class_name(tail: str) -> bool:
    """Return whether `tail` names at least one class."""
    return bool(find_class_name(tail) or _list_enzyme_classes(build_class_key(tail)))


def match_class(concept: str, class_keys: Set[str]) -> bool:
    """Return whether a triple's `concept` includes the drug that has `class_keys`, from `list_class_keys`."""
    key = build_class_key(concept)
    matches = [not class_keys.isdisjoint(map(build_class_key, names)) for names in _list_enzyme_classes(key)]
    if matches and CONJUNCTION_PATTERN.search(key):
        return all(matches)
    return any(matches) or key in class_keys


def list_drug_synonyms(name: str) -> list[str]:
    """Return the preferred name of the drug `name`, followed by its other names."""
    name_lists = ([preferred_name, *aliases] for preferred_name, aliases in _load_seeds()["synonyms"].items())
    return next((names for names in name_lists if name in names), [name])


def list_class_keys(drug_names: Iterable[str], linked_classes: Iterable[str] = ()) -> set[str]:
    """Return the keys of the classes of a drug with `drug_names` and the FDA's `linked_classes`."""
    keys = set(map(build_class_key, [*list_direct_classes("; ".join(drug_names)), *linked_classes]))
    while broader_keys := {key for key, narrower_keys in _load_hierarchy() if narrower_keys & keys} - keys:
        keys |= broader_keys
    return keys


@lru_cache(maxsize=1 << 12)
def list_direct_classes(drug_name: str) -> frozenset[str]:
    """Return the classes whose `members` match a word of `drug_name`."""
    text = drug_name.lower()
    return frozenset(name for name, pattern in _compile_members() if pattern.search(text))


@lru_cache(maxsize=1 << 16)
def _list_enzyme_classes(key: str) -> list[list[str]]:
    """Return, for each enzyme in `key`, its classes for the roles and strengths in `key`."""
    if not (roles := [role for role, pattern in ENZYME_ROLE_PATTERNS.items() if re.search(pattern, key)]):
        return []
    strengths = [f"{strength} " for strength, pattern in STRENGTH_PATTERNS.items() if re.search(pattern, key)]
    return [
        [
            f"{strength}{enzyme} {role}"
            for role in roles
            for strength in (strengths if strengths and "any" not in entry.get(role, ()) else [""])
        ]
        for enzyme, entry in _load_seeds()["enzymes"].items()
        if re.search(rf"(?<!\d)(?:{entry['wording']})\b", key)
    ]


@cache
def _load_seeds() -> dict[str, Any]:
    return read_toml("drug-classes.toml")


@cache
def _compile_wordings() -> list[tuple[str, re.Pattern[str]]]:
    classes = _load_seeds()["classes"]
    return [(name, re.compile(entry["wording"])) for name, entry in classes.items()]


@cache
def _compile_members() -> list[tuple[str, re.Pattern[str]]]:
    seeds = _load_seeds()
    members = [(name, entry["members"]) for name, entry in seeds["classes"].items() if "members" in entry]
    members += (
        (name, names)
        for enzyme, entry in seeds["enzymes"].items()
        for role in ENZYME_ROLE_PATTERNS
        for strength, names in entry.get(role, {}).items()
        # Advice on the inhibitors or inducers of an enzyme, without a strength, is not about the weak ones.
        for name in [f"{strength} {enzyme} {role}"] + [f"{enzyme} {role}"] * (strength != "weak")
    )
    replacements = str.maketrans({" ": "|", "_": " ", "*": "[a-z]*"})
    return [(name, re.compile(rf"\b(?:{names.translate(replacements)})\b")) for name, names in members]


@cache
def _load_hierarchy() -> list[tuple[str, set[str]]]:
    return [
        (build_class_key(name), set(map(build_class_key, entry.get("includes", ()))))
        for name, entry in _load_seeds()["classes"].items()
    ]
