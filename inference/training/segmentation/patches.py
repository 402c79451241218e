"""Cuts randomly turned, stretched and bent patches out of scans."""

import numpy as np
import torch
from torch.nn import functional

from inference.training.segmentation.scans import Scan

Shape = tuple[int, int, int]
TURN_RADIANS = 0.2
SHEAR = 0.1
BEND_MM = 3.0


def cut(
    scan: Scan, centre: np.ndarray, shape: Shape, spacing_mm: tuple[float, float, float], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """The image and labels around a voxel. Slices stay axial, as 2D resampling is several times faster."""
    zoom = np.exp(rng.uniform(-0.18, 0.18) + rng.uniform(-0.08, 0.08, 3))
    z_mm, y_mm, x_mm = (
        (torch.arange(size) - (size - 1) / 2) * float(step) for size, step in zip(shape, spacing_mm * zoom, strict=True)
    )
    last = len(scan.image) - 1
    half = min(float(z_mm[-1]) / scan.spacing_mm[0], last / 2)
    z = (z_mm / scan.spacing_mm[0] + float(np.clip(centre[0] + rng.uniform(-0.5, 0.5), half, last - half))).clamp(
        0, last
    )

    angle = rng.normal(0, TURN_RADIANS)
    turn = torch.tensor([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], dtype=torch.float32)
    plane = torch.stack(torch.meshgrid(x_mm, y_mm, indexing="xy"), -1) @ turn
    bend = torch.from_numpy(rng.normal(0, BEND_MM, (1, 2, 4, 4))).float()
    plane += functional.interpolate(bend, shape[1:], mode="bicubic")[0].permute(1, 2, 0)
    shear = z_mm[:, None, None, None] * torch.from_numpy(rng.normal(0, SHEAR, 2)).float()
    index = (plane + shear) / torch.tensor(scan.spacing_mm[:0:-1]) + torch.from_numpy(centre[:0:-1].copy()).float()
    grid = (2 * index + 1) / torch.tensor(scan.image.shape[:0:-1]) - 1

    source, below = torch.from_numpy(scan.image), z.floor().long()
    slices = torch.lerp(source[below].float(), source[(below + 1).clamp(max=last)].float(), (z - below)[:, None, None])
    image = functional.grid_sample(slices[:, None], grid, padding_mode="border", align_corners=False)
    label_slices = torch.from_numpy(scan.labels)[z.round().long()].float()
    labels = functional.grid_sample(label_slices[:, None], grid, mode="nearest", align_corners=False)
    return image[:, 0], labels[:, 0].long()


def smooth_field(shape: torch.Size, cells: int, rng: np.random.Generator) -> torch.Tensor:
    """Random values of about unit spread that vary over `cells` steps across a patch."""
    coarse = torch.from_numpy(rng.normal(0, 1.5, (1, 1, max(2, cells // 2), cells, cells))).float()
    stack = functional.interpolate(coarse, (shape[0], cells, cells), mode="trilinear", align_corners=True)
    return functional.interpolate(stack[0].transpose(0, 1), shape[1:], mode="bilinear", align_corners=True)[:, 0]


def soften(values: torch.Tensor) -> torch.Tensor:
    """A light blur within each slice."""
    padded = functional.pad(values[None], (1, 1, 1, 1), mode="replicate")[0]
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def thicken(values: torch.Tensor) -> torch.Tensor:
    """The partial volume of slices twice as thick."""
    padded = torch.cat([values[:1], values, values[-1:]])
    return (padded[:-2] + 2 * values + padded[2:]) / 4
