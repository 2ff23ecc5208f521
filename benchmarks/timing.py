"""Measure the wall time, CPU time and peak memory of a subprocess."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click
import psutil

PIPELINE_EXECUTABLE = Path(sys.executable).with_name("pipeline")
SAMPLING_INTERVAL_SECONDS = 0.1

type CommandLine = Sequence[str | Path]

round_count_option = click.option(
    "--rounds", "round_count", type=click.IntRange(min=1), default=3, show_default=True
)


class ResourceUsage(NamedTuple):
    seconds: float
    cpu_seconds: float
    total_megabytes: float  # peak RSS summed over the processes, so a shared page counts once in each


def measure_command(command: CommandLine) -> ResourceUsage:
    """Run `command` with its output discarded, and return its resource usage. Raise if it fails."""
    with tempfile.TemporaryFile() as stderr, ThreadPoolExecutor(1) as executor:
        start_time = time.perf_counter()
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr)
        peak_rss = executor.submit(measure_peak_rss, process)
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        if wait_status:
            stderr.seek(0)
            raise click.ClickException(f"`{' '.join(map(str, command))}` failed:\n{stderr.read().decode()}")
    return ResourceUsage(seconds, usage.ru_utime + usage.ru_stime, peak_rss.result() / 1e6)


def measure_rss(process: psutil.Process) -> int:
    """Return the summed RSS of `process` and its descendants, in bytes."""
    return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))


def measure_peak_rss(process: psutil.Process) -> int:
    """Sample the summed RSS of `process` and its descendants until it exits. Return the peak in bytes."""
    peak_bytes = 0
    while process.is_running():
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(peak_bytes, measure_rss(process))
        time.sleep(SAMPLING_INTERVAL_SECONDS)
    return peak_bytes


def measure_fastest_runs(commands: dict[str, CommandLine], round_count: int) -> dict[str, ResourceUsage]:
    """Run `commands` sequentially `round_count` times, and return the fastest measurement of each."""
    usages_by_round = [
        {name: measure_command(command) for name, command in commands.items()} for _ in range(round_count)
    ]
    return {name: min(usages[name] for usages in usages_by_round) for name in commands}
