"""A labelled scan in memory, as the segmentation trainer samples it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.preprocessing import bright_value

POINTS_PER_LABEL = 2000


@dataclass(frozen=True, eq=False)
class Scan:
    """Arrays are indexed (z, y, x) and run towards superior, posterior and left."""

    modality: Modality
    image: np.ndarray
    labels: np.ndarray
    spacing_mm: tuple[float, float, float]
    labelled: frozenset[int]
    """The labels that the mask's authors drew. Any other may be present and unmarked."""
    phase: Phase | None = None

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
    def lesion_points(self) -> np.ndarray:
        """Voxels of each lesion in proportion to its width, so that a large one does not crowd out the small."""
        lesions, _ = ndimage.label(self.labels == Structure.LESION)
        found = [np.empty((0, 3), int)]
        for voxels in map(np.transpose, ndimage.value_indices(lesions, ignore_value=0).values()):
            found.append(voxels[np.linspace(0, len(voxels) - 1, round(len(voxels) ** (1 / 3)) + 2).astype(int)[1:-1]])
        return np.concatenate(found)

    @cached_property
    def liver_value(self) -> float:
        return float(np.median(self.image[tuple(self.points[Structure.LIVER].T)]))

    @cached_property
    def bright_value(self) -> float:
        return bright_value(self.image.astype(np.float32))
