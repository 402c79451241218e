"""The organs, lesions and segments of a study, as masks on the aligned study's grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inference.domain.labels import Label
from inference.domain.structures import Structure
from inference.imaging.grid import Grid


class VeinKind(Label):
    """The value of a vein in `FoundVeins.kinds`."""

    PORTAL = 1
    HEPATIC = 2
    CAVA = 3


@dataclass(frozen=True, eq=False)
class FoundVeins:
    """The veins in and around the liver as the detector marks them, on a grid of their own."""

    grid: Grid
    kinds: np.ndarray
    """`VeinKind` values, thrombi included. Away from the main veins only the outline is sure, and not the kind."""
    thrombus_odds: np.ndarray
    """Log-odds."""
    thrombi_sought: bool = True
    """False where only an outside model has outlined the veins, which then cannot be called open."""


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
    veins: FoundVeins | None = None

    @property
    def liver(self) -> np.ndarray:
        """Made anew each time: that is quick, and keeping it would cost a long scan much memory."""
        return np.asarray(self.structures == Structure.LIVER)

    @property
    def spleen(self) -> np.ndarray:
        return np.asarray(self.structures == Structure.SPLEEN)

    def sampled_voxels(self, structure: Structure) -> tuple[np.ndarray, ...]:
        """A structure's indices in every fourth row and column, which are enough to measure its level."""
        if structure not in self._sampled:
            self._sampled[structure] = tuple(((np.argwhere(self.structures[:, ::4, ::4] == structure)) * (1, 4, 4)).T)
        return self._sampled[structure]

    @cached_property
    def _sampled(self) -> dict[Structure, tuple[np.ndarray, ...]]:
        return {}
