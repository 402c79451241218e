"""The frames of the Minimal Lower Layer Protocol."""

import socket
from collections.abc import Iterator

START, END = b"\x0b", b"\x1c"
LONGEST_MESSAGE_BYTES = 16 * 2**20
"""Room for a laboratory report that carries a PDF."""


class TooLong(Exception):
    """A frame has passed the limit. `head` is its beginning."""

    def __init__(self, head: bytes) -> None:
        super().__init__(f"the message is longer than {LONGEST_MESSAGE_BYTES} bytes")
        self.head = head


def send(connection: socket.socket, message: bytes) -> None:
    """Sends one message in its frame."""
    connection.sendall(START + message + END + b"\r")


def messages(connection: socket.socket) -> Iterator[bytes]:
    """Each message, until the other side closes. What lies between frames, and a frame that never ends, are dropped."""
    frame = bytearray()
    while chunk := connection.recv(2**16):
        *ends, rest = chunk.split(END)
        for end in ends:
            yield bytes(frame + end).rpartition(START)[2]
            frame.clear()
        frame += rest
        if len(frame) > LONGEST_MESSAGE_BYTES:
            raise TooLong(bytes(frame[:1024]).partition(START)[2].partition(b"\r")[0])
