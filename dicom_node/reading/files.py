"""Finds DICOM files and reads their headers."""

import io
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset, read_preamble

from dicom_node.reading.character_set import mislabelled_text
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS

IDENTIFIERS = ("SOPInstanceUID", "SOPClassUID", "SeriesInstanceUID", "StudyInstanceUID")
MAX_INFLATED_MB = 512
DEFLATED_PIECE_BYTES = 2**14  # inflates to 16 MB at most
# A preamble and "DICM", or else an early tag of group 0002 or 0008, with which a bare data set begins.
DICOM_START = re.compile(rb".{128}DICM|[\x02\x08]\x00[\x00-\x18]\x00|\x00\x08\x00[\x00-\x18]", re.DOTALL)
START_BYTES = 132
# By whether the VR is implicit, and whether the bytes are little-endian.
SYNTAX_OF_ENCODING: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


class UnusableError(Exception):
    """An instance or a stack is left out, for the reason in the message."""


@dataclass(frozen=True, eq=False)
class Instance:
    """A DICOM file and its header, without the pixels."""

    path: Path
    header: Dataset
    pixel_bytes: int
    """What the file holds after the header."""
    mislabelled: Mapping[str, bytes]
    """The stored bytes of names and identifiers that are not in the declared character set, by keyword."""

    @property
    def syntax(self) -> uid.UID:
        """The transfer syntax."""
        return uid.UID(str(self.header.file_meta.TransferSyntaxUID))

    def with_pixels(self) -> Dataset:
        """Reads the whole file."""
        dataset = pydicom.dcmread(self.path, force=True)
        dataset.file_meta = self.header.file_meta
        return dataset


def find_files(folder: Path) -> list[Path]:
    """Every DICOM file under a folder, whatever its name, and with or without a preamble."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and _may_be_dicom(path))


def read_instance(path: Path) -> Instance | None:
    """Reads a file's header. None for a DICOMDIR, which only lists other files."""
    try:
        with path.open("rb") as file:
            if not DICOM_START.match(file.read(START_BYTES)):
                raise UnusableError("not DICOM, or the header is damaged")
            file.seek(0)
            refuse_excessive_inflation(file)
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            # pydicom reads a deflated file from an inflated copy, which would live as long as the header.
            rest, header.buffer = header.buffer or file, None
            header_bytes = rest.tell()
            pixel_bytes = rest.seek(0, io.SEEK_END) - header_bytes
        if header.file_meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
            return None
        if not header.file_meta.get("TransferSyntaxUID"):
            header.file_meta.TransferSyntaxUID = SYNTAX_OF_ENCODING[header.original_encoding]
        mislabelled = mislabelled_text(header)
        missing = [keyword for keyword in IDENTIFIERS if not isinstance(text := header.get(keyword), str) or not text]
    except (PermissionError, FileNotFoundError) as error:
        raise UnusableError(f"cannot be opened ({error.strerror})") from error
    except DAMAGED_FILE_ERRORS as error:
        raise UnusableError("not DICOM, or the header is damaged") from error
    if missing:
        raise UnusableError(f"no {', '.join(missing)}")
    return Instance(path, header, pixel_bytes, mislabelled)


def refuse_excessive_inflation(file: BinaryIO) -> None:
    """Raises if a deflated file would inflate past the limit, and otherwise rewinds it.

    pydicom inflates such a file whole, so its size is first counted piece by piece.
    """
    read_preamble(file, force=True)
    meta = read_dataset(file, is_implicit_VR=False, is_little_endian=True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (piece := file.read(DEFLATED_PIECE_BYTES)):
            size += len(inflater.decompress(piece))
            if size > MAX_INFLATED_MB * 2**20:
                raise UnusableError(f"deflated, and larger than {MAX_INFLATED_MB} MB when inflated")
    file.seek(0)


def _may_be_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(DICOM_START.match(file.read(START_BYTES)))
    except PermissionError:
        return True  # so that reading reports it
