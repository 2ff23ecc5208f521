"""Resolve each name or NDC of a request to active ingredients, with their labels, names and classes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from extract.mining.interactions.drug_classes import (
    build_class_key,
    is_class_name,
    list_class_keys,
    list_drug_synonyms,
)
from extract.mining.interactions.lexicon import DRUG_CATEGORY, STEM_CATEGORY, categorize_word, load_drug_words
from extract.mining.words import compute_key
from extract.substances.chemistry import find_synonyms
from extract.substances.strengths import split_strength
from pipeline.errors import InputError, find_nearest
from pipeline.query.find.ndc_list import NdcEntry, match_entries
from pipeline.query.find.search_terms import SYNONYMS_BY_WORD
from pipeline.query.find.synonyms import fetch_components, fetch_synonyms
from pipeline.query.interactions.catalog import DrugCatalog, build_drug_key
from pipeline.storage.links import Links

COMBINATION_SEPARATOR_PATTERN = re.compile(r"(?i)[/+,;&-]| (?:and|with) ")
FORM_PATTERN = re.compile(
    r"(?i)(?: (?:er|xr|xl|sr|cr|dr|ec|odt|tabs?|tablets?|caps?|capsules?|oral|injection|(?:extended"
    r"|delayed)[ -]release))+$"
)
MAX_LISTED_ACTIVE_SET_COUNT = 4
MIN_MISSPELLING_SIMILARITY = 0.85
CLASSES_SQL = """
    SELECT lower(substance_name), class_name FROM {substance_classes}
    WHERE regexp_matches(substance_name, $pattern, 'i')
"""
# The international and national nonproprietary names of the substances that have one of `names`.
OFFICIAL_NAMES_SQL = """
    SELECT DISTINCT lower(preferred_name), lower(search_name) FROM {unii_names}
    WHERE name_type = 'of' AND preferred_name IN (SELECT upper(unnest($names::TEXT[])))
"""


@dataclass(eq=False)
class RequestedDrug:
    """An active of `requests`. `set_ids` are the labels to read, and `product_set_ids` an NDC's."""

    name: str
    aliases: set[str]
    requests: list[str] = field(default_factory=list)
    set_ids: set[str] = field(default_factory=set)
    product_set_ids: set[str] = field(default_factory=set)
    class_keys: set[str] = field(default_factory=set)

    @cached_property
    def name_pattern(self) -> re.Pattern[str]:
        """Match any of `aliases` as whole words, in a syntax that DuckDB also accepts."""
        names = (r"\W+".join(re.findall(r"\w+", alias)) for alias in sorted(self.aliases))
        return re.compile(rf"(?i)\b(?:{'|'.join(filter(None, names))})s?\b")


@dataclass
class DrugResolver:
    """`mined_concepts` maps each concept to whether it has a probable triple. `drugs` is the result."""

    catalog: DrugCatalog
    links: Links
    mined_concepts: Mapping[str, bool]
    drugs: dict[str, RequestedDrug] = field(default_factory=dict)

    def resolve_requests(self, names: Sequence[str], ndc_entries: Sequence[NdcEntry]) -> list[RequestedDrug]:
        """Return the drugs of all requests. Raise one `InputError` that names each unresolved request."""
        errors = self._add_ndcs([*(NdcEntry(name, 0) for name in names if _is_code(name)), *ndc_entries])
        for name in names:
            try:
                if not _is_code(name):
                    self._add_drugs(name, self._resolve_name(name))
            except InputError as error:
                errors.append(str(error))
        if errors:
            raise InputError(f"{' '.join(errors)} No pair was checked.")
        self._add_linked_names()
        request_indices = {request: index for index, request in enumerate(names)}
        return sorted(self.drugs.values(), key=lambda drug: request_indices.get(drug.requests[0], len(names)))

    def _add_drugs(self, request: str, actives: frozenset[str], product_set_ids: Iterable[str] = ()) -> None:
        for active in sorted(actives):
            drug = self.drugs.setdefault(
                active,
                RequestedDrug(active, {*list_drug_synonyms(active), *self.catalog.aliases.get(active, ())}),
            )
            drug.requests += [request] * (request not in drug.requests)
            drug.product_set_ids.update(product_set_ids)
            drug.set_ids |= self.catalog.list_labels(active, actives) | drug.product_set_ids

    def _add_ndcs(self, entries: list[NdcEntry]) -> list[str]:
        """Add the drugs of `entries`, and return a message for each entry that is not one known product."""
        matches = match_entries(self.catalog.database, entries) if entries else []
        product_ids = {
            candidate.product.product_id for match in matches for candidate in match.current_matches
        }
        actives_by_product = self.catalog.fetch_product_actives(product_ids) if product_ids else {}
        errors = []
        for match in matches:
            products = [candidate.product for candidate in match.current_matches]
            location = f'"{match.entry.text}"' + f" (row {match.entry.row_number})" * bool(
                match.entry.row_number
            )
            if match.is_ambiguous:
                errors.append(f"{location} can be {' or '.join(match.matched_ndcs)}: add its hyphens.")
            elif not products:
                errors.append(f"{location} is not an NDC of the tables: give the drug's name instead.")
            for product in products:
                self._add_drugs(match.entry.text, actives_by_product[product.product_id], [product.set_id])
        return errors

    def _resolve_name(self, request: str) -> frozenset[str]:
        name = FORM_PATTERN.sub("", split_strength(FORM_PATTERN.sub("", request))[0].strip())
        if actives := self._match_name(request) or (name != request and self._match_name(name)):
            return actives
        component_actives = [
            self._match_name(part) for part in COMBINATION_SEPARATOR_PATTERN.split(name) if part.strip()
        ]
        if len(component_actives) > 1 and all(component_actives):
            return frozenset[str]().union(*component_actives)
        known_names = {*self.catalog.aliases, *self.catalog.actives_by_product_name, *load_drug_words()}
        suggestions = " or ".join(
            f'"{match}"'
            for match in find_nearest(name, sorted(known_names, key=lambda text: (len(text), text)))
        )
        remedy = f"Did you mean {suggestions}?" if suggestions else "Give its active ingredient's name."
        raise InputError(f'No drug is named "{request}". {remedy}')

    def _match_name(self, name: str) -> frozenset[str]:
        """Return the actives that `name` denotes as a whole, or none."""
        if not any(map(str.isalnum, key := build_drug_key(name))):
            return frozenset()
        if actives := self._match_active(key):
            return actives
        words = [word for word in compute_key(key).split() if word.isalnum()]
        is_listed = all(
            categorize_word(word) == DRUG_CATEGORY or word in ("st", "juice", "acid") for word in words
        )
        if not is_listed and (actives := self._match_product(name, key)):
            return actives
        synonyms = [*SYNONYMS_BY_WORD.get(key, ()), *find_synonyms([key])]
        for synonym in synonyms:
            if actives := self._match_active(build_drug_key(synonym)):
                return actives
        if registry_keys := self._fetch_registry_keys(name):
            actives = frozenset[str]().union(*(self._match_active(text) or [text] for text in registry_keys))
            is_canonical_name = not actives.isdisjoint(self.catalog.aliases) or actives <= load_drug_words()
            return frozenset([key]) if is_listed and not is_canonical_name else actives
        is_known = (is_listed and len(words) == 1 and len(key) > 5) or (
            any(map(self.mined_concepts.get, (key, build_class_key(key)))) and not _is_misspelling(key)
        )
        return frozenset([key] * is_known)

    def _fetch_registry_keys(self, name: str) -> set[str]:
        """Return the substances that `name` denotes in the UNII registry."""
        database = self.catalog.database
        synonyms = fetch_synonyms(database, self.links, [name])
        substances = [
            synonym for synonym in synonyms if synonym.is_official or synonym.phrase == synonym.preferred_name
        ]
        substances = substances or fetch_components(database, self.links, name) or synonyms
        return {build_drug_key(substance.preferred_name) for substance in substances}

    def _match_active(self, key: str) -> frozenset[str]:
        if key in self.catalog.aliases:
            return frozenset([key])
        return frozenset(name for name, aliases in self.catalog.aliases.items() if key in aliases)

    def _match_product(self, name: str, key: str) -> frozenset[str]:
        """Return the actives of the products named `key` or, if there is none, of the brand `key`."""
        products = self.catalog.actives_by_product_name
        active_sets = products.get(key) or set().union(
            *(products[text] for text in products if text.startswith(f"{key} "))
        )
        # A kit adds actives, such as a swab's, to those of the product with the same name.
        is_nested = key in products and frozenset.intersection(*active_sets) in active_sets
        if len(active_sets) > 1 and not is_nested:
            descriptions = sorted(" / ".join(sorted(actives)) for actives in active_sets)
            description_list = "; ".join(descriptions[:MAX_LISTED_ACTIVE_SET_COUNT]) + "; ..." * (
                len(active_sets) > MAX_LISTED_ACTIVE_SET_COUNT
            )
            raise InputError(
                f'"{name}" names products with different actives ({description_list}): '
                "give the actives or an NDC."
            )
        return frozenset[str]().union(*active_sets)

    def _add_linked_names(self) -> None:
        """Add to each drug its official names and its classes."""
        links, connection, drugs = self.links, self.catalog.database.connection, self.drugs.values()
        names = [alias for drug in drugs for alias in drug.aliases]
        synonyms, linked_classes = defaultdict(set), defaultdict(set)
        for name, synonym in links.fetch_rows(
            links.format_query(OFFICIAL_NAMES_SQL), connection, names=names
        ):
            synonyms[name].add(build_drug_key(synonym))
        pattern = "|".join(re.escape(name.partition(" ")[0]) for name in names)
        for name, class_name in links.fetch_rows(
            links.format_query(CLASSES_SQL), connection, pattern=pattern
        ):
            linked_classes[build_drug_key(name)].add(class_name)
        for drug in drugs:
            drug.aliases.update(*[synonyms[alias] for alias in drug.aliases])
            drug.class_keys = list_class_keys(
                drug.aliases, set().union(*(linked_classes[alias] for alias in drug.aliases))
            )


def _is_misspelling(key: str) -> bool:
    """Return whether `key` is an unlisted word that resembles a listed drug. Labels have such errors too."""
    return (
        key.isalpha()
        and categorize_word(key) in ("", STEM_CATEGORY)
        and not is_class_name(key)
        and bool(get_close_matches(key, load_drug_words(), 1, MIN_MISSPELLING_SIMILARITY))
    )


def _is_code(request: str) -> bool:
    return bool(re.fullmatch(r"(?i)(?:ndc:? ?)?[\d\W]*\d[\d\W]*", request))
