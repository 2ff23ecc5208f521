"""Resolve each product's status for a substance, from its ingredient list, its prose and related products."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from operator import itemgetter

from extract.substances.completeness import COATING_BRAND_PATTERN, find_incomplete_lists
from extract.substances.ingredients import ListedIngredient, classify_ingredients, find_name_terms
from extract.substances.language import LANGUAGE_PREFILTERS, is_non_english
from extract.substances.mentions import PassageMention, SectionText, find_mentions
from extract.substances.related_products import ProductGraph
from extract.substances.rows import LabelsByPassage, ProductsByIngredient
from extract.substances.substance import Finding, Status, Substance
from extract.substances.terms import Term, build_prefilters

MAX_QUOTE_LENGTH = 100

type FindingsByProduct = dict[str, Finding]


def build_passage_prefilter(substance: Substance) -> str:
    """Return an RE2 pattern that matches every passage that can affect a status for `substance`."""
    patterns = (
        {COATING_BRAND_PATTERN.pattern} | LANGUAGE_PREFILTERS | build_prefilters(substance.term_index.terms)
    )
    return f"(?i){'|'.join(sorted(patterns))}"


@dataclass(frozen=True, eq=False)
class StatusResolver:
    """Apply the status rules to the products of `graph`.

    `products_by_ingredient` maps every distinct ingredient to the products of `graph` that list it.
    `unread_versions` maps a set id to the file of a newer version that could not be read.
    """

    graph: ProductGraph
    products_by_ingredient: ProductsByIngredient
    unread_versions: Mapping[str, str]

    def select_products(self, product_ids: Iterable[str]) -> StatusResolver:
        """Return a resolver for `product_ids`, which are some of the products of `graph`."""
        graph = ProductGraph(self.graph.index, product_ids)
        ids_by_entry = defaultdict(list)
        for product_id in graph.products:
            for entry in self._ingredients_by_product.get(product_id, ()):
                ids_by_entry[entry].append(product_id)
        products_by_ingredient = {entry: ids_by_entry.get(entry, ()) for entry in self.products_by_ingredient}
        return StatusResolver(graph, products_by_ingredient, self.unread_versions)

    def resolve_statuses(
        self, substance: Substance, fetch_passages: Callable[[set[str]], LabelsByPassage]
    ) -> FindingsByProduct:
        """Return the findings by product id. A product without an entry is `not_listed`.

        `fetch_passages` receives the set ids of the labels whose prose can change a status.
        """
        list_findings = self._screen_lists(substance)
        resolved_ids = {key for key, finding in list_findings.items() if finding.status < Status.mentioned}
        passages = fetch_passages(
            {row.set_id for row in self.graph.products.values() if row.product_id not in resolved_ids}
        )
        findings = self._find_unknown_statuses(substance, passages) | list_findings
        for product_id, finding in [
            *self._screen_prose(substance, passages),
            *self._screen_attributes(substance),
        ]:
            # Prose does not distinguish grades, so it does not override the finding for a listed grade.
            is_other_grade = substance.ingredient_names and product_id in list_findings
            if product_id not in findings or (
                finding.status < findings[product_id].status and not is_other_grade
            ):
                findings[product_id] = finding
        self.graph.propagate_findings(findings)
        return findings

    @cached_property
    def _ingredients_by_product(self) -> dict[str, list[ListedIngredient]]:
        entries_by_product = defaultdict(list)
        for entry, product_ids in self.products_by_ingredient.items():
            for product_id in product_ids:
                entries_by_product[product_id].append(entry)
        return entries_by_product

    def _screen_lists(self, substance: Substance) -> FindingsByProduct:
        # An ingredient that no product lists matters only as another name of a listed UNII.
        uniis = {entry.unii for entry, ids in self.products_by_ingredient.items() if ids and entry.unii}
        entries = [entry for entry, ids in self.products_by_ingredient.items() if ids or entry.unii in uniis]
        matches = []
        for entry, status in classify_ingredients(substance, entries).items():
            if (entry.role, status) == ("may_contain", Status.listed):
                status = Status.may_contain
            evidence = f"{entry.name or entry.unii} ({entry.role.replace('_', ' ')})"
            matches.append((self.products_by_ingredient[entry], Finding(status, evidence)))
        findings: FindingsByProduct = {}
        for product_ids, finding in sorted(matches, key=itemgetter(1), reverse=True):
            findings |= dict.fromkeys(product_ids, finding)
        return findings

    def _screen_prose(self, substance: Substance, passages: LabelsByPassage) -> Iterable[tuple[str, Finding]]:
        """Yield a finding for every product of a label that mentions `substance`."""
        mentions_by_label = _collect_mentions(substance, passages)
        sourced_ids = self._find_sourced_products(substance)
        for product_id, product in self.graph.products.items():
            mentions = () if product.kit_id else mentions_by_label.get(product.set_id, ())
            negations = [mention for mention in mentions if mention.status == Status.not_listed]
            for mention in mentions:
                # "STARCH, CORN" in the list, or "gluten-free" in the prose, resolves "starch" in the prose.
                is_explained = mention.unsourced_term and (
                    product_id in sourced_ids[mention.unsourced_term]
                    or any(negation.negates_mention(mention) for negation in negations)
                )
                if mention.status != Status.not_listed and not is_explained:
                    yield product_id, Finding(mention.status, f'The label says: "{mention.quote}"')

    def _find_sourced_products(self, substance: Substance) -> defaultdict[Term, set[str]]:
        """Return, for each unsourced term, the products and kits whose ingredient list has that term."""
        product_ids_by_term = defaultdict[Term, set[str]](set)
        for entry, product_ids in self.products_by_ingredient.items() if substance.unsourced_terms else ():
            for term in (
                find_name_terms(substance, entry.name) & substance.unsourced_term_set if product_ids else ()
            ):
                product_ids_by_term[term].update(map(self.graph.get_outermost_kit_id, product_ids))
        return product_ids_by_term

    def _screen_attributes(self, substance: Substance) -> Iterable[tuple[str, Finding]]:
        @cache
        def classify_value(value: str) -> Status:
            statuses = (mention.status for mention in find_mentions(substance, SectionText(value)))
            return min(statuses, default=Status.not_listed)

        for product_id, product in self.graph.products.items():
            if (status := classify_value(product.form)) != Status.not_listed:
                yield product_id, Finding(status, f"Its form is {product.form}")
            if classify_value(product.flavors) != Status.not_listed:
                yield product_id, Finding(Status.related, f"Its flavour is {product.flavors}")

    def _find_unknown_statuses(self, substance: Substance, passages: LabelsByPassage) -> FindingsByProduct:
        """Return `unknown` for each product whose list is incomplete or whose label cannot be read."""
        coating_brand_set_ids: set[str] = set()
        label_reasons: dict[str, str] = {}
        for (text, *_), set_ids in reversed(list(passages.items())):
            if COATING_BRAND_PATTERN.search(text.lower()):
                coating_brand_set_ids.update(set_ids)
            if is_non_english(text):
                quote = " ".join(text[:MAX_QUOTE_LENGTH].split())
                label_reasons |= dict.fromkeys(set_ids, f'The label has prose that is not English: "{quote}"')
        for set_id, source in self.unread_versions.items():
            label_reasons[set_id] = f"A newer version of the label may exist, and is damaged: {source}"
        products = self.graph.products.values()
        reasons = find_incomplete_lists(
            products, self.products_by_ingredient, coating_brand_set_ids, substance.is_dye
        )
        reasons |= {
            row.product_id: label_reasons[row.set_id] for row in products if row.set_id in label_reasons
        }
        return {product_id: Finding(Status.unknown, reason) for product_id, reason in reasons.items()}


def _collect_mentions(substance: Substance, passages: LabelsByPassage) -> dict[str, list[PassageMention]]:
    """Return each label's first mention of each kind, up to its first with the status `mentioned`."""
    mentions_by_label: dict[str, dict[object, PassageMention]] = defaultdict(dict)
    resolved_set_ids: set[str] = set()
    for passage, set_ids in passages.items():
        if resolved_set_ids.issuperset(set_ids):
            continue
        mentions_by_kind: dict[object, PassageMention] = {}
        for mention in find_mentions(substance, passage):
            mentions_by_kind.setdefault(mention._replace(quote=""), mention)
            if mention.status == Status.mentioned:
                resolved_set_ids.update(set_ids)
                break
        for set_id in set_ids if mentions_by_kind else ():
            mentions_by_label[set_id] = mentions_by_kind | mentions_by_label[set_id]
    return {set_id: list(mentions.values()) for set_id, mentions in mentions_by_label.items()}
