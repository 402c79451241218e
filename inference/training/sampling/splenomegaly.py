"""Enlarges a patch's spleen. Cirrhosis often triples its volume, and public scans hold few such spleens."""

import numpy as np
import torch
from torch.nn import functional

from inference.domain.structures import Structure

GROWTH = (1.15, 1.65)
"""Of each length, so that the volume grows by up to 4.5 times."""
REACH_MM = (90.0, 130.0)


def enlarge_spleen(
    image: torch.Tensor, labels: torch.Tensor, spacing_mm: tuple[float, float, float], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Magnifies the spleen about a point within it, and pushes its neighbours aside."""
    voxels = torch.nonzero(labels == Structure.SPLEEN).float()
    if not len(voxels):
        return image, labels
    centre = (voxels.mean(0) + voxels[int(rng.integers(len(voxels)))]) / 2
    sizes = torch.tensor(labels.shape)
    offsets = torch.stack(torch.meshgrid(*(torch.arange(size) for size in labels.shape), indexing="ij"), -1) - centre
    distance = (offsets * torch.tensor(spacing_mm)).norm(dim=-1, keepdim=True) / rng.uniform(*REACH_MM)
    growth = torch.from_numpy(rng.uniform(*GROWTH) * rng.uniform(0.88, 1.12, 3)).float()
    source = centre + offsets * (1 - (1 - 1 / growth) * torch.exp(-(distance**4)))
    grid = ((2 * source + 1) / sizes - 1).flip(-1)[None]

    def warped(values: torch.Tensor, mode: str) -> torch.Tensor:
        return functional.grid_sample(values[None, None], grid, mode, "border", align_corners=False)[0, 0]

    return warped(image, "bilinear"), warped(labels.float(), "nearest").long()
