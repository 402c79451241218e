"""Settings for a process that does nothing but analyse."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
LARGE_STUDY_VOXELS = 2e8
"""About 750 images of 512 × 512."""
MAPPED_BYTES, THRIFTY_MAPPED_BYTES = 2**27, 2**22
"""From this size an array is mapped by itself and given back when it is freed: as a rule, and in a large study."""
SWITCH_SECONDS = 0.0002
HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage")

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For work that leaves little garbage. The search takes a quarter of the imports and a twentieth of a study."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def loading_libraries() -> Iterator[None]:
    """For a command's imports."""
    with without_garbage_collection():
        yield
        tune_process()


def tune_process() -> None:
    """To be called once the libraries are loaded, and before the first tensor is made."""
    if HUGE_PAGES.exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then asks for them, as NumPy does
    # Freed memory is kept. Otherwise the kernel maps and zeroes each array afresh, which takes a fifth of an analysis.
    if _glibc:
        for option, value in ((M_MMAP_THRESHOLD, MAPPED_BYTES), (M_TRIM_THRESHOLD, -1), (M_ARENA_MAX, 1)):
            _glibc.mallopt(option, value)
    threadpool_limits(1, "blas")  # NumPy's matrices are small here, and its idle threads would spin on the other core
    sys.setswitchinterval(SWITCH_SECONDS)  # a thread waits this long for the GIL after each array operation
    gc.freeze()  # a full collection would otherwise visit every object of every library


def tune_for(voxels: int) -> None:
    """For a large study, gives back the memory that was kept and keeps no more, which is slower and needs less."""
    if _glibc:
        _glibc.mallopt(M_MMAP_THRESHOLD, THRIFTY_MAPPED_BYTES if voxels > LARGE_STUDY_VOXELS else MAPPED_BYTES)
        if voxels > LARGE_STUDY_VOXELS:
            _glibc.malloc_trim(0)
