"""Draws free fluid around the liver and spleen."""

import numpy as np
import torch
from torch.nn import functional

from inference.domain.structures import Structure
from inference.training.sampling.patches import soften

DEPTH_MM = (4.0, 24.0)
REACH_MM = 20.0


def ascites(
    labels: torch.Tensor, fat: torch.Tensor, spacing_mm: tuple[float, ...], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """The share of each voxel that is fluid, and the labels that are left.

    The organs fall back from one side, and the fluid may also take the place of the `fat` near them.
    """
    organs = (labels == Structure.LIVER) | (labels == Structure.LESION) | (labels == Structure.SPLEEN)
    angle, depth = rng.uniform(0, 2 * np.pi), rng.uniform(*DEPTH_MM) / spacing_mm[1]
    rows, columns = (
        (torch.arange(size) + round(depth * part)).clamp(0, size - 1)
        for size, part in zip(labels.shape[1:], (np.sin(angle), np.cos(angle)), strict=True)
    )
    # Closed first, or every fissure and vessel would cast a pool of its own.
    solid = soften(soften(soften(organs.float()))) > 0.25
    fluid = organs & ~(solid[:, rows][:, :, columns]) & (labels != Structure.LESION)
    fluid |= (soften(fluid.float()) > 0) & (labels == Structure.BACKGROUND)
    if rng.random() < 0.5:
        cell = max(1, round(REACH_MM / spacing_mm[1] / 2))
        near = functional.interpolate(
            functional.max_pool2d(organs[None].float(), cell), labels.shape[1:], mode="bilinear"
        )
        fluid |= (near[0] > 0.1) & fat & (labels == Structure.BACKGROUND)
    return soften(fluid.float()), labels.masked_fill(fluid, Structure.BACKGROUND)
