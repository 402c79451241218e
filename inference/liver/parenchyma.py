"""Samples the liver and spleen away from their edges, lesions and great vessels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.domain.anatomy import Anatomy
from inference.domain.structures import Structure
from inference.imaging.grid import Box
from inference.imaging.statistics import interquartile_mean

SAMPLE_SPACING_MM = 2.5
EDGE_MM = 5.0  # more than the partial volume and the error of registration together
SMALLEST_SAMPLE_ML = 5.0


@dataclass(frozen=True, eq=False)
class OrganSample:
    """Evenly spaced voxels inside one organ."""

    lattice: Box
    mask: np.ndarray
    voxel_ml: float

    def mean(self, values: np.ndarray) -> float | None:
        """The mean of the middle half, which small vessels don't move. None where the volume shows too little."""
        return self.mean_of(self.take(values))

    def take(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values[self.lattice][self.mask], float)

    def mean_of(self, taken: np.ndarray) -> float | None:
        known = taken[np.isfinite(taken)]
        return interquartile_mean(known) if known.size * self.voxel_ml >= SMALLEST_SAMPLE_ML else None


@dataclass(frozen=True)
class Parenchyma:
    """The samples of the liver and the spleen."""

    liver: OrganSample
    spleen: OrganSample

    @classmethod
    def of(cls, anatomy: Anatomy) -> "Parenchyma":
        steps = np.maximum(np.round(SAMPLE_SPACING_MM / np.array(anatomy.grid.spacing_mm)), 1).astype(int)
        z, y, x = (slice(None, None, step) for step in steps)
        structures = np.where(anatomy.lesions[z, y, x] > 0, Structure.LESION, anatomy.structures[z, y, x])
        sizes = 2 * np.round(EDGE_MM / (steps * anatomy.grid.spacing_mm)).astype(int) + 1
        voxel_ml = anatomy.grid.voxel_ml * int(steps.prod())
        liver, spleen = (
            OrganSample((z, y, x), ndimage.minimum_filter(structures == organ, sizes), voxel_ml)
            for organ in (Structure.LIVER, Structure.SPLEEN)
        )
        return cls(liver, spleen)
