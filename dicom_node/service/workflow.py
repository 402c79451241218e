"""The durable workflows, and the worker that hands them what the index says is due.

The index holds the facts and the timers, so that the listener and the command line need nothing else. DBOS holds the
queues: it orders the work, gives each piece to one worker, and passes it on when that worker dies. A workflow may end
or stall without having done its work, so the worker keeps comparing the two, and the index wins.
"""

import logging
import socket
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from dbos import (
    DBOS,
    DBOSConfiguredInstance,
    DBOSPortableJSONSerializer,
    PortableWorkflowError,
    SetEnqueueOptions,
    SetWorkflowID,
    WorkflowStatus,
)
from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.config import LiveConfig
from dicom_node.service import delivery, errands, fetches, priors
from dicom_node.service.analysis_process import AnalysisProcess
from dicom_node.service.attempt import AnalysisAttempt
from dicom_node.service.operations import is_running
from dicom_node.service.reception import Reception
from storage import studies
from storage.index import Index
from storage.tables import State, StudyRow, WorkerRow, now

log = logging.getLogger(__name__)

RECOVERIES = 8
"""How often a study may be in hand when its worker dies, before it is taken for the cause."""
_WORKFLOW_VERSION = "1"
"""Raise it only when a workflow's steps change. `watch` then queues the studies of the old version afresh."""
_ANALYSES, _DELIVERIES, _ERRANDS = "analyses", "deliveries", "errands"
_UNFINISHED = ["ENQUEUED", "PENDING"]
_BATCH = 500
_LOOK_SECONDS, _LOOK_SECONDS_WHILE_ANALYSING = 0.2, 1.0
"""Each look takes a core from the analysis, whose threads then wait for each other."""
_Lane = delivery.Lane | errands.Errand | None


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
        DBOS.register_queue(_ANALYSES, worker_concurrency=1, on_conflict="always_update")
        DBOS.register_queue(_DELIVERIES, worker_concurrency=16, on_conflict="always_update")
        DBOS.register_queue(_ERRANDS, worker_concurrency=16, on_conflict="always_update")
        yield worker
    finally:
        analysis_process.close()
        DBOS.destroy(workflow_completion_timeout_sec=5)
        with suppress(SQLAlchemyError), index.write() as session:
            session.execute(delete(WorkerRow).where(WorkerRow.id == worker.id))


@DBOS.dbos_class()
class Worker(DBOSConfiguredInstance):
    """Queues the analyses, deliveries and errands that are due, and runs them.

    DBOS stores the names of this class, its instance, its workflows and its steps in the index, so they must stay.
    """

    def __init__(self, live: LiveConfig, index: Index, analysis_process: AnalysisProcess) -> None:
        self.id = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._results_ready = threading.Event()
        self._next_due_at: datetime | None = None
        self._live, self._index, self._analysis_process = live, index, analysis_process
        self._reception = Reception(live, index)
        self._running: dict[str, _Lane] = {}
        self._idle_at_last_look: set[str] = set()
        super().__init__("worker")

    @DBOS.workflow(name="analyse", max_recovery_attempts=RECOVERIES)
    def _analyse(self, study_id: int, revision: int) -> None:
        attempt = AnalysisAttempt(self._live.current(), self._index, study_id, revision)
        self._run_step("Worker._examine", None, lambda: attempt.run(self._analysis_process))
        self._results_ready.set()

    @DBOS.workflow(name="deliver")
    def _deliver(self, peer: str, unanswered: bool = False) -> None:
        lane = delivery.Lane(peer, unanswered)
        self._run_step("send", lane, lambda: delivery.deliver(self._live.current(), self._index, lane))

    @DBOS.workflow(name="errand")
    def _errand(self, task: str, peer: str) -> None:
        errand = errands.Errand(errands.Task(task), peer)
        self._run_step("request", errand, lambda: errands.run(self._reception, errand))

    def _run_step(self, name: str, lane: _Lane, work: Callable[[], None]) -> None:
        """Work that fails stays due in the index, or is made so by `watch`. No step is retried here."""
        workflow_id = str(DBOS.workflow_id)
        self._running[workflow_id] = lane
        try:
            DBOS.run_step({"name": name}, work)
        except (SQLAlchemyError, OSError, PortableWorkflowError) as error:  # the last is a recorded failure, replayed
            log.warning(
                "Workflow %s broke off (%s), and its work will be taken up again", workflow_id, type(error).__name__
            )
        finally:
            self._running.pop(workflow_id, None)

    def dispatch(self) -> None:
        """Queues what is due. Any number of workers may do this at once: the workflow ids drop duplicates."""
        with self._index.read() as session:
            self._next_due_at = session.scalar(select(func.min(StudyRow.due_at)).where(StudyRow.due_at > (at := now())))
            due = session.scalars(select(StudyRow).where(StudyRow.due_at <= at).limit(_BATCH)).all()
            ranks = {study: fetches.priority(study) for study in due}
        for study in sorted(due, key=ranks.__getitem__):
            self._enqueue(study, ranks[study])
        for lane in delivery.lanes_due(self._index) - set(self._running.copy().values()):
            key = f"{_WORKFLOW_VERSION}{'-unanswered' * lane.unanswered}-{lane.peer}"
            with SetEnqueueOptions(deduplication_id=key, duplication_policy="return-existing"):
                DBOS.enqueue_workflow(_DELIVERIES, self._deliver, *lane)
            DBOS.wake_queue(_DELIVERIES)
        DBOS.wake_queue(_ANALYSES)  # last, so that an analysis which has just ended has given up its place

    def wait_for_work(self) -> None:
        """Returns when a study falls due or an analysis ends, and at the latest when it is time to look for news."""
        due_at, self._next_due_at = self._next_due_at, None
        seconds = _LOOK_SECONDS_WHILE_ANALYSING if None in self._running.copy().values() else _LOOK_SECONDS
        self._results_ready.wait(min(seconds, (due_at - now()).total_seconds()) if due_at else seconds)
        self._results_ready.clear()

    def dispatch_errands(self) -> None:
        """Queues the requests to archives that are due, and ends the waits for those that are over."""
        self._reception.catch_up()
        priors.end_waits(self._live.current(), self._index)
        for task, peer in errands.due(self._index) - set(self._running.copy().values()):
            key = f"{_WORKFLOW_VERSION}-{task}-{peer}"
            with SetEnqueueOptions(deduplication_id=key, duplication_policy="return-existing"):
                DBOS.enqueue_workflow(_ERRANDS, self._errand, task.value, peer)
            DBOS.wake_queue(_ERRANDS)

    def _enqueue(self, study: StudyRow, priority: int) -> None:
        with SetWorkflowID(_workflow_id(study.id, study.revision)), SetEnqueueOptions(priority=priority):
            DBOS.enqueue_workflow(_ANALYSES, self._analyse, study.id, study.revision)
        untouched = StudyRow.id == study.id, StudyRow.revision == study.revision, StudyRow.state == State.WAITING
        with self._index.write() as session:
            session.execute(update(StudyRow).where(*untouched).values(state=State.QUEUED, due_at=None, reason=""))

    def beat(self) -> None:
        """Records in the index that this worker is alive."""
        with self._index.write() as session:
            session.merge(WorkerRow(id=self.id, seen_at=now()))

    def watch(self) -> None:
        """Says that this worker lives, and takes up again whatever has stopped making progress."""
        self.beat()
        pending = _workflows(["PENDING"])
        self._cancel_stalled({workflow.workflow_id for workflow in pending if workflow.executor_id == self.id})
        self._take_over({workflow.executor_id for workflow in pending if workflow.executor_id})
        self._rescue_studies()

    def _cancel_stalled(self, ours: set[str]) -> None:
        """A workflow whose start or end DBOS fails to record, as on a full disk, stays pending and nothing runs it."""
        idle = ours - self._running.keys()
        if stalled := sorted(idle & self._idle_at_last_look):
            DBOS.cancel_workflows(stalled)
            log.warning("Cancelled %s, which had stalled", ", ".join(stalled))
        self._idle_at_last_look = idle

    def _take_over(self, busy: set[str]) -> None:
        """Puts the work of dead workers back on its queue."""
        # On SQLite the folder's lock shows that there is no other worker.
        gone = WorkerRow.id != self.id if self._index.is_sqlite else ~is_running(self._live.current())
        with self._index.write() as session:
            session.execute(delete(WorkerRow).where(gone))
            dead = sorted(busy - set(session.scalars(select(WorkerRow.id))))
        if dead and DBOS.recover_workflows(dead):
            log.warning("Took over the work of %s", ", ".join(dead))

    def _rescue_studies(self) -> None:
        """Makes due again each study whose workflow has ended without it."""
        query = select(StudyRow.id, StudyRow.revision).where(StudyRow.state.in_([State.QUEUED, State.ANALYSING]))
        with self._index.read() as session:
            expecting = session.execute(query).all()
        unfinished = {workflow.workflow_id for workflow in _workflows(_UNFINISHED, app_version=_WORKFLOW_VERSION)}
        for study_id, revision in expecting:
            if _workflow_id(study_id, revision) not in unfinished:
                self._rescue(study_id, revision)

    def delete_old_workflows(self) -> None:
        ended = _workflows(
            ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"],
            end_time=(now() - timedelta(hours=1)).isoformat(),
            limit=10 * _BATCH,
        )
        if ended:
            DBOS.delete_workflows([workflow.workflow_id for workflow in ended])

    def _rescue(self, study_id: int, revision: int) -> None:
        workflow = DBOS.get_workflow_status(_workflow_id(study_id, revision))
        with self._index.write() as session:
            study = studies.lock(session, study_id)
            if study is None or study.revision != revision:
                return
            if workflow and workflow.status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
                studies.conclude(study, State.FAILED, f"its worker died more than {RECOVERIES} times while on it")
            else:
                studies.make_due(study, now())
            log.warning("Study %d had lost its workflow and is now %s", study.id, study.state)


def _workflows(statuses: list[str], **filters: Any) -> list[WorkflowStatus]:
    return DBOS.list_workflows(status=statuses, load_input=False, load_output=False, **filters)


def _workflow_id(study_id: int, revision: int) -> str:
    return f"analyse-{study_id}-{revision}"
