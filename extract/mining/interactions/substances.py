"""Find the interacting substances of sentences with a span model."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, compress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from extract.mining.features import build_feature_group, describe_spelling, format_shape
from extract.mining.interactions import UNSPECIFIED, advice
from extract.mining.interactions.lexicon import DRUG_CATEGORY, categorize_word, list_substance_words
from extract.mining.interactions.scopes import INTERACTIONS_SECTION
from extract.mining.sentences import CROSS_REFERENCE_PATTERN
from extract.mining.span_model import SpanModel, TokenFeatures
from extract.mining.words import (
    TOKEN_PATTERN,
    WORD_CLASSES,
    compute_key,
    get_listed_class,
    infer_class,
    normalize_token,
)

INTERACTION_WEIGHTS_PATH = Path(__file__).parents[1] / "interactions.safetensors"
SENTENCE_CATEGORIES = frozenset({"combination", "change", "negation", "experiment"})
# A name is within one list item, and neither starts nor ends with punctuation.
NAME_PATTERN = re.compile(r"(?=\w)(?:[^|;:•\u2014()\[\]]|\([^|;()]+\))*[^\W_]")
LIST_SEPARATOR_PATTERN = re.compile(r" ?, (?:and |or |and/or )?| (?:and|or|and/or) ")
ADVISED_DRUG_PROBABILITY = 0.21  # the minimum for a listed drug in an interactions section's advice
FUNCTION_CLASSES = tuple(WORD_CLASSES[name] for name in ("of", "in", "article", "conjunction", "function"))
CONTEXT_WORDS = ("plus", "bid", "qd", "mg", "type")


class SentenceInput(NamedTuple):
    """All that determines a sentence's substances. `self_words` are its words that name the label's drug."""

    text: str
    section_type: str
    is_subject: bool
    self_words: frozenset[str]


class SubstanceSpan(NamedTuple):
    """The characters `start` to `end` of a sentence."""

    probability: float
    start: int
    end: int


class TokenizedSentence(NamedTuple):
    tokens: list[str]
    ends: list[int]  # the character offset after each token
    words: frozenset[str]


@lru_cache(maxsize=1 << 15)
def tokenize_sentence(text: str) -> TokenizedSentence:
    """Return the tokens of `text`, without those of cross references."""
    segments = TOKEN_PATTERN.split(CROSS_REFERENCE_PATTERN.sub(lambda match: " " * len(match[0]), text))
    tokens, ends = segments[1::2], list(accumulate(map(len, segments)))[1::2]
    return TokenizedSentence(tokens, ends, frozenset(map(normalize_token, tokens)))


def extract_substance_features(sentences: Sequence[SentenceInput]) -> TokenFeatures:
    token_lists = [tokenize_sentence(sentence.text).tokens for sentence in sentences]
    lengths = np.array(list(map(len, token_lists)), dtype=np.int64)
    # The empty token stands for each name of the label's drug.
    tokens = chain.from_iterable(
        ["" if normalize_token(token) in sentence.self_words else token for token in tokens]
        if sentence.self_words
        else tokens
        for sentence, tokens in zip(sentences, token_lists, strict=True)
    )
    context_group = build_feature_group(list(map(_describe_sentence, sentences)), list)
    return TokenFeatures(
        [
            build_feature_group(list(tokens), _describe_token),
            context_group._replace(codes=context_group.codes.repeat(lengths)),
        ],
        lengths,
    )


def find_substances(sentences: Sequence[SentenceInput], model: SpanModel) -> list[list[SubstanceSpan]]:
    """Return, for each of `sentences`, the most probable spans that do not overlap, in text order."""
    features = extract_substance_features(sentences)
    bounds, probabilities = model.predict_spans(features)
    token_starts = features.sentence_lengths.cumsum() - features.sentence_lengths
    indices = np.searchsorted(token_starts, bounds[:, 0], side="right") - 1
    rows = zip(
        probabilities.tolist(), indices.tolist(), (bounds - token_starts[indices, None]).tolist(), strict=True
    )
    candidates: list[list[SubstanceSpan]] = [[] for _ in sentences]
    for probability, index, (start_index, stop, second_start_index, _) in rows:
        tokens, ends, _ = tokenize_sentence(sentences[index].text)
        if start_index == second_start_index:
            start = ends[start_index] - len(tokens[start_index])
            candidates[index].append(SubstanceSpan(probability, start, ends[stop - 1]))
    return [_select_spans(sentence, spans) for sentence, spans in zip(sentences, candidates, strict=True)]


def _select_spans(sentence: SentenceInput, candidates: list[SubstanceSpan]) -> list[SubstanceSpan]:
    """Return those of `candidates` and of the listed drugs in `sentence` that do not overlap."""
    text, (tokens, ends, _) = sentence.text, tokenize_sentence(sentence.text)
    has_advice = (
        sentence.section_type == INTERACTIONS_SECTION and advice.classify_management(text) != UNSPECIFIED
    )
    drug_spans = [
        SubstanceSpan(ADVISED_DRUG_PROBABILITY * has_advice, end - len(token), end)
        for token, end in compress(zip(tokens, ends, strict=True), map(_is_listed_drug, tokens))
        if normalize_token(token) not in sentence.self_words
    ]
    spans, used_offsets = list[SubstanceSpan](), set[int]()
    for span in sorted(candidates + drug_spans, reverse=True):
        probability, start, end = span
        if used_offsets.isdisjoint(range(start, end)) and NAME_PATTERN.fullmatch(text, start, end):
            used_offsets.update(range(start, end))
            if _is_drug_with_context(text[start:end]):
                spans += (
                    SubstanceSpan(probability, *drug[1:]) for drug in drug_spans if start <= drug.start < end
                )
            else:
                spans.append(span)
    return list(_propagate_probabilities(text, sorted(spans, key=attrgetter("start"))))


def _propagate_probabilities(text: str, spans: list[SubstanceSpan]) -> Iterator[SubstanceSpan]:
    """Yield `spans`. A known name gets the highest probability of its enumeration in `text`."""
    enumerations: list[list[SubstanceSpan]] = []
    for span in spans:
        if not (
            enumerations and LIST_SEPARATOR_PATTERN.fullmatch(text, enumerations[-1][-1].end, span.start)
        ):
            enumerations.append([])
        enumerations[-1].append(span)
    for items in enumerations:
        max_probability = max(items).probability
        for probability, start, end in items:
            is_known = list_substance_words(text[start:end])
            yield SubstanceSpan(max_probability if is_known else probability, start, end)


@lru_cache(maxsize=1 << 14)
def _is_drug_with_context(name: str) -> bool:
    """Return whether `name` is no class, and has a listed drug and a number or function word."""
    words = compute_key(name).split()
    categories = set(map(categorize_word, words))
    return (
        DRUG_CATEGORY in categories
        and categories.isdisjoint({"class", "role", "product"})
        and any(
            word.isdigit() or word in CONTEXT_WORDS or get_listed_class(word) in FUNCTION_CLASSES
            for word in words
        )
    )


@lru_cache(maxsize=1 << 16)
def _is_listed_drug(token: str) -> bool:
    return categorize_word(normalize_token(token)) == DRUG_CATEGORY


@lru_cache(maxsize=1 << 16)
def _describe_token(token: str) -> list[str]:
    if not token:
        return ["category=self"]
    word = normalize_token(token)
    word_class = get_listed_class(word) or infer_class(token)
    return [
        f"category={categorize_word(word)}",
        format_shape(token),
        f"class={word_class}",
        *describe_spelling(word),
    ]


def _describe_sentence(sentence: SentenceInput) -> tuple[str, ...]:
    return ("subject",) if sentence.is_subject else tuple(sorted(_describe_prose(sentence)))


def _describe_prose(sentence: SentenceInput) -> Iterator[str]:
    yield f"section={sentence.section_type}"
    yield f"mechanism={(*advice.list_effect_types(sentence.text), UNSPECIFIED)[0]}"
    yield f"has_advice={advice.classify_management(sentence.text) != UNSPECIFIED}"
    words = tokenize_sentence(sentence.text).words
    yield f"names_self={bool(sentence.self_words)}"
    yield from (
        f"has={category}" for category in SENTENCE_CATEGORIES.intersection(map(categorize_word, words))
    )
    yield f"is_without_effect={advice.is_without_effect(sentence.text)}"
