"""Progress bars and messages, all on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from typing import Protocol

LOG_INTERVAL_SECONDS = 10


class Advance(Protocol):
    """A callback that adds `steps` to the progress and displays `note` beside it."""

    def __call__(self, steps: float = 1, note: str = "") -> None: ...


def print_message(text: str) -> None:
    """Print `text` with "?" for each control character, which file names and labels may contain."""
    print("".join(c if c.isprintable() or c == "\n" else "?" for c in text), file=sys.stderr, flush=True)


def track_progress(title: str, total: float) -> AbstractContextManager[Advance]:
    """Report progress towards `total`: as a bar on a terminal, otherwise as periodic log lines."""
    return (_show_progress_bar if sys.stderr.isatty() else _log_progress)(title, total)


@contextmanager
def _show_progress_bar(title: str, total: float) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    title_column = TextColumn("{task.description}", markup=False)
    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = (title_column, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), note_column)
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress_bar:
        task_id = progress_bar.add_task(title, total=total, note="")
        yield lambda steps=1, note="": progress_bar.update(task_id, advance=steps, note=note)


@contextmanager
def _log_progress(title: str, total: float) -> Iterator[Advance]:
    completed_steps, start_time = 0.0, time.monotonic()
    last_log_time = start_time

    def advance(steps: float = 1, note: str = "") -> None:
        nonlocal completed_steps, last_log_time
        completed_steps += steps
        if time.monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            fraction = completed_steps / max(total, 1)
            parts = [f"{title}: {fraction:.0%}", note]
            if 0 < fraction < 1:
                remaining_seconds = round((last_log_time - start_time) * (1 / fraction - 1))
                parts.insert(1, f"{timedelta(seconds=remaining_seconds)} left")
            print_message(", ".join(filter(None, parts)))

    yield advance
