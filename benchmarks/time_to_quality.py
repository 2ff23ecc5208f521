"""Time ComplEx to 95% of each peer's best validation MRR, in this project and in that peer.

Each library tries three settings at the same dimension, and is credited with its quickest.
The times include building the model, and exclude imports, reading the graph and validation.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click
import torch

from benchmarks.convergence import trainers
from benchmarks.convergence.curve import ConvergenceCurve
from benchmarks.markdown import TableRow, print_table
from benchmarks.trials import TrialRunner, pass_trial_runner
from models.training.validation import build_validator
from pipeline.cli.options import overrides_option
from pipeline.datasets import open_dataset
from pipeline.datasets.encoding import EncodedDataset, encode_dataset
from pipeline.execution.progress import print_message

type SettingsGrid = Sequence[dict[str, Any]]

DIM = 64
TARGET_FRACTION = 0.95
TIMEOUT_SECONDS = {"paper-prfreq": 20, "fb15k-237": 150}
PROJECT_GRID = [{"epochs": epochs, "learning_rate": 0.03} for epochs in (2, 4, 8)]
PEER_GRIDS: dict[str, tuple[Callable[..., None], SettingsGrid]] = {
    "PyKEEN": (
        trainers.train_pykeen,
        [
            {"batch_size": 512, "learning_rate": learning_rate, "n3": n3}
            for learning_rate, n3 in ((0.1, 0.03), (0.3, 0.03), (0.3, 0.01))
        ],
    ),
    "TorchKGE": (
        trainers.train_torchkge,
        [
            {"learning_rate": learning_rate, "negatives": negatives, "weight_decay": weight_decay}
            for learning_rate, negatives, weight_decay in ((0.03, 4, 0.1), (0.01, 4, 0.3), (0.03, 16, 0.1))
        ],
    ),
    "PyTorch-BigGraph": (
        trainers.train_biggraph,
        [
            {"lr": learning_rate, "num_uniform_negs": negatives, "num_batch_negs": 50, "max_norm": max_norm}
            for learning_rate, negatives, max_norm in ((0.1, 1000, None), (0.03, 200, None), (0.1, 200, 1.0))
        ],
    ),
}


def record_curves(
    train: Callable[..., None], grid: SettingsGrid, dataset: EncodedDataset, timeout: float
) -> list[ConvergenceCurve]:
    """Call `train` with each of the settings in `grid`, for at most `timeout` seconds each."""
    compute_mrr, curves = build_validator(dataset.graph, dataset.splits["valid"]).compute_metric, []
    for settings in grid:
        torch.manual_seed(0)
        curves.append(curve := ConvergenceCurve(compute_mrr, timeout))
        train(dataset.graph, curve, **{"dim": DIM} | settings)
        seconds = curve.find_seconds(curve.best_mrr)
        print_message(f"{train.__name__} {settings}: MRR {curve.best_mrr:.3f} in {seconds:.1f} s.")
    return curves


def compare_curves(
    project_curves: Sequence[ConvergenceCurve], peer_curves: Sequence[ConvergenceCurve]
) -> TableRow:
    """Return the peer's best MRR, the peer's and the project's seconds to the target, and their ratio."""
    best_mrr = max(curve.best_mrr for curve in peer_curves)
    peer_seconds, seconds = (
        min(curve.find_seconds(TARGET_FRACTION * best_mrr) for curve in curves)
        for curves in (peer_curves, project_curves)
    )
    speedup = f"{peer_seconds / seconds:.1f}x" if math.isfinite(peer_seconds + seconds) else "not reached"
    return [f"{best_mrr:.3f}", f"{peer_seconds:.1f}", f"{seconds:.1f}", speedup]


@click.command(help=__doc__)
@pass_trial_runner
@click.option(
    "--graph", "graph_names", type=click.Choice(TIMEOUT_SECONDS), multiple=True, help="[default: all]"
)
@click.option("--peer", "peer_names", type=click.Choice(PEER_GRIDS), multiple=True, help="[default: all]")
@overrides_option
def run_benchmark(
    runner: TrialRunner, graph_names: tuple[str, ...], peer_names: tuple[str, ...], overrides: dict[str, Any]
) -> None:
    def compute_rows(graph_name: str) -> Iterator[TableRow]:
        dataset = encode_dataset(open_dataset(runner.import_dataset(graph_name)), ("valid",))
        timeout, grid = TIMEOUT_SECONDS[graph_name], [settings | overrides for settings in PROJECT_GRID]
        project_curves = record_curves(trainers.train_project, grid, dataset, timeout)
        for name in peer_names or PEER_GRIDS:
            yield [name, *compare_curves(project_curves, record_curves(*PEER_GRIDS[name], dataset, timeout))]

    for graph_name in graph_names or TIMEOUT_SECONDS:
        print_table(
            f"{graph_name}, with {torch.get_num_threads()} threads:",
            ["Peer", "Its best MRR", "Its seconds to 95% of that", "This project's", "Speedup"],
            compute_rows(graph_name),
        )


if __name__ == "__main__":
    run_benchmark()
