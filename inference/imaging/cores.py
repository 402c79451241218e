"""Shares the processor's cores among tasks that do not depend on each other."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from operator import call
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")

THREADS = min(os.cpu_count() or 1, 4)
"""More would wait for the GIL, and each holds a volume's worth of memory."""


def side_by_side(task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`task` for each item, in threads, with the results in order. The array libraries free the GIL while they work."""
    import torch  # slow to load, and reading headers does without it

    items, cores = list(items), torch.get_num_threads()
    # A single task that was left over would run alone at the end, with the other cores idle.
    workers = len(items) if 1 < THREADS == len(items) - 1 else min(THREADS, len(items))
    if workers < 2:
        return [task(item) for item in items]
    try:
        share = max(cores // workers, 1)
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(share,)) as pool:
            return list(pool.map(task, items))
    finally:
        torch.set_num_threads(cores)  # a thread that starts later takes the last number that any has set


def both(first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """The results of two different tasks, which run side by side."""
    tasks: list[Callable[[], Any]] = [first, second]
    one, other = side_by_side(call, tasks)
    return one, other
