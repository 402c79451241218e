"""The durable workflows, and the worker that hands them what the index says is due.

The index holds the facts and the timers, so that the listener and the command line need nothing else. DBOS holds the
queues: it orders the work, gives each piece to one worker, retries it, and passes it on when that worker dies.
"""

import logging
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any

from dbos import (
    DBOS,
    DBOSConfiguredInstance,
    DBOSPortableJSONSerializer,
    SetEnqueueOptions,
    SetWorkflowID,
    WorkflowStatus,
)
from dbos import error as dbos_error
from sqlalchemy import delete, select, update

from dicom_node.config import LiveConfig
from dicom_node.service import delivery
from dicom_node.service.analysis_process import AnalysisError, AnalysisProcess
from dicom_node.service.attempt import AnalysisAttempt
from storage import studies
from storage.index import Index
from storage.tables import State, StudyRow, WorkerRow, now

log = logging.getLogger(__name__)

ATTEMPTS = 3
RECOVERIES = 8
"""How often a study may be in hand when its worker dies, before it is taken for the cause."""
_WORKFLOW_VERSION = "1"
"""Raise it only when a workflow's steps change. `reconcile` then queues the studies of the old version afresh."""
_ANALYSES, _DELIVERIES = "analyses", "deliveries"
_UNFINISHED = ["ENQUEUED", "PENDING"]
_BATCH = 500


@contextmanager
def working(live: LiveConfig, index: Index, analysis_process: AnalysisProcess) -> Iterator["Worker"]:
    """Runs DBOS and its queues while the context is open."""
    worker = Worker(live, index, analysis_process)
    DBOS(
        config={
            "name": "liver-node",
            "system_database_url": index.url.render_as_string(hide_password=False),
            "application_version": _WORKFLOW_VERSION,
            "executor_id": worker.id,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
    )
    worker.beat()
    DBOS.launch()
    try:
        DBOS.register_queue(_ANALYSES, worker_concurrency=1, polling_interval_sec=0.25, on_conflict="always_update")
        DBOS.register_queue(_DELIVERIES, worker_concurrency=8, on_conflict="always_update")
        yield worker
    finally:
        analysis_process.close()
        DBOS.destroy(workflow_completion_timeout_sec=5)
        with index.write() as session:
            session.execute(delete(WorkerRow).where(WorkerRow.id == worker.id))


@DBOS.dbos_class()
class Worker(DBOSConfiguredInstance):
    """Queues the analyses and deliveries that are due, and runs them.

    DBOS stores the names of this class, its instance, its workflows and its steps in the index, so they must stay.
    """

    def __init__(self, live: LiveConfig, index: Index, analysis_process: AnalysisProcess) -> None:
        self.id = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self.results_ready = threading.Event()
        self._live, self._index, self._analysis_process = live, index, analysis_process
        super().__init__("worker")

    @DBOS.workflow(name="analyse", max_recovery_attempts=RECOVERIES)
    def _analyse(self, study_id: int, revision: int) -> None:
        try:
            self._examine(study_id, revision)
        except dbos_error.DBOSMaxStepRetriesExceeded as error:
            last = error.errors[-1]
            if not isinstance(last, AnalysisError):
                log.error("Study %d could not be examined", study_id, exc_info=last)
            self._give_up(study_id, revision, f"the node raised {type(last).__name__}")

    @DBOS.step(retries_allowed=True, max_attempts=ATTEMPTS)
    def _examine(self, study_id: int, revision: int) -> None:
        AnalysisAttempt(self._live.current(), self._index, study_id, revision).run(self._analysis_process)
        self.results_ready.set()

    @DBOS.step()
    def _give_up(self, study_id: int, revision: int, cause: str) -> None:
        AnalysisAttempt(self._live.current(), self._index, study_id, revision).give_up(ATTEMPTS, cause)

    @DBOS.workflow(name="deliver")
    def _deliver(self, peer: str) -> None:
        DBOS.run_step({"name": "send"}, delivery.deliver, self._live.current(), self._index, peer)

    def dispatch(self) -> None:
        """Queues what is due. Any number of workers may do this at once: the workflow ids drop duplicates."""
        with self._index.read() as session:
            due = list(session.scalars(select(StudyRow).where(StudyRow.due_at <= now()).limit(_BATCH)))
        for study in sorted(due, key=_priority):
            self._enqueue(study)
        if due:
            DBOS.wake_queue(_ANALYSES)
        for peer in delivery.peers_due(self._index):
            with SetEnqueueOptions(
                deduplication_id=f"{_WORKFLOW_VERSION}-{peer}", duplication_policy="return-existing"
            ):
                DBOS.enqueue_workflow(_DELIVERIES, self._deliver, peer)
            DBOS.wake_queue(_DELIVERIES)

    def _enqueue(self, study: StudyRow) -> None:
        with SetWorkflowID(_workflow_id(study)), SetEnqueueOptions(priority=_priority(study)):
            DBOS.enqueue_workflow(_ANALYSES, self._analyse, study.id, study.revision)
        untouched = StudyRow.id == study.id, StudyRow.revision == study.revision, StudyRow.state == State.WAITING
        with self._index.write() as session:
            session.execute(update(StudyRow).where(*untouched).values(state=State.QUEUED, due_at=None, reason=""))

    def beat(self) -> None:
        """Records in the index that this worker is alive."""
        with self._index.write() as session:
            session.merge(WorkerRow(id=self.id, seen_at=now()))

    def watch_workers(self) -> None:
        """Says that this worker lives, and puts the work of the dead back on its queue."""
        self.beat()
        busy = {workflow.executor_id for workflow in _workflows(["PENDING"]) if workflow.executor_id}
        silence = timedelta(seconds=self._live.current().limits.worker_silence_seconds)
        # On SQLite the folder's lock shows that there is no other worker.
        gone = WorkerRow.id != self.id if self._index.is_sqlite else WorkerRow.seen_at < now() - silence
        with self._index.write() as session:
            session.execute(delete(WorkerRow).where(gone))
            dead = sorted(busy - set(session.scalars(select(WorkerRow.id))))
        if dead and DBOS.recover_workflows(dead):
            log.warning("Took over the work of %s", ", ".join(dead))

    def reconcile(self) -> None:
        """Makes due again each study whose workflow has ended without it, and deletes old workflows."""
        with self._index.read() as session:
            expecting = list(
                session.scalars(select(StudyRow).where(StudyRow.state.in_([State.QUEUED, State.ANALYSING])))
            )
        unfinished = {workflow.workflow_id for workflow in _workflows(_UNFINISHED, app_version=_WORKFLOW_VERSION)}
        for study in expecting:
            if _workflow_id(study) not in unfinished:
                self._rescue(study)
        ended = _workflows(
            ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"],
            end_time=(now() - timedelta(hours=1)).isoformat(),
            limit=10 * _BATCH,
        )
        if ended:
            DBOS.delete_workflows([workflow.workflow_id for workflow in ended])

    def _rescue(self, seen: StudyRow) -> None:
        workflow = DBOS.get_workflow_status(_workflow_id(seen))
        with self._index.write() as session:
            study = studies.lock(session, seen.id)
            if study is None or study.revision != seen.revision:
                return
            if workflow and workflow.status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
                studies.conclude(study, State.FAILED, f"its worker died more than {RECOVERIES} times while on it")
            else:
                studies.make_due(study, now())
            log.warning("Study %d had lost its workflow and is now %s", study.id, study.state)


def _workflows(statuses: list[str], **filters: Any) -> list[WorkflowStatus]:
    return DBOS.list_workflows(status=statuses, load_input=False, load_output=False, **filters)


def _workflow_id(study: StudyRow) -> str:
    return f"analyse-{study.id}-{study.revision}"


def _priority(study: StudyRow) -> int:
    """Lower goes first: today's studies before yesterday's, and those before a backlog."""
    age_days = (date.today() - study.study_date).days if study.study_date else 1
    return 1 + max(0, age_days)
