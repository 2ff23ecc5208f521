"""Process rows in blocks, which bounds the size of the intermediate arrays."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from models.core.arrays import IdArray

HEAD_BLOCK_SIZE = 128
MAX_THREAD_COUNT = 8  # each thread holds the arrays of one block


def map_blocks[Result](
    function: Callable[[IdArray], Result], rows: IdArray, thread_count: int
) -> list[Result]:
    """Apply `function` to consecutive blocks of `rows`. The results do not depend on `thread_count`."""
    blocks = [rows[start : start + HEAD_BLOCK_SIZE] for start in range(0, len(rows), HEAD_BLOCK_SIZE)]
    if min(thread_count, len(blocks)) <= 1:
        return list(map(function, blocks))
    # NumPy and SciPy release the global interpreter lock in their loops.
    with ThreadPoolExecutor(min(thread_count, MAX_THREAD_COUNT)) as executor:
        return list(executor.map(function, blocks))
