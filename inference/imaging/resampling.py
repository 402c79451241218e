"""Moves arrays from one grid to another."""

import numpy as np
import SimpleITK as sitk

from inference.imaging.grid import Grid


def resample(
    values: np.ndarray, source: Grid, target: Grid, *, outside: float = np.nan, transform: sitk.Transform | None = None
) -> np.ndarray:
    """`values` on the target grid, interpolated linearly.

    `transform` takes points of the target to points of the source.
    """
    return _onto(source.image(values), target, transform, sitk.sitkLinear, outside, sitk.sitkFloat32)


def resample_labels(
    labels: np.ndarray, source: Grid, target: Grid, *, transform: sitk.Transform | None = None
) -> np.ndarray:
    """Labels or a mask on the target grid, by nearest neighbour, with 0 outside the source."""
    image = source.image(labels.view(np.uint8) if labels.dtype == bool else labels)
    return _onto(image, target, transform, sitk.sitkNearestNeighbor, 0, image.GetPixelID()).view(labels.dtype)


def _onto(
    image: sitk.Image, target: Grid, transform: sitk.Transform | None, interpolator: int, outside: float, pixel: int
) -> np.ndarray:
    corner = target.image(np.zeros((1, 1, 1), np.uint8))
    geometry = corner.GetOrigin(), corner.GetSpacing(), corner.GetDirection()
    size = [int(side) for side in target.shape[::-1]]
    moved = sitk.Resample(image, size, transform or sitk.Transform(), interpolator, *geometry, outside, pixel)
    return sitk.GetArrayFromImage(moved)
