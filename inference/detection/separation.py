"""Turns the network's log-odds into separate lesions, each whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from inference.detection.network import Odds
from inference.imaging.grid import Box, Grid
from inference.imaging.masks import IN_PLANE, NEIGHBOURS

SMALLEST_ML = 0.05
"""A ball of 4.6 mm. Below that a lesion cannot be told from noise or a vessel on end."""
EDGE_ODDS = 0.0
CONTACT_ODDS = -0.5
LEAST_CORE_ML = 0.1
"""What is left of a ball of 8 mm without its outer layer. A smaller part stays with its neighbour."""
MARGIN_MM = 8.0
FILLED_ODDS = 1.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A possible lesion on the network's grid."""

    box: Box
    """With a margin of liver."""
    odds: np.ndarray
    """Positive within this lesion alone. Unlike a mask, it can be enlarged to a smooth outline."""
    confidence: float

    @property
    def mask(self) -> np.ndarray:
        return np.asarray(self.odds > 0)


def candidates(odds: Odds, grid: Grid) -> Iterator[Candidate]:
    """Each connected part of what the network marks, divided where it sees two lesions touch."""
    lesion = odds.lesion - EDGE_ODDS
    parts, _ = ndimage.label(lesion > 0, NEIGHBOURS)
    for number, tight in enumerate(ndimage.find_objects(parts), start=1):
        box = grid.widen(tight, MARGIN_MM)
        whole = parts[box] == number
        if whole.sum() * grid.voxel_ml < SMALLEST_ML:
            continue
        pieces = whole.astype(int) if odds.contact is None else _divided(whole, odds.contact[box], grid)
        for piece in range(1, pieces.max() + 1):
            mask = pieces == piece
            own = np.where(mask, lesion[box], -np.abs(lesion[box]))
            # Necrosis, lipiodol and arteries belong to the mass around them. Another lesion does not.
            own[ndimage.binary_fill_holes(mask, IN_PLANE) & (lesion[box] <= 0)] = FILLED_ODDS
            yield Candidate(box, own, confidence(odds.lesion[box][mask]))


def confidence(odds: np.ndarray) -> float:
    """The mean probability of the surer half of a lesion's voxels."""
    return float(expit(odds[odds >= np.median(odds)]).mean())


def _divided(whole: np.ndarray, contact: np.ndarray, grid: Grid) -> np.ndarray:
    """Numbers the lesions in a connected mask. Each voxel goes to the nearest core."""
    cores, _ = ndimage.label(ndimage.binary_erosion(whole & (contact < CONTACT_ODDS), IN_PLANE))
    kept = np.flatnonzero(np.bincount(cores.ravel())[1:] * grid.voxel_ml >= LEAST_CORE_ML) + 1
    if len(kept) < 2:
        return whole.astype(int)
    nearest = ndimage.distance_transform_edt(
        ~np.isin(cores, kept), grid.spacing_mm, return_distances=False, return_indices=True
    )
    return np.asarray((np.searchsorted(kept, cores[tuple(nearest)]) + 1) * whole)
