"""The attributes of a product that do not identify its formulation: labeler, strength and appearance."""

import pandas as pd

from extract.substances.strength_names import list_strength_names
from extract.substances.strengths import convert_strength
from pipeline.datasets.categories import map_categories
from pipeline.datasets.entities import compute_modes, fold_names
from pipeline.datasets.families import compute_ndc_keys
from pipeline.storage.tables import Tables

APPEARANCE_RELATIONS = ["color", "shape", "score", "flavor"]  # converted to upper case, unlike `size`
STRENGTH_COLUMNS = ["numerator", "numerator_unit", "denominator", "denominator_unit"]
MAX_SOURCE_DEPTH = 4  # a repackager's source can be another repackager


def build_attribute_facts(
    triples: pd.DataFrame, products: pd.DataFrame, tables: Tables
) -> list[pd.DataFrame]:
    """Return frames with the `product_id`, `relation`, `tail` and `tail_code` of each attribute.

    `triples` is the `triples` table. `products` is indexed by product id, and has `ndc` and `source_ndc`.
    """
    appearance = triples[triples["relation"].isin(APPEARANCE_RELATIONS)]
    labeler_rows = triples.loc[triples["relation"] == "labeler", ["product_id", "tail"]].astype("str")
    labelers = labeler_rows.set_index("product_id")["tail"]
    labeler_keys = fold_names(labelers.str.replace(r"[.,]", " ", regex=True))
    labelers = labeler_keys.map(compute_modes(labeler_keys, labelers))
    tails_by_relation = {
        "labeler": _resolve_source_labelers(products.assign(labeler=labelers)),
        "strength": _read_strength_names(tables),
    }
    frames = [
        appearance.assign(tail=map_categories(appearance["tail"], lambda tails: tails.str.upper())),
        triples[triples["relation"] == "size"],
        *(
            tails.dropna().astype("str").rename("tail").reset_index().assign(relation=relation)
            for relation, tails in tails_by_relation.items()
        ),
    ]
    return [frame.assign(tail_code="") for frame in frames]


def _resolve_source_labelers(products: pd.DataFrame) -> pd.Series:
    """Return the `labeler` of each of `products`, or for a repackaged product that of its source.

    A source is identified by the labeler code of its NDC, so the source product itself may be absent.
    """
    ndc_keys, source_keys = _extract_ndc_digits(products["ndc"]), _extract_ndc_digits(products["source_ndc"])
    is_repackaged = source_keys.notna() & (source_keys != ndc_keys)
    sources_by_key = source_keys[is_repackaged].groupby(ndc_keys[is_repackaged]).min()
    for _ in range(MAX_SOURCE_DEPTH):
        source_keys = source_keys.map(sources_by_key).astype("str").fillna(source_keys)
    labeler_codes, source_codes = (keys.str.slice(stop=-4).str.zfill(5) for keys in (ndc_keys, source_keys))
    labelers_by_code = compute_modes(labeler_codes, products["labeler"])
    source_labelers = (
        source_codes.map(labelers_by_code).astype("str").fillna("NDC labeler code " + source_codes)
    )
    return products["labeler"].mask(is_repackaged, source_labelers)


def _extract_ndc_digits(ndcs: pd.Series) -> pd.Series:
    """Return the digits of each product NDC of `ndcs`, or null for an empty or irregular code."""
    keys, _ = compute_ndc_keys(ndcs)
    return keys.where(keys.str.fullmatch(r"\d{8,10}"))


def _read_strength_names(tables: Tables) -> pd.Series:
    """Return the name of the strength of each active ingredient that has one, indexed by product id."""
    ingredients = tables.read("ingredients", ["product_id", *STRENGTH_COLUMNS], [("role", "=", "active")])
    actives = ingredients.to_pandas().fillna({"numerator_unit": "", "denominator_unit": ""})
    distinct_strengths = actives[STRENGTH_COLUMNS].drop_duplicates()
    names = [
        list_strength_names(strength)[0] if (strength := convert_strength(*values)) else None
        for values in distinct_strengths.itertuples(index=False)
    ]
    return actives.merge(distinct_strengths.assign(name=names)).set_index("product_id")["name"]
