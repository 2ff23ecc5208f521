"""The two passes over a batch of labels, which run on workers: find the mentions, then score them."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import ThreadpoolController

from extract.mining.abbreviations import select_definition_texts
from extract.mining.attribution import assign_heads, drop_drug_names, drop_other_arms
from extract.mining.concepts import assign_concepts, load_concept_resolver
from extract.mining.corpus import build_corpus
from extract.mining.frequencies.arms import group_products
from extract.mining.interactions.labels import find_label_interactions
from extract.mining.interactions.substances import INTERACTION_WEIGHTS_PATH
from extract.mining.interactions.triples import add_concept_columns, build_interaction_triples
from extract.mining.lists import find_lists
from extract.mining.mentions import find_mentions
from extract.mining.outline import MINED_CODES
from extract.mining.payloads import Payload, encode_payload
from extract.mining.scoring import score_mentions
from extract.mining.sentences import load_tagger
from extract.mining.triples import build_triples
from extract.mining.vocabulary import ConditionVocabulary, UserTerms, build_vocabulary
from extract.mining.weights import CONDITION_WEIGHTS_PATH, load_span_model

# A label yields one row per product name and mention.
MAX_LABEL_ROW_COUNT = 250_000
# A worker's memory is proportional to the distinct text that it parses at a time.
MAX_DISTINCT_TEXT_BYTES = 3 * 2**20


@dataclass(frozen=True)
class LabelBatch:
    """All rows of some labels. `products` has `set_id`, `name` and `generic_name`, without kit parts."""

    sections: pa.Table
    products: pa.Table
    type_codes: dict[str, str]
    active_names: Mapping[str, str] = field(default_factory=dict)  # of each set id, joined by commas

    @cached_property
    def definition_texts(self) -> pa.Table:
        return select_definition_texts(self.sections)


class EncodedBatch(NamedTuple):
    """A `LabelBatch` whose sections are the concatenation of `section_payloads`."""

    section_payloads: list[Payload[pa.Table]]
    products: pa.Table
    type_codes: dict[str, str]
    active_names: Mapping[str, str]

    def decode_batch(self) -> LabelBatch:
        sections = pa.concat_tables(payload.decode_value() for payload in self.section_payloads)
        return LabelBatch(sections.combine_chunks(), self.products, self.type_codes, self.active_names)


type MentionsPayload = Payload[tuple[pd.DataFrame, pa.Table, pa.Table]]


class ParsedBatch(NamedTuple):
    """`payload` has the input of `score_batch`: the mentions, the mined sections and the products."""

    payload: MentionsPayload
    keys: list[str]
    phrase_lists: set[tuple[str, ...]]
    prose_label_count: int
    sentence_count: int


class ScoredBatch(NamedTuple):
    """`skipped_labels` maps the set id of each label over `MAX_LABEL_ROW_COUNT` to its row count."""

    triples: pa.Table
    skipped_labels: dict[str, int]


def load_indexes(user_terms: UserTerms) -> ConditionVocabulary:
    """Build the indexes of terms that this process caches for `mine_batch`, and return the vocabulary."""
    load_concept_resolver(user_terms)
    return load_tagger(build_vocabulary(user_terms)).vocabulary


def mine_batch(
    encoded_batch: EncodedBatch, user_terms: UserTerms, uniis: Mapping[str, str], min_score: float
) -> list[tuple[ParsedBatch, Payload[ScoredBatch]]]:
    """Return the results of `parse_batch` and `mine_interactions` for each batch of `split_batch`."""
    batches, vocabulary = split_batch(encoded_batch.decode_batch()), build_vocabulary(user_terms)
    results = []
    for batch in batches:
        pa.default_memory_pool().release_unused()
        interactions = encode_payload(mine_interactions(batch, vocabulary, uniis, min_score))
        results.append((parse_batch(batch, vocabulary), interactions))
    return results


def split_batch(batch: LabelBatch) -> list[LabelBatch]:
    """Split `batch` between labels into equal parts of at most about `MAX_DISTINCT_TEXT_BYTES`."""
    row_indices = pc.indices_nonzero(pc.is_in(batch.sections["code"], pa.array(MINED_CODES)))
    texts = pc.dictionary_encode(batch.sections["text"].take(row_indices)).combine_chunks()
    total_lengths = pc.binary_length(texts.dictionary).to_numpy().cumsum()
    part_count = math.ceil(total_lengths.max(initial=1) / MAX_DISTINCT_TEXT_BYTES)
    if part_count == 1:
        return [batch]
    # The dictionary is in order of first occurrence.
    text_indices = total_lengths.searchsorted(np.linspace(0, total_lengths[-1], part_count + 1)[1:-1])
    first_rows = row_indices.take([texts.indices.index(index).as_py() for index in text_indices.tolist()])
    set_ids = batch.sections["set_id"]
    starts = sorted({0, *(set_ids.index(set_id).as_py() for set_id in set_ids.take(first_rows))})
    return [replace(batch, sections=batch.sections[start:end]) for start, end in pairwise([*starts, None])]


def parse_batch(
    batch: LabelBatch, vocabulary: ConditionVocabulary, weights_path: Path = CONDITION_WEIGHTS_PATH
) -> ParsedBatch:
    tagger = load_tagger(vocabulary)
    sections = batch.sections.filter(pc.is_in(batch.sections["code"], pa.array(MINED_CODES)))
    corpus = build_corpus(sections, batch.type_codes, tagger)
    with _limit_blas_threads():
        mentions = find_mentions(corpus, tagger, load_span_model(weights_path))
    products = group_products(batch.products)
    mentions = drop_other_arms(drop_drug_names(mentions, products, vocabulary), products)
    mentions = assign_concepts(mentions, batch.definition_texts, vocabulary.user_terms)
    return ParsedBatch(
        encode_payload((mentions, sections, batch.products)),
        list(mentions["key"].cat.categories),
        find_lists(corpus),
        corpus.occurrences["set_id"].nunique(),
        len(corpus.sentences),
    )


def score_batch(inputs: tuple[MentionsPayload, pd.DataFrame], min_score: float) -> Payload[ScoredBatch]:
    """Return the triples of at least `min_score`. `inputs` is a payload and the scores of its phrases."""
    payload, phrases = inputs
    pa.default_memory_pool().release_unused()
    mentions, sections, products = payload.decode_value()
    mentions["score"] = score_mentions(mentions, phrases, load_span_model(CONDITION_WEIGHTS_PATH).weights)
    mentions = mentions[mentions["score"] >= min_score]
    rows, skipped_labels = _assign_heads_within_limit(mentions, sections, products)
    return encode_payload(ScoredBatch(build_triples(rows, sections, products), skipped_labels))


def mine_interactions(
    batch: LabelBatch, vocabulary: ConditionVocabulary, uniis: Mapping[str, str], min_score: float
) -> ScoredBatch:
    """Return the interactions and contraindications of at least `min_score`. `uniis` maps names to UNIIs."""
    models = (load_span_model(INTERACTION_WEIGHTS_PATH), load_span_model(CONDITION_WEIGHTS_PATH))
    with _limit_blas_threads():
        mentions = find_label_interactions(
            batch.sections, batch.products, batch.active_names, load_tagger(vocabulary), *models
        )
    mentions = add_concept_columns(
        mentions[mentions["score"] >= min_score], batch.definition_texts, vocabulary.user_terms, uniis
    )
    rows, skipped_labels = _assign_heads_within_limit(mentions, batch.sections, batch.products)
    return ScoredBatch(build_interaction_triples(rows), skipped_labels)


def _limit_blas_threads() -> AbstractContextManager[object]:
    """Use one thread: each core has a worker, and results must not depend on a thread count."""
    return _find_thread_pools().limit(limits=1)


_find_thread_pools = cache(ThreadpoolController)


def _assign_heads_within_limit(
    mentions: pd.DataFrame, sections: pa.Table, products: pa.Table
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the rows of `assign_heads`, and the row count of each label over `MAX_LABEL_ROW_COUNT`."""
    products_by_label = group_products(products)
    skipped_labels = {
        str(set_id): row_count
        for set_id, mention_count in mentions["set_id"].value_counts(sort=False).items()
        if (row_count := mention_count * len(products_by_label[str(set_id)])) > MAX_LABEL_ROW_COUNT
    }
    rows = assign_heads(mentions[~mentions["set_id"].isin(skipped_labels)], products_by_label, sections)
    return rows, skipped_labels
