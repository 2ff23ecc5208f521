"""Convert annotated and unlabelled labels to the training data of a span model."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain, zip_longest

import numpy as np
import pyarrow.compute as pc
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.miner.annotations import AnnotatedLabel
from benchmarks.miner.training import UNLABELLED_FOLD, TrainingData
from extract.mining.assertions import ParsedSentence
from extract.mining.corpus import SECTION_COLUMNS, LabelCorpus, build_corpus, iterate_rows
from extract.mining.features import extract_features
from extract.mining.outline import INDICATION_SECTION_TYPES, MINED_CODES, SentenceContext
from extract.mining.sentences import load_tagger
from extract.mining.span_model import MAX_SPAN_LENGTH, ScoredSpans, TokenFeatures
from extract.mining.vocabulary import build_vocabulary
from pipeline.storage.tables import Tables

FOLD_COUNT = 5
MIN_RELATED_SIMILARITY = 0.5
WINDOW_TOKEN_COUNT = 96
INDICATION_REPEAT_COUNT = 2  # indications are a small part of the unlabelled text
MIN_FEATURE_COUNT = 2
# Extraction adds and removes these characters, so alignment ignores them.
LAYOUT_PATTERN = re.compile(r"[\s|*]|EXCERPT:")


def assign_folds(labels: Sequence[AnnotatedLabel]) -> dict[str, int]:
    """Return the fold of each set id. Labels of similar text, such as those of one drug, share a fold."""
    texts = [" ".join(section.text for section in label.sections) for label in labels]
    vectors = TfidfVectorizer(sublinear_tf=True, max_df=0.3).fit_transform(texts)
    _, components = connected_components(vectors @ vectors.T > MIN_RELATED_SIMILARITY)
    fold_sizes, component_folds = [0] * FOLD_COUNT, {}
    for component, size in Counter(components).most_common():
        component_folds[component] = fold = fold_sizes.index(min(fold_sizes))
        fold_sizes[fold] += size
    return {
        label.set_id: component_folds[component] for label, component in zip(labels, components, strict=True)
    }


def build_training_data(
    labels: Sequence[AnnotatedLabel],
    folds: Mapping[str, int],
    annotated_tables: Tables,
    unlabelled_tables: Tables | None,
) -> TrainingData:
    """Return the tokens of `labels`, which were extracted to `annotated`, then those of `unlabelled`."""
    tagger = load_tagger(build_vocabulary())
    sections = annotated_tables.read("sections", SECTION_COLUMNS)
    corpora = [
        build_corpus(
            sections.filter(pc.field("set_id") == label.set_id), {label.set_id: label.type_code}, tagger
        )
        for label in labels
    ]
    if unlabelled_tables:
        type_codes = dict(iterate_rows(unlabelled_tables.read("labels", ["set_id", "type_code"])))
        sections = unlabelled_tables.read("sections", SECTION_COLUMNS, [("code", "in", MINED_CODES)])
        corpora.append(build_corpus(sections, type_codes, tagger))
    contexts: list[SentenceContext] = []
    sentences: list[ParsedSentence] = []
    bounds, targets, windows = [], [], []
    token_count = 0
    for label, corpus in zip_longest(labels, corpora):
        fold, window_length = folds[label.set_id] if label else UNLABELLED_FOLD, WINDOW_TOKEN_COUNT
        for mention_bounds, target in _align_mentions(label, corpus) if label else ():
            bounds.append(np.add(mention_bounds, token_count))
            targets.append(target)
        for context in corpus.contexts:
            contexts.append(context._replace(sentence_index=len(sentences)))
            sentences.append(corpus.sentences[context.sentence_index])
            length = len(sentences[-1].frames)
            if length and window_length + length > WINDOW_TOKEN_COUNT:
                is_repeated = fold == UNLABELLED_FOLD and context.section_type in INDICATION_SECTION_TYPES
                windows.append((token_count, fold, INDICATION_REPEAT_COUNT if is_repeated else 1))
                window_length = 0
            window_length += length
            token_count += length
    features = extract_features(contexts, sentences, tagger)
    feature_names = select_features(features)
    feature_indices = {name: index for index, name in enumerate(feature_names)}
    window_starts, window_folds, window_repeats = np.array(windows).T
    return TrainingData(
        feature_names,
        np.hstack(
            [
                group.index_features(feature_indices).astype(np.uint16)[group.codes]
                for group in features.groups
            ]
        ),
        list(chain.from_iterable(sentence.tagged.segments[1::2] for sentence in sentences)),
        np.arange(len(sentences)).repeat(features.sentence_lengths),
        np.append(window_starts, token_count),
        window_folds,
        window_repeats,
        ScoredSpans(np.array(bounds), np.array(targets, np.float32)),
    )


def select_features(features: TokenFeatures) -> list[str]:
    """Return the padding feature, and the features that occur at least `MIN_FEATURE_COUNT` times."""
    counts: Counter[str] = Counter()
    for group in features.groups:
        for names, count in zip(
            group.names, np.bincount(group.codes, minlength=len(group.names)), strict=True
        ):
            counts.update(dict.fromkeys(names, count))
    return ["", *sorted(name for name, count in counts.items() if count >= MIN_FEATURE_COUNT)]


def _align_mentions(label: AnnotatedLabel, corpus: LabelCorpus) -> Iterator[tuple[list[int], float]]:
    """Yield the token bounds and the target of each mention of `label` that a span model can represent."""
    source = "".join(section.text for section in label.sections)
    masked_source = LAYOUT_PATTERN.sub(lambda match: " " * len(match[0]), source)
    offsets = [offset for offset, character in enumerate(masked_source) if character != " "]
    stream = masked_source.replace(" ", "")
    sentences = [corpus.sentences[context.sentence_index] for context in corpus.contexts]
    token_starts = list(accumulate((len(sentence.frames) for sentence in sentences), initial=0))
    tokens_by_offset: dict[int, tuple[int, int]] = {}
    cursor, aligned_indices = 0, set()
    for index in corpus.occurrences["context_index"]:
        sentence = sentences[index]
        sentence_stream = LAYOUT_PATTERN.sub("", sentence.text)
        if (start := stream.find(sentence_stream, cursor, cursor + len(sentence_stream) + 200)) < 0:
            continue
        cursor = start + len(sentence_stream)
        if index not in aligned_indices:
            aligned_indices.add(index)
            segment_indices = [i for i, segment in enumerate(sentence.tagged.segments) for _ in segment]
            kept_indices = (
                i
                for i, character in zip(segment_indices, sentence.text, strict=True)
                if not LAYOUT_PATTERN.match(character)
            )
            for offset, segment_index in zip(offsets[start:cursor], kept_indices, strict=True):
                if segment_index % 2:
                    tokens_by_offset[offset] = (index, token_starts[index] + segment_index // 2)
    section_start = 0
    for section in label.sections:
        for fragments, target in section.mentions:
            fragment_tokens = [
                [
                    tokens_by_offset[offset]
                    for offset in range(section_start + start, section_start + end)
                    if offset in tokens_by_offset
                ]
                for start, end in fragments
            ]
            if target and len(fragments) <= 2 and all(fragment_tokens):
                (first_token, *_), (*_, last_token) = fragment_tokens[0], fragment_tokens[-1]
                bounds = [
                    first_token[1],
                    fragment_tokens[0][-1][1] + 1,
                    fragment_tokens[-1][0][1],
                    last_token[1] + 1,
                ]
                if bounds[1] >= bounds[2]:
                    bounds = [bounds[0], bounds[3]] * 2
                if (
                    first_token[0] == last_token[0]
                    and min(np.diff(bounds)[::2]) > 0
                    and max(np.diff(bounds)[::2]) <= MAX_SPAN_LENGTH
                ):
                    yield bounds, target
        section_start += len(section.text)
