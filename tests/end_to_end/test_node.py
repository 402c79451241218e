"""The node as processes of its own, with the quick analysis."""

import os
import signal
import subprocess
import sys
import threading
from datetime import timedelta

import psutil
import pytest

from dicom_node.admin.verdicts import Check, CheckStatus
from dicom_node.service import operations
from storage.tables import State, StudyRow, now
from tests.support.commands import run_json
from tests.support.network import PATIENT_ID, answers, send, series, wait_for
from tests.support.postgresql import postgresql, postgresql_server
from tests.support.service import ROOT, Deployment, full_disk, kill


class Gate:
    """A study whose analysis does not end until the gate is opened."""

    def __init__(self, folder):
        self.path = folder / "gate"
        self.study = series(StudyDescription=f"gate {self.path}")

    def analysing(self, count=1):
        """The child processes that have begun on it, once there are that many."""
        marks = wait_for(lambda: len(found := list(self.path.parent.glob("gate.*"))) >= count and found)
        return [int(mark.suffix[1:]) for mark in marks]


@pytest.fixture
def gate(tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("g"))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_order_failures_a_second_node_and_the_log(tmp_path, gate):
    with Deployment(tmp_path) as site:
        site.pacs.start()
        node = site.serve()
        site.send(gate.study)
        gate.analysing()
        assert answers(site.port)
        old, bad, recent = series(StudyDate="20100101"), series(StudyDescription="raise"), series()
        for study in (old, bad, recent):
            site.send(study)
            site.reaches(study, State.QUEUED)
        second = site.start(real=True)
        assert second.wait(90) == 1
        assert "Another node's listener is using" in site.log
        gate.path.touch()

        failed = site.reaches(bad, State.FAILED)
        assert failed.reason.startswith("the analysis raised ValueError: cannot cope with")
        assert failed.reason.endswith("given up after 3 attempts")
        site.reaches(old, State.DELIVERED)
        assert site.detail(recent).analyses[0].at < site.detail(old).analyses[0].at

        operations.resend(site.index, site.live.current(), site.summary(recent).id, actor="test")
        wait_for(lambda: len(site.pacs.received) == 16)
        libraries = " ".join(mapped.path for mapped in psutil.Process(node.pid).memory_maps())
        assert "torch" not in libraries
        assert "SimpleITK" not in libraries
        for secret in ("Geheim", PATIENT_ID, recent[0].AccessionNumber, recent[0].StudyInstanceUID):
            assert secret not in site.log


def test_a_kill_and_a_sigterm_during_the_analysis_lose_nothing(tmp_path, gate):
    with Deployment(tmp_path) as site:
        node = site.serve()
        site.send(gate.study)
        (child,) = gate.analysing()
        os.kill(node.pid, signal.SIGKILL)
        node.wait()
        wait_for(lambda: has_ended(child))

        node = site.serve()
        children = gate.analysing(2)
        os.killpg(node.pid, signal.SIGTERM)
        assert node.wait(60) == 0
        assert site.log.endswith("Stopped\n")
        assert "Traceback" not in site.log
        assert all(map(has_ended, children))

        gate.path.touch()
        site.serve()
        site.reaches(gate.study, State.DELIVERING)
        site.pacs.start()
        site.reaches(gate.study, State.DELIVERED)
        assert len(site.pacs.received) == 4


def test_on_postgresql_a_dead_workers_study_passes_to_the_other(tmp_path, gate, unavailable):
    with (
        postgresql(unavailable) as url,
        Deployment(tmp_path, node={"database_url": url}, limits={"worker_silence_seconds": 6}) as site,
    ):
        site.pacs.start()
        workers = {worker.pid: worker for worker in (site.start("work"), site.start("work"))}
        site.serve("listen")
        wait_for(lambda: site.log.count(" is ready") == 2)
        site.send(gate.study)
        (child,) = gate.analysing()
        site.send(other := series())
        site.reaches(other, State.DELIVERED)  # by the second worker, since the first is busy

        kill(workers[psutil.Process(child).ppid()])
        gate.path.touch()
        site.reaches(gate.study, State.DELIVERED)
        assert len(gate.analysing()) == 2
        assert len(site.pacs.received) == 8
        assert operations.overview(site.index, site.live.current()).workers == 1


def test_on_postgresql_check_sees_a_listener_that_has_no_worker(tmp_path, unavailable, monkeypatch):
    def verdicts(exit_code):
        return {each["subject"]: each["verdict"] for each in run_json("check", config=site.path, exit_code=exit_code)}

    monkeypatch.setattr("dicom_node.admin.checks._models", lambda config: Check("models", CheckStatus.OK, ""))
    with postgresql(unavailable) as url, Deployment(tmp_path, node={"database_url": url}) as site:
        site.pacs.start()
        with site.index.write() as session:
            session.add(StudyRow(uid="1.2", due_at=now() - timedelta(minutes=6)))
        (left := site.index.files.incoming / "left").write_bytes(b"by a listener that was killed")
        listener = site.serve("listen")
        assert not left.exists()
        assert verdicts(1).items() >= {("node.port", "ok"), ("progress", "failed")}
        kill(listener)
        assert verdicts(0).items() >= {("node.port", "ok"), ("progress", "warning")}


def test_a_disk_that_is_full_during_a_delivery_and_an_analysis_stops_neither_for_good(tmp_path, gate):
    with Deployment(tmp_path, limits={"worker_silence_seconds": 3}) as site:
        answer = threading.Event()
        site.pacs.answer = lambda event: 0 if answer.wait() else 0xA700
        site.pacs.start()
        node = site.serve()
        site.send(sending := series())
        wait_for(lambda: site.pacs.ae.active_associations)
        site.send(gate.study)
        gate.analysing()
        with full_disk(node):
            answer.set()
            gate.path.touch()
            wait_for(lambda: site.pacs.received and not site.pacs.ae.active_associations)
            wait_for(lambda: not list(site.index.files.working.iterdir()))
            later = series(1)
            assert send(site.port, later)[0].Status == 0xA700
        site.send(later)
        for study in (sending, gate.study, later):
            site.reaches(study, State.DELIVERED)
            assert len(site.pacs.of(study)) == 4


def test_an_outage_of_postgresql_at_the_end_of_an_analysis_is_not_the_studys_fault(tmp_path, gate, unavailable):
    with (
        postgresql_server(unavailable) as database,
        Deployment(tmp_path, node={"database_url": database.url}, limits={"worker_silence_seconds": 6}) as site,
    ):
        site.pacs.start()
        site.serve()
        site.send(gate.study)
        gate.analysing()
        database.stop()
        gate.path.touch()
        wait_for(lambda: "the disk or the database failed" in site.log)
        database.start()
        site.reaches(gate.study, State.DELIVERED)
        assert "attempt failed" not in [step.name for step in site.detail(gate.study).steps]


FATAL_ERROR_AND_SLOW_SHUTDOWN = """
import pathlib, sys, time
from dicom_node.service import node, reception

def catch_up(self, calls=[]):
    calls.append(1)
    if len(calls) == 1:
        raise KeyError
    time.sleep(3600)

reception.Reception.catch_up, node._SHUTDOWN_SECONDS = catch_up, 0.1
node.run(pathlib.Path(sys.argv[1]), None, listen=True, work=False)
"""


def test_a_fatal_error_exits_with_1_even_if_the_shutdown_hangs(tmp_path):
    with Deployment(tmp_path) as site:
        command = [sys.executable, "-c", FATAL_ERROR_AND_SLOW_SHUTDOWN, site.path]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=90)
    assert (done.returncode, "The node cannot go on" in done.stderr) == (1, True)
