"""The part of a pynetdicom association that serves C-STORE, replaced so that an instance streams to disk.

pynetdicom would gather each data set in memory, however large, and pass request and response between two threads that
each poll every millisecond.
"""

import math
import queue
import struct
import time
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any

from pydicom.filereader import data_element_generator
from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.pdu_primitives import P_DATA

from dicom_node.network.dimse.pdus import Fragments
from dicom_node.network.spool import Refusal, Spool, StoreStatus, uid_bytes
from dicom_node.network.transfer import Receiver, Transfer

_COMMAND, _LAST = 1, 2  # bits of a fragment's first byte
_C_STORE_RQ, _C_STORE_RSP, _NO_DATA_SET = (struct.pack("<H", value) for value in (0x0001, 0x8001, 0x0101))


@dataclass(frozen=True)
class _StoreRequest:
    """The command set of PS3.7 table 9.3-1. pynetdicom takes as long to decode and answer it as a slice to arrive."""

    message_id: bytes
    sop_class: str
    sop_uid: str
    moved_by: str

    @classmethod
    def of(cls, command: bytes) -> "_StoreRequest | None":
        """None for any other command."""
        values = {int(each.tag): each.value for each in data_element_generator(BytesIO(command), True, True)}
        if values.get(0x0100) != _C_STORE_RQ or values.get(0x0800, _NO_DATA_SET) == _NO_DATA_SET:
            return None
        texts = ((values.get(tag) or b"").decode("latin-1").strip("\0 ") for tag in (0x0002, 0x1000, 0x1030))
        return cls(values.get(0x0110) or bytes(2), *texts)

    def response(self, refusal: Refusal | None) -> bytes:
        """The command set of table 9.3-2."""
        values = {
            0x0002: uid_bytes(self.sop_class),
            0x0100: _C_STORE_RSP,
            0x0120: self.message_id[:2],
            0x0800: _NO_DATA_SET,
            0x0900: struct.pack("<H", refusal.status if refusal else StoreStatus.SUCCESS),
            0x0902: str(refusal).encode("ascii", "replace")[:64].ljust(64) if refusal else b"",
            0x1000: uid_bytes(self.sop_uid),
        }
        elements = b"".join(struct.pack("<HHI", 0, tag, len(value)) + value for tag, value in values.items() if value)
        return struct.pack("<HHII", 0, 0, 4, len(elements)) + elements


class StreamingProvider(DIMSEServiceProvider):
    """Serves C-STORE in the thread that reads the socket, and leaves every other message to pynetdicom."""

    def __init__(self, association: Association, receiver: Receiver) -> None:
        super().__init__(association)
        self._receiver = receiver
        self._syntaxes: dict[int | None, UID] = {}
        self._command = bytearray()
        self._request = _StoreRequest(b"", "", "", "")
        self._transfer: Transfer | None = None
        self._heard_at = time.monotonic()

    def receive_primitive(self, primitive: P_DATA) -> None:
        self.receive([(number, memoryview(data)) for number, data in primitive.presentation_data_value_list])

    def receive(self, fragments: Fragments) -> None:
        """The time that the node takes to store an instance does not count as the sender's silence."""
        self.dul._idle_timer.stop()
        self._heard_at = math.inf
        try:
            for context_id, fragment in fragments:
                if fragment[0] & _COMMAND:
                    self._take_command(context_id, fragment)
                else:
                    self._take_data(context_id, fragment)
        finally:
            self._heard_at = time.monotonic()
            self.dul._idle_timer.restart()

    def _take_command(self, context_id: int, fragment: memoryview) -> None:
        self._command += fragment[1:]
        if not fragment[0] & _LAST:
            return
        command, self._command = bytes(self._command), bytearray()
        if request := _StoreRequest.of(command):
            self._abandon()
            self._request, self._transfer = request, Transfer(self._receiver, partial(self._begin, context_id))
            self._transfer.write(memoryview(b""), last=False)
        else:
            super().receive_primitive(_primitive(context_id, bytes([_COMMAND | _LAST]) + command))

    def _take_data(self, context_id: int, fragment: memoryview) -> None:
        if (transfer := self._transfer) is None:
            super().receive_primitive(_primitive(context_id, bytes(fragment)))
            return
        transfer.write(fragment[1:], last=bool(fragment[0] & _LAST))
        if fragment[0] & _LAST:
            self._transfer = None
            transfer.finish()
            response = bytes([_COMMAND | _LAST]) + self._request.response(transfer.refusal)
            self.dul._send(P_DATA_TF(_primitive(context_id, response)))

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
        request = self._request
        return self._receiver.begin(request.sop_class, request.sop_uid, self._syntaxes[context_id], request.moved_by)

    def _abandon(self) -> None:
        transfer, self._transfer = self._transfer, None
        if transfer:
            transfer.abandon()


def _primitive(context_id: int, fragment: bytes) -> P_DATA:
    primitive = P_DATA()
    primitive.presentation_data_value_list.append((context_id, fragment))
    return primitive
