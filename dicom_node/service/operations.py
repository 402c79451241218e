"""What an administrator can see and do. Each function works from any process, whether or not the node runs.

`actor` goes into the audit trail. A change is written to the index, where a running node finds it within a second.
"""

from dataclasses import dataclass, fields, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from dicom_node.config import Config
from storage import files, journal, studies
from storage.index import Index
from storage.journal import AuditFilter
from storage.search import StudyFilter, studies_matching
from storage.tables import (
    AnalysisRow,
    DeliveryRow,
    DeliveryState,
    Rejection,
    ResultRow,
    State,
    StudyRow,
    WorkerRow,
    now,
)

_LARGEST_NUMBER = 2**31 - 1
T = TypeVar("T")


class OperationError(Exception):
    """An operation cannot be done. The text says why."""


class UnknownStudy(OperationError):
    """No study has this number."""


@dataclass(frozen=True)
class StudySummary:
    """One study as a line of a list. `id` is the node's own number for it."""

    id: int
    uid: str
    accession: str
    patient_id: str
    issuer: str
    patient_name: str
    description: str
    modality: str
    study_date: date | None
    images: int
    first_received_at: datetime
    last_received_at: datetime
    state: State
    reason: str
    due_at: datetime | None
    purged_at: datetime | None


@dataclass(frozen=True)
class Step:
    """One event in a study's timeline."""

    at: datetime
    name: str
    detail: str


@dataclass(frozen=True)
class Delivery:
    """How far one result object has got on its way to one peer."""

    peer: str
    state: DeliveryState
    attempts: int
    reason: str
    due_at: datetime | None
    delivered_at: datetime | None
    commit_due_at: datetime | None
    """Set while the peer has yet to commit the object."""
    committed_at: datetime | None
    is_open: bool
    """Whether it is pending, refused or not committed, and so can be withdrawn."""


@dataclass(frozen=True)
class ResultSummary:
    """One result object and its deliveries."""

    id: int
    kind: str
    """A `ResultKind`, or "rejection_note"."""
    sop_instance_uid: str
    series_instance_uid: str
    path: Path | None
    """None once purged."""
    deliveries: tuple[Delivery, ...]


@dataclass(frozen=True)
class AnalysisReport:
    """One analysis of a study, with the result objects that it made."""

    at: datetime
    status: str
    reason: str
    seconds: float
    current: bool
    patient_id: str
    wrong_patient: bool
    """The patient was corrected afterwards, so these results should be removed from the PACS."""
    rejection: Rejection | None
    results: tuple[ResultSummary, ...]


@dataclass(frozen=True)
class NamedPatient:
    """A patient as some of a study's images name them."""

    patient_id: str
    issuer: str
    patient_name: str
    birth_date: str
    sex: str
    accession: str


@dataclass(frozen=True)
class StudyDetail:
    """Everything that the index knows of one study."""

    study: StudySummary
    steps: tuple[Step, ...]
    analyses: tuple[AnalysisReport, ...]
    """Oldest first."""
    patients: tuple[NamedPatient, ...]
    """Empty, unless the study is held because it names several."""


@dataclass(frozen=True)
class AuditEntry:
    """One line of the audit trail."""

    id: int
    at: datetime
    actor: str
    action: str
    study_id: int | None
    accession: str
    detail: str


@dataclass(frozen=True)
class NodeOverview:
    """Counts that describe the whole node. It holds no patient data."""

    studies: dict[State, int]
    pending_deliveries: dict[str, int]
    """By peer."""
    workers: int
    free_disk_mb: float


def open_index(config: Config) -> Index:
    """Opens the data folder and the database that the configuration names."""
    url = config.node.database_url
    return Index(config.node.data_dir, url.get_secret_value() if url else None)


def list_studies(
    index: Index, search: str = "", *, state: State | None = None, limit: int = 50, before: int | None = None
) -> list[StudySummary]:
    """The newest studies. `search` is a whole accession number, patient ID or study UID; `before` a study's number."""
    return find(index, StudyFilter(whole=search, state=state), limit, before)


def find(index: Index, wanted: StudyFilter, limit: int, before: int | None = None) -> list[StudySummary]:
    """The newest studies that match."""
    with index.read() as session:
        return [_copy(StudySummary, row) for row in studies_matching(session, wanted, limit, before)]


def browse(
    index: Index, wanted: StudyFilter, limit: int, before: int | None = None, *, actor: str, whole_first: bool = False
) -> list[StudySummary]:
    """`find` for a person. A list names patients, so the audit trail says who saw which.

    With `whole_first`, the studies whose whole ID or number is the text stand before the `limit` that contain it.
    """
    found = find(index, wanted, limit, before)
    if whole_first and wanted.contains:
        whole = find(index, replace(wanted, whole=wanted.contains, contains=""), limit)
        found = whole + [study for study in found if study not in whole]
    if found:
        audit(index, actor, "listed", detail="studies " + ", ".join(str(study.id) for study in found))
    return found


def show(index: Index, study_id: int, *, actor: str) -> StudyDetail:
    """One study in full. The audit trail records who saw it."""
    with index.write() as session:
        study = locked_study(session, study_id)
        journal.audit(session, actor, "saw", study.id)
        return StudyDetail(
            _copy(StudySummary, study),
            tuple(_copy(Step, step) for step in study.steps),
            tuple(_report(index, analysis) for analysis in study.analyses),
            tuple(_copy(NamedPatient, patient) for patient in study.named_patients),
        )


def rerun(index: Index, study_id: int, *, actor: str) -> None:
    """Examines the study now. It gets new results only if its inputs have changed or its result files are gone."""
    with index.write() as session:
        study = locked_study(session, study_id)
        if study.purged_at:
            raise OperationError(f"The images of study {study_id} were purged; send it again from the PACS")
        if study.current and not _has_its_files(index, study.current):
            studies.outdate_results(study)
        study.due_at, study.may_wait = None, False
        for search in study.searches:
            search.patient = ""  # so that the archives are searched again
        studies.ask_again(study, f"asked for by {actor}")
        journal.audit(session, actor, "re-ran", study.id)


def resend(index: Index, config: Config, study_id: int, *, actor: str, peer: str | None = None) -> int:
    """Sends the current results again, to `peer` or to everyone that they were meant for. Returns how many objects."""
    if peer is not None and not config.reaches(peer):
        raise OperationError(f"No peer with a port or URL is named {peer!r}")
    with index.write() as session:
        study = locked_study(session, study_id)
        analysis = _sendable(index, study)
        names = {peer} if peer else {d.peer for d in analysis.deliveries if not d.unwanted} & config.peers.keys()
        wanted = [(r, name) for r in analysis.results for name in sorted(names) if config.peers[name].takes(r.kind)]
        if not wanted:
            raise OperationError(f"No destination takes the results of study {study_id}; name a peer that does")
        for result, name in wanted:
            studies.send(result, name).requested = True
        for each in study.deliveries:
            if each.result.is_note and each.state is DeliveryState.REFUSED and each.peer in names:
                studies.send(each.result, each.peer)
        studies.follow_if_released(study)
        detail = f"to {', '.join(sorted(names))}"
        journal.note(study, "re-send", f"{detail}, asked for by {actor}")
        journal.audit(session, actor, "re-sent", study.id, detail)
        return len(wanted)


def withdraw(index: Index, study_id: int, *, actor: str, peer: str | None = None) -> int:
    """Gives up on the study's pending, refused or uncommitted results, at `peer` or anywhere. Returns how many."""
    with index.write() as session:
        if count := _withdraw(session, locked_study(session, study_id), actor, peer):
            return count
    raise OperationError(f"No result of study {study_id} is waiting for {peer or 'a peer'}")


def withdraw_from_peer(index: Index, peer: str, *, actor: str) -> int:
    """Stops sending everything that waits for a peer, listed or not. Returns how many objects."""
    timers = DeliveryRow.due_at.is_not(None), DeliveryRow.commit_due_at.is_not(None), DeliveryRow.requested
    waiting = DeliveryRow.peer == peer, or_(*timers, DeliveryRow.state == DeliveryState.REFUSED)
    with index.read() as session:
        numbers = set(session.scalars(select(AnalysisRow.study_id).join(ResultRow).join(DeliveryRow).where(*waiting)))
    count = 0
    for number in sorted(numbers):
        with index.write() as session:
            if study := studies.lock(session, number):
                count += _withdraw(session, study, actor, peer)
    return count


def _withdraw(session: Session, study: StudyRow, actor: str, peer: str | None) -> int:
    pending = [each for each in study.deliveries if each.is_open and peer in (None, each.peer)]
    if not pending:
        return 0
    for each in pending:
        if each.state is not DeliveryState.DELIVERED:
            each.state, each.reason, each.unwanted = DeliveryState.WITHDRAWN, f"asked for by {actor}", True
        each.due_at, each.commit_due_at, each.requested = None, None, False
    studies.follow_if_released(study)
    detail = f"for {', '.join(sorted({each.peer for each in pending}))}"
    journal.note(study, "withdrawn", f"{len(pending)} objects {detail}, asked for by {actor}")
    journal.audit(session, actor, "withdrew", study.id, detail)
    return len(pending)


def delete(index: Index, study_id: int, *, actor: str) -> None:
    """Removes the study's images, results and history from the node. The PACS and the audit trail keep theirs."""
    bin_ = index.files.new_working_path()
    with index.write() as session:
        study = locked_study(session, study_id)
        journal.audit(session, actor, "deleted", study.id, study.uid)
        discard(index, session, study, bin_)
    files.remove(bin_)
    index.erase_traces()


def discard(index: Index, session: Session, study: StudyRow, bin_: Path) -> None:
    """Deletes a locked study's rows, and moves its folder into `bin_`, which the caller removes after the commit."""
    journal.erase_edits(session, study.id)
    session.delete(study)
    session.flush()
    index.files.set_aside(index.files.study_folder(study.uid), bin_)


def audit(index: Index, actor: str, action: str, study_id: int | None = None, detail: str = "") -> None:
    """Adds an entry to the audit trail, in a transaction of its own."""
    with index.write() as session:
        journal.audit(session, actor, action, study_id, detail)


def audit_trail(
    index: Index, study: int | None = None, *, limit: int = 100, before: int | None = None, **conditions: Any
) -> list[AuditEntry]:
    """The newest entries of the audit trail, for one study or for all. `conditions` are those of `AuditFilter`."""
    with index.read() as session:
        rows = journal.audit_trail(session, AuditFilter(study, **conditions), limit, before)
        return [_copy(AuditEntry, row) for row in rows]


def overview(index: Index, config: Config) -> NodeOverview:
    """Counts the studies, the pending deliveries, the running workers and the free disk space."""
    pending = select(DeliveryRow.peer, func.count()).where(DeliveryRow.due_at.is_not(None)).group_by(DeliveryRow.peer)
    with index.read() as session:
        return NodeOverview(
            studies.count_by_state(session),
            dict(session.execute(pending).all()),
            session.scalars(select(func.count()).where(is_running(config))).one(),
            index.files.free_mb(),
        )


def is_running(config: Config) -> ColumnElement[bool]:
    """The condition that a worker was heard of lately. A time far ahead is from before the clock was set back."""
    silence = timedelta(seconds=config.limits.worker_silence_seconds)
    return WorkerRow.seen_at.between(now() - silence, now() + silence)


def locked_study(session: Session, study_id: int) -> StudyRow:
    """The study with this number, which may be any that a person typed."""
    study = studies.lock(session, study_id) if 0 < study_id <= _LARGEST_NUMBER else None
    if study is None:
        raise UnknownStudy(f"There is no study {study_id}")
    return study


def _sendable(index: Index, study: StudyRow) -> AnalysisRow:
    analysis = study.current
    if analysis is None or not analysis.results:
        raise OperationError(f"Study {study.id} has no results")
    if analysis.wrong_patient:
        raise OperationError(f"The results of study {study.id} name another patient than its images now do")
    if study.state is State.HELD:
        raise OperationError(f"Study {study.id} is held, so nothing is sent: {study.reason}")
    if not _has_its_files(index, analysis):
        if study.purged_at:
            raise OperationError(f"The results of study {study.id} were purged; send the study again, and re-run it")
        raise OperationError(f"The result files of study {study.id} are gone; a re-run makes them again")
    if analysis.identity is None:
        raise OperationError(
            f"The results of study {study.id} are outdated, as by a corrected patient or prior, and it has no new ones"
        )
    return analysis


def _has_its_files(index: Index, analysis: AnalysisRow) -> bool:
    return all((index.files.root / result.path).exists() for result in analysis.results if not result.is_note)


def _report(index: Index, analysis: AnalysisRow) -> AnalysisReport:
    results = tuple(
        _copy(
            ResultSummary,
            result,
            path=path if (path := index.files.root / result.path).exists() else None,
            deliveries=tuple(_copy(Delivery, each) for each in result.deliveries),
        )
        for result in analysis.results
    )
    return _copy(AnalysisReport, analysis, current=analysis is analysis.study.current, results=results)


def _copy(kind: type[T], row: object, /, **given: Any) -> T:
    """A value with the row's columns of the same names."""
    names = [field.name for field in fields(kind) if field.name not in given]  # type: ignore[arg-type]
    return kind(**{name: getattr(row, name) for name in names}, **given)
