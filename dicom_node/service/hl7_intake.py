"""Stores what an HL7 message says: all of it in one transaction, or none of it."""

import logging
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from dicom_node.config import Hl7, LiveConfig
from dicom_node.network.hl7 import messages, updates
from dicom_node.network.hl7.messages import Cause, MessageError
from dicom_node.network.hl7.updates import Update
from dicom_node.service.header import contradicts
from dicom_node.service.patient_facts import FactSheet
from storage import files, journal, patients, studies
from storage.index import Index
from storage.patients import PatientKey
from storage.tables import AuditRow, MessageRow, State, now

log = logging.getLogger(__name__)

REMEMBERED = timedelta(days=30)
"""For so long a message that comes again is known, and cannot undo a correction that came in between."""
_REFUSED = "had a message refused"


def store(live: LiveConfig, index: Index, peer: str, raw: bytes) -> str:
    """Returns a remark for the sender once the message would survive a power cut, or raises `MessageError`."""
    config, actor = live.current(), f"{peer} (HL7)"
    try:
        segments = messages.parse(raw)
        said = updates.read(segments, config.hl7 or Hl7(), config.peers[peer])
        if not said:
            return ""
        digest = files.digest(peer, segments[0].text(10), *(str(segment.parsed) for segment in segments[1:]))
        with index.write() as session:
            if session.get(MessageRow, digest) is None:
                session.add(MessageRow(digest=digest))
                for update in said:
                    _apply(session, update, peer, actor)
    except MessageError as error:
        with suppress(SQLAlchemyError), index.write() as session:
            journal.audit(session, peer, _REFUSED, detail=str(error))
        raise
    return "; ".join(remark for update in said for remark in update.remarks)


def refusals(index: Index, peer: str) -> tuple[int, str]:
    """How many of the peer's messages were refused in the last day, and why the last one was."""
    recent = AuditRow.actor == peer, AuditRow.action == _REFUSED, AuditRow.at > now() - timedelta(days=1)
    with index.read() as session:
        count, last = session.execute(select(func.count(), func.max(AuditRow.id)).where(*recent)).one()
        return count, session.scalar(select(AuditRow.detail).where(AuditRow.id == last)) or ""


def _apply(session: Session, update: Update, peer: str, actor: str) -> None:
    for retired, into in update.merges:
        _check_person(session, update, into)
        _merge(session, retired, into, actor)
    for patient in sorted({patients.survivor(session, each) for each in update.ids}) if update.statements else ():
        _check_person(session, update, patient)
        sheet = FactSheet(session, patient)
        for statement in update.statements:
            source = files.digest(peer, statement.source)
            sheet.withdraw(source)
            sheet.add(statement.facts, source)
        sheet.save(actor)


def _check_person(session: Session, update: Update, patient: PatientKey) -> None:
    """Studies under a retired ID are left out, since they often have a birth date that was guessed."""
    known = [each for each in studies.of_patient(session, *patient) if (each.patient_id, each.issuer) in update.ids]
    if known and all(contradicts(update, study) for study in known):
        reason = "PID-7 or PID-8 differ from the birth date or sex in the images under this patient ID"
        raise MessageError(Cause.UNKNOWN_KEY, reason)


def _merge(session: Session, retired: PatientKey, into: PatientKey, actor: str) -> None:
    """The studies keep the IDs that their images have. From now on they are one patient's, and are compared."""
    formers = {patients.survivor(session, retired), patients.survivor(session, into)}
    if formers == {into}:
        return
    analysed = [studies.in_force(studies.of_patient(session, *patient, locked=True)) for patient in sorted(formers)]
    others = [FactSheet(session, patient) for patient in sorted(formers - {into})]
    patients.merge(session, retired, into)
    sheet = FactSheet(session, into)
    for other in others:
        sheet.take_over(other)
        other.save(actor, rerun=False)
    if sum(any(analysis.lesions for analysis in side) for side in analysed) > 1:
        sheet.forget_lesion_numbers()  # each side has a lesion 1, and one side's are going to be numbered anew
    sheet.save(actor, rerun=False)
    journal.audit(
        session, actor, "merged patients", detail=f"{journal.patient(*retired)} into {journal.patient(*into)}"
    )
    for study in studies.of_patient(session, *into):
        journal.note(study, "patient merged", f"by {actor}")
        if not study.purged_at and study.state is not State.SKIPPED:
            studies.ask_again(study, "the patient's facts and earlier studies may have changed")
    log.info("%s merged two patient IDs", actor)
