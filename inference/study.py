"""What goes into an analysis: volumes, how they were acquired, and the clinical facts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property

import numpy as np

from inference.facts import ClinicalFacts
from inference.grid import Grid, Point


class Modality(StrEnum):
    CT = "CT"
    MR = "MR"


@dataclass(frozen=True)
class Frame:
    """One source image of a volume."""

    sop_instance_uid: str
    frame_number: int | None
    """Counted from 1 in a multi-frame instance, else None."""
    instance_number: int | None
    position_mm: Point


@dataclass(frozen=True)
class Acquisition:
    """What the headers say about a volume."""

    series_instance_uid: str = ""
    series_number: int | None = None
    series_description: str = ""
    time: datetime | None = None


@dataclass(frozen=True, eq=False)
class Volume:
    """One pass, echo or b-value on a regular grid. An axial one runs towards the head, the back and the left."""

    modality: Modality
    grid: Grid
    load: Callable[[], np.ndarray] = field(repr=False)
    acquisition: Acquisition = Acquisition()
    frames: tuple[Frame, ...] = field(default=(), repr=False)

    @cached_property
    def pixels(self) -> np.ndarray:
        """Decoded on first use: Hounsfield units on CT, as int16 or float32."""
        return self.load()


@dataclass(frozen=True)
class Patient:
    id: str = ""
    issuer: str = ""
    age_years: float | None = None
    sex: str | None = None


@dataclass(frozen=True)
class Study:
    volumes: tuple[Volume, ...]
    instance_uid: str = ""
    patient: Patient = Patient()
    date: date | None = None
    description: str = ""
    facts: ClinicalFacts = ClinicalFacts()
