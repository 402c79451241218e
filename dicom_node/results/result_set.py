"""What all the objects of one analysis share: the patient, the study, the maker and the time."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from typing import Any

from pydicom import config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.valuerep import validate_value

from dicom_node.reading.attributes import Attributes
from dicom_node.results.identity import MANUFACTURER, PRODUCT, SERIES
from dicom_node.results.kinds import ResultFile, ResultKind
from dicom_node.results.uids import derived_uid

VERSION = version(PRODUCT)

# An archive files an object by these, so they are copied even where they break the standard's rules.
IDENTIFIERS = ("PatientID", "PatientName", "AccessionNumber", "StudyID")
ISSUER = ("IssuerOfPatientID",)
ISSUER_SEQUENCES = {
    "IssuerOfPatientIDQualifiersSequence": ("UniversalEntityID", "UniversalEntityIDType", "IdentifierTypeCode"),
    "IssuerOfAccessionNumberSequence": ("UniversalEntityID", "UniversalEntityIDType", "LocalNamespaceEntityID"),
}
# These are copied only where they are valid. The first kind must be present, if need be empty.
REQUIRED = ("PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "ReferringPhysicianName")
OPTIONAL = ("PatientAge", "StudyDescription")


@dataclass(frozen=True)
class ResultSet:
    """One set of results. Objects with the same `key` have the same content and the same UIDs."""

    key: str
    source: Dataset
    """The header from which patient and study are copied."""
    replaces: tuple[ResultFile, ...] = ()
    made: datetime = field(default_factory=datetime.now)

    def arguments(self, kind: ResultKind, instance_number: int = 1) -> dict[str, Any]:
        """What each of highdicom's constructors takes."""
        series = SERIES[kind]
        return {
            "series_instance_uid": derived_uid(self.key, kind),
            "series_number": series.number,
            "series_description": series.description + (", revised" if self.replaces else ""),
            "series_date": self.made.date(),
            "series_time": self.made.time(),
            "content_date": self.made.date(),
            "content_time": self.made.time(),
            "sop_instance_uid": derived_uid(self.key, kind, instance_number),
            "instance_number": instance_number,
            "manufacturer": MANUFACTURER,
            "manufacturer_model_name": PRODUCT,
            "software_versions": VERSION,
            "device_serial_number": "none",
            "specific_character_set": "ISO_IR 192",
        }

    def stand_in(self, sop_class_uid: str, sop_instance_uid: str, series_instance_uid: str) -> Dataset:
        """An instance of this study as highdicom gets to see it.

        Given a real header, highdicom refuses what is missing, copies what is invalid and logs odd patient names.
        """
        instance = Dataset()
        for keyword in IDENTIFIERS + REQUIRED:
            setattr(instance, keyword, None)
        instance.StudyInstanceUID = self.source.StudyInstanceUID
        instance.SeriesInstanceUID = series_instance_uid
        instance.SOPClassUID = sop_class_uid
        instance.SOPInstanceUID = sop_instance_uid
        return instance

    def stand_in_for(self, instance: Dataset) -> Dataset:
        return self.stand_in(instance.SOPClassUID, instance.SOPInstanceUID, instance.SeriesInstanceUID)

    def predecessors(self, kind: ResultKind) -> list[Dataset] | None:
        earlier = [result for result in self.replaces if result.kind is kind]
        return [self.stand_in(r.sop_class_uid, r.sop_instance_uid, r.series_instance_uid) for r in earlier] or None

    def name_patient(self, result: Dataset) -> None:
        stated = Attributes.of(self.source)
        with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote values, which name the patient
            _copy(stated, result, IDENTIFIERS + ISSUER)
            _copy(stated, result, [key for key in REQUIRED + OPTIONAL if _is_valid(key, stated.texts(key))])
            for keyword, keywords in ISSUER_SEQUENCES.items():
                for item in stated.items(keyword)[:1]:
                    setattr(result, keyword, [_copy(item, Dataset(), keywords)])


def _copy(source: Attributes, target: Dataset, keywords: Iterable[str]) -> Dataset:
    """By way of plain text, which does not remember the source's character set."""
    for keyword in keywords:
        if texts := source.texts(keyword):
            target.add(DataElement(keyword, dictionary_VR(keyword), list(texts), validation_mode=config.IGNORE))
    return target


def _is_valid(keyword: str, texts: tuple[str, ...]) -> bool:
    if len(texts) != 1:
        return False
    if keyword == "PatientSex":
        return texts[0] in ("M", "F", "O")
    try:
        validate_value(dictionary_VR(keyword), texts[0], config.RAISE)
    except ValueError:
        return False
    return True
