"""The similarity measure: local correlation in small overlapping blocks.

Each block is scored by its squared correlation. That ignores the local brightness, the contrast and its sign, and a
structure that only one image shows does not affect the fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inference.imaging.grid import Grid
from inference.imaging.separable import blurring, filtered
from inference.registration.sampling import places_in, sample

Mapping = Callable[[np.ndarray], np.ndarray]
"""Takes points of the fixed image, one to a row, to points of the moving one."""

BLOCK_VOXELS = 5
UNEXPLAINED_FLOOR = 0.2  # so that a few perfect matches cannot outvote all the rest


@dataclass(frozen=True, eq=False)
class GridImage:
    """An array with its grid, which can be sampled at any point in the patient."""

    grid: Grid
    values: np.ndarray
    """NaN where there is no data."""

    def blurred(self, sigma_mm: float) -> "GridImage":
        """The image after a Gaussian blur, subsampled as far as the blur allows."""
        sigmas = sigma_mm / np.array(self.grid.spacing_mm)
        steps = np.maximum(np.round(1.1 * sigmas), 1).astype(int)
        values = filtered(self.values, map(blurring, sigmas, self.grid.shape, steps))
        spacing_mm = tuple(steps * self.grid.spacing_mm)
        return GridImage(replace(self.grid, shape=values.shape, spacing_mm=spacing_mm), values)

    def at(self, points_mm: np.ndarray, *, nearest: bool = False) -> np.ndarray:
        """The values at points in the patient, and NaN outside the image."""
        places = places_in(self.grid, points_mm)
        values = sample(self.values[None], places, nearest=nearest)[0]
        values[(np.abs(places) > 1).any(0)] = np.nan
        return values


@dataclass(frozen=True, eq=False)
class Pull:
    """The gradient (`force`) and Gauss-Newton Hessian (`stiffness`) of each block's mismatch.

    On its own, a block would match best after a shift of `solve(stiffness, force)`, in mm.
    """

    centres_mm: np.ndarray
    stiffness: np.ndarray
    force: np.ndarray

    def __add__(self, other: "Pull") -> "Pull":
        """The sum for two pairs of images that are compared in the same blocks."""
        return Pull(self.centres_mm, self.stiffness + other.stiffness, self.force + other.force)


class Blocks:
    """The blocks of the fixed image whose centres lie in a region, ready to be compared with the moving image."""

    def __init__(self, fixed: GridImage, moving: GridImage, region: GridImage, spacing_mm: float, stride: int) -> None:
        grid = region.grid.with_spacing((spacing_mm, spacing_mm, spacing_mm))
        voxels = np.arange(np.prod(grid.shape), dtype=np.int32).reshape(grid.shape)
        windows = sliding_window_view(voxels, (BLOCK_VOXELS,) * 3)[::stride, ::stride, ::stride]
        middle = BLOCK_VOXELS // 2
        centres_mm = _points(grid, windows[..., middle, middle, middle].ravel())
        inside = region.at(centres_mm, nearest=True) > 0
        members = windows[inside.reshape(windows.shape[:3])].reshape(-1, BLOCK_VOXELS**3)
        used = np.zeros(voxels.size, bool)
        used[members] = True

        self.centres_mm = centres_mm[inside]
        self._points_mm = np.asfortranarray(_points(grid, used := np.flatnonzero(used)), np.float32)
        voxels.flat[used] = np.arange(len(used))
        self._members = voxels.take(members).astype(np.intp)
        self._moving = moving.blurred(spacing_mm / 2)
        self._block_ml = grid.voxel_ml * stride**3

        values = fixed.blurred(spacing_mm / 2).at(self._points_mm)[self._members]
        self._fixed, lengths = _normalised(values)
        self._slopes = _slopes(values, self._fixed, lengths, grid)
        self._stiffness = self._slopes @ self._slopes.transpose(0, 2, 1)

    def likeness(self, mapping: Mapping, offsets_mm: np.ndarray) -> np.ndarray:
        """Squared correlations, with a row for each offset from the mapping. 0 where either image does not reach."""
        points_mm, offsets_mm = mapping(self._points_mm), offsets_mm.astype(np.float32)
        return np.square([np.einsum("bv,bv->b", self._fixed, self._moved(points_mm + mm)) for mm in offsets_mm])

    def pull(self, mapping: Mapping) -> Pull:
        """How each block's mismatch changes with a small shift from the mapping."""
        moved = self._moved(mapping(self._points_mm))
        correlations = np.einsum("bv,bv->b", self._fixed, moved)
        weights = self._block_ml * correlations / (1 - correlations**2 + UNEXPLAINED_FLOOR)
        force = -weights[:, None] * np.einsum("bav,bv->ba", self._slopes, moved)
        return Pull(self.centres_mm, (weights * correlations)[:, None, None] * self._stiffness, force)

    def _moved(self, points_mm: np.ndarray) -> np.ndarray:
        return _normalised(self._moving.at(points_mm).take(self._members))[0]


def _points(grid: Grid, voxels: np.ndarray) -> np.ndarray:
    return grid.to_patient(np.stack(np.unravel_index(voxels, grid.shape), axis=1))


def _normalised(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blocks scaled to mean 0 and length up to 1, and their divisors. Blocks of mere noise get a small length."""
    centred = blocks - blocks.mean(1, keepdims=True)
    centred[np.isnan(centred[:, 0])] = 0
    energy = np.einsum("bv,bv->b", centred, centred)
    if not energy.any():
        return centred, np.ones_like(energy)
    noise = max(np.quantile(energy[energy > 0], 0.1), 1e-3 * energy.mean())
    lengths = np.sqrt(energy + noise)
    return np.divide(centred, lengths[:, None], out=centred), lengths


def _slopes(blocks: np.ndarray, normalised: np.ndarray, lengths: np.ndarray, grid: Grid) -> np.ndarray:
    """How each block changes for 1 mm along each patient axis, less what brightness and contrast can explain."""
    cubes = np.nan_to_num(blocks).reshape(-1, *(BLOCK_VOXELS,) * 3)
    per_voxel = np.stack(np.gradient(cubes, axis=(1, 2, 3)), axis=1).reshape(-1, 3, BLOCK_VOXELS**3)
    slopes = np.linalg.inv(grid.steps_mm).astype(np.float32) @ per_voxel / lengths[:, None, None]
    slopes -= slopes.mean(2, keepdims=True)
    return np.asarray(slopes - (slopes @ normalised[:, :, None]) * normalised[:, None, :])
