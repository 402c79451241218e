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
EDGE_ODDS = -0.5
REGION_MM = 8.0
REGION_ODDS = -2.5
REGION_RANGE = (-10.0, 6.0)
CONTACT_ODDS = 0.0
NECK_SHARE = 0.6
"""Two parts are two lesions if they are joined by a neck of less than this share of the smaller one's width."""
NECK_RADII_MM = np.geomspace(2, 16, 12)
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
    # A faint mass is marked in patches, with doubt between them. Around a sharp lesion the network has no doubt.
    region = ndimage.gaussian_filter(odds.lesion.clip(*REGION_RANGE), REGION_MM / np.array(grid.spacing_mm), truncate=2)
    lesion = np.maximum(odds.lesion - EDGE_ODDS, region - REGION_ODDS)
    parts, _ = ndimage.label(lesion > 0, NEIGHBOURS)
    for number, tight in enumerate(ndimage.find_objects(parts), start=1):
        box = grid.widen(tight, MARGIN_MM)
        whole = parts[box] == number
        if whole.sum() * grid.voxel_ml < SMALLEST_ML:
            continue
        # Necrosis, lipiodol and arteries belong to the mass around them. Another lesion does not.
        holes = ndimage.binary_fill_holes(whole, IN_PLANE) & (lesion[box] <= 0)
        whole, filled = whole | holes, np.where(holes, FILLED_ODDS, lesion[box])
        apart = whole if odds.contact is None else whole & (holes | (odds.contact[box] < CONTACT_ODDS))
        for mask in _divided(whole, ndimage.distance_transform_edt(apart, grid.spacing_mm), grid):
            yield Candidate(box, np.where(mask, filled, -np.abs(filled)), confidence(odds.lesion[box][mask]))


def confidence(odds: np.ndarray) -> float:
    """The mean probability of the surer half of a lesion's voxels."""
    return float(expit(odds[odds >= np.median(odds)]).mean())


def _divided(whole: np.ndarray, depth_mm: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """The lesions in a connected mask. Its outer layers are peeled off until it falls into parts of some width."""
    for neck_mm in NECK_RADII_MM:
        cores, _ = ndimage.label(whole & (depth_mm > neck_mm))
        wide = np.unique(cores[whole & (depth_mm >= neck_mm / NECK_SHARE)])
        if len(wide) > 1:
            nearest = ndimage.distance_transform_edt(
                ~np.isin(cores, wide), grid.spacing_mm, return_distances=False, return_indices=True
            )
            owners = cores[tuple(nearest)]
            return [
                part for core in wide for part in _divided(whole & (owners == core), depth_mm * (cores == core), grid)
            ]
        if not len(wide):
            break
    return [whole]
