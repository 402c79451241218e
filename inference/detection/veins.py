"""The veins as the network marks them, with their outline sharpened by a venous phase."""

import numpy as np
from scipy import ndimage

from inference.detection.network import PhaseStack, VeinOdds
from inference.domain.anatomy import FoundVeins
from inference.domain.protocol import VENOUS
from inference.imaging.grid import Grid

BLUR_VOXELS = (0, 0.7, 0.7)
EDGE_SHARE = 0.5
"""Of the veins' usual excess over the liver: the brightness at which the network alone decides."""
ODDS_PER_SHARE = 6.0


def found_veins(odds: VeinOdds, stack: PhaseStack, liver: np.ndarray, grid: Grid) -> FoundVeins | None:
    """None for a study without a phase that fills the veins."""
    phase = next((phase for phase in VENOUS if phase in stack.volumes), None)
    if phase is None:
        return None
    sharp = _sharpened(odds.inner, stack.volumes[phase] - stack.livers[phase])
    veins = (odds.any > 0) | (liver & (sharp > 0)) | (odds.thrombus > 0)
    return FoundVeins(grid, odds.kinds * veins, odds.thrombus)


def _sharpened(odds: np.ndarray, excess_hu: np.ndarray) -> np.ndarray:
    """The network's output is half as fine as the image, and so too coarse for the small branches."""
    excess_hu = ndimage.gaussian_filter(np.nan_to_num(excess_hu), BLUR_VOXELS)
    if not (odds > 0).any() or (usual_hu := np.median(excess_hu[odds > 0])) <= 0:
        return odds
    return np.asarray(odds + ODDS_PER_SHARE * ((excess_hu / usual_hu).clip(-0.5, 1.2) - EDGE_SHARE))
