"""Moves arrays from one grid to another."""

import numpy as np
import SimpleITK as sitk

from inference.imaging.grid import Grid
from inference.imaging.separable import filtered, interpolation


def resample(
    values: np.ndarray, source: Grid, target: Grid, *, outside: float = np.nan, transform: sitk.Transform | None = None
) -> np.ndarray:
    """`values` on the target grid, interpolated linearly.

    `transform` takes points of the target to points of the source.
    """
    if transform or source.axes != target.axes:
        return _onto(source.image(values), target, transform, sitk.sitkLinear, outside, sitk.sitkFloat32)
    indices = _indices(source, target)
    return _within(filtered(values, map(interpolation, indices, source.shape)), indices, source, outside)


def resample_labels(
    labels: np.ndarray, source: Grid, target: Grid, *, transform: sitk.Transform | None = None
) -> np.ndarray:
    """Labels or a mask on the target grid, by nearest neighbour, with 0 outside the source."""
    if transform or source.axes != target.axes:
        image = source.image(labels.view(np.uint8) if labels.dtype == bool else labels)
        return _onto(image, target, transform, sitk.sitkNearestNeighbor, 0, image.GetPixelID()).view(labels.dtype)
    indices = _indices(source, target)
    # Picking columns is slow, so it is done while the array is smallest.
    for axis in (0, 1, 2) if np.prod(target.shape) < labels.size else (2, 1, 0):
        labels = labels.take(np.floor(indices[axis] + 0.5).astype(int), axis, mode="clip")
    return _within(labels, indices, source, 0)


def _indices(source: Grid, target: Grid) -> list[np.ndarray]:
    """Where the target's slices, rows and columns lie in a source with the same axes."""
    firsts, steps = source.to_index(target.origin_mm), np.divide(target.spacing_mm, source.spacing_mm)
    return [(firsts[axis] + steps[axis] * np.arange(target.shape[axis])).round(6) for axis in range(3)]


def _within(moved: np.ndarray, indices: list[np.ndarray], source: Grid, outside: float) -> np.ndarray:
    for axis, (along, size) in enumerate(zip(indices, source.shape, strict=True)):
        moved.swapaxes(0, axis)[(along < -0.5) | (along >= size - 0.5)] = outside
    return moved


def _onto(
    image: sitk.Image, target: Grid, transform: sitk.Transform | None, interpolator: int, outside: float, pixel: int
) -> np.ndarray:
    corner = target.image(np.zeros((1, 1, 1), np.uint8))
    geometry = corner.GetOrigin(), corner.GetSpacing(), corner.GetDirection()
    size = [int(side) for side in target.shape[::-1]]
    moved = sitk.Resample(image, size, transform or sitk.Transform(), interpolator, *geometry, outside, pixel)
    return sitk.GetArrayFromImage(moved)
