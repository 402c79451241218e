"""Sorts instances into studies and series, also where an anonymiser has made their identifiers inconsistent."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import chain

from dicom_node.reading.attributes import Attributes
from dicom_node.reading.files import Instance
from dicom_node.reading.images import SourceImage
from dicom_node.reading.patients import NamedPatient
from dicom_node.reading.stacks import Stack, grouped

VISIT = ("StudyDate", "StudyTime", "AccessionNumber", "Modality")


def by_study(instances: list[Instance]) -> list[list[Instance]]:
    """The instances of each study, in order of UID. Patients who share a Study Instance UID get a study each.

    Several UIDs are one study if patient, date, time and accession number agree, they share a frame of reference or
    have a single instance and a frame of reference each, and no series occurs twice.
    """
    _restore_patient_ids(instances)
    stated: dict[tuple[str, str], list[Instance]] = defaultdict(list)
    for instance in instances:
        stated[instance.header.StudyInstanceUID, _text(instance, "PatientID")].append(instance)
    groups = [group for key in sorted(stated) for group in _by_patient(stated[key])]
    spaces = Counter(_text(group[0], "FrameOfReferenceUID") for group in groups)
    visits: dict[Hashable, list[list[Instance]]] = defaultdict(list)
    for number, group in enumerate(groups):
        first = group[0]
        patient, link = NamedPatient.of(first.header), _text(first, "FrameOfReferenceUID")
        if len(group) == 1 and "NumberOfFrames" not in first.header and (not link or spaces[link] == 1):
            link = "single images"
        is_placed = link and patient.patient_id and _text(first, "StudyDate")
        visits[(patient, link, *(_text(first, keyword) for keyword in VISIT)) if is_placed else number].append(group)
    return [study for parts in visits.values() for study in (parts if _repeat_a_series(parts) else [[*chain(*parts)]])]


def by_series(images: Iterable[SourceImage]) -> list[Stack]:
    """The images of each series. Those with a series UID to themselves are pooled by series number and name."""
    images = list(images)
    sizes = Counter(image.instance.header.SeriesInstanceUID for image in images)

    def series(image: SourceImage) -> Hashable:
        uid, stated = image.instance.header.SeriesInstanceUID, image.attributes
        return (
            uid if sizes[uid] > 1 else (image.modality, stated.text("SeriesNumber"), stated.text("SeriesDescription"))
        )

    return list(grouped(images, series).values())


def _by_patient(instances: list[Instance]) -> list[list[Instance]]:
    """Anonymisers give several people one ID. An instance that could be of either of two joins neither."""
    named = [NamedPatient.of(instance.header) for instance in instances]
    patients = set(named)
    strangers = {patient: frozenset(filter(patient.is_other_than, patients)) for patient in patients}
    groups = defaultdict(list)
    for patient, instance in zip(named, instances, strict=True):
        groups[strangers[patient]].append(instance)
    return sorted(groups.values(), key=lambda group: NamedPatient.of(group[0].header))


def _repeat_a_series(parts: list[list[Instance]]) -> bool:
    """Whether two parts each have their own series of one number and name, as two examinations by one protocol do."""
    seen: dict[tuple[str, str], set[str]] = {}
    for part in (part for part in parts if len(parts) > 1 and len(part) > 1):
        own = defaultdict(set)
        for each in part:
            own[_text(each, "SeriesNumber"), _text(each, "SeriesDescription")].add(each.header.SeriesInstanceUID)
        if any(uids.isdisjoint(seen.setdefault(series, uids)) for series, uids in own.items()):
            return True
    return False


def _restore_patient_ids(instances: list[Instance]) -> None:
    """An instance without a Patient ID takes the one that its study's other instances give to the same name."""
    blank = [instance for instance in instances if not _text(instance, "PatientID")]
    if not blank:
        return
    ids = defaultdict(set)
    for instance in set(instances) - set(blank):
        ids[instance.header.StudyInstanceUID, _text(instance, "PatientName")].add(_text(instance, "PatientID"))
    for instance in blank:
        name = _text(instance, "PatientName")
        if name and len(found := ids[instance.header.StudyInstanceUID, name]) == 1:
            instance.header.add_new("PatientID", "LO", min(found))


def _text(instance: Instance, keyword: str) -> str:
    return Attributes.of(instance.header).text(keyword)
