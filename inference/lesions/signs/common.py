"""What several signs mean by a part, by most of the edge, and by enhancing."""

import numpy as np
from scipy import ndimage

from inference.lesions.samples import BEYOND_NOISE, Sample, share
from inference.lesions.zones import LesionZones

# A part is more than the vessels that cross a lesion. In a large mass, a nodule of 2 cm is one too.
PART = 0.10
NODULE_ML = 4.0
LEAST_NODULE_SHARE = 0.03
MOST_OF_THE_EDGE = 2 / 3
# Beam hardening alone lifts a cyst in enhancing liver by up to about 10 HU.
ENHANCEMENT_HU = 10.0
# On MR, against the liver's own rise, which takes care of dose, sequence and coil.
ENHANCEMENT_OF_LIVERS = 0.2


def is_part(where: np.ndarray, zone: np.ndarray, site: LesionZones, least: float = PART) -> bool:
    found = share(where, zone)
    if found >= least or found < LEAST_NODULE_SHARE:
        return found >= least
    labels, _ = ndimage.label(where & zone)
    return bool(np.bincount(labels[labels > 0]).max() * site.voxel_ml >= NODULE_ML)


def share_of_edge(heights: np.ndarray, noise: np.ndarray, visible: float) -> float:
    """How many sectors (rows) have a bright layer (column).

    It may wander between layers if it stands well out of the noise. A faint one has to keep to one layer.
    """
    wandering = (heights > np.maximum(visible, BEYOND_NOISE * noise)).any(1).sum()
    steady = (heights > np.maximum(0.75 * visible, noise)).sum(0).max()
    return float(max(wandering, steady) / max(len(heights), 1))


def relative_gain(earlier: Sample, later: Sample) -> np.ndarray:
    """How much more than liver each voxel gains between two passes."""
    return np.asarray(later.excess - earlier.excess)


def least_enhancement(precontrast: Sample, enhanced: Sample) -> float:
    if enhanced.is_ct:
        return ENHANCEMENT_HU
    return max(ENHANCEMENT_OF_LIVERS * (enhanced.liver - precontrast.liver), precontrast.visible)
