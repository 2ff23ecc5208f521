"""Recognize the arms of a trial, and the wording that restricts a rate to some of a reaction's cases."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import pyarrow as pa

# "Placebo-controlled" and "placebo- and active-controlled" describe a trial, not an arm.
PLACEBO_PATTERN = re.compile(
    r"(?i)\b(?:placebo|vehicle|sham|pbo)"
    r"(?!\W{0,3}(?:(?:and|or)\W+\w+\W{0,3})?control+ed|\W{0,3}control (?:stud|tri))"
)
COMPARATOR_PATTERN = re.compile(r"(?i)\b(?:comparators?|controls?|other|untreated|standard|reference)\b")
# A rate in such a context counts only the severe cases, or those that changed the treatment.
SUBSET_PATTERN = re.compile(
    r"(?i)discontinu|dropout|\breasons?\b|interrupt|dos(?:e|age) (?:reduc|modif)"
    r"|(?:to|in|with|for) (?:\w+ )?withdrawal"
    r"|withdr[ae]wn?\b|(?<!non\W)\b(?:serious|fatal)\b|\bgrades?\W{0,4}(?:[2-5]|II|IV)"
)
NAME_WORD_PATTERN = re.compile(r"[^\W\d_]{3,}")
NAME_SEPARATOR_PATTERN = re.compile(r"(?i)[,/;+]|\b(?:and|with)\b")
# Words of a product name that do not identify a drug.
GENERIC_NAME_WORDS = frozenset(
    {"sodium", "potassium", "calcium", "hydrochloride", "hcl", "usp", "human", "recombinant", "kit", "the"}
    | {"extended", "delayed", "release", "oral", "tablets", "capsules", "injection", "for", "low", "high"}
)


class Frequency(NamedTuple):
    """The fractions of patients with a reaction. `placebo` is None if no placebo rate is certain."""

    drug: float
    placebo: float | None = None


class DrugNames(NamedTuple):
    """The lower-case words that identify a product: one for its brand, if any, and one for each active."""

    brands: frozenset[str]
    actives: frozenset[str]

    def score_match(self, text: str) -> int:
        """Return how many of the actives `text` names. The brand scores more than all of them."""
        words = set(NAME_WORD_PATTERN.findall(text.lower()))
        return len(self.actives) + 1 if words & self.brands else len(words & self.actives)

    def matches_abbreviation(self, text: str) -> bool:
        """Return whether `text` starts with an abbreviation of a name, as "CBX" is of "celecoxib"."""
        match = re.match(r"[A-Z]{3,4}\b", text)
        pattern = ".*".join(match[0].lower()) if match else None
        return any(pattern and re.match(pattern, name) for name in self.brands | self.actives)


@cache
def build_drug_names(product_name: str, generic_names: frozenset[str]) -> DrugNames:
    actives = _select_name_words(NAME_SEPARATOR_PATTERN.split(",".join(generic_names)))
    return DrugNames(_select_name_words([product_name]) - actives, actives)


def group_products(products: pa.Table) -> dict[str, dict[str, DrugNames]]:
    """Return the `DrugNames` of each product name of each set id in `products`."""
    generic_names: dict[tuple[str, str], set[str]] = defaultdict(set)
    for product in products.to_pylist():
        generic_names[product["set_id"], product["name"]].add(product["generic_name"] or "")
    products_by_label: dict[str, dict[str, DrugNames]] = defaultdict(dict)
    for (set_id, name), names in generic_names.items():
        products_by_label[set_id][name] = build_drug_names(name, frozenset(names))
    return products_by_label


def build_frequency(drug_percentage: float, placebo_percentage: float | None) -> Frequency:
    """Convert percentages to fractions, without the rounding error of the division."""
    placebo = None if placebo_percentage is None else round(placebo_percentage / 100, 8)
    return Frequency(round(drug_percentage / 100, 8), placebo)


def _select_name_words(names: Iterable[str]) -> frozenset[str]:
    """Return the first distinctive word of each of `names`."""
    word_lists = (
        [word for word in NAME_WORD_PATTERN.findall(name.lower()) if word not in GENERIC_NAME_WORDS]
        for name in names
    )
    return frozenset(words[0] for words in word_lists if words)
