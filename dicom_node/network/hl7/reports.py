"""The impression as a preliminary ORU^R01, and the message that takes one back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from dicom_node.config import Peer
from dicom_node.network.hl7.messages import Field, compose, time_stamp
from dicom_node.results.identity import PRODUCT

_SERVICE = ("LIVER-AI", "AI liver report (research)", "L")
_IMPRESSION = ("19005-8", "Radiology Imaging study [Impression] (narrative)", "LN")
_STUDY_UID = ("110180", "Study Instance UID", "DCM")
_WITHDRAWN = "The AI results that were sent under this patient and accession number are withdrawn. Disregard them."


@dataclass(frozen=True)
class Examination:
    """The patient and the order that a report is filed under, as DICOM gives them."""

    patient_id: str
    issuer: str
    patient_name: str
    accession: str
    study_uid: str
    study_date: date | None
    birth_date: str = ""
    sex: str = ""


@dataclass(frozen=True)
class Envelope:
    """Who sends a message to whom. A message that is sent again keeps its control ID and its time."""

    application: str
    peer: Peer
    control_id: str
    made: datetime


def preliminary(envelope: Envelope, examination: Examination, lines: Sequence[str]) -> bytes:
    """The report with one OBX for each line. A later one for the same accession number replaces it."""
    return _report(envelope, examination, lines, "P", "P")


def withdrawal(envelope: Envelope, examination: Examination) -> bytes:
    """Says that the report was filed under the wrong patient or order."""
    return _report(envelope, examination, [_WITHDRAWN], "X", "W")


def _report(envelope: Envelope, exam: Examination, lines: Sequence[str], status: str, line_status: str) -> bytes:
    authority = next((hl7 for hl7, dicom in envelope.peer.issuers.items() if dicom == exam.issuer), exam.issuer)
    family, given, middle, prefix, suffix = [*exam.patient_name.partition("=")[0].split("^"), *[""] * 4][:5]
    patient: dict[int, Field] = {
        1: "1",
        3: (exam.patient_id, "", "", authority, "MR"),
        5: (family, given, middle, suffix, prefix),
        7: exam.birth_date,
        8: exam.sex,
    }
    order: dict[int, Field] = {
        1: "1",
        3: exam.accession,
        4: _SERVICE,
        7: f"{exam.study_date:%Y%m%d}" if exam.study_date else "",
        18: exam.accession,
        22: time_stamp(envelope.made),
        24: "RAD",
        25: status,
    }
    values = [*(("TX", _IMPRESSION, line) for line in lines), ("ST", _STUDY_UID, exam.study_uid)]
    observations: list[tuple[str, Mapping[int, Field]]] = [
        ("OBX", {1: str(number), 2: kind, 3: code, 4: str(number), 5: value, 11: line_status})
        for number, (kind, code, value) in enumerate(values, start=1)
    ]
    header: dict[int, Field] = {
        3: envelope.application,
        4: PRODUCT,
        5: envelope.peer.hl7_application or "",
        6: envelope.peer.hl7_facility or "",
        7: time_stamp(envelope.made),
        9: ("ORU", "R01", "ORU_R01"),
        10: envelope.control_id,
    }
    return compose(header, [("PID", patient), ("OBR", order), *observations])
