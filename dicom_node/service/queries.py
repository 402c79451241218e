"""Asks an archive for studies and series. Each answer is checked, since an archive may ignore or loosen any key."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from pydicom.dataset import Dataset

from dicom_node.network.archive import Archive, Level, PeerError
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.results.identity import SERIES
from dicom_node.service.header import Header, header_of, is_uid
from inference.domain.patient_id import is_stand_in
from inference.phases.rules import Rules

MODALITIES = {"CT", "MR"}
_STUDY_KEYS = dict.fromkeys(
    (
        *("StudyInstanceUID", "StudyDate", "StudyDescription", "AccessionNumber", "ModalitiesInStudy"),
        *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    ),
    "",
)
_SERIES_KEYS = dict.fromkeys(("SeriesInstanceUID", "Modality", "SeriesDescription"), "")
_LONGEST_ACCESSION = 16
_OUR_SERIES = tuple(series.description for series in SERIES.values())


@dataclass(frozen=True)
class FoundSeries:
    """A CT or MR series in an archive."""

    uid: str
    modality: str
    description: str


def is_exact(value: str) -> bool:
    """Whether an archive takes the value for itself, and not for a pattern, a list, or everything."""
    # A header's value with a backslash is read as a list, and printed in brackets.
    return bool(value.strip()) and not re.search(r"[*?\\]|^\[.*,.*\]$", value)


def is_searchable(patient_id: str) -> bool:
    """Whether a search for this patient ID finds one patient's studies."""
    return is_exact(patient_id) and not is_stand_in(patient_id)


def of_patient(archive: Archive, patient_id: str) -> list[Header]:
    """The studies under this ID, of any issuer. It asks nothing for an ID that is not searchable."""
    found = _studies(archive, PatientID=patient_id) if is_searchable(patient_id) else []
    return [study for study in found if study.patient_id == patient_id]


def named(archive: Archive, name: str) -> list[Header]:
    """The studies with this accession number, or the one with this UID."""
    if len(name) > _LONGEST_ACCESSION and "." in name and is_uid(name):
        return [study for study in _studies(archive, StudyInstanceUID=name) if study.study_uid == name]
    return [study for study in _studies(archive, AccessionNumber=name) if study.accession == name]


def of_days(archive: Archive, first: date, last: date) -> Iterator[Header]:
    """The studies of a range of dates. It asks day by day, since archives limit the size of an answer."""
    for day in (first + timedelta(days=count) for count in range((last - first).days + 1)):
        yield from (study for study in _studies(archive, StudyDate=f"{day:%Y%m%d}") if study.study_date == day)


def series_of(archive: Archive, study_uid: str) -> list[FoundSeries]:
    """A study's CT and MR series, without the node's own results."""
    found = {}
    for match in archive.find(Level.SERIES, {"StudyInstanceUID": study_uid, **_SERIES_KEYS}):
        header, description = _header(match), str(match.get("SeriesDescription") or "")
        is_scan = header.modality in MODALITIES and not description.startswith(_OUR_SERIES)
        if is_scan and is_uid(header.series_uid) and header.study_uid in ("", study_uid):
            found[header.series_uid] = FoundSeries(header.series_uid, header.modality, description)
    return list(found.values())


def is_elsewhere(rules: Rules, description: str) -> bool:
    """Whether a description names a body part, and not the abdomen."""
    return rules.find("regions", description).keys() == {"elsewhere"}


def useful(rules: Rules, study_description: str, series: list[FoundSeries]) -> list[FoundSeries]:
    """The series that an analysis of the liver could use, judged by their names. None for another body part."""
    usable = [each for each in series if not _says(rules, each, "other")]
    regions = [rules.find("regions", text) for text in (study_description, *(each.description for each in usable))]
    if not any("abdomen" in found for found in regions) and (regions[0] or all(regions[1:])):
        return []
    likely = [
        each for each in usable if not _says(rules, each, "doubtful") and not is_elsewhere(rules, each.description)
    ]
    return likely or usable


def _says(rules: Rules, series: FoundSeries, key: str) -> bool:
    return bool({key, f"{key}_on_{series.modality.lower()}"} & rules.find("series", series.description).keys())


def _studies(archive: Archive, **keys: str) -> list[Header]:
    """Without those that are known to hold neither CT nor MR."""
    found = {}
    for match in archive.find(Level.STUDY, _STUDY_KEYS | keys):
        study, modalities = _header(match), set(re.findall(r"[A-Z]+", str(match.get("ModalitiesInStudy") or "")))
        if is_uid(study.study_uid) and (modalities & MODALITIES or not modalities):
            found[study.study_uid] = study
    return list(found.values())


def _header(match: Dataset) -> Header:
    with suppress(*DAMAGED_FILE_ERRORS):
        return header_of(match)
    raise PeerError("one of its matches cannot be read")
