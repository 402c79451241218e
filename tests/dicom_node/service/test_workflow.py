import threading

from dbos import DBOS
from sqlalchemy import text

from dicom_node.service.workflow import working
from storage.tables import State, StudyRow
from tests.support.network import series, wait_for
from tests.support.service import Bench


def test_reconciling_requeues_a_forgotten_study_fails_one_that_kills_workers_and_prunes(tmp_path):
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

            worker.watch_workers()
            gate.set()
            becomes(deadly, State.FAILED, worker.reconcile)
            assert "its worker died more than 8 times" in bench.summary(deadly).reason
            becomes(forgotten, State.DELIVERING, worker.dispatch)

            tamper("created_at = 0")
            wait_for(lambda: worker.reconcile() or not DBOS.list_workflows())
