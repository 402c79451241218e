"""Turns the network's log-odds into separate lesions, each whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from inference.detection.network import Odds
from inference.imaging.grid import Box, Grid
from inference.imaging.masks import IN_PLANE, NEIGHBOURS
from inference.imaging.separable import blurring, filtered

SMALLEST_ML = 0.05
"""A ball of 4.6 mm. Below that a lesion cannot be told from noise or a vessel on end."""
EDGE_ODDS = 1.0
"""The loss punishes a missed lesion more than a wide outline, so at even odds the network draws too wide."""
REGION_MM, REGION_ODDS, REGION_RANGE = 10.0, -3.3, (-10.0, 6.0)
"""The network marks a faint mass in patches, with doubt between them; around a sharp lesion it has no doubt. So a
lesion also takes in where the log-odds, cut to this range and blurred by this much, exceed these."""
SURELY_LIVER_ODDS = -6.0
"""A voxel this unlikely stays liver whatever its neighbours are, which keeps two sharp lesions apart."""
CONTACT_ODDS = 0.0
NECK_SHARE = 0.6
"""Two parts are two lesions if they are joined by a neck of less than this share of the smaller one's width."""
NECK_RADII_MM = np.geomspace(2, 16, 23)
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


def candidates(odds: Odds, grid: Grid, least_confidence: float = 0.0) -> list[Candidate]:
    """The lesions of which the network is sure enough, divided where it sees two touch."""
    blurs = map(blurring, REGION_MM / np.array(grid.spacing_mm), grid.shape)
    region = filtered(odds.lesion.clip(*REGION_RANGE), blurs)
    marked = odds.lesion - EDGE_ODDS
    found = list(_parts(np.clip(region - REGION_ODDS, marked, odds.lesion - SURELY_LIVER_ODDS), odds, grid))
    # A sure nodule must not be lost with a doubtful region around it.
    doubtful = np.zeros(grid.shape, bool)
    for each in found:
        doubtful[each.box] |= each.mask & (each.confidence < least_confidence)
    if doubtful.any():
        found += _parts(np.where(doubtful, marked, -np.abs(marked)), odds, grid)
    return [each for each in found if each.confidence >= least_confidence]


def _parts(lesion: np.ndarray, odds: Odds, grid: Grid) -> Iterator[Candidate]:
    """The separate lesions where `lesion` is positive."""
    parts, _ = ndimage.label(lesion > 0, NEIGHBOURS)
    for number, tight in enumerate(ndimage.find_objects(parts), start=1):
        box = grid.widen(tight, MARGIN_MM)
        whole = parts[box] == number
        if whole.sum() * grid.voxel_ml < SMALLEST_ML:
            continue
        # Necrosis, lipiodol and arteries belong to the mass around them. Another lesion does not.
        holes = ndimage.binary_fill_holes(whole, IN_PLANE) & (lesion[box] <= 0)
        whole, filled = whole | holes, np.where(holes, FILLED_ODDS, lesion[box])
        walled = (
            [whole] if odds.contact is None else _at_walls(whole, ~holes & (odds.contact[box] > CONTACT_ODDS), grid)
        )
        for mask in (part for each in walled for part in _at_necks(each, _depth_mm(each, grid), grid)):
            marked = mask & ~holes if (mask & ~holes).any() else mask  # a dead centre is no doubt about the mass
            yield Candidate(box, np.where(mask, filled, -np.abs(filled)), confidence(odds.lesion[box][marked]))


def confidence(odds: np.ndarray) -> float:
    """The mean probability of the surer half of a lesion's voxels."""
    return float(expit(odds[odds >= np.median(odds)]).mean())


def _at_walls(whole: np.ndarray, contact: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """Divides a mask where the network sees two lesions meet all across it."""
    if not (whole & contact).any():
        return [whole]
    cores, _ = ndimage.label(ndimage.binary_erosion(whole & ~contact, IN_PLANE))
    wide = np.flatnonzero(np.bincount(cores.ravel())[1:] * grid.voxel_ml >= SMALLEST_ML) + 1
    return list(_shared_out(whole, cores, wide, grid).values()) if len(wide) > 1 else [whole]


def _at_necks(whole: np.ndarray, depth_mm: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """Peels a mask's outer layers off, and divides it if it falls into parts of some width."""
    deep_mm = depth_mm
    for neck_mm in NECK_RADII_MM[depth_mm.max() >= NECK_RADII_MM / NECK_SHARE]:
        deep_mm = deep_mm[grid.box_around(deep_mm > neck_mm)]  # what is left after peeling is quicker to search
        if len(_cores(deep_mm, neck_mm)[1]) > 1:
            cores, wide = _cores(depth_mm, neck_mm)
            shares = _shared_out(whole, cores, wide, grid).items()
            return [part for core, share in shares for part in _at_necks(share, depth_mm * (cores == core), grid)]
    return [whole]


def _depth_mm(mask: np.ndarray, grid: Grid) -> np.ndarray:
    return np.asarray(ndimage.distance_transform_edt(mask, grid.spacing_mm))


def _cores(depth_mm: np.ndarray, neck_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """The numbered parts that lie deeper than a neck, and the numbers of those that are much wider than it."""
    cores, _ = ndimage.label(depth_mm > neck_mm)
    return cores, np.unique(cores[depth_mm >= neck_mm / NECK_SHARE])


def _shared_out(whole: np.ndarray, cores: np.ndarray, wide: np.ndarray, grid: Grid) -> dict[int, np.ndarray]:
    """Each voxel goes to the nearest wide core."""
    nearest = ndimage.distance_transform_edt(
        ~np.isin(cores, wide), grid.spacing_mm, return_distances=False, return_indices=True
    )
    owners = cores[tuple(nearest)]
    return {core: whole & (owners == core) for core in wide}
