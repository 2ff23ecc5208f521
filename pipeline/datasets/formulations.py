"""The `formulations` dataset: one head for each distinct formulation, split by family.

Zhang's graph merges all products of one name, and repackagers put a duplicate of most test products into
training. Here duplicates are one head, and related formulations are in the same split.
"""

import hashlib
from functools import cache

import pandas as pd

from extract.substances.excipients import identify_excipient
from extract.substances.label_types import get_label_category
from pipeline.datasets import TRIPLE_COLUMNS, InsufficientDataError, list_entities
from pipeline.datasets.attributes import AttributeTriples
from pipeline.datasets.categories import concat_categories, index_names, map_categories
from pipeline.datasets.entities import TAIL_COLUMNS, describe_entities, identify_tails
from pipeline.datasets.families import FAMILY_COLUMNS, assign_folds, compute_families
from pipeline.datasets.product_attributes import build_attribute_facts
from pipeline.storage.tables import Tables

FOLD_COUNT = 5
VALIDATION_PROPORTIONS = [1.0, 7.0]  # 1/8 of the four non-test folds is 10% of the data
TARGET_RELATION = "inactive"
RENAMED_RELATIONS = {"dosage_form": "form", "consumed_in": "route"}
FACT_COLUMNS = ["product_id", *TAIL_COLUMNS]
PRODUCT_COLUMNS = ["product_id", "head", "name", "ndc", "set_id", "label_type"]


def build_formulation_tables(
    attributes: AttributeTriples, label_types: list[str], test_fold: int, seed: int
) -> dict[str, pd.DataFrame]:
    """Return the dataset's tables. If `label_types` is empty, animal and bulk labels are excluded."""
    if not attributes.tables:
        raise InsufficientDataError(
            f"{attributes.source} is a plain file of {len(attributes.rows):,} triples, and formulations "
            "needs the products table. Pass a directory of tables as --triples."
        )
    products = _read_products(attributes.tables)
    is_excluded = (products["label_type"] != "human") & (not label_types)
    facts = _build_facts(attributes, label_types, products.index[is_excluded])
    products = products.assign(head=_build_formulation_names(facts))
    families = compute_families(products)
    family_ids, family_keys = families["family"], families["key"]
    if family_ids.nunique() < FOLD_COUNT:
        exclusion_note = (
            f" {is_excluded.sum():,} animal or bulk products were left out; label_types can name their types."
        )
        raise InsufficientDataError(
            f"{attributes.source} gives {len(family_ids):,} formulations in {family_ids.nunique()} unrelated "
            f"families, and {FOLD_COUNT} folds need {FOLD_COUNT} families. Use more labels."
            + (exclusion_note if is_excluded.any() else "")
        )

    is_test_head = assign_folds(family_keys, [1] * FOLD_COUNT, seed) == test_fold
    is_validation_head = (
        assign_folds(family_keys[~is_test_head], VALIDATION_PROPORTIONS, f"valid {seed}") == 0
    )
    core_tails = facts["tail"].drop_duplicates()
    facts = concat_categories([facts, *build_attribute_facts(attributes.rows, products, attributes.tables)])
    facts["head"] = map_categories(facts["product_id"], lambda product_ids: product_ids.map(products["head"]))
    facts = facts.dropna(subset="head")
    triples = facts[TRIPLE_COLUMNS].drop_duplicates().sort_values(TRIPLE_COLUMNS)
    is_test_triple = triples["head"].isin(is_test_head.index[is_test_head])
    is_validation_triple = triples["head"].isin(is_validation_head.index[is_validation_head])
    is_target = triples["relation"] == TARGET_RELATION
    splits = {
        "train": triples[~is_test_triple & ~is_validation_triple],
        "valid": triples[is_validation_triple & is_target],
        "test": triples[is_test_triple & is_target],
        "given": triples[(is_test_triple | is_validation_triple) & ~is_target],
    }
    entities = describe_entities(list_entities(splits, bipartite=True), facts)
    entities["candidate"] &= index_names(entities["name"], core_tails) >= 0  # an attribute is never an answer
    entities["family"] = entities["name"].map(family_ids).where(entities["side"] == "head").astype("Int64")
    excipient_names = {
        name: identify_excipient(name).name for name in triples.loc[is_target, "tail"].unique()
    }
    entities["excipient"] = (
        entities["name"].map(excipient_names).where(entities["side"] == "tail").astype("str")
    )
    products = (
        products.dropna(subset="head")
        .reset_index()[PRODUCT_COLUMNS]
        .sort_values("product_id", ignore_index=True)
    )
    splits = {
        name: split_triples.astype("str").reset_index(drop=True) for name, split_triples in splits.items()
    }
    return splits | {"entities": entities, "products": products}


def _read_products(tables: Tables) -> pd.DataFrame:
    """Return the products by `product_id`, with their `label_type`. A part's NDCs default to its kit's."""
    products = tables.read("products", ["product_id", "kit_id", "name", *FAMILY_COLUMNS]).to_pandas()
    products = products.set_index("product_id")
    label_types = {
        label["set_id"]: get_label_category(label["type_code"], label["type"])
        for label in tables.read("labels", ["set_id", "type_code", "type"]).to_pylist()
    }
    return products.assign(
        **{
            column: products[column].fillna(products["kit_id"].map(products[column]).astype("str"))
            for column in ("ndc", "source_ndc")
        },
        label_type=products["set_id"].map(label_types).astype("str"),
    ).fillna("")


def _build_facts(
    attributes: AttributeTriples, label_types: list[str], excluded_ids: pd.Index
) -> pd.DataFrame:
    """Return the `FACT_COLUMNS` of `active`, `inactive`, `form` and `route`, without `excluded_ids`."""
    rows = attributes.select_rows(["contains_ingredient", *RENAMED_RELATIONS], label_types).rows
    rows = rows[~rows["product_id"].isin(excluded_ids)]
    has_role = rows["role"].isin(["active", TARGET_RELATION])
    renamed_relations = map_categories(rows["relation"], lambda relations: relations.map(RENAMED_RELATIONS))
    facts = rows[FACT_COLUMNS]
    frames = [
        facts.assign(relation=rows["role"])[has_role],
        facts.assign(relation=renamed_relations)[~has_role],
    ]
    return identify_tails(concat_categories(frames).dropna(subset="relation"))


def _build_formulation_names(facts: pd.DataFrame) -> pd.Series:
    """Return the head, `ACTIVES | FORM | digest`, of each product that lists inactives and another fact."""
    groups = facts.groupby(TAIL_COLUMNS)
    distinct_facts, fact_indices = groups.size().index.tolist(), groups.ngroup().to_numpy()

    @cache
    def format_head(indices: frozenset[int]) -> str | None:
        product_facts = [distinct_facts[index] for index in indices]
        active_names, form_names, inactive_names = (
            sorted(tail for relation, tail, _ in product_facts if relation == name)
            for name in ("active", "form", TARGET_RELATION)
        )
        if not 0 < len(inactive_names) < len(product_facts):
            return None
        formulation_key = repr(sorted((relation, code or tail) for relation, tail, code in product_facts))
        digest = hashlib.sha256(formulation_key.encode()).hexdigest()[:10]
        return " | ".join(filter(None, [" + ".join(active_names), *form_names, digest]))

    heads = {
        product_id: format_head(frozenset(fact_indices[row_indices].tolist()))
        for product_id, row_indices in facts.groupby("product_id").indices.items()
    }
    return pd.Series(heads, dtype="str")
