"""A training patch while it is being composed: its phases, and what is known of each voxel."""

from dataclasses import dataclass, field

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.sampling.patches import soften
from inference.training.sampling.scans import MOST_LESION_MARK, UNSURE
from inference.training.simulation.tissues import Moment, ScanConditions

LEAST_CONTRAST = {Modality.CT: 9.0, Modality.MR: 0.1}
"""In HU, and as a share of the liver's signal. Healthy liver varies by nearly as much from lobe to lobe."""
SMALL_MM = 12.0
"""A lesion of this size needs twice that."""
ROSE = 7.0
"""Contrast times the diameter in pixels, over the noise. Rose's 5 holds for white noise on a flat background."""


@dataclass(eq=False)
class Scene:
    """All arrays lie on `grid`, and are changed in place."""

    modality: Modality
    grid: Grid
    images: dict[Phase, np.ndarray]
    structures: np.ndarray
    marks: np.ndarray
    """As in `Scan.marks`."""
    exam: ScanConditions
    arterial_s: float
    thrombus: np.ndarray = field(init=False)
    """The simulated ones, under which `marks` still name the vein."""

    def __post_init__(self) -> None:
        self.thrombus = np.zeros(self.grid.shape, bool)

    @property
    def liver(self) -> np.ndarray:
        """Without its lesions."""
        return np.asarray(self.structures == Structure.LIVER)

    @property
    def numbers(self) -> np.ndarray:
        """Each lesion's number, and 0 elsewhere."""
        return np.asarray(self.marks * (self.marks <= MOST_LESION_MARK))

    def moment(self, phase: Phase) -> Moment:
        """When a phase of this scene was scanned."""
        return Moment(phase, self.arterial_s if phase is Phase.ARTERIAL else None)

    def level(self, phase: Phase) -> float:
        """The liver's median."""
        values = self.images[phase][::2, ::3, ::3][self.structures[::2, ::3, ::3] == Structure.LIVER]
        return float(np.median(values if len(values) else self.images[phase]))

    def visibility(self, contrast: float, noise_sd: float, level: float, voxels: int) -> float:
        """From 1 a lesion of this many voxels can be seen. `contrast` is its root mean square difference."""
        diameter_mm = (6000 * voxels * self.grid.voxel_ml / np.pi) ** (1 / 3)
        least = LEAST_CONTRAST[self.modality] * (1 + (SMALL_MM / diameter_mm) ** 2)
        least *= level if self.modality is Modality.MR else 1
        return float(contrast / max(least, ROSE * noise_sd * self.grid.spacing_mm[1] / diameter_mm, 1e-6))

    def doubt_unseen(self) -> None:
        """Gives no weight to the real lesions that do not show in the phases that are left."""
        numbers, liver = self.numbers, self.liver
        sizes = np.bincount(numbers.ravel())
        if len(sizes) == 1 or not liver.any():
            return
        seen, inside = np.zeros(len(sizes), bool), numbers > 0
        for phase, image in self.images.items():
            level = self.level(phase)
            squares = (soften(torch.from_numpy(image)).numpy() - level) ** 2
            usual = (
                2 * float(np.median(squares[::2, ::3, ::3][liver[::2, ::3, ::3]])) if liver[::2, ::3, ::3].any() else 0
            )
            means = np.bincount(numbers[inside], squares[inside], len(sizes)) / sizes.clip(min=1)
            for number in np.flatnonzero(sizes[1:]) + 1:
                seen[number] |= self.visibility(max(means[number] - usual, 0) ** 0.5, 0, level, sizes[number]) >= 1
        self.marks[inside & ~seen[numbers]] = UNSURE
