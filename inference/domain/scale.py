"""Whether the signals of two MR volumes can be compared. MR has no unit: each series may have a scale of its own."""

import math

import numpy as np

from inference.domain.study import Acquisition

OWN_SCALE = "the scanner gives each series a scale of its own"
SAME_SETTING = 0.1  # repetition times drift by a few percent when the field of view is adjusted
# Gadolinium darkens no tissue, and hardly brightens fat, fluid or resting muscle. So on one scale, what gains least
# stays within these multiples of its unenhanced signal.
LEAST_GAIN_LIMITS = (0.85, 1.6)
PERCENTILES = np.arange(5, 100, 5)
AIR_SHARE = 0.1  # of the brightest tissue; below it, noise and ghosts set the signal
FEWEST_VOXELS = 200


def stated_conflict(first: Acquisition, second: Acquisition) -> str | None:
    """Why the headers speak against comparing two signals, if they do."""
    settings = (first.flip_degrees, second.flip_degrees), (first.repetition_ms, second.repetition_ms)
    # Many sites raise the flip angle for the hepatobiliary phase, which changes the signal as uptake does.
    if not all(math.isclose(ours, theirs, rel_tol=SAME_SETTING) for ours, theirs in settings if ours and theirs):
        return "the series differ in flip angle or repetition time"
    return None if first.shares_scale_with(second) else OWN_SCALE


def least_gain(unenhanced: np.ndarray, enhanced: np.ndarray) -> float:
    """By what factor the tissue that enhances least has brightened. NaN if the volumes share too little.

    It compares percentiles and not voxels, since registration follows the liver and not the body wall.
    """
    before, after = unenhanced[:, ::3, ::3], enhanced[:, ::3, ::3]
    shared = np.isfinite(before) & np.isfinite(after)
    if shared.sum() < FEWEST_VOXELS:
        return math.nan
    old, new = (np.percentile(values[shared], PERCENTILES) for values in (before, after))
    tissue = old > max(AIR_SHARE * old[-1], 0)
    return float((new[tissue] / old[tissue]).min()) if tissue.any() else math.nan


def measured_conflict(earlier_gain: float, later_gain: float) -> str | None:
    """Why the `least_gain` of two passes speaks against comparing them, if it does."""
    low, high = LEAST_GAIN_LIMITS
    return None if low * earlier_gain <= later_gain <= high * earlier_gain else "the series are scaled differently"
