"""Settings for a process that does nothing but analyse."""

import ctypes
import gc
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
from threadpoolctl import threadpool_limits

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
MAPPED_BYTES = 2**26
"""Larger arrays are few, and would leave large holes in the heap, so each is still mapped by itself."""
KEPT_BYTES = 1.8e9
"""More than a usual study needs."""
SWITCH_SECONDS = 0.0002

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def loading_libraries() -> Iterator[None]:
    """For a command's imports. They leave no garbage, and looking for it takes a quarter of their time."""
    gc.disable()
    try:
        yield
        tune_process()
    finally:
        gc.enable()


def tune_process() -> None:
    """To be called once the libraries are loaded."""
    # Freed memory is kept. Otherwise the kernel maps and zeroes each array afresh, which takes a fifth of an analysis.
    if _glibc:
        for option, value in ((M_MMAP_THRESHOLD, MAPPED_BYTES), (M_TRIM_THRESHOLD, -1), (M_ARENA_MAX, 1)):
            _glibc.mallopt(option, value)
    threadpool_limits(1, "blas")  # NumPy's matrices are small here, and its idle threads would spin on the other core
    sys.setswitchinterval(SWITCH_SECONDS)  # a thread waits this long for the GIL after each array operation
    gc.freeze()  # a full collection would otherwise visit every object of every library


def release_memory() -> None:
    """Gives back what an unusually large study has freed. The memory of a usual one serves the next."""
    if _glibc and psutil.Process().memory_info().rss > KEPT_BYTES:
        _glibc.malloc_trim(0)


def releasing_memory(progress: Callable[[str], None]) -> Callable[[str], None]:
    """Reports as `progress` does, and releases memory between the stages."""

    def report(stage: str) -> None:
        release_memory()
        progress(stage)

    return report
