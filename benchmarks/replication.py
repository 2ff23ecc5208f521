"""Replicate Zhang's Tables 3 to 8, and Sahoo and Jadeja's Table 1. Resumes from the cache."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.cache import CacheEntry
from benchmarks.markdown import TableRow, print_table
from benchmarks.trials import TrialRunner, pass_trial_runner
from pipeline.execution.progress import print_message
from pipeline.query.predict.prediction import predict_tails
from pipeline.stages.augment import augment_dataset
from pipeline.storage import paths
from pipeline.storage.manifests import compute_file_digest, read_output_digest

RANDOM_SEEDS = (123, 124, 125)
MEAN_RANK_TOLERANCE = 1.15  # ratio of the replicated mean rank to the published one
PERCENTAGE_TOLERANCE = 2  # percentage points of hits or accuracy
COMPARISON_HEADER = ["Paper", "Recipe", "Replicated", "`frequency`", "Default"]
PAPER_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "RNN": ("gru", {}),
    "Hybrid": ("hybrid", {}),
    "TransE, D=50": ("transe", {}),
    "TransE, D=25": ("transe", {"dim": 25}),
}
# Zhang 2016: mean rank, Hits@10 and Hits@1 in Tables 3 to 5; mean rank and Hits@250 in Table 7.
TABLE_3_METRICS = {"FB15k": (160.9, 45.1, 15.0), "PRFreq": (45.1, 54.2, 16.0), "PRFreq+": (2449.7, 28.0, 7.2)}
TABLE_4_METRICS = [(66.8, 45.1, 13.0), (41.3, 50.2, 16.6), (32.8, 53.6, 15.5), (31.6, 53.0, 12.8)]
TABLE_5_METRICS = [(223.9, 37.2, 10.6), (207.7, 35.7, 9.3), (160.0, 36.6, 9.3), (164.0, 37.5, 8.3)]
TABLE_6_QUERIES = {
    "contains_ingredient": ["Diphenhydramine", "Rizatriptan Benzoate", "Soltamox"],
    "dosage_form": ["Hydromorphone HCL", "Avelox ABC Pack"],
    "package_form": ["Neomycin", "Dipentum"],
    "consumed_in": ["Rapaflo", "Ultravate PAC-Cream"],
}
TABLE_7_METRICS = {
    "<=2": [(1374.0, 14.0), (1367.4, 10.3), (1462.0, 9.3)],
    "<=1": [(1400.9, 20.5), (1355.1, 5.1), (1667.1, 5.1)],
    "0": [(1491.0, 22.6), (1477.7, 0.0), (1783.1, 3.2)],
}
TABLE_8_PARAMETER_COUNTS = [152_882, 310_732, 294_200, 147_100]
SAHOO_ACCURACY = 81.3


def train_variants(
    runner: TrialRunner, dataset: Path, model: str, recipe: str, **settings: Any
) -> list[list[CacheEntry]]:
    """Return three lists of runs on `dataset`: `recipe` with each seed, `frequency`, and the defaults."""
    # The default of 60 epochs on FB15k would exceed the total duration of all other runs.
    default_overrides: dict[str, Any] = {"epochs": 10} if dataset.parent.name.startswith("fb15k") else {}
    return [
        [runner.train_run(dataset, model, recipe, seed=seed, **settings) for seed in RANDOM_SEEDS],
        [runner.train_run(dataset, "frequency")],
        [runner.train_run(dataset, model, **default_overrides)],
    ]


def average_raw_metrics(evaluations: list[dict[str, Any]], *cutoffs: int) -> list[float]:
    """Return the raw mean rank, and Hits@k in percent for each of `cutoffs`, averaged over `evaluations`."""
    metric_values = [
        [metrics["raw"]["mean_rank"], *(100 * metrics["raw"][f"hits@{cutoff}"] for cutoff in cutoffs)]
        for metrics in evaluations
    ]
    return np.mean(metric_values, axis=0).tolist()


def format_metrics(metric_values: Sequence[float]) -> str:
    return " / ".join(f"{value:.1f}" for value in metric_values)


def is_replicated(published_metrics: Sequence[float], measured_metrics: Sequence[float]) -> bool:
    """Return whether `measured_metrics` (mean rank, hits) match `published_metrics` or are better."""
    return measured_metrics[0] <= MEAN_RANK_TOLERANCE * published_metrics[0] and all(
        actual >= expected - PERCENTAGE_TOLERANCE
        for actual, expected in zip(measured_metrics[1:], published_metrics[1:], strict=True)
    )


def compare_with_paper(
    runner: TrialRunner, published_metrics: Sequence[float], variant_runs: list[list[CacheEntry]]
) -> TableRow:
    """Return the cells of `COMPARISON_HEADER` for the `variant_runs` from `train_variants`."""
    measured_metrics, *reference_metrics = (
        average_raw_metrics([runner.evaluate_run(run, protocol="zhang") for run in runs], 10, 1)
        for runs in variant_runs
    )
    return [
        format_metrics(published_metrics),
        format_metrics(measured_metrics),
        "yes" if is_replicated(published_metrics, measured_metrics) else "no",
        *map(format_metrics, reference_metrics),
    ]


def replicate_table_3(runner: TrialRunner, text_triples: Path) -> Iterator[TableRow]:
    # Section 5.1 has one table of entities, and every entity is a candidate.
    prfreq_directory = runner.import_dataset("paper-prfreq", bipartite=False)
    datasets = {"FB15k": runner.import_dataset("fb15k"), "PRFreq": prfreq_directory}
    if text_triples.exists():
        datasets["PRFreq+"] = runner.cache.get_or_compute(
            "paper-prfreq-plus",
            [read_output_digest(prfreq_directory, "dataset"), compute_file_digest(text_triples)],
            lambda path: print_message(str(augment_dataset(prfreq_directory, text_triples, path))),
        ).output_directory
    else:
        print_message(f"Skipping PRFreq+: {text_triples} does not exist. Create it with `pipeline mine`.")
    for name, dataset in datasets.items():
        variant_runs = train_variants(runner, dataset, "transe", "bordes")
        yield [name, *compare_with_paper(runner, TABLE_3_METRICS[name], variant_runs)]


def replicate_model_table(
    runner: TrialRunner, graph: str, table: Sequence[Sequence[float]]
) -> Iterator[TableRow]:
    """Yield the rows of Table 4 or 5, whose published metrics on `graph` are `table`."""
    for (name, (model, settings)), published_metrics in zip(PAPER_MODELS.items(), table, strict=True):
        variant_runs = train_variants(runner, runner.import_dataset(graph), model, "zhang", **settings)
        yield [name, *compare_with_paper(runner, published_metrics, variant_runs)]


def replicate_table_6(runner: TrialRunner) -> Iterator[TableRow]:
    run = runner.train_run(runner.import_dataset("paper-pruniq"), "gru", "zhang", seed=RANDOM_SEEDS[0])
    for relation, heads in TABLE_6_QUERIES.items():
        for head in heads:
            rows = predict_tails(run.output_directory, head, relation, top=5).rows
            top_rows = sorted(rows, key=lambda row: -row["score"])[:5]
            tails = (row["tail"].lower().replace("_", " ") + "*" * row["stated"] for row in top_rows)
            yield [head, relation, "; ".join(tails)]


def replicate_table_7(runner: TrialRunner) -> Iterator[TableRow]:
    dataset = runner.import_dataset("paper-pruniq")
    for subset, table in TABLE_7_METRICS.items():
        for (name, (model, _)), published_metrics in zip(PAPER_MODELS.items(), table, strict=False):
            evaluations = [
                [
                    runner.evaluate_run(run, protocol="zhang", split="valid+test")["by_head_frequency"][
                        subset
                    ]
                    for run in runs
                ]
                for runs in train_variants(runner, dataset, model, "zhang")
            ]
            first_seed_metrics = evaluations[0][0]
            interval = "{:.0f} to {:.0f}".format(*first_seed_metrics["interval"]["raw"]["mean_rank"])
            measured_metrics, *reference_metrics = (
                format_metrics(average_raw_metrics(variant_evaluations, 250))
                for variant_evaluations in evaluations
            )
            query_count = first_seed_metrics["queries"]
            yield [
                subset,
                query_count,
                name,
                format_metrics(published_metrics),
                measured_metrics,
                interval,
                *reference_metrics,
            ]


def replicate_table_8(runner: TrialRunner) -> Iterator[TableRow]:
    dataset = runner.import_dataset("paper-pruniq")
    for (name, (model, settings)), published_count in zip(
        PAPER_MODELS.items(), TABLE_8_PARAMETER_COUNTS, strict=True
    ):
        measured_count = runner.train_run(dataset, model, "zhang", seed=RANDOM_SEEDS[0], **settings).result[
            "parameter_count"
        ]
        yield [name, f"{published_count:,}", f"{measured_count:,}", f"{measured_count - published_count:+,}"]


def replicate_sahoo(runner: TrialRunner) -> Iterator[TableRow]:
    for graph in ("wn11", "fb13"):
        measured_accuracy, *reference_metrics = (
            100 * np.mean([runner.evaluate_run(run)["classification"]["accuracy"] for run in runs])
            for runs in train_variants(runner, runner.import_dataset(graph), "ntn", "sahoo")
        )
        yield [
            graph.upper(),
            SAHOO_ACCURACY,
            f"{measured_accuracy:.1f}",
            "yes" if measured_accuracy >= SAHOO_ACCURACY - PERCENTAGE_TOLERANCE else "no",
            *(f"{accuracy:.1f}" for accuracy in reference_metrics),
        ]


@click.command(help=__doc__)
@pass_trial_runner
@click.option(
    "--text-triples", type=click.Path(path_type=Path), default=paths.TEXT_TRIPLES_PATH, show_default=True
)
@click.option(
    "--table", "selected_names", type=click.Choice([*"345678", "sahoo"]), multiple=True, help="[default: all]"
)
def run_benchmark(runner: TrialRunner, text_triples: Path, selected_names: tuple[str, ...]) -> None:
    tables = {
        "3": (["Data", *COMPARISON_HEADER], replicate_table_3(runner, text_triples)),
        "4": (["Model", *COMPARISON_HEADER], replicate_model_table(runner, "paper-prfreq", TABLE_4_METRICS)),
        "5": (["Model", *COMPARISON_HEADER], replicate_model_table(runner, "paper-pruniq", TABLE_5_METRICS)),
        "6": (["Name", "Relation", "Top five"], replicate_table_6(runner)),
        "7": (
            ["Head's count", "Rows", "Model", "Paper", "Recipe", "Mean rank, 95%", "`frequency`", "Default"],
            replicate_table_7(runner),
        ),
        "8": (["Model", "Paper", "Recipe", "Difference"], replicate_table_8(runner)),
        "sahoo": (["Data", *COMPARISON_HEADER], replicate_sahoo(runner)),
    }
    for name in selected_names or tables:
        print_table(f"Table {name}", *tables[name])


if __name__ == "__main__":
    run_benchmark()
