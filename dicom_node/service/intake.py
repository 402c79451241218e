"""Checks and files the instances of one association or request, whichever protocol brings them."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from io import BytesIO

from pydicom.uid import UID
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.network.access import Origin
from dicom_node.network.spool import Refusal, Spool, StoreStatus
from dicom_node.service import corrections
from dicom_node.service.header import Header, HeaderReader, UnreadableHeader, is_uid
from dicom_node.service.reception import Cover, Reception
from storage import files, journal
from storage.files import Absence, InstanceName

log = logging.getLogger(__name__)

_FORGET_SECONDS = 60
_SLOW_SECONDS = 1
"""An instance that streams for longer than this keeps its study waiting."""


class Intake:
    """Receives the instances of one association: checks each, stores its file and makes its study due."""

    def __init__(self, reception: Reception, origin: Origin) -> None:
        self._reception, self._index, self._origin = reception, reception.index, origin
        self._config = reception.live.current()
        self._covers: dict[str, Cover] = {}
        self._reader = HeaderReader()
        self._header: Header | None = None
        self._last_stored: Header | None = None
        self._postponed_at = 0.0

    def begin(self, sop_class: str, sop_uid: str, syntax: UID, moved_by: str = "") -> Spool:
        """Gives the instance the spool that it streams into."""
        self._config, self._header, self._postponed_at = self._reception.live.current(), None, time.monotonic()
        if moved_by == self._config.node.ae_title:
            self._origin = replace(self._origin, fetched=True)
        limits, store = self._config.limits, self._index.files
        try:
            room_mb = store.free_mb() - limits.free_disk_mb
        except OSError:
            room_mb = 0
        return Spool(store.incoming, sop_class, sop_uid, syntax, limits.instance_mb, room_mb)

    def accept(self, spool: Spool) -> None:
        """Files a complete instance, or raises `Refusal`. The node's own results are acknowledged and dropped."""
        files.seal(spool.file)
        spool.file.seek(spool.data_set_offset)
        try:
            self._header = header = self._reader.read(spool.file, spool.syntax)
        except UnreadableHeader as error:
            raise Refusal(StoreStatus.UNREADABLE, str(error)) from None
        if header.is_ours:
            return
        _check_uids(header)
        if not self._is_expected(header):
            raise Refusal(StoreStatus.INVALID_ATTRIBUTE, "it belongs to another study than the request names")
        if header.is_image:
            _check_pixels(header, spool, self._config.limits.instance_voxels)
        try:
            self._file(header, spool)
        except SQLAlchemyError as error:
            raise Refusal(StoreStatus.OUT_OF_RESOURCES, f"the index fails ({type(error).__name__})") from None
        self._last_stored = header

    def still_arriving(self, spool: Spool) -> None:
        """Keeps a slow instance's study waiting. Until its header has come, that is taken to be the last one's."""
        if time.monotonic() < self._postponed_at + min(_SLOW_SECONDS, self._config.node.quiet_seconds / 3):
            return
        header = _header_in(spool)
        with suppress(SQLAlchemyError, OSError):  # if the fault lasts, the instance is refused at its end
            if header and header.is_image and not header.is_ours and self._is_expected(header):
                if not files.is_whole(path := self._reception.path_of(header)):
                    files.mark_absent(path, Absence.AWAITED)  # in case this process dies before the end
                self._reception.postpone(header, self._origin)
            elif self._last_stored:
                self._reception.postpone(self._last_stored, self._origin)
        self._postponed_at = time.monotonic()

    def refused(self, refusal: Refusal, spool: Spool | None) -> None:
        """Has the study know that it lacks an image, if the instance says which study that is."""
        log.warning("Refused an instance from %s: %s", self._origin.peer, refusal)
        header = spool and (self._header or _header_in(spool))
        is_lasting = refusal.status is not StoreStatus.OUT_OF_RESOURCES
        if header and self._is_expected(header):
            if (is_lasting or header.is_image) and not header.is_ours and not self._has(header):
                absence = Absence.REFUSED if is_lasting else Absence.AWAITED
                self._reception.record_refusal(header, self._origin, absence, str(refusal))
        elif is_lasting:
            with suppress(SQLAlchemyError), self._index.write() as session:
                journal.audit(session, self._origin.peer, "was refused", detail=str(refusal))

    def end(self) -> None:
        """Tells the index of the images that came since the last commit."""
        covers, self._covers = self._covers, {}
        with suppress(SQLAlchemyError):  # they count without a row, which would only show their loss
            for cover in covers.values():
                if cover.unlisted:
                    self._reception.close(cover)

    def _is_expected(self, header: Header) -> bool:
        return is_uid(header.study_uid) and self._origin.study_uid in (None, header.study_uid)

    def _has(self, header: Header) -> bool:
        with suppress(OSError):
            return files.is_whole(self._reception.path_of(header))
        return False

    def _file(self, header: Header, spool: Spool) -> None:
        path, cover = self._reception.path_of(header), self._covers.get(header.study_uid)
        name, is_listed, is_copy = InstanceName.of(path.name), False, files.is_whole(path)
        if cover and cover.doubtful_series and (is_copy or header.series_uid != cover.doubtful_series):
            cover = None  # this instance may show that the study is being sent as well as fetched
        # First, so that the purge leaves the folder alone.
        if cover is None or time.monotonic() >= cover.until or (header.is_image and name.identity != cover.identity):
            cover = self._announce(header, is_copy=is_copy)
            is_listed, is_copy = True, files.is_whole(path)
        if is_copy:
            # The first copy stays: this one may be lossy. Its association may not have synced it yet.
            files.sync(path)
            files.sync(path.parent)
        else:
            limit = self._config.limits.study_instances
            if len(cover.instances) >= limit and name.instance not in cover.instances:
                raise Refusal(StoreStatus.PAST_A_LIMIT, f"over {limit} instances (limits.study_instances)")
            files.keep_instance(spool.file, spool.path, path)
            cover.instances.add(name.instance)
        if header.is_image and not is_listed:
            cover.unlisted[name.instance] = name.identity
        if corrections.may_correct(self._config, header, self._origin):
            corrections.mark(path)
        files.clear_absence(path)
        if time.monotonic() >= cover.until:
            self._announce(header)

    def _announce(self, header: Header, *, is_copy: bool = False) -> Cover:
        cover = self._reception.announce(header, self._origin, self._covers.get(header.study_uid), is_copy=is_copy)
        recently = time.monotonic() - _FORGET_SECONDS
        self._covers = {uid: each for uid, each in self._covers.items() if each.until > recently}
        self._covers[header.study_uid] = cover
        return cover


def _header_in(spool: Spool) -> Header | None:
    """As much of the header as the instance's first bytes hold."""
    with suppress(UnreadableHeader):
        return HeaderReader().read(BytesIO(spool.head), spool.syntax)
    return None


def _check_uids(header: Header) -> None:
    uids = {
        "StudyInstanceUID": header.study_uid,
        "SeriesInstanceUID": header.series_uid,
        "SOPInstanceUID": header.sop_uid,
    }
    for keyword, uid in uids.items():
        if not is_uid(uid):
            raise Refusal(StoreStatus.INVALID_ATTRIBUTE, f"{keyword} is {'no valid UID' if uid else 'empty'}")


def _check_pixels(header: Header, spool: Spool, most_voxels: int) -> None:
    if header.voxels > most_voxels:
        raise Refusal(StoreStatus.PAST_A_LIMIT, f"over {most_voxels} voxels (limits.instance_voxels)")
    if not spool.syntax.is_compressed and header.voxels * header.bits > 8 * spool.size:
        raise Refusal(StoreStatus.UNREADABLE, "it holds fewer pixels than its header claims")
