"""The few attributes by which the service files an instance. No pixels are read."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol

from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset, read_partial
from pydicom.tag import BaseTag, Tag
from pydicom.uid import UID

from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.patients import NamedPatient
from dicom_node.results.identity import is_ours
from storage.tables import StudyRow

_LAST_TAG = 0x00280100  # Bits Allocated
_LONGEST_TEXT = 200
_LONGEST_VALUE_BYTES = 2**16
_INSTANCE_UID_TAG = 0x00080018
_TAGS = [
    int(Tag(keyword))
    for keyword in (
        *("SpecificCharacterSet", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "Modality"),
        *("Rows", "Columns", "NumberOfFrames", "BitsAllocated", "Manufacturer", "ManufacturerModelName"),
        *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
        *("AccessionNumber", "StudyDescription", "StudyDate"),
    )
]
"""All that `header_of` reads."""


class UnreadableHeader(Exception):
    """The data set cannot be parsed as far as the attributes that the service needs."""


@dataclass(frozen=True)
class Header:
    """The attributes that say which study and patient an instance belongs to, and how large it is."""

    study_uid: str
    series_uid: str
    sop_uid: str
    modality: str
    voxels: int
    bits: int
    is_ours: bool
    patient_id: str
    issuer: str
    patient_name: str
    accession: str
    birth_date: str
    sex: str
    description: str
    study_date: date | None

    @property
    def is_image(self) -> bool:
        return self.modality in ("CT", "MR") and self.voxels > 0

    @property
    def identity(self) -> str:
        """The patient and accession number as one text. A correction in the PACS changes it."""
        return "\\".join((self.patient_id, self.issuer, self.patient_name, self.birth_date + self.sex, self.accession))

    def describe(self, study: StudyRow) -> None:
        """Copies the patient and the description of the examination into the study's row."""
        study.patient_id, study.issuer, study.patient_name = self.patient_id, self.issuer, self.patient_name
        study.birth_date, study.sex = self.birth_date, self.sex
        study.accession, study.description = self.accession, self.description
        study.modality, study.study_date = self.modality, self.study_date


def name_two_patients(a: Header | StudyRow, b: Header | StudyRow) -> bool:
    """Whether they cannot be one patient."""
    ours, theirs = (NamedPatient(x.patient_id, x.issuer, x.patient_name, x.birth_date, x.sex) for x in (a, b))
    return ours.is_other_than(theirs)


class Person(Protocol):
    """Whatever states a birth date and a sex, either of which may be empty."""

    @property
    def birth_date(self) -> str: ...
    @property
    def sex(self) -> str: ...


def contradicts(a: Person, b: Person) -> bool:
    """Whether birth date or sex show two people. A name is left out, since it may change between two studies."""
    ours, theirs = (NamedPatient("the same", "", "", x.birth_date, x.sex) for x in (a, b))
    return ours.is_other_than(theirs)


def is_uid(text: str) -> bool:
    """More lenient than the standard, which forbids the leading zeros that some scanners write."""
    return len(text) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)*", text) is not None


class HeaderReader:
    """Reads the headers of one sender's instances.

    Decoding the values takes longer than receiving a slice does, and within a series only the instance's UID changes.
    """

    def __init__(self) -> None:
        self._last: tuple[list[object], Header] | None = None

    def read(self, file: BinaryIO, syntax: UID) -> Header:
        """The header of a data set that begins at the file's position."""
        try:
            encoding = syntax.is_implicit_VR, syntax.is_little_endian
            dataset = read_dataset(
                file, *encoding, stop_when=_is_past_header, defer_size=_LONGEST_VALUE_BYTES, specific_tags=_TAGS
            )
            shared = [syntax, *(_as_sent(each) for tag, each in dataset.items() if int(tag) != _INSTANCE_UID_TAG)]
            if (last := self._last) and last[0] == shared:
                return replace(last[1], sop_uid=_text(dataset, "SOPInstanceUID"))
            self._last = shared, (header := header_of(dataset))
        except DAMAGED_FILE_ERRORS as error:
            raise UnreadableHeader(f"the header cannot be read ({type(error).__name__})") from None
        return header


def _as_sent(element: DataElement | RawDataElement) -> object:
    return (
        (int(element.tag), element.VR, element.length, element.value)
        if isinstance(element, RawDataElement)
        else object()
    )


def stored_header(path: Path) -> Header:
    """Reads a stored file's header, no further than reception did, so that whatever was accepted can be read."""
    with path.open("rb") as file:
        return header_of(read_partial(file, _is_past_header, defer_size=_LONGEST_VALUE_BYTES))


def _is_past_header(tag: BaseTag, _vr: str | None, _length: int) -> bool:
    return int(tag) > _LAST_TAG


def header_of(dataset: Dataset) -> Header:
    """The attributes of an instance, or of an archive's answer to a query."""

    text = partial(_text, dataset)

    def number(keyword: str) -> int:
        return int(dataset.get(keyword) or 0)

    return Header(
        study_uid=text("StudyInstanceUID"),
        series_uid=text("SeriesInstanceUID"),
        sop_uid=text("SOPInstanceUID"),
        modality=text("Modality").upper(),
        voxels=number("Rows") * number("Columns") * max(1, number("NumberOfFrames")),
        bits=number("BitsAllocated"),
        is_ours=is_ours(dataset),
        patient_id=text("PatientID"),
        issuer=text("IssuerOfPatientID"),
        patient_name=text("PatientName"),
        accession=text("AccessionNumber"),
        birth_date=text("PatientBirthDate"),
        sex=text("PatientSex"),
        description=text("StudyDescription"),
        study_date=_date(text("StudyDate")),
    )


def _text(dataset: Dataset, keyword: str) -> str:
    # PostgreSQL stores no NUL, and a terminal would obey other control characters.
    return "".join(filter(str.isprintable, str(dataset.get(keyword) or "")[:_LONGEST_TEXT])).strip()


def _date(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text.replace(".", ""))
    return None
