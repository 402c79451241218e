"""A manifest with one row for each lesion, read into what a model learns from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from scipy import ndimage

from inference.lesions.classifiers.target import OutOfScopeError, Scene, Target, check_scope
from inference.lesions.classifiers.verdicts import class_of
from inference.lesions.lesion import LesionType
from inference.lesions.size import measure
from inference.models.card import Scope
from inference.study import Patient
from inference.tables import Row, TableError
from inference.training.examination import IMAGE_COLUMN, Examination, Reader, UnreadableCaseError
from inference.training.manifest import Case

Sample = TypeVar("Sample")
Label = TypeVar("Label")
Progress = Callable[[str], None]

POINT_COLUMNS = ("x_mm", "y_mm", "z_mm")
LESION_COLUMNS = {"lesion", *POINT_COLUMNS, "type", "aphe", "washout", "capsule", "diameter_mm"}
POINT_WITHIN_MM = 10.0
ONE_LESION_SHARE = 0.9
TYPES = {kind.value: kind for kind in LesionType if kind is not LesionType.INDETERMINATE} | {
    "hemangioma": LesionType.HAEMANGIOMA,
    "fnh": LesionType.BENIGN,
}


class CohortError(ValueError):
    """A cohort that cannot serve its purpose. The message says why."""


@dataclass(frozen=True, eq=False)
class Entry(Generic[Sample, Label]):
    case: Case
    sample: Sample
    label: Label
    long_axis_mm: float
    patient: Patient
    simulated: bool


@dataclass(frozen=True)
class Cohort(Generic[Sample, Label]):
    manifest: Path
    entries: Sequence[Entry[Sample, Label]]
    left_out: Sequence[tuple[Case, str]] = ()


def type_label(row: Row, classes: tuple[str, ...]) -> str:
    kind = TYPES.get(row.required("type").lower())
    if kind is None:
        raise row.error(f"type is {row.text('type')!r}. Write one of {', '.join(TYPES)}.")
    if known := class_of(kind, classes):
        return known.value
    raise OutOfScopeError(f"{row.text('type').lower()} is not among its classes")


def read_cohort(
    cases: Sequence[Case],
    scope: Scope,
    label_of: Callable[[Row, tuple[str, ...]], Label],
    sample_of: Callable[[Target], Sample],
    reader: Reader,
    progress: Progress,
) -> Cohort[Sample, Label]:
    """Each study is read once. A lesion that the model would abstain on is left out, with the reason."""
    _check_owners(cases)
    left_out: list[tuple[Case, str]] = []

    def leave_out(case: Case, reason: str) -> None:
        left_out.append((case, reason))
        progress(f"Line {case.row.line} is left out: {reason}")

    studies = defaultdict(list)
    for case in cases:  # every label is checked before the first study is read
        study = tuple(cell for cell in case.row.cells.items() if cell[0] not in LESION_COLUMNS)
        try:
            studies[study].append((case, label_of(case.row, scope.classes)))
        except OutOfScopeError as reason:
            leave_out(case, f"outside the model's scope: {reason}.")

    entries = []
    for count, rows in enumerate(filter(None, studies.values()), 1):
        progress(f"Reading study {count}")
        try:
            exam = reader(rows[0][0])
        except UnreadableCaseError as error:
            for case, _ in rows:
                leave_out(case, str(error))
            continue
        scene, taken = Scene(exam.aligned, exam.anatomy, exam.study.facts), set()
        for case, label in rows:
            try:
                target = _find(case.row, scene)
                if target.number in taken:
                    raise UnreadableCaseError("an earlier row names the same lesion.")
                taken.add(target.number)
                entries.append(_entry(case, label, target, exam, scope, sample_of))
            except OutOfScopeError as reason:
                leave_out(case, f"outside the model's scope: {reason}.")
            except UnreadableCaseError as error:
                leave_out(case, str(error))
    return Cohort(cases[0].row.file, entries, left_out)


def patients_of(entries: Sequence[Entry]) -> list[str]:
    return [entry.case.patient for entry in entries]


def _entry(
    case: Case, label: Label, target: Target, exam: Examination, scope: Scope, sample_of: Callable[[Target], Sample]
) -> Entry[Sample, Label]:
    parts = ndimage.label(target.mask, np.ones((3, 3, 3)))[0][target.mask]
    if np.bincount(parts).max() < ONE_LESION_SHARE * len(parts):
        raise UnreadableCaseError("its mask holds separate lesions under one number. Give each its own.")
    long_axis_mm = measure(target.mask, exam.aligned.grid.crop(target.box)).long_axis.length_mm
    check_scope(scope, target, long_axis_mm)
    return Entry(case, sample_of(target), label, long_axis_mm, exam.study.patient, exam.simulated)


def _find(row: Row, scene: Scene) -> Target:
    """By its number in the mask, or by a point in it, or as the only one."""
    point = [value for column in POINT_COLUMNS if (value := row.number(column, may_be_thousands=False)) is not None]
    if (number := row.number("lesion")) is not None:
        if not row.text("mask"):
            raise row.error("lesion is a number in the mask, and there is no mask. Give x_mm, y_mm and z_mm instead.")
        if number not in scene.boxes:
            raise UnreadableCaseError(f"its mask has no lesion {number:g} at the liver.")
        return Target(scene, int(number))
    if len(point) == len(POINT_COLUMNS):
        return _nearest(scene, np.array(point))
    if point or not row.text("mask"):
        raise row.error("give a mask, or the lesion's place as x_mm, y_mm and z_mm.")
    if len(scene.boxes) != 1:
        raise UnreadableCaseError(f"its mask has {len(scene.boxes)} lesions, and the column lesion names none.")
    return Target(scene, *scene.boxes)


def _nearest(scene: Scene, point_mm: np.ndarray) -> Target:
    def distance_mm(target: Target) -> float:
        points_mm = scene.anatomy.grid.crop(target.box).to_patient(np.argwhere(target.mask))
        return float(np.linalg.norm(points_mm - point_mm, axis=1).min())

    nearest = min((Target(scene, number) for number in scene.boxes), key=distance_mm, default=None)
    if nearest is None or distance_mm(nearest) > POINT_WITHIN_MM:
        raise UnreadableCaseError(f"no lesion was found within {POINT_WITHIN_MM:g} mm of its point.")
    return nearest


def _check_owners(cases: Sequence[Case]) -> None:
    """Images that are listed under two patients could end up on both sides of a split.

    A missing file shows here too, before hours go into reading the other studies.
    """
    owners: dict[Path, Case] = {}
    for case in cases:
        columns = ("dicom", "mask", *filter(IMAGE_COLUMN.fullmatch, case.row.cells))
        for path in filter(None, map(case.optional_path, columns)):
            first = owners.setdefault(path.resolve(), case)
            if first.patient != case.patient:
                raise TableError(
                    f"{case.row.file}: lines {first.row.line} and {case.row.line} give {path.name} to two patients."
                )
