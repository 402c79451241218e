"""Brings each result to each of its destinations, again and again until it is acknowledged."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from dicom_node.config import Config
from dicom_node.network.dimse import sender
from dicom_node.results.kinds import ResultKind
from storage import journal, studies
from storage.files import Absence
from storage.index import Index
from storage.tables import AnalysisRow, DeliveryRow, DeliveryState, ResultRow, State, StudyRow, now

log = logging.getLogger(__name__)

ATTEMPTS_IN_AN_HOUR = 120
ATTEMPTS_IN_A_DAY = ATTEMPTS_IN_AN_HOUR + 23 * 12
_UNLISTED = "the peer is no longer listed with a port"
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
    """Makes each result due for each destination that takes its kind and has not had it."""
    for delivery in analysis.deliveries:
        delivery.due_at = delivery.due_at and max(delivery.due_at, now())  # it was withheld, and is not overdue
    for peer in sorted(destinations):
        for result in analysis.results:
            served = [d.peer for d in result.deliveries if d.state is not DeliveryState.WITHDRAWN or d.unwanted]
            if peer not in served and result.kind in config.peers[peer].results and (root / result.path).exists():
                studies.send(result, peer)


def sendable(*columns: Any) -> Select:
    """A query on the pending deliveries of the studies whose results may be sent."""
    query = select(*columns).select_from(DeliveryRow).join(ResultRow).join(AnalysisRow).join(StudyRow)
    return query.where(DeliveryRow.due_at.is_not(None), StudyRow.state.not_in(studies.WITHHELD))


_KINDS = sendable(DeliveryRow.peer, ResultRow.kind).distinct()


def lanes_due(index: Index) -> set[Lane]:
    """The lanes in which a delivery is due now."""
    with index.read() as session:
        due = session.execute(_KINDS.where(DeliveryRow.due_at <= now())).all()
        unanswered = _unanswered(session) if due else set()
    return {Lane(peer, (peer, kind) in unanswered) for peer, kind in due}


def deliver(config: Config, index: Index, lane: Lane) -> None:
    """One round in one lane, with an association for each study."""
    unreachable = None
    for study_id, kinds in _studies_due(index, lane):
        claimed = _claim(config, index, study_id, lane.peer, kinds)
        problems: dict[int, str | None] = {}
        if unreachable is None:
            try:
                problems.update(_send(config, index, lane.peer, claimed))
            except sender.PeerError as error:
                unreachable = str(error) if is_listed(config, lane.peer) else _UNLISTED
        if unreachable:
            problems = dict.fromkeys(claimed, unreachable) | problems
        _record(index, study_id, lane.peer, problems)


def is_listed(config: Config, peer: str) -> bool:
    """Whether the configuration has this peer, with a port to send to."""
    return peer in config.peers and config.peers[peer].port is not None


def _unanswered(session: Session) -> set[tuple[str, str]]:
    """Each peer with each kind of object that it has left unanswered."""
    return {(peer, kind) for peer, kind in session.execute(_KINDS.where(DeliveryRow.reason == sender.NO_ANSWER))}


def _studies_due(index: Index, lane: Lane) -> Iterator[tuple[int, set[str]]]:
    """Each study with the lane's kinds. They are chosen one at a time, fresh ones first, so a backlog delays none."""
    done: list[int] = []
    while len(done) < _STUDIES_PER_ROUND:
        query = sendable(AnalysisRow.study_id).where(DeliveryRow.peer == lane.peer, DeliveryRow.due_at <= now())
        with index.read() as session:
            unanswered = {kind for peer, kind in _unanswered(session) if peer == lane.peer}
            kinds = unanswered if lane.unanswered else set(ResultKind) - unanswered
            query = query.where(ResultRow.kind.in_(kinds), AnalysisRow.study_id.not_in(done))
            study_id = session.scalar(query.order_by(DeliveryRow.attempts > 0, DeliveryRow.due_at).limit(1))
        if study_id is None:
            return
        done.append(study_id)
        yield study_id, set(kinds)


def _claim(config: Config, index: Index, study_id: int, peer: str, kinds: set[str]) -> dict[int, tuple[str, Path]]:
    """Sets the next attempt's time before this one is made, so that an attempt that never ends is backed off too."""
    with index.write() as session:
        study = studies.lock(session, study_id)
        if study is None or study.state in studies.WITHHELD:
            return {}
        if study.may_wait and Absence.AWAITED in index.files.absences(study.uid).values():
            studies.make_due(study, now())  # images were refused while the index could not be told
            return {}
        claimed = {}
        for delivery in study.deliveries:
            if delivery.peer != peer or not delivery.due_at or delivery.result.kind not in kinds:
                continue
            if peer in config.peers and delivery.result.kind not in config.peers[peer].results:
                studies.withdraw([delivery], "the peer no longer takes this kind")
            elif delivery.reason == _UNLISTED and not is_listed(config, peer) and delivery.attempts > ATTEMPTS_IN_A_DAY:
                studies.withdraw([delivery], _UNLISTED)
                journal.note(study, "withdrawn", f"{peer} has not been listed for a day")
            else:
                delivery.attempts += 1
                delivery.due_at = now() + back_off(delivery.attempts)
                claimed[delivery.id] = delivery.result.sop_class_uid, index.files.root / delivery.result.path
        return claimed


def _send(
    config: Config, index: Index, peer: str, claimed: dict[int, tuple[str, Path]]
) -> Iterator[tuple[int, str | None]]:
    """Each delivery with its problem, if any. It stops when the next is withdrawn, or more images of the study come."""
    numbers = list(claimed)

    def is_sendable() -> bool:
        with index.read() as session:
            return bool(session.scalar(sendable(DeliveryRow.id).where(DeliveryRow.id == numbers[0])))

    with closing(sender.store(config, peer, list(claimed.values()), is_sendable)) as problems:
        for problem in problems:
            yield numbers.pop(0), problem


def _record(index: Index, study_id: int, peer: str, problems: dict[int, str | None]) -> None:
    with index.write() as session:
        study = studies.lock(session, study_id)
        if study is None:
            return
        delivered, news, lost = 0, set(), []
        for delivery in (delivery for delivery in study.deliveries if delivery.id in problems):
            if (problem := problems[delivery.id]) is None:
                delivery.state, delivery.reason = DeliveryState.DELIVERED, ""
                delivery.due_at, delivery.delivered_at = None, now()
                delivered += 1
            elif delivery.due_at and problem == sender.FILE_LOST:
                lost.append(delivery)
            elif delivery.due_at:
                if problem == _UNLISTED != delivery.reason:
                    delivery.attempts = 1  # the day that the peer has to come back starts now
                news |= {problem} - {delivery.reason}
                delivery.reason, delivery.due_at = problem, now() + back_off(delivery.attempts)
        if delivered:
            journal.note(study, "delivered", f"{delivered} of {len(problems)} objects to {peer}")
            journal.audit(session, "node", "delivered", study_id, f"to {peer}")
            log.info("Study %d: delivered %d of %d objects to %s", study_id, delivered, len(problems), peer)
        for problem in sorted(news):
            journal.note(study, "delivery failed", f"{peer}: {problem}")
            log.warning("Study %d: delivery to %s failed and will be repeated: %s", study_id, peer, problem)
        if lost:
            _remake(study, lost)
        if study.state in studies.WITH_RESULTS:
            studies.follow_deliveries(study, study.analyses[-1])


def _remake(study: StudyRow, lost: list[DeliveryRow]) -> None:
    log.warning("Study %d: result files are lost", study.id)
    studies.withdraw(lost, sender.FILE_LOST)
    studies.outdate_results(study)
    if study.purged_at:
        studies.conclude(study, State.FAILED, "its result files are lost and its images purged; send it again")
    else:
        studies.ask_again(study, "result files were lost")
