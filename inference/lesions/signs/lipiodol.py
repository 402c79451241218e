"""Where lipiodol lies in a lesion on CT, and how much it hides."""

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.lesions.samples import Sample, Samples
from inference.lesions.signs.content import DENSE_BEYOND_NOISE, DENSE_HU, DENSE_REACH_MM, beyond_blood_hu

# Above the liver before contrast. Fresh clot stays below this, and a thick slice dilutes a speck to little more.
UNENHANCED_EXCESS_HU = 35.0
# Blur, streaks and the error of registration carry its brightness this far.
HALO_MM = 3.0
LEAST_SPECK_ML = 0.02


def dense_voxels(samples: Samples) -> np.ndarray:
    """What is dense before contrast, or denser than blood in any pass. Nothing on MR, which does not show lipiodol."""
    zones = samples.zones
    dense = np.zeros_like(zones.mask)
    for each in samples.all if samples.is_ct else ():
        dense |= each.values > _level_hu(samples, each)
    return np.asarray(dense & (zones.mask | (zones.safe & (zones.depth_mm > -DENSE_REACH_MM))))


def halo(dense: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The dense voxels, and those around them in which enhancement cannot be measured."""
    if not dense.any():
        return dense
    return np.asarray(ndimage.distance_transform_edt(~dense, spacing_mm) <= max(HALO_MM, 1.5 * spacing_mm[1]))


def has_specks(samples: Samples) -> bool:
    """Whether anything inside is dense in every pass, however little. Calcium looks the same."""
    if not (samples.is_ct and samples.all):
        return False
    # Arteries are dense in the arterial phase, so the pass with the least contrast in them says where to look.
    quiet = samples.best(Phase.PRECONTRAST) or (samples.late or samples.all)[-1]
    specks = (quiet.values > _level_hu(samples, quiet)) & samples.zones.interior & samples.zones.safe
    for each in samples.all:
        if each is not quiet:
            specks &= ndimage.maximum_filter(each.values > DENSE_HU, size=3)
    return bool(specks.sum() * samples.zones.voxel_ml >= LEAST_SPECK_ML)


def _level_hu(samples: Samples, sample: Sample) -> float:
    if sample.phase is Phase.PRECONTRAST:
        return sample.liver + max(UNENHANCED_EXCESS_HU, DENSE_BEYOND_NOISE * sample.noise)
    return beyond_blood_hu(samples, sample)
