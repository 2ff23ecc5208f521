import pandas as pd

from benchmarks.recipes import evaluate_fold, summarize_rows
from pipeline.datasets import open_dataset
from pipeline.runs.store import open_run
from pipeline.stages.filter import filter_triples
from pipeline.stages.train import train_run
from tests.pipeline.query.formulation_labels import build_formulation, write_formulation_tables


def test_lists_that_the_form_determines_have_full_overlap(tmp_path):
    inactives_by_form = {"TABLET": ["TALC", "STEARIC ACID"], "SOLUTION": ["WATER"]}
    products = [
        ("Acme", build_formulation([f"ACTIVE {index}"], inactives, form))
        for form, inactives in inactives_by_form.items()
        for index in range(10)
    ]
    filter_triples(write_formulation_tables(tmp_path, products) / "tables", tmp_path / "datasets")
    train_run(tmp_path / "datasets/formulations", "precedent", tmp_path / "run", settings={"epochs": 2})
    frames = evaluate_fold(open_run(tmp_path / "run"), open_dataset(tmp_path / "datasets/formulations"))
    overlap, _, baseline_overlap, mean_difference, _ = summarize_rows(pd.concat(frames))
    assert (overlap, baseline_overlap, mean_difference) == ("1.000", "1.000", "0.000 (0.000 to 0.000)")
