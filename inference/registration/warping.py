"""Resamples a full-resolution volume through a smooth transform, several times faster than ITK's filter does."""

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch.nn.functional import grid_sample

from inference.imaging.cores import side_by_side
from inference.imaging.grid import Grid

KNOT_SPACING_MM = 5.0  # the transform is evaluated this far apart, and interpolated in between
INVERSION_STEPS = 6
SLICES_AT_ONCE = 10


def warp(values: np.ndarray, source: Grid, target: Grid, transform: sitk.Transform) -> np.ndarray:
    """Resamples values linearly onto the target grid, with NaN where the source does not reach.

    `transform` takes points of the target to points of the source.
    """
    lattice = _lattice(target)
    indices = source.to_index(_points(lattice) + _displacements(transform, lattice))
    knots = torch.from_numpy(np.moveaxis(indices, -1, 0).astype(np.float32, order="C"))
    across, down, along = map(_spreading, lattice.shape, target.shape)
    planes = (across @ knots.flatten(2)).unflatten(2, lattice.shape[1:])
    moved = torch.empty(target.shape)

    def fill(start: int) -> None:
        slab = planes[:, start : start + SLICES_AT_ONCE]
        # Only the part of the source that the slab needs is turned into floats.
        ends = np.clip([slab.amin((1, 2, 3)).floor(), slab.amax((1, 2, 3)) + 1], 0, np.array(source.shape) - 1)
        first, last = ends.astype(int)
        part = torch.from_numpy(values[tuple(map(slice, first, last + 1))].astype(np.float32, order="C"))
        for index, plane in enumerate(slab.unbind(1), start):
            moved[index] = _sampled(part, down @ ((plane - torch.from_numpy(first)[:, None, None]) @ along.T))

    side_by_side(fill, range(0, len(moved), SLICES_AT_ONCE))
    return moved.numpy()


def _sampled(volume: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """The volume's values at one slice of `indices`, which are used up.

    torch has vector code for sampling pictures and none for volumes. So the source slices are laid end to end as one
    picture, with the next slice as a second channel, and the two are mixed afterwards.
    """
    slices, rows, columns = volume.shape
    last = torch.tensor(volume.shape, dtype=torch.float32)[:, None, None] - 1
    within = indices.clamp(min=0).clamp_(max=last)
    beyond = indices.sub_(within).abs_().amax(0) > 0.5
    z, y, x = within
    lowest, step = int(z.min()), rows * columns
    count = max(min(int(z.max()) + 1, slices - 1) - lowest, 1)
    picture = volume[lowest:].as_strided((1, 2, count * rows, columns), (0, step * (lowest + 1 < slices), columns, 1))
    below = z.sub_(lowest).floor().clamp_(0, count - 1)
    places = torch.stack([x * (2 / max(columns - 1, 1)), y.add_(below, alpha=rows) * (2 / max(count * rows - 1, 1))])
    near, far = grid_sample(picture, places.sub_(1).movedim(0, -1)[None], "bilinear", "border", align_corners=True)[0]
    return near.lerp_(far, z.sub_(below)).masked_fill_(beyond, torch.nan)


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
