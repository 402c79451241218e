"""Dynamic radiomics: the liver's shape, each phase's features, and how those change over time.

A feature's name is its source, a slash and the library's name, as in `portal-arterial/glcm:correlation`.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from inference.liver.fibrosis.radiomics import phase_features, shape_features
from inference.liver.fibrosis.region import PHASES, DynamicSeries
from inference.models.scope import OutOfScopeError

Features = Mapping[str, float]

SHAPE = "liver"
STEPS = ((1, 0), (2, 1), (3, 2), (4, 3), (4, 0))
"""Each phase less the one before it, and the last less the first."""


def dynamic_features(dynamic: DynamicSeries) -> Features:
    """All radiomics features of one study."""
    shape = shape_features(dynamic.liver)
    features = over_time(shape, [phase_features(values, dynamic.region) for values in dynamic.phases])
    if not all(map(math.isfinite, features.values())):
        raise OutOfScopeError("the liver's texture cannot be measured")
    return features


def over_time(shape: Features, phases: Sequence[Features]) -> Features:
    """Names the shape's and each phase's features, and adds their differences and statistics over the phases."""
    names = list(phases[0])
    curves = np.array([[phase[name] for name in names] for phase in phases])
    sources = {phase.value: row for phase, row in zip(PHASES, curves, strict=True)}
    sources |= {f"{PHASES[later]}-{PHASES[earlier]}": curves[later] - curves[earlier] for later, earlier in STEPS}
    sources |= _statistics(curves)
    features = {f"{SHAPE}/{name}": value for name, value in shape.items()}
    for source, row in sources.items():
        features |= {f"{source}/{name}": value for name, value in zip(names, row.tolist(), strict=True)}
    return features


def source_of(name: str) -> str:
    """The phase, difference or statistic that a feature comes from."""
    return name.partition("/")[0]


def _statistics(curves: np.ndarray) -> dict[str, np.ndarray]:
    """The paper's five, for each column. A flat curve has a skewness, kurtosis and entropy of 0."""
    flat = np.ptp(curves, axis=0) == 0
    mean, variance = curves.mean(0), curves.var(0, ddof=1)
    standard = np.where(flat, 0, curves - mean) / np.sqrt(np.where(flat, 1, variance))
    heights = np.where(curves >= 0, curves - curves.min(0), curves.max(0) - curves)
    shares = heights / np.where(heights.any(0), heights.sum(0), 1)
    return {
        "mean": mean,
        "variance": variance,
        "skewness": (standard**3).mean(0),
        "kurtosis": np.where(flat, 0, (standard**4).mean(0) - 3),
        "entropy": special.entr(shares).sum(0) / math.log(2),
    }
