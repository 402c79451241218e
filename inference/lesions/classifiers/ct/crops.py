"""The network's input: five slices around the lesion in each of four registered phases."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import interpolate, pad

from inference.domain.protocol import Phase
from inference.imaging.grid import Box, Grid
from inference.lesions.classifiers.target import Target

PHASES = (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED)
SIDE_PIXELS = 128
SLICES = 5
SLICE_MM = 5.0
"""The paper's reconstruction. Thinner slices are averaged to it, so that five always span the same depth."""
MARGIN_MM = 10.0
SIDE_OVER_BOX = 1.5
WINDOW_HU = (0.0, 300.0)
UNITS_PER_HU = 2 / (WINDOW_HU[1] - WINDOW_HU[0])


@dataclass(frozen=True, eq=False)
class Crops:
    """One lesion's images in the four phases, and which of those the study has."""

    images: torch.Tensor
    """Phase, slice, row and column, from -1 to 1, as float16. An absent phase is all zeros."""
    present: torch.Tensor


def crops_of(target: Target) -> Crops:
    """Cuts the network's input for one lesion."""
    images = torch.zeros(len(PHASES), SLICES, SIDE_PIXELS, SIDE_PIXELS, dtype=torch.float16)
    volumes = [target.volume(phase) for phase in PHASES]
    for image, volume in zip(images, volumes, strict=True):
        if volume:
            image[:] = crop(volume.values, target.scene.aligned.grid, target.box)
    return Crops(images, torch.tensor([volume is not None for volume in volumes]))


def crop(values_hu: np.ndarray, grid: Grid, lesion: Box) -> torch.Tensor:
    """Five square slices around a lesion, windowed and resized.

    What lies beyond the volume's sides is shown as fat and air are; beyond its ends the last slice repeats.
    """
    starts, stops = np.array([(side.start, side.stop) for side in lesion]).T
    middle, pixel_mm = (starts + stops) / 2, np.array(grid.spacing_mm[1:])
    side_mm = SIDE_OVER_BOX * (((stops - starts)[1:] * pixel_mm).max() + 2 * MARGIN_MM)
    size = np.round(side_mm / pixel_mm).astype(int)
    first = np.round(middle[1:] - size / 2).astype(int)
    low, high = np.maximum(first, 0), np.minimum(first + size, grid.shape[1:])

    weights = _slab_weights(middle[0], grid)
    used = np.flatnonzero(weights.any(0))
    block = np.nan_to_num(values_hu[used, low[0] : high[0], low[1] : high[1]], nan=WINDOW_HU[0])
    slabs = torch.tensordot(torch.from_numpy(weights[:, used]).float(), torch.from_numpy(block).float(), 1)
    scaled = (slabs.clamp(*WINDOW_HU) - WINDOW_HU[0]) * UNITS_PER_HU - 1
    before, after = (low - first).tolist(), (first + size - high).tolist()
    square = pad(scaled, (before[1], after[1], before[0], after[0]), value=-1.0)
    return interpolate(square[None], (SIDE_PIXELS, SIDE_PIXELS), mode="bilinear", antialias=True)[0]


def _slab_weights(middle: float, grid: Grid) -> np.ndarray:
    """Each source slice's share of each slab. Slice i reaches from i to i + 1."""
    edges = middle + (np.arange(SLICES + 1) - SLICES / 2) * SLICE_MM / grid.spacing_mm[0]
    bounds = np.array([-np.inf, *range(1, grid.shape[0]), np.inf])
    overlap = (np.minimum(edges[1:, None], bounds[1:]) - np.maximum(edges[:-1, None], bounds[:-1])).clip(0)
    return np.asarray(overlap / overlap.sum(1, keepdims=True))
