"""What all the objects of one analysis share: the patient, the study, the maker and the time."""

import re
import threading
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any

import highdicom as hd
from pydicom import config
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, validate_value

from dicom_node.reading.attributes import Attributes
from dicom_node.results.identity import MANUFACTURER, PRODUCT, SERIES
from dicom_node.results.kinds import ResultFile, ResultKind
from dicom_node.results.uids import derived_uid
from inference.domain.card import Card
from inference.domain.review import ReviewOutcome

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

_FILTERS_LOCK = threading.Lock()  # the filters of warnings are shared by the threads that write results


@dataclass(frozen=True)
class ResultSet:
    """One set of results. Objects with the same `key` have the same content and the same UIDs."""

    key: str
    source: Dataset
    """The header from which patient and study are copied."""
    replaces: tuple[ResultFile, ...] = ()
    mislabelled: Mapping[str, bytes] = field(default_factory=dict)
    """The source's names and identifiers that are not in its declared character set, as they are stored."""
    models: tuple[Card, ...] = ()
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    verified: ReviewOutcome | None = None
    """The sign-off, if it attests to these very findings."""

    @property
    def verifier(self) -> str | None:
        """The reader's user name as a Person Name. The caret tells that it has one part on purpose."""
        return _long_string(re.sub(r"[=^]", " ", self.verified.by), 63) + "^" if self.verified else None

    @property
    def institution(self) -> str:
        return _long_string(Attributes.of(self.source).text("InstitutionName"))

    @cached_property
    def made(self) -> datetime:
        """Now, in the source's time zone if it states one: an object's offset also holds for the copied Study Time."""
        try:
            zone = datetime.strptime(Attributes.of(self.source).text("TimezoneOffsetFromUTC"), "%z").tzinfo
        except ValueError:
            zone = None
        return self.now.astimezone(zone)

    def date(self, result: Dataset) -> None:
        """Gives an object its time of creation, and the offset from UTC of all its times."""
        result.InstanceCreationDate, result.InstanceCreationTime = f"{self.made:%Y%m%d %H%M%S}".split()
        result.TimezoneOffsetFromUTC = f"{self.made:%z}"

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
            "contributing_equipment": [_equipment(card) for card in self.models] or None,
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
        # pydicom's warnings quote values, which name the patient.
        with _FILTERS_LOCK, warnings.catch_warnings(action="ignore"):
            _copy(stated, result, IDENTIFIERS + ISSUER)
            _copy(stated, result, [key for key in REQUIRED + OPTIONAL if _is_valid(key, stated.texts(key))])
            for keyword, keywords in ISSUER_SEQUENCES.items():
                for item in stated.items(keyword)[:1]:
                    setattr(result, keyword, [_copy(item, Dataset(), keywords)])
            if self.mislabelled:
                _keep_spelling(result, stated.texts("SpecificCharacterSet"), self.mislabelled)


def _equipment(card: Card) -> hd.ContributingEquipment:
    """A model as an item of the Contributing Equipment Sequence. A card does not name the model's maker."""
    return hd.ContributingEquipment(
        manufacturer="Not stated",
        purpose_of_reference=codes.DCM.ProcessingEquipment,
        manufacturer_model_name=_long_string(card.name),
        software_versions=_long_string(card.version),
        contribution_description=f"A model that {PRODUCT} ran, trained on {card.trained_on}",
    )


def _long_string(text: str, most_bytes: int = 64) -> str:
    """As much of the text as the VR LO holds. Validators count its 64 characters in bytes."""
    return " ".join(text.replace("\\", "/").split()).encode()[:most_bytes].decode(errors="ignore")


def _keep_spelling(result: Dataset, character_set: tuple[str, ...], stored: Mapping[str, bytes]) -> None:
    """Repeats the source's bytes under the source's label, so that any reader sees the same name in both.

    Nobody can know what mislabelled bytes mean, so converting them to UTF-8 would make another name of them.
    """
    label = list(character_set) if any(character_set) else ["ISO_IR 100"]
    encoding = convert_encodings(label)[0]
    for element in result.iterall():
        if element.VR in CUSTOMIZABLE_CHARSET_VR and isinstance(element.value, str) and not element.value.isascii():
            element.value = element.value.encode(encoding, "replace").decode(encoding)
    result.SpecificCharacterSet = label
    for keyword, value in stored.items():
        result.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))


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
