"""Retention, and bringing the files and the index into agreement."""

import logging
from datetime import timedelta

from sqlalchemy import select

from dicom_node.config import Config
from dicom_node.service.header import stored_header
from storage import files, journal, studies
from storage.index import Index
from storage.tables import State, StudyRow, now

log = logging.getLogger(__name__)

_ABANDONED_SECONDS = 24 * 3600
_PURGES_PER_ROUND = 500


def purge(config: Config, index: Index) -> None:
    """Removes the files of studies that were settled long enough ago. Their history and records for priors stay."""
    expired = StudyRow.settled_at <= now() - timedelta(days=config.retention.days)
    with index.read() as session:
        numbers = list(session.scalars(select(StudyRow.id).where(expired).limit(_PURGES_PER_ROUND)))
    for number in numbers:
        bin_ = index.files.new_working_path()
        with index.write() as session:
            if study := session.scalar(select(StudyRow).where(StudyRow.id == number, expired).with_for_update()):
                index.files.set_aside(index.files.images_folder(study.uid), bin_)
                # Results that went nowhere, as in a silent trial, exist only here.
                if study.state is State.DELIVERED:
                    index.files.set_aside(index.files.results_folder(study.uid), bin_)
                study.settled_at, study.purged_at = None, now()
                journal.note(study, "purged")
                journal.audit(session, "node", "purged", number)
                log.info("Study %d: purged", number)
        files.remove(bin_)


def sweep_abandoned(index: Index) -> None:
    """Removes old half-made files. In a shared folder, only age shows that no living process is writing one."""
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
