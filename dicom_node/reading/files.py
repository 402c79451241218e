"""Finds DICOM files and reads their headers."""

import io
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset, read_preamble
from pydicom.misc import is_dicom
from pydicom.uid import DeflatedExplicitVRLittleEndian, MediaStorageDirectoryStorage

from dicom_node.reading.errors import DAMAGED_FILE_ERRORS

IDENTIFIERS = ("SOPInstanceUID", "SOPClassUID", "SeriesInstanceUID", "StudyInstanceUID")
MAX_INFLATED_MB = 512
DEFLATED_PIECE_BYTES = 2**14  # inflates to 16 MB at most


class UnusableError(Exception):
    """An instance or a stack is left out, for the reason in the message."""


@dataclass(frozen=True, eq=False)
class Instance:
    """A DICOM file and its header, without the pixels."""

    path: Path
    header: Dataset
    pixel_bytes: int
    """What the file holds after the header."""


def find_files(folder: Path) -> list[Path]:
    """Every DICOM file under a folder, whatever its name."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and _may_be_dicom(path))


def read_instance(path: Path) -> Instance | None:
    """Reads a file's header. None for a DICOMDIR, which only lists other files."""
    try:
        with path.open("rb") as file:
            refuse_excessive_inflation(file)
            header = pydicom.dcmread(file, stop_before_pixels=True)
            # pydicom reads a deflated file from an inflated copy, which would live as long as the header.
            rest, header.buffer = header.buffer or file, None
            header_bytes = rest.tell()
            pixel_bytes = rest.seek(0, io.SEEK_END) - header_bytes
        if header.file_meta.get("MediaStorageSOPClassUID") == MediaStorageDirectoryStorage:
            return None
        missing = [keyword for keyword in IDENTIFIERS if not isinstance(uid := header.get(keyword), str) or not uid]
    except (PermissionError, FileNotFoundError) as error:
        raise UnusableError(f"cannot be opened ({error.strerror})") from error
    except DAMAGED_FILE_ERRORS as error:
        raise UnusableError("not DICOM, or the header is damaged") from error
    if missing:
        raise UnusableError(f"no {', '.join(missing)}")
    return Instance(path, header, pixel_bytes)


def refuse_excessive_inflation(file: BinaryIO) -> None:
    """Raises if a deflated file would inflate past the limit, and otherwise rewinds it.

    pydicom inflates such a file whole, so its size is first counted piece by piece.
    """
    read_preamble(file, force=False)
    meta = read_dataset(file, is_implicit_VR=False, is_little_endian=True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (piece := file.read(DEFLATED_PIECE_BYTES)):
            size += len(inflater.decompress(piece))
            if size > MAX_INFLATED_MB * 2**20:
                raise UnusableError(f"deflated, and larger than {MAX_INFLATED_MB} MB when inflated")
    file.seek(0)


def _may_be_dicom(path: Path) -> bool:
    try:
        return is_dicom(path)
    except PermissionError:
        return True  # so that reading reports it
