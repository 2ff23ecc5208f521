"""Fit the models of interactions to TAC 2018, and print their scores, cross-validated by label."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.miner.interaction_data import (
    AnnotatedSentence,
    build_interaction_data,
    generate_examples,
    list_label_sentences,
    read_tac_sentences,
    substitute_substances,
)
from benchmarks.miner.training import FitSettings, SpanTrainer
from extract.mining.interactions import INTERACTION_RELATION
from extract.mining.interactions.labels import find_label_interactions
from extract.mining.interactions.mechanisms import WEIGHT_NAME, list_mechanism_features
from extract.mining.interactions.substances import INTERACTION_WEIGHTS_PATH
from extract.mining.interactions.triples import build_interaction_triples
from extract.mining.sentences import load_tagger
from extract.mining.span_model import FloatArray, SpanModel
from extract.mining.triples import PROBABLE_SCORE
from extract.mining.vocabulary import build_vocabulary
from extract.mining.weights import CONDITION_WEIGHTS_PATH, load_span_model, save_weights

FOLD_COUNT = 5
FIT_SETTINGS = FitSettings(40, 0.25, 0.5, 14, 32, 8e-3)
MECHANISM_PENALTY = 2.0
LIST_DISCOUNT_EXPONENT = 0.7  # the names of one sentence are not independent examples

type AnnotatedLabels = Mapping[str, Sequence[AnnotatedSentence]]


def fit_interaction_model(labels: AnnotatedLabels, settings: FitSettings = FIT_SETTINGS) -> SpanModel:
    sentences = [sentence for name in labels for sentence in list_label_sentences(name, labels[name])]
    names = {
        " ".join(sentence.text[start:end].split()) for sentence, spans in sentences for start, end, _ in spans
    }
    examples = generate_examples(
        sorted(name for name in names if re.fullmatch(r"[\w -]{3,45}", name) and " and " not in name)
    )
    data = build_interaction_data([*sentences, *substitute_substances(sentences), *examples])
    torch.manual_seed(0)
    network = SpanTrainer(data, "cpu").fit_network(
        np.ones(len(data.window_folds), bool), data.annotations, settings
    )
    weights = {name: weight.numpy() for name, weight in network.state_dict().items()}
    return add_mechanism_weights(data.feature_names, weights, labels)


def add_mechanism_weights(
    feature_names: Sequence[str], weights: Mapping[str, FloatArray], labels: AnnotatedLabels
) -> SpanModel:
    """Return the span model with `weights`, plus a classifier of the mechanisms annotated in `labels`."""
    texts, mechanisms, sample_weights = zip(
        *(
            (text, substance.mechanism, len(substances) ** -LIST_DISCOUNT_EXPONENT)
            for sentences in labels.values()
            for _, text, substances in sentences
            for substance in substances
        ),
        strict=True,
    )
    vectorizer = CountVectorizer(analyzer=list_mechanism_features, min_df=2)
    classifier = LogisticRegression(alpha=MECHANISM_PENALTY, fit_intercept=False, max_iter=500)
    classifier.fit(vectorizer.fit_transform(texts), mechanisms, sample_weights)
    names = [*feature_names, *vectorizer.get_feature_names_out()]
    coefficients = np.pad(classifier.coef_.T, [(len(feature_names), 0), (0, 0)])
    return SpanModel(
        {name: index for index, name in enumerate(names)}, {**weights, WEIGHT_NAME: coefficients}
    )


def mine_annotated_labels(labels: AnnotatedLabels, model: SpanModel) -> pd.DataFrame:
    """Return the interactions of `labels`, given only a product name and a paragraph per sentence."""
    passages = [
        {
            "set_id": name,
            "position": position,
            "section": 0,
            "code": code,
            "kind": "paragraph",
            "text": " ".join(text.split()),
        }
        | {"title": "", "parent_titles": ""}
        for name, sentences in labels.items()
        for position, (code, text, _) in enumerate(sentences)
    ]
    products = pa.table({"set_id": list(labels), "name": list(labels), "generic_name": [""] * len(labels)})
    mentions = find_label_interactions(
        pa.Table.from_pylist(passages),
        products,
        {},
        load_tagger(build_vocabulary()),
        model,
        load_span_model(CONDITION_WEIGHTS_PATH),
    )
    mentions = mentions[mentions["relation"] == INTERACTION_RELATION]
    return build_interaction_triples(
        mentions.assign(head="", concept="", concept_id="", nearest_hpo_id="")
    ).to_pandas()


def format_interaction_scores(
    triples: pd.DataFrame, labels: AnnotatedLabels, threshold: float = PROBABLE_SCORE
) -> str:
    """Compare the tails of `triples` with the annotations of `labels`, ignoring case and punctuation."""
    expected = defaultdict[tuple[str, str], Counter[str]](Counter)
    for name, sentences in labels.items():
        for _, text, substances in sentences:
            for start, end, mechanism in substances:
                expected[name, strip_punctuation(text[start:end])][mechanism] += 1
    rows = triples[triples["score"] >= threshold]
    mechanisms = dict(
        zip(
            zip(rows["set_id"], map(strip_punctuation, rows["tail"]), strict=True),
            rows["mechanism"],
            strict=True,
        )
    )
    correct_keys = mechanisms.keys() & expected.keys()
    mechanism_count = sum(mechanisms[key] in expected[key] for key in correct_keys)
    return (
        f"precision {len(correct_keys) / len(mechanisms):.1%}, "
        f"recall {len(correct_keys) / len(expected):.1%}, "
        f"F1 {2 * len(correct_keys) / (len(mechanisms) + len(expected)):.1%}, "
        f"mechanism {mechanism_count / len(correct_keys):.1%}"
    )


def strip_punctuation(text: str) -> str:
    return " ".join(re.findall("[a-z0-9]+", text.lower()))


@click.command(help=__doc__)
@click.argument("tac_path", type=click.Path(exists=True, path_type=Path))
@click.option("--out", "output_path", type=click.Path(path_type=Path), default=INTERACTION_WEIGHTS_PATH)
def fit_interactions(tac_path: Path, output_path: Path) -> None:
    labels, fold_triples = read_tac_sentences(tac_path), []
    for fold in range(FOLD_COUNT):
        held_out_labels = {name: labels[name] for name in sorted(labels)[fold::FOLD_COUNT]}
        model = fit_interaction_model({name: labels[name] for name in labels if name not in held_out_labels})
        fold_triples.append(mine_annotated_labels(held_out_labels, model))
    triples = pd.concat(fold_triples)
    # Study errors and choose settings only on the development labels.
    for title, names in {"Development": sorted(labels)[::2], "Test": sorted(labels)[1::2]}.items():
        scores = format_interaction_scores(
            triples[triples["set_id"].isin(names)], {name: labels[name] for name in names}
        )
        print(f"{title}, {len(names)} labels: {scores}")
    model = fit_interaction_model(labels)
    save_weights(output_path, list(model.feature_indices), model.weights)


if __name__ == "__main__":
    fit_interactions()
