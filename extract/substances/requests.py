"""Parse a request, such as "lactose, aspirin", into substances. An unresolved word is an error."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from extract.substances.chemistry import (
    derive_acid_and_salt_terms,
    derive_parent_names,
    extract_base_names,
    find_class_members,
    find_synonyms,
)
from extract.substances.ingredients import ListedIngredient, find_name_terms
from extract.substances.substance import Substance
from extract.substances.terms import normalize_text, parse_terms

MAX_REQUEST_LENGTH = 2000
# The comma of "1,2-propanediol" is not a separator.
SEPARATOR_PATTERN = re.compile(
    r"((?:\s*(?:[;/+&|\n]|(?<!\d),|,(?!\d)|\b(?:and|n?or|plus)\b))+\s*)", re.IGNORECASE
)
MAX_SEGMENTS_PER_NAME = 6
TRAILING_NUMBER = re.compile(r"(?:\bno\.? ?|# ?)?\d+$", re.IGNORECASE)
# Optional words around the colour and number of a dye.
DYE_QUALIFIER = re.compile(
    r"\b(?:f\.? ?)?d\.? ?(?:&|\+|and)? ?c\b|\b(?:no|number|dye|alumini?um|lake)(?![a-z])"
)
# Words that name no substance, and so may accompany a group's term: "peanut oil", "egg products".
GENERIC_WORDS = {"oil", "protein", "extract", "powder", "product", "derivative", "derived", "allergy", "seed"}
# A shorter stem often occurs inside an unrelated word, as "oat" is inside "coated".
MIN_INFIX_LENGTH = 5
MIN_FUZZY_LENGTH = 8
MAX_DISPLAYED_NAMES = 6
# Each request compares its words with those of every ingredient's name.
CACHED_NAME_COUNT = 2**15
EXCIPIENT_CATIONS = ("sodium", "disodium", "potassium", "calcium", "magnesium", "zinc")


class UnknownSubstanceError(Exception):
    """An item of a request identifies no substance. The only argument is that item."""


class RequestParser:
    """Resolve requests against `groups`, and `ingredients` in descending order of frequency."""

    def __init__(self, groups: Sequence[Substance], ingredients: Sequence[ListedIngredient]) -> None:
        self.groups, self.ingredients = groups, ingredients
        self.groups_by_key = {_build_key(name): group for group in groups for name in group.aliases}
        self.groups_by_key |= {_build_key(group.name): group for group in groups}

    @cached_property
    def ingredient_keys(self) -> set[str]:
        return {_build_key(ingredient.name) for ingredient in self.ingredients}

    def parse_request(self, text: str) -> list[Substance]:
        """Return one substance for each item of `text`, or raise `UnknownSubstanceError`."""
        items = self._split_items(text) if len(text) <= MAX_REQUEST_LENGTH else []
        if not items:
            raise UnknownSubstanceError(text[:MAX_REQUEST_LENGTH])
        return list(dict.fromkeys(substance for item in items for substance in self._resolve_item(item)))

    def _split_items(self, text: str) -> list[str]:
        """Split `text` at each separator that is not inside a known name, such as "STARCH, CORN"."""
        tokens, items = SEPARATOR_PATTERN.split(text.strip()), list[str]()
        while tokens:
            candidates = range(min(len(tokens), 2 * MAX_SEGMENTS_PER_NAME - 1), 1, -2)
            token_count = next((count for count in candidates if self._is_name(tokens[:count])), 1)
            item, tokens = "".join(tokens[:token_count]), tokens[token_count + 1 :]
            if items and TRAILING_NUMBER.fullmatch(item) and TRAILING_NUMBER.search(items[-1]):
                item = TRAILING_NUMBER.sub(item, items[-1])  # "yellow 5 and 6"
            items += [item] * bool(item)
        return items

    def _is_name(self, tokens: list[str]) -> bool:
        """Return whether `tokens` spell one name. "corn and starch" and "red 3, 3" do not."""
        text = "".join(tokens)
        key = _build_key(text)
        if key in self.groups_by_key:
            return bool(re.search(r"d\.? ?(?:&|\+|and) ?c", text, re.IGNORECASE)) and len(tokens) == 3
        return key in self.ingredient_keys and any(
            "".join(text.split()).lower() == "".join(name.split()).lower() for name, *_ in self.ingredients
        )

    def _resolve_item(self, item: str) -> list[Substance]:
        if group := self.groups_by_key.get(_build_key(item)):
            return [group]
        code, words = item.upper(), _split_words(item)
        matches = [entry for entry in self.ingredients if code == entry.unii]
        if matches := matches or [entry for entry in self.ingredients if code in entry.moieties]:
            return [self._build_substance(code, matches[0].name or code, matches)]
        if matches := [entry for entry in self.ingredients if words and words <= _split_words(entry.name)]:
            return [self._build_substance(item, item, matches)]
        groups = [group for group in self.groups if code in group.uniis]
        substances = _select_leaf_groups(groups) or self._find_covering_groups(item)
        # A name can have both meanings: "rubbing alcohol" is ethanol or isopropyl alcohol.
        if find_synonyms(extract_base_names(item)):
            substances.append(self._build_substance(item, item, []))
        if not substances:
            raise UnknownSubstanceError(item)
        return substances

    def _find_covering_groups(self, item: str) -> list[Substance]:
        """Return the groups whose terms are in `item`, if those terms account for all of its words."""
        text = normalize_text(item).lower()
        # An unsourced term selects no group: "sweetener" may be aspartame, but it also has other members.
        for allows_related in (False, True):
            groups = _select_leaf_groups(
                group
                for group in self.groups
                if any(
                    match.term in group.name_set
                    or (allows_related and match.term not in group.unsourced_term_set)
                    for match in group.find_matches(text)
                )
            )
            characters = list(text)
            for start, end, _ in (match for group in groups for match in group.find_matches(text)):
                characters[start:end] = " " * (end - start)
            remainder = DYE_QUALIFIER.sub("", "".join(characters))
            if not any(group.is_dye for group in groups):
                remainder = re.sub(r"(?<= )\d+$", "", remainder)  # the grade in "PEG 3350"
            if groups and _split_words(remainder) <= GENERIC_WORDS:
                return groups
        return []

    def _build_substance(self, display_name: str, name: str, matches: list[ListedIngredient]) -> Substance:
        """Return a substance for which `matches` are listed, and their derivatives and groups related."""
        base_names = extract_base_names(name)
        uniis = frozenset(entry.unii for entry in matches if entry.unii)
        exact_uniis = {entry.unii for entry in matches if set(extract_base_names(entry.name)) & {*base_names}}
        for entry in self.ingredients:
            if entry.unii and entry.unii in exact_uniis:
                base_names += extract_base_names(entry.name)
        # A plural, such as "benzoates", or a code, such as "E211", also matches the salts of its base name.
        base_names += [base_name[:-1] for base_name in base_names if base_name.endswith(("ates", "ites"))]
        base_names += [] if matches else find_synonyms(base_names)[:1]
        base_names = list(dict.fromkeys(base_names))
        parent_names = [parent for base_name in base_names for parent in derive_parent_names(base_name)]
        salt_spellings = [term for base_name in base_names for term in derive_acid_and_salt_terms(base_name)]
        synonyms = parse_terms(find_synonyms(base_names + parent_names + salt_spellings))
        names = parse_terms(spelling for base_name in base_names for spelling in _expand_stem(base_name))
        members = parse_terms(find_class_members(base_names))
        derivatives = parse_terms([*(f"*{parent}*" for parent in parent_names), *salt_spellings]) + members
        # Labels name a drug mostly as another treatment, and an anion mostly in the name of another drug.
        roles = {entry.role for entry in matches}
        incidental_terms = derivatives + (names + synonyms if roles == {"active"} else ())
        if "active" not in roles:
            # An excipient's acid, parent compound and metal salts are not the names of other drugs.
            incidental_terms = parse_terms(spelling for spelling in salt_spellings if " " not in spelling)
            incidental_terms += members
            derivatives += parse_terms(
                f"{cation} {anion}" for anion in salt_spellings[:1] for cation in EXCIPIENT_CATIONS
            )
        ambiguous_terms = synonyms + (names if "active" in roles else ())
        groups = _select_leaf_groups(
            group
            for group in self.groups
            if not group.is_category and find_name_terms(group, name) & group.name_set
        )
        salts = [entry for entry in self.ingredients if not uniis.isdisjoint(entry.moieties)]
        names_by_key = {entry.name.lower(): entry.name for entry in reversed(matches)}
        listed_names = list(dict.fromkeys(names_by_key[entry.name.lower()] for entry in matches))
        hidden_count = len(listed_names) - MAX_DISPLAYED_NAMES
        substance = Substance(
            display_name,
            description="; ".join(listed_names[:MAX_DISPLAYED_NAMES])
            + f" and {hidden_count} more" * (hidden_count > 0),
            uniis=uniis,
            names=names + synonyms,
            related_terms=derivatives,
            ambiguous_terms=frozenset(ambiguous_terms),
            incidental_terms=frozenset(incidental_terms),
            ingredient_names=frozenset(entry.name for entry in matches + salts if entry.name),
        )
        for group in groups:
            substance = _add_group_terms(substance, group)
        return substance


def _add_group_terms(substance: Substance, group: Substance) -> Substance:
    return replace(
        substance,
        names=group.names + substance.names,
        related_terms=substance.related_terms + group.related_terms,
        unsourced_terms=substance.unsourced_terms + group.unsourced_terms,
        # Drop the source terms if both have unsourced terms: a source can exclude one and match the other.
        source_terms=()
        if substance.unsourced_terms and group.unsourced_terms
        else substance.source_terms + group.source_terms,
        excluded_phrases=substance.excluded_phrases + group.excluded_phrases,
        ambiguous_terms=substance.ambiguous_terms | group.ambiguous_terms,
        incidental_terms=substance.incidental_terms | group.incidental_terms,
        related_identifiers=substance.related_identifiers | group.related_identifiers | group.uniis,
        is_solvent=substance.is_solvent and group.is_solvent,
        is_dye=substance.is_dye or group.is_dye,
    )


def _select_leaf_groups(groups: Iterable[Substance]) -> list[Substance]:
    """Return `groups` without the parents of others. Categories are kept only if nothing else remains."""
    candidates = list(groups)
    leaf_groups = [
        group
        for group in candidates
        if all(other_group.parent_name != group.name for other_group in candidates)
    ]
    return [group for group in leaf_groups if not group.is_category] or leaf_groups


def _expand_stem(base_name: str) -> list[str]:
    """Return the spellings of the terms that match `base_name`, also as a part of a longer word."""
    if len(base_name) < MIN_INFIX_LENGTH:
        return [f"*{base_name}", f"{base_name}*"] if len(base_name) > 3 else [base_name]
    spellings = [
        f"*{base_name}*",
        f"*{base_name.removesuffix('s')}*",
        f"*{base_name.replace('sulf', 'sulph')}*",
    ]
    return spellings + [f"{base_name}~"] * (base_name.isalpha() and len(base_name) >= MIN_FUZZY_LENGTH)


@lru_cache(CACHED_NAME_COUNT)
def _build_key(name: str) -> str:
    text = normalize_text(name).lower()
    if any(map(str.isdigit, text)):
        text = DYE_QUALIFIER.sub("", text)
    return re.sub(r"[\W_]", "", text).removesuffix("s")


@lru_cache(CACHED_NAME_COUNT)
def _split_words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall(r"[^\W_]+", normalize_text(name).lower()))
