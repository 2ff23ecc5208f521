import pytest

from extract.mining import span_model
from extract.mining.assertions import parse_sentence
from extract.mining.features import extract_features
from extract.mining.outline import InheritedContext, SentenceContext
from extract.mining.sentences import load_tagger
from extract.mining.vocabulary import build_vocabulary
from extract.mining.weights import CONDITION_WEIGHTS_PATH, load_span_model

TEXTS = [
    "Rash",
    "Zorbex can cause acute renal failure and rash.",
    "",
    "Rash and acute renal failure",
    "Zorbex can cause acute renal failure in rats.",
]


def test_spans_do_not_depend_on_which_sentences_share_their_windows(monkeypatch):
    tagger, model = load_tagger(build_vocabulary()), load_span_model(CONDITION_WEIGHTS_PATH)
    contexts = [SentenceContext(index, "adverse", "item", InheritedContext()) for index in range(len(TEXTS))]
    features = extract_features(contexts, [parse_sentence(text, tagger) for text in TEXTS], tagger)

    def predict_probabilities():
        bounds, probabilities = model.predict_spans(features)
        return dict(zip(map(tuple, bounds.tolist()), probabilities.tolist(), strict=True))

    expected = predict_probabilities()
    assert expected
    monkeypatch.setattr(span_model, "GROUP_TOKEN_COUNT", 1)
    monkeypatch.setattr(span_model, "CHUNK_TOKEN_COUNT", 3)
    assert predict_probabilities() == pytest.approx(expected, abs=1e-5)
