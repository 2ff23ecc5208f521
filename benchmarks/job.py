"""Time each stage of the default `dvc repro` in a new working directory, on each of LABELS.

LABELS is a directory of labels, or `sample` for the invented sample. A stage's time runs from DVC's
announcement of it to that of the next stage, and its memory includes DVC's own.
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

import click
import psutil

from benchmarks.markdown import TableRow, print_table
from benchmarks.timing import PIPELINE_EXECUTABLE, SAMPLING_INTERVAL_SECONDS, measure_rss
from pipeline.execution.progress import print_message

STAGE_PATTERN = re.compile(r"Running stage '(.+)':")
FIRST_STAGE = "fingerprint"  # its time includes DVC's start-up


class StageUsage(NamedTuple):
    seconds: float
    megabytes: float


def measure_stages(command: list[str]) -> dict[str, StageUsage]:
    """Run `command`, which prints what `dvc repro` prints, and return the usage of each stage."""
    start_times, stage_name = {FIRST_STAGE: time.perf_counter()}, FIRST_STAGE
    peak_bytes: dict[str, int] = {}
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)

    def read_stage_names() -> None:
        nonlocal stage_name
        for line in process.stdout:
            if match := STAGE_PATTERN.match(line):
                start_times.setdefault(stage_name := match[1], time.perf_counter())
                print_message(line.rstrip())

    (reader := Thread(target=read_stage_names)).start()
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak_bytes[stage_name] = max(peak_bytes.get(stage_name, 0), measure_rss(process))
        time.sleep(SAMPLING_INTERVAL_SECONDS)
    reader.join()
    process.stdout.close()
    if process.returncode:
        raise click.ClickException(f"The stage {stage_name} failed.")
    intervals = pairwise([*start_times.values(), time.perf_counter()])
    return {
        name: StageUsage(end_time - start_time, peak_bytes.get(name, 0) / 1e6)
        for name, (start_time, end_time) in zip(start_times, intervals, strict=True)
    }


def summarize_stages(usages: dict[str, StageUsage]) -> Iterator[TableRow]:
    """Yield a row for each stage, with the test MRR of a training, and then one for the whole job."""
    for name, usage in usages.items():
        metrics_path = Path("data/metrics", name.removeprefix("train@"), "metrics.json")
        metrics = json.loads(metrics_path.read_text()) if metrics_path.exists() else {}
        mrr = f"{metrics['filtered']['mrr']:.3f}" if "filtered" in metrics else ""
        yield [f"`{name}`", f"{usage.seconds:.1f}", f"{usage.megabytes:,.0f}", mrr]
    seconds, megabytes = zip(*usages.values(), strict=True)
    title = f"The job: {sum(seconds) / usages['extract'].seconds:.1f} times `extract`"
    yield [title, f"{sum(seconds):.1f}", f"{max(megabytes):,.0f}", ""]


@click.command(help=__doc__)
@click.argument("labels", nargs=-1, required=True)
@click.option(
    "--reference",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The reference files for `link`.",
)
def run_benchmark(labels: tuple[str, ...], reference: Path | None) -> None:
    for name in labels:
        labels_path = Path(name).resolve()
        with TemporaryDirectory() as directory, chdir(directory):
            subprocess.run([PIPELINE_EXECUTABLE, "init", "."], check=True)
            if name != "sample":
                subprocess.run([PIPELINE_EXECUTABLE, "use-labels", labels_path], check=True)
            if reference:
                Path("data").mkdir(exist_ok=True)
                Path("data/reference").symlink_to(reference)
            usages = measure_stages([sys.executable, "-m", "dvc", "repro"])
            print_table(f"{name}:", ["Stage", "Seconds", "Memory, MB", "Test MRR"], summarize_stages(usages))


if __name__ == "__main__":
    run_benchmark()
