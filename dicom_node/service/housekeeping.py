"""Retention, and bringing the index into agreement with the files, the clock and the configuration."""

import logging
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, or_, select, update

from dicom_node.config import Config
from dicom_node.results.slices_file import remove_slices
from dicom_node.service import delivery, hl7_intake, operations
from dicom_node.service.attempt import LOOK_AGAIN
from dicom_node.service.header import stored_header
from storage import files, journal, studies
from storage.index import Index
from storage.tables import (
    ArrivalRow,
    AuditRow,
    DeliveryRow,
    FactRow,
    ImageRow,
    MergeRow,
    MessageRow,
    State,
    StudyRow,
    now,
)

log = logging.getLogger(__name__)

_ABANDONED_SECONDS = 24 * 3600
_ROWS_PER_ROUND = 500
_CLOCK_TOLERANCE = timedelta(seconds=2)
_ACTIONS_THAT_NAME_A_PATIENT = (
    "saw facts",
    "changed facts",
    "erased facts",
    "saw lesions",
    "changed patient",
    "merged patients",
    "deleted",
)


def purge(config: Config, index: Index) -> None:
    """Removes the files of studies that were settled long enough ago. Their history and records for priors stay."""
    expired = StudyRow.settled_at <= now() - timedelta(days=config.retention.days)
    with index.read() as session:
        numbers = list(session.scalars(select(StudyRow.id).where(expired).limit(_ROWS_PER_ROUND)))
    for number in numbers:
        bin_ = index.files.new_working_path()
        with index.write() as session:
            if study := session.scalar(select(StudyRow).where(StudyRow.id == number, expired).with_for_update()):
                index.files.set_aside(index.files.images_folder(study.uid), bin_)
                # Results that went nowhere, as in a silent trial, exist only here.
                if study.state is State.DELIVERED:
                    index.files.set_aside(index.files.results_folder(study.uid), bin_)
                remove_slices(index.files.results_folder(study.uid))
                session.execute(delete(ImageRow).where(ImageRow.study_id == number))
                study.settled_at, study.purged_at = None, now()
                journal.note(study, "purged")
                journal.audit(session, "node", "purged", number)
                log.info("Study %d: purged", number)
        files.remove(bin_)


def forget_patients(config: Config, index: Index) -> None:
    """Deletes what is older than `retention.history_days`: studies, facts, merges, and IDs in the audit trail."""
    with index.write() as session:
        session.execute(delete(MessageRow).where(MessageRow.at < now() - hl7_intake.REMEMBERED))
    if config.retention.history_days is None:
        return
    limit = now() - timedelta(days=config.retention.history_days)
    expired = StudyRow.last_received_at < limit, StudyRow.state.not_in([*studies.IN_PROGRESS, State.DELIVERING])
    with index.read() as session:
        numbers = list(session.scalars(select(StudyRow.id).where(*expired).limit(_ROWS_PER_ROUND)))
    for number in numbers:
        bin_ = index.files.new_working_path()
        with index.write() as session:
            if study := session.scalar(select(StudyRow).where(StudyRow.id == number, *expired).with_for_update()):
                journal.audit(session, "node", "forgot", number)
                session.execute(update(AuditRow).where(AuditRow.study_id == number).values(accession=""))
                operations.discard(index, session, study, bin_)
                log.info("Study %d: deleted, at the end of retention.history_days", number)
        files.remove(bin_)
    survives = MergeRow.survivor_id == FactRow.patient_id, MergeRow.survivor_issuer == FactRow.issuer
    has_a_study = or_(_has_a_study(FactRow), exists().where(*survives, _has_a_study(MergeRow)))
    has_facts = exists().where(*survives)
    naming = AuditRow.action.in_(_ACTIONS_THAT_NAME_A_PATIENT), AuditRow.detail != ""
    with index.write() as session:
        session.execute(delete(FactRow).where(FactRow.recorded_at < limit, ~has_a_study))
        session.execute(delete(MergeRow).where(MergeRow.at < limit, ~_has_a_study(MergeRow), ~has_facts))
        session.execute(update(AuditRow).where(AuditRow.at < limit, *naming).values(detail=""))
        session.execute(update(AuditRow).where(AuditRow.at < limit, AuditRow.accession != "").values(accession=""))


def _has_a_study(table: type[FactRow | MergeRow]) -> ColumnElement[bool]:
    theirs = StudyRow.patient_id == table.patient_id, StudyRow.issuer == table.issuer
    return exists().where(*theirs).correlate_except(StudyRow)


def follow_clock(config: Config, index: Index) -> None:
    """Brings forward the timers that lie further ahead than their whole wait, because the clock was set back."""
    quiet = studies.RECEPTION_COVER + timedelta(seconds=config.node.quiet_seconds)

    def longest_wait(study: StudyRow) -> timedelta:
        return LOOK_AGAIN if study.reason else quiet

    soon = now() + _CLOCK_TOLERANCE
    with index.read() as session:
        waiting = list(session.scalars(select(StudyRow).where(StudyRow.due_at > soon)))
        pending = session.execute(
            select(DeliveryRow.id, DeliveryRow.attempts, DeliveryRow.due_at).where(DeliveryRow.due_at > soon)
        ).all()
    soon = now() + _CLOCK_TOLERANCE
    for seen in waiting:
        if seen.last_received_at > soon or (seen.due_at and seen.due_at > soon + longest_wait(seen)):
            with index.write() as session:
                if (study := studies.lock(session, seen.id)) and study.due_at:
                    study.last_received_at = min(study.last_received_at, now())
                    study.due_at = min(study.due_at, now() + longest_wait(study))
    if early := [
        number for number, attempts, due_at in pending if due_at and due_at > soon + delivery.back_off(attempts)
    ]:
        with index.write() as session:
            still_pending = DeliveryRow.id.in_(early[:_ROWS_PER_ROUND]), DeliveryRow.due_at.is_not(None)
            session.execute(update(DeliveryRow).where(*still_pending).values(due_at=now()))


def note_own_title(config: Config, index: Index) -> None:
    """Says of the arrivals from before revision 0002 of the index which came to the node's own title."""
    is_own = ArrivalRow.called_ae_title == config.node.ae_title
    with index.write() as session:
        session.execute(update(ArrivalRow).where(ArrivalRow.to_node.is_(None)).values(to_node=is_own))


def sweep_abandoned(index: Index) -> None:
    """Removes the images that a dead listener was receiving. Other half-made files go when they are old."""
    files.sweep_unlocked(index.files.incoming)
    for folder in (index.files.incoming, index.files.working):
        files.sweep(folder, _ABANDONED_SECONDS)


def adopt_unknown_folders(index: Index) -> None:
    """Shows the administrator the images that the index knows nothing of, as after restoring an older backup."""
    folders = list(index.files.studies.iterdir())
    with index.read() as session:
        known = {index.files.study_folder(uid) for uid in session.scalars(select(StudyRow.uid))}
    for folder in folders:
        if folder not in known and (path := next(filter(files.is_whole, folder.glob("images/*")), None)):
            header = stored_header(path)
            with index.write() as session:
                study = studies.lock_or_create(session, header.study_uid)
                if study.revision == 0:
                    header.describe(study)
                    studies.conclude(
                        study, State.HELD, "found on disk but not in the index; send it again or delete it"
                    )
                    log.warning("Study %d was on disk but not in the index", study.id)
