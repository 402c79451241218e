"""Linear filters that work along one axis at a time, as sparse matrices.

Resizing, interpolating and blurring all take this form. It computes only the voxels that are kept, and a NaN spreads no
further than the filter reaches.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse


def filtered(values: np.ndarray, matrices: Iterable[sparse.csr_array]) -> np.ndarray:
    """`values` as float32, with one matrix applied along each axis."""
    across, down, along = (matrix.astype(np.float32) for matrix in matrices)
    used = np.unique(across.indices)
    planes = np.empty((len(used), down.shape[0], along.shape[0]), np.float32)
    # A matrix works along the first axis, so a slice must be turned. That costs least where it is smallest.
    shrinks = down.shape[0] < down.shape[1]
    for plane, index in zip(planes, used, strict=True):
        source = np.asarray(values[index], np.float32)
        plane[:] = (along @ (down @ source).T).T if shrinks else down @ (along @ source.T).T
    if across.nnz == len(used) == across.shape[0] and (across.data == 1).all():
        return planes
    return np.reshape(across[:, used] @ planes.reshape(len(used), -1), (-1, *planes.shape[1:]))


def interpolation(indices: np.ndarray, size: int) -> sparse.csr_array:
    """Interpolates linearly at fractional indices. Beyond the first and the last voxel the values stay as they are."""
    lower, share = np.divmod(indices.clip(0, size - 1).round(6), 1)
    return _weighing(lower.astype(int)[:, None] + (0, 1), np.column_stack([1 - share, share]), size)


def averaging(factor: int, size: int) -> sparse.csr_array:
    """Takes the mean of each run of `factor` voxels."""
    return _weighing(np.arange(size).reshape(-1, factor), np.full(factor, 1 / factor), size)


def blurring(sigma_voxels: float, size: int, step: int = 1) -> sparse.csr_array:
    """A Gaussian, cut off at two standard deviations, at every `step`th voxel. The edge voxels are repeated."""
    radius = int(2 * sigma_voxels + 0.5)
    offsets = np.arange(-radius, radius + 1)
    weights = np.exp(-0.5 * (offsets / sigma_voxels) ** 2)
    return _weighing(np.arange(0, size, step)[:, None] + offsets, weights / weights.sum(), size)


def _weighing(sources: np.ndarray, weights: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix with a row for each row of `sources`."""
    weights, rows = np.broadcast_to(weights, sources.shape), np.indices(sources.shape)[0]
    kept = weights > 0
    return sparse.csr_array((weights[kept], (rows[kept], sources.clip(0, size - 1)[kept])), (len(sources), size))
