"""A multipart/related body of DICOM files, streamed into a receiver. STOW and WADO both bring one."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO

from pydicom.filereader import read_dataset
from pydicom.uid import UID
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from dicom_node.network import contexts
from dicom_node.network.spool import Refusal, Spool, StoreStatus
from dicom_node.network.transfer import Receiver, Transfer
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS

MEDIA_TYPE = 'multipart/related; type="application/dicom"'
_PREAMBLE_BYTES = 128
_META_START = b"DICM\x02\x00\x00\x00UL\x04\x00"
"""The prefix, and the element that gives the length of the file meta information."""
_META_OFFSET = _PREAMBLE_BYTES + len(_META_START) + 4
_LONGEST_META_BYTES = 2**16


class WrongMediaType(Exception):
    """The body is not multipart DICOM. The text says what it should be."""


@dataclass(frozen=True)
class Received:
    """What became of one part. The UIDs are empty where the part is no DICOM file."""

    sop_class_uid: str
    sop_instance_uid: str
    refusal: Refusal | None


@dataclass(frozen=True)
class Body:
    """What became of each part of a body, and whether it came to its proper end."""

    parts: list[Received]
    is_whole: bool


def receive(content_type: str, chunks: Iterable[bytes], receiver: Receiver, most_parts: int) -> Body:
    """Hands each file to the receiver as it streams in. Empty chunks may stand for time that passes."""
    media_type, options = parse_options_header(content_type)
    is_dicom = options.get(b"type", b"application/dicom").lower() == b"application/dicom"
    if media_type.lower() != b"multipart/related" or not is_dicom or not options.get(b"boundary"):
        raise WrongMediaType(f"the Content-Type must be {MEDIA_TYPE}, with a boundary")
    reader = _Reader(receiver)
    try:
        parser = MultipartParser(
            options[b"boundary"], {"on_part_data": reader.write, "on_part_end": reader.end_part, "on_end": reader.end}
        )
        for chunk in chunks:
            if not reader.is_whole:
                parser.write(chunk)
            reader.keep_waiting()
            if len(reader.parts) > most_parts:
                break
    except FormParserError:
        pass  # the body is not whole, and its earlier parts stand
    finally:
        reader.abandon()
        receiver.end()
    return Body(reader.parts, reader.is_whole)


class _Reader:
    """Takes the file meta information off each part, and streams the data set behind it."""

    def __init__(self, receiver: Receiver) -> None:
        self.parts: list[Received] = []
        self.is_whole = False
        self._receiver = receiver
        self._head = bytearray()
        self._uids = "", ""
        self._transfer: Transfer | None = None

    def write(self, data: bytes, start: int, end: int) -> None:
        if self._transfer:
            self._transfer.write(memoryview(data)[start:end], last=False)
            return
        self._head += data[start:end]
        if len(self._head) >= _META_OFFSET and len(self._head) >= self._data_set_offset():
            self._start()

    def end_part(self) -> None:
        transfer = self._transfer or self._start()
        transfer.write(memoryview(b""), last=True)
        transfer.finish()
        self._note(transfer)

    def end(self) -> None:
        self.is_whole = True

    def keep_waiting(self) -> None:
        if self._transfer:
            self._transfer.keep_waiting()

    def abandon(self) -> None:
        if self._transfer:
            self._transfer.abandon()
            self._note(self._transfer)

    def _note(self, transfer: Transfer) -> None:
        self.parts.append(Received(*self._uids, transfer.refusal))
        self._head, self._uids, self._transfer = bytearray(), ("", ""), None

    def _start(self) -> Transfer:
        self._transfer = Transfer(self._receiver, self._begin)
        self._transfer.write(memoryview(self._head)[self._data_set_offset() :], last=False)
        return self._transfer

    def _data_set_offset(self) -> int:
        """0 if the part is no DICOM file."""
        if len(self._head) < _META_OFFSET or not self._head.startswith(_META_START, _PREAMBLE_BYTES):
            return 0
        (length,) = struct.unpack_from("<I", self._head, _META_OFFSET - 4)
        return _META_OFFSET + length if length <= _LONGEST_META_BYTES else 0

    def _begin(self) -> Spool:
        try:
            meta = read_dataset(BytesIO(self._head[_META_OFFSET : self._data_set_offset()]), False, True)
            sop_class, syntax = UID(meta.MediaStorageSOPClassUID), UID(meta.TransferSyntaxUID)
            self._uids = sop_class, str(meta.MediaStorageSOPInstanceUID)
        except DAMAGED_FILE_ERRORS:
            raise Refusal(StoreStatus.UNREADABLE, "it is no DICOM file with file meta information") from None
        if not contexts.is_readable(sop_class, syntax):
            raise Refusal(StoreStatus.UNREADABLE, "its transfer syntax is not supported")
        return self._receiver.begin(*self._uids, syntax)
