"""Changes an array's spacing while its outer edges stay where they are."""

import numpy as np
import torch
from torch.nn import functional

SLICES_AT_ONCE = 32


def resize(values: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """`values` in a new shape, interpolated linearly.

    Where it shrinks by much it averages, so that thin noisy slices look like thick ones.
    """
    slabs = (np.array(values[z : z + SLICES_AT_ONCE], np.float32) for z in range(0, len(values), SLICES_AT_ONCE))
    slices = torch.cat([_in_plane(torch.from_numpy(slab), shape[1:]) for slab in slabs])
    if len(slices) == shape[0]:
        return slices.numpy()
    return _in_plane(slices.flatten(1)[None], (shape[0], shape[1] * shape[2])).reshape(shape).numpy()


def _in_plane(slices: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    factors = [max(1, round(have / want - 0.1)) for have, want in zip(slices.shape[1:], shape, strict=True)]
    if max(factors) == 1:
        return functional.interpolate(slices[:, None], shape, mode="bilinear")[:, 0]
    # Stretching to a whole multiple first makes the averaged blocks tile the extent exactly.
    multiple = [factor * want for factor, want in zip(factors, shape, strict=True)]
    return functional.avg_pool2d(functional.interpolate(slices[:, None], multiple, mode="bilinear"), factors)[:, 0]
