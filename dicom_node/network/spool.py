"""One instance on its way from the socket into a file, a fragment at a time."""

import fcntl
import os
import struct
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

MEGABYTE = 2**20
_HEAD_BYTES = 2**18


class StoreStatus(IntEnum):
    """The statuses with which the node answers a C-STORE."""

    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    """The one refusal after which it is worth sending the instance again."""
    INVALID_ATTRIBUTE = 0xA900
    UNREADABLE = 0xC000
    PAST_A_LIMIT = 0xC001


class Refusal(Exception):
    """An instance is not stored. The text goes to the sender and the log, so it quotes nothing from the instance."""

    def __init__(self, status: StoreStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


LOW_DISK = "the disk is nearly full"


class Spool:
    """The temporary file that an instance streams into.

    It keeps the bytes as they came. Only a deflated data set is inflated, so that the limit holds for its true size.
    `head` has the first bytes in memory, so that an instance which cannot be stored still says which study it is of.
    """

    def __init__(self, folder: Path, sop_class: str, sop_uid: str, syntax: UID, limit_mb: int, room_mb: float) -> None:
        deflated = syntax == DeflatedExplicitVRLittleEndian
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS) if deflated else None
        self._limit_mb, self._room_mb = limit_mb, room_mb
        self.syntax = ExplicitVRLittleEndian if deflated else syntax
        self.size = 0
        self.path = folder / uuid.uuid4().hex
        self.head = bytearray()
        self._file_header = _file_header(sop_class, sop_uid, self.syntax)
        self._file: BinaryIO | None = None
        self.data_set_offset = len(self._file_header)

    @property
    def file(self) -> BinaryIO:
        """The open file, which is made at its first use. Its lock shows that its writer lives."""
        if self._file is None:
            self._file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "r+b")
            fcntl.flock(self._file, fcntl.LOCK_EX)
            self._file.write(self._file_header)
        return self._file

    def write(self, fragment: memoryview) -> None:
        """Appends a fragment, or raises `Refusal` if the instance or the disk is past its limit."""
        for piece in self._pieces(fragment):
            self.head += piece[: _HEAD_BYTES - len(self.head)]
            self.size += len(piece)
            if self.size > self._limit_mb * MEGABYTE:
                raise Refusal(StoreStatus.PAST_A_LIMIT, f"larger than {self._limit_mb} MB (limits.instance_mb)")
            if self.size > self._room_mb * MEGABYTE:
                raise Refusal(StoreStatus.OUT_OF_RESOURCES, LOW_DISK)
            self.file.write(piece)

    def skim(self, fragment: memoryview) -> None:
        """Takes a fragment of a refused instance, and keeps only what belongs to `head`."""
        if wanted := _HEAD_BYTES - len(self.head):
            with suppress(Refusal):
                self.head += next(self._pieces(fragment), b"")[:wanted]

    def close(self) -> None:
        """Removes the file, unless it was given another name."""
        if self._file:
            with suppress(OSError):  # a read-only disk keeps the file, and a full one fails the last write
                try:
                    self.path.unlink(missing_ok=True)
                finally:
                    self._file.close()

    def _pieces(self, fragment: memoryview) -> Iterator[bytes | memoryview]:
        if self._inflater is None:
            yield fragment
            return
        try:
            piece = self._inflater.decompress(fragment, MEGABYTE)
            while piece:
                yield piece
                piece = (
                    b"" if self._inflater.eof else self._inflater.decompress(self._inflater.unconsumed_tail, MEGABYTE)
                )
        except zlib.error:
            raise Refusal(StoreStatus.UNREADABLE, "the deflated data set is corrupt") from None


def uid_bytes(uid: str) -> bytes:
    """A UID as DICOM encodes it, padded to an even length."""
    text = uid.encode("ascii", "replace")[:64]
    return text + b"\0" * (len(text) % 2)


def _file_header(sop_class: str, sop_uid: str, syntax: str) -> bytes:
    """Preamble and file meta information. pydicom's writer takes as long as receiving a CT slice does."""
    elements = struct.pack("<HH2sxxI2s", 2, 1, b"OB", 2, b"\0\1")
    for number, value in ((0x02, sop_class), (0x03, sop_uid), (0x10, syntax), (0x12, PYNETDICOM_IMPLEMENTATION_UID)):
        text = uid_bytes(value)
        elements += struct.pack("<HH2sH", 2, number, b"UI", len(text)) + text
    return bytes(128) + b"DICM" + struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(elements)) + elements
