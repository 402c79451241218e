"""The networks' input: a cube around the lesion in each of four registered phases."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool3d, affine_grid, grid_sample

from inference.domain.protocol import Phase
from inference.lesions.classifiers.target import Target

PHASES = (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.TRANSITIONAL)
MARGIN_MM = 5.0
ROOM_SHARE, ROOM_MM = 0.3, 10.0
"""The room that is kept around the lesion, for the shifts, turns and wider margins of training and evaluation."""
MOST_VOXELS = 80
"""A longer side of the block is averaged down, as the cube cannot hold its detail."""


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """A block of the study that cubes are cut from. Vectors run along columns, rows and slices, as torch's do."""

    channels: torch.Tensor
    """The four phases, then the lesion's mask."""
    size_mm: np.ndarray
    centroid_mm: np.ndarray
    """The lesion's centroid, measured from the block's middle."""
    extent_mm: float
    """The longest side of the lesion's box."""

    def side_mm(self, margin_mm: float = MARGIN_MM) -> float:
        """The side of the cube that holds the lesion and this margin."""
        return self.extent_mm + 2 * margin_mm

    def cube(
        self,
        voxels: int,
        margin_mm: float = MARGIN_MM,
        shift_mm: np.ndarray | float = 0.0,
        rotation: np.ndarray | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The four phases, each as z-scores, and the mask."""
        axes = (np.eye(3) if rotation is None else rotation) * self.side_mm(margin_mm) / 2
        affine = np.column_stack([axes, self.centroid_mm + shift_mm]) / (self.size_mm[:, None] / 2)
        points = affine_grid(torch.from_numpy(affine).float()[None], [1, 1, *[voxels] * 3], align_corners=False)
        cut = grid_sample(self.channels[None], points, padding_mode="border", align_corners=False)[0]
        spread, mean = torch.std_mean(cut[:-1], (1, 2, 3), keepdim=True)
        return (cut[:-1] - mean) / spread.clamp(min=1e-6), (cut[-1:] >= 0.5).float()


def neighbourhood_of(target: Target) -> Neighbourhood:
    """Cuts the block around one lesion from the four phases."""
    grid = target.scene.aligned.grid
    spacing_mm = np.array(grid.spacing_mm)
    extents_mm = spacing_mm * target.mask.shape
    extent_mm = float(extents_mm.max())
    box = grid.widen(target.box, (extent_mm - extents_mm.min()) / 2 + ROOM_SHARE * extent_mm + ROOM_MM)
    mask = target.scene.anatomy.lesions[box] == target.number
    phases = [target.require(phase).values[box] for phase in PHASES]
    filled = [np.nan_to_num(values, nan=float(np.nanmean(values))) for values in phases]
    channels = torch.from_numpy(np.stack([*filled, mask]).astype(np.float32))
    if max(mask.shape) > MOST_VOXELS:
        channels = adaptive_avg_pool3d(channels, np.minimum(mask.shape, MOST_VOXELS).tolist())
    centroid_mm = (np.argwhere(mask).mean(0) - (np.array(mask.shape) - 1) / 2) * spacing_mm
    return Neighbourhood(channels, (mask.shape * spacing_mm)[::-1], centroid_mm[::-1], extent_mm)
