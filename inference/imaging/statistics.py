"""Averages and smoothing that ignore the NaN voxels which a volume does not reach."""

import numpy as np
from scipy import ndimage


def median(values: np.ndarray) -> float:
    """The median of the finite values. Without any it is NaN, which fails every comparison."""
    known = np.sort(values[np.isfinite(values)])  # with vector instructions, several times faster than np.median
    return float(known[(known.size - 1) // 2 : known.size // 2 + 1].mean()) if known.size else np.nan


def mean(values: np.ndarray) -> float:
    """The mean of the finite values, or NaN. It is less noisy than the median where there are few."""
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan


def interquartile_mean(values: np.ndarray) -> float:
    """The mean without the lowest and the highest quarter."""
    quarter = values.size // 4
    return mean(np.sort(values)[quarter : values.size - quarter])


def spread(values: np.ndarray) -> float:
    """A standard deviation from the median absolute deviation, which vessels do not inflate."""
    return 1.4826 * median(np.abs(values - median(values)))


def smoothed(values: np.ndarray, zone: np.ndarray, sigma_voxels: np.ndarray) -> np.ndarray:
    """Averages within a zone, so that nothing around it leaks in. NaN outside."""
    used = zone & np.isfinite(values)
    total, weight = (
        ndimage.gaussian_filter(part, sigma_voxels, truncate=2.0, output=np.float32)
        for part in (np.where(used, values, 0), used.astype(np.float32))
    )
    return np.divide(total, weight, out=np.full_like(total, np.nan), where=used)
