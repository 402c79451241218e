"""A manifest with one row for each lesion, read into what a model learns from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from scipy import ndimage

from inference.detection.size import measure
from inference.domain.card import Scope
from inference.domain.lesion import LesionType
from inference.domain.study import Modality, Patient
from inference.lesions.classifiers.target import StudyContext, Target, check_scope
from inference.lesions.classifiers.verdicts import class_of
from inference.models.scope import OutOfScopeError
from inference.training.cards import PROPOSED, digest
from inference.training.manifest import Case
from inference.training.preparation import prepare
from inference.training.prepared import check_files
from inference.training.progress import Tracker
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.system import Cohort
from inference.training.tables import Row

Sample = TypeVar("Sample")
Label = TypeVar("Label")

POINT_COLUMNS = ("x_mm", "y_mm", "z_mm")
LESION_COLUMNS = {"lesion", *POINT_COLUMNS, "type", "kind", "aphe", "washout", "capsule", "diameter_mm", PROPOSED}
POINT_WITHIN_MM = 10.0
ONE_LESION_SHARE = 0.9
TYPES = {kind.value: kind for kind in LesionType if kind is not LesionType.INDETERMINATE} | {
    "hemangioma": LesionType.HAEMANGIOMA,
    "fnh": LesionType.BENIGN,
}
OTHER = "other"
"""The type of a finding that belongs to none of the classes, such as a false detection."""


@dataclass(frozen=True, eq=False)
class LesionEntry(Generic[Sample, Label]):
    """One labelled lesion. `sample` is the model's input, and `fingerprint` a digest of the study's images."""

    case: Case
    sample: Sample
    label: Label
    long_axis_mm: float
    patient: Patient
    simulated: bool
    fingerprint: str


def type_label(row: Row, classes: tuple[str, ...]) -> str:
    """The class among `classes` that a row's type belongs to."""
    kind = TYPES.get(row.required("type").lower())
    if kind is None:
        raise row.error(f"type is {row.text('type')!r}. Write one of {', '.join(TYPES)}.")
    if known := class_of(kind, classes):
        return known.value
    raise OutOfScopeError(f"{row.text('type').lower()} is not among its classes")


def type_or_other(row: Row, classes: tuple[str, ...]) -> str:
    """As `type_label`, for a model that also learns where to give no answer."""
    return OTHER if row.required("type").lower() == OTHER else type_label(row, classes)


def study_of(case: Case) -> tuple[tuple[str, str], ...]:
    """The cells that all rows of one study share."""
    return tuple(cell for cell in case.row.cells.items() if cell[0] not in LESION_COLUMNS)


def read_cohort(
    cases: Sequence[Case],
    scope: Scope,
    label_of: Callable[[Row, tuple[str, ...]], Label],
    sample_of: Callable[[Target], Sample],
    reader: CohortReader,
    track: Tracker,
) -> Cohort[LesionEntry[Sample, Label]]:
    """Reads each study once. A lesion that the model would abstain on is left out, with the reason."""
    check_files(cases)
    left_out: list[tuple[Case, str]] = []

    def leave_out(case: Case, reason: str) -> None:
        left_out.append((case, reason))
        track.say(f"Line {case.row.line} is left out: {reason}")

    studies = defaultdict(list)
    for case in cases:  # every label and place is checked before the first study is read
        try:
            studies[study_of(case)].append((case, label_of(case.row, scope.classes), _place(case.row)))
        except OutOfScopeError as reason:
            leave_out(case, f"outside the model's scope: {reason}.")

    entries = []
    for rows in track.each([*filter(None, studies.values())], "Reading the cohort"):
        try:
            exam = prepare(rows[0][0], Modality(str(scope.modality)), reader)
        except UnreadableCaseError as error:
            for case, *_ in rows:
                leave_out(case, str(error))
            continue
        scene, taken = StudyContext(exam.aligned, exam.anatomy, exam.study.facts), set()
        fingerprint = digest(repr(exam.aligned.reference.call.volume.pixels.sum((1, 2), dtype=float).tolist()))
        for case, label, place in rows:
            try:
                target = _find(place, scene)
                if target.number in taken:
                    raise UnreadableCaseError("an earlier row names the same lesion.")
                taken.add(target.number)
                long_axis_mm = _admitted_mm(target, scope)
                sample, patient = sample_of(target), exam.study.patient
                entries.append(LesionEntry(case, sample, label, long_axis_mm, patient, exam.simulated, fingerprint))
            except OutOfScopeError as reason:
                leave_out(case, f"outside the model's scope: {reason}.")
            except UnreadableCaseError as error:
                leave_out(case, str(error))
    return Cohort(cases[0].row.file, entries, left_out)


def patients_of(entries: Sequence[LesionEntry]) -> list[str]:
    """Each lesion's patient."""
    return [entry.case.patient for entry in entries]


def _admitted_mm(target: Target, scope: Scope) -> float:
    """The long axis of a lesion that the model can learn from."""
    parts = ndimage.label(target.mask, np.ones((3, 3, 3)))[0][target.mask]
    if np.bincount(parts).max() < ONE_LESION_SHARE * len(parts):
        raise UnreadableCaseError("its mask holds separate lesions under one number. Give each its own.")
    long_axis_mm = measure(target.mask, target.scene.aligned.grid.crop(target.box)).long_axis.length_mm
    check_scope(scope, target, long_axis_mm)
    return long_axis_mm


def _place(row: Row) -> float | np.ndarray | None:
    """The lesion's number in the mask, or a point in it, or None for the mask's only lesion."""
    point = [value for column in POINT_COLUMNS if (value := row.number(column, may_be_thousands=False)) is not None]
    if (number := row.number("lesion")) is not None:
        if not row.text("mask"):
            raise row.error("lesion is a number in the mask, and there is no mask. Give x_mm, y_mm and z_mm instead.")
        return number
    if len(point) == len(POINT_COLUMNS):
        return np.array(point)
    if point or not row.text("mask"):
        raise row.error("give a mask, or the lesion's place as x_mm, y_mm and z_mm.")
    return None


def _find(place: float | np.ndarray | None, scene: StudyContext) -> Target:
    if isinstance(place, np.ndarray):
        return _nearest(scene, place)
    if place is not None:
        if place not in scene.boxes:
            raise UnreadableCaseError(f"its mask has no lesion {place:g} at the liver.")
        return Target(scene, int(place))
    if len(scene.boxes) != 1:
        raise UnreadableCaseError(f"its mask has {len(scene.boxes)} lesions, and the column lesion names none.")
    return Target(scene, *scene.boxes)


def _nearest(scene: StudyContext, point_mm: np.ndarray) -> Target:
    def distance_mm(target: Target) -> float:
        points_mm = scene.anatomy.grid.crop(target.box).to_patient(np.argwhere(target.mask))
        return float(np.linalg.norm(points_mm - point_mm, axis=1).min())

    nearest = min((Target(scene, number) for number in scene.boxes), key=distance_mm, default=None)
    if nearest is None or distance_mm(nearest) > POINT_WITHIN_MM:
        raise UnreadableCaseError(f"no lesion was found within {POINT_WITHIN_MM:g} mm of its point.")
    return nearest
