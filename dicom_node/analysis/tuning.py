"""Settings for a process that does nothing but analyse."""

import ctypes
import gc
import platform
import sys

import psutil
from threadpoolctl import threadpool_limits

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
SWITCH_SECONDS = 0.0002
KEPT_BYTES = 2e9

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_process() -> None:
    """To be called once the libraries are loaded."""
    # Otherwise each large array is mapped and zeroed afresh by the kernel, which takes a fifth of an analysis.
    if _glibc:
        for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1), (M_ARENA_MAX, 1)):
            _glibc.mallopt(option, value)
    threadpool_limits(1, "blas")  # NumPy's matrices are small here, and its idle threads would spin on the other core
    sys.setswitchinterval(SWITCH_SECONDS)  # a thread waits this long for the GIL after each array operation
    gc.freeze()  # a full collection would otherwise visit every object of every library


def release_memory() -> None:
    """Gives back what an unusually large study has left behind. The memory of a usual one serves the next."""
    if _glibc and psutil.Process().memory_info().rss > KEPT_BYTES:
        _glibc.malloc_trim(0)
