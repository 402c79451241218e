"""What is found out about the liver itself. None always means not measured."""

from dataclasses import dataclass
from enum import StrEnum


class Band(StrEnum):
    LOW = "low"
    INDETERMINATE = "indeterminate"
    HIGH = "high"


@dataclass(frozen=True)
class SerumScore:
    value: float
    band: Band
    basis: str
    """The laboratory values and their dates."""


@dataclass(frozen=True)
class FibrosisStage:
    lowest: int
    highest: int
    scale: str
    population: str
    model: str
    probabilities: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class LiverAssessment:
    volume_ml: float
    """Lesions included."""
    volume_is_partial: bool = False
    spleen_volume_ml: float | None = None
    spleen_volume_is_partial: bool = False
    liver_to_spleen_volume_ratio: float | None = None
    segment_volumes_ml: tuple[float, ...] | None = None
    """Segments 1 to 8."""
    left_lobe_ml: float | None = None
    right_lobe_ml: float | None = None
    segmental_volume_ratio: float | None = None
    """Segments I-III over IV-VIII."""
    normalised_enhancement: float | None = None
    liver_to_spleen_signal_ratio: float | None = None
    unenhanced_liver_hu: float | None = None
    unenhanced_spleen_hu: float | None = None
    fat_fraction_percent: float | None = None
    steatosis: bool | None = None
    fib4: SerumScore | None = None
    apri: SerumScore | None = None
    fibrosis: FibrosisStage | None = None
    notes: tuple[str, ...] = ()
    """Whole sentences on what was not assessed, and why. Without a stage, one says that imaging gave none."""
