"""Assembles instances into studies and volumes, and says what it left out."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from functools import partial
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from dicom_node.reading import grouping, pixels, slabs, stacks
from dicom_node.reading.acquisition import acquisition_of, pass_times, shared_times
from dicom_node.reading.attributes import UNKNOWN_DAY, Attributes
from dicom_node.reading.copies import without_copies
from dicom_node.reading.files import Instance, UnusableError, read_instance
from dicom_node.reading.images import MODALITY_OF_CLASS, SourceImage, images_of
from dicom_node.reading.layout import Turn, blocks, lay_out
from inference.domain.study import Acquisition, Frame, Patient, Study, Volume

YEARS_PER_UNIT = {"Y": 1.0, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
OLDEST_YEARS = 120


@dataclass(frozen=True)
class SourceStudy:
    """A study for the analysis, with the DICOM headers that the results need."""

    study: Study
    headers: Mapping[str, Dataset]
    """By SOP Instance UID, without pixel data. CT and MR images come first."""
    problems: tuple[str, ...] = ()
    """What was left out, and why."""
    mislabelled: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)
    """By SOP Instance UID: the stored bytes of names that are not in the instance's declared character set."""

    def as_stored(self, volume: Volume, mask: np.ndarray) -> np.ndarray:
        """A mask on the volume's grid, as one plane for each of its frames, in that frame's own rows and columns."""
        first = volume.frames[0]
        stated = Attributes.of(self.headers[first.sop_instance_uid])
        if first.frame_number:
            stated = stated.frames()[first.frame_number - 1]
        mask = mask.transpose(volume.source_axes)
        if len(mask) != len(volume.frames) or volume.flaws:
            mask = mask[volume.depth_of([frame.position_mm for frame in volume.frames]).round().astype(int)]
        return Turn.of(stated.numbers("ImageOrientationPatient")).undo(mask)


@dataclass(frozen=True)
class ReadResult:
    """The studies in a set of files."""

    studies: tuple[SourceStudy, ...]
    problems: tuple[str, ...]
    """Files that belong to no study, because they are damaged or lack an identifier."""


def read(paths: Iterable[Path]) -> ReadResult:
    """Assembles files into studies. Patients who share a Study Instance UID get a study each, and are never mixed."""
    instances: list[Instance] = []
    refused: dict[str, list[Path]] = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote values, which may name the patient
        for path in paths:
            try:
                if instance := read_instance(path):
                    instances.append(instance)
            except UnusableError as reason:
                refused[str(reason)].append(path)
        problems = tuple(f"{_counted(len(files), 'file')} left out: {reason}." for reason, files in refused.items())
        return ReadResult(tuple(_study(group, problems) for group in grouping.by_study(instances)), problems)


def read_studies(paths: Iterable[Path]) -> list[SourceStudy]:
    """`read`, without the files that belong to no study."""
    return list(read(paths).studies)


class _Omissions:
    """Counts the images that are left out, by series and reason."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    @contextmanager
    def noted(self, instance: Instance, count: int) -> Iterator[None]:
        try:
            yield
        except UnusableError as reason:
            self.add(instance, count, str(reason))

    def add(self, instance: Instance, count: int, reason: str) -> None:
        self._counts[Attributes.of(instance.header).text("SeriesNumber") or "without a number", reason] += count

    def sentences(self) -> list[str]:
        return [f"Series {s}: {_counted(n, 'image')} left out: {reason}." for (s, reason), n in self._counts.items()]


def _study(instances: list[Instance], problems: tuple[str, ...]) -> SourceStudy:
    instances.sort(key=lambda i: (i.header.SOPClassUID not in MODALITY_OF_CLASS, i.header.SOPInstanceUID))
    stated = Attributes.of(instances[0].header)
    day = stated.day("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate")
    study_time = _study_time(instances, day or UNKNOWN_DAY)
    omissions = _Omissions()
    headers: dict[str, Dataset] = {}
    for instance in instances:
        headers.setdefault(instance.header.SOPInstanceUID, instance.header)
    series = grouping.by_series(_images(instances, headers, study_time, omissions))
    volumes = sorted(_volumes(series, omissions), key=_order)
    one_of_each = [Attributes.of(header) for header in {h.SeriesInstanceUID: h for h in headers.values()}.values()]
    study = Study(
        tuple(volumes),
        stated.text("StudyInstanceUID"),
        _patient(stated, day),
        day,
        stated.text("StudyDescription"),
        body_part=" ".join(sorted({header.text("BodyPartExamined") for header in one_of_each} - {""})),
        latest_time=_latest_time(series, volumes) if day else None,
    )
    mislabelled = {each.header.SOPInstanceUID: each.mislabelled for each in instances if each.mislabelled}
    return SourceStudy(study, headers, (*problems, *omissions.sentences()), mislabelled)


def _images(
    instances: list[Instance], headers: Mapping[str, Dataset], study_time: datetime, omissions: _Omissions
) -> Iterator[SourceImage]:
    """Each image once. An anonymiser may give a whole series one SOP Instance UID, so a repeat has the same place."""
    seen = set()
    for instance in instances:
        uid = instance.header.SOPInstanceUID
        with omissions.noted(instance, 1):
            if headers[uid].SeriesInstanceUID != instance.header.SeriesInstanceUID:
                raise UnusableError("another series has the same SOPInstanceUID")
            images = images_of(instance, study_time)
            if (key := (uid, images[0].position_mm, images[0].instance_number)) not in seen:
                seen.add(key)
                yield from images


def _study_time(instances: list[Instance], day: date) -> datetime:
    """A moment during the scan. An image's own is best, since de-identification often replaces the study's."""
    headers = [Attributes.of(instance.header) for instance in instances]
    began = headers[0].time_on(day, "StudyTime") or datetime.combine(day, time(12))
    for stated in headers:
        if moment := stated.time_near(began, "AcquisitionTime"):
            return datetime.combine(stated.day("AcquisitionDate") or moment.date(), moment.time())
    return began


def _latest_time(series: Iterable[list[SourceImage]], volumes: list[Volume]) -> datetime | None:
    times = [volume.acquisition.time for volume in volumes]
    for image in (images[0] for images in series if images):
        times.append(
            image.time or image.attributes.time_near(image.study_time, "SeriesTime", "ContentTime", "StudyTime")
        )
    return max(filter(None, times), default=None)


def _volumes(series: list[stacks.Stack], omissions: _Omissions) -> Iterator[Volume]:
    shared = shared_times(series)
    runs = [passes for images in series for passes in _runs(images, omissions)]
    lone = slabs.joined(sorted((passes[0] for passes in runs if len(passes) == 1), key=_when))
    for passes in (*([stack] for stack in lone), *(passes for passes in runs if len(passes) > 1)):
        for index, (stack, began) in enumerate(zip(passes, pass_times(passes, shared), strict=True)):
            stated, parts = acquisition_of(stack, began, index, len(passes)), blocks(stack)
            if len(passes) > 1 and not _is_weighted(stack[0], series):
                stated = replace(stated, b_value=None)  # a zero on every pass is a placeholder
            for block in parts:
                with omissions.noted(block[0].instance, len(block)):
                    yield _volume(block, stated, len(parts))


def _when(stack: stacks.Stack) -> tuple[datetime, int]:
    first = stack[0]
    return first.triggered_time or first.time or first.study_time, first.attributes.integer("SeriesNumber") or 0


def _runs(series: stacks.Stack, omissions: _Omissions) -> Iterator[list[stacks.Stack]]:
    """The passes of each orientation, echo, b-value and component of a series."""
    for plane in stacks.by_plane(series):
        for repeated in stacks.by_contrast(plane):
            images = without_copies(repeated)
            with omissions.noted(images[0].instance, len(images)):
                passes = slabs.joined(stacks.by_pass(images))
                if surplus := len(repeated) - sum(map(len, passes)):
                    omissions.add(images[0].instance, surplus, "another image lies at the same position")
                yield passes


def _is_weighted(image: SourceImage, series: list[stacks.Stack]) -> bool:
    """Whether any image of this one's series has diffusion weighting."""
    return any(other.b_value for images in series if image in images for other in images)


def _volume(images: list[SourceImage], acquisition: Acquisition, parts: int) -> Volume:
    layout = lay_out(images)
    frames = tuple(
        Frame(image.instance.header.SOPInstanceUID, image.frame_number, image.instance_number, image.position_mm)
        for image in images
    )
    broken = (f"Gaps or shifts break the series into {parts} parts, and this is one of them.",) if parts > 1 else ()
    load, flaws = partial(pixels.load, layout), layout.flaws + broken
    return Volume(
        images[0].modality, layout.grid, load, acquisition, frames, flaws, load_slice=pixels.slice_loader(layout)
    )


def _order(volume: Volume) -> tuple:
    stated = volume.acquisition
    return (
        stated.series_number or 0,
        stated.series_instance_uid,
        stated.pass_index,
        stated.echo_ms or 0,
        stated.b_value or 0,
        stated.image_type,
    )


def _patient(stated: Attributes, day: date | None) -> Patient:
    born = stated.day("PatientBirthDate")
    if age := re.fullmatch(r"(\d{1,3})([YMWD])", stated.text("PatientAge")):
        years = int(age[1]) * YEARS_PER_UNIT[age[2]]
    else:
        years = (day - born).days * YEARS_PER_UNIT["D"] if day and born else 0.0
    sex = stated.text("PatientSex").upper()
    return Patient(
        stated.text("PatientID"),
        stated.text("IssuerOfPatientID"),
        years if 0 < years <= OLDEST_YEARS else None,
        sex if sex in ("F", "M") else None,
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
