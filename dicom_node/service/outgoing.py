"""The file that a delivery sends: a result as it is, or a rejection note or an HL7 message that is written for it."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydicom import dcmread
from pydicom.dataset import Dataset

from dicom_node.config import Config
from dicom_node.network.archive import Outgoing
from dicom_node.network.hl7 import reports
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.results.folder import FINDINGS_FILE
from dicom_node.service.header import name_two_patients, stored_header
from storage import files
from storage.files import FileStore
from storage.tables import DeliveryRow, Rejection, StudyRow

_CONTROL_ID_LENGTH = 20
_REPLACES = "This replaces the earlier AI results of this study."


def prepare(config: Config, store: FileStore, delivery: DeliveryRow, scratch: Path) -> Outgoing:
    """What must be written goes into the folder `scratch`. If its source is lost, the file is missing too."""
    result, peer = delivery.result, config.peers[delivery.peer]
    path = scratch / str(delivery.id) if peer.hl7_port or result.is_note else store.root / result.path
    if path.parent == scratch:
        scratch.mkdir(mode=0o700, exist_ok=True)
    if peer.hl7_port:
        if message := _message(config, store, delivery):
            path.write_bytes(message)
    elif result.is_note:
        from dicom_node.service.rejection_note import write_note  # few nodes need highdicom in this process

        analysis = result.analysis
        rejected = [each.result for each in analysis.deliveries if each.rejection_uid == result.sop_instance_uid]
        write_note(result, analysis.rejection or Rejection.REVISED, rejected, _source(store, analysis.study), path)
    return Outgoing(path, result.sop_class_uid, result.sop_instance_uid)


def _message(config: Config, store: FileStore, delivery: DeliveryRow) -> bytes | None:
    result, analysis = delivery.result, delivery.result.analysis
    study = analysis.study
    # A report that is sent again after a late withdrawal must not be dropped as a repeat.
    notes = (each for each in study.deliveries if each.result.is_note and each.peer == delivery.peer)
    late = [str(each.id) for each in notes if each.delivered_at and delivery.delivered_at and not result.is_note]
    control_id = files.digest(result.sop_instance_uid, *late)[:_CONTROL_ID_LENGTH]
    envelope = reports.Envelope(config.node.ae_title, config.peers[delivery.peer], control_id, analysis.at)
    examination = reports.Examination(
        analysis.patient_id, analysis.issuer, analysis.patient_name, analysis.accession, study.uid, study.study_date
    )
    if result.is_note:
        return reports.withdrawal(replace(envelope, made=study.last_received_at), examination)
    try:
        findings = json.loads((store.root / result.path).with_name(FINDINGS_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    earlier = (d for each in study.analyses[:-1] if each.rejection is Rejection.REVISED for d in each.deliveries)
    is_revision = any(each.peer == delivery.peer and each.delivered_at for each in earlier)
    lines = [*[_REPLACES] * is_revision, *findings["impression"], findings["disclaimer"]]
    return reports.preliminary(envelope, replace(examination, birth_date=study.birth_date, sex=study.sex), lines)


def _source(store: FileStore, study: StudyRow) -> Dataset:
    """A note names the patient that the study now has, as the archive does. It finds the objects by their UIDs."""
    for path in store.images(study.uid):
        with suppress(*DAMAGED_FILE_ERRORS):
            header = stored_header(path)
            if header.accession == study.accession and not name_two_patients(header, study):
                return dcmread(path, stop_before_pixels=True)
    source = Dataset()
    source.StudyInstanceUID, source.AccessionNumber = study.uid, study.accession
    source.PatientID, source.IssuerOfPatientID, source.PatientName = study.patient_id, study.issuer, study.patient_name
    source.PatientBirthDate, source.PatientSex = study.birth_date, study.sex
    return source
