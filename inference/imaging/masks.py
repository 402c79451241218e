"""Connectivity and connected parts of boolean masks."""

import numpy as np
from scipy import ndimage

NEIGHBOURS = np.ones((3, 3, 3), bool)
IN_PLANE = ndimage.generate_binary_structure(2, 1)[None]


def largest_part(mask: np.ndarray) -> np.ndarray:
    """The largest part of a mask whose voxels are joined by their faces."""
    parts, count = ndimage.label(mask)
    return mask if count < 2 else np.asarray(parts == 1 + np.bincount(parts[mask])[1:].argmax())


def voxels_of(mask: np.ndarray) -> np.ndarray:
    """As `np.argwhere`, and many times faster on a volume."""
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape))


def widened(mask: np.ndarray, reach: int | np.ndarray) -> np.ndarray:
    """A mask grown by a box that reaches so many voxels along each axis. SciPy's filters take ten times as long."""
    for axis, voxels in enumerate(np.broadcast_to(reach, mask.ndim)):
        source = mask.swapaxes(0, axis)
        grown = source.copy("K")
        for shift in range(1, voxels + 1):
            grown[shift:] |= source[:-shift]
            grown[:-shift] |= source[shift:]
        mask = grown.swapaxes(0, axis)
    return mask


def relabelled(labels: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table[labels]` for a map that is mostly 0, which stays 0."""
    result, marked = np.zeros(labels.shape, table.dtype), labels > 0
    result[marked] = table[labels[marked]]
    return result
