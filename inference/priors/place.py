"""A lesion's place in the study that outlines it and in another, and how its tissue differs from the liver around."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.imaging.masks import IN_PLANE, NEIGHBOURS
from inference.imaging.statistics import median, smoothed, spread
from inference.priors.matching import SLACK_MM
from inference.priors.snapshot import PhaseImage, Snapshot

SURROUNDINGS_MM = 25.0
# An outline and a good registration are each off by up to a voxel.
EDGE_MM = 5.0
# The least difference from liver that a reader sees: Hounsfield units, or per cent of the MR signal.
VISIBLE = 10.0
# Standard deviations. Chance reaches this at one spot in 2,000, and a place has a few dozen.
BEYOND_NOISE = 3.5
# The Gaussian that best brings out a ball is half its radius wide. The finest is for one of 8 mm.
FINEST_SIGMA_MM, WIDEST_SIGMA_MM = 2.0, 5.0
LEAST_SURROUNDINGS_ML = 5.0
THICKER_THAN_A_BRANCH = np.ones((2, 3, 3), bool)  # 6 mm
VENOUS = (Phase.PORTAL, Phase.DELAYED, Phase.UNDETERMINED)


@dataclass(frozen=True, eq=False)
class View:
    """One place in one image."""

    image: PhaseImage
    tissue: np.ndarray
    """Where the image shows liver or lesion, without vessels and the liver's blurred edge."""
    around: np.ndarray
    """The tissue around the place that belongs to no lesion."""
    spacing_mm: np.ndarray
    _excesses: dict[float, np.ndarray] = field(default_factory=dict)

    @cached_property
    def liver(self) -> float:
        return median(self.image.values[self.around])

    def contrast(self, zone: np.ndarray) -> float:
        """A zone's median against the liver around."""
        return median(self.image.values[zone & self.tissue]) - self.liver

    def excess(self, sigma_mm: float) -> np.ndarray:
        """The smoothed difference from liver. NaN where too little tissue is near for the average to be as quiet."""
        if sigma_mm not in self._excesses:
            sigmas = sigma_mm / self.spacing_mm
            enough = ndimage.gaussian_filter(self.tissue.astype(np.float32), sigmas, truncate=2.0) >= 0.5
            smooth = smoothed(self.image.values, self.tissue, sigmas)
            self._excesses[sigma_mm] = np.where(enough, smooth - self.liver, np.nan)
        return self._excesses[sigma_mm]

    def limit(self, sigma_mm: float) -> float:
        """The least difference that counts at this scale. Noise, streaks and an uneven liver all raise it."""
        return float(np.maximum(VISIBLE, BEYOND_NOISE * spread(self.excess(sigma_mm)[self.around])))


class Place:
    """The surroundings of `mask` in two studies that lie on one grid. `own` is the study that outlines it."""

    def __init__(self, mask: np.ndarray, own: Snapshot, other: Snapshot) -> None:
        self.box = box = own.grid.box_around(mask, SURROUNDINGS_MM)
        self.mask, self.own, self.other = mask[box], own.crop(box), other.crop(box)
        self.distance_mm = np.asarray(ndimage.distance_transform_edt(~self.mask, own.grid.spacing_mm))
        radius_mm = np.cbrt(3000 * self.mask.sum() * own.grid.voxel_ml / (4 * np.pi))
        self.sigma_mm = float(np.clip(radius_mm / 2, FINEST_SIGMA_MM, WIDEST_SIGMA_MM))

        vessels = _widened(self._bright_as_blood(self.own) & ~self.mask) & ~self.mask
        bright = self._bright_as_blood(self.other)
        self.own_views = self._views(self.own, vessels)
        self.other_views = self._views(self.other, (vessels | _widened(bright)) & ~self._nodules(bright))

    def like(self, view: View) -> View | None:
        """The other study's view that is like one of this study's."""
        image = self.other.like(view.image) if self.own.modality is self.other.modality else None
        return next((other for other in self.other_views if other.image is image), None)

    def _views(self, study: Snapshot, vessels: np.ndarray) -> list[View]:
        """Of the images that reach enough liver here to be measured."""
        free = (self.distance_mm > EDGE_MM) & (self.own.lesions == 0) & (self.other.lesions == 0)
        views = []
        for image in study.images:
            tissue = ndimage.binary_erosion(np.isfinite(image.values), IN_PLANE) & ~vessels
            if np.count_nonzero(tissue & free) * study.grid.voxel_ml >= LEAST_SURROUNDINGS_ML:
                views.append(View(image, tissue, tissue & free, np.array(study.grid.spacing_mm)))
        return views

    def _bright_as_blood(self, study: Snapshot) -> np.ndarray:
        """What is brighter than liver in a venous phase. Lipiodol is far brighter than blood, and is left out."""
        image = next((image for image in study.images if image.technique.phase in VENOUS), None)
        if image is None:
            return np.zeros_like(self.mask)
        values = smoothed(image.values, np.isfinite(image.values), np.array([0, 0.7, 0.7]))
        liver, technique = values[(self.distance_mm > 0) & (study.lesions == 0)], image.technique
        excess, blood = values - median(liver), max(technique.aorta or 0, technique.portal_vein or 0) - technique.liver
        beyond_blood = ndimage.binary_dilation(excess > 2 * max(blood, VISIBLE), NEIGHBOURS, iterations=2)
        return np.asarray((excess > max(VISIBLE, 2 * spread(liver))) & ~beyond_blood)

    def _nodules(self, bright: np.ndarray) -> np.ndarray:
        """What is no vessel: it is thicker than a branch, and does not run on beyond the place as a trunk does."""
        thick = ndimage.binary_opening(bright, THICKER_THAN_A_BRANCH)
        return np.asarray(thick & ~ndimage.binary_propagation(thick & (self.distance_mm > SLACK_MM), mask=thick))


def _widened(mask: np.ndarray) -> np.ndarray:
    return np.asarray(ndimage.binary_dilation(mask, IN_PLANE))
