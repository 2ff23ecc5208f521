"""The active ingredients of each product and label, named as interactions name them."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from extract.mining.interactions.drug_classes import build_substance_key, list_drug_synonyms
from extract.mining.interactions.lexicon import is_drug_word, remove_salt
from extract.reference.substance_names import remove_hydration
from extract.substances.label_types import get_label_category
from pipeline.query.database import SELECTED_IDS_SQL, VALUE_SEPARATOR, TableDatabase, split_values

# A kit has the actives of its parts. An active is its name and its moiety's, joined by a line break.
ACTIVES_SQL = f"""
    SELECT coalesce(root_id, product_id) AS product_id,
        string_agg(concat(name, chr(10), if(len(moiety_names) = 1, moiety_names[1], '')),
            '{VALUE_SEPARATOR}') AS actives
    FROM ingredients LEFT JOIN parts USING (product_id) WHERE role = 'active' AND name IS NOT NULL GROUP BY 1
"""
CATALOG_SQL = f"""
    SELECT name, generic_name, actives, type_code, type, string_agg(set_id, '{VALUE_SEPARATOR}')
    FROM products LEFT JOIN ({ACTIVES_SQL}) USING (product_id) JOIN labels USING (set_id)
    WHERE kit_id IS NULL AND name IS NOT NULL GROUP BY ALL
"""
PRODUCTS_SQL = f"""
    SELECT product_id, name, generic_name, actives FROM products LEFT JOIN ({ACTIVES_SQL}) USING (product_id)
    WHERE product_id IN {SELECTED_IDS_SQL}
"""


@lru_cache(maxsize=1 << 16)
def build_drug_key(name: str) -> str:
    """Return the canonical form of `name`: in lower case, without its salt or hydration state."""
    key = remove_salt(build_substance_key(remove_hydration(name)).removesuffix(" cation"))
    return list_drug_synonyms(key)[0]


class DrugCatalog:
    """`aliases` has the names of each active. The other attributes map names and labels to actives."""

    def __init__(self, database: TableDatabase) -> None:
        self.database = database
        self.aliases = defaultdict[str, set[str]](set)
        self._parse_actives = lru_cache(maxsize=None)(self._register_actives)
        self._products = [
            (
                name,
                generic_name,
                self._parse_actives(actives or f"{generic_name or name}\n"),
                get_label_category(*label_type),
                set_ids,
            )
            for name, generic_name, actives, *label_type, set_ids in database.fetch_rows(CATALOG_SQL)
        ]

    @cached_property
    def actives_by_product_name(self) -> dict[str, set[frozenset[str]]]:
        """Map each product name and generic name to its sets of actives."""
        actives_by_name = defaultdict(set)
        for name, generic_name, actives, *_ in self._products:
            for text in filter(None, (name, generic_name)):
                actives_by_name[build_drug_key(text)].add(actives)
        return actives_by_name

    @cached_property
    def actives_by_label(self) -> dict[str, frozenset[str]]:
        actives_by_label = defaultdict[str, frozenset[str]](frozenset)
        for _, _, actives, _, set_ids in self._products:
            for set_id in split_values(set_ids):
                actives_by_label[set_id] |= actives
        return actives_by_label

    def list_labels(self, active: str, combination: frozenset[str]) -> set[str]:
        """Return the human labels of `active` alone or as `combination`, or else of any product with it."""
        set_ids = {
            set_id
            for _, _, actives, category, joined_ids in self._products
            if active in actives and category == "human"
            for set_id in split_values(joined_ids)
        }
        return {
            set_id for set_id in set_ids if self.actives_by_label[set_id] in ({active}, combination)
        } or set_ids

    def fetch_product_actives(self, product_ids: Iterable[str]) -> dict[str, frozenset[str]]:
        """Return the actives of each of `product_ids`. The generic name replaces missing actives."""
        return {
            product_id: self._parse_actives(actives or f"{generic_name or name}\n")
            for product_id, name, generic_name, actives in self.database.fetch_rows(
                PRODUCTS_SQL, ids=set(product_ids)
            )
        }

    def _register_actives(self, joined_actives: str) -> frozenset[str]:
        """Return the names of `joined_actives`, and add their other names to `aliases`."""
        names = set()
        for active in split_values(joined_actives):
            ingredient, _, moiety = active.rpartition("\n")
            ingredient_key, moiety_key = build_drug_key(ingredient), build_drug_key(moiety)
            # The moiety of a mineral salt, such as "potassium", does not identify the drug.
            aliases = (
                {ingredient_key, moiety_key}
                if any(map(is_drug_word, moiety_key.split()))
                else {ingredient_key}
            )
            names.add(
                name := moiety_key
                if moiety_key in aliases and ingredient_key.startswith(f"{moiety_key} ")
                else ingredient_key
            )
            self.aliases[name] |= aliases
        return frozenset(names)
