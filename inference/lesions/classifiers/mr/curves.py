"""Contrast curves: their smoothing, and the eight features of each. Time is the first axis, in seconds."""

from itertools import product

import numpy as np

CURVE_FEATURES = (
    "maximum enhancement",
    "time to peak",
    "uptake rate",
    "washout rate",
    "area under the curve",
    "average plateau",
    "early-to-late ratio",
    "time of arrival",
)
PLATEAU_FROM_S, CURVE_TO_S = 70.0, 180.0
"""Areas span fixed times, from the portal to the delayed phase, so that they do not depend on the number of passes."""
ARRIVAL_SHARE = 0.1
LEAST_LATE_SHARE = 0.05
"""Late enhancement below this share of the baseline is noise, and dividing by it would give any ratio at all."""
TIPS_RADIUS_PIXELS = 2
TIPS_SPATIAL_SD_PIXELS = 1.5


def tips_filter(series: np.ndarray, noise: float) -> np.ndarray:
    """The time-intensity profile similarity filter: it averages each pixel with neighbours whose curves are alike.

    `noise` is the mean squared difference between the curves of two pixels of the same tissue.
    """
    reach, (rows, columns) = TIPS_RADIUS_PIXELS, series.shape[1:]
    padded = np.pad(series, ((0, 0), (reach, reach), (reach, reach)), mode="edge")
    total, weights = np.zeros(series.shape), np.zeros((rows, columns))
    for down, right in product(range(2 * reach + 1), repeat=2):
        neighbour = padded[:, down : down + rows, right : right + columns]
        apart = ((down - reach) ** 2 + (right - reach) ** 2) / TIPS_SPATIAL_SD_PIXELS**2
        unlike = ((neighbour - series) ** 2).mean(0) / noise
        weight = np.exp(-(apart + unlike**2) / 2)
        total += weight * neighbour
        weights += weight
    return total / weights


def peak_index(curves: np.ndarray) -> np.ndarray:
    """The enhanced pass in which each curve is highest."""
    return np.asarray(1 + curves[1:].argmax(0))


def curve_features(curves: np.ndarray, seconds: np.ndarray, early: int) -> np.ndarray:
    """`CURVE_FEATURES` by curve, for curves in columns. The baseline is at 0 s, and `early` is the arterial pass."""
    each = np.arange(curves.shape[1])
    rise, peak = curves - curves[0], peak_index(curves)
    highest, peak_s = rise[peak, each], seconds[peak]
    washout = np.divide(highest - rise[-1], seconds[-1] - peak_s, out=np.zeros(len(each)), where=peak_s < seconds[-1])
    late = np.maximum(np.abs(rise[-1]), LEAST_LATE_SHARE * np.abs(curves[0]) + 1e-6)
    return np.stack(
        [
            highest,
            peak_s,
            highest / peak_s,
            washout,
            _integral(seconds, 0, CURVE_TO_S) @ curves,
            _integral(seconds, PLATEAU_FROM_S, CURVE_TO_S) @ curves / (CURVE_TO_S - PLATEAU_FROM_S),
            rise[early] / np.copysign(late, rise[-1]),
            _arrival_s(rise, seconds, highest),
        ]
    )


def _integral(seconds: np.ndarray, start_s: float, stop_s: float) -> np.ndarray:
    """Each pass's weight in the area under a curve that is straight between passes and level after the last."""
    knots = np.unique(np.clip([start_s, *seconds, stop_s], start_s, stop_s))
    return np.array([np.trapezoid(np.interp(knots, seconds, unit), knots) for unit in np.eye(len(seconds))])


def _arrival_s(rise: np.ndarray, seconds: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """When a curve first reaches a tenth of its rise; the last pass's time if it never rises."""
    each, level = np.arange(rise.shape[1]), ARRIVAL_SHARE * highest
    after = 1 + (rise[1:] >= level).argmax(0)
    below, above = rise[after - 1, each], rise[after, each]
    share = np.divide(level - below, above - below, out=np.zeros(len(each)), where=highest > 0)
    return np.where(highest > 0, seconds[after - 1] + share * (seconds[after] - seconds[after - 1]), seconds[-1])
