"""Code the mentions of interactions and contraindications, and reduce them to text triples."""

from collections.abc import Mapping
from functools import lru_cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from extract.mining.categories import map_distinct_texts
from extract.mining.concepts import assign_concepts
from extract.mining.corpus import iterate_rows
from extract.mining.interactions import INTERACTION_RELATION, MANAGEMENT_RANKS, UNSPECIFIED
from extract.mining.interactions.drug_classes import build_class_key, build_substance_key, find_class_name
from extract.mining.interactions.lexicon import (
    DRUG_CATEGORY,
    categorize_word,
    correct_spelling,
    is_drug_word,
    remove_salt,
)
from extract.mining.triples import BOXED_WARNING_CODE, PROBABLE_SCORE, TEXT_TRIPLES_SCHEMA
from extract.mining.vocabulary import UserTerms
from extract.mining.words import compute_key

INGREDIENT_COLUMNS = ("name", "unii", "moiety_names", "moieties")


def index_ingredients(ingredients: pa.Table) -> dict[str, str]:
    """Return the most frequent UNII of each name in `ingredients`. A moiety's takes precedence."""
    is_aligned = pc.equal(
        pc.list_value_length(ingredients["moieties"]), pc.list_value_length(ingredients["moiety_names"])
    )
    moieties = [
        pc.list_flatten(ingredients[name].filter(is_aligned)) for name in ("moiety_names", "moieties")
    ]
    uniis: dict[str, str] = {}
    for pairs in (ingredients.select(["name", "unii"]), pa.table(moieties, ["name", "unii"])):
        counts = pairs.drop_null().group_by(["name", "unii"]).aggregate([([], "count_all")])
        counts = counts.sort_by([(name, "ascending") for name in ("count_all", "name", "unii")])
        uniis |= {
            build_substance_key(name).removesuffix(" cation"): unii.upper()
            for name, unii, _ in iterate_rows(counts)
        }
    return uniis


@lru_cache(maxsize=1 << 14)
def derive_substance_concept(tail: str) -> str:
    """Return the concept of `tail`: a substance without its salt, or a class in the singular."""
    name = correct_spelling(tail)
    if class_name := find_class_name(tail) or find_class_name(name):
        return class_name
    words = compute_key(name).split()
    categories = [categorize_word(word) for word in words]
    if not {"class", "role", "product", "food"}.isdisjoint(categories) and not is_drug_word(words[-1]):
        return build_class_key(name)
    # "amphetamines" and "aluminum hydroxides" are the plurals of substances.
    is_plural = categories[-1] in (DRUG_CATEGORY, "salt") and name.lower().endswith(f"{words[-1]}s")
    return remove_salt(build_class_key(name) if is_plural else build_substance_key(name))


def add_concept_columns(
    mentions: pd.DataFrame, definition_texts: pa.Table, user_terms: UserTerms, uniis: Mapping[str, str]
) -> pd.DataFrame:
    """Add `concept`, `concept_id` and `nearest_hpo_id` to `mentions`. `uniis` is from `index_ingredients`."""
    is_interaction = mentions["relation"] == INTERACTION_RELATION
    interactions = mentions[is_interaction]
    concepts = interactions["tail"].cat.remove_unused_categories().map(derive_substance_concept)
    concept_ids = {concept: f"UNII:{uniis[concept]}" for concept in concepts.unique() if concept in uniis}
    coded_mentions = [
        interactions.assign(concept=concepts, concept_id=concepts.map(concept_ids)),
        assign_concepts(mentions[~is_interaction], definition_texts, user_terms),
    ]
    return pd.concat(coded_mentions).sort_index()


def build_interaction_triples(mentions: pd.DataFrame) -> pa.Table:
    """Return one triple per label, head, relation and tail of `mentions`, with its highest score.

    Among its probable occurrences, the most serious management gives the evidence. The mechanism is the
    one that has the highest total score, or `unspecified` if no occurrence has one.
    """
    if mentions.empty:
        return TEXT_TRIPLES_SCHEMA.empty_table()
    triple_ids = mentions.groupby(
        ["set_id", "head", "relation", map_distinct_texts(mentions["tail"], str.lower)], sort=False
    ).ngroup()
    rows = mentions.assign(
        triple_id=triple_ids, best_score=mentions["score"].groupby(triple_ids).transform("max")
    )
    rows = rows[rows["score"] >= rows["best_score"].clip(upper=PROBABLE_SCORE)]
    mechanism_scores = (
        rows[rows["mechanism"] != UNSPECIFIED]
        .groupby(["triple_id", "mechanism"], as_index=False)[["score"]]
        .sum()
    )
    mechanisms = mechanism_scores.sort_values("score", kind="stable").groupby("triple_id")["mechanism"].last()
    triples = (
        rows.assign(
            management_rank=rows["management"].map(MANAGEMENT_RANKS).astype(float),
            is_unexplained=rows["mechanism"] == UNSPECIFIED,
            mechanism=rows["triple_id"].map(mechanisms).astype(object).fillna(rows["mechanism"]),
            boxed_warning=(rows["section_code"] == BOXED_WARNING_CODE)
            .groupby(rows["triple_id"])
            .transform("any"),
            frequency=None,
            placebo_frequency=None,
        )
        .sort_values(
            ["triple_id", "management_rank", "is_unexplained", "score"], ascending=[True, True, True, False]
        )
        .drop_duplicates("triple_id")
        .assign(score=lambda frame: frame["best_score"].round(3))
    )
    table = pa.Table.from_pandas(triples[TEXT_TRIPLES_SCHEMA.names], preserve_index=False, nthreads=1)
    return table.cast(TEXT_TRIPLES_SCHEMA).sort_by(
        [(name, "ascending") for name in ("set_id", "head", "relation")]
    )
