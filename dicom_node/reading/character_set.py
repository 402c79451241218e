"""Finds names and identifiers that are not in the character set that their header declares."""

import re

from pydicom.charset import convert_encodings
from pydicom.dataset import Dataset

from dicom_node.reading.attributes import Attributes

NAMING = (
    "PatientID",
    "IssuerOfPatientID",
    "PatientName",
    "AccessionNumber",
    "StudyID",
    "ReferringPhysicianName",
    "StudyDescription",
)
ESCAPE = b"\x1b"
# Any bytes decode as Latin-1. But its languages have no control codes and no three accented letters in a row, and a
# capital Ã, Ä or Å before a symbol is the mark of UTF-8.
NOT_LATIN_1 = re.compile(rb"[\x80-\x9f]|[\xa0-\xff]{3}|[\xc2-\xdf][\xa0-\xbf]|\x1b")


def mislabelled_text(header: Dataset) -> dict[str, bytes]:
    """The stored bytes of the attributes that name patient and study, if any of them is mislabelled; else nothing.

    pydicom forgets the bytes when it decodes an attribute, so this must be asked of a header that was just read.
    """
    elements = {keyword: header.get_item(keyword) for keyword in NAMING if keyword in header}
    stored = {key: each.value.rstrip(b" \0") for key, each in elements.items() if isinstance(each.value, bytes)}
    foreign = {key: value for key, value in stored.items() if not value.isascii() or ESCAPE in value}
    if not foreign:
        return {}
    label = list(Attributes.of(header).texts("SpecificCharacterSet"))
    return {} if all(_fits(value, label) for value in foreign.values()) else foreign


def _fits(value: bytes, label: list[str]) -> bool:
    encodings = convert_encodings(label or None)
    if len(encodings) > 1 and ESCAPE in value:
        return True
    if encodings[0] in ("latin_1", "iso8859"):
        return not NOT_LATIN_1.search(value)
    try:
        value.decode(encodings[0])
    except (UnicodeError, LookupError):
        return False
    return True
