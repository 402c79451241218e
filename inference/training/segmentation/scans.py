"""A labelled scan in memory, as the segmentation trainer samples it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inference.structures import Structure

POINTS_PER_LABEL = 2000


@dataclass(frozen=True, eq=False)
class Scan:
    """Arrays are indexed (z, y, x) and run towards superior, posterior and left."""

    name: str
    patient: str
    modality: str
    image: np.ndarray
    labels: np.ndarray
    spacing_mm: tuple[float, float, float]
    labelled: frozenset[int]
    """The labels that the mask's authors drew. Any other may be present and unmarked."""

    @cached_property
    def points(self) -> dict[int, np.ndarray]:
        """A thinned list of each label's voxels, to centre patches on."""
        found = {}
        for label in sorted(self.labelled):
            voxels = np.argwhere(self.labels == label)
            if len(voxels):
                found[label] = voxels[:: max(1, len(voxels) // POINTS_PER_LABEL)].copy()
        return found

    @cached_property
    def liver_value(self) -> float:
        return float(np.median(self.image[tuple(self.points[Structure.LIVER].T)]))

    @cached_property
    def bright_value(self) -> float:
        return float(np.percentile(self.image[:, ::2, ::2], 99))
