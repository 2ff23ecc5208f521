"""Local worker processes. Each is a new interpreter that does not import the caller's `__main__`."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import loky

from pipeline.errors import InputError

PACKAGE_ROOT = Path(__file__).parents[2]
PARENT_POLL_SECONDS = 0.1
# Tasks allocate many rows and few reference cycles, so workers collect garbage rarely.
GC_ALLOCATION_THRESHOLD = 200_000
MALLOC_SETTINGS = {
    "mxfast": 0,
    "hugetlb": 1,
    "top_pad": 2**24,
    "mmap_threshold": 2**25,
    "trim_threshold": 2**27,
}
CHILD_ENVIRONMENT = {
    # Keep the working directory off sys.path while an interpreter starts.
    "PYTHONSAFEPATH": "1",
    # After the parent is killed, the resource tracker removes its semaphores. That needs no warning.
    "PYTHONWARNINGS": "ignore:resource_tracker",
    # By default loky restarts a worker, with a warning, once its memory has grown by 300 MB.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    # Make glibc coalesce freed XML nodes at once, and keep freed memory, in huge pages, for the next label.
    # This saves 5% of the time to parse and transform the real labels. Other C libraries ignore it.
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in MALLOC_SETTINGS.items()),
}


class ImportBlocker(NamedTuple):
    """A finder for `sys.meta_path`. Compiled modules ignore the usual method, None in `sys.modules`."""

    module_names: Sequence[str]

    def find_spec(self, name: str, *_: object) -> None:
        if name in self.module_names:
            raise ModuleNotFoundError(f"This worker may not import {name}.", name=name)


@contextmanager
def start_process_pool(worker_count: int, blocked_modules: Sequence[str] = ()) -> Iterator[Executor]:
    """Yield an executor of `worker_count` processes, which end with the block or with this process.

    In those processes, importing one of `blocked_modules` raises `ImportError`.
    """
    with ExitStack() as stack:

        def spawn_workers() -> Executor:
            # The workers inherit this thread's signal mask, so Ctrl-C interrupts only the parent.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            with _set_child_environment():
                executor = loky.ProcessPoolExecutor(
                    worker_count, initializer=_initialize_worker, initargs=(os.getpid(), blocked_modules)
                )
                stack.callback(executor.shutdown, kill_workers=True)
                executor.submit(int)  # loky spawns its processes at the first task
            return executor

        # KeyboardInterrupt is raised in the main thread only, so it cannot leave a worker half started.
        with ThreadPoolExecutor(1) as thread:
            executor = thread.submit(spawn_workers).result()
        try:
            yield executor
        except loky.process_executor.TerminatedWorkerError:
            raise InputError(
                "A worker process terminated unexpectedly, possibly out of memory "
                f"(--workers={worker_count}). Reduce --workers."
            ) from None


@contextmanager
def _set_child_environment() -> Iterator[None]:
    """Set the environment variables and `sys.path` that child processes copy, and restore them afterwards.

    loky's `env` parameter does not reach the resource trackers. `PACKAGE_ROOT` comes first, so that a user's
    `pipeline.py` or `extract.py` cannot shadow the packages that this process has imported.
    """
    added_names = CHILD_ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({name: CHILD_ENVIRONMENT[name] for name in added_names})
    sys.path.insert(0, str(PACKAGE_ROOT))
    try:
        yield
    finally:
        sys.path.remove(str(PACKAGE_ROOT))
        for name in added_names:
            del os.environ[name]


def _initialize_worker(parent_pid: int, blocked_modules: Sequence[str]) -> None:
    """Configure garbage collection and imports, and kill this worker once `parent_pid` has exited."""

    def kill_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_SECONDS)
        signal.raise_signal(signal.SIGKILL)

    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    sys.meta_path.insert(0, ImportBlocker(blocked_modules))
    # loky's workers would outlive a killed parent.
    threading.Thread(target=kill_when_orphaned, daemon=True).start()
