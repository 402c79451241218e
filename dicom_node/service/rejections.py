"""Keeps one current set of results in each peer, by rejection notes for those that are revised or misfiled."""

from pydicom.uid import KeyObjectSelectionDocumentStorage, generate_uid

from dicom_node.config import Config, Peer
from dicom_node.service import last_rejected
from storage import journal, studies
from storage.files import FileStore
from storage.tables import REJECTION_NOTE, AnalysisRow, DeliveryRow, Rejection, ResultRow, StudyRow


def reject_results(config: Config, study: StudyRow, why: Rejection) -> None:
    """Stops sending all results that the study has now, and takes them back from the peers that allow it."""
    is_misfiled = why is Rejection.MISFILED
    studies.withdraw_results(study, "it names another patient" if is_misfiled else "replaced by a later analysis")
    for analysis in study.analyses:
        analysis.rejection = why if is_misfiled else analysis.rejection or why
        for delivery in analysis.deliveries:
            delivery.commit_due_at = None
            delivery.requested = delivery.requested and not is_misfiled
    if study.current and any(takes_note(peer, study.current) for peer in config.peers.values()):
        last_rejected.remember(FileStore(config.node.data_dir), study.current)
    send_notes(config, study)


def send_notes(config: Config, study: StudyRow) -> None:
    """Makes a note due for each rejected object that a peer may have and has had no note for. It may be repeated."""
    for analysis in (each for each in study.analyses if each.rejection):
        for name, peer in config.peers.items():
            if not takes_note(peer, analysis):
                continue
            sent = [each for each in analysis.deliveries if each.peer == name and _needs_note(each)]
            # An archive refuses a whole note for one object that it lacks, so each doubtful one has its own.
            for group in ([each for each in sent if each.delivered_at], *([e] for e in sent if not e.delivered_at)):
                if group:
                    _add_note(analysis, name, group)


def takes_note(peer: Peer, analysis: AnalysisRow) -> bool:
    """A reporting system replaces a report by itself, and is told only of one under the wrong patient or order."""
    if peer.hl7_port:
        return analysis.rejection is Rejection.MISFILED or analysis.accession != analysis.study.accession
    return peer.rejection_notes


def _needs_note(delivery: DeliveryRow) -> bool:
    may_be_there = delivery.delivered_at or delivery.unanswered
    return bool(may_be_there) and not delivery.rejection_uid and not delivery.result.is_note


def _add_note(analysis: AnalysisRow, peer: str, rejected: list[DeliveryRow]) -> None:
    """The note has no file: it is written from the index whenever it is sent."""
    uid = str(generate_uid(prefix=None))
    note = ResultRow(
        kind=REJECTION_NOTE,
        path=f"notes/{uid}",
        sop_class_uid=str(KeyObjectSelectionDocumentStorage),
        sop_instance_uid=uid,
        series_instance_uid=str(generate_uid(prefix=None)),
    )
    analysis.results.append(note)
    studies.send(note, peer)
    for delivery in rejected:
        delivery.rejection_uid = uid
    journal.note(analysis.study, "rejection note", f"for {len(rejected)} {analysis.rejection} objects at {peer}")
