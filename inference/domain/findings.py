"""What comes out of an analysis. Every form of the report is made from these values alone."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.board import Board
from inference.domain.card import Card
from inference.domain.detection import Detection
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Lesion
from inference.domain.liver import LiverAssessment
from inference.domain.protocol import Protocol
from inference.domain.review import RejectedFinding, ReviewOutcome, Sheet
from inference.domain.veins import Veins


@dataclass(frozen=True)
class VanishedLesion:
    """A lesion of the prior study that this one would show, and does not."""

    number: int
    prior_long_axis_mm: float


@dataclass(frozen=True)
class UndetectedLesion:
    """A lesion of the prior study that was not detected in this one, and may still be there."""

    number: int
    prior_long_axis_mm: float
    doubt: str
    is_unsized: bool = False
    """As `Lesion.is_unsized`."""


@dataclass(frozen=True)
class Comparison:
    """The prior study that this one was compared with."""

    prior_study_uid: str
    prior_date: date
    vanished: tuple[VanishedLesion, ...] = ()
    undetected: tuple[UndetectedLesion, ...] = ()


@dataclass(frozen=True)
class LesionSearch:
    """How far the search for lesions can be trusted."""

    sensitivity: str
    """The detector's measured sensitivity as a sentence, from its card, or why none holds for this study."""
    validated_on_patients: bool
    """On enough patients, in phases that the study has. If not, finding nothing never means a liver free of lesions."""
    by_person: bool = False
    """Whether a person drew or edited the outlines. `sensitivity` then says which."""


@dataclass(frozen=True)
class Adequacy:
    """Where a study falls short, each reason as a clause."""

    general: tuple[str, ...] = ()
    """What hides lesions of any kind."""
    arterial: tuple[str, ...] = ()
    """What else is wrong with the arterial phase, which an HCC needs."""

    @property
    def reasons(self) -> tuple[str, ...]:
        return *self.general, *self.arterial

    @property
    def for_hcc(self) -> bool:
        """Whether the study can show an HCC."""
        return not self.reasons


@dataclass(frozen=True)
class Findings:
    """Everything that the analysis of one study found."""

    protocol: Protocol
    facts: ClinicalFacts
    aligned: AlignedStudy
    anatomy: Anatomy
    liver: LiverAssessment
    lesions: tuple[Lesion, ...]
    search: LesionSearch | None
    """None where lesions were not looked for."""
    adequacy: Adequacy
    models: tuple[Card, ...]
    limitations: tuple[str, ...] = ()
    comparison: Comparison | None = None
    missing_images: int = 0
    """How many images of the study are known not to have reached the analysis."""
    veins: Veins = field(default_factory=Veins)
    board: Board = Board()
    review: ReviewOutcome | None = None
    """None until a reader has signed the study off."""
    rejected_earlier: tuple[RejectedFinding, ...] = ()
    """What readers rejected in earlier studies, at its place in this one."""
    sheet: Sheet | None = None
    """What a review starts from. None where lesions were not looked for."""
    rejected_outlines: np.ndarray | None = None
    """What was detected and is rejected, each by its number in `sheet`, on the grid of `anatomy`. None without any."""
    replaced: tuple[Detection, ...] | None = None
    """The detector's own lesions, where a person's SEG took their place."""

    @property
    def left_out(self) -> tuple[Detection, ...]:
        """Those of them that no lesion of the SEG overlaps."""
        return tuple(each for each in self.replaced or () if not self.anatomy.lesions[each.box][each.mask].any())


@dataclass(frozen=True)
class NotAnalysed:
    """A study that should show a liver, and gets a report that says why there are no findings."""

    reason: str
    protocol: Protocol | None = None
    shows_abdomen: bool = False
    """Whether the images themselves show an abdomen, so that a report is due whatever the headers name."""
    missing_images: int = 0
