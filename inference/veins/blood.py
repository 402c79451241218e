"""The attenuation in the veins, pass by pass, and whether contrast has filled them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.protocol import VENOUS
from inference.domain.veins import Vein
from inference.imaging.grid import Grid
from inference.imaging.masks import voxels_of

FILLED_HU = 95.0
"""Clot lies under about 70 HU, so it shows only in blood that is clearly denser."""
BLOOD_QUANTILE = 0.7
"""Above the median, because the edge of a vein is mixed with what lies around it."""
LEAST_ML = 0.4
PORTAL_VEINS = (Vein.PORTAL_TRUNK, Vein.RIGHT_PORTAL, Vein.LEFT_PORTAL)


def values_at(mask: np.ndarray, grid: Grid, volume: AlignedVolume, aligned: AlignedStudy) -> np.ndarray:
    """A pass's values at the voxels of a mask on `grid`, where it reaches them."""
    indices = aligned.grid.to_index(grid.to_patient(voxels_of(mask))).round().astype(int)
    values = volume.values[tuple(indices.clip(0, np.array(aligned.grid.shape) - 1).T)]
    return np.asarray(values[~np.isnan(values)])


@dataclass(frozen=True)
class Blood:
    """For each vein in which blood was found, its attenuation in each venous pass."""

    levels_hu: Mapping[Vein, Mapping[AlignedVolume, float]]

    @classmethod
    def measure(cls, open_veins: np.ndarray, grid: Grid, aligned: AlignedStudy) -> "Blood":
        """`open_veins` holds `Vein` values, without the thrombi."""
        levels_hu: dict[Vein, dict[AlignedVolume, float]] = {}
        for vein in Vein:
            mask = open_veins == vein
            for volume in aligned.passes(*VENOUS):
                if len(values := values_at(mask, grid, volume, aligned)) * grid.voxel_ml >= LEAST_ML:
                    levels_hu.setdefault(vein, {})[volume] = float(np.quantile(values, BLOOD_QUANTILE))
        return cls(levels_hu)

    def around(self, vein: Vein) -> Mapping[AlignedVolume, float]:
        """That of the vein itself; or, where a thrombus leaves no blood in it, that of the veins that it joins."""
        joined = sorted(
            self.levels_hu, key=lambda each: (each is not vein, (each in PORTAL_VEINS) != (vein in PORTAL_VEINS))
        )
        return self.levels_hu[joined[0]] if joined else {}

    def has_filled(self, vein: Vein) -> bool:
        """Whether some pass shows contrast in it."""
        return any(level_hu >= FILLED_HU for level_hu in self.around(vein).values())

    def is_due(self, vein: Vein) -> bool:
        """Whether contrast has come as far as it, although a thrombus may leave it little blood that shows so.

        The portal veins share their blood, and it reaches the hepatic veins last.
        """
        later = (*PORTAL_VEINS, Vein.HEPATIC) if vein in PORTAL_VEINS else (Vein.HEPATIC,)
        return self.has_filled(vein) or any(self.has_filled(each) for each in later if each in self.levels_hu)
