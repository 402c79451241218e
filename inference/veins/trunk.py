"""The diameter of the main portal vein."""

import numpy as np
from scipy import ndimage

from inference.domain.aligned import AlignedStudy
from inference.domain.veins import Vein
from inference.imaging.grid import Grid
from inference.imaging.masks import IN_PLANE
from inference.imaging.resampling import resample
from inference.veins.blood import BLOOD_QUANTILE, Blood
from inference.veins.tree import Tree

STRETCH_MM = 5.0
STRETCHES_MM = 8 + STRETCH_MM * np.arange(6)
"""By their distance from the bifurcation: after the trunk widens into it, and before the confluence."""
FEWEST_STRETCHES = 3


def trunk_diameter_mm(tree: Tree, grid: Grid, blood: Blood, aligned: AlignedStudy) -> float | None:
    """That of a circle with the trunk's median cross-section, which its slope does not enlarge.

    The network draws the vein too wide, so its edge is taken halfway between its blood and what lies around it.
    """
    box = grid.box_around(tree.labels == Vein.PORTAL_TRUNK, 5)
    trunk, passes_hu = tree.labels[box] == Vein.PORTAL_TRUNK, blood.around(Vein.PORTAL_TRUNK)
    values = resample(max(passes_hu, key=passes_hu.__getitem__).values, aligned.grid, grid.crop(box))
    around = ndimage.binary_dilation(trunk, IN_PLANE, 2) & (tree.labels[box] == 0)
    edge_hu = (np.nanquantile(values[trunk], BLOOD_QUANTILE) + np.nanmedian(values[around])) / 2
    counts, _ = np.histogram(tree.upstream_mm[box][trunk & (values > edge_hu)], STRETCHES_MM)
    areas_mm2 = counts[counts > 0] * grid.voxel_ml * 1000 / STRETCH_MM
    return float(2 * np.sqrt(np.median(areas_mm2) / np.pi)) if len(areas_mm2) >= FEWEST_STRETCHES else None
