"""Blood from the legs, which stays dark in the vena cava well after the kidneys' has filled it."""

import numpy as np

from inference.domain.aligned import AlignedStudy
from inference.domain.protocol import Phase
from inference.domain.veins import Thrombus, Vein
from inference.imaging.grid import Grid
from inference.imaging.masks import voxels_of
from inference.veins.blood import BLOOD_QUANTILE, LEAST_ML, values_at
from inference.veins.thrombi import LIKE_BLOOD_HU, Defect

UPSTREAM_MM = 15.0
BEYOND_MIXING = 0.9
"""The detector's confidence. Real and simulated inflow in the training patients reached 0.85."""


def may_be_inflow(thrombus: Thrombus, defect: Defect, veins: np.ndarray, grid: Grid, aligned: AlignedStudy) -> bool:
    """A stream comes from below, so it is no darker than the blood there. By a delayed pass it would have filled."""
    if thrombus.veins != (Vein.VENA_CAVA,) or thrombus.expands_vein or aligned.passes(Phase.DELAYED):
        return False
    if defect.confidence < BEYOND_MIXING:
        return True
    own, cava = grid.crop(defect.box), veins == Vein.VENA_CAVA
    lowest_mm = own.to_patient(voxels_of(defect.mask))[:, 2].min()
    voxels = voxels_of(cava)
    below_mm = lowest_mm - grid.to_patient(voxels)[:, 2]
    cava[tuple(voxels.T)] = (below_mm > 0) & (below_mm <= UPSTREAM_MM)
    for volume in aligned.passes(Phase.PORTAL):
        inside, upstream = values_at(defect.mask, own, volume, aligned), values_at(cava, grid, volume, aligned)
        is_seen = len(inside) and len(upstream) * grid.voxel_ml >= LEAST_ML
        if is_seen and np.median(inside) < np.quantile(upstream, BLOOD_QUANTILE) - LIKE_BLOOD_HU:
            return False
    return True
