"""Resamples a full-resolution volume through a smooth transform, several times faster than ITK's filter does."""

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch.nn.functional import grid_sample

from inference.imaging.grid import Grid

KNOT_SPACING_MM = 5.0  # the transform is evaluated this far apart, and interpolated in between
INVERSION_STEPS = 6
SLICES_AT_ONCE = 4  # torch gives each slice of a batch a thread


def warp(values: np.ndarray, source: Grid, target: Grid, transform: sitk.Transform) -> np.ndarray:
    """Resamples values linearly onto the target grid, with NaN where the source does not reach.

    `transform` takes points of the target to points of the source.
    """
    knots = _source_coordinates(source, target, transform)
    across, down, along = (_spreading(count, side) for count, side in zip(knots.shape[:3], target.shape, strict=True))
    volume = torch.from_numpy(values.astype(np.float32))[None, None]
    along_rows = torch.kron(along, torch.eye(3)).T
    moved = torch.empty(target.shape)
    for weights, slab in zip(across.split(SLICES_AT_ONCE), moved.split(SLICES_AT_ONCE), strict=True):
        planes = torch.tensordot(weights, knots, 1).flatten(2)
        coordinates = (down @ (planes @ along_rows)).reshape(len(slab), 1, *target.shape[1:], 3)
        batch = volume.expand(len(slab), -1, -1, -1, -1)
        slab[:] = grid_sample(batch, coordinates, padding_mode="border", align_corners=False)[:, 0, 0]
        beyond = (coordinates.abs_() > 1)[:, 0]
        slab.masked_fill_(beyond[..., 0] | beyond[..., 1] | beyond[..., 2], torch.nan)
    return moved.numpy()


def inverse(transform: sitk.Transform, source: Grid, target: Grid) -> sitk.Transform:
    """The inverse, valid on all of `target`, of a smooth transform that takes `source` to about there."""
    known, wanted = _lattice(source), _lattice(target)
    forth_mm, points_mm = _displacements(transform, known), _points(wanted)
    back_mm = np.zeros_like(points_mm)
    for _ in range(INVERSION_STEPS):
        indices = np.moveaxis(known.to_index(points_mm + back_mm), -1, 0)
        parts = [ndimage.map_coordinates(forth_mm[..., axis], indices, order=1, mode="nearest") for axis in range(3)]
        back_mm = -np.stack(parts, axis=-1)
    return sitk.DisplacementFieldTransform(wanted.image(back_mm))


def _source_coordinates(source: Grid, target: Grid, transform: sitk.Transform) -> torch.Tensor:
    """Where the target's lattice lands, as column, row and slice from -1 to 1."""
    lattice = _lattice(target)
    indices = source.to_index(_points(lattice) + _displacements(transform, lattice))
    return torch.from_numpy(((2 * indices + 1) / source.shape - 1)[..., ::-1].astype(np.float32))


def _lattice(grid: Grid) -> Grid:
    """Knots from the grid's first voxel to its last."""
    lengths_mm = np.maximum(np.array(grid.shape) - 1, 1) * grid.spacing_mm
    gaps = np.ceil(lengths_mm / KNOT_SPACING_MM).astype(int)
    return Grid(tuple((gaps + 1).tolist()), tuple((lengths_mm / gaps).tolist()), grid.origin_mm, grid.axes)


def _points(grid: Grid) -> np.ndarray:
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))


def _displacements(transform: sitk.Transform, grid: Grid) -> np.ndarray:
    sampler = sitk.TransformToDisplacementFieldFilter()
    sampler.SetReferenceImage(grid.image(np.zeros(grid.shape, np.uint8)))
    return sitk.GetArrayFromImage(sampler.Execute(transform))


def _spreading(knots: int, voxels: int) -> torch.Tensor:
    """The matrix of linear interpolation from knots to voxels along one axis."""
    positions = torch.linspace(0, knots - 1, voxels)
    return (1 - (positions[:, None] - torch.arange(knots)).abs()).clamp(min=0)
