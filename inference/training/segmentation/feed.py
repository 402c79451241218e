"""Draws each step's patches, ahead of time in other processes where a GPU would otherwise wait for them."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from inference.training.sampling.patches import Patch

SETTLING_SHARE = 0.12
"""The last steps use large patches and fixed normalisation statistics, as inference does."""
MOST_WORKERS = 12
SHARED_MEMORY = Path("/dev/shm")
SHARED_BYTES_PER_WORKER = 150_000_000

Batches = Callable[[np.random.Generator, bool], list[Patch]]
"""Draws one step's patches. The flag is true in the last steps, which take larger ones."""
Drawn = tuple[list[Patch], np.random.Generator]
"""A step's patches, and its generator as they left it."""


class Feed(Dataset[Drawn]):
    """The patches of a run. They depend on the seed and the step alone, and not on the process that draws them."""

    def __init__(self, batches: Batches, seed: int, steps: int, workers: int) -> None:
        self._batches, self._seed, self._steps, self._workers = batches, seed, steps, workers
        self._ahead: Iterator[Drawn] | None = None

    def __getitem__(self, step: int) -> Drawn:
        rng = np.random.default_rng([self._seed, step])
        return self._batches(rng, self.settles(step)), rng

    def settles(self, step: int) -> bool:
        """Whether the step is one of the last."""
        return step > self._steps * (1 - SETTLING_SHARE)

    def next(self, step: int) -> Drawn:
        """The patches of `step`, which may be any in the first call, and must then count up."""
        if not self._workers:
            return self[step]
        if self._ahead is None:
            loader = DataLoader(
                self,
                batch_size=None,
                sampler=range(step, self._steps + 1),
                num_workers=self._workers,
                multiprocessing_context="fork",  # so that all share one copy of the cohort
            )
            self._ahead = iter(loader)
        return next(self._ahead)


def usual_workers(device: torch.device) -> int:
    """The spare cores beside a GPU on Linux, as far as shared memory allows. A container may have little of it."""
    if device.type == "cpu" or not SHARED_MEMORY.is_dir():
        return 0
    room = shutil.disk_usage(SHARED_MEMORY).free // SHARED_BYTES_PER_WORKER
    return min(len(os.sched_getaffinity(0)) - 1, room, MOST_WORKERS)
