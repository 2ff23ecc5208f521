"""Merge the spellings of a name into one entity."""

import pandas as pd

from models.core.names import normalize_name
from pipeline.datasets.categories import map_categories, take_categories

TAIL_COLUMNS = ["relation", "tail", "tail_code"]


def fold_names(names: pd.Series) -> pd.Series:
    """Return the key by which each of `names` is matched. The result is categorical if `names` is."""
    keys = map_categories(names, lambda spellings: spellings.map(normalize_name, na_action="ignore"))
    return keys if names.dtype == "category" else keys.astype("str")


def unify_spellings(names: pd.Series, counts: pd.Series | int = 1) -> pd.Series:
    """Replace each of `names` by its most frequent spelling. `counts` weights the rows."""
    keys = fold_names(names)
    spellings = compute_modes(keys, names, counts)
    return map_categories(keys, lambda distinct_keys: distinct_keys.map(spellings))


def identify_tails(triples: pd.DataFrame) -> pd.DataFrame:
    """Assign each tail of `triples` a canonical name, unique by code, and a code if available."""
    groups = triples.groupby(TAIL_COLUMNS)
    tails = groups.size().reset_index(name="count").astype(dict.fromkeys(TAIL_COLUMNS, "str"))
    names, codes, counts = fold_names(tails["tail"]), tails["tail_code"].str.upper(), tails["count"]
    has_code = codes != ""
    # A tail without a code inherits that of an equally named tail, preferably in its relation.
    for keys in (tails["relation"] + "\t" + names, names):
        codes_by_key = compute_modes(keys[has_code], codes[has_code], counts[has_code])
        codes = codes.mask(codes == "", keys[codes == ""].map(codes_by_key).astype("str").fillna(""))
    entity_ids = ("code " + codes).where(codes != "", "name " + names)
    ids_by_frequency = counts.groupby(entity_ids).sum().sort_values(ascending=False, kind="stable").index
    spellings = compute_modes(entity_ids, tails["tail"], counts).loc[ids_by_frequency]
    is_duplicate = fold_names(spellings).duplicated()
    spellings[is_duplicate] += " (" + spellings.index[is_duplicate].str.slice(len("code ")) + ")"
    group_indices = groups.ngroup()
    return triples.assign(
        tail=take_categories(entity_ids.map(spellings), group_indices),
        tail_code=take_categories(codes, group_indices),
    )


def describe_entities(entities: pd.DataFrame, triples: pd.DataFrame) -> pd.DataFrame:
    """Fill the `code` of each tail and the `products` of each head of `entities` from `triples`."""
    codes = triples.loc[triples["tail_code"] != "", ["tail", "tail_code"]].drop_duplicates("tail")
    products = triples.loc[triples["product_id"] != "", ["product_id", "head"]].drop_duplicates()
    product_ids_by_head: dict[str, list[str]] = {}
    for product_id, head in products.sort_values("product_id").to_numpy().tolist():
        product_ids_by_head.setdefault(head, []).append(product_id)
    is_head = entities["side"] == "head"
    product_ids = [product_ids_by_head.get(name, []) for name in entities["name"].where(is_head).tolist()]
    return entities.assign(
        code=entities["name"]
        .map(codes.astype("str").set_index("tail")["tail_code"])
        .astype("str")
        .mask(is_head),
        products=pd.Series(product_ids, index=entities.index, dtype=object),
    )


def compute_modes(keys: pd.Series, values: pd.Series, counts: pd.Series | int = 1) -> pd.Series:
    """Return the most frequent of `values` for each of `keys`, with the rows weighted by `counts`.

    Ties are broken alphabetically.
    """
    rows = pd.DataFrame({"key": keys, "value": values, "count": counts})
    totals = rows.groupby(["key", "value"], as_index=False, sort=False).sum()
    modal_values = totals.sort_values(["count", "value"], ascending=[False, True]).drop_duplicates("key")
    return modal_values.astype({"key": "str", "value": "str"}).set_index("key")["value"]
