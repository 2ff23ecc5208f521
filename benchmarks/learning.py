"""Time training and ranking against PyKEEN and TorchKGE, with equal sizes, negatives and candidates."""

import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import click
import numpy as np
import torch

from benchmarks.markdown import TableRow, print_table
from benchmarks.peers import PyKEENAdapter, TorchKGEAdapter, build_pykeen_complex
from benchmarks.plain_gru import encode_with_padded_loop
from benchmarks.timing import PIPELINE_EXECUTABLE, measure_command
from benchmarks.trials import TrialRunner, pass_trial_runner
from models.core.graph import Graph
from models.core.model import Model
from models.evaluation.ranking import RankingEvaluator
from models.registry import load_model_class
from pipeline.datasets import open_dataset
from pipeline.datasets.encoding import EncodedDataset, encode_dataset
from pipeline.stages.train import resolve_model_settings

TRANSE_DIM = 50  # as in the `bordes` recipe
BATCH_SIZE = 512
RANKED_TRIPLE_COUNT = 4096
BATCH_SIZE_SEARCH_TRIPLE_COUNT = 256
RANKING_BATCH_SIZES = {"cpu": (1, 2, 4, 16), "cuda": (64, 256)}


class TimingComparison(NamedTuple):
    description: str
    seconds: float
    peer_seconds: dict[str, float]

    def format_row(self) -> TableRow:
        peer_summary = ", ".join(f"{name} {seconds:.3f}" for name, seconds in self.peer_seconds.items())
        speedup = f"{min(self.peer_seconds.values()) / self.seconds:.1f}x" if peer_summary else ""
        return [self.description, f"{self.seconds:.3f}", peer_summary, speedup]


def time_fastest_call(function: Callable[[], object], round_count: int = 3) -> float:
    return min(timeit.repeat(function, number=1, repeat=round_count))


def time_epoch(model: Model, round_count: int = 3) -> float:
    """Return the seconds of the fastest of `round_count` training epochs of `model`."""
    objective = model.train().build_objective(np.empty((0, 3), np.int64))
    assert objective is not None
    return time_fastest_call(objective.run_epoch, round_count)


def time_pykeen_epoch(peer: PyKEENAdapter, round_count: int, *arguments: Any, **options: Any) -> float:
    """Return the seconds of the fastest of `round_count` epochs after the first, which includes setup."""
    end_times = []

    def should_stop() -> bool:
        end_times.append(time.perf_counter())
        return len(end_times) > round_count

    peer.train_until(should_stop, *arguments, **options)
    return float(np.diff(end_times).min())


def load_dataset(runner: TrialRunner, name: str) -> EncodedDataset:
    return encode_dataset(open_dataset(runner.import_dataset(name)))


def build_model(graph: Graph, device: str, name: str, recipe: str | None = None, **settings: Any) -> Model:
    return load_model_class(name)(graph, resolve_model_settings(name, recipe, settings)).to(device)


def build_pykeen_transe(graph: Graph, device: str) -> PyKEENAdapter:
    return PyKEENAdapter(graph, "TransE", device, embedding_dim=TRANSE_DIM, scoring_fct_norm=2)


def time_transe(runner: TrialRunner, device: str) -> Iterator[TimingComparison]:
    for name in ("fb15k", "paper-prfreq"):
        graph = load_dataset(runner, name).graph
        batch_size = math.ceil(len(graph.facts) / 100)
        torchkge_epoch = TorchKGEAdapter(graph, TRANSE_DIM, device).build_epoch(batch_size, 0.5, 0.01)
        peer_seconds = {
            "PyKEEN": time_pykeen_epoch(build_pykeen_transe(graph, device), 3, batch_size, "sgd", 0.01, 1),
            "TorchKGE": time_fastest_call(torchkge_epoch),
        }
        seconds = time_epoch(build_model(graph, device, "transe", "bordes"))
        yield TimingComparison(f"TransE, one epoch on {name}", seconds, peer_seconds)


def time_complex(runner: TrialRunner, device: str) -> Iterator[TimingComparison]:
    graph = load_dataset(runner, "paper-prfreq").graph
    dim, n3_weight = 256, 0.05
    model = build_model(
        graph,
        device,
        "complex",
        dim=dim,
        n3=n3_weight,
        hints=0,
        dropout=0,
        bfloat16=False,
        batch_size=BATCH_SIZE,
    )
    peer_seconds = time_pykeen_epoch(
        build_pykeen_complex(graph, dim, device), 3, BATCH_SIZE, "adam", 0.01, n3=n3_weight
    )
    yield TimingComparison(
        "ComplEx-N3, one epoch on paper-prfreq", time_epoch(model), {"PyKEEN": peer_seconds}
    )


def time_ntn(runner: TrialRunner, device: str) -> Iterator[TimingComparison]:
    graph = load_dataset(runner, "paper-prfreq").graph
    # PyKEEN copies the relation's tensor for each triple, which limits the batch size.
    dim, slice_count, batch_size = 100, 4, 128
    sizes: dict[str, Any] = {"dim": dim, "rank": dim, "slices": slice_count, "batch_size": batch_size}
    model = build_model(graph, device, "ntn", loss="logistic", affix_length=0, negatives=1, **sizes)
    peer = PyKEENAdapter(graph, "NTN", device, embedding_dim=dim, num_slices=slice_count)
    peer_seconds = time_pykeen_epoch(peer, 1, batch_size, "adam", 0.01, 1)
    yield TimingComparison("NTN, one epoch on paper-prfreq", time_epoch(model, 1), {"PyKEEN": peer_seconds})


def time_gru(runner: TrialRunner, device: str) -> Iterator[TimingComparison]:
    graph = load_dataset(runner, "paper-prfreq").graph
    model, reference_model = (
        build_model(replace(graph, facts=graph.facts[::4]), device, "gru", "zhang") for _ in range(2)
    )
    reference_model.rnn.forward = partial(encode_with_padded_loop, reference_model.rnn)  # type: ignore[union-attr, arg-type]
    yield TimingComparison(
        "Zhang's GRU, one epoch on a quarter of paper-prfreq",
        time_epoch(model, 1),
        {"a padded loop with autograd": time_epoch(reference_model, 1)},
    )


def time_ranking(runner: TrialRunner, device: str) -> Iterator[TimingComparison]:
    """Rank the same sample of FB15k in process with each library, and then time `pipeline evaluate`."""
    encoded_dataset = load_dataset(runner, "fb15k")
    graph, test_triples = encoded_dataset.graph, encoded_dataset.splits["test"].positives
    true_triples = np.concatenate([graph.facts, encoded_dataset.splits["valid"].positives, test_triples])
    sampled_triples = np.random.default_rng(0).permutation(test_triples)[:RANKED_TRIPLE_COUNT]
    model = build_model(graph, device, "transe", "bordes")

    def rank_sample() -> None:
        queries, true_queries = graph.build_queries(sampled_triples), graph.build_queries(true_triples)
        RankingEvaluator(graph, queries, true_queries).rank_by_model(model)

    def time_peer(peer: PyKEENAdapter | TorchKGEAdapter) -> float:
        rank_subset = peer.build_ranker(sampled_triples[:BATCH_SIZE_SEARCH_TRIPLE_COUNT], true_triples)
        batch_size = min(
            RANKING_BATCH_SIZES[device],
            key=lambda trial_batch_size: time_fastest_call(partial(rank_subset, trial_batch_size), 1),
        )
        return time_fastest_call(partial(peer.build_ranker(sampled_triples, true_triples), batch_size), 1)

    yield TimingComparison(
        f"TransE, ranking {len(sampled_triples):,} test triples of fb15k",
        time_fastest_call(rank_sample, 1),
        {
            "PyKEEN": time_peer(build_pykeen_transe(graph, device)),
            "TorchKGE": time_peer(TorchKGEAdapter(graph, TRANSE_DIM, device)),
        },
    )
    run_entry = runner.train_run(
        runner.import_dataset("fb15k"), "transe", "bordes", epochs=1, validate_every=0
    )
    with tempfile.TemporaryDirectory() as directory:
        options = ["--run", str(run_entry.output_directory), "--out", directory, "--device", device]
        seconds = measure_command([PIPELINE_EXECUTABLE, "evaluate", *options]).seconds
    yield TimingComparison(f"The whole `evaluate` command on all {len(test_triples):,}", seconds, {})


def time_contention(runner: TrialRunner, device: str) -> Iterator[TimingComparison]:
    """Time `pipeline train` on all cores, alone and beside a busy process, against one thread."""
    thread_counts = (1, os.process_cpu_count())
    for model, epoch_count in (("transe", 20), ("gru", 6)):
        with tempfile.TemporaryDirectory() as directory:
            options = ["--dataset", str(runner.import_dataset("paper-prfreq")), "--model", model]
            options += ["--out", directory, "--device", device, "--set", f"epochs={epoch_count}"]
            single_thread_command, command = (
                ["env", f"OMP_NUM_THREADS={thread_count}", str(PIPELINE_EXECUTABLE), "train", *options]
                for thread_count in thread_counts
            )
            peer_seconds = {"one thread alone": measure_command(single_thread_command).seconds}
            description = f"`train` of {model} for {epoch_count} epochs on paper-prfreq"
            yield TimingComparison(description, measure_command(command).seconds, peer_seconds)
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
                try:
                    seconds = measure_command(command).seconds
                finally:
                    busy_process.kill()
            yield TimingComparison(f"{description}, beside a busy process", seconds, peer_seconds)


BENCHMARK_FUNCTIONS = {
    "transe": time_transe,
    "complex": time_complex,
    "ntn": time_ntn,
    "gru": time_gru,
    "ranking": time_ranking,
    "contention": time_contention,
}


@click.command(help=__doc__)
@pass_trial_runner
@click.option(
    "--only", "selected_names", type=click.Choice(BENCHMARK_FUNCTIONS), multiple=True, help="[default: all]"
)
@click.option("--device", type=click.Choice(RANKING_BATCH_SIZES), default="cpu", show_default=True)
def run_benchmark(runner: TrialRunner, selected_names: tuple[str, ...], device: str) -> None:
    print_table(
        f"Seconds on {device}, with {torch.get_num_threads()} threads:",
        ["Task", "This project", "Peers", "Speedup over the fastest peer"],
        (
            comparison.format_row()
            for name in selected_names or BENCHMARK_FUNCTIONS
            for comparison in BENCHMARK_FUNCTIONS[name](runner, device)
        ),
    )


if __name__ == "__main__":
    run_benchmark()
