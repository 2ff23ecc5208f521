import numpy as np
import pytest
import torch

from benchmarks.miner.annotations import AnnotatedLabel, parse_markup, write_labels
from benchmarks.miner.dataset import assign_folds, build_training_data
from benchmarks.miner.teacher import average_spans
from benchmarks.miner.training import FitSettings, SpanTrainer
from extract.mining.corpus import build_corpus
from extract.mining.features import extract_features
from extract.mining.sentences import load_tagger
from extract.mining.span_model import ScoredSpans, SpanModel
from extract.mining.vocabulary import build_vocabulary
from extract.mining.weights import CONDITION_WEIGHTS_PATH
from pipeline.stages.extract import extract_labels
from pipeline.storage.tables import open_tables

MARKUP = """ADVERSE REACTIONS
No rash [see Warnings (5)] occurred, but {mild rash} did.
{Nausea}     12     3
* {increased ALT} and AST => increased + AST"""


@pytest.fixture(scope="module")
def annotated_corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("annotated")
    label = AnnotatedLabel("Zorbex", [parse_markup("34084-4", MARKUP)], set())
    extract_labels([write_labels([label], directory / "labels")], directory / "tables", workers=1)
    tables = open_tables(directory / "tables")
    return label, tables, build_training_data([label], {label.set_id: 0}, tables, None)


def test_annotations_are_aligned_with_tokens(annotated_corpus):
    *_, data = annotated_corpus
    assert [(data.tokens[a:b], data.tokens[c:d]) for a, b, c, d in data.annotations.bounds] == [
        (["mild", "rash"],) * 2,
        (["Nausea"],) * 2,
        (["increased", "ALT"],) * 2,
        (["increased"], ["AST"]),
    ]


def test_network_learns_the_annotations_and_numpy_model_agrees(annotated_corpus):
    label, tables, data = annotated_corpus
    torch.manual_seed(0)
    trainer, window_mask = SpanTrainer(data, "cpu"), data.window_folds == 0
    network = trainer.fit_network(window_mask, data.annotations, FitSettings(16, 0, 0, 80, 1, 0.03))
    expected = trainer.predict_spans(network, window_mask)
    assert sorted(expected.bounds[expected.probabilities > 0.5].tolist()) == sorted(
        data.annotations.bounds.tolist()
    )

    tagger = load_tagger(build_vocabulary())
    corpus = build_corpus(tables.read("sections"), {label.set_id: label.type_code}, tagger)
    model = SpanModel(
        {name: index for index, name in enumerate(data.feature_names)},
        {name: weight.numpy() for name, weight in network.state_dict().items()},
    )
    spans = model.predict_spans(extract_features(corpus.contexts, corpus.sentences, tagger))
    np.testing.assert_array_equal(spans.bounds, expected.bounds)
    np.testing.assert_allclose(spans.probabilities, expected.probabilities, atol=1e-3)


def test_span_of_one_prediction_has_half_its_probability_in_the_average():
    first = ScoredSpans(np.array([[0, 1, 0, 1], [2, 4, 2, 4]]), np.array([0.8, 0.5]))
    second = ScoredSpans(np.array([[2, 4, 2, 4]]), np.array([1.0]))
    bounds, probabilities = average_spans(first, second)
    assert bounds.tolist() == first.bounds.tolist() and probabilities == pytest.approx([0.4, 0.75])


def test_labels_of_similar_text_share_a_fold():
    texts = [f"word{index}a word{index}b word{index}c" for index in (0, 1, 2, 3, 4, 5, 6, 0)]
    labels = [AnnotatedLabel(str(index), [parse_markup("", text)], set()) for index, text in enumerate(texts)]
    folds = list(assign_folds(labels).values())
    assert folds[0] == folds[-1] and len(set(folds)) == 5


def test_shipped_weights_are_under_5_megabytes():
    paths = CONDITION_WEIGHTS_PATH.parent.rglob("*.safetensors")
    assert 0 < sum(path.stat().st_size for path in paths) < 5_000_000
