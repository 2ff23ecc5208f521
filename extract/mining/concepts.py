"""Assign each mention its concept, with the abbreviations that its label defines."""

from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from extract.mining.abbreviations import find_label_definitions
from extract.mining.categories import build_frame
from extract.mining.concept_resolver import ConceptResolver
from extract.mining.paraphrases import ABBREVIATION_PATTERN
from extract.mining.vocabulary import UserTerms

CONCEPT_COLUMNS = ["concept", "concept_id", "nearest_hpo_id"]


@lru_cache(maxsize=1)
def load_concept_resolver(user_terms: UserTerms) -> ConceptResolver:
    """Return the resolver for `user_terms`, which each process builds once."""
    return ConceptResolver(user_terms)


def assign_concepts(
    mentions: pd.DataFrame, definition_texts: pa.Table, user_terms: UserTerms = ()
) -> pd.DataFrame:
    """Add `CONCEPT_COLUMNS` to `mentions`, which has `set_id` and `tail`.

    `definition_texts` comes from `select_definition_texts`.
    """
    resolver = load_concept_resolver(user_terms)
    concept_indices, tails = pd.factorize(mentions["tail"])
    short_forms = [ABBREVIATION_PATTERN.findall(tail) for tail in tails]
    definitions = find_label_definitions(
        definition_texts, {text.removesuffix("s") for texts in short_forms for text in texts}
    )
    concepts = [resolver.resolve_concept(tail) for tail in tails]
    # Only a tail with an abbreviation has a concept that depends on its label.
    has_abbreviation = np.fromiter(map(bool, short_forms), bool)[concept_indices]
    pair_indices, pairs = pd.MultiIndex.from_frame(
        mentions.loc[has_abbreviation, ["set_id", "tail"]]
    ).factorize()
    concept_indices[has_abbreviation] = len(concepts) + pair_indices
    concepts += (resolver.resolve_concept(tail, definitions.get(set_id)) for set_id, tail in pairs)
    columns = build_frame(concepts, dict.fromkeys(CONCEPT_COLUMNS, "category"))
    return mentions.assign(**{name: columns[name].array.take(concept_indices) for name in CONCEPT_COLUMNS})
