"""Files the instances of one association, and tells the index when their studies are due.

Before an instance is acknowledged, its file is on disk and the index holds a due time after the file's arrival.
One commit sets that time a little late, and so covers all instances of the next quarter second.
"""

import logging
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from pydicom.uid import UID
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.config import LiveConfig
from dicom_node.network.access import Origin
from dicom_node.network.dimse.spool import Refusal, Spool, StoreStatus
from dicom_node.service.header import Header, UnreadableHeader, read_header
from storage import files, journal, studies
from storage.index import Index
from storage.tables import ArrivalRow, State, now

log = logging.getLogger(__name__)

REFUSED_STEP = "refused"
_FORGET_SECONDS = 60


@dataclass
class _Incoming:
    instances: int
    covered_until: float = 0
    has_image: bool = False


class Intake:
    """Receives the instances of one association: checks each, stores its file and makes its study due."""

    def __init__(self, live: LiveConfig, index: Index, origin: Origin) -> None:
        self._live, self._index, self._origin = live, index, origin
        self._config = live.current()
        self._incoming: dict[str, _Incoming] = {}

    def begin(self, sop_class: str, sop_uid: str, syntax: UID) -> Spool:
        """Opens the file that the instance streams into."""
        self._config = self._live.current()
        limits, store = self._config.limits, self._index.files
        room_mb = store.free_mb() - limits.free_disk_mb
        return Spool(store.incoming, sop_class, sop_uid, syntax, limits.instance_mb, room_mb)

    def accept(self, spool: Spool) -> None:
        """Files a complete instance, or raises `Refusal`. The node's own results are acknowledged and dropped."""
        try:
            header = _header_of(spool)
        except UnreadableHeader as error:
            raise Refusal(StoreStatus.UNREADABLE, str(error)) from None
        if header.is_ours:
            return
        _check_uids(header)
        if header.is_image:
            _check_pixels(header, spool, self._config.limits.instance_voxels)
        try:
            self._file(header, spool)
        except SQLAlchemyError as error:
            raise Refusal(StoreStatus.OUT_OF_RESOURCES, f"the index fails ({type(error).__name__})") from None

    def refused(self, refusal: Refusal, spool: Spool | None) -> None:
        """A lasting refusal becomes a step of the study, if the instance says which that is."""
        log.warning("Refused an instance from %s: %s", self._origin.peer, refusal)
        if refusal.status is StoreStatus.OUT_OF_RESOURCES or spool is None:
            return
        header = None
        with suppress(UnreadableHeader, OSError):
            header = _header_of(spool)
        try:
            if header and _is_uid(header.study_uid):
                self._announce(header, refusal)
            else:
                with self._index.write() as session:
                    journal.audit(session, self._origin.peer, "was refused", detail=str(refusal))
        except SQLAlchemyError:
            log.exception("The refusal could not be recorded")

    def _file(self, header: Header, spool: Spool) -> None:
        path = self._index.files.instance_path(
            header.study_uid, header.series_uid, header.sop_uid, header.identity, is_image=header.is_image
        )
        incoming = self._progress(header.study_uid)
        self._cover(header, incoming)  # first, so that the purge leaves the folder alone
        if files.is_whole(path):
            # The first copy stays: this one may be lossy. Its time tells which identity came last.
            os.utime(path)
            files.sync(path)
            files.sync(path.parent)
        else:
            limit = self._config.limits.study_instances
            if incoming.instances >= limit:
                raise Refusal(StoreStatus.PAST_A_LIMIT, f"over {limit} instances (limits.study_instances)")
            spool.file.flush()
            files.keep_instance(spool.path, path)
            incoming.instances += 1
        self._cover(header, incoming)

    def _progress(self, study_uid: str) -> _Incoming:
        if study_uid not in self._incoming:
            recently = time.monotonic() - _FORGET_SECONDS
            self._incoming = {uid: each for uid, each in self._incoming.items() if each.covered_until > recently}
            self._incoming[study_uid] = _Incoming(self._index.files.count_instances(study_uid))
        return self._incoming[study_uid]

    def _cover(self, header: Header, incoming: _Incoming) -> None:
        started = time.monotonic()
        if started >= incoming.covered_until or header.is_image > incoming.has_image:
            self._announce(header)
            incoming.covered_until = started + studies.RECEPTION_COVER.total_seconds()
            incoming.has_image |= header.is_image

    def _announce(self, header: Header, refusal: Refusal | None = None) -> None:
        peer, called = self._origin.peer, self._origin.called_ae_title
        with self._index.write() as session:
            study = studies.lock_or_create(session, header.study_uid)
            if study.revision == 0 or (header.is_image and study.modality not in ("CT", "MR")):
                header.describe(study)
            new_way = all((arrival.peer, arrival.called_ae_title) != (peer, called) for arrival in study.arrivals)
            if new_way:
                study.arrivals.append(ArrivalRow(peer=peer, called_ae_title=called))
            if new_way or study.state is not State.WAITING or study.reason:
                journal.note(study, "receiving", f"from {peer} as {called}")
                journal.audit(session, peer, "sent", study.id, f"to {called}")
                log.info("Study %d: receiving from %s", study.id, peer)
            if refusal:
                journal.note(study, REFUSED_STEP, f"an instance: {refusal}")
            elif header.is_image:
                study.purged_at = None
            study.last_received_at, study.may_wait = now(), True
            quiet = timedelta(seconds=self._config.node.quiet_seconds)
            studies.make_due(study, study.last_received_at + studies.RECEPTION_COVER + quiet)


def _header_of(spool: Spool) -> Header:
    spool.file.seek(spool.data_set_offset)
    return read_header(spool.file, spool.syntax)


def _is_uid(text: str) -> bool:
    """More lenient than the standard, which forbids the leading zeros that some scanners write."""
    return len(text) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)*", text) is not None


def _check_uids(header: Header) -> None:
    uids = {
        "StudyInstanceUID": header.study_uid,
        "SeriesInstanceUID": header.series_uid,
        "SOPInstanceUID": header.sop_uid,
    }
    for keyword, uid in uids.items():
        if not _is_uid(uid):
            raise Refusal(StoreStatus.INVALID_ATTRIBUTE, f"{keyword} is {'no valid UID' if uid else 'empty'}")


def _check_pixels(header: Header, spool: Spool, most_voxels: int) -> None:
    if header.voxels > most_voxels:
        raise Refusal(StoreStatus.PAST_A_LIMIT, f"over {most_voxels} voxels (limits.instance_voxels)")
    if not spool.syntax.is_compressed and header.voxels * header.bits > 8 * spool.size:
        raise Refusal(StoreStatus.UNREADABLE, "it holds fewer pixels than its header claims")
