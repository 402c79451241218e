"""The exceptions that a damaged DICOM file raises, for the listener and the reader to catch."""

import struct
import zlib

from pydicom.errors import BytesLengthException, InvalidDicomError

DAMAGED_FILE_ERRORS = (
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
