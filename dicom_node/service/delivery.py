"""Brings each result to each of its destinations, again and again until it is acknowledged."""

import logging
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from sqlalchemy import select

from dicom_node.config import Config
from dicom_node.network.dimse import sender
from storage import journal, studies
from storage.index import Index
from storage.tables import AnalysisRow, DeliveryRow, DeliveryState, ResultRow, StudyRow, now

log = logging.getLogger(__name__)

_STUDIES_PER_ROUND = 20


def back_off(attempts: int) -> timedelta:
    """The wait before the next attempt: short in the first hour, which covers a restart of the PACS, then longer."""
    return timedelta(seconds=min(2**attempts, 30) if attempts <= 120 else 300)


def address(config: Config, root: Path, analysis: AnalysisRow, destinations: Iterable[str]) -> None:
    """Makes each result due for each destination that takes its kind and has not had it."""
    for peer in sorted(destinations):
        for result in analysis.results:
            served = any(d.peer == peer and d.state is not DeliveryState.WITHDRAWN for d in result.deliveries)
            if not served and result.kind in config.peers[peer].results and (root / result.path).exists():
                studies.send(result, peer)


def peers_due(index: Index) -> list[str]:
    """The names of the peers for which a delivery is due now."""
    with index.read() as session:
        return list(session.scalars(select(DeliveryRow.peer).where(DeliveryRow.due_at <= now()).distinct()))


def deliver(config: Config, index: Index, peer: str) -> None:
    """One round for one peer, with an association for each study."""
    unreachable = None
    for study_id in _studies_due(index, peer):
        claimed = _claim(config, index, study_id, peer)
        problems: list[str | None] = []
        if unreachable is None:
            try:
                problems.extend(sender.store(config, peer, list(claimed.values())))
            except sender.PeerError as error:
                unreachable = str(error)
        problems += [unreachable] * (len(claimed) - len(problems))
        _record(index, study_id, peer, dict(zip(claimed, problems, strict=True)))


def _studies_due(index: Index, peer: str) -> list[int]:
    """Fresh results go before those that have failed, so a backlog delays nobody's new study."""
    query = (
        select(AnalysisRow.study_id)
        .join(ResultRow)
        .join(DeliveryRow)
        .where(DeliveryRow.peer == peer, DeliveryRow.due_at <= now())
        .order_by(DeliveryRow.attempts > 0, DeliveryRow.due_at)
    )
    with index.read() as session:
        return list(dict.fromkeys(session.scalars(query)))[:_STUDIES_PER_ROUND]


def _claim(config: Config, index: Index, study_id: int, peer: str) -> dict[int, tuple[str, Path]]:
    """Sets the next attempt's time before this one is made, so that an attempt that never ends is backed off too."""
    with index.write() as session:
        study = studies.lock(session, study_id)
        if study is None:
            return {}
        pending = [delivery for delivery in _deliveries(study) if delivery.peer == peer and delivery.due_at]
        if peer in config.peers:
            unwanted = (delivery for delivery in pending if delivery.result.kind not in config.peers[peer].results)
            studies.withdraw(unwanted, "the peer no longer takes this kind")
        claimed = {}
        for delivery in pending:
            if delivery.due_at:
                delivery.attempts += 1
                delivery.due_at = now() + back_off(delivery.attempts)
                claimed[delivery.id] = delivery.result.sop_class_uid, index.files.root / delivery.result.path
        return claimed


def _record(index: Index, study_id: int, peer: str, problems: dict[int, str | None]) -> None:
    with index.write() as session:
        study = studies.lock(session, study_id)
        if study is None:
            return
        delivered, news = 0, set()
        for delivery in (delivery for delivery in _deliveries(study) if delivery.id in problems):
            if (problem := problems[delivery.id]) is None:
                delivery.state, delivery.reason = DeliveryState.DELIVERED, ""
                delivery.due_at, delivery.delivered_at = None, now()
                delivered += 1
            elif delivery.due_at:
                news |= {problem} - {delivery.reason}
                delivery.reason, delivery.due_at = problem, now() + back_off(delivery.attempts)
        if delivered:
            journal.note(study, "delivered", f"{delivered} of {len(problems)} objects to {peer}")
            journal.audit(session, "node", "delivered", study_id, f"to {peer}")
            log.info("Study %d: delivered %d of %d objects to %s", study_id, delivered, len(problems), peer)
        for problem in sorted(news):
            journal.note(study, "delivery failed", f"{peer}: {problem}")
            log.warning("Study %d: delivery to %s failed and will be repeated: %s", study_id, peer, problem)
        if study.state in studies.WITH_RESULTS:
            studies.follow_deliveries(study, study.analyses[-1])


def _deliveries(study: StudyRow) -> list[DeliveryRow]:
    return [delivery for analysis in study.analyses for delivery in analysis.deliveries]
