"""The organs, lesions and segments of a study, as masks on the aligned study's grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inference.domain.structures import Structure
from inference.imaging.grid import Grid


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Label maps of the organs, the lesions and the Couinaud segments."""

    grid: Grid
    structures: np.ndarray
    """`Structure` values. Lesions count as liver. Vessels inside the liver mostly do too."""
    lesions: np.ndarray
    """Each lesion's number, and 0 elsewhere."""
    segments: np.ndarray | None = None
    """Couinaud segments 1 to 8 throughout the liver, where they can be given."""
    liver_is_cut_off: bool = False
    spleen_is_cut_off: bool = False
    veins: np.ndarray | None = None
    """A mask of the portal and hepatic veins within the liver, on portal CT. The vena cava is in `structures`."""

    @cached_property
    def liver(self) -> np.ndarray:
        return np.asarray(self.structures == Structure.LIVER)

    @cached_property
    def spleen(self) -> np.ndarray:
        return np.asarray(self.structures == Structure.SPLEEN)
