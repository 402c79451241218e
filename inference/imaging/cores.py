"""Shares the processor's cores among tasks that do not depend on each other."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_AT_ONCE = 4  # each task holds a volume's worth of memory


def side_by_side(task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`task` for each item, in threads, with the results in order. The array libraries free the GIL while they work.

    It uses as many cores as torch does, which `OMP_NUM_THREADS` limits.
    """
    items, cores = list(items), torch.get_num_threads()
    workers = min(cores, len(items), MOST_AT_ONCE)
    if workers < 2:
        return [task(item) for item in items]
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores // workers,)) as pool:
            return list(pool.map(task, items))
    finally:
        torch.set_num_threads(cores)  # threads that start later take the last number that was set
