"""Two parts of a pynetdicom association, replaced so that an instance streams to disk and is answered at once.

pynetdicom would gather each data set in memory, however large, read the socket 4 kB at a time, and pass request and
response between two threads that each poll every millisecond.
"""

import math
import queue
import select
import socket
import ssl
import struct
import time
from contextlib import suppress
from functools import partial
from typing import Any

from pydicom.dataset import Dataset
from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.transport import AssociationSocket

from dicom_node.network.spool import MEGABYTE, Refusal, Spool, StoreStatus, uid_bytes
from dicom_node.network.transfer import Receiver, Transfer

MAX_PDU_BYTES = MEGABYTE
_TOLERATED_PDU_BYTES = 16 * MAX_PDU_BYTES  # some senders ignore the maximum that they were told
_COMMAND, _LAST = 1, 2  # bits of a fragment's first byte
_C_STORE_RSP, _NO_DATA_SET = 0x8001, 0x0101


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
        self._request = Dataset()
        self._transfer: Transfer | None = None
        self._heard_at = time.monotonic()

    def receive_primitive(self, primitive: P_DATA) -> None:
        """The time that the node takes to store an instance does not count as the sender's silence."""
        self.dul._idle_timer.stop()
        self._heard_at = math.inf
        try:
            self._receive(primitive)
        finally:
            self._heard_at = time.monotonic()
            self.dul._idle_timer.restart()

    def _receive(self, primitive: P_DATA) -> None:
        for context_id, fragment in primitive.presentation_data_value_list:
            if self._transfer and not fragment[0] & _COMMAND:
                self._transfer.write(memoryview(fragment)[1:], last=bool(fragment[0] & _LAST))
                if fragment[0] & _LAST:
                    transfer, self._transfer = self._transfer, None
                    self._respond(context_id, transfer.refusal)  # only queued: this thread sends it on return
                    transfer.finish()
                continue
            single = P_DATA()
            single.presentation_data_value_list.append((context_id, fragment))
            super().receive_primitive(single)
            if isinstance(self.message, C_STORE_RQ):
                self._abandon()
                self._request, self.message = self.message.command_set, None
                self._transfer = Transfer(self._receiver, partial(self._begin, context_id))
                self._transfer.write(memoryview(b""), last=False)

    def get_msg(self, block: bool = False) -> Any:
        """The association's thread asks in a loop. Keeping it waiting leaves the interpreter to the socket's thread.

        On an association that the node opened, messages are responses, and only for the caller that waits for them.
        """
        if self.assoc.is_requestor and not block:
            return None, None
        while True:
            try:
                return self.msg_queue.get(timeout=0.01)
            except queue.Empty:
                if transfer := self._transfer:
                    transfer.keep_waiting()
                if not block or time.monotonic() > self._heard_at + (self.dimse_timeout or 0):
                    return None, None

    def on_close(self) -> None:
        """Tells the receiver that the connection has closed, and of an instance that this cut short."""
        self._abandon()
        self._receiver.end()

    def _begin(self, context_id: int) -> Spool:
        self._syntaxes = self._syntaxes or {c.context_id: c.transfer_syntax[0] for c in self.assoc.accepted_contexts}
        if context_id not in self._syntaxes:
            raise Refusal(StoreStatus.UNREADABLE, "its presentation context was not accepted")
        keys = "AffectedSOPClassUID", "AffectedSOPInstanceUID", "MoveOriginatorApplicationEntityTitle"
        sop_class, sop_uid, moved_by = (str(self._request.get(key) or "").strip() for key in keys)
        return self._receiver.begin(sop_class, sop_uid, self._syntaxes[context_id], moved_by)

    def _abandon(self) -> None:
        transfer, self._transfer = self._transfer, None
        if transfer:
            transfer.abandon()

    def _respond(self, context_id: int, refusal: Refusal | None) -> None:
        response = P_DATA()
        command = _store_response(self._request, refusal)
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
