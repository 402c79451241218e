"""Brings each result to each of its destinations, again and again until it is acknowledged or refused for good."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from dicom_node.config import Config
from dicom_node.network import connect
from dicom_node.network.archive import FILE_LOST, NO_ANSWER, Outlook, PeerError, Problem
from dicom_node.results.kinds import ResultKind
from dicom_node.service import outgoing, rejections
from storage import files, journal, studies
from storage.files import Absence
from storage.index import Index
from storage.tables import REJECTION_NOTE, AnalysisRow, DeliveryRow, DeliveryState, ResultRow, State, StudyRow, now

log = logging.getLogger(__name__)

ATTEMPTS_IN_AN_HOUR = 120
ATTEMPTS_IN_A_DAY = ATTEMPTS_IN_AN_HOUR + 23 * 12
_UNLISTED = Problem("the peer is no longer listed with a port")
_NO_ACCESSION = Problem("the study has no accession number or patient ID to file the impression under", Outlook.FINAL)
_NOTHING_TO_HIDE = (0xA770, 0xA772, 0xA774)
"""An archive's answers to a rejection note that it has had, or whose objects it lacks or hides already."""
_STUDIES_PER_ROUND = 20


class Lane(NamedTuple):
    """The deliveries to one peer that are made one after another.

    The kinds of object that the peer has left unanswered have a lane of their own, where time-outs delay nothing else.
    """

    peer: str
    unanswered: bool = False


def back_off(attempts: int) -> timedelta:
    """The wait before the next attempt: short in the first hour, which covers a restart of the PACS, then longer."""
    return timedelta(seconds=min(2**attempts, 30) if attempts <= ATTEMPTS_IN_AN_HOUR else 300)


def address(config: Config, root: Path, analysis: AnalysisRow, destinations: Iterable[str]) -> None:
    """Makes each result due for each destination that takes its kind and has not had it.

    So it does for a peer that an administrator has named, and that a hold or a revision has kept waiting.
    """
    for delivery in analysis.deliveries:
        delivery.due_at = delivery.due_at and max(delivery.due_at, now())  # it was withheld, and is not overdue
    requests = [each for each in analysis.study.deliveries if each.requested and each.state is DeliveryState.WITHDRAWN]
    owed = {each.peer for each in requests if config.reaches(each.peer)}
    for each in requests:
        each.requested = False
    for peer in sorted({*destinations, *owed}):
        for result in analysis.results:
            served = [d.peer for d in result.deliveries if d.state is not DeliveryState.WITHDRAWN or d.unwanted]
            if peer not in served and config.peers[peer].takes(result.kind) and (root / result.path).exists():
                studies.send(result, peer).requested = peer in owed


def sendable(*columns: Any) -> Select:
    """A query on the pending deliveries that may be sent: rejection notes, and the results of released studies."""
    is_free = or_(StudyRow.state.not_in(studies.WITHHELD), ResultRow.kind == REJECTION_NOTE)
    query = select(*columns).select_from(DeliveryRow).join(ResultRow).join(AnalysisRow).join(StudyRow)
    return query.where(DeliveryRow.due_at.is_not(None), is_free)


_KINDS = sendable(DeliveryRow.peer, ResultRow.kind).distinct()


def lanes_due(index: Index) -> set[Lane]:
    """The lanes in which a delivery is due now."""
    with index.read() as session:
        due = session.execute(_KINDS.where(DeliveryRow.due_at <= now())).all()
        unanswered = _unanswered(session) if due else set()
    return {Lane(peer, (peer, kind) in unanswered) for peer, kind in due}


def deliver(config: Config, index: Index, lane: Lane) -> None:
    """One round in one lane, with a connection for each study."""
    unreachable = None
    for study_id, kinds in _studies_due(index, lane):
        claimed = _claim(config, index, study_id, lane.peer, kinds)
        problems: dict[int, Problem | None] = {}
        if unreachable is None:
            try:
                problems.update(_send(config, index, lane.peer, claimed))
            except PeerError as error:
                unreachable = Problem(str(error)) if config.reaches(lane.peer) else _UNLISTED
        if unreachable:
            problems = dict.fromkeys(claimed, unreachable) | problems
        _record(config, index, study_id, lane.peer, claimed, problems)


def _unanswered(session: Session) -> set[tuple[str, str]]:
    """Each peer with each kind of object that it has left unanswered."""
    return {(peer, kind) for peer, kind in session.execute(_KINDS.where(DeliveryRow.reason == NO_ANSWER.text))}


def _studies_due(index: Index, lane: Lane) -> Iterator[tuple[int, set[str]]]:
    """Each study with the lane's kinds. They are chosen one at a time, fresh ones first, so a backlog delays none."""
    done: list[int] = []
    while len(done) < _STUDIES_PER_ROUND:
        query = sendable(AnalysisRow.study_id).where(DeliveryRow.peer == lane.peer, DeliveryRow.due_at <= now())
        with index.read() as session:
            unanswered = {kind for peer, kind in _unanswered(session) if peer == lane.peer}
            kinds = unanswered if lane.unanswered else {*ResultKind, REJECTION_NOTE} - unanswered
            query = query.where(ResultRow.kind.in_(kinds), AnalysisRow.study_id.not_in(done))
            study_id = session.scalar(query.order_by(DeliveryRow.attempts > 0, DeliveryRow.due_at).limit(1))
        if study_id is None:
            return
        done.append(study_id)
        yield study_id, set(kinds)


def _claim(config: Config, index: Index, study_id: int, peer: str, kinds: set[str]) -> list[int]:
    """Sets the next attempt's time before this one is made, so that an attempt that never ends is backed off too."""
    with index.write() as session:
        if (study := studies.lock(session, study_id)) is None:
            return []
        is_released = study.state not in studies.WITHHELD
        if is_released and study.may_wait and Absence.AWAITED in index.files.absences(study.uid).values():
            studies.make_due(study, now())  # images were refused while the index could not be told
            return []
        claimed = []
        # An archive gets notes last, so that the new results are there when the old ones vanish. A reporting system
        # gets them first, or it might withdraw the new report under the same accession number.
        notes_first = peer in config.peers and bool(config.peers[peer].hl7_port)
        for delivery in sorted(study.deliveries, key=lambda each: each.result.is_note != notes_first):
            result = delivery.result
            if delivery.peer != peer or not delivery.due_at or result.kind not in kinds:
                continue
            if not (is_released or result.is_note):
                continue
            if peer in config.peers and not _takes(config, peer, result):
                studies.withdraw([delivery], "the peer no longer takes this kind")
                delivery.requested = False
            elif (
                delivery.reason == _UNLISTED.text and not config.reaches(peer) and delivery.attempts > ATTEMPTS_IN_A_DAY
            ):
                studies.withdraw([delivery], _UNLISTED.text)
                journal.note(study, "withdrawn", f"{peer} has not been listed for a day")
            else:
                delivery.attempts += 1
                delivery.unanswered += 1
                delivery.due_at = now() + back_off(delivery.attempts)
                claimed.append(delivery.id)
        return claimed


def _takes(config: Config, name: str, result: ResultRow) -> bool:
    peer = config.peers[name]
    return bool(peer.rejection_notes or peer.hl7_port) if result.is_note else peer.takes(result.kind)


def _send(config: Config, index: Index, peer: str, claimed: list[int]) -> Iterator[tuple[int, Problem | None]]:
    """Each delivery with its problem, if any. It stops when the next is withdrawn, or more images of the study come."""
    if not claimed:
        return
    destination, scratch = connect.destination(config, peer), index.files.new_working_path()

    def is_sendable() -> bool:
        with index.read() as session:
            return bool(session.scalar(sendable(DeliveryRow.id).where(DeliveryRow.id == next(iter(objects)))))

    try:
        objects = {}
        with index.read() as session:
            for delivery in filter(None, (session.get(DeliveryRow, number) for number in claimed)):
                analysis = delivery.result.analysis
                if config.peers[peer].hl7_port and not (analysis.accession and analysis.patient_id):
                    yield delivery.id, _NO_ACCESSION
                else:
                    objects[delivery.id] = outgoing.prepare(config, index.files, delivery, scratch)
        with closing(destination.store(list(objects.values()), is_sendable)) as problems:
            for number, problem in zip(list(objects), problems, strict=False):
                del objects[number]
                yield number, problem
    finally:
        files.remove(scratch)


def _record(
    config: Config, index: Index, study_id: int, peer: str, claimed: list[int], problems: dict[int, Problem | None]
) -> None:
    with index.write() as session:
        study = studies.lock(session, study_id)
        if study is None:
            return
        delivered, news, lost = [], set(), []
        for delivery in (delivery for delivery in study.deliveries if delivery.id in claimed):
            problem = problems.get(delivery.id)
            delivery.unanswered -= problem != NO_ANSWER
            if delivery.id not in problems:
                continue
            if problem is None or (delivery.result.is_note and problem.status in _NOTHING_TO_HIDE):
                _mark_delivered(config, delivery)
                delivered.append(delivery)
            elif delivery.due_at and problem == FILE_LOST:
                lost.append(delivery)
            elif delivery.due_at and _mark_failed(delivery, problem):
                news.add((delivery.state is DeliveryState.REFUSED, problem.text))
        _tell(session, study, peer, delivered, len(problems), news)
        if lost:
            _remake(study, lost)
        rejections.send_notes(config, study)  # for an object that was rejected while it was on its way
        studies.follow_if_released(study)


def _mark_delivered(config: Config, delivery: DeliveryRow) -> None:
    delivery.state, delivery.reason, delivery.requested = DeliveryState.DELIVERED, "", False
    delivery.due_at, delivery.delivered_at = None, now()
    if config.peers[delivery.peer].commitment and not delivery.result.analysis.rejection:
        delivery.commit_due_at = now()
    if delivery.result.is_note and config.peers[delivery.peer].hl7_port:
        _repeat_report(delivery)


def _repeat_report(withdrawal: DeliveryRow) -> None:
    """A withdrawal names only patient and order, so one that comes late may take the new report back as well."""
    old = withdrawal.result.analysis
    current = old.study.analyses[-1]
    if current.accession == old.accession and not current.rejection and old.study.state is not State.HELD:
        for each in current.deliveries:
            if each.peer == withdrawal.peer and each.state is DeliveryState.DELIVERED:
                studies.send(each.result, each.peer)


def _mark_failed(delivery: DeliveryRow, problem: Problem) -> bool:
    """Sets the next attempt, or gives up. Returns whether either is news."""
    is_news = problem.text != delivery.reason
    if is_news and (problem == _UNLISTED or problem.outlook is Outlook.DOUBTFUL):
        # The peer has until the end of a day to mend this. Past the first hour, `/health` must go on failing.
        delivery.attempts = min(delivery.attempts, ATTEMPTS_IN_AN_HOUR + 1)
    delivery.reason, delivery.due_at = problem.text, now() + back_off(delivery.attempts)
    has_lasted = problem.outlook is Outlook.DOUBTFUL and delivery.attempts > ATTEMPTS_IN_A_DAY
    if problem.outlook is Outlook.FINAL or has_lasted:
        delivery.state, delivery.due_at = DeliveryState.REFUSED, None
        return True
    return is_news


def _tell(
    session: Session, study: StudyRow, peer: str, delivered: list[DeliveryRow], tried: int, news: set[tuple[bool, str]]
) -> None:
    if delivered:
        notes = sum(each.result.is_note for each in delivered)
        among = f", with {notes} rejection {'note' if notes == 1 else 'notes'}" if notes else ""
        journal.note(study, "delivered", f"{len(delivered)} of {tried} objects to {peer}{among}")
        journal.audit(session, "node", "delivered", study.id, f"to {peer}")
        log.info("Study %d: delivered %d of %d objects to %s", study.id, len(delivered), tried, peer)
    for is_final, problem in sorted(news):
        journal.note(study, "delivery refused" if is_final else "delivery failed", f"{peer}: {problem}")
        outlook = "for good" if is_final else "and will be repeated"
        log.warning("Study %d: delivery to %s failed %s: %s", study.id, peer, outlook, problem)


def _remake(study: StudyRow, lost: list[DeliveryRow]) -> None:
    log.warning("Study %d: result files are lost", study.id)
    studies.withdraw(lost, FILE_LOST.text)
    studies.outdate_results(study)
    if study.purged_at:
        studies.conclude(study, State.FAILED, "its result files are lost and its images purged; send it again")
    else:
        studies.ask_again(study, "result files were lost")
