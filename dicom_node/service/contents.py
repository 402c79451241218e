"""What a study's folder holds: the copy of each image that counts, and the images that are missing."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from dicom_node.service.header import Header, stored_header
from storage.files import Absence, InstanceName
from storage.index import Index
from storage.tables import ImageRow, StudyRow


@dataclass(frozen=True)
class StudyContents:
    """The images of a study, and counts of those that it should have but cannot use."""

    images: list[Path]
    """Of an image that came under several identities, the last copy; or all of them, where their order is not known."""
    headers: list[Header]
    """One for each way in which the images name the patient, the most frequent first."""
    instances: int
    """With the objects that are not images."""
    awaited: int
    """Images that were offered or stored, are not here, and can come again."""
    refused: int
    """Images that were refused for a fault of their own."""
    superseded: int
    """Images that are here, but whose corrected copy is not."""

    @property
    def series(self) -> Counter[str]:
        """The number of images in each series."""
        return Counter(InstanceName.of(path.name).series for path in self.images)

    @property
    def has_unordered_copies(self) -> bool:
        return len({InstanceName.of(path.name).instance for path in self.images}) < len(self.images)


def list_contents(index: Index, study: StudyRow) -> StudyContents:
    """Lists the study's folder, and reads one header for each way in which its images name the patient."""
    store = index.files
    with index.read() as session:
        query = select(ImageRow.instance, ImageRow.identity).where(ImageRow.study_id == study.id)
        latest = dict(session.execute(query).all())
    names, absences = store.instance_names(study.uid), store.absences(study.uid)
    copies: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in store.images(study.uid):
        name = InstanceName.of(path.name)
        copies[name.instance][name.identity] = path

    by_identity: dict[str, list[Path]] = defaultdict(list)
    superseded = copies.keys() & absences.keys()
    for instance, paths in copies.items():
        if (last := latest.get(instance)) and last not in paths:
            superseded.add(instance)
        for identity in [last] if last in paths else paths:
            by_identity[identity].append(paths[identity])

    known = {name.instance for name in names if name.is_image} | absences.keys() | latest.keys()
    refused = {instance for instance, absence in absences.items() if absence is Absence.REFUSED} - copies.keys()
    groups = sorted(by_identity.values(), key=len, reverse=True)
    return StudyContents(
        images=sorted(path for group in groups for path in group),
        headers=[stored_header(group[0]) for group in groups],
        instances=len({name.instance for name in names}),
        awaited=len(known) - len(copies) - len(refused),
        refused=len(refused),
        superseded=len(superseded),
    )
