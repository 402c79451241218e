"""The peers that results are failing to reach now. `health` allows a peer an hour; a person is told at once."""

from dataclasses import dataclass

from dicom_node.service import delivery
from storage.index import Index
from storage.tables import DeliveryRow, StudyRow


@dataclass(frozen=True)
class Outage:
    """Why the last attempts at a peer failed, and the numbers of the studies that wait for it."""

    reason: str
    studies: frozenset[int]


def outages(index: Index) -> dict[str, Outage]:
    """By peer. The reason is that of its newest study."""
    query = delivery.sendable(DeliveryRow.peer, StudyRow.id, DeliveryRow.reason).where(DeliveryRow.reason != "")
    reasons: dict[str, dict[int, str]] = {}
    with index.read() as session:
        for peer, study_id, reason in session.execute(query.distinct()):
            reasons.setdefault(peer, {})[study_id] = reason
    return {peer: Outage(each[max(each)], frozenset(each)) for peer, each in sorted(reasons.items())}
