"""A node in two forms: its parts driven step by step in this process, and whole as processes of its own."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import psutil
import tomlkit
from sqlalchemy import select, text, update

from dicom_node.config import LiveConfig
from dicom_node.service import delivery, errands, housekeeping, listeners, operations
from dicom_node.service.attempt import AnalysisAttempt
from dicom_node.service.reception import Reception
from storage import studies
from storage.tables import DeliveryRow, FetchRow, SearchRow, State, StudyRow, now
from tests.support import network, quick_analysis

ROOT = Path(__file__).parents[2]


class Site:
    """A configuration file, its index and a PACS that is not started yet."""

    def __init__(self, folder, pacs=None, **tables):
        self.folder, self.pacs, self.port = folder, pacs or network.Pacs(), network.free_port()
        self.pacs.node_port = self.port
        self.path = folder / "config.toml"
        self._stack = ExitStack()
        self._stack.callback(self.pacs.stop)
        self._tables = {
            "node": {"port": self.port, "quiet_seconds": 0.3},
            "peers": {"pacs": {"ae_title": "PACS", "host": network.HOST, "port": self.pacs.port}},
            "limits": {"free_disk_mb": 1},
        }
        self.configure(**tables)
        self.live = LiveConfig(self.path)
        self.index = operations.open_index(self.live.current())
        self._stack.callback(self.index.close)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stack.close()

    def configure(self, **tables):
        _merge(self._tables, tables)
        draft = self.path.with_suffix(".new")
        draft.write_text(tomlkit.dumps(self._tables))
        draft.replace(self.path)

    def send(self, instances, **options):
        statuses = [response.Status for response in network.send(self.port, instances, **options)]
        assert statuses == [0] * len(instances)

    def summary(self, study):
        (found,) = operations.list_studies(self.index, study[0].StudyInstanceUID)
        return found

    def detail(self, study):
        return operations.show(self.index, self.summary(study).id, actor="test")

    def steps(self, study):
        return [f"{step.name}: {step.detail}" for step in self.detail(study).steps]

    def images(self, study):
        return self.index.files.images(study[0].StudyInstanceUID)

    def holds(self, words):
        """Whether any file of the data folder has these words. Closing the index here would drop SQLite's locks."""
        return subprocess.run(["grep", "-rqF", words, self.index.files.root]).returncode == 0

    def set_clock_back(self, study, by=timedelta(hours=1)):
        """Leaves the study's timers as they are after that."""
        with self.index.write() as session:
            row = studies.lock_or_create(session, study[0].StudyInstanceUID)
            row.last_received_at += by
            for timer in (row, *row.deliveries):
                timer.due_at = timer.due_at and timer.due_at + by

    def damage_index(self, table="arrivals"):
        """Overwrites the page of an SQLite index that only the storing of a study needs."""
        with self.index.read() as session:
            page = session.scalar(text("SELECT rootpage FROM sqlite_master WHERE name = :name"), {"name": table})
            size = session.scalar(text("PRAGMA page_size"))
        self.index.close()
        with (self.index.files.root / "index.sqlite").open("r+b") as file:
            file.seek((page - 1) * size)
            file.write(b"\xff" * size)

    def files(self):
        return [path for path in self.index.files.root.glob("*/**/*") if path.is_file()]


class Bench(Site):
    """The listener runs; examinations and deliveries happen when the test says so, whatever their timers say."""

    def __enter__(self):
        self.jobs = []
        self.during_analysis = lambda: None
        self.reception = Reception(self.live, self.index)
        self._stack.enter_context(listeners.listening(self.reception))
        return self

    def run(self, job, limits):
        self.jobs.append(job)
        outcome = quick_analysis.run(job)
        self.during_analysis()
        return outcome

    def examine(self):
        with self.index.read() as session:
            waiting = list(session.scalars(select(StudyRow).where(StudyRow.state == State.WAITING)))
        for study in waiting:
            AnalysisAttempt(self.live.current(), self.index, study.id, study.revision).run(self)

    def deliver(self):
        with self.index.write() as session:
            pending = DeliveryRow.due_at.is_not(None)
            session.execute(update(DeliveryRow).where(pending).values(due_at=now() - timedelta(seconds=1)))
        for lane in sorted(delivery.lanes_due(self.index)):
            delivery.deliver(self.live.current(), self.index, lane)

    def run_errands(self):
        """One attempt at each search, fetch and request for commitment that is open, and at those that they lead to."""
        with self.index.write() as session:
            for timer in (SearchRow.due_at, FetchRow.due_at, DeliveryRow.commit_due_at):
                session.execute(update(timer.class_).where(timer.is_not(None)).values({timer: now()}))
        began = now()
        while due := errands.due(self.index):
            errands.run(self.reception, min(due))
            self._put_off_retries(began)

    def _put_off_retries(self, since):
        with self.index.write() as session:
            for table in (SearchRow, FetchRow):
                retried = table.due_at > since, table.problem != ""
                session.execute(update(table).where(*retried).values(due_at=now() + timedelta(minutes=5)))

    def settle(self):
        """Runs errands, examinations and deliveries until every study that can get its results has them."""
        for _ in range(5):
            self.run_errands()
            self.examine()
        self.deliver()

    def purge(self):
        self.configure(retention={"days": 0})
        housekeeping.purge(self.live.current(), self.index)

    def process(self, instances, **options):
        self.send(instances, **options)
        self.examine()
        self.deliver()


class Deployment(Site):
    """Runs `serve`, `listen` or `work`: with the quick analysis, or as the installed command."""

    @property
    def log(self):
        path = self.folder / "node.log"
        return path.read_text() if path.exists() else ""

    def start(self, role="serve", real=False):
        if real:
            command = [Path(sys.executable).with_name("liver-node"), role, "--config", self.path]
        else:
            command = [sys.executable, "-m", "tests.support.quick_node", role, self.path]
        with (self.folder / "node.log").open("a") as log:
            process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log, start_new_session=True)
        self._stack.callback(kill, process)
        return process

    def serve(self, role="serve", real=False):
        process = self.start(role, real)
        network.wait_for(lambda: process.poll() is not None or network.answers(self.port))
        assert process.poll() is None, self.log
        return process

    def reaches(self, study, state, seconds=90):
        try:
            network.wait_for(lambda: self.summary(study).state is state, seconds)
        except AssertionError:
            raise AssertionError(f"not {state}: {self.detail(study)}\n{self.log}") from None
        return self.summary(study)


@contextmanager
def full_disk(*processes):
    """Meanwhile the kernel fails every write of these processes and their children to a file."""

    def limit(size):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                parent.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
                for child in parent.children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(0)
    try:
        yield
    finally:
        limit(resource.RLIM_INFINITY)


def kill(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _merge(into, tables):
    for key, value in tables.items():
        if isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        else:
            into[key] = value
