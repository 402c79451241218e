"""Storage commitment, push model: the request, and the archive's report on the same association or on a new one."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from pydicom.dataset import Dataset
from pynetdicom import build_context, evt
from pynetdicom.presentation import PresentationContext

from dicom_node.config import Config, Peer
from dicom_node.network import contexts
from dicom_node.network.archive import PeerError
from dicom_node.network.dimse.sender import requesting

_REQUEST_ACTION = 1
_PROCESSING_FAILURE = 0x0110
_REPORT_SECONDS = 1
"""How long the association stays open for a report. An archive that is slower must open its own."""


@dataclass(frozen=True)
class CommitmentReport:
    """An archive's answer to one request."""

    transaction_uid: str
    committed: frozenset[str]
    failed: Mapping[str, int]
    """The failure reason, by SOP Instance UID."""


ReportHandler = Callable[[CommitmentReport], None]


def request(
    config: Config, peer: Peer, transaction_uid: str, objects: Iterable[tuple[str, str]], on_report: ReportHandler
) -> None:
    """Asks the peer to commit these SOP classes and instances. Raises `PeerError` unless it takes the request."""
    action = Dataset()
    action.TransactionUID = transaction_uid
    action.ReferencedSOPSequence = [_reference(*each) for each in objects]
    answered = threading.Event()
    with requesting(config, peer, contexts.COMMITMENT, "storage commitment") as association:
        association.bind(evt.EVT_N_EVENT_REPORT, take_report, [on_report])
        response, _ = association.send_n_action(
            action, _REQUEST_ACTION, contexts.COMMITMENT, contexts.COMMITMENT_INSTANCE
        )
        association.bind(evt.EVT_PDU_SENT, lambda _: answered.set())
        if (status := response.get("Status")) != 0:
            how = "did not answer" if status is None else f"answered status {status:04X} to"
            raise PeerError(f"it {how} the request for storage commitment")
        answered.wait(_REPORT_SECONDS)


def report_context() -> PresentationContext:
    """What the listener accepts from an archive that calls with a report."""
    context = build_context(contexts.COMMITMENT)
    context.scu_role, context.scp_role = False, True
    return context


def take_report(event: evt.Event, on_report: ReportHandler) -> tuple[int, None]:
    """Handles an N-EVENT-REPORT. If `on_report` raises, the archive is answered with a failure."""
    report = event.event_information
    failed = {
        str(item.ReferencedSOPInstanceUID): item.get("FailureReason") or _PROCESSING_FAILURE
        for item in report.get("FailedSOPSequence") or ()
    }
    committed = {str(item.ReferencedSOPInstanceUID) for item in report.get("ReferencedSOPSequence") or ()}
    on_report(CommitmentReport(str(report.TransactionUID), frozenset(committed - failed.keys()), failed))
    return 0, None


def _reference(sop_class_uid: str, sop_instance_uid: str) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = sop_class_uid, sop_instance_uid
    return item
