"""Group related formulations into families, which a split must not separate."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from extract.spl.ndc import PADDED_WIDTHS
from pipeline.datasets.splitting import assign_buckets, hash_keys

FAMILY_COLUMNS = ["set_id", "ndc", "source_ndc", "application_number", "marketing_category"]
HYPHENATED_NDC_PATTERN = r"^(\d+)-(\d+)(?:-\d+)?$"
KEY_WIDTH = 12  # numbers of different lengths sort numerically once padded


def compute_families(products: pd.DataFrame) -> pd.DataFrame:
    """Return the `family` id and its `key` for each `head` of `products`, which also has `FAMILY_COLUMNS`.

    A family is a connected component of the products that share a head, a label, an application or an NDC,
    where a source NDC counts as an NDC. A product whose head is null, such as a kit, still links others.

    The key is the family's lowest application number, or else its lowest NDC or set id. A repackager repeats
    the number of its source and a new application has a higher one, so new labels rarely change the key.
    """
    products = products.reset_index(drop=True).sort_values("head")
    ndc_keys = pd.concat(compute_ndc_keys(pd.concat([products["ndc"], products["source_ndc"]])))
    key_groups = [
        keys[keys.notna() & (keys != "")].astype("str")
        for keys in (_normalize_applications(products), ndc_keys, products["set_id"], products["head"])
    ]
    node_ids, product_indices, node_count = [], [], len(products)
    for keys in key_groups:
        key_ids, distinct_keys = pd.factorize(keys)
        product_indices.append(keys.index.to_numpy())
        node_ids.append(node_count + key_ids)
        node_count += len(distinct_keys)
    edges = np.concatenate(product_indices), np.concatenate(node_ids)
    _, component_ids = connected_components(
        coo_array((np.ones(len(edges[0])), edges), shape=(node_count, node_count)), directed=False
    )
    # Number the families in the order of their heads, so that the order of `products` has no effect.
    heads = products["head"].dropna().drop_duplicates()
    ranked_keys = pd.concat([keys.str.zfill(KEY_WIDTH).sort_values() for keys in key_groups])
    keys_by_component = ranked_keys.groupby(component_ids[ranked_keys.index]).first()
    head_component_ids = component_ids[heads.index]
    return pd.DataFrame(
        {"family": pd.factorize(head_component_ids)[0], "key": keys_by_component[head_component_ids].array},
        index=pd.Index(heads.array),
    )


def assign_folds(family_keys: pd.Series, proportions: list[float], salt: object) -> pd.Series:
    """Return the fold of each head, from the hash of its key in `family_keys` and `salt`."""
    key_indices, distinct_keys = pd.factorize(family_keys)
    folds, _ = assign_buckets(hash_keys(distinct_keys, salt), proportions)
    return pd.Series(folds[key_indices], family_keys.index)


def compute_ndc_keys(ndcs: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return a key of the product of each of `ndcs`, and an alternative key, or null.

    A source NDC may be padded, unhyphenated, or a package NDC.
    """
    ndcs = ndcs.where(ndcs.str.contains("[1-9]"))  # not empty, nor a placeholder such as 0000-0000
    is_hyphenated = ndcs.str.fullmatch(HYPHENATED_NDC_PATTERN)
    labeler_codes, product_codes = (
        ndcs.where(is_hyphenated).str.replace(HYPHENATED_NDC_PATTERN, group, regex=True)
        for group in (r"\1", r"\2")
    )
    has_10_digits, has_11_digits = (ndcs.str.fullmatch(rf"\d{{{count}}}") for count in (10, 11))
    unhyphenated_keys = ndcs.mask(has_10_digits, ndcs.str[:8]).mask(has_11_digits, ndcs.str[:9])
    return (
        (
            labeler_codes.str.lstrip("0").str.zfill(PADDED_WIDTHS[0])
            + product_codes.str.lstrip("0").str.zfill(PADDED_WIDTHS[1])
        ).fillna(unhyphenated_keys),
        (labeler_codes + product_codes).mask(has_10_digits, ndcs.str[:9]),
    )


def _normalize_applications(products: pd.DataFrame) -> pd.Series:
    """Return each application's digits: labels write one number as "ANDA076155", "ANDA 76155" or "076155".

    A monograph number ("part333A", "M012") gives "", because unrelated manufacturers share it.
    """
    application_numbers = products["application_number"].str.strip()
    is_monograph = products["marketing_category"].str.contains("monograph", case=False)
    is_monograph |= application_numbers.str.contains(r"^(?:part|m\d|21 ?cfr|505g)", case=False)
    return application_numbers.str.replace(r"\D", "", regex=True).str.lstrip("0").mask(is_monograph, "")
