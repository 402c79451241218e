"""A labelled scan in memory, as the segmentation trainer samples it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.preprocessing import bright_value

POINTS_PER_LABEL = 2000
MOST_LESION_MARK, VEIN, UNSURE = 250, 254, 255
LEAST_DONOR_MM = 10.0


@dataclass(frozen=True, eq=False)
class MarkedLesion:
    """A real lesion that is large enough to be transplanted."""

    number: int
    centre: np.ndarray
    """An index."""
    size_mm: float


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
    marks: np.ndarray | None = None
    """For a detector: each lesion's number, `VEIN`, or `UNSURE` where the mask's author did not decide."""
    passes: tuple[tuple[Phase, np.ndarray], ...] = ()
    """The study's other volumes, registered to `image`, and NaN where they do not reach."""
    liver_is_drawn: bool = True
    """If not, it is the organ network's, and its edge teaches nothing."""

    @cached_property
    def has_veins(self) -> bool:
        """Whether its veins were drawn."""
        return self.marks is not None and bool((self.marks == VEIN).any())

    @cached_property
    def lesions(self) -> list[MarkedLesion]:
        """Those that can be transplanted."""
        found = []
        for number, voxels in self._lesion_voxels.items():
            low, high = voxels.min(0), voxels.max(0)
            if (size_mm := float(((high - low + 1) * self.spacing_mm).max())) >= LEAST_DONOR_MM and len(voxels) > 40:
                found.append(MarkedLesion(number, (low + high) / 2, size_mm))
        return found

    @property
    def _lesion_voxels(self) -> dict[int, np.ndarray]:
        if self.marks is None:
            return {}
        voxels = np.argwhere((self.marks > 0) & (self.marks <= MOST_LESION_MARK))
        numbers = self.marks[tuple(voxels.T)]
        return {int(number): voxels[numbers == number] for number in np.unique(numbers)}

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
        found = [np.empty((0, 3), int)]
        for voxels in self._lesion_voxels.values():
            found.append(voxels[np.linspace(0, len(voxels) - 1, round(len(voxels) ** (1 / 3)) + 2).astype(int)[1:-1]])
        return np.concatenate(found)

    @cached_property
    def liver_value(self) -> float:
        """The liver's median in `image`."""
        return float(np.median(self.image[tuple(self.points[Structure.LIVER].T)]))

    @cached_property
    def bright_value(self) -> float:
        """The signal of the brightest tissue in `image`, on MR."""
        return bright_value(self.image.astype(np.float32))


def mostly(scans: Sequence[Scan], preferred: Callable[[Scan], bool], share: float, rng: np.random.Generator) -> Scan:
    """A random scan, which is a preferred one with the probability `share`."""
    wanted = rng.random() < share
    pool = [scan for scan in scans if preferred(scan) == wanted] or scans
    return pool[int(rng.integers(len(pool)))]


def in_liver(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    """A random index in or beside the liver, half of the time near a lesion."""
    if len(scan.lesion_points) and rng.random() < 0.5:
        return np.asarray(rng.choice(scan.lesion_points) + rng.uniform(-1, 1, 3) * (20, 40, 40) / scan.spacing_mm)
    return np.asarray(rng.choice(scan.points[Structure.LIVER]) + rng.normal(0, 22, 3) / scan.spacing_mm)
