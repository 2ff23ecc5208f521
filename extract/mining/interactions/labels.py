"""Mine the interactions and contraindications of a batch of labels, once per distinct section."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache, lru_cache, partial
from itertools import chain, groupby, starmap
from operator import itemgetter
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from extract.mining.categories import build_frame
from extract.mining.corpus import iterate_rows
from extract.mining.frequencies.arms import build_drug_names
from extract.mining.interactions import CONTRAINDICATION_RELATION, INTERACTION_RELATION, UNSPECIFIED
from extract.mining.interactions.contraindications import find_contraindications
from extract.mining.interactions.lexicon import (
    DRUG_CATEGORY,
    categorize_word,
    is_drug_word,
    list_substance_words,
)
from extract.mining.interactions.mechanisms import predict_mechanism
from extract.mining.interactions.mentions import (
    MIN_PROBABILITY,
    InteractionMention,
    find_interactions,
    select_other_substances,
    select_self_words,
)
from extract.mining.interactions.scopes import (
    CONTRAINDICATIONS_SECTION,
    INTERACTIONS_SECTION,
    PHARMACOLOGY_SECTION,
    InteractionScope,
    ScopedSentence,
    classify_interaction_section,
    split_scopes,
)
from extract.mining.interactions.substances import SentenceInput, find_substances, tokenize_sentence
from extract.mining.interactions.wording import canonicalize_scope, list_scope_texts
from extract.mining.sentences import SentenceTagger
from extract.mining.span_model import SpanModel
from extract.mining.words import compute_key
from extract.spl.topics import classify_section

# Outside `COMPLETE_SECTIONS`, prose is read only if it has one of these, in any case.
CO_USE_KEYWORDS = (
    *("concomitant", "concurrent", "coadminist", "co-administ", "combin", "interact", "together"),
    *("simultaneous", "inhibitors", "inducers", "alcohol", "taking", "receiving", "use with", "used with"),
    *("given with", "taken with", "administered with", "potentiat", "antagoniz", "exaggerat", "interfere"),
    *("conjunction", "additive", "avoid", "meal", "drugs that", "drugs which", "other drugs", "patients on"),
    "the effect",
)
RELEVANT_TEXT_PATTERN = f"(?i){'|'.join(CO_USE_KEYWORDS)}|(?::| if you)$|^Table "
COMPLETE_SECTIONS = (INTERACTIONS_SECTION, CONTRAINDICATIONS_SECTION)
EVIDENCE_SEPARATOR = " … "
MIN_GENERIC_NAME_COUNT = 4
GENERIC_NAME_RATIO = 1.3  # to the count of the next most frequent drug
SECTION_COLUMNS = ["set_id", "section", "code", "title", "parent_titles", "position", "kind", "text"]
KEY_DTYPES = {"section_index": "int64", "offset": "int64"}
OCCURRENCE_DTYPES = {"set_id": "category", "section_code": "category", **KEY_DTYPES, "position": "int64"}
MENTION_DTYPES = {
    **KEY_DTYPES,
    **dict.fromkeys(["relation", "tail"], "category"),
    "score": "float64",
    **dict.fromkeys(["evidence", "mechanism", "management"], "category"),
}


class DistinctSection(NamedTuple):
    """`self_words` name the label's drug. `has_conditions` is false for an OTC label's "Do not use"."""

    section_type: str
    title: str
    passages: tuple[tuple[str, str], ...]  # pairs of kind and text
    self_words: frozenset[str]
    has_conditions: bool


type ScopeKey = tuple[str, frozenset[str], InteractionScope]  # with its section's type and its drug's words
type SectionScopes = Mapping[DistinctSection, list[tuple[int, InteractionScope]]]


def find_label_interactions(
    sections: pa.Table,
    products: pa.Table,
    active_names: Mapping[str, str],
    tagger: SentenceTagger,
    model: SpanModel,
    condition_model: SpanModel,
) -> pd.DataFrame:
    """Return a row for each occurrence of either relation, with `set_id`, `position` and `section_code`."""
    section_indices: dict[DistinctSection, int] = {}
    occurrences = [
        (set_id, code, section_indices.setdefault(section, len(section_indices)), offset, position)
        for set_id, code, section, positions in _read_sections(sections, products, active_names)
        for offset, position in enumerate(positions)
    ]
    scopes = {section: split_scopes(*section[:3]) for section in section_indices}
    rows = [
        *_list_interaction_rows(scopes, model),
        *_list_contraindication_rows(scopes, tagger, condition_model),
    ]
    tokenize_sentence.cache_clear()  # the largest cache, and other batches have other sentences
    passages = build_frame(occurrences, OCCURRENCE_DTYPES)
    return passages.merge(build_frame(rows, MENTION_DTYPES), on=list(KEY_DTYPES))


def _read_sections(
    sections: pa.Table, products: pa.Table, active_names: Mapping[str, str]
) -> Iterator[tuple[str, str, DistinctSection, Sequence[int]]]:
    """Yield the set id, the code, the content and the passages' positions of each section to read."""
    self_words = defaultdict[str, set[str]](set)
    generic_set_ids = set()
    for set_id, name, generic_name in iterate_rows(products.select(["set_id", "name", "generic_name"])):
        self_words[set_id] |= list_self_words(name, generic_name) | list_self_words(
            "", active_names.get(set_id)
        )
        if generic_name:
            generic_set_ids.add(set_id)
    for set_id, rows in groupby(iterate_rows(_select_passages(sections)), itemgetter(0)):
        label_rows, words = list(rows), self_words[set_id]
        if set_id not in generic_set_ids:
            words |= infer_generic_name([text for *_, text in label_rows], words)
        for (_, code, title, parent_titles), section_rows in groupby(label_rows, itemgetter(1, 2, 3, 4)):
            positions, kinds, texts = list(zip(*section_rows, strict=True))[-3:]
            section = DistinctSection(
                classify_interaction_section(code, title, parent_titles) or "",
                title or "",
                tuple(zip(kinds, texts, strict=True)),
                frozenset(words),
                classify_section(code, title, parent_titles) == "contraindications",
            )
            yield set_id, code, section, positions


def _select_passages(sections: pa.Table) -> pa.Table:
    """Return the `SECTION_COLUMNS` of the passages that can be part of either relation."""
    headings = sections.select(["code", "title", "parent_titles"]).append_column(
        "row", pa.arange(0, len(sections))
    )
    headings = headings.group_by(headings.column_names[:-1], use_threads=False).aggregate([("row", "list")])
    section_types = pa.array(
        starmap(classify_interaction_section, iterate_rows(headings.drop_columns("row_list"))), pa.string()
    )
    row_lists = headings["row_list"].combine_chunks()
    row_types = section_types.take(
        pc.list_parent_indices(row_lists).take(pc.sort_indices(row_lists.flatten()))
    )
    passages = (
        sections.select(SECTION_COLUMNS).append_column("type", row_types).filter(pc.field("type").is_valid())
    )
    texts = pc.dictionary_encode(passages["text"]).combine_chunks()
    has_keyword = pc.match_substring_regex(texts.dictionary, RELEVANT_TEXT_PATTERN).take(texts.indices)
    is_study_row = (pc.field("kind") == "row") & (pc.field("type") == PHARMACOLOGY_SECTION)
    is_relevant = (
        pc.field("has_keyword")
        | pc.field("type").isin(COMPLETE_SECTIONS)
        | pc.field("kind").isin(["item", "caption"])
        | is_study_row
    )
    return passages.append_column("has_keyword", has_keyword).filter(is_relevant).select(SECTION_COLUMNS)


@lru_cache(maxsize=1 << 12)
def list_self_words(product_name: str, generic_name: str | None) -> frozenset[str]:
    """Return the normalized words that name a product or one of its actives."""
    # Exclude the alcohol of a kit's swab, so that interactions with alcohol are kept.
    generic_name = re.sub("(?i)(?:isopropyl|benzyl) alcohol", "", generic_name or "")
    brands, actives = build_drug_names(product_name, frozenset([generic_name]))
    words = tokenize_sentence(f"{product_name} {generic_name}").words
    name_words = {
        word for word in map(compute_key, brands | actives) if categorize_word(word) in ("", "stem")
    }
    return frozenset(name_words | {word for word in words if categorize_word(word) == DRUG_CATEGORY})


def infer_generic_name(texts: list[str], brand_words: Set[str]) -> set[str]:
    """Return the drug that `texts` name most often, for a label that gives only the brand `brand_words`."""
    if any(categorize_word(word) == DRUG_CATEGORY for word in brand_words):
        return set()
    counts = Counter(word for text in texts for word in list_substance_words(text) if is_drug_word(word))
    (count, word), (second_count, _), *_ = sorted(
        [(counts[word], word) for word in counts.keys() - brand_words] + [(0, "")] * 2, reverse=True
    )
    return {word} if count >= max(MIN_GENERIC_NAME_COUNT, GENERIC_NAME_RATIO * second_count) else set()


def _list_interaction_rows(scopes: SectionScopes, model: SpanModel) -> Iterator[tuple[object, ...]]:
    """Yield the values of `MENTION_DTYPES`. Each distinct scope and sentence is read once."""
    locations = defaultdict(list)
    for index, (section, section_scopes) in enumerate(scopes.items()):
        for first_offset, scope in section_scopes:
            locations[section.section_type, section.self_words, scope].append((index, first_offset))
    wordings = defaultdict[ScopeKey, list[InteractionScope]](list)
    for section_type, drug_words, scope in locations:
        wordings[section_type, drug_words, canonicalize_scope(scope, drug_words)].append(scope)
    get_mechanism = cache(partial(predict_mechanism, model=model))
    for (section_type, drug_words, canonical_scope), interactions in _read_scopes(list(wordings), model):
        for scope in wordings[section_type, drug_words, canonical_scope]:
            label_texts = dict(zip(list_scope_texts(canonical_scope), list_scope_texts(scope), strict=True))
            scope_locations = locations[section_type, drug_words, scope]
            for offset, tail, score, evidence_texts, mechanism_texts, management in interactions:
                evidence = EVIDENCE_SEPARATOR.join(map(label_texts.__getitem__, evidence_texts))
                mechanism = next(filter(UNSPECIFIED.__ne__, map(get_mechanism, mechanism_texts)), UNSPECIFIED)
                values = (tail, score, evidence, mechanism, management)
                for index, first_offset in scope_locations:
                    yield index, first_offset + offset, INTERACTION_RELATION, *values


def _read_scopes(
    keys: list[ScopeKey], model: SpanModel
) -> Iterator[tuple[ScopeKey, list[InteractionMention]]]:
    """Yield each of `keys` whose scope may name a substance, with its interactions."""
    inputs = [
        [_build_input(section_type, sentence, drug_words) for sentence in scope.sentences]
        for section_type, drug_words, scope in keys
    ]
    distinct_inputs = list(filter(None, dict.fromkeys(chain.from_iterable(inputs))))
    spans = dict(zip(distinct_inputs, find_substances(distinct_inputs, model), strict=True))
    for key, scope_inputs in zip(keys, inputs, strict=True):
        section_type, drug_words, scope = key
        if any(span.probability >= MIN_PROBABILITY for item in scope_inputs if item for span in spans[item]):
            mentions = [
                select_other_substances(sentence, spans[item], drug_words, item.self_words) if item else []
                for sentence, item in zip(scope.sentences, scope_inputs, strict=True)
            ]
            yield key, list(find_interactions(section_type, scope, mentions))


def _build_input(
    section_type: str, sentence: ScopedSentence, drug_words: frozenset[str]
) -> SentenceInput | None:
    """Return the model's input. Outside interactions sections, it is None unless a substance is named."""
    is_filtered = section_type != INTERACTIONS_SECTION
    if (
        section_type not in COMPLETE_SECTIONS
        and not sentence.is_subject
        and not _has_co_use_keyword(sentence.text)
    ):
        return None
    if is_filtered and list_substance_words(sentence.text) <= drug_words:
        return None
    self_words = select_self_words(sentence, drug_words)
    if is_filtered and list_substance_words(sentence.text) <= self_words:
        return None
    return SentenceInput(sentence.text, section_type, sentence.is_subject, self_words)


@lru_cache(maxsize=1 << 15)
def _has_co_use_keyword(text: str) -> bool:
    return any(map(text.lower().__contains__, CO_USE_KEYWORDS))


def _has_heading(scope: InteractionScope) -> bool:
    return (
        len(scope.sentences) > 1
        and scope.sentences[0].is_subject
        and "contraindicated" in scope.sentences[1].text
        and not scope.introduction.endswith(":")
    )


def _list_contraindication_rows(
    scopes: SectionScopes, tagger: SentenceTagger, model: SpanModel
) -> Iterator[tuple[object, ...]]:
    sentences = [
        (index, first_offset + sentence.offset, sentence.text)
        for index, (section, section_scopes) in enumerate(scopes.items())
        if section.has_conditions
        for first_offset, scope in section_scopes
        # A heading above prose can be the indication that the prose applies to.
        for sentence in scope.sentences[_has_heading(scope) :]
    ]
    conditions = find_contraindications(list(dict.fromkeys(text for *_, text in sentences)), tagger, model)
    for index, offset, text in sentences:
        for tail, score in conditions.get(text, ()):
            yield index, offset, CONTRAINDICATION_RELATION, tail, score, text, None, None
