"""Connectivity and connected parts of boolean masks."""

import numpy as np
from scipy import ndimage

NEIGHBOURS = np.ones((3, 3, 3), bool)
IN_PLANE = ndimage.generate_binary_structure(2, 1)[None]


def largest_part(mask: np.ndarray) -> np.ndarray:
    """The largest part of a mask whose voxels are joined by their faces."""
    parts, count = ndimage.label(mask)
    return mask if count < 2 else np.asarray(parts == 1 + np.bincount(parts[mask])[1:].argmax())
