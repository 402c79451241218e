"""The senders that were not let in lately. Anyone on the network can cause an entry, so their number is bounded."""

import logging
import threading
import time
from dataclasses import asdict
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.config import Config
from dicom_node.network.access import Caller, Protocol, Rejected, Rejection, admit, admit_hl7
from storage.index import Index
from storage.tables import RejectedSenderRow, now

log = logging.getLogger(__name__)

SHOWN_FOR = timedelta(days=3)
"""Long enough for Friday evening's to be seen on Monday."""
MOST_SENDERS = 20
_ROUND_SECONDS = 60
_NEWEST = select(RejectedSenderRow).order_by(RejectedSenderRow.at.desc())


class Recorder:
    """Writes each sender once a minute at most, so that a flood of strangers does not slow reception down."""

    def __init__(self, index: Index) -> None:
        self._index, self._lock = index, threading.Lock()
        self._written: dict[Caller, float] = {}

    def __call__(self, caller: Caller, rejected: Rejected) -> None:
        if rejected.rejection is Rejection.TOO_MANY or not self._is_due(caller):
            return
        try:
            with self._index.write() as session:
                session.merge(RejectedSenderRow(**asdict(caller), reason=str(rejected), at=now()))
                for row in session.scalars(_NEWEST.offset(MOST_SENDERS)).all():
                    session.delete(row)
        except SQLAlchemyError as error:
            log.warning("The rejection of %s is not recorded (%s)", caller.address, type(error).__name__)

    def _is_due(self, caller: Caller) -> bool:
        with self._lock:
            recently = time.monotonic() - _ROUND_SECONDS
            self._written = {each: at for each, at in self._written.items() if at > recently}
            if caller in self._written or len(self._written) >= MOST_SENDERS:
                return False
            self._written[caller] = time.monotonic()
            return True


def recent(index: Index, config: Config) -> list[RejectedSenderRow]:
    """The newest first, without those that the configuration has since let in."""
    with index.read() as session:
        rows = session.scalars(_NEWEST.where(RejectedSenderRow.at > now() - SHOWN_FOR)).all()
    return [row for row in rows if not _is_admitted(config, row)]


def dismiss(index: Index) -> None:
    """Forgets them all. One that calls again comes back."""
    with index.write() as session:
        session.execute(delete(RejectedSenderRow))


def _is_admitted(config: Config, row: RejectedSenderRow) -> bool:
    try:
        if row.protocol == Protocol.HL7:
            admit_hl7(config, row.address)
        elif row.protocol != Protocol.STOW:
            admit(config, row.calling, row.called, row.address, over_tls=row.protocol == Protocol.DICOM_TLS)
    except Rejected:
        return False
    return row.protocol != Protocol.STOW  # its secret is not kept, so nothing shows that it is right now
