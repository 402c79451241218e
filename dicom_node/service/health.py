"""Whether the node can take images, and whether its work moves. `/health` and `liver-node check` both ask here."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, or_, select

from dicom_node.config import Config
from dicom_node.service import commitments, delivery
from dicom_node.service.attempt import OUTAGE
from storage.index import Index
from storage.tables import ArrivalRow, AuditRow, DeliveryRow, ImageRow, State, StepRow, StudyRow, now

OVERDUE_MINUTES = 5


@dataclass(frozen=True)
class Stall:
    """Work that does not get done, and what to do about it. Neither names a patient."""

    text: str
    remedy: str


def try_receiving(index: Index) -> None:
    """Writes the rows of a new study as reception does, and takes them back. Raises if the index refuses them."""
    # PostgreSQL does not take back the numbers that it has given out.
    number = None if index.is_sqlite else -1
    with index.write() as session:
        study = StudyRow(id=number, uid="probe", due_at=now())
        study.arrivals.append(ArrivalRow(peer="", called_ae_title=""))
        study.steps.append(StepRow(id=number, name="", detail=""))
        session.add_all([study, AuditRow(id=number, actor="", action="", detail="")])
        session.flush()
        session.add(ImageRow(study_id=study.id, instance="", identity=""))
        session.flush()
        session.rollback()


def stalls(index: Index, config: Config) -> list[Stall]:
    """The studies and deliveries that are overdue or keep failing. A peer may be down for an hour."""
    long_ago = now() - timedelta(minutes=OVERDUE_MINUTES)
    stalled = StudyRow.state == State.WAITING, or_(StudyRow.due_at < long_ago, StudyRow.reason == OUTAGE)
    by_peer = delivery.sendable(DeliveryRow.peer, func.min(DeliveryRow.due_at), func.max(DeliveryRow.attempts))
    with index.read() as session:
        studies = session.scalar(select(func.count()).where(*stalled))
        peers = session.execute(by_peer.group_by(DeliveryRow.peer).order_by(DeliveryRow.peer)).all()
        slow = DeliveryRow.commit_due_at.is_not(None), DeliveryRow.commit_requests > commitments.REQUESTS_IN_AN_HOUR
        uncommitted = session.scalars(select(DeliveryRow.peer).where(*slow).distinct().order_by(DeliveryRow.peer)).all()
    found = []
    if studies:
        text = f"Studies that are overdue, or that a fault of the disk or the database keeps from analysis: {studies}."
        found.append(Stall(text, "`liver-node studies list --state waiting` and the log say why."))
    see_why = "`liver-node studies list --state delivering` and the log say why."
    for peer, earliest, attempts in peers:
        if not config.reaches(peer):
            remedy = f"List it again within a day, or run `liver-node peers withdraw {peer}`."
            found.append(Stall(f"Results wait for {peer}, which is no longer listed.", remedy))
        elif attempts > delivery.ATTEMPTS_IN_AN_HOUR:
            found.append(Stall(f"Results have failed to reach {peer} for over an hour.", see_why))
        elif earliest < long_ago:
            found.append(Stall(f"Results for {peer} have been due for over {OVERDUE_MINUTES} minutes.", see_why))
    for peer in uncommitted:
        remedy = f"Let {peer} call the node with its report, or take commitment out of peers.{peer}."
        found.append(Stall(f"{peer} has not committed results for over an hour, so they are not purged.", remedy))
    return found
