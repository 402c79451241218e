"""The reading of an association's socket, replaced where it carries data.

pynetdicom would poll the socket, read it 4 kB at a time, and copy each PDU five times on its way through its state
machine. Every other kind of PDU is still left to it.
"""

import select
import socket
import ssl
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress

from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from dicom_node.network.spool import MEGABYTE

MAX_PDU_BYTES = MEGABYTE
_TOLERATED_PDU_BYTES = 16 * MAX_PDU_BYTES  # some senders ignore the maximum that they were told
_PDU_HEADER, _ITEM_HEADER = struct.Struct(">BxL"), struct.Struct(">LB")
_P_DATA_TF = 4
# The names of PS3.8 section 9.2
_TRANSFERRING, _CONNECTION_CLOSED, _INVALID_PDU = "Sta6", "Evt17", "Evt19"

Fragments = list[tuple[int, memoryview]]
"""Those of one PDU, each with the ID of its presentation context. The next PDU overwrites their memory."""


def use_fast_socket(association: Association, connection: socket.socket) -> None:
    """Gives an association that has not started a `FastSocket`."""
    association.dul.event_queue.get_nowait()  # the new socket announces the connection again
    association.dul.socket = FastSocket(association, client_socket=connection)
    association.dul._run_loop_delay = 0  # it waits on the socket instead


def divert_data(association: Association, take: Callable[[Fragments], None]) -> None:
    """Has the thread that reads the association's `FastSocket` give all data straight to `take`."""
    dul, connection, read_other = association.dul, association.dul.socket, association.dul._read_pdu_data
    assert isinstance(connection, FastSocket)

    def has_other_work() -> bool:
        return dul._kill_thread or not (dul.event_queue.empty() and dul.to_provider_queue.empty())

    def read() -> None:
        while dul.state_machine.current_state == _TRANSFERRING:
            try:
                if (body := connection.read_data()) is None:
                    break
                fragments = list(_fragments(body))
            except (OSError, struct.error) as error:
                dul.event_queue.put(_CONNECTION_CLOSED if isinstance(error, OSError) else _INVALID_PDU)
                return
            take(fragments)
            if has_other_work() or not connection.ready:
                return
        read_other()

    dul._read_pdu_data = read  # type: ignore[method-assign]


class FastSocket(AssociationSocket):
    """A socket that waits for data instead of polling, and reads a PDU in one piece."""

    _unread = b""
    _buffer = memoryview(b"")

    @property
    def ready(self) -> bool:
        if self.socket is not None and not (isinstance(self.socket, ssl.SSLSocket) and self.socket.pending()):
            with suppress(OSError, ValueError):  # closed meanwhile, which the base class reports
                return bool(select.select([self.socket], [], [], 0.002)[0])
        return super().ready

    def recv(self, nr_bytes: int) -> bytearray:
        """A short answer closes the connection."""
        if unread := self._unread:
            self._unread = b""
            return bytearray(unread)
        data = bytearray(nr_bytes if nr_bytes <= _TOLERATED_PDU_BYTES else 0)
        return data if self._fill(memoryview(data)) else bytearray()

    def read_data(self) -> memoryview | None:
        """The body of the next PDU if that carries data. Any other is left for `recv`."""
        if not (header := self.recv(_PDU_HEADER.size)):
            raise ConnectionError
        kind, length = _PDU_HEADER.unpack(header)
        if kind != _P_DATA_TF or length > _TOLERATED_PDU_BYTES:
            self._unread = bytes(header)
            return None
        if length > len(self._buffer):
            self._buffer = memoryview(bytearray(length))
        if not self._fill(body := self._buffer[:length]):
            raise ConnectionError
        return body

    def _fill(self, view: memoryview) -> bool:
        connection = self.socket
        while connection and view and (count := connection.recv_into(view)):
            view = view[count:]
        return not view


def _fragments(body: memoryview) -> Iterator[tuple[int, memoryview]]:
    while body:
        length, context_id = _ITEM_HEADER.unpack_from(body)
        end = _ITEM_HEADER.size - 1 + length
        if not _ITEM_HEADER.size < end <= len(body):
            raise struct.error
        yield context_id, body[_ITEM_HEADER.size : end]
        body = body[end:]
