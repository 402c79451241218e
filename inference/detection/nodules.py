"""Finds nodules that light up in the arterial phase of a CT, by measurement.

The network has seen no real arterial scan, and passes over faint or ill-defined nodules that a reader would not.
"""

import numpy as np
from scipy import ndimage

from inference.detection.merging import NOT_A_LESION_ODDS, VEIN_EXCESS_HU
from inference.imaging.grid import Grid
from inference.imaging.masks import IN_PLANE
from inference.imaging.statistics import median, smoothed, spread

NODULE_SIGMA_MM = 1.8
SURROUNDINGS_SIGMA_MM = 15.0
LEAST_EXCESS_HU = 15.0
"""Over nearby liver, throughout the nodule."""
BEYOND_NOISE = 3.5
LEAST_ML = 0.5
"""A ball of 10 mm. Smaller arterial spots are mostly shunts."""
MOST_ELONGATION = 2.5
"""Vessels and the slivers that breathing leaves along the capsule are longer for their width."""
MOST_LATER_SHARE = 0.7
"""A vessel, a calcification or a neighbouring organ stands out as much in the other phases."""
ODDS_PER_HU = 1.0


def nodule_odds(arterial: np.ndarray, portal: np.ndarray, liver: np.ndarray, grid: Grid) -> np.ndarray:
    """Positive within each nodule, on the scale of the network's log-odds."""
    inner = ndimage.binary_erosion(liver, IN_PLANE)
    early, late = _excess(arterial, inner, grid), _excess(portal, inner, grid)
    limit_hu = max(LEAST_EXCESS_HU, BEYOND_NOISE * spread(early[::2, ::2, ::2]))
    # Without the veins and whatever is thin, or a nodule would take in the vessels that touch it.
    parts, _ = ndimage.label(ndimage.binary_opening((early > limit_hu) & (late < VEIN_EXCESS_HU), IN_PLANE, 2))
    kept = np.zeros(grid.shape, bool)
    for number, box in enumerate(ndimage.find_objects(parts), start=1):
        mask = parts[box] == number
        if (
            mask.sum() * grid.voxel_ml >= LEAST_ML
            and _elongation(mask, grid) <= MOST_ELONGATION
            and median(late[box][mask]) < MOST_LATER_SHARE * median(early[box][mask])
        ):
            kept[box] |= mask
    odds = np.nan_to_num((early - limit_hu) * ODDS_PER_HU, nan=NOT_A_LESION_ODDS).clip(min=NOT_A_LESION_ODDS)
    return np.where(kept | (odds <= 0), odds, NOT_A_LESION_ODDS)


def _excess(values: np.ndarray, zone: np.ndarray, grid: Grid) -> np.ndarray:
    near = smoothed(values, zone, NODULE_SIGMA_MM / np.array(grid.spacing_mm))
    level = median(near[::2, ::2, ::2])
    # Clipped, so that the nodule itself and the vessels hardly move the level of their surroundings.
    plain = near.clip(level - LEAST_EXCESS_HU, level + LEAST_EXCESS_HU)
    return np.asarray(near - smoothed(plain, zone, SURROUNDINGS_SIGMA_MM / np.array(grid.spacing_mm)))


def _elongation(mask: np.ndarray, grid: Grid) -> float:
    variances = np.linalg.eigvalsh(np.cov((np.argwhere(mask) * grid.spacing_mm).T))
    return float(np.sqrt(variances[-1] / max(variances[0], 1e-6)))
