"""Starts the parts of a node, keeps them going, and stops them on SIGTERM."""

import gc
import logging
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from pathlib import Path

from filelock import Timeout
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.config import Config, LiveConfig
from dicom_node.network.dimse.listener import listening
from dicom_node.service import housekeeping, logs
from dicom_node.service.analysis_process import AnalysisProcess
from dicom_node.service.intake import Intake
from dicom_node.service.operations import open_index
from storage import files
from storage.files import FileStore
from storage.index import Index, StorageError

log = logging.getLogger(__name__)

_DISPATCH_SECONDS = 0.1
_HOUSEKEEPING_SECONDS = 60
_PAUSE_AFTER_ERROR_SECONDS = 5
_SHUTDOWN_SECONDS = 15


ConsoleServer = Callable[[LiveConfig, Index], AbstractContextManager[None]]
"""Serves the console while its context is open. The caller supplies it, because the console imports the service."""


def run(
    config_path: Path, console: ConsoleServer, *, listen: bool, work: bool, analysis: str = "dicom_node.analysis.runner"
) -> None:
    """Runs a node until SIGTERM or SIGINT. `analysis` names the module that the child process runs."""
    os.umask(0o077)
    logs.configure()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    live = LiveConfig(config_path)
    config = live.current()
    with ExitStack() as stack:
        if not config.node.database_url:
            _take_folder(stack, config, listen=listen, work=work)
        index = stack.enter_context(closing(open_index(config)))
        if listen:
            _start_listener(stack, live, index, console)
        chores = _start_worker(stack, live, index, analysis, stop) if work else []
        gc.freeze()  # pynetdicom collects often; what start-up made need not be walked each time
        while not stop.wait(1):
            live.current()  # reports a faulty edit now, not at the next association
        log.info("Stopping")
        _end_at_the_latest(_SHUTDOWN_SECONDS)
    for chore in chores:
        chore.result()
    log.info("Stopped")


def _take_folder(stack: ExitStack, config: Config, *, listen: bool, work: bool) -> None:
    """On SQLite there is one listener and one worker, so whatever is half made was left by a dead one."""
    store = FileStore(config.node.data_dir)
    for wanted, role, scratch in ((listen, "listener", store.incoming), (work, "worker", store.working)):
        if wanted:
            try:
                stack.enter_context(store.lock(role))
            except Timeout:
                raise StorageError(
                    f"Another node's {role} is using {store.root}; stop it, or set node.database_url for a cluster"
                ) from None
            files.sweep(scratch)


def _start_listener(stack: ExitStack, live: LiveConfig, index: Index, console: ConsoleServer) -> None:
    stack.enter_context(listening(live, partial(Intake, live, index)))
    if live.current().console:
        stack.enter_context(console(live, index))


def _start_worker(
    stack: ExitStack, live: LiveConfig, index: Index, analysis: str, stop: threading.Event
) -> list[Future[None]]:
    analysis_process = stack.enter_context(closing(AnalysisProcess(analysis, live.current().node.models_dir)))
    from dicom_node.service.workflow import working

    worker = stack.enter_context(working(live, index, analysis_process))

    def keep_house() -> None:
        worker.reconcile()
        housekeeping.purge(live.current(), index)
        housekeeping.sweep_abandoned(index)

    def repeat(task: Callable[[], None], wait: Callable[[], object]) -> None:
        """An outage of the database or the folder is sat out. Any other error ends the node, visibly."""
        try:
            while not stop.is_set():
                try:
                    task()
                except (SQLAlchemyError, OSError):
                    log.exception("The index or the data folder cannot be used; trying again")
                    stop.wait(_PAUSE_AFTER_ERROR_SECONDS)
                wait()
        finally:
            stop.set()

    def until_more_is_due() -> None:
        worker.results_ready.wait(_DISPATCH_SECONDS)
        worker.results_ready.clear()

    def until_next_beat() -> None:
        stop.wait(live.current().limits.worker_silence_seconds / 6)

    housekeeping.adopt_unknown_folders(index)
    pool = stack.enter_context(ThreadPoolExecutor(3, thread_name_prefix="chore"))
    stack.callback(stop.set)
    log.info("Worker %s is ready", worker.id)
    return [
        pool.submit(repeat, worker.dispatch, until_more_is_due),
        pool.submit(repeat, worker.watch_workers, until_next_beat),
        pool.submit(repeat, keep_house, partial(stop.wait, _HOUSEKEEPING_SECONDS)),
    ]


def _end_at_the_latest(seconds: float) -> None:
    """A silent peer or database must not hold the exit up. Nothing is lost: the node survives a kill at any moment."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
