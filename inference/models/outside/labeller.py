"""The one interface of all outside models, and the label map that they give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from inference.imaging.grid import Grid
from inference.imaging.resampling import resample, resample_labels

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


class Labeller(Protocol):
    """An outside model that is ready to run. Arrays lie as in a NIfTI file, and an affine says where."""

    def label(self, channels: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From one volume for each channel to whole numbers, at whichever spacing the model works."""


@dataclass(frozen=True, eq=False)
class LabelMap:
    """What an outside model has outlined, on its own grid."""

    values: np.ndarray
    grid: Grid
    meanings: Mapping[int, str]

    def knows(self, meaning: str) -> bool:
        """Whether the model has a label for it."""
        return meaning in self.meanings.values()

    def mask_on(self, grid: Grid, *meanings: str) -> np.ndarray:
        """The labels with these meanings together, with a smooth edge where the model's grid is the coarser."""
        own = np.isin(self.values, [value for value, meaning in self.meanings.items() if meaning in meanings])
        mask = np.zeros(grid.shape, bool)
        if own.any():
            around = self.grid.box_around(own, max(self.grid.spacing_mm))
            source = self.grid.crop(around)
            if mask[box := grid.box_covering(source)].size and min(side.stop for side in box) > 0:
                mask[box] = resample(own[around].view(np.uint8), source, grid.crop(box), outside=0) > 0.5
        return mask

    def numbered_on(self, grid: Grid, numbers: Mapping[str, int]) -> np.ndarray:
        """The number of each voxel's meaning, and 0 where it has none of them."""
        table = np.zeros(max(int(self.values.max()), *self.meanings) + 1, np.uint8)
        table[list(self.meanings)] = [numbers.get(meaning, 0) for meaning in self.meanings.values()]
        return table[resample_labels(self.values, self.grid, grid)]


def affine_of(grid: Grid) -> np.ndarray:
    """The NIfTI affine of an array on this grid, once it is transposed."""
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = grid.steps_mm[::-1].T, grid.origin_mm
    return LPS_TO_RAS @ affine


def grid_of(affine: np.ndarray, shape: tuple[int, int, int]) -> Grid:
    """The inverse of `affine_of`. `shape` is that of the array on the grid."""
    lps = LPS_TO_RAS @ affine
    steps_mm = lps[:3, :3].T[::-1]
    spacing_mm = np.linalg.norm(steps_mm, axis=1)
    first, second, third = map(tuple, (steps_mm / spacing_mm[:, None]).tolist())
    return Grid(shape, tuple(spacing_mm.tolist()), tuple(lps[:3, 3].tolist()), (first, second, third))
