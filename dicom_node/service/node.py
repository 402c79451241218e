"""Starts the parts of a node, keeps them going, and stops them on SIGTERM."""

import gc
import logging
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import Timeout
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from dicom_node.config import Config, LiveConfig
from dicom_node.service import housekeeping, listeners, logs
from dicom_node.service.analysis_process import AnalysisProcess
from dicom_node.service.operations import open_index
from dicom_node.service.reception import Reception
from storage import files
from storage.files import FileStore
from storage.index import Index, StorageError

log = logging.getLogger(__name__)

_ERRAND_SECONDS = 0.5
_CATCH_UP_SECONDS = 1
_HOUSEKEEPING_SECONDS = 60
_FORGETTING_SECONDS = 900
_PAUSE_AFTER_ERROR_SECONDS = 5
_SHUTDOWN_SECONDS = 15


ConsoleServer = Callable[[Reception], AbstractContextManager[None]]
"""Serves the console while its context is open. The caller supplies it, because the console imports the service."""


@dataclass(frozen=True)
class _Chore:
    task: Callable[[], None]
    wait: Callable[[], object]


class _Lifetime:
    """Says when the node is to stop, and keeps the error that stopped it."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.error: BaseException | None = None

    def repeat(self, chore: _Chore) -> None:
        """An outage of the database or the folder is sat out. Any other error ends the node, visibly."""
        while not self.stop.is_set():
            try:
                chore.task()
            except (SQLAlchemyError, OSError) as error:
                log.error("The index or the data folder cannot be used (%s); trying again", type(error).__name__)
                self.stop.wait(_PAUSE_AFTER_ERROR_SECONDS)
            except Exception as error:
                log.exception("The node cannot go on")
                self.error = error
                self.stop.set()
            chore.wait()

    def end_in(self, seconds: float) -> None:
        """A silent peer or database must not hold the exit up. The node survives a kill at any moment."""
        self.stop.set()
        timer = threading.Timer(seconds, lambda: os._exit(1 if self.error else 0))
        timer.daemon = True
        timer.start()


def run(
    config_path: Path, console: ConsoleServer, *, listen: bool, work: bool, analysis: str = "dicom_node.analysis.runner"
) -> None:
    """Runs a node until SIGTERM or SIGINT. `analysis` names the module that the child process runs."""
    os.umask(0o077)
    logs.configure()
    life = _Lifetime()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: life.stop.set())
    live = LiveConfig(config_path)
    config = live.current()
    with ExitStack() as stack:
        try:
            if not config.node.database_url:
                _take_folder(stack, config, listen=listen, work=work)
            elif listen:  # a cluster may have several; the lock only shows `check` that one runs
                with suppress(Timeout):
                    stack.enter_context(FileStore(config.node.data_dir).lock("listener"))
                files.sweep_unlocked(FileStore(config.node.data_dir).incoming)
            index = stack.enter_context(closing(open_index(config)))
            chores = _start_listener(stack, Reception(live, index), console, life.stop) if listen else []
            chores += _start_worker(stack, live, index, analysis, life.stop) if work else []
            pool = stack.enter_context(ThreadPoolExecutor(len(chores), thread_name_prefix="chore"))
            for chore in chores:
                pool.submit(life.repeat, chore)
            gc.freeze()  # pynetdicom collects often; what start-up made need not be walked each time
            while not life.stop.wait(1):
                live.current()  # reports a faulty edit now, not at the next association
            log.info("Stopping")
        except DBAPIError as error:
            life.error = StorageError(f"The index cannot be used: {error.orig}")
        except Exception as error:  # noqa: BLE001 - raised again below, once the parts have stopped
            life.error = error
        life.end_in(_SHUTDOWN_SECONDS)
    if life.error:
        raise life.error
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


def _start_listener(
    stack: ExitStack, reception: Reception, console: ConsoleServer, stop: threading.Event
) -> list[_Chore]:
    stack.callback(reception.catch_up)
    stack.enter_context(listeners.listening(reception))
    if reception.live.current().console:
        stack.enter_context(console(reception))
    return [_Chore(reception.catch_up, partial(stop.wait, _CATCH_UP_SECONDS))]


def _start_worker(
    stack: ExitStack, live: LiveConfig, index: Index, analysis: str, stop: threading.Event
) -> list[_Chore]:
    analysis_process = stack.enter_context(closing(AnalysisProcess(analysis, live.current().node.models_dir)))
    from dicom_node.service.workflow import working

    housekeeping.note_own_title(live.current(), index)
    worker = stack.enter_context(working(live, index, analysis_process))

    def watch() -> None:
        worker.watch()
        housekeeping.follow_clock(live.current(), index)

    def keep_house() -> None:
        housekeeping.purge(live.current(), index)
        housekeeping.sweep_abandoned(index)
        worker.delete_old_workflows()
        index.erase_traces(wait_seconds=1)  # a long reader, such as `check`, must not hold up reception

    housekeeping.adopt_unknown_folders(index)
    log.info("Worker %s is ready", worker.id)
    return [
        _Chore(worker.dispatch, worker.wait_for_work),
        _Chore(worker.dispatch_errands, partial(stop.wait, _ERRAND_SECONDS)),
        _Chore(watch, lambda: stop.wait(live.current().limits.worker_silence_seconds / 6)),
        _Chore(keep_house, partial(stop.wait, _HOUSEKEEPING_SECONDS)),
        _Chore(lambda: housekeeping.forget_patients(live.current(), index), partial(stop.wait, _FORGETTING_SECONDS)),
    ]
