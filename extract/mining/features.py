"""The features of each token, which are the input of a span model."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count

import numpy as np

from extract.mining.assertions import ParsedSentence
from extract.mining.outline import INDICATION_SECTION_TYPES, InheritedContext, SentenceContext
from extract.mining.sentences import SentenceTagger
from extract.mining.span_model import FeatureGroup, TokenFeatures
from extract.mining.words import normalize_token

POSITION_FEATURE_NAMES = ("separator", "term", "term_start", "term_end", "cue", "frame", "role", "postfix")
SHAPE_PATTERN = re.compile(r"(?P<U>[A-Z]{2,})|(?P<C>[A-Z])|(?P<l>[^\W\d_]+)|(?P<d>\d+)")
SEPARATOR_TYPES = {"": "none", "-": "hyphen", "\u2010": "hyphen", "\u2011": "hyphen"}


def extract_features(
    contexts: Sequence[SentenceContext], sentences: Sequence[ParsedSentence], tagger: SentenceTagger
) -> TokenFeatures:
    """Return the features of the tokens of `contexts`, which refer to `sentences`."""
    context_sentences = [sentences[context.sentence_index] for context in contexts]
    lengths = np.array([len(sentence.frames) for sentence in context_sentences], dtype=np.int64)
    tokens = chain.from_iterable(sentence.tagged.segments[1::2] for sentence in context_sentences)
    context_values = [
        (*context[1:], sentence.topics) for context, sentence in zip(contexts, context_sentences, strict=True)
    ]
    context_group = build_feature_group(context_values, lambda values: _describe_context(*values))
    position_values = chain.from_iterable(map(_compute_position_values, context_sentences))
    groups = [
        build_feature_group(tokens, lambda token: _describe_token(token, tagger)),
        build_feature_group(position_values, _describe_position),
        context_group._replace(codes=context_group.codes.repeat(lengths)),
    ]
    return TokenFeatures(groups, lengths)


def build_feature_group[Value](
    values: Iterable[Value], describe_value: Callable[[Value], list[str]]
) -> FeatureGroup:
    value_codes = defaultdict[Value, int](count().__next__)
    codes = np.fromiter(map(value_codes.__getitem__, values), np.int64)
    return FeatureGroup(codes, list(map(describe_value, value_codes)))


@lru_cache(maxsize=1 << 15)
def _describe_token(token: str, tagger: SentenceTagger) -> list[str]:
    word, vocabulary = normalize_token(token), tagger.vocabulary
    is_condition = word in vocabulary.concepts or token in vocabulary.abbreviations
    seed_label = is_condition - (word in vocabulary.negative_keys)
    return [
        f"class={tagger.get_class(token)}",
        format_shape(token),
        f"seed={seed_label}",
        *describe_spelling(word),
    ]


def format_shape(token: str) -> str:
    is_plural = token.lower() != normalize_token(token) and token[-1] in "sS"
    return f"shape={SHAPE_PATTERN.sub(lambda match: str(match.lastgroup), token)[:3]} {is_plural}"


def describe_spelling(word: str) -> list[str]:
    features = [f"word={'0' if word[:1].isdigit() and len(word) > 1 else word}"]
    if len(word) > 4 and word[0].isalpha():
        features += [f"suffix={word[-3:]}", f"suffix={word[-5:]}", f"prefix={word[:4]}"]
    return features


def _describe_position(values: tuple[str, ...]) -> list[str]:
    return [f"{name}={value}" for name, value in zip(POSITION_FEATURE_NAMES, values, strict=True) if value]


def _describe_context(
    section_type: str, kind: str, inherited: InheritedContext, topics: frozenset[str]
) -> list[str]:
    inherited_values = filter(None, (*inherited.assertion, *sorted(inherited.topics)))
    return [
        f"task={'indication' if section_type in INDICATION_SECTION_TYPES else 'effect'}",
        f"section={section_type}",
        f"kind={kind}",
        *(f"inherited={value}" for value in inherited_values),
        *(f"topic={topic}" for topic in sorted(topics)),
    ]


def _compute_position_values(sentence: ParsedSentence) -> Iterator[tuple[str, ...]]:
    """Return, for each token of `sentence`, the value of each of `POSITION_FEATURE_NAMES`."""
    tagged = sentence.tagged
    terms, term_starts, term_ends, cues, postfixes = ([""] * len(tagged.words) for _ in range(5))
    for start, end, _, category in sorted(tagged.terms, key=lambda term: term.start - term.end):
        term_starts[start] = term_ends[end - 1] = category or "condition"
        if not any(terms[start:end]):
            terms[start:end] = [
                f"first{category}",
                *[f"middle{category}"] * (end - start - 2),
                f"last{category}",
            ]
    for start, end, group, category in reversed(sentence.cues):
        cues[start:end] = [category] * (end - start)
        if group == "postfixes":
            postfixes[:start] = [category] * start
    separators = [SEPARATOR_TYPES.get(separator, "") for separator in tagged.segments[:-1:2]]
    return zip(
        separators,
        terms,
        term_starts,
        term_ends,
        cues,
        sentence.frames,
        sentence.roles,
        postfixes,
        strict=True,
    )
