"""A review: the sheet that an analysis hands to a reader, what the reader signs, and what became of that.

`Sheet` and `Review` are stored, so their fields keep their names.
"""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

from inference.domain.category import Category
from inference.domain.edits import Place, RecordedEdit
from inference.domain.evidence import Advice
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import (
    Change,
    EarlierVerdict,
    Feature,
    Lesion,
    LesionType,
    Observation,
    OutlineSource,
    Size,
    Viability,
)
from inference.domain.protocol import ArterialTiming, Phase
from inference.domain.study import Modality
from inference.domain.treatment import Response, Treatment
from inference.domain.veins import TumourInVein, Veins
from inference.imaging.grid import Point


class Standing(StrEnum):
    """What readers have made of a finding."""

    UNDECIDED = "undecided"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    MERGED = "merged"


@dataclass(frozen=True)
class Measured:
    """What the node itself found of a lesion, before any correction: enough to decide it again without the images."""

    size: Size
    segments: tuple[int, ...]
    phases: tuple[Phase, ...]
    observations: tuple[Observation, ...]
    advice: tuple[Advice, ...]
    liver_enhances: bool
    missing_phases: str
    may_miss_aphe: bool
    agent_is_unknown: bool
    change: Change | None
    treatment: Treatment | None
    viability: Viability | None
    """Also where only a reader says that it was treated."""
    earlier_verdict: EarlierVerdict | None
    outline: OutlineSource
    parts: tuple[int, ...] = ()
    """The other lesions that were measured as part of it."""


@dataclass(frozen=True)
class SheetLesion:
    """One finding on the sheet. Its number is that of its place."""

    place: Place
    measured: Measured | None = None
    """None for one that is rejected, or part of another."""
    features: tuple[Feature, ...] = ()
    """Of a rejected one, those that were present when it was last measured."""
    rejected_earlier: EarlierVerdict | None = None
    """It is left out of the report, since a reader rejected it in an earlier study and it has not changed."""


@dataclass(frozen=True)
class SheetVolume:
    """One of the study's volumes, whose phase a reader may correct."""

    key: str
    series_number: int | None
    description: str
    phase: Phase
    arterial_timing: ArterialTiming | None
    used: bool
    corrected_by: str = ""


@dataclass(frozen=True)
class VeinRead:
    """The node's own read of the main veins, before any correction."""

    tumour_in_vein: TumourInVein
    thrombi: tuple[tuple[Point, TumourInVein], ...]
    """Each one's centre and read."""

    @classmethod
    def of(cls, veins: Veins) -> "VeinRead":
        return cls(veins.tumour_in_vein, tuple((each.centre_mm, each.tumour) for each in veins.thrombi))


@dataclass(frozen=True)
class Sheet:
    """An analysis as a review starts from it."""

    basis: str
    """A digest of the analysis' inputs apart from the review."""
    reference: str
    """The key of the volume in whose patient coordinates the places are given."""
    modality: Modality
    corners_mm: tuple[tuple[float, float, float], ...]
    """The least and the greatest coordinates of the liver."""
    study_date: date | None
    facts: ClinicalFacts
    age_years: float | None
    volumes: tuple[SheetVolume, ...]
    lesions: tuple[SheetLesion, ...]
    next_number: int
    step: int = 0
    """Of the sign-off that the analysis took in."""
    landed: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For each edit of that sign-off that still applies, the numbers that its lesions have now."""
    has_open_points: bool = False
    """As in `ReviewOutcome`."""
    notes: tuple[str, ...] = ()
    """Sentences on the verdicts that no longer apply."""
    veins: VeinRead | None = None
    """None in older sheets."""


@dataclass(frozen=True)
class Seen:
    """A lesion as its reader saw it at the sign-off."""

    size_mm: int | None
    features: tuple[Feature, ...]
    type: LesionType
    category: Category | None
    treatment: Treatment | None
    response: Response | None
    is_measured: bool = True

    @classmethod
    def of(cls, lesion: Lesion, *, is_measured: bool = True) -> "Seen":
        present = tuple(filter(lesion.has, Feature))
        size_mm = None if lesion.is_unsized else lesion.size.rounded_mm or None
        return cls(size_mm, present, lesion.type, lesion.category, lesion.treatment, lesion.response, is_measured)


@dataclass(frozen=True)
class SignedLesion:
    """One finding of the sheet at the sign-off, with the verdict on it."""

    place: Place
    standing: Standing
    edits: tuple[RecordedEdit, ...]
    seen: Seen
    into: int | None = None
    """The number of the lesion that it is merged into."""
    measured_features: tuple[Feature, ...] = ()
    """Those that the node found present."""

    @property
    def is_rejected(self) -> bool:
        """By a reader of this study, and not only by one of an earlier study."""
        return self.standing is Standing.REJECTED and bool(self.edits)


@dataclass(frozen=True)
class Review:
    """One sign-off. It is an input of every later analysis of its study."""

    step: int
    by: str
    at: datetime
    basis: str
    """That of the sheet which was signed."""
    lesions: tuple[SignedLesion, ...]
    numbers: dict[int, tuple[int, ...]]
    """By edit, the numbers of its lesions among those."""
    phases: tuple[RecordedEdit, ...] = ()
    thrombi: tuple[RecordedEdit, ...] = ()
    veins: VeinRead | None = None
    """As on the sheet which was signed."""


@dataclass(frozen=True)
class RejectedFinding:
    """Something that was detected, and that a reader says is no lesion."""

    place: Place
    verdict: EarlierVerdict
    """As a later study will see it."""
    is_detected: bool = True
    """False where this analysis has not found it again."""


@dataclass(frozen=True)
class ReviewOutcome:
    """How far the latest sign-off covers an analysis."""

    by: str
    at: datetime
    is_current: bool
    """Whether nothing but the review itself has changed since the reader looked."""
    rejected: tuple[RejectedFinding, ...] = ()
    lapsed: tuple[str, ...] = ()
    """A sentence on each verdict that no longer applies."""
    has_open_points: bool = False
    """Something about a lesion is unconfirmed, or a verdict has lapsed."""

    @property
    def false_detections(self) -> tuple[int, ...]:
        """The numbers of the rejected findings that the detector has marked, and no reader."""
        return tuple(each.place.number for each in self.rejected if each.is_detected and each.place.added_by is None)

    @property
    def is_verified(self) -> bool:
        """Whether the reader has attested to these very findings."""
        return self.is_current and not self.has_open_points
