"""Reduce scored mentions to text triples: one row per label, product name, relation and tail."""

import numpy as np
import pandas as pd
import pyarrow as pa

from extract.mining.categories import map_distinct_texts
from extract.mining.frequencies.arms import group_products
from extract.mining.frequencies.passages import PassageReader

TEXT, NUMBER = pa.string(), pa.float64()
TEXT_TRIPLES_SCHEMA = pa.schema(
    pa.field(name, data_type, metadata={"description": description})
    for name, data_type, description in (
        ("head", TEXT, "A product name of the label, as `triples` spells it"),
        (
            "relation",
            TEXT,
            "side_effects, used_to_treat, conditions_to_prevent, contraindicated_in or interacts_with",
        ),
        ("tail", TEXT, "The condition, substance or drug class, in the label's words"),
        ("concept", TEXT, "One name for the condition's spellings: HPO's, in lower case, if it has a term"),
        ("score", NUMBER, "The estimated probability that the triple is correct"),
        ("set_id", TEXT, "The label"),
        ("evidence", TEXT, "The sentence, list item or table row that supports it. A row follows its header"),
        ("concept_id", TEXT, "The concept's HPO term or your own code; a substance's UNII"),
        ("nearest_hpo_id", TEXT, "The concept's HPO term or, if HPO lacks it, a term that includes it"),
        ("frequency", NUMBER, "The fraction of patients who had it: the highest rate of any dose or trial"),
        ("placebo_frequency", NUMBER, "The fraction with placebo, in the trial that gave `frequency`"),
        ("boxed_warning", pa.bool_(), "Whether a boxed warning also says so"),
        ("section_code", TEXT, "The LOINC code of the section that has the evidence"),
        ("position", pa.int64(), "The passage that has the evidence: `position` in `sections`"),
        ("mechanism", TEXT, "For an interaction: pharmacokinetic, pharmacodynamic or unspecified"),
        (
            "management",
            TEXT,
            "For an interaction: contraindicated, avoid, adjust_dose, monitor or unspecified",
        ),
    )
)
BOXED_WARNING_CODE = "34066-1"
PROBABLE_SCORE = 0.5  # an occurrence with this score can be the evidence


def build_triples(mentions: pd.DataFrame, sections: pa.Table, products: pa.Table) -> pa.Table:
    """Return the triples of `mentions`, which has one row per occurrence and product name.

    A triple has its highest score. Its evidence is the probable occurrence with the highest frequency, in a
    table if there is one, or else the occurrence with the highest score.
    """
    if mentions.empty:
        return TEXT_TRIPLES_SCHEMA.empty_table()
    passages = sections.select(["set_id", "position", "code", "kind"]).to_pandas()
    passage_indices = pd.MultiIndex.from_frame(passages[["set_id", "position"]]).get_indexer(
        pd.MultiIndex.from_frame(mentions[["set_id", "position"]])
    )
    rows = mentions.reset_index(drop=True).assign(
        passage_index=passage_indices,
        section_code=passages["code"].astype("category").array.take(passage_indices),
        is_row=(passages["kind"] == "row").to_numpy()[passage_indices],
    )
    rows = _add_frequencies(rows, sections, products)
    rows = rows[rows["frequency"] != 0]  # only the placebo or the comparator had the reaction
    spellings = map_distinct_texts(rows["tail"], str.lower)
    triple_ids = rows.groupby(["set_id", "head", "relation", spellings], sort=False).ngroup()
    best_scores = rows["score"].groupby(triple_ids).transform("max")
    rows = rows.assign(triple_id=triple_ids, best_score=best_scores)
    rows = rows[rows["score"] >= best_scores.clip(upper=PROBABLE_SCORE)]
    is_boxed = rows["section_code"] == BOXED_WARNING_CODE
    triples = (
        rows.assign(
            boxed_warning=is_boxed.groupby(rows["triple_id"]).transform("any"),
            has_table_frequency=rows["is_row"] & rows["frequency"].notna(),
        )
        .sort_values(["has_table_frequency", "frequency", "placebo_frequency", "score"], ascending=False)
        .drop_duplicates("triple_id")
        .sort_values(["set_id", "head", "relation", "triple_id"])
        .assign(score=lambda frame: frame["best_score"], mechanism=None, management=None)
    )
    table = pa.Table.from_pandas(triples[TEXT_TRIPLES_SCHEMA.names], preserve_index=False, nthreads=1)
    return table.cast(TEXT_TRIPLES_SCHEMA)


def _add_frequencies(rows: pd.DataFrame, sections: pa.Table, products: pa.Table) -> pd.DataFrame:
    """Add `frequency` and `placebo_frequency` to `rows`, and the header to the `evidence` of a table row."""
    drug_names = group_products(products)
    sentences: pd.Series = rows["evidence"].astype("category")
    needs_reading = (rows["is_row"] | sentences.str.contains("%|percent")).to_numpy(bool)
    columns = rows.loc[needs_reading, ["passage_index", "evidence", "tail", "set_id", "head"]]
    reader = PassageReader(sections)
    readings = [
        reader.read_mention(passage_index, sentence, tail, drug_names[set_id][head])
        for passage_index, sentence, tail, set_id, head in zip(
            *(columns[name].to_numpy() for name in columns), strict=True
        )
    ]
    rates = np.full((len(rows), 2), np.nan)
    frequencies = [frequency or (None, None) for frequency, _ in readings]
    rates[needs_reading] = np.array(frequencies, float).reshape(-1, 2)
    rates[rows["relation"] != "side_effects"] = np.nan
    evidence = sentences.to_numpy(object, copy=True)
    evidence[needs_reading] = [text for _, text in readings]
    return rows.assign(
        frequency=rates[:, 0], placebo_frequency=rates[:, 1], evidence=pd.Series(evidence, dtype=object)
    )
