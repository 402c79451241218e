"""Smooth functions of position, which look the same on whatever grid they are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from inference.imaging.grid import Box

Axes = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The positions in mm, as float32, along the three axes of an array."""
WAVES = 20


@dataclass(frozen=True)
class Waves:
    """A random field of unit spread: a sum of plane waves of about one wavelength."""

    wavelength_mm: float
    seed: int
    spread: float = 0.35
    """Of the logarithms of the wavelengths."""

    def at(self, axes: Axes) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        numbers = (
            directions(WAVES, rng) * 2 * np.pi / rng.lognormal(np.log(self.wavelength_mm), self.spread, (WAVES, 1))
        )
        z, y, x = (np.outer(axis, number).astype(np.float32) for axis, number in zip(axes, numbers.T, strict=True))
        rows = z[:, None] + y + rng.uniform(0, 2 * np.pi, WAVES).astype(np.float32)
        # cos(a + b) splits into a matrix product, which is far quicker than a cosine for each voxel and wave.
        left = np.concatenate([np.cos(rows), -np.sin(rows)], -1).reshape(-1, 2 * WAVES)
        right = np.concatenate([np.cos(x), np.sin(x)], -1).T * np.float32(np.sqrt(2 / WAVES))
        return np.asarray(left @ right).reshape(len(z), len(y), len(x))


@dataclass(frozen=True)
class Ellipsoid:
    """An ellipsoid that may be turned and sheared. Its centre and radii are in array order."""

    centre_mm: tuple[float, float, float]
    radii_mm: tuple[float, float, float]
    turn: float = 0.0
    """Radians, within the slice."""
    lean: tuple[float, float] = (0.0, 0.0)
    """How far its section moves along the rows and columns, for each mm across slices."""

    def depth_mm(self, axes: Axes) -> np.ndarray:
        """Roughly the distance to the surface, positive inside."""
        z, y, x = (axis - float(centre) for axis, centre in zip(axes, self.centre_mm, strict=True))
        z_mm, y_mm, x_mm = map(float, self.radii_mm)
        z = z[:, None, None]
        y, x = y[:, None] - float(self.lean[0]) * z, x - float(self.lean[1]) * z
        cos, sin = float(np.cos(self.turn)), float(np.sin(self.turn))
        along, across = x * (cos / x_mm) + y * (sin / x_mm), y * (cos / y_mm) - x * (sin / y_mm)
        return np.asarray((1 - np.sqrt(along**2 + across**2 + (z / z_mm) ** 2)) * (z_mm * y_mm * x_mm) ** (1 / 3))


def within(axes: Axes, low: ArrayLike, high: ArrayLike) -> tuple[Box, Axes]:
    """The box between the corners `low` and `high`, in mm, and the axes cut to it."""
    z, y, x = (slice(*np.searchsorted(axis, ends)) for axis, ends in zip(axes, np.transpose([low, high]), strict=True))
    return (z, y, x), (axes[0][z], axes[1][y], axes[2][x])


def tube(
    axes: Axes, start: ArrayLike, end: ArrayLike, radii_mm: tuple[float, float], margin_mm: float = 0.0
) -> tuple[Box, np.ndarray]:
    """A box around a straight, tapering tube with round ends, and the depth within it."""
    ends, reach_mm = np.array([start, end], np.float32), max(radii_mm) + margin_mm
    box, axes = within(axes, ends.min(0) - reach_mm, ends.max(0) + reach_mm)
    z, y, x = np.ix_(*(axis - origin for axis, origin in zip(axes, ends[0], strict=True)))
    dz, dy, dx = ends[1] - ends[0]
    along = np.clip((z * dz + y * dy + x * dx) / (dz**2 + dy**2 + dx**2 + 1e-6), 0, 1)
    distance = np.sqrt((z - along * dz) ** 2 + (y - along * dy) ** 2 + (x - along * dx) ** 2)
    return box, radii_mm[0] + along * (radii_mm[1] - radii_mm[0]) - distance


def directions(count: int, rng: np.random.Generator) -> np.ndarray:
    """Random unit vectors, one in each row."""
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def step(depth_mm: np.ndarray, width_mm: float) -> np.ndarray:
    """Rises smoothly from 0 to 1 over `width_mm` around a depth of 0."""
    ramp = np.clip(depth_mm / float(width_mm) + 0.5, 0, 1)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))


def share_nearby(mask: np.ndarray, window: Sequence[int], beyond: Literal["constant", "edge"] = "edge") -> np.ndarray:
    """The share of a window around each voxel that a mask fills. The window's sides are odd numbers of voxels."""
    share = mask.astype(np.float32)
    for axis, side in enumerate(window):
        if side > 1:
            padded = np.pad(share.swapaxes(0, axis), ((side // 2 + 1, side // 2), (0, 0), (0, 0)), beyond)
            sums = padded.cumsum(0, np.float64)
            share = ((sums[side:] - sums[:-side]) / side).astype(np.float32).swapaxes(0, axis)
    return np.ascontiguousarray(share)


def seed(rng: np.random.Generator) -> int:
    """A seed for another generator, drawn from this one."""
    return int(rng.integers(2**31))
