"""Read TAC 2018 and `interaction_examples.txt` as the training data of the span model of interactions."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.miner.dataset import select_features
from benchmarks.miner.training import TrainingData
from extract.mining.interactions.labels import infer_generic_name, list_self_words
from extract.mining.interactions.lexicon import categorize_word
from extract.mining.interactions.mentions import select_self_words
from extract.mining.interactions.scopes import ScopedSentence, classify_interaction_section
from extract.mining.interactions.substances import (
    SentenceInput,
    extract_substance_features,
    tokenize_sentence,
)
from extract.mining.seeds import read_entries, read_toml
from extract.mining.span_model import MAX_SPAN_LENGTH, ScoredSpans
from extract.mining.words import compute_key

MECHANISMS_BY_TAG = {"KIN": "pharmacokinetic", "DYN": "pharmacodynamic", "UNK": "unspecified"}
EXAMPLES_PATH = Path(__file__).with_name("interaction_examples.txt")
VARIANT_COUNTS = {"subject": 24, "prose": 6}
SELF_NAME = "selfdrug"


class AnnotatedSubstance(NamedTuple):
    start: int
    end: int
    mechanism: str


class AnnotatedSentence(NamedTuple):
    section_code: str
    text: str
    substances: list[AnnotatedSubstance]


type TrainingSentence = tuple[SentenceInput, list[AnnotatedSubstance]]


def read_tac_sentences(path: Path) -> dict[str, list[AnnotatedSentence]]:
    """Return the sentences of each drug's label in the token file at `path`, in order."""
    records = [record.split("\n") for record in path.read_text(encoding="utf-8").strip().split("\n\n")]
    labels = defaultdict(list)
    for header, text, *token_lines, _ in sorted(records, key=lambda lines: int(lines[0].split("\t")[1])):
        name, _, section_code, *_ = header.split("\t")
        tokens = [line.split("\t") for line in token_lines if line.split("\t")[3][2:] in MECHANISMS_BY_TAG]
        starts = (int(start) for _, start, _, tag, _ in tokens if tag[0] in "BU")
        ends = ((int(end) + 1, MECHANISMS_BY_TAG[tag[2:]]) for _, _, end, tag, _ in tokens if tag[0] in "LU")
        substances = [AnnotatedSubstance(start, *end) for start, end in zip(starts, ends, strict=True)]
        labels[name].append(AnnotatedSentence(section_code, text, substances))
    return labels


def list_label_sentences(name: str, sentences: Sequence[AnnotatedSentence]) -> Iterator[TrainingSentence]:
    """Yield the `sentences` of the drug `name`. Of those that name no substance, yield every eighth."""
    self_words = list_self_words(name, None)
    self_words |= infer_generic_name([sentence.text for sentence in sentences], self_words)
    for index, (code, text, substances) in enumerate(sentences):
        words = tokenize_sentence(text).words
        section_type = classify_interaction_section(code, None, None) or ""
        categories = {categorize_word(word) for word in words - self_words}
        if (
            section_type != "pharmacology"
            or substances
            or categories & {"drug", "stem", "class", "role"}
            or not index % 8
        ):
            yield (
                SentenceInput(
                    text, section_type, False, select_self_words(ScopedSentence(0, text, False), self_words)
                ),
                substances,
            )


def substitute_substances(sentences: Sequence[TrainingSentence]) -> Iterator[TrainingSentence]:
    """Yield a copy of each of `sentences` that has substances, with random annotated names instead."""
    generator = random.Random(0)
    names = sorted({sentence.text[start:end] for sentence, spans in sentences for start, end, _ in spans})
    for sentence, spans in sentences:
        text, substitutes, previous_end = "", [], 0
        for start, end, mechanism in spans:
            text += sentence.text[previous_end:start]
            name, previous_end = generator.choice(names), end
            substitutes.append(AnnotatedSubstance(len(text), len(text := text + name), mechanism))
        if spans:
            yield sentence._replace(text=text + sentence.text[previous_end:]), substitutes


def generate_examples(annotated_names: Sequence[str]) -> Iterator[TrainingSentence]:
    """Yield variants of each example, filled with seed names and with `annotated_names`."""
    generator = random.Random(0)
    seed_classes = [
        f"{name}s" if not name.startswith("drug ") else f"drugs{name[4:]}"
        for name in read_toml("drug-classes.toml")["classes"]
    ]
    is_class = {
        name: any(categorize_word(word) in ("class", "role", "product") for word in compute_key(name).split())
        for name in annotated_names
    }
    name_lists = {
        "DRUG": [read_entries("drugs.txt"), [name for name in annotated_names if not is_class[name]]],
        "CLASS": [seed_classes, *[[name for name in annotated_names if is_class[name]]] * 2],
        "SELF": [[SELF_NAME]],
    }
    for line in re.findall("(?m)^[a-z].*", EXAMPLES_PATH.read_text(encoding="utf-8")):
        section_type, _, template = line.partition(": ")
        is_subject = section_type == "subject"
        for _ in range(VARIANT_COUNTS["subject" if is_subject and "{" in template else "prose"]):
            markup = re.sub(
                "DRUG(?! I)|CLASS|SELF",
                lambda match: generator.choice(generator.choice(name_lists[match[0]])),
                template,
            )
            if is_subject and generator.random() < 0.5:
                markup = re.sub(r"\b[a-z](?=[a-z]{3})", lambda match: match[0].upper(), markup)
            substances = [
                AnnotatedSubstance(match.start() - 2 * index, match.end() - 2 * index - 2, "")
                for index, match in enumerate(re.finditer(r"\{.*?\}", markup))
            ]
            yield (
                SentenceInput(re.sub("[{}]", "", markup), section_type, is_subject, frozenset([SELF_NAME])),
                substances,
            )


def build_interaction_data(sentences: Sequence[TrainingSentence]) -> TrainingData:
    """Return `sentences` as training data with one window each."""
    features = extract_substance_features([sentence for sentence, _ in sentences])
    starts = np.append(0, features.sentence_lengths.cumsum())
    bounds = []
    for token_start, (sentence, substances) in zip(starts, sentences, strict=False):
        for start, end, _ in substances:
            start_index, stop = np.searchsorted(
                tokenize_sentence(sentence.text).ends, [start, end], side="right"
            )
            if 0 < stop - start_index <= MAX_SPAN_LENGTH:
                bounds.append([token_start + start_index, token_start + stop] * 2)
    feature_names = select_features(features)
    feature_indices = {name: index for index, name in enumerate(feature_names)}
    return TrainingData(
        feature_names,
        np.hstack([group.index_features(feature_indices)[group.codes] for group in features.groups]),
        [token for sentence, _ in sentences for token in tokenize_sentence(sentence.text).tokens],
        np.arange(len(sentences)).repeat(features.sentence_lengths),
        starts,
        np.zeros(len(sentences), np.int64),
        np.ones(len(sentences), np.int64),
        ScoredSpans(np.array(bounds), np.ones(len(bounds), np.float32)),
    )
