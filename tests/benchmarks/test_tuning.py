import pytest

from benchmarks.peers import build_pykeen_complex, convert_triples
from benchmarks.pykeen_search import TailEvaluator
from benchmarks.tuning import summarize_curve
from models.training.validation import build_validator
from pipeline.datasets import open_dataset
from pipeline.datasets.encoding import encode_dataset


def test_pykeen_search_has_validation_metric_of_tune(trial_runner):
    encoded_dataset = encode_dataset(open_dataset(trial_runner.import_dataset("paper-small")))
    graph, valid_split, results = encoded_dataset.graph, encoded_dataset.splits["valid"], []
    adapter = build_pykeen_complex(graph, dim=4)
    TailEvaluator(graph, results.append).evaluate(
        model=adapter.peer,
        mapped_triples=convert_triples(graph, valid_split.positives),
        additional_filter_triples=convert_triples(graph, graph.facts),
    )
    assert results == [pytest.approx(build_validator(graph, valid_split).compute_metric(adapter))]


def test_summary_has_first_time_of_each_level():
    curve = [(10, 0.4), (20, 0.6), (30, 0.5), (40, 0.6)]
    assert summarize_curve(curve, 0.4) == ["0.600", "20.0", "10.0"]
    assert summarize_curve(curve, 0.7) == ["0.600", "20.0", "never"]
