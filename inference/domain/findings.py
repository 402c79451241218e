"""What comes out of an analysis. Every form of the report is made from these values alone."""

from dataclasses import dataclass
from datetime import date

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Lesion
from inference.domain.liver import LiverAssessment
from inference.domain.protocol import Protocol


@dataclass(frozen=True)
class VanishedLesion:
    """A lesion of the prior study that was not detected in this one."""

    number: int
    prior_long_axis_mm: float


@dataclass(frozen=True)
class Comparison:
    """The prior study that this one was compared with."""

    prior_study_uid: str
    prior_date: date
    vanished: tuple[VanishedLesion, ...] = ()


@dataclass(frozen=True)
class LesionSearch:
    """How far the search for lesions can be trusted."""

    sensitivity: str
    """The detector's measured sensitivity as a sentence, from its card."""
    validated_on_patients: bool
    """If not, finding nothing must never be reported as a liver free of lesions."""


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
    models: tuple[Card, ...]
    limitations: tuple[str, ...] = ()
    comparison: Comparison | None = None
    missing_images: int = 0
    """How many images of the study are known not to have reached the analysis."""


@dataclass(frozen=True)
class NotAnalysed:
    """A study that should show a liver, and gets a report that says why there are no findings."""

    reason: str
    protocol: Protocol | None = None
    missing_images: int = 0
