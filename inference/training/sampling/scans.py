"""A labelled scan in memory, as the segmentation trainer samples it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.preprocessing import bright_value

POINTS_PER_LABEL = 2000
MOST_LESION_MARK, THROMBUS, PORTAL, HEPATIC, CAVA, VEIN, UNSURE = range(249, 256)
"""`VEIN` is a portal or a hepatic one."""
LEAST_DONOR_MM = 10.0
MAIN_VEIN_MM = 25.0
VEIN_POINTS = {PORTAL: 550, HEPATIC: 230, CAVA: 220, THROMBUS: 400}
"""How often patches are centred on each."""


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
    """For a detector: each lesion's number, a vein's mark, `THROMBUS`, or `UNSURE` where nobody decided."""
    passes: tuple[tuple[Phase, np.ndarray], ...] = ()
    """The study's other volumes, registered to `image`, and NaN where they do not reach."""
    liver_is_drawn: bool = True
    """If not, it is the organ network's, and its edge teaches nothing."""
    has_veins: bool = False
    """Whether the veins within its liver were drawn."""

    @cached_property
    def vein_points(self) -> np.ndarray:
        """Some voxels of the main veins, and of a thrombus."""
        found = [np.empty((0, 3), int)]
        if self.marks is not None:
            for mark, count in VEIN_POINTS.items():
                voxels = np.argwhere(self.marks == mark)
                voxels = voxels[:: max(1, len(voxels) // POINTS_PER_LABEL)]
                if len(voxels := voxels[in_main_vein(voxels, self.marks, self.labels, self.spacing_mm)]):
                    found.append(voxels[np.linspace(0, len(voxels) - 1, count).astype(int)])
        return np.concatenate(found)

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


def at_vein(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    """A random index near a main vein, of a scan that has `vein_points`."""
    return np.asarray(rng.choice(scan.vein_points) + rng.normal((0, 0, -8), (10, 14, 14)) / scan.spacing_mm)


def is_vein(marks: np.ndarray) -> np.ndarray:
    """Where `marks` hold a vein of any kind, or a thrombus in one."""
    return np.asarray((marks > MOST_LESION_MARK) & (marks < UNSURE))


def in_main_vein(
    points: np.ndarray, marks: np.ndarray, structures: np.ndarray, spacing_mm: tuple[float, float, float]
) -> np.ndarray:
    """Which of these vein voxels lie near the hilum or the vena cava: not in the splenic vein, nor in a twig."""
    coarse = np.s_[:, ::3, ::3]
    liver = structures[coarse] == Structure.LIVER
    roots = ((marks[coarse] == PORTAL) & ~liver) | (marks[coarse] == CAVA)
    near = np.ones(len(points), bool)
    for mask in (liver, roots):
        if not len(voxels := np.argwhere(mask) * (1, 3, 3)):
            return np.zeros(len(points), bool)
        voxels = voxels[:: max(1, len(voxels) // POINTS_PER_LABEL)]
        gaps_mm = torch.cdist(torch.tensor(points * spacing_mm).float(), torch.tensor(voxels * spacing_mm).float())
        near &= (gaps_mm < MAIN_VEIN_MM).any(1).numpy()
    return near
