"""Finds DICOM files and reads their headers."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import pydicom
from pydicom.dataset import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.misc import is_dicom
from pydicom.uid import MediaStorageDirectoryStorage

DAMAGE = (
    AttributeError,
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)
"""What pydicom and its codecs raise on damaged bytes."""

IDENTIFIERS = ("SOPInstanceUID", "SOPClassUID", "SeriesInstanceUID", "StudyInstanceUID")


class UnusableError(Exception):
    """An instance or a stack is left out, for the reason in the message."""


@dataclass(frozen=True, eq=False)
class Instance:
    path: Path
    header: Dataset
    pixel_bytes: int
    """What the file holds after the header."""


def find_files(folder: Path) -> list[Path]:
    """Every DICOM file under a folder, whatever its name."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and _may_be_dicom(path))


def read_instance(path: Path) -> Instance | None:
    """None for a DICOMDIR, which only lists other files."""
    try:
        with path.open("rb") as file:
            header = pydicom.dcmread(file, stop_before_pixels=True)
            pixel_bytes = path.stat().st_size - file.tell()
        if header.file_meta.get("MediaStorageSOPClassUID") == MediaStorageDirectoryStorage:
            return None
        missing = [keyword for keyword in IDENTIFIERS if not isinstance(uid := header.get(keyword), str) or not uid]
    except (PermissionError, FileNotFoundError) as error:
        raise UnusableError(f"cannot be opened ({error.strerror})") from error
    except DAMAGE as error:
        raise UnusableError("not DICOM, or the header is damaged") from error
    if missing:
        raise UnusableError(f"no {', '.join(missing)}")
    return Instance(path, header, pixel_bytes)


def _may_be_dicom(path: Path) -> bool:
    try:
        return is_dicom(path)
    except PermissionError:
        return True  # so that reading reports it
