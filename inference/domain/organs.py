"""One volume's organs on the organ network's coarse grid, from which the later stages start."""

from dataclasses import dataclass

import numpy as np

from inference.imaging.grid import Grid

LEAST_LIVER_ML = 100.0


@dataclass(frozen=True, eq=False)
class Organs:
    """One volume's structures, as the organ network sees them on its own coarse grid."""

    grid: Grid
    labels: np.ndarray
    """`Structure` values. Lesions count as liver."""
    values: np.ndarray
    """The volume on this grid, in its own units."""
