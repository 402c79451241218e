"""Changes an array's spacing while its outer edges stay where they are."""

import numpy as np
from scipy import sparse

from inference.imaging.separable import averaging, filtered, interpolation


def resize(values: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """`values` in a new shape, interpolated linearly.

    Where it shrinks by much it averages, so that thin noisy slices look like thick ones.
    """
    return filtered(values, map(_resizing, values.shape, shape))


def where_positive(values: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """`resize(values, shape) > 0`, a slice at a time, so that a large mask is never held as floats."""
    planes, across = resize(values, (len(values), *shape[1:])), _resizing(len(values), shape[0]).astype(np.float32)
    mask, flat = np.empty(shape, bool), planes.reshape(len(planes), -1)
    for index, plane in enumerate(mask):
        np.greater((across[[index]] @ flat).reshape(plane.shape), 0, out=plane)
    return mask


def _resizing(have: int, want: int) -> sparse.csr_array:
    factor = max(1, round(have / want - 0.1))
    # Stretching to a whole multiple first makes the averaged blocks tile the extent exactly.
    multiple = factor * want
    return averaging(factor, multiple) @ interpolation((np.arange(multiple) + 0.5) * have / multiple - 0.5, have)
