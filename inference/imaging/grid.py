"""Where the voxels of an array lie in the patient."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import SimpleITK as sitk

Point = tuple[float, float, float]
"""DICOM patient coordinates in mm: towards the left, the back and the head."""
Box = tuple[slice, slice, slice]

AXIAL_AXES: tuple[Point, Point, Point] = ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0))


def nested(outer: Box, inner: Box) -> Box:
    """A box within another, as a box of the whole array."""
    z, y, x = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))
    return z, y, x


@dataclass(frozen=True)
class Grid:
    """The place of an array in the patient.

    Shape, spacing, axes and indices are all in array order: slice, row, column.
    """

    shape: tuple[int, int, int]
    spacing_mm: tuple[float, float, float]
    origin_mm: Point = (0.0, 0.0, 0.0)
    """The centre of the first voxel."""
    axes: tuple[Point, Point, Point] = AXIAL_AXES
    """A unit vector for each array axis. Under gantry tilt the first is not perpendicular to the others."""

    @property
    def steps_mm(self) -> np.ndarray:
        """One row for each array axis: the move in the patient from a voxel to the next."""
        return np.array(self.axes) * np.array(self.spacing_mm)[:, None]

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.steps_mm))) / 1000

    def to_patient(self, indices: ArrayLike) -> np.ndarray:
        return np.asarray(indices) @ self.steps_mm + self.origin_mm

    def to_index(self, points_mm: ArrayLike) -> np.ndarray:
        return (np.asarray(points_mm) - self.origin_mm) @ np.linalg.inv(self.steps_mm)

    def point(self, index: ArrayLike) -> Point:
        """The patient coordinates of one index."""
        x, y, z = self.to_patient(index).tolist()
        return x, y, z

    def crop(self, box: Box) -> Grid:
        z, y, x = (range(size)[side] for size, side in zip(self.shape, box, strict=True))
        return replace(self, shape=(len(z), len(y), len(x)), origin_mm=self.point((z.start, y.start, x.start)))

    def box_around(self, mask: np.ndarray, margin_mm: float = 0.0) -> Box:
        """The box that holds a mask, which must not be empty, and as much of the margin as the grid has."""
        plane = np.asarray(mask.any(0))
        z, y, x = (np.flatnonzero(used) for used in (mask.any((1, 2)), plane.any(1), plane.any(0)))
        return self.widen((slice(z[0], z[-1] + 1), slice(y[0], y[-1] + 1), slice(x[0], x[-1] + 1)), margin_mm)

    def widen(self, box: Box, margin_mm: float) -> Box:
        """The box with as much of the margin as the grid has."""
        margins = np.ceil(margin_mm / np.array(self.spacing_mm)).astype(int)
        z, y, x = (
            slice(int(max(side.start - margin, 0)), int(min(side.stop + margin, size)))
            for side, margin, size in zip(box, margins, self.shape, strict=True)
        )
        return z, y, x

    def with_spacing(self, spacing_mm: tuple[float, float, float]) -> Grid:
        """A grid with the same axes and outer edges, whose spacing is as near the given one as those allow."""
        extent_mm = np.multiply(self.shape, self.spacing_mm)
        return self.with_shape(tuple(np.maximum(np.round(extent_mm / spacing_mm), 1).astype(int).tolist()))

    def with_shape(self, shape: tuple[int, int, int]) -> Grid:
        """A grid with the same axes and outer edges."""
        ratios = np.divide(self.shape, shape)
        return Grid(shape, tuple((ratios * self.spacing_mm).tolist()), self.point((ratios - 1) / 2), self.axes)

    def box_covering(self, other: Grid, margin_mm: float = 0.0) -> Box:
        """The part of this grid in which the other lies."""
        corners = self.to_index(other.to_patient(list(product(*((-0.5, size - 0.5) for size in other.shape)))))
        starts, stops = np.round(corners.min(0)).astype(int), np.round(corners.max(0)).astype(int) + 1
        return self.widen(
            (slice(starts[0], stops[0]), slice(starts[1], stops[1]), slice(starts[2], stops[2])), margin_mm
        )

    def image(self, values: np.ndarray) -> sitk.Image:
        """`values` as a SimpleITK image that lies on this grid."""
        import SimpleITK as sitk  # slow to load, and reading headers does without it

        image = sitk.GetImageFromArray(values, isVector=values.ndim == 4)
        image.SetSpacing(self.spacing_mm[::-1])
        image.SetOrigin(self.origin_mm)
        image.SetDirection(np.array(self.axes[::-1]).T.ravel().tolist())
        return image

    @classmethod
    def of(cls, image: sitk.Image) -> Grid:
        """The grid of a SimpleITK image."""
        z, y, x = (tuple(axis) for axis in np.reshape(image.GetDirection(), (3, 3)).T[::-1].tolist())
        return cls(image.GetSize()[::-1], image.GetSpacing()[::-1], image.GetOrigin(), (z, y, x))
