"""The liver's main veins, and what was found in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from inference.domain.labels import Label
from inference.domain.lesion import Presence
from inference.imaging.grid import Point


class Vein(Label):
    """A main vein, and its value in `Veins.labels`."""

    PORTAL_TRUNK = 1
    RIGHT_PORTAL = 2
    LEFT_PORTAL = 3
    HEPATIC = 4
    VENA_CAVA = 5

    @property
    def label(self) -> str:
        """The name within a sentence."""
        return _LABELS[self]


_LABELS = {
    Vein.PORTAL_TRUNK: "main portal vein",
    Vein.RIGHT_PORTAL: "right portal vein",
    Vein.LEFT_PORTAL: "left portal vein",
    Vein.HEPATIC: "hepatic veins",
    Vein.VENA_CAVA: "inferior vena cava",
}


class TumourInVein(StrEnum):
    """Whether a tumour grows in a main vein."""

    PRESENT = "present"
    SUSPECTED = "suspected"
    NOT_SEEN = "not seen"
    NOT_ASSESSABLE = "not assessable"


@dataclass(frozen=True)
class Thrombus:
    """A filling defect in the main veins, of clot or of tumour."""

    number: int
    """Its value in `Veins.thrombus_numbers`."""
    veins: tuple[Vein, ...]
    """The one that holds most of it comes first."""
    centre_mm: Point
    """Always inside it."""
    length_mm: float
    width_mm: float
    volume_ml: float
    expands_vein: bool
    enhances: Presence
    lesions: tuple[int, ...]
    """The numbers of the lesions that it touches."""
    tumour: TumourInVein
    """`NOT_SEEN` for one that is shown not to enhance, and has no other sign of tumour."""
    evidence: str
    """The numbers behind it, as a clause in a radiologist's words."""
    reaches_heart: bool = False
    """Whether it fills the vena cava up to where that enters the heart, or leaves the images."""


@dataclass(frozen=True, eq=False)
class Veins:
    """The read of the main veins. The default is that of a study in which they were not looked at."""

    tumour_in_vein: TumourInVein = TumourInVein.NOT_ASSESSABLE
    thrombi: tuple[Thrombus, ...] = ()
    patent: tuple[Vein, ...] = ()
    not_assessable: Mapping[Vein, str] = field(default_factory=lambda: dict.fromkeys(Vein, "not looked at"))
    """Why, as a clause such as "not yet filled with contrast"."""
    portal_trunk_mm: float | None = None
    """The main portal vein's diameter."""
    distances_mm: Mapping[int, Mapping[Vein, float]] = field(default_factory=dict)
    """By lesion number, how far its outline lies from each vein that was found. 0 is contact."""
    labels: np.ndarray | None = None
    """`Vein` values on the grid of `Anatomy.veins`, with the thrombi in them."""
    thrombus_numbers: np.ndarray | None = None
    """Each thrombus's number on the aligned study's grid. It never overlaps a lesion."""
    limitations: tuple[str, ...] = ()
    """Sentences on what the detector marked in the liver, and is reported neither as thrombus nor as lesion."""
