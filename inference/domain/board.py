"""What a tumour board asks of the liver as a whole. Nothing here knows of disease outside the liver."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum


class ResponseCriteria(StrEnum):
    """A set of rules for the response of all of a patient's tumours together."""

    RECIST = "RECIST 1.1"
    MRECIST = "mRECIST"


class OverallResponse(StrEnum):
    """The result of such rules at one study."""

    BASELINE = "baseline"
    COMPLETE = "complete response"
    PARTIAL = "partial response"
    STABLE = "stable disease"
    PROGRESSIVE = "progressive disease"
    NOT_EVALUABLE = "not evaluable"


@dataclass(frozen=True)
class LiverResponse:
    """The liver's response by one set of rules. Records for priors store it, so its fields keep their names."""

    criteria: ResponseCriteria
    response: OverallResponse
    targets: tuple[int, ...]
    """The numbers of the target lesions, which are chosen at the baseline."""
    sum_mm: int | None
    """Of the targets' diameters. None where one of them could not be measured."""
    baseline_date: date
    baseline_mm: int
    nadir_mm: int
    """The least sum before this study, or the baseline's at the baseline."""
    reason: str = ""
    """A clause on what decided, where the sums alone did not."""
    gone: tuple[int, ...] = ()
    """The targets that count as 0 mm, since they are shown to be gone or have merged with another target."""
    new: tuple[int, ...] = ()
    """The tumours that are shown to be new since the baseline."""
    new_in_vein: bool = False
    """Tumour is in a vein that was read as patent since the baseline."""


class Eligibility(StrEnum):
    """Where the liver's tumours lie against a limit."""

    WITHIN = "within"
    BEYOND = "beyond"
    UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class Transplant:
    """The transplant criteria, from the LR-5 and viable lesions."""

    milan: Eligibility
    ucsf: Eligibility
    up_to_seven: Eligibility
    counted_mm: tuple[tuple[int, int], ...]
    """The number and the counted diameter of each lesion that counts."""
    reason: str = ""
    """A clause on what decided, where those diameters alone did not."""

    @property
    def by_name(self) -> dict[str, Eligibility]:
        return {"Milan": self.milan, "UCSF": self.ucsf, "up-to-seven": self.up_to_seven}

    @property
    def is_beyond_all(self) -> bool:
        return set(self.by_name.values()) == {Eligibility.BEYOND}


@dataclass(frozen=True)
class Burden:
    """The lesions that are treated or at least probably malignant, dead parts included."""

    lesions: int
    volume_ml: float
    percent: float | None
    """Of the liver with its lesions. None where the liver is partly imaged."""


@dataclass(frozen=True)
class Board:
    """The conclusions that rest on all lesions together. What does not apply to the patient is None or empty."""

    responses: tuple[LiverResponse, ...] = ()
    baselines: tuple[LiverResponse, ...] = ()
    """What this study would give as a baseline. It becomes one if the first treatment follows it."""
    transplant: Transplant | None = None
    burden: Burden | None = None
    portal_hypertension: tuple[str, ...] = ()
    """Its signs, each as a phrase with its measurement."""
    next_step: str | None = None
    """A whole sentence."""
