"""Has an archive commit the results that it was sent. Until it has, their study is not settled, and so not purged."""

import logging
from datetime import timedelta
from functools import partial

from pydicom.uid import generate_uid
from sqlalchemy import select

from dicom_node.config import Config
from dicom_node.network.archive import PeerError
from dicom_node.network.dimse import commitment
from dicom_node.network.dimse.commitment import CommitmentReport
from dicom_node.service import retries
from storage import journal, studies
from storage.index import Index
from storage.tables import AnalysisRow, DeliveryRow, DeliveryState, ResultRow, StudyRow, now

log = logging.getLogger(__name__)

REQUESTS_IN_AN_HOUR = 7
MOST_FAILURES = 3
"""An object that the archive cannot commit is sent again, until it has failed this often."""
_STUDY = select(AnalysisRow.study_id).join(ResultRow).join(DeliveryRow)


def back_off(requests: int) -> timedelta:
    """How long the archive has to report, before it is asked again."""
    return min(timedelta(seconds=15 * 2 ** min(requests, 10)), retries.LONGEST_WAIT)


def request_next(config: Config, index: Index, peer: str) -> None:
    """Asks the peer to commit the objects of the study that has been due longest."""
    due = _STUDY.where(DeliveryRow.peer == peer, retries.is_due(DeliveryRow.commit_due_at))
    with index.write() as session:
        study_id = session.scalar(due.order_by(DeliveryRow.commit_due_at).limit(1))
        if study_id is None or (study := studies.lock(session, study_id)) is None:
            return
        waiting = [each for each in study.deliveries if each.peer == peer and each.commit_due_at]
        is_asked = peer in config.peers and config.peers[peer].commitment
        # A request that is repeated gets a UID of its own under the first, so that a late report on either counts.
        root = next(filter(None, (each.transaction_uid for each in waiting)), str(generate_uid(prefix=None)))
        requests = 1 + max((each.commit_requests for each in waiting), default=0)
        for each in waiting:
            each.transaction_uid, each.commit_requests = root, requests
            each.commit_due_at = now() + back_off(requests) if is_asked or peer not in config.peers else None
        objects = [(each.result.sop_class_uid, each.result.sop_instance_uid) for each in waiting]
        if waiting and is_asked and requests == 1:
            journal.note(study, "commitment asked", f"{len(objects)} objects at {peer}")
        studies.follow_if_released(study)
    try:
        if objects and is_asked:
            commitment.request(config, config.peers[peer], f"{root}.{requests}", objects, partial(record, index, peer))
    except PeerError as error:
        _record_problem(index, study_id, peer, str(error))


def record(index: Index, peer: str, report: CommitmentReport) -> None:
    """Takes a peer's report. One on a transaction that is not, or no longer, open with that peer changes nothing."""
    root = report.transaction_uid.rpartition(".")[0]
    with index.write() as session:
        study_id = session.scalar(_STUDY.where(DeliveryRow.peer == peer, DeliveryRow.transaction_uid == root).limit(1))
        if study_id is None or (study := studies.lock(session, study_id)) is None:
            return
        waiting = [each for each in study.deliveries if each.transaction_uid == root and each.commit_due_at]
        committed = [each for each in waiting if each.result.sop_instance_uid in report.committed]
        for each in committed:
            each.commit_due_at, each.committed_at, each.reason = None, now(), ""
        if committed:
            journal.note(study, "committed", f"{len(committed)} of {len(waiting)} objects at {peer}")
        for each in waiting:
            if (status := report.failed.get(each.result.sop_instance_uid)) is not None:
                _send_again(study, each, f"it could not commit the object (status {status:04X})")
        studies.follow_if_released(study)


def _send_again(study: StudyRow, delivery: DeliveryRow, reason: str) -> None:
    failures = delivery.commit_failures + 1
    studies.send(delivery.result, delivery.peer)
    delivery.commit_failures, delivery.reason = failures, reason
    if failures >= MOST_FAILURES:
        delivery.state, delivery.due_at = DeliveryState.REFUSED, None
    else:  # an archive may acknowledge an object some time before it can find it
        delivery.due_at, delivery.attempts = now() + timedelta(seconds=30), 5
    journal.note(study, "commitment failed", f"{delivery.peer}: {reason}")
    log.warning("Study %d: %s: %s", study.id, delivery.peer, reason)


def _record_problem(index: Index, study_id: int, peer: str, problem: str) -> None:
    log.warning("Study %d: the request for commitment to %s failed and will be repeated: %s", study_id, peer, problem)
    with index.write() as session:
        if study := studies.lock(session, study_id):
            for each in (each for each in study.deliveries if each.peer == peer and each.commit_due_at):
                each.reason = problem
            journal.note(study, "commitment failed", f"{peer}: {problem}")
            studies.follow_if_released(study)
