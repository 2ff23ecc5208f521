"""Map a function over batches with dask, on local processes or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import batched

import loky

from pipeline.errors import InputError
from pipeline.execution.processes import start_process_pool
from pipeline.execution.progress import track_progress

WORKER_BATCH_COUNT = 6  # the batches that `map_lazily` holds in memory at a time, per worker


@dataclass(frozen=True)
class WorkerPool:
    """A pool that runs `count` batches at a time."""

    count: int
    get_executor: Callable[[], Executor]
    is_cluster: bool = False

    def map[Batch, Result](
        self,
        function: Callable[[Batch], Result],
        batches: Sequence[Batch],
        title: str,
        weights: Sequence[float] | None = None,
    ) -> list[Result]:
        """Return `function(batch)` for each of `batches`, in order. `weights` advance the progress bar.

        `function`, `batches` and the results are pickled. On a cluster a batch may run twice, and on another
        machine: it must use absolute paths and overwrite its output files.
        """
        weights = weights or [1] * len(batches)
        with track_progress(title, sum(weights)) as advance:
            return self._run_batches(function, batches, len(batches), lambda index: advance(weights[index]))

    def map_lazily[Batch, Result](
        self, function: Callable[[Batch], Result], batches: Iterable[Batch], title: str, batch_count: int
    ) -> Iterator[Result]:
        """Yield the results of `map` for `batch_count` `batches`, with only a few of them in memory."""
        with track_progress(title, batch_count) as advance:
            for chunk in batched(batches, WORKER_BATCH_COUNT * max(self.count, 2), strict=False):
                yield from self._run_batches(function, chunk, batch_count, lambda _: advance())

    def _run_batches[Batch, Result](
        self,
        function: Callable[[Batch], Result],
        batches: Sequence[Batch],
        total_batch_count: int,
        on_completed: Callable[[int], None],
    ) -> list[Result]:
        if self.is_cluster or min(self.count, total_batch_count) > 1:
            return self._compute_tasks([partial(function, batch) for batch in batches], on_completed)
        results = []
        for index, batch in enumerate(batches):
            results.append(function(batch))
            on_completed(index)
        return results

    def _compute_tasks[Result](
        self, tasks: Sequence[Callable[[], Result]], on_completed: Callable[[int], None]
    ) -> list[Result]:
        """Run `tasks` as a dask graph, and call `on_completed` with the index of each one that finishes."""
        executor = self.get_executor()  # first, so that the workers start while dask is imported
        from dask import compute, config, delayed  # type: ignore[attr-defined]
        from dask.callbacks import Callback

        # dask starts independent tasks in descending order of their keys.
        indices = {f"batch-{len(tasks) - index:09}": index for index in range(len(tasks))}
        graph = [delayed(tasks[index])(dask_key_name=key) for key, index in indices.items()]
        progress_callback = Callback(posttask=lambda key, *_: on_completed(indices[key]))
        try:
            # num_workers queues every task on a cluster, so that a worker that joins later gets some.
            with progress_callback, config.set(num_workers=max(len(tasks), 1)):
                return list(compute(*graph, scheduler=executor))
        except FileNotFoundError as error:
            if not self.is_cluster:
                raise
            raise InputError(
                f"A worker cannot find {error.filename}. Every worker needs the labels and --out at the "
                "same paths as this command."
            ) from error


@contextmanager
def start_workers(
    workers: int | None = None, scheduler: str | None = None, blocked_modules: Sequence[str] = ()
) -> Iterator[WorkerPool]:
    """Yield the workers of the dask `scheduler` at an address, or `workers` local ones (default: all cores).

    Local processes start at the first `map` of more than one batch. With `workers=1` none is started.
    They cannot import `blocked_modules`.
    """
    if scheduler is not None:
        if workers is not None:
            raise InputError("--workers sets local processes only. Pass --workers or --scheduler, not both.")
        from pipeline.execution.cluster import ClusterExecutor, connect_to_scheduler  # a slow import

        with connect_to_scheduler(scheduler) as client:
            thread_count = sum(client.nthreads().values())
            yield WorkerPool(thread_count, partial(ClusterExecutor, client), is_cluster=True)
        return
    worker_count = loky.cpu_count() if workers is None else workers
    if worker_count < 1:
        raise InputError(f"--workers is {worker_count}. It must be at least 1.")
    with ExitStack() as stack:
        process_pool = start_process_pool(worker_count, blocked_modules)
        yield WorkerPool(worker_count, cache(lambda: stack.enter_context(process_pool)))
