"""Cross-validate `precedent` on formulations against two look-ups, on one thread. Resumes from the cache."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from benchmarks.baselines import FormulationLookup, LabelerLookup
from benchmarks.markdown import TableRow, print_table
from benchmarks.trials import TrialRunner, pass_trial_runner
from models.core.arrays import IdArray, find_indices
from models.core.graph import Graph
from models.core.model import Model
from models.core.scoring import score_triples
from models.evaluation.list_metrics import compute_calibration_error, evaluate_lists, has_seen_tail_set
from pipeline.datasets import Dataset, open_dataset
from pipeline.datasets.encoding import encode_dataset
from pipeline.datasets.formulations import FOLD_COUNT
from pipeline.runs.store import Run, open_run
from pipeline.stages.filter import FilterSettings, filter_triples
from pipeline.storage import paths
from pipeline.storage.tables import open_tables

PRIMARY_RELATIONS = ["active", "form", "route"]
# The given relations of each experiment. None selects all.
GIVEN_SUBSETS = {
    "Form, route": ["form", "route"],
    "Actives, form, route": PRIMARY_RELATIONS,
    "and labeler": [*PRIMARY_RELATIONS, "labeler"],
    "and colour, shape": [*PRIMARY_RELATIONS, "color", "shape"],
    "and labeler, colour, shape, strength": [*PRIMARY_RELATIONS, "labeler", "color", "shape", "strength"],
    "Everything": None,
}
# Only the calibration of these is reported, because the look-up knows more.
SPARSE_SUBSETS = {
    "Form": ["form"],
    "Route": ["route"],
    "Actives": ["active"],
    "Labeler": ["labeler"],
    "Strength": ["strength"],
    "Colour, shape": ["color", "shape"],
    "Form, labeler": ["form", "labeler"],
}
BOOTSTRAP_SAMPLE_COUNT = 2000
UNANIMOUS_FAMILY_RANGE = (3, sys.maxsize)


def list_unanimous_triples(
    graph: Graph, heads: IdArray, family_range: tuple[int, int] = UNANIMOUS_FAMILY_RANGE
) -> IdArray:
    """Return each of `heads` with the inactives that all training heads of its actives and form have.

    `family_range` has the minimum and the maximum number of families of those training heads.
    """
    lookup, triples = FormulationLookup(graph), []
    for head in heads.tolist():
        is_match = lookup.list_matches(head)[0]
        if family_range[0] <= len(np.unique(graph.family_ids[is_match])) <= family_range[1]:
            tails = np.flatnonzero(lookup.inactives[is_match].all(0))
            triples += [(head, graph.relations.index("inactive"), tail) for tail in tails]
    return np.array(triples, np.int64).reshape(-1, 3)


def evaluate_heads(model: Model, test_triples: IdArray, unanimous_triples: IdArray) -> pd.DataFrame:
    """Return the measurements of `model`, with one row for each head of `test_triples`."""
    graph, list_metrics = model.graph, evaluate_lists(model, test_triples)
    assert list_metrics.top_probabilities is not None
    sum_by_head = partial(
        np.bincount,
        find_indices(list_metrics.heads, unanimous_triples[:, 0]),
        minlength=len(list_metrics.heads),
    )
    is_listed = np.isin(graph.compute_keys(unanimous_triples), graph.compute_keys(test_triples))
    return pd.DataFrame(
        {
            "precedent": list_metrics.average_precisions,
            "top_probabilities": list(list_metrics.top_probabilities),
            "top_labels": list(list_metrics.top_labels),
            "unanimous_count": sum_by_head(),
            "unanimous_predicted": sum_by_head(expit(score_triples(model, unanimous_triples))),
            "unanimous_listed": sum_by_head(is_listed),
        }
    )


def train_fold(runner: TrialRunner, tables_directory: Path, fold: int) -> tuple[Run, Dataset]:
    """Return a run of `precedent` and its dataset: the formulations with the test fold `fold`."""

    def build_fold(output_directory: Path) -> None:
        filter_triples(tables_directory, output_directory, FilterSettings(fold=fold))

    cache_entry = runner.cache.get_or_compute(
        "fold", [open_tables(tables_directory).digest, fold], build_fold
    )
    dataset_directory = cache_entry.output_directory / "formulations"
    run = open_run(runner.train_run(dataset_directory, "precedent").output_directory)
    return run, open_dataset(dataset_directory)


def evaluate_fold(
    runner: TrialRunner, tables_directory: Path, fold: int, family_range: tuple[int, int]
) -> Iterator[pd.DataFrame]:
    """Yield for each subset of the given relations one row for each test formulation of `fold`."""
    run, dataset = train_fold(runner, tables_directory, fold)
    encoded_dataset = encode_dataset(dataset, ("test",))
    graph, test_triples = encoded_dataset.graph, encoded_dataset.splits["test"].positives
    heads = np.unique(test_triples[:, 0])
    head_names = pd.Index(graph.heads)[heads]
    families = dataset.tables["entities"].query("side == 'head'").set_index("name")["family"]
    oral_heads = dataset.tables["given"].query("relation == 'route' and tail == 'ORAL'")["head"]
    head_columns = {
        "family": families[head_names].to_numpy(int),
        "is_oral": head_names.isin(oral_heads),
        "has_seen_actives": has_seen_tail_set(graph, heads, graph.relations.index("active")),
        "lookup": evaluate_lists(FormulationLookup(graph), test_triples).average_precisions,
        "labeler_lookup": evaluate_lists(LabelerLookup(graph), test_triples).average_precisions,
    }
    unanimous_triples = list_unanimous_triples(graph, heads, family_range)
    for subset_name, relations in (GIVEN_SUBSETS | SPARSE_SUBSETS).items():
        is_given = np.isin(graph.relations, relations or graph.relations)[graph.given_facts[:, 1]]
        model = run.load_model(replace(graph, given_facts=graph.given_facts[is_given]))
        rows = evaluate_heads(model, test_triples, unanimous_triples).assign(
            given=subset_name, **head_columns
        )
        # A head without any fact of the subset would be an empty request.
        yield rows[np.isin(heads, graph.given_facts[is_given, 0]) | (subset_name in GIVEN_SUBSETS)]


def format_mean_difference(rows: pd.DataFrame, baseline: str) -> str:
    """Format the mean lead of `precedent` over `baseline`, with a paired 95% bootstrap interval by family."""
    score_differences = rows["precedent"] - rows[baseline]
    family_sums, family_sizes = score_differences.groupby(rows["family"]).agg(["sum", "size"]).to_numpy().T
    bootstrap_indices = np.random.default_rng(0).integers(
        len(family_sums), size=(BOOTSTRAP_SAMPLE_COUNT, len(family_sums))
    )
    lower_bound, upper_bound = np.quantile(
        family_sums[bootstrap_indices].sum(1) / family_sizes[bootstrap_indices].sum(1), [0.025, 0.975]
    )
    return f"{score_differences.mean():.3f} ({lower_bound:.3f} to {upper_bound:.3f})"


def summarize_rows(rows: pd.DataFrame) -> TableRow:
    """Return the cells that follow the first in a row of the tables of average precision."""
    calibration_error = compute_calibration_error(
        np.stack(rows["top_probabilities"].tolist()), np.stack(rows["top_labels"].tolist())
    )
    return [
        f"{len(rows):,}",
        *(f"{rows[column].mean():.3f}" for column in ("precedent", "lookup")),
        format_mean_difference(rows, "lookup"),
        f"{calibration_error:.3f}",
    ]


def print_results(rows: pd.DataFrame) -> None:
    header = ["Formulations", "`precedent`", "Look-up", "Lead", "Calibration error"]
    rows_by_subset = {name: rows[rows["given"] == name] for name in GIVEN_SUBSETS}
    print_table(
        "By given facts",
        ["Given", *header],
        ([name, *summarize_rows(subset_rows)] for name, subset_rows in rows_by_subset.items()),
    )
    print_table(
        "From few facts",
        ["Given", "Calibration error"],
        (
            [name, summarize_rows(subset_rows)[-1]]
            for name, subset_rows in rows.groupby("given", sort=False)
            if name in SPARSE_SUBSETS
        ),
    )
    rows = rows[rows["given"].isin(GIVEN_SUBSETS)]
    form_rows, primary_rows, *_, complete_rows = rows_by_subset.values()
    groups = {
        "Actives seen in training": primary_rows[primary_rows["has_seen_actives"]],
        "New actives": primary_rows[~primary_rows["has_seen_actives"]],
        "Not oral": primary_rows[~primary_rows["is_oral"]],
    }
    print_table(
        "From actives, form and route",
        ["Held out", *header],
        ([name, *summarize_rows(group_rows)] for name, group_rows in groups.items() if len(group_rows)),
    )
    new_rows = primary_rows.assign(without_actives=form_rows["precedent"].to_numpy()).query(
        "~has_seen_actives"
    )
    print_table(
        "New actives",
        ["Gain from the actives' names"],
        [[format_mean_difference(new_rows, "without_actives")]],
    )
    print_table(
        "With everything given",
        ["Look-up with labeler", "Lead"],
        [
            [
                f"{complete_rows['labeler_lookup'].mean():.3f}",
                format_mean_difference(complete_rows, "labeler_lookup"),
            ]
        ],
    )
    totals = rows.groupby("given", sort=False)[["unanimous_count", "unanimous_predicted", "unanimous_listed"]]
    print_table(
        "Unanimous inactives",
        ["Given", "Cases", "Mean probability", "Listed"],
        (
            [name, int(count), f"{probability_sum / count:.3f}", f"{listed_count / count:.3f}"]
            for name, count, probability_sum, listed_count in totals.sum().itertuples()
            if count
        ),
    )


tables_option = click.option(
    "--tables",
    "tables_directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=paths.TABLES_DIRECTORY,
    show_default=True,
    help="The tables of real labels.",
)


@click.command(help=__doc__)
@pass_trial_runner
@tables_option
@click.option(
    "--families",
    "family_range",
    type=(int, int),
    default=UNANIMOUS_FAMILY_RANGE,
    metavar="MIN MAX",
    help="The number of families behind a unanimous inactive.  [default: 3 or more]",
)
def run_benchmark(runner: TrialRunner, tables_directory: Path, family_range: tuple[int, int]) -> None:
    torch.set_num_threads(1)  # results depend on the thread count
    frames = [
        frame
        for fold in range(FOLD_COUNT)
        for frame in evaluate_fold(runner, tables_directory, fold, family_range)
    ]
    print_results(pd.concat(frames, ignore_index=True))


if __name__ == "__main__":
    run_benchmark()
