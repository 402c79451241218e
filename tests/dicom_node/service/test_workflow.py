import json
import threading

import pytest
from dbos import DBOS
from dbos._dbos import _get_or_create_dbos_registry
from dbos._sys_db import SystemDatabase
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from dicom_node.service.workflow import working
from storage.tables import State, StudyRow
from tests.support.network import series, wait_for
from tests.support.service import Bench


@pytest.fixture(autouse=True)
def no_earlier_worker():
    """DBOS takes one worker in the life of a process."""
    _get_or_create_dbos_registry().instance_info_map.clear()


def test_watching_requeues_a_forgotten_study_fails_one_that_kills_workers_and_prunes(tmp_path):
    busy, forgotten, deadly, gate = series(1), series(1), series(1), threading.Event()
    with Bench(tmp_path) as bench:
        bench.during_analysis, bench.close = gate.wait, gate.set

        def tamper(statement):
            with bench.index.write() as session:
                session.execute(text(f"UPDATE workflow_status SET {statement}"))

        def becomes(study, state, by):
            wait_for(lambda: by() or bench.summary(study).state is state)

        with working(bench.live, bench.index, bench) as worker:
            bench.send(busy)
            becomes(busy, State.ANALYSING, worker.dispatch)
            bench.send(deadly)
            becomes(deadly, State.QUEUED, worker.dispatch)
            tamper("status = 'PENDING', executor_id = 'dead', recovery_attempts = 9 WHERE status = 'ENQUEUED'")
            bench.send(forgotten)
            with bench.index.write() as session:
                row = session.get(StudyRow, 3)
                row.state, row.due_at = State.QUEUED, None

            worker.watch()
            gate.set()
            becomes(deadly, State.FAILED, worker.watch)
            assert "its worker died more than 8 times" in bench.summary(deadly).reason
            becomes(forgotten, State.DELIVERING, worker.dispatch)

            tamper("created_at = 0")
            wait_for(lambda: worker.delete_old_workflows() or not DBOS.list_workflows())


@pytest.fixture
def worker(bench):
    bench.close = lambda: None
    with working(bench.live, bench.index, bench) as worker:
        yield worker


def is_delivered(bench, worker, study):
    worker.dispatch()
    worker.watch()
    return bench.summary(study).state is State.DELIVERED


def test_workflows_that_stay_pending_under_a_live_worker_are_taken_up_again(bench, worker, monkeypatch):
    def full(*arguments, **options):
        failed.extend(arguments)
        raise OperationalError("", {}, OSError("database or disk is full"))

    def broken_off():
        return {workflow.name for workflow in DBOS.list_workflows(status="PENDING") if workflow.workflow_id in failed}

    failed, first, second = [], series(), series()
    bench.send(first)
    bench.examine()
    bench.send(second)
    with monkeypatch.context() as patch:
        patch.setattr("storage.studies.lock", full)
        patch.setattr(SystemDatabase, "update_workflow_outcome", full)
        wait_for(lambda: worker.dispatch() or len(broken_off()) == 2)
    assert sorted(workflow.name for workflow in DBOS.list_workflows(status="PENDING")) == ["analyse", "deliver"]
    for study in (first, second):
        wait_for(lambda study=study: is_delivered(bench, worker, study))
    assert len(bench.pacs.received) == 8


def test_a_recorded_failure_that_is_replayed_does_not_end_the_study(bench, worker, caplog):
    study = series()
    bench.send(study)
    failure = json.dumps({"name": "AnalysisError", "message": "the analysis crashed"})
    gate = threading.Event()
    bench.during_analysis = gate.wait
    wait_for(lambda: worker.dispatch() or bench.jobs)
    bench.send(replayed := series())
    wait_for(lambda: worker.dispatch() or bench.summary(replayed).state is State.QUEUED)
    with bench.index.write() as session:
        statement = """
            INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, error, serialization)
            SELECT workflow_uuid, 1, 'Worker._examine', :failure, 'portable_json'
            FROM workflow_status WHERE status = 'ENQUEUED'
        """
        session.execute(text(statement), {"failure": failure})
    gate.set()
    wait_for(lambda: is_delivered(bench, worker, replayed))
    assert "broke off (PortableWorkflowError)" in caplog.text
