"""What the service or the command line asks of one analysis, and what it gets back. Cheap to import."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from dicom_node.results.kinds import ResultFile, Status
from inference.domain.facts import ClinicalFacts
from inference.domain.review import Review
from inference.domain.timeline import Timeline
from inference.domain.treatment import Treatment


class Analysis(StrEnum):
    """The optional parts of an analysis. The liver and spleen are always outlined."""

    LESIONS = "lesions"
    LIVER = "liver"


@dataclass(frozen=True)
class Job:
    """The files of one study, where its results go, and everything else that the analysis takes in."""

    files: tuple[Path, ...]
    out: Path
    facts: ClinicalFacts = ClinicalFacts()
    """Recorded facts. They overrule the diagnoses in the headers."""
    analyses: frozenset[Analysis] = frozenset(Analysis)
    models_dir: Path | None = None
    phase_rules: Path | None = None
    current_identity: str | None = None
    """Of the study's current analysis. If the inputs still have it, nothing is made."""
    replaces: tuple[ResultFile, ...] = ()
    """The current analysis' results, whose files may have been purged."""
    priors: tuple[Path, ...] = ()
    """The `Outcome.record` of each other study of this patient."""
    may_wait: bool = False
    """Whether a study that is evidently still on the scanner should be left for later."""
    received: datetime | None = None
    """When its last image came, with a time zone. The wait is counted from then."""
    missing_images: int = 0
    """How many of the study's images the node refused or lost. The impression says so."""
    anatomy_seg: bool = False
    """Whether to write the second SEG, of the Couinaud segments and the veins."""
    for_review: bool = False
    """Whether to write the slices that the review page shows."""
    limitations: tuple[str, ...] = ()
    """Whole sentences from the service for the report, as on earlier studies that it could not fetch."""
    merged_ids: tuple[tuple[str, str], ...] = ()
    """The patient's other IDs, each with its issuer. Records under them are priors too."""
    corrections: tuple[Path, ...] = ()
    """SEG files, the latest first. The first that holds a person's outlines of the lesions replaces the detector's."""
    review: Review | None = None
    """The study's latest sign-off."""
    keeps_case: bool = False
    """Whether to write a reviewed analysis as a case for training."""


@dataclass(frozen=True)
class Agreement:
    """What a person made of the node's lesions. The index stores it, so its fields keep their names."""

    accepted: int
    rejected: int
    added: int
    categories: int
    """The accepted lesions whose LI-RADS category a reader has signed off."""
    categories_stood: int


@dataclass(frozen=True)
class TrackedLesion:
    """A lesion of the analysed study, with its past."""

    number: int
    tracking_uid: str
    segments: tuple[int, ...]
    treatment: Treatment | None
    timeline: Timeline


@dataclass(frozen=True)
class WorklistLine:
    """An analysis that can be reviewed, as the worklist shows it."""

    concern: int
    """Of its gravest finding, from 0 to 7."""
    headline: str
    has_open_points: bool


@dataclass(frozen=True)
class Outcome:
    """How a job ended, and the files that it wrote."""

    status: Status
    reason: str = ""
    identity: str | None = None
    results: tuple[ResultFile, ...] = ()
    record: Path | None = None
    """What a later study needs of this one. It must outlive the images."""
    lesions: tuple[TrackedLesion, ...] = ()
    """Given with the record."""
    detector: str = ""
    """The name and version of the model that looked for lesions."""
    agreement: Agreement | None = None
    """Given if and only if a person has reviewed these findings."""
    case: Path | None = None
    """The folder of the case for training. It must outlive the images."""
    worklist: WorklistLine | None = None
