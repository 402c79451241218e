"""Reads an array at scattered points. torch does so several times faster than SciPy."""

import numpy as np
import torch
from torch.nn.functional import grid_sample

from inference.imaging.grid import Grid


def affine(points: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """`matrix @ point + shift` for each row, in the points' precision.

    The result is stored by coordinate, since NumPy is slow along an axis of three.
    """
    moved = (matrix.astype(points.dtype) @ points.T).T
    moved += shift.astype(points.dtype)
    return np.asarray(moved)


def places_in(grid: Grid, points_mm: np.ndarray) -> np.ndarray:
    """The points' columns, rows and slices as three rows, from -1 at one outer edge of the grid to 1 at the other."""
    sides = np.array(grid.shape)
    matrix = (2 * np.linalg.inv(grid.steps_mm) / sides).T[::-1]
    return affine(points_mm, matrix, 1 / sides[::-1] - 1 - matrix @ grid.origin_mm).T


def sample(channels: np.ndarray, places: np.ndarray, *, nearest: bool = False) -> np.ndarray:
    """Each channel's values at the places, one row for each. Beyond the last voxel they stay as they are."""
    volume, where = (torch.from_numpy(np.asarray(each, np.float32)) for each in (channels, places))
    mode = "nearest" if nearest else "bilinear"
    return grid_sample(volume[None], where.T[None, None, None], mode, "border", align_corners=False)[0, :, 0, 0].numpy()
