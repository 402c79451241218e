"""Tells portal from hepatic veins and the vena cava in a training mask that has them all under one label."""

import numpy as np
from scipy import ndimage

from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.imaging.masks import largest_part
from inference.imaging.paths import travel_times
from inference.training.sampling.scans import CAVA, HEPATIC, PORTAL, VEIN

THICKNESS_BLUR_MM = 2.5
GAP_SPEED = 0.04
"""Of that along a wide vein. The drawn veins end at the liver's outline, a little short of the great ones."""
LONGEST_WAY = 150.0
LEAST_LEAD = 1.8
"""A vein is named only where the way to its own root is this many times quicker than that to the other."""


def with_named_veins(marks: np.ndarray, structures: np.ndarray, grid: Grid) -> np.ndarray:
    """`marks` with the portal vein and vena cava of `structures`, and with each `VEIN` that joins them named.

    The two trees touch here and there, so a way counts as quick where the vein is wide. What is in doubt stays `VEIN`.
    """
    free = (marks == 0) | (marks == VEIN)
    portal, cava = (free & (structures == vessel) for vessel in (Structure.PORTAL_VEIN, Structure.VENA_CAVA))
    named = np.select([portal, cava], [np.uint8(PORTAL), np.uint8(CAVA)], marks)
    drawn = named == VEIN
    if not (drawn.any() and portal.any() and cava.any()):
        return named
    portal = largest_part(portal)
    # Portal branches pass the vena cava too, below where the hepatic veins enter it.
    cava[: int(np.percentile(np.nonzero(portal)[0], 90))] = False
    veins = (drawn | portal | cava).astype(np.float32)
    width = ndimage.gaussian_filter(veins, THICKNESS_BLUR_MM / np.array(grid.spacing_mm))
    speed = np.maximum(width * veins, GAP_SPEED)
    to_portal, to_cava = (travel_times(speed, root, grid, LONGEST_WAY * LEAST_LEAD) for root in (portal, cava))
    named[drawn & (LEAST_LEAD * to_portal < to_cava)] = PORTAL
    named[drawn & (LEAST_LEAD * to_cava < to_portal)] = HEPATIC
    return named
