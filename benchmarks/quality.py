"""Measure the quality of the models on test splits, on one thread. Resumes from the cache."""

from collections.abc import Iterator
from typing import Any

import click
import torch

from benchmarks.grid_search import compare_tuned_baselines
from benchmarks.markdown import TableRow, print_table
from benchmarks.trials import TrialRunner, pass_trial_runner
from models.registry import MODEL_REGISTRY

PAPER_GRAPHS = ("paper-prfreq", "paper-pruniq", "paper-prfreq-new-heads")
ABLATION_GRAPHS = ("paper-prfreq", "paper-prfreq-new-heads")
ABLATION_SETTINGS: dict[str, dict[str, Any]] = {
    "Without the name": {"use_name": False},
    "Without the head's other facts": {"use_facts": False},
    "Without similar products": {"neighbours": 0},
}
STANDARD_BENCHMARKS: list[tuple[str, str, dict[str, Any]]] = [
    ("wn11", "ntn", {}),
    ("wn11", "ntn", {"word_vectors": "sentence-transformers/all-MiniLM-L6-v2"}),
    ("fb13", "ntn", {"affix_length": 0, "dropout": 0.65, "word_dropout": 0.05, "epochs": 18}),
    (
        "fb15k-237",
        "complex",
        {"relation_prediction": 2, "negatives": 4096, "epochs": 24, "validate_every": 4, "patience": 24},
    ),
]


def format_test_mrr(runner: TrialRunner, graph: str, model: str, **settings: Any) -> str:
    run = runner.train_run(runner.import_dataset(graph), model, **settings)
    return f"{runner.evaluate_run(run)['filtered']['mrr']:.3f}"


def compare_defaults(runner: TrialRunner) -> Iterator[TableRow]:
    for model in MODEL_REGISTRY:
        yield [f"`{model}`", *(format_test_mrr(runner, graph, model) for graph in PAPER_GRAPHS)]


def compare_ablations(runner: TrialRunner) -> Iterator[TableRow]:
    for name, settings in ABLATION_SETTINGS.items():
        yield [name, *(format_test_mrr(runner, graph, "precedent", **settings) for graph in ABLATION_GRAPHS)]


def evaluate_standard_benchmarks(runner: TrialRunner) -> Iterator[TableRow]:
    for graph, model, settings in STANDARD_BENCHMARKS:
        metrics = runner.evaluate_run(runner.train_run(runner.import_dataset(graph), model, **settings))
        metric = metrics.get("classification", {}).get("accuracy", metrics["filtered"]["mrr"])
        yield [graph, f"`{model}`", settings.get("word_vectors", ""), f"{metric:.3f}"]


@click.command(help=__doc__)
@pass_trial_runner
@click.option(
    "--only",
    "selected_names",
    type=click.Choice(["baselines", "defaults", "ablations", "standard"]),
    multiple=True,
    help="[default: all]",
)
def run_benchmark(runner: TrialRunner, selected_names: tuple[str, ...]) -> None:
    torch.set_num_threads(1)  # results depend on the thread count
    result_tables: dict[str, tuple[TableRow, Iterator[TableRow]]] = {
        "baselines": (
            ["Model", "Settings tried", "Best settings", "Validation MRR", "Test MRR", "CPU seconds"],
            compare_tuned_baselines(runner),
        ),
        "defaults": (["Model", *PAPER_GRAPHS], compare_defaults(runner)),
        "ablations": (["`precedent`", *ABLATION_GRAPHS], compare_ablations(runner)),
        "standard": (
            ["Graph", "Model", "Word vectors", "Accuracy or MRR"],
            evaluate_standard_benchmarks(runner),
        ),
    }
    for name in selected_names or result_tables:
        print_table(name, *result_tables[name])


if __name__ == "__main__":
    run_benchmark()
