"""A treatment of a liver lesion, and the lesion's response to it."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum


class TreatmentKind(StrEnum):
    """How a lesion was treated. The values are stored, and never change."""

    ABLATION = "ablation"
    EMBOLISATION = "embolisation"
    CHEMOEMBOLISATION = "chemoembolisation"
    RESECTION = "resection"
    RADIOTHERAPY = "radiotherapy"
    RADIOEMBOLISATION = "radioembolisation"
    SYSTEMIC = "systemic"

    @property
    def is_radiation(self) -> bool:
        return self in (TreatmentKind.RADIOTHERAPY, TreatmentKind.RADIOEMBOLISATION)

    @property
    def label(self) -> str:
        """The name within a sentence."""
        return "systemic therapy" if self is TreatmentKind.SYSTEMIC else self.value


@dataclass(frozen=True)
class RecordedTreatment:
    """A treatment as a clinical fact. It counts for the studies after its day."""

    kind: TreatmentKind
    day: date
    lesion: int | None = None
    """The lesion's number in the patient's reports. None where it was not said which."""

    def __str__(self) -> str:
        return f"{self.kind.label}{f' of lesion {self.lesion}' if self.lesion else ''} on {self.day}"


class Basis(StrEnum):
    """How a lesion is known to have been treated."""

    RECORDED = "recorded"
    LIPIODOL = "lipiodol"
    DENSE = "dense"
    """It holds lipiodol or calcium, and nothing else speaks for a treatment."""
    MARGIN = "margin"
    """It adjoins a treated lesion, and had no outline of its own before."""
    PRESUMED = "presumed"
    """The patient was treated, nobody said which lesion, and it may have been this one."""


@dataclass(frozen=True)
class Treatment:
    """The latest treatment of one lesion. Records for priors store it, so its fields keep their names."""

    basis: Basis
    kind: TreatmentKind | None = None
    day: date | None = None

    @property
    def is_radiation(self) -> bool:
        return self.kind is not None and self.kind.is_radiation

    @property
    def is_doubtful(self) -> bool:
        """The lesion may never have been treated."""
        return self.basis in (Basis.DENSE, Basis.PRESUMED)


class Response(StrEnum):
    """A LI-RADS v2024 treatment response category, of the algorithm for treatments without radiation."""

    VIABLE = "viable"
    EQUIVOCAL = "equivocal"
    NONVIABLE = "nonviable"
    NONEVALUABLE = "nonevaluable"
