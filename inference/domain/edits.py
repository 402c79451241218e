"""What a reader does to a study's findings, one step at a time. All of it is stored, so the fields keep their names."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from inference.domain.category import Category
from inference.domain.lesion import Feature, LesionType, Presence
from inference.domain.protocol import ArterialTiming, Phase
from inference.domain.treatment import Response, TreatmentKind
from inference.imaging.grid import Point


class EditKind(StrEnum):
    """What an edit does. Each but the last three needs `Edit.lesion`, and a correction also accepts its lesion."""

    ACCEPT = "accept"
    SIZE = "size"
    """To `size_mm`, or to the diameter between two `points_mm`. With neither, back to the measured one."""
    FEATURE = "feature"
    """`feature` has `presence`. Without one, it is as measured."""
    TYPE = "type"
    CATEGORY = "category"
    RESPONSE = "response"
    """Each of these three sets the field of its name. Without a value, the rules decide again."""
    TREATMENT = "treatment"
    """By `treatment`, on `treated_on` if that is known. Without one, the lesion was not treated."""
    REJECT = "reject"
    MERGE = "merge"
    """`lesion` is a part of the lesion `into`."""
    ADD = "add"
    """A missed lesion. `points_mm` are a click or the ends of a diameter, and `volume` the one that was looked at."""
    PHASE = "phase"
    """`volume` is of `phase`, with `arterial_timing` if it is arterial. The phase "other" leaves it out."""
    THROMBUS = "thrombus"
    """`presence` is that of tumour in the thrombus whose centre is `points_mm`. Without one, it is no thrombus."""


@dataclass(frozen=True)
class Edit:
    """One change. `EditKind` says which fields count. Points are patient coordinates of the reference volume."""

    kind: EditKind
    lesion: int | None = None
    into: int | None = None
    points_mm: tuple[Point, ...] = ()
    size_mm: float | None = None
    feature: Feature | None = None
    presence: Presence | None = None
    type: LesionType | None = None
    category: Category | None = None
    response: Response | None = None
    treatment: TreatmentKind | None = None
    treated_on: date | None = None
    volume: str | None = None
    """As `Volume.key`."""
    phase: Phase | None = None
    arterial_timing: ArterialTiming | None = None

    @property
    def length_mm(self) -> float | None:
        """The size that was drawn or typed."""
        return math.dist(*self.points_mm) if len(self.points_mm) == 2 else self.size_mm


@dataclass(frozen=True)
class Place:
    """Where a lesion lies. Verdicts hold on to this, since another analysis may number the lesions anew."""

    volume: str
    """The `Volume.key` of the volume in whose patient coordinates it is given."""
    number: int
    centre_mm: Point
    ends_mm: tuple[Point, ...] = ()
    """Of its long axis. Empty for a click."""
    volume_ml: float = 0.0
    added_by: int | None = None
    """The edit that made it, where the detector has no such lesion."""

    @property
    def long_axis_mm(self) -> float:
        return math.dist(*self.ends_mm) if self.ends_mm else 0.0


@dataclass(frozen=True)
class RecordedEdit:
    """An edit with its author, and the places of the lesions that it names."""

    id: int
    """It rises within a study."""
    by: str
    at: datetime
    edit: Edit
    places: tuple[Place, ...] = ()
    """The lesion's, and in a merge then that of the one which it joins."""


def latest(edits: Iterable[RecordedEdit], *kinds: EditKind) -> RecordedEdit | None:
    """The last edit of any of these kinds."""
    return max((each for each in edits if each.edit.kind in kinds), key=lambda each: each.id, default=None)


def given_size(edits: Sequence[RecordedEdit]) -> RecordedEdit | None:
    """The edit whose diameter counts in place of the outline's."""
    sized = (latest(edits, kind) for kind in (EditKind.SIZE, EditKind.ADD))
    return next((each for each in sized if each and each.edit.length_mm), None)
