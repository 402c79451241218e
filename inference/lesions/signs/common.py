"""Definitions that several signs share: a part of a lesion, most of its edge, darker, and enhancing."""

import numpy as np
from scipy import ndimage

from inference.domain.lesion import Feature, Observation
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


def is_part(where: np.ndarray, zone: np.ndarray, zones: LesionZones, least: float = PART) -> bool:
    """Whether enough of a zone is marked to count as a part: a share of it, or one large nodule."""
    found = share(where, zone)
    if found >= least or found < LEAST_NODULE_SHARE:
        return found >= least
    labels, _ = ndimage.label(where & zone)
    return bool(np.bincount(labels[labels > 0]).max() * zones.voxel_ml >= NODULE_ML)


def share_of_edge(heights: np.ndarray, noise: np.ndarray, visible: float) -> float:
    """The share of the sectors (rows) that have a bright layer (column).

    A layer well above the noise may lie at another depth in each sector. A faint one must lie at the same depth.
    """
    wandering = (heights > np.maximum(visible, BEYOND_NOISE * noise)).any(1).sum()
    steady = (heights > np.maximum(0.75 * visible, noise)).sum(0).max()
    return float(max(wandering, steady) / max(len(heights), 1))


def relative_gain(earlier: Sample, later: Sample) -> np.ndarray:
    """How much more than liver each voxel gains between two passes."""
    return np.asarray(later.excess - earlier.excess)


def least_enhancement(precontrast: Sample, enhanced: Sample) -> float:
    """The smallest rise from the precontrast phase that counts as enhancement."""
    if enhanced.is_ct:
        return ENHANCEMENT_HU
    return max(ENHANCEMENT_OF_LIVERS * (enhanced.liver - precontrast.liver), precontrast.visible)


def from_to(earlier: Sample, before: float, later: Sample, after: float) -> str:
    """The words for a difference from liver that changes between two phases."""
    return (
        f"from {earlier.contrast(before)} against liver in the {earlier.phase} phase to {later.contrast(after)} in "
        f"the {later.phase} phase"
    )


def unless_nodular(feature: Feature, present: bool, evidence: str, nodular: bool) -> Observation:
    """The observation of a feature that peripheral nodular enhancement imitates.

    A haemangioma's nodules are brighter than liver like APHE, come to line the edge like a capsule, and leave the
    centre unenhanced like necrosis.
    """
    if present and nodular:
        return Observation.of(feature, False, "explained by peripheral nodular enhancement")
    return Observation.of(feature, present, evidence)
