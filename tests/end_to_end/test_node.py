"""The node as processes of its own, with the quick analysis."""

import os
import signal

import psutil
import pytest

from dicom_node.service import operations
from storage.tables import State
from tests.support.network import PATIENT_ID, answers, series, wait_for
from tests.support.postgresql import postgresql
from tests.support.service import Deployment, kill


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
