"""Sharpens the network's outline of the portal and hepatic veins with the portal phase itself."""

import numpy as np
from scipy import ndimage

BLUR_VOXELS = (0, 0.7, 0.7)
EDGE_SHARE = 0.5
"""Of the veins' usual excess over the liver: the brightness at which the network alone decides."""
ODDS_PER_SHARE = 6.0


def vein_odds(network_odds: np.ndarray, portal_hu: np.ndarray, liver_hu: float) -> np.ndarray:
    """Log-odds. The network's output is half as fine as the image, and so too coarse for the small branches."""
    excess_hu = ndimage.gaussian_filter(np.nan_to_num(portal_hu - liver_hu), BLUR_VOXELS)
    if not (network_odds > 0).any() or (usual_hu := np.median(excess_hu[network_odds > 0])) <= 0:
        return network_odds
    return np.asarray(network_odds + ODDS_PER_SHARE * ((excess_hu / usual_hu).clip(-0.5, 1.2) - EDGE_SHARE))
