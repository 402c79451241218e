"""Sorts instances into studies and series, also where an anonymiser has made their identifiers inconsistent."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from dicom_node.reading.attributes import Attributes
from dicom_node.reading.files import Instance
from dicom_node.reading.images import SourceImage
from dicom_node.reading.stacks import Stack, grouped

VISIT = (
    "IssuerOfPatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "AccessionNumber",
    "Modality",
)


def by_study(instances: list[Instance]) -> list[list[Instance]]:
    """The instances of each study, in order of UID. Patients who share a Study Instance UID get a study each.

    Several UIDs are one study if patient, date, time and accession number agree, and they share a frame of reference
    or have a single instance each.
    """
    _restore_patient_ids(instances)
    stated: dict[tuple[str, str], list[Instance]] = defaultdict(list)
    for instance in instances:
        stated[instance.header.StudyInstanceUID, _text(instance, "PatientID")].append(instance)
    studies: dict[Hashable, list[Instance]] = defaultdict(list)
    for (study_uid, patient_id), group in sorted(stated.items()):
        first = group[0]
        is_one_image = len(group) == 1 and "NumberOfFrames" not in first.header
        link = "single images" if is_one_image else _text(first, "FrameOfReferenceUID")
        is_placed = link and patient_id and _text(first, "StudyDate")
        visit = (link, *(_text(first, keyword) for keyword in VISIT)) if is_placed else study_uid
        studies[patient_id, visit] += group
    return list(studies.values())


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
