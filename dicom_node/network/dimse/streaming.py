"""Two parts of a pynetdicom association, replaced so that an instance streams to disk and is answered at once.

pynetdicom would gather each data set in memory, however large, read the socket 4 kB at a time, and pass request and
response between two threads that each poll every millisecond.
"""

import logging
import queue
import select
import socket
import ssl
import struct
import threading
from contextlib import suppress
from typing import Any, Protocol, cast

from pydicom.dataset import Dataset
from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.transport import AssociationSocket

from dicom_node.network.dimse.spool import MEGABYTE, Refusal, Spool, StoreStatus, uid_bytes

log = logging.getLogger(__name__)

MAX_PDU_BYTES = MEGABYTE
_TOLERATED_PDU_BYTES = 16 * MAX_PDU_BYTES  # some senders ignore the maximum that they were told
_COMMAND, _LAST = 1, 2  # bits of a fragment's first byte
_C_STORE_RSP, _NO_DATA_SET = 0x8001, 0x0101


class Receiver(Protocol):
    """Takes the instances of one association. `begin` and `accept` may raise `Refusal` or `OSError`."""

    def begin(self, sop_class: str, sop_uid: str, syntax: UID) -> Spool:
        """Opens the file for an instance whose command has come."""

    def accept(self, spool: Spool) -> None:
        """Returns only once the instance would survive a power cut."""

    def still_arriving(self, spool: Spool) -> None:
        """Is called many times a second, from another thread, until the instance's last fragment has come."""

    def refused(self, refusal: Refusal, spool: Spool | None) -> None:
        """Learns that an instance was refused, or that its transfer broke off."""

    def end(self) -> None:
        """Learns that the connection has closed."""


def use_fast_socket(association: Association, connection: socket.socket) -> None:
    """Gives the association a socket that waits for data instead of polling, and reads a PDU in one piece."""
    association.dul.event_queue.get_nowait()  # the new socket announces the connection again
    association.dul.socket = _FastSocket(association, client_socket=connection)
    association.dul._run_loop_delay = 0  # it waits on the socket instead


class _FastSocket(AssociationSocket):
    @property
    def ready(self) -> bool:
        if self.socket is not None and not (isinstance(self.socket, ssl.SSLSocket) and self.socket.pending()):
            with suppress(OSError, ValueError):  # closed meanwhile, which the base class reports
                return bool(select.select([self.socket], [], [], 0.002)[0])
        return super().ready

    def recv(self, nr_bytes: int) -> bytearray:
        """A short answer closes the connection."""
        if nr_bytes > _TOLERATED_PDU_BYTES or self.socket is None:
            return bytearray()
        data = bytearray(nr_bytes)
        view, filled = memoryview(data), 0
        while filled < nr_bytes and (count := self.socket.recv_into(view[filled:])):
            filled += count
        return data if filled == nr_bytes else data[:filled]


class StreamingProvider(DIMSEServiceProvider):
    """Serves C-STORE in the thread that reads the socket, and leaves every other message to pynetdicom."""

    def __init__(self, association: Association, receiver: Receiver) -> None:
        super().__init__(association)
        self._receiver = receiver
        self._syntaxes: dict[int | None, UID] = {}
        self._request: Dataset | None = None
        self._spool: Spool | None = None
        self._refusal: Refusal | None = None
        self._arriving: Spool | None = None
        self._arrival_lock = threading.Lock()

    def receive_primitive(self, primitive: P_DATA) -> None:
        for context_id, fragment in primitive.presentation_data_value_list:
            if self._request is not None and not fragment[0] & _COMMAND:
                self._advance(context_id, memoryview(fragment)[1:], last=bool(fragment[0] & _LAST))
                continue
            single = P_DATA()
            single.presentation_data_value_list.append((context_id, fragment))
            super().receive_primitive(single)
            if isinstance(self.message, C_STORE_RQ):
                self._abandon()
                self._request, self.message = self.message.command_set, None
                self._advance(context_id, memoryview(b""), last=False)

    def get_msg(self, block: bool = False) -> Any:
        """The association's thread asks in a loop. Keeping it waiting leaves the interpreter to the socket's thread."""
        try:
            return self.msg_queue.get(timeout=0.01)
        except queue.Empty:
            with self._arrival_lock:
                if self._arriving:
                    self._receiver.still_arriving(self._arriving)
            return None, None

    def on_close(self) -> None:
        """Tells the receiver that the connection has closed, and of an instance that this cut short."""
        self._abandon()
        self._receiver.end()

    def _advance(self, context_id: int, data: memoryview, *, last: bool) -> None:
        """DICOM lets us answer only after the last fragment, so those of a refused instance are read and dropped."""
        request = cast(Dataset, self._request)
        if self._refusal is None:
            self._refusal = self._take(request, context_id, data, last=last)
            if self._refusal and self._spool:
                self._spool.close()
        elif self._spool:
            self._spool.skim(data)
        if last:
            self._respond(request, context_id)  # only queued: this thread sends it on return
            self._finish(self._refusal)

    def _take(self, request: Dataset, context_id: int, data: memoryview, *, last: bool) -> Refusal | None:
        try:
            if self._spool is None:
                self._spool = self._arriving = self._begin(request, context_id)
            self._spool.write(data)
            if last:
                self._has_arrived()
                self._receiver.accept(self._spool)
        except Refusal as refusal:
            return refusal
        except OSError as error:
            return Refusal(StoreStatus.OUT_OF_RESOURCES, f"cannot write: {error.strerror}")
        except Exception as error:
            log.exception("An instance could not be received")  # uncaught, it would leave the sender without an answer
            return Refusal(StoreStatus.OUT_OF_RESOURCES, f"the node raised {type(error).__name__}")
        return None

    def _begin(self, request: Dataset, context_id: int) -> Spool:
        self._syntaxes = self._syntaxes or {c.context_id: c.transfer_syntax[0] for c in self.assoc.accepted_contexts}
        if context_id not in self._syntaxes:
            raise Refusal(StoreStatus.UNREADABLE, "its presentation context was not accepted")
        sop_class, sop_uid = (str(request.get(key) or "") for key in ("AffectedSOPClassUID", "AffectedSOPInstanceUID"))
        return self._receiver.begin(sop_class, sop_uid, self._syntaxes[context_id])

    def _has_arrived(self) -> None:
        with self._arrival_lock:
            self._arriving = None

    def _abandon(self) -> None:
        if self._request is not None:
            self._finish(self._refusal or Refusal(StoreStatus.OUT_OF_RESOURCES, "its transfer broke off"))

    def _finish(self, refusal: Refusal | None) -> None:
        self._has_arrived()
        spool, self._spool, self._request, self._refusal = self._spool, None, None, None
        if spool:
            spool.close()
        if refusal:
            self._receiver.refused(refusal, spool)

    def _respond(self, request: Dataset, context_id: int) -> None:
        response = P_DATA()
        command = _store_response(request, self._refusal)
        response.presentation_data_value_list.append((context_id, bytes([_COMMAND | _LAST]) + command))
        self.dul.send_pdu(response)


def _store_response(request: Dataset, refusal: Refusal | None) -> bytes:
    """The command set of PS3.7 table 9.3-2. Encoding it with pynetdicom takes a fifth of a slice's time."""
    values = {
        0x0002: uid_bytes(str(request.get("AffectedSOPClassUID") or "")),
        0x0100: struct.pack("<H", _C_STORE_RSP),
        0x0120: struct.pack("<H", request.get("MessageID") or 0),
        0x0800: struct.pack("<H", _NO_DATA_SET),
        0x0900: struct.pack("<H", refusal.status if refusal else StoreStatus.SUCCESS),
        0x0902: str(refusal).encode("ascii", "replace")[:64].ljust(64) if refusal else b"",
        0x1000: uid_bytes(str(request.get("AffectedSOPInstanceUID") or "")),
    }
    elements = b"".join(struct.pack("<HHI", 0, number, len(value)) + value for number, value in values.items() if value)
    return struct.pack("<HHII", 0, 0, 4, len(elements)) + elements
