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
SMOOTHING_MM = np.array([1.0, 1.5, 1.5])
BLUR_MM = 4.0


def above_half_height(values: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Blur widens what is bright. Its true edge lies where it has half the height that it reaches nearby."""
    size = 2 * np.ceil(BLUR_MM / spacing_mm).astype(int) + 1
    return np.asarray(values >= ndimage.maximum_filter(np.nan_to_num(values), size) / 2)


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
        return np.asarray((self.values >= max(self.least, BEYOND_NOISE * self.noise)) & self._is_no_blur)

    @property
    def clear(self) -> np.ndarray:
        return np.asarray((self.values >= max(2 * self.least, BEYOND_NOISE * self.noise)) & self._is_no_blur)

    @cached_property
    def _is_no_blur(self) -> np.ndarray:
        return above_half_height(self.values, self.later.zones.spacing_mm)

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
        self.slices_of_a_mass = max(1, round(THINNEST_MASS_MM / self.zones.spacing_mm[0]))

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
        return np.asarray(self.thick(where & (self.deep | self.zones.middle)) | self.thick(where, slices=2))

    def thick(self, where: np.ndarray, slices: int = 1) -> np.ndarray:
        """What holds a disc of the least width, on so many slices."""
        height, width = np.round(THINNEST_MASS_MM / self.zones.spacing_mm[1:]).astype(int)
        rows, columns = np.meshgrid(*(np.linspace(-1, 1, max(size, 3)) for size in (height, width)), indexing="ij")
        disc = np.hypot(rows, columns) <= (1.5 if max(height, width) <= 3 else 1.1)
        return np.asarray(
            ndimage.binary_opening(where, [disc] * (max(self.slices_of_a_mass, slices) if slices > 1 else 1))
        )

    @cached_property
    def hyperenhancing(self) -> np.ndarray:
        """Brighter than liver in an arterial pass, in or around the lesion."""
        bright = np.zeros_like(self.shown)
        for each in self.samples.of(Phase.ARTERIAL):
            # The finer image keeps a thin rim thin, and lipiodol's brightness near to it.
            excess = np.where(self.hidden, np.nan, each.fine_excess)
            sharp = (excess > 2 * each.visible) & above_half_height(excess, self.zones.spacing_mm)
            bright |= hyperenhancing(each, self.samples.baseline(each)) & sharp
        return bright

    @cached_property
    def has_gap(self) -> bool:
        """Whether the lipiodol leaves room for a nodule that its halo hides. Unenhanced slices are often too thick."""
        if not self.dense.any():
            return False
        last = self.enhanced[-1]
        is_filled = last.values - last.liver > (np.nanpercentile(last.values[self.dense], 90) - last.liver) / 3
        return bool(self.thick(self.hidden & (self.zones.depth_mm >= OUTLINE_ERROR_MM) & ~is_filled).any())

    @cached_property
    def at_margin(self) -> np.ndarray:
        """Thick hyperenhancement that adjoins the outline from outside."""
        depth_mm = self.zones.depth_mm
        thick = self.thick(self.hyperenhancing & (depth_mm > -MARGIN_MM), slices=2)
        touching = thick & (depth_mm > -OUTLINE_ERROR_MM - lipiodol.HALO_MM * self.dense.any())
        return np.asarray(ndimage.binary_propagation(touching, mask=thick))
