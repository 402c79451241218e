"""Evens out the shading of a surface coil across the liver, so that one level stands for all of it."""

from itertools import combinations_with_replacement
from math import prod

import numpy as np

SAMPLES = 4000
FEWEST_SAMPLES = 200
KEPT_SHARE = 0.7
"""Of the liver's voxels, those nearest to the fit. The others may be vessels or lesions."""
ROUNDS = 4
TERMS = [axes for degree in range(3) for axes in combinations_with_replacement(range(3), degree)]
"""A quadratic in the three axes, which is too stiff to follow a lesion."""


def without_shading(values: np.ndarray, liver: np.ndarray) -> np.ndarray:
    """An MR volume divided by the smooth gain that its liver shows. The liver's usual level stays as it is."""
    voxels = np.argwhere(liver & (values > 0))
    if len(voxels) < FEWEST_SAMPLES:
        return values
    voxels = voxels[:: max(1, len(voxels) // SAMPLES)]
    logs, places = np.log(values[tuple(voxels.T)]), voxels / values.shape
    design = np.column_stack([places[:, list(axes)].prod(1) for axes in TERMS])
    fitted = np.full(len(logs), np.median(logs))
    for _ in range(ROUNDS):
        near = np.abs(logs - fitted) <= np.quantile(np.abs(logs - fitted), KEPT_SHARE)
        weights = np.linalg.lstsq(design[near], logs[near])[0]
        fitted = design @ weights
    sides = np.ix_(*(np.arange(size, dtype=np.float32) / size for size in values.shape))
    gain = np.zeros(values.shape, np.float32)
    for weight, axes in zip(weights, TERMS, strict=True):
        gain += prod((sides[axis] for axis in axes), start=np.float32(weight))
    return np.asarray(values / np.exp(gain.clip(fitted.min(), fitted.max()) - np.median(fitted)), np.float32)
