"""Cross-validate `predict --complete` and the probabilities of excipients. Resumes from the cache."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import torch

from benchmarks.baselines import FormulationLookup
from benchmarks.formulations import GIVEN_SUBSETS, format_mean_difference, tables_option, train_fold
from benchmarks.markdown import TableRow, print_table
from benchmarks.trials import TrialRunner, pass_trial_runner
from extract.substances.excipients import identify_excipient
from models.core.graph import Graph
from models.core.ranked_answers import rank_answers
from models.evaluation.list_metrics import compute_calibration_error
from pipeline.datasets import Dataset
from pipeline.datasets.encoding import encode_dataset
from pipeline.datasets.formulations import FOLD_COUNT
from pipeline.query.predict.formulation_answers import build_complete_lists, group_by_excipient
from pipeline.query.predict.prediction import DEFAULT_TOP_COUNT, MIN_RANKED_COUNT
from pipeline.query.predict.predictors import load_predictor
from pipeline.runs.store import Run

SUBSET_NAMES = ("Actives, form, route", "Everything")


def compute_overlap(first_tails: set[int], second_tails: set[int]) -> float:
    return len(first_tails & second_tails) / len(first_tails | second_tails)


def find_most_frequent_list(lookup: FormulationLookup, head: int) -> set[int]:
    """Return the most frequent list among the training heads with the actives and form of `head`.

    Without such a head, use those with its form, and then all.
    """
    is_match = next(mask for mask in lookup.list_matches(head) if mask.any())
    tail_lists = (tuple(np.flatnonzero(row).tolist()) for row in lookup.inactives[is_match])
    return set(Counter(tail_lists).most_common(1)[0][0])


def evaluate_graph(run: Run, graph: Graph, true_lists: dict[int, set[int]]) -> Iterator[dict[str, object]]:
    """Yield the measurements for each head of `true_lists`, from the given facts of `graph`."""
    pairs = np.array([(head, graph.target_relation_id) for head in true_lists])
    predictor = load_predictor(run, graph, "cpu")
    answers = rank_answers(predictor, pairs, MIN_RANKED_COUNT)
    lists, list_columns = build_complete_lists(run, predictor, answers, 1)
    grades, grade_columns = group_by_excipient(graph, answers, DEFAULT_TOP_COUNT)
    for head, true_tails in true_lists.items():
        list_rows = np.flatnonzero(lists.triples[:, 0] == head)
        probabilities = {
            identify_excipient(graph.tails[grades.triples[row, 2]]): grade_columns[row][
                "excipient_probability"
            ]
            for row in np.flatnonzero(grades.triples[:, 0] == head)
        }
        true_excipients = {identify_excipient(graph.tails[tail]) for tail in true_tails}
        yield {
            "precedent": compute_overlap(set(lists.triples[list_rows, 2].tolist()), true_tails),
            "expected_overlap": list_columns[list_rows[0]]["expected_overlap"],
            "probabilities": list(probabilities.values()),
            "labels": [excipient in true_excipients for excipient in probabilities],
        }


def evaluate_fold(run: Run, dataset: Dataset) -> Iterator[pd.DataFrame]:
    """Yield for each of `SUBSET_NAMES` one row for each test formulation of `dataset`."""
    encoded_dataset = encode_dataset(dataset, ("test",))
    graph, triples = encoded_dataset.graph, sorted(encoded_dataset.splits["test"].positives.tolist())
    true_lists = {head: {row[2] for row in rows} for head, rows in groupby(triples, lambda row: row[0])}
    lookup, families = (
        FormulationLookup(graph),
        dataset.tables["entities"].query("side == 'head'").set_index("name")["family"],
    )
    head_columns: dict[str, Any] = {
        "family": families[[graph.heads[head] for head in true_lists]].to_numpy(int),
        "commonest": [
            compute_overlap(find_most_frequent_list(lookup, head), tails)
            for head, tails in true_lists.items()
        ],
    }
    for name in SUBSET_NAMES:
        is_given = np.isin(graph.relations, GIVEN_SUBSETS[name] or graph.relations)[graph.given_facts[:, 1]]
        rows = evaluate_graph(run, replace(graph, given_facts=graph.given_facts[is_given]), true_lists)
        yield pd.DataFrame(rows).assign(given=name, **head_columns)


def summarize_rows(rows: pd.DataFrame) -> TableRow:
    probabilities, labels = (np.concatenate(rows[column].tolist()) for column in ("probabilities", "labels"))
    return [
        *(f"{rows[column].mean():.3f}" for column in ("precedent", "expected_overlap", "commonest")),
        format_mean_difference(rows, "commonest"),
        f"{compute_calibration_error(probabilities, labels):.3f}",
    ]


def print_results(rows: pd.DataFrame) -> None:
    print_table(
        "Overlap of the first list with the true one, and calibration error of the top excipients",
        ["Given", "`--complete`", "Expected", "Commonest list", "Lead", "Calibration error"],
        ([name, *summarize_rows(rows[rows["given"] == name])] for name in SUBSET_NAMES),
    )


@click.command(help=__doc__)
@pass_trial_runner
@tables_option
def run_benchmark(runner: TrialRunner, tables_directory: Path) -> None:
    torch.set_num_threads(1)  # results depend on the thread count
    folds = (train_fold(runner, tables_directory, fold) for fold in range(FOLD_COUNT))
    print_results(pd.concat([frame for fold in folds for frame in evaluate_fold(*fold)], ignore_index=True))


if __name__ == "__main__":
    run_benchmark()
