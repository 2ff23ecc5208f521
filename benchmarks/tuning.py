"""Compare `tune` with PyKEEN's `hpo_pipeline`: ComplEx-N3 on PRFreq, with one thread and one time limit each.

Both searches start from tuned settings, sample with TPE, prune at the median, and vary the dimension,
the learning rate and the N3 weight. PyKEEN is credited with each validation when it ends, and `tune` only
when the whole trial ends.
"""

import time
from functools import partial
from operator import call
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import torch

from benchmarks.markdown import TableRow, print_table
from benchmarks.pykeen_search import SearchCurve, search_with_pykeen
from benchmarks.trials import TrialRunner, pass_trial_runner
from pipeline.cli.options import overrides_option
from pipeline.execution.parallel import start_workers
from pipeline.stages.tune import tune_model


def search_with_tune(dataset: Path, timeout: float, settings: dict[str, Any]) -> SearchCurve:
    """Run `tune` with the default search space. A trial that ends after `timeout` seconds does not count."""
    torch.set_num_threads(1)
    start_time = time.time()
    with TemporaryDirectory() as directory:
        result = tune_model(
            dataset, "complex", Path(directory) / "run", timeout=timeout, settings=settings, device="cpu"
        )
    curve = [(record.end_time - start_time, record.value or 0) for record in result.records]
    return [(seconds, mrr) for seconds, mrr in curve if seconds <= timeout]


def summarize_curve(curve: SearchCurve, target_mrr: float) -> TableRow:
    """Return the best MRR of `curve`, and the seconds until it first reached that and `target_mrr`."""
    best_mrr = max((mrr for _, mrr in curve), default=0)
    times = (
        next((f"{seconds:.1f}" for seconds, mrr in curve if mrr >= level), "never")
        for level in (best_mrr, target_mrr)
    )
    return [f"{best_mrr:.3f}", *times]


@click.command(help=__doc__)
@pass_trial_runner
@click.option("--graph", default="paper-prfreq", show_default=True, help="A bipartite graph.")
@click.option("--timeout", default=300.0, show_default=True, help="Seconds for each search.")
@click.option("--workers", default=2, show_default=True, help="2 runs both searches at once, and 1 in turn.")
@overrides_option
def run_benchmark(
    runner: TrialRunner, graph: str, timeout: float, workers: int, overrides: dict[str, Any]
) -> None:
    dataset = runner.import_dataset(graph, bipartite=True).resolve()
    searches = {
        "PyKEEN's `hpo_pipeline`": partial(search_with_pykeen, dataset, timeout),
        "`tune`": partial(search_with_tune, dataset, timeout, overrides),
    }
    with start_workers(workers) as pool:
        curves = pool.map(call, list(searches.values()), "Searching")
    target_mrr = max((mrr for _, mrr in curves[0]), default=0)
    print_table(
        f"{graph}, {timeout:g} s",
        ["Search", "Best validation MRR", "Seconds to its best", "Seconds to PyKEEN's best"],
        ([name, *summarize_curve(curve, target_mrr)] for name, curve in zip(searches, curves, strict=True)),
    )


if __name__ == "__main__":
    run_benchmark()
