"""The warm child process in which analyses run, under a time and a memory limit."""

import fcntl
import importlib
import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from dicom_node.analysis.job import Job, Outcome
from dicom_node.config import Limits
from storage.files import is_disk_fault

log = logging.getLogger(__name__)

_WARM_UP_SECONDS = 600
_WATCH_SECONDS = 0.1
_LIST_SECONDS = 1.0


class AnalysisError(Exception):
    """The analysis crashed, raised an error or ran past a limit.

    Its text is fit for the log. `detail` may quote the study, and is for the index alone.
    """

    def __init__(self, summary: str, detail: str = "") -> None:
        super().__init__(summary)
        self.detail = f"{summary}: {detail}" if detail else summary


class OutOfTimeError(AnalysisError):
    """The analysis ran past its time limit. Another attempt would keep the other studies waiting as long again."""


class DiskError(AnalysisError):
    """The disk failed during the analysis, which is no fault of the study."""


class Stopped(Exception):
    """The node is shutting down."""


@dataclass(frozen=True)
class _Failure:
    kind: str
    message: str
    frames: str
    is_disk_fault: bool


class AnalysisProcess:
    """A child process that keeps the models loaded and runs one job at a time. It is replaced after a failure.

    `module` has `warm_up(models_dir)` and `run(job)`. It is imported in the child only.
    """

    def __init__(self, module: str, models_dir: Path | None) -> None:
        self._module, self._models_dir = module, models_dir
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._warm = False
        self._programs: list[psutil.Process] = []
        self._listed_at = 0.0
        self._start()

    def run(self, job: Job, limits: Limits) -> Outcome:
        """Runs the job in the child. Raises `AnalysisError`, or `Stopped` once `close` has been called."""
        with self._lock:
            if self._stopping.is_set():
                raise Stopped
            self._models_dir = job.models_dir
            if not self._process.is_alive():
                self._restart()
            try:
                if not self._warm:
                    self._reply(_WARM_UP_SECONDS, limits.analysis_memory_mb)
                    self._warm = True
                with suppress(OSError):  # the child has just died, which waiting for its reply will show
                    self._pipe.send(job)
                return self._reply(limits.analysis_seconds, limits.analysis_memory_mb)
            except AnalysisError as error:
                if not (self._warm and isinstance(error, DiskError)):
                    self._restart()
                raise

    def close(self) -> None:
        self._stopping.set()
        with self._lock:
            self._process.kill()
            self._process.join()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._module, self._models_dir), name="analysis")
        self._process.start()
        theirs.close()

    def _restart(self) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self._pipe.close()
        self._warm = False
        self._start()

    def _reply(self, seconds: int, memory_mb: int) -> Any:
        deadline = time.monotonic() + seconds
        while not self._pipe.poll(_WATCH_SECONDS):
            if self._stopping.is_set():
                raise Stopped
            if time.monotonic() > deadline:
                raise OutOfTimeError(f"the analysis took more than {seconds} s (limits.analysis_seconds)")
            if self._resident_mb() > memory_mb:
                raise AnalysisError(f"the analysis needed more than {memory_mb} MB (limits.analysis_memory_mb)")
        try:
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(timeout=5)
            raise AnalysisError(f"the analysis crashed ({_ending(self._process.exitcode)})") from None
        if isinstance(reply, _Failure):
            if reply.is_disk_fault:
                raise DiskError(f"the analysis raised {reply.kind}", reply.message)
            log.error("%s in the analysis, at\n%s", reply.kind, reply.frames)
            raise AnalysisError(f"the analysis raised {reply.kind}", reply.message)
        return reply

    def _resident_mb(self) -> float:
        """With the programs that it has started. Listing those is slow, so it is done less often."""
        resident = 0
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            if time.monotonic() - self._listed_at > _LIST_SECONDS:
                self._programs, self._listed_at = process.children(recursive=True), time.monotonic()
            for each in (process, *self._programs):
                with suppress(psutil.NoSuchProcess):
                    resident += each.memory_info().rss
        return resident / 2**20


def _ending(exit_code: int | None) -> str:
    return str(signal.strsignal(-exit_code)) if exit_code and exit_code < 0 else f"exit code {exit_code}"


def _serve(pipe: Connection, module: str, models_dir: Path | None) -> None:
    _die_with_parent()
    # A signal to the whole group is the parent's to act on; and libraries quote header values when they warn.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    logging.disable()
    with suppress(EOFError, OSError):
        pipe.send(_guarded(lambda: importlib.import_module(module).warm_up(models_dir)))
        while True:
            job = pipe.recv()
            pipe.send(_guarded(importlib.import_module(module).run, job))


def _guarded(function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except Exception as error:  # noqa: BLE001 - the process boundary: whatever it is, the parent must hear of it
        message = " ".join(str(error).replace("\0", " ").split())[:500]
        frames = "".join(traceback.format_tb(error.__traceback__))
        return _Failure(type(error).__name__, message, frames, is_disk_fault(error))


def _die_with_parent() -> None:
    """The kernel ends us with SIGIO when the parent's end of a pipe closes, even while a decoder holds the GIL."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
