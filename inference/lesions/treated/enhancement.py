"""Which parts of a lesion enhance, apart from thin rims and from lipiodol."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.imaging.statistics import median, smoothed, spread
from inference.lesions.samples import BEYOND_NOISE, Sample, Samples
from inference.lesions.signs import lipiodol
from inference.lesions.signs.arterial import hyperenhancing
from inference.lesions.signs.common import least_enhancement

# The rim of inflammation around a treated lesion is thinner than this.
THINNEST_MASS_MM = 5.0
# Nearer to the outline than this, or than one slice, what enhances may be the liver itself.
OUTLINE_ERROR_MM = 2.5
MARGIN_MM = 10.0
SMOOTHING_MM = 1.5


@dataclass(frozen=True, eq=False)
class Gain:
    """How a lesion changes from one pass to a later one."""

    earlier: Sample
    later: Sample
    values: np.ndarray
    """NaN outside the lesion, and where lipiodol hides it."""
    least: float
    """The least enhancement that counts. Twice as much is beyond doubt."""
    noise: float

    @property
    def faint(self) -> np.ndarray:
        return np.asarray(self.values >= max(self.least, BEYOND_NOISE * self.noise))

    @property
    def clear(self) -> np.ndarray:
        return np.asarray(self.values >= max(2 * self.least, BEYOND_NOISE * self.noise))

    def course(self, part: np.ndarray) -> str:
        """A part's two values in words."""
        before, after = (each.amount(median(each.values[part])) for each in (self.earlier, self.later))
        first = "before contrast" if self.earlier.phase is Phase.PRECONTRAST else f"in the {self.earlier.phase} phase"
        same = "a later" if self.earlier.phase is self.later.phase else "the"
        return f"from {before} {first} to {after} in {same} {self.later.phase} phase"


class Enhancement:
    """One lesion's enhancement, voxel by voxel."""

    def __init__(self, samples: Samples) -> None:
        self.samples, self.zones = samples, samples.zones
        self.before = samples.best(Phase.PRECONTRAST)
        self.enhanced = samples.of(Phase.ARTERIAL) + samples.late
        self.dense = lipiodol.dense_voxels(samples)
        self.hidden = lipiodol.halo(self.dense, self.zones.spacing_mm)
        self.shown = self.zones.mask & ~self.hidden
        slice_mm = max((each.slice_mm for each in self.enhanced), default=0)
        self.deep = self.shown & (self.zones.depth_mm >= max(OUTLINE_ERROR_MM, slice_mm))

    @cached_property
    def gains(self) -> list[Gain]:
        """Of each pass over the unenhanced one. Failing that, any change between passes shows enhancement too."""
        if self.before:
            return [self._gain(self.samples.on_scale_of(self.before, each), each) for each in self.enhanced]
        pairs = ((self.enhanced[0], later) for later in self.enhanced[1:])
        alike = [pair for pair in pairs if not self.samples.scale_conflict(*pair)]
        return [self._gain(*pair, sign) for pair in alike for sign in (1, -1)]

    def _gain(self, earlier: Sample, later: Sample, sign: int = 1) -> Gain:
        difference, sigma = sign * (later.values - earlier.values), SMOOTHING_MM / self.zones.spacing_mm
        noise = spread(smoothed(difference, self.zones.liver, sigma)[self.zones.liver])
        return Gain(earlier, later, smoothed(difference, self.shown, sigma), least_enhancement(earlier, later), noise)

    def masslike(self, where: np.ndarray) -> np.ndarray:
        """What is too thick for a rim. At the lesion's poles one slice cuts a rim, or liver, as a disc."""
        return np.asarray(self.thick(where & self.deep) | self.thick(where, slices=2))

    def thick(self, where: np.ndarray, slices: int = 1) -> np.ndarray:
        """What holds a disc of the least width, on so many slices."""
        depth, height, width = np.round(THINNEST_MASS_MM / self.zones.spacing_mm).astype(int)
        rows, columns = np.meshgrid(*(np.linspace(-1, 1, max(size, 3)) for size in (height, width)), indexing="ij")
        disc = np.hypot(rows, columns) <= (1.5 if max(height, width) <= 3 else 1.1)
        return np.asarray(ndimage.binary_opening(where, [disc] * (max(depth, slices) if slices > 1 else 1)))

    @cached_property
    def hyperenhancing(self) -> np.ndarray:
        """Brighter than liver in an arterial pass, in or around the lesion."""
        bright = np.zeros_like(self.shown)
        for each in self.samples.of(Phase.ARTERIAL):
            # The finer image keeps a thin rim thin, and lipiodol's brightness near to it.
            bright |= hyperenhancing(each, self.samples.baseline(each)) & (each.fine_excess > 2 * each.visible)
        return np.asarray(bright & ~self.hidden)

    @cached_property
    def at_margin(self) -> np.ndarray:
        """Thick hyperenhancement that adjoins the outline from outside."""
        depth_mm = self.zones.depth_mm
        thick = self.thick(self.hyperenhancing & (depth_mm > -MARGIN_MM), slices=2)
        touching = thick & (depth_mm > -OUTLINE_ERROR_MM - lipiodol.HALO_MM * self.dense.any())
        return np.asarray(ndimage.binary_propagation(touching, mask=thick))
