"""Tells the index what the listener's associations receive, and what they fail to receive.

Before an instance is acknowledged, its file is on disk and the index holds a due time after the file's arrival.
One commit sets that time a little late, and so covers all instances of the next quarter second.
"""

import logging
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import exists, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from dicom_node.config import LiveConfig
from dicom_node.network.access import Origin
from dicom_node.service import corrections, fetches, priors
from dicom_node.service.header import Header
from storage import files, journal, studies
from storage.files import Absence, InstanceName
from storage.index import Index
from storage.tables import ImageRow, State, StudyRow, now

log = logging.getLogger(__name__)

REFUSED_STEP = "refused"
_MOST_UNMARKED = 100_000


@dataclass
class Cover:
    """What one commit allows an association to store of a study without another."""

    study_id: int
    until: float
    """By the monotonic clock."""
    identity: str | None
    """The `InstanceName.identity` of its images. None if they name the patient in several ways, whose order counts."""
    instances: set[str]
    revision: int
    others_until: datetime
    """When the last of the study's earlier covers ends, which may be another association's."""
    doubtful_series: str | None = None
    """The one series that it covers, and only in first copies, where it is not known whether a C-MOVE brings them."""
    unlisted: dict[str, str] = field(default_factory=dict)
    """The images that were stored under this cover, each with its identity. The next commit lists them."""


class Reception:
    """The part of receiving that all associations share."""

    def __init__(self, live: LiveConfig, index: Index) -> None:
        self.live, self.index = live, index
        self._lock = threading.Lock()
        self._unmarked: dict[Path, Absence] = {}
        self._unrecorded: dict[str, tuple[Header, Origin, str]] = {}

    @property
    def is_behind(self) -> bool:
        """Whether the disk or the index has refused images, and still does not take the record of that."""
        return bool(self._unmarked or self._unrecorded)

    @property
    def _quiet(self) -> timedelta:
        return timedelta(seconds=self.live.current().node.quiet_seconds)

    def path_of(self, header: Header) -> Path:
        return self.index.files.instance_path(
            header.study_uid, header.series_uid, header.sop_uid, header.identity, is_image=header.is_image
        )

    def announce(self, header: Header, origin: Origin, expired: Cover | None, *, is_copy: bool = False) -> Cover:
        """Makes the study of an instance due that is about to be stored, or just was."""
        own = InstanceName.of(self.path_of(header).name)
        with self.index.write() as session:
            study = studies.lock_or_create(session, header.study_uid)
            others_until = study.last_received_at + studies.RECEPTION_COVER * bool(study.revision)
            self._make_due(session, study, header, origin, is_copy=is_copy)
            until = time.monotonic() + studies.RECEPTION_COVER.total_seconds()
            if expired:
                _list_images(session, study, expired)
            stored = self.index.files.instance_names(header.study_uid)
            cover = Cover(study.id, until, None, {name.instance for name in stored}, study.revision, others_until)
            if fetches.may_be_moved(study.fetch, origin) and not study.arrivals:
                cover.doubtful_series = header.series_uid
            if header.is_image:
                study.purged_at = None
                studies.add_images(session, study.id, {own.instance: own.identity}, overrule=True)
                others = select(exists().where(ImageRow.study_id == study.id, ImageRow.identity != own.identity))
                if {name.identity for name in stored if name.is_image} <= {own.identity} and not session.scalar(others):
                    cover.identity = own.identity
            return cover

    def close(self, cover: Cover) -> None:
        """Lists the last images of an association. The quiet period need not wait for the rest of its cover."""
        with self.index.write() as session:
            if study := studies.lock(session, cover.study_id):
                _list_images(session, study, cover)
                if study.revision == cover.revision and study.due_at:
                    study.due_at = min(study.due_at, max(now(), cover.others_until) + self._quiet)

    def postpone(self, header: Header, origin: Origin) -> None:
        """Starts the study's quiet period again."""
        with self.index.write() as session:
            self._make_due(session, studies.lock_or_create(session, header.study_uid), header, origin)

    def record_refusal(self, header: Header, origin: Origin, absence: Absence, reason: str) -> None:
        """Marks an image as absent, and adds a step to its study. What cannot be written now is left to `catch_up`."""
        if header.is_image and not self._mark(path := self.path_of(header), absence):
            with self._lock:
                if len(self._unmarked) < _MOST_UNMARKED:
                    self._unmarked[path] = absence
        # While the index fails, one more attempt for each image would only slow the sender down.
        if header.study_uid in self._unrecorded or not self._record(header, origin, reason):
            with self._lock:
                self._unrecorded[header.study_uid] = header, origin, reason

    def catch_up(self) -> None:
        """Records the refusals that could not be recorded when they happened."""
        with self._lock:
            unmarked, unrecorded = dict(self._unmarked), dict(self._unrecorded)
        for path, absence in unmarked.items():
            if not self._mark(path, absence):
                break
            with self._lock:
                del self._unmarked[path]
        for study_uid, refusal in unrecorded.items():
            if not self._record(*refusal):
                break
            with self._lock:
                if self._unrecorded[study_uid] is refusal:
                    del self._unrecorded[study_uid]

    def _mark(self, path: Path, absence: Absence) -> bool:
        try:
            files.mark_absent(path, absence)
        except OSError:
            return False
        return True

    def _record(self, header: Header, origin: Origin, reason: str) -> bool:
        try:
            with self.index.write() as session:
                study = studies.lock_or_create(session, header.study_uid)
                self._make_due(session, study, header, origin)
                journal.note(study, REFUSED_STEP, f"an instance: {reason}")
        except SQLAlchemyError:
            return False
        return True

    def _make_due(
        self, session: Session, study: StudyRow, header: Header, origin: Origin, *, is_copy: bool = False
    ) -> None:
        config, peer, called = self.live.current(), origin.peer, origin.called_ae_title
        if study.revision == 0 or (header.is_image and study.modality not in ("CT", "MR")):
            header.describe(study)
        if corrections.may_correct(config, header, origin):
            # It is no way of the study's, so the results go where they went before, and not to a viewer.
            journal.note(study, "segmentation received", f"from {peer}")
            journal.audit(session, peer, "sent a segmentation", study.id)
        elif not fetches.is_fetched(
            study, origin, header.series_uid, is_copy=is_copy, is_archive=peer in config.archives
        ):
            if fetches.add_arrival(study, origin) or study.state is not State.WAITING or study.reason:
                journal.note(study, "receiving", f"from {peer} as {called}")
                journal.audit(session, peer, "sent", study.id, f"to {called}")
                log.info("Study %d: receiving from %s", study.id, peer)
            if config.archives and header.is_image and not study.searches:
                priors.begin_search(config, session, study)  # so that it runs during the quiet period
        study.last_received_at, study.may_wait = now(), True
        studies.make_due(study, study.last_received_at + studies.RECEPTION_COVER + self._quiet)


def _list_images(session: Session, study: StudyRow, cover: Cover) -> None:
    if study.id == cover.study_id and not study.purged_at:
        studies.add_images(session, study.id, cover.unlisted, overrule=False)
