"""Follows the main veins through the detector's marks: the portal trunk, its branches, and the hepatic outflow."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.domain.anatomy import FoundVeins, VeinKind
from inference.domain.veins import Vein
from inference.imaging.grid import Grid
from inference.imaging.masks import NEIGHBOURS, largest_part
from inference.imaging.paths import travel_times
from inference.imaging.resampling import resample, resample_labels

COARSE_MM = (2.5, 2.5, 2.5)
GAP_SPEED = 0.2
"""Of that along a vein. The marks break where a vein is squeezed, and a way may cross such a gap."""
LONGEST_WAY_MM = 220.0
TRUNK_MM, BRANCH_MM, HEPATIC_MM = 45.0, 45.0, 50.0
"""How far each is followed from the bifurcation or the vena cava. Further out the network mistakes one for another."""
LEAST_HEPATIC_ML = 0.5
"""Of one piece. Smaller ones are specks along the vena cava."""
RIGHT_LOBE, LEFT_LOBE = (5, 6, 7, 8), (2, 3, 4)
FAR_RIGHT, FAR_LEFT = (6, 7), (2, 3)


@dataclass(frozen=True, eq=False)
class Tree:
    """The main veins, on the grid of the detector's marks."""

    labels: np.ndarray
    """`Vein` values."""
    upstream_mm: np.ndarray
    """In the portal trunk, how far each voxel lies before the bifurcation."""


def follow(found: FoundVeins, segments: np.ndarray) -> Tree:
    """`segments` are Couinaud's, on the same grid as `found`."""
    grid = found.grid.with_spacing(COARSE_MM)
    kinds, segments = (resample_labels(each, found.grid, grid) for each in (found.kinds, segments))
    names, upstream_mm = np.zeros((2, *grid.shape), np.uint8), np.zeros(grid.shape, np.float32)
    if (portal := _joined(kinds == VeinKind.PORTAL)).any():
        box = grid.box_around(portal, 5)
        names[0][box], upstream_mm[box] = _portal(portal[box], segments[box], grid.crop(box))
    if (cava := _joined(kinds == VeinKind.CAVA)).any():
        box = grid.box_around(cava, HEPATIC_MM)
        parts, _ = ndimage.label(kinds[box] == VeinKind.HEPATIC, NEIGHBOURS)
        hepatic = (parts > 0) & (np.bincount(parts.ravel()) * grid.voxel_ml >= LEAST_HEPATIC_ML)[parts]
        near = travel_times(np.where(hepatic, 1, GAP_SPEED), cava[box], grid.crop(box), HEPATIC_MM) < HEPATIC_MM
        names[1][box] = np.select([cava[box], hepatic & near], [Vein.VENA_CAVA, Vein.HEPATIC])
    # Each name reaches a voxel further, so that it covers the finer outline.
    inflow, outflow = (resample_labels(_spread(each), grid, found.grid) for each in names)
    labels = np.select([found.kinds == VeinKind.PORTAL, found.kinds > 0], [inflow, outflow])
    return Tree(labels, resample(upstream_mm, grid, found.grid, outside=0))


def _joined(mask: np.ndarray) -> np.ndarray:
    """Without the marks that lie apart from the largest piece."""
    return np.asarray(mask & largest_part(ndimage.binary_dilation(mask, iterations=2)))


def _spread(names: np.ndarray) -> np.ndarray:
    return np.where(names > 0, names, ndimage.grey_dilation(names, footprint=NEIGHBOURS))


def _portal(portal: np.ndarray, segments: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's `Vein`, and how far it lies before the bifurcation.

    The bifurcation is the point from which the ways to the root and to both lobes are shortest together.
    """
    speed = np.where(portal, 1, GAP_SPEED)

    def way_to(*choices: np.ndarray) -> np.ndarray | None:
        start = next((portal & choice for choice in choices if (portal & choice).any()), None)
        return None if start is None else travel_times(speed, start, grid, LONGEST_WAY_MM)

    in_right, in_left = np.isin(segments, RIGHT_LOBE), np.isin(segments, LEFT_LOBE)
    right, left = way_to(np.isin(segments, FAR_RIGHT), in_right), way_to(np.isin(segments, FAR_LEFT), in_left)
    # Outside the liver, the lowest and leftmost point lies in the splenic or the mesenteric vein.
    slices, _, columns = np.indices(grid.shape, sparse=True)
    outwards = np.where(portal & (segments == 0), columns / 2 - slices, -np.inf)
    root = way_to((outwards == outwards.max()) & (segments == 0))
    if root is None or (right is None and left is None):
        sides = np.select([in_right, in_left], [Vein.RIGHT_PORTAL, Vein.LEFT_PORTAL], Vein.PORTAL_TRUNK)
        return portal * sides, np.zeros(grid.shape)

    lobes = [way for way in (right, left) if way is not None]
    fork = np.unravel_index(np.where(portal, root + 2 * np.mean(lobes, 0), np.inf).argmin(), grid.shape)
    beyond_mm = root - root[fork]
    to_right, to_left = (np.full(grid.shape, np.inf) if way is None else way - way[fork] for way in (right, left))
    upstream = (np.minimum(to_right, to_left) >= 0) & (segments <= 1)
    trunk = largest_part(portal & ((beyond_mm <= 0) | upstream))
    is_right = in_right | (~in_left & (to_right < to_left))
    names = np.select([trunk, is_right], [Vein.PORTAL_TRUNK, Vein.RIGHT_PORTAL], Vein.LEFT_PORTAL)
    upstream_mm = np.minimum(to_right, to_left)
    return names * (
        portal & np.where(trunk, upstream_mm <= TRUNK_MM, (beyond_mm <= BRANCH_MM) & (beyond_mm > 0) & ~upstream)
    ), upstream_mm
