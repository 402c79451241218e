"""A nodule, a thick wall or a thick septum in what is otherwise fluid. However small a share, it rules out a cyst."""

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.imaging.statistics import median, smoothed, spread
from inference.lesions.samples import Sample, Samples
from inference.lesions.zones import LesionZones

# A wall or a nodule counts from about 4 mm, as in Bosniak's classes of renal cysts. Anything thinner may be blur.
THINNEST_MM = 3.0
SMALLEST_SOLID_ML = 0.05
# Of the way from the fluid's value to the liver's.
UNLIKE = 0.2
BEYOND_SPOT_NOISE = 3.0
# An outline can be off by this much, so only deeper than this is what looks like liver part of the lesion.
OUTLINE_ERROR_MM = 3.5
# A network may outline the fluid alone.
BEYOND_OUTLINE_MM = 5.0
# Of the fluid's surroundings. A lesion that lines more may be its wall.
MOST_TOUCHING_SHARE = 0.1
SEEN_IN = (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.UNDETERMINED, Phase.TRANSITIONAL)


def solid_part(samples: Samples) -> str | None:
    """The evidence of a solid part, from the first volume that shows one."""
    for sample in samples.of(*SEEN_IN, Phase.HEPATOBILIARY, Phase.T2):
        if abs(sample.core - sample.liver) >= 2 * sample.limit and sample.resolves:
            found = _solid_voxels(sample, is_outlined=sample.volume is samples.reference)
            labels, _ = ndimage.label(found)
            sizes = np.bincount(labels[found], minlength=1)
            if (volume_ml := sizes.max() * sample.zones.voxel_ml) >= SMALLEST_SOLID_ML:
                value = sample.amount(median(sample.values[labels == sizes.argmax()]))
                return (
                    f"a solid part of {volume_ml:.1f} mL measures {value}, and the rest {sample.amount(sample.core)} "
                    f"({sample.phase})"
                )
    return None


def _solid_voxels(sample: Sample, *, is_outlined: bool) -> np.ndarray:
    """What is not fluid, and is neither liver nor a mixture of the two. `is_outlined` says that the mask fits best."""
    zones, depth = sample.zones, sample.liver - sample.core
    # 0 is the fluid and 1 the liver. Other lesions are kept: one may be this one's solid part.
    known = zones.tissue | zones.other_lesions
    level = (smoothed(sample.values, known, np.array([0, 0.7, 0.7]) / zones.spacing_mm) - sample.core) / depth
    noise = min(spread(level[zones.liver]), spread(level[zones.core]))
    margin = max(UNLIKE, BEYOND_SPOT_NOISE * noise, sample.visible / abs(depth))
    not_fluid, not_liver = level > margin, np.abs(level - 1) > margin

    # Beyond the outline, what is brighter than liver is a vessel.
    around = (zones.safe | zones.other_lesions) & (zones.depth_mm > -BEYOND_OUTLINE_MM) & (level < 1)
    solid = not_fluid & not_liver & (zones.mask | around) & ~_is_partial_volume(level, sample)
    solid &= ~_near_a_neighbour(zones, OUTLINE_ERROR_MM + sample.slice_mm / 2)
    if is_outlined:
        solid |= not_fluid & (zones.depth_mm >= max(OUTLINE_ERROR_MM, sample.slice_mm))
    width = np.maximum(np.ceil(THINNEST_MM / zones.spacing_mm[1:]).astype(int), 3)  # a sharp edge blurs over two pixels
    return np.asarray(ndimage.binary_opening(solid, np.ones((1, *width), bool)))


def _near_a_neighbour(zones: LesionZones, reach_mm: float) -> np.ndarray:
    """Around another lesion that only touches this one. A solid part bulges into the fluid, or wraps around it."""
    shell = (zones.depth_mm > -BEYOND_OUTLINE_MM) & ~zones.mask
    others = zones.other_lesions & shell
    if not 0 < others.sum() < MOST_TOUCHING_SHARE * shell.sum():
        return np.zeros_like(shell)
    own_mm, others_mm = (np.argwhere(mask) * zones.spacing_mm for mask in (zones.mask, others))
    own_mm, others_mm = (np.linalg.norm(points - own_mm.mean(0), axis=1) for points in (own_mm, others_mm))
    if np.quantile(others_mm, 0.25) < np.quantile(own_mm, 0.9):
        return np.zeros_like(shell)
    return np.asarray(ndimage.distance_transform_edt(~zones.other_lesions, zones.spacing_mm) <= reach_mm)


def _is_partial_volume(level: np.ndarray, sample: Sample) -> np.ndarray:
    """Where a slice cuts the top or bottom of a cyst: one neighbour is nearer to the fluid, the other to the liver."""
    step = max(1, round(sample.slice_mm / sample.zones.spacing_mm[0]))
    padded = np.pad(np.nan_to_num(level, nan=1), ((step, step), (0, 0), (0, 0)), constant_values=1)
    below, above = padded[: -2 * step], padded[2 * step :]
    return np.asarray((np.minimum(below, above) < level - UNLIKE / 2) & (np.maximum(below, above) > level + UNLIKE / 2))
