"""The `augment` stage: add high-score text triples to a dataset's training split (Zhang 3.1.2 and 5.1)."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from pipeline.datasets import (
    TRIPLE_COLUMNS,
    Dataset,
    list_entities,
    list_provenance_steps,
    match_rows,
    open_dataset,
    write_dataset,
)
from pipeline.datasets.categories import index_names, map_categories
from pipeline.datasets.entities import fold_names, unify_spellings
from pipeline.datasets.scored_triples import ScoredTriples, read_scored_triples
from pipeline.errors import InputError
from pipeline.execution.progress import track_progress
from pipeline.readers.tabular import (
    TableSource,
    is_invented_source,
)
from pipeline.storage import paths


class AugmentSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    min_score: float = Field(0.9, ge=0, le=1, description="The lowest score to add")
    interactions: bool = Field(False, description="Also add the mined interactions and contraindications")


@dataclass(frozen=True)
class AugmentationResult:
    output_directory: Path
    dataset: Dataset

    def __str__(self) -> str:
        provenance = self.dataset.provenance
        dropped_summary = ", ".join(f"{count:,} {reason}" for reason, count in provenance["dropped"].items())
        summary = (
            f"Added {provenance['added']:,} of {provenance['read']:,} text triples to training. "
            f"Dropped: {dropped_summary}."
            if provenance["read"]
            else "There are no text triples to add."
        )
        return f"{summary}\n{self.output_directory}: {self.dataset}."


def augment_dataset(
    dataset: str | Path | Dataset,
    text_triples: TableSource,
    output_directory: Path,
    settings: AugmentSettings | None = None,
) -> AugmentationResult:
    """Write `dataset` to `output_directory`, adding the eligible `text_triples` to `train` and `mined`."""
    settings = settings or AugmentSettings()
    base = open_dataset(dataset)
    if base.directory and paths.is_same_path(base.directory, output_directory):
        raise InputError(f"{output_directory} is the dataset to augment. Choose another --out.")
    with track_progress("Augmenting", 3) as advance_progress:
        text = read_scored_triples(text_triples, settings.min_score, settings.interactions)
        advance_progress()
        if mismatch := _find_source_mismatch(base, text):
            raise InputError(
                f"{text_triples} was mined from other tables than those of {base.location or 'the dataset'}: "
                f"{mismatch}. Run `pipeline filter` and `pipeline mine` on the same tables."
            )
        augmented_dataset = _add_text_triples(base, text, settings, is_invented_source(text_triples))
        advance_progress()
        return AugmentationResult(output_directory, write_dataset(augmented_dataset, output_directory))


def _add_text_triples(
    base: Dataset, text: ScoredTriples, settings: AugmentSettings, is_invented: bool
) -> Dataset:
    """Return `base` with the eligible triples of `text`. `is_invented` is the origin of `text`."""
    mined_triples, dropped_counts = _select_eligible_triples(text, base, settings.min_score)

    entities = list_entities({"train": mined_triples}, base.bipartite)
    new_entities = entities[~match_rows(entities, base.tables["entities"], ["side", "name"])]
    new_rows = {
        "train": mined_triples[TRIPLE_COLUMNS],
        "mined": mined_triples,
        "entities": new_entities.assign(
            candidate=False, code=_match_concept_ids(new_entities, text.concepts)
        ),
    }
    new_relations = set(mined_triples["relation"].unique()) - set(_list_relations(base))
    provenance = {
        "stage": "augment",
        "settings": settings.model_dump(),
        "from": base.provenance,
        "read": text.row_count,
        "added": len(mined_triples),
        "dropped": dropped_counts,
    }
    input_digests = {"dataset": base.digest, "text_triples": text.digest}
    return replace(
        base,
        tables=base.tables
        | {name: pd.concat([base.tables.get(name), new_rows[name]], ignore_index=True) for name in new_rows},
        provenance=provenance | _select_key(text.metadata, "hpo_version"),
        invented=base.invented or is_invented,
        added_relations=base.added_relations + sorted(new_relations),
        input_digests=input_digests | _select_key(base.input_digests, "tables"),
    )


def _select_key[Value](mapping: dict[str, Value], key: str) -> dict[str, Value]:
    return {key: mapping[key]} if key in mapping else {}


def _match_concept_ids(entities: pd.DataFrame, concepts: pd.DataFrame) -> pd.Series:
    """Return the `concept_id` in `concepts` of each of `entities` that is named by a concept, or NaN."""
    concept_ids = dict(zip(fold_names(concepts["concept"]), concepts["concept_id"], strict=True))
    return fold_names(entities["name"]).map(concept_ids).astype("str").mask(entities["side"] == "head")


def _find_source_mismatch(base: Dataset, text: ScoredTriples) -> str | None:
    """Return the evidence, if any, that `text` comes from other tables than `base`."""
    metadata = text.metadata
    base_digest, mined_digest = base.input_digests.get("tables"), metadata.get("inputs", {}).get("tables")
    if base_digest and mined_digest:
        return f"digest {mined_digest[:12]}, not {base_digest[:12]}" if base_digest != mined_digest else None
    # An imported graph, a plain file of triples and a user's scored table have no tables to compare.
    first_step = list_provenance_steps(base.provenance)[0]
    if not metadata or first_step.get("stage") != "filter" or "triples" in base.input_digests:
        return None
    # Format 1 has no digests, but it has the `invented` flag and the set ids of the labels.
    if base.invented != bool(metadata.get("invented")):
        return "one is from the invented sample, and the other is not"
    product_ids = base.tables["entities"]["products"].explode().dropna()
    base_set_ids = {product_id.partition(":")[0] for product_id in product_ids}
    is_comparable = base_set_ids and text.set_ids and not first_step["settings"].get("label_types")
    return "they have no label in common" if is_comparable and not base_set_ids & text.set_ids else None


def _select_eligible_triples(
    text: ScoredTriples, base: Dataset, min_score: float
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the rows of `text` to add to `base`, with their highest scores, and the dropped counts."""
    dropped_counts = {f"with a score below {min_score:g}": text.row_count - int(text.rows["count"].sum())}

    def drop_rows(mask: pd.Series[bool], reason: str) -> pd.DataFrame:
        dropped_counts[reason] = int(rows["count"][mask].sum())
        return rows[~mask]

    rows, has_known_entity = _respell_triples(text.rows, base)
    rows = drop_rows(~has_known_entity, "with no entity in the graph")
    held_out_triples = base.concat_triples("valid", "test", "valid_false", "test_false")
    rows = drop_rows(match_rows(rows, held_out_triples), "in validation or test")
    if len(given_triples := base.concat_triples("given")):
        rows = drop_rows(match_rows(rows, given_triples, ["head"]), "about a held-out head")
    rows = drop_rows(match_rows(rows, base.tables["train"]), "already in training")
    triples = rows.groupby(TRIPLE_COLUMNS, as_index=False)[["score"]].max()
    dropped_counts["repeated"] = int(rows["count"].sum()) - len(triples)
    return triples, dropped_counts


def _respell_triples(rows: pd.DataFrame, base: Dataset) -> tuple[pd.DataFrame, pd.Series[bool]]:
    """Return `rows` in the spelling of `base`, and whether each has an entity of `base`."""
    entities = base.tables["entities"]
    head_names, tail_names = (entities.loc[entities["side"] != side, "name"] for side in ("tail", "head"))
    heads = _match_names(rows["head"], head_names)
    tails = _match_names(rows["tail"], tail_names).fillna(_match_names(rows["concept"], tail_names))
    # A new tail is named by its concept, so that its spellings are one entity.
    if base.bipartite:
        new_heads, new_tails = (unify_spellings(rows[name], rows["count"]) for name in ("head", "concept"))
    else:
        names = rows.melt("count", ["head", "concept"], ignore_index=False)
        spellings = unify_spellings(names["value"], names["count"])
        new_heads, new_tails = spellings.iloc[: len(rows)], spellings.iloc[len(rows) :]
    relations = _match_names(rows["relation"], _list_relations(base))
    respelled_rows = rows.assign(
        head=heads.fillna(new_heads.astype("str")),
        relation=relations.fillna(unify_spellings(rows["relation"], rows["count"]).astype("str")),
        tail=tails.fillna(new_tails.astype("str")),
    )
    return respelled_rows, heads.notna() | tails.notna()


def _list_relations(dataset: Dataset) -> pd.Series:
    return dataset.concat_triples(*dataset.triple_tables)["relation"].drop_duplicates()


def _match_names(names: pd.Series, known_names: pd.Series) -> pd.Series:
    """Return the spelling in `known_names` of each of `names`, or NaN. An exact match takes precedence."""

    def match_spellings(spellings: pd.Series) -> pd.Series:
        indices = index_names(fold_names(spellings), fold_names(known_names))
        matches = pd.Series(known_names.array.take(indices, allow_fill=True))
        return matches.mask(index_names(spellings, known_names) >= 0, spellings)

    return map_categories(names, match_spellings).astype("str")
