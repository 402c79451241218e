"""Resamples a full-resolution volume through a smooth transform, several times faster than ITK's filter does."""

import numpy as np
import SimpleITK as sitk
import torch
from torch.nn.functional import grid_sample

from inference.grid import Grid

KNOT_SPACING_MM = 4.0  # the transform is evaluated this far apart, and interpolated in between
SLICES_AT_ONCE = 4  # torch gives each slice of a batch a thread


def warp(values: np.ndarray, source: Grid, target: Grid, transform: sitk.Transform) -> np.ndarray:
    """Interpolates linearly, with NaN where the source does not reach. `transform` takes the target to the source."""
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


def _source_coordinates(source: Grid, target: Grid, transform: sitk.Transform) -> torch.Tensor:
    """Where a lattice from the target's first voxel to its last lands, as column, row and slice from -1 to 1."""
    lengths_mm = np.maximum(np.array(target.shape) - 1, 1) * target.spacing_mm
    gaps = np.ceil(lengths_mm / KNOT_SPACING_MM).astype(int)
    lattice = Grid(tuple((gaps + 1).tolist()), tuple((lengths_mm / gaps).tolist()), target.origin_mm, target.axes)
    sampler = sitk.TransformToDisplacementFieldFilter()
    sampler.SetReferenceImage(lattice.image(np.zeros(lattice.shape, np.uint8)))
    points_mm = lattice.to_patient(np.moveaxis(np.indices(lattice.shape), 0, -1))
    indices = source.to_index(points_mm + sitk.GetArrayFromImage(sampler.Execute(transform)))
    return torch.from_numpy(((2 * indices + 1) / source.shape - 1)[..., ::-1].astype(np.float32))


def _spreading(knots: int, voxels: int) -> torch.Tensor:
    """The matrix of linear interpolation from knots to voxels along one axis."""
    positions = torch.linspace(0, knots - 1, voxels)
    return (1 - (positions[:, None] - torch.arange(knots)).abs()).clamp(min=0)
