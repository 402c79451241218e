"""What is found out about the liver itself. None always means not measured."""

from dataclasses import dataclass
from enum import StrEnum


class Band(StrEnum):
    """Where a serum score lies against its two cut-offs."""

    LOW = "low"
    INDETERMINATE = "indeterminate"
    HIGH = "high"


@dataclass(frozen=True)
class SerumScore:
    """A fibrosis score from blood tests: FIB-4 or APRI."""

    value: float
    band: Band
    basis: str
    """The laboratory values, their dates and the cut-offs."""


@dataclass(frozen=True)
class FibrosisStage:
    """One stage, or a range where the model's three answers disagree or its scale goes further than they do."""

    lowest: int
    highest: int
    scale: str
    population: str
    model: str
    probabilities: tuple[tuple[str, float], ...]
    """The model's score for each question, from 0 to 1. They assume even odds, so they are not a patient's risk."""
    prefix: str = ""
    """The letter before a stage's number on this scale."""

    @property
    def label(self) -> str:
        return " to ".join(f"{self.prefix}{stage}" for stage in sorted({self.lowest, self.highest}))


@dataclass(frozen=True)
class Remnant:
    """The liver that a standard resection leaves, without lesions."""

    resection: str
    """Its Brisbane name, such as "right hepatectomy"."""
    segments: tuple[int, ...]
    """Those that stay."""
    volume_ml: float
    percent: float
    """Of the whole liver without lesions."""
    lesions: tuple[int, ...] = ()
    """The numbers of the possible tumours that reach into it."""


@dataclass(frozen=True)
class LiverAssessment:
    """The volumes, fat, uptake of contrast agent and fibrosis of the liver."""

    volume_ml: float
    """Lesions included."""
    volume_is_partial: bool = False
    spleen_volume_ml: float | None = None
    spleen_volume_is_partial: bool = False
    liver_to_spleen_volume_ratio: float | None = None
    segment_volumes_ml: tuple[float, ...] | None = None
    """Segments 1 to 8. These and the lobes are without lesions."""
    left_lobe_ml: float | None = None
    """Segments II-IV."""
    right_lobe_ml: float | None = None
    """Segments V-VIII."""
    segmental_volume_ratio: float | None = None
    """Segments I-III over IV-VIII."""
    normalised_enhancement: float | None = None
    liver_to_spleen_signal_ratio: float | None = None
    unenhanced_liver_hu: float | None = None
    unenhanced_spleen_hu: float | None = None
    fat_fraction_percent: float | None = None
    steatosis: bool | None = None
    """Also None where CT can neither show nor exclude it."""
    fib4: SerumScore | None = None
    apri: SerumScore | None = None
    fibrosis: FibrosisStage | None = None
    notes: tuple[str, ...] = ()
    """Whole sentences on what was not assessed, and why. Without a stage, one says that imaging gave none."""
    lesion_free_ml: float | None = None
    """The liver without its lesions."""
    remnants: tuple[Remnant, ...] = ()
