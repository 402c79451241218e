"""Cuts randomly turned, stretched and bent patches out of scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.training.sampling.scans import Scan

Shape = tuple[int, int, int]
TURN_RADIANS = 0.2
ROLL_RADIANS = 1.0
ROLLED_SHARE = 0.15
SHEAR = 0.1
BEND_MM = 3.0
COARSE_NOISE_SHARE = 0.2
EARLIER_PASS_SHARE = 0.3


@dataclass(frozen=True)
class Patch:
    """One training sample: a block of an image, and its labels."""

    image: torch.Tensor
    labels: torch.Tensor
    counts_as: Sequence[int] = ()
    """For each class, the label that this patch's mask gives it. An undrawn class counts as the one around it."""


def cut(
    scan: Scan, centre: np.ndarray, shape: Shape, spacing_mm: tuple[float, float, float], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """The image and labels around a voxel."""
    place = _Place.draw(scan, centre, shape, spacing_mm, rng, any_angle=False)
    return place.image(scan.image), place.labels(scan.labels)


def cut_all(
    scan: Scan,
    centre: np.ndarray,
    shape: Shape,
    spacing_mm: tuple[float, float, float],
    rng: np.random.Generator,
    *,
    any_angle: bool = False,
) -> tuple[dict[Phase, torch.Tensor], torch.Tensor, torch.Tensor]:
    """One pass of each phase, the scan's own first; its labels; and its marks. A late pass is preferred to an early."""
    place = _Place.draw(scan, centre, shape, spacing_mm, rng, any_angle=any_angle)
    own = scan.phase or (Phase.PORTAL if scan.modality is Modality.CT else Phase.PRECONTRAST)
    chosen = {own: scan.image}
    for phase, values in reversed(scan.passes):
        if phase not in chosen or (phase is not own and rng.random() < EARLIER_PASS_SHARE):
            chosen[phase] = values
    labels = place.labels(scan.labels)
    marks = torch.zeros_like(labels) if scan.marks is None else place.labels(scan.marks)
    return {phase: place.image(values) for phase, values in chosen.items()}, labels, marks


@dataclass(frozen=True)
class _Place:
    """Where in a scan each voxel of a patch lies. Slices stay axial, as 2D resampling is several times faster."""

    z: torch.Tensor
    window: tuple[slice, slice]
    grid: torch.Tensor

    @classmethod
    def draw(
        cls,
        scan: Scan,
        centre: np.ndarray,
        shape: Shape,
        spacing_mm: tuple[float, float, float],
        rng: np.random.Generator,
        *,
        any_angle: bool,
    ) -> "_Place":
        zoom = np.exp(rng.uniform(-0.18, 0.18) + rng.uniform(-0.08, 0.08, 3))
        z_mm, y_mm, x_mm = (
            (torch.arange(size) - (size - 1) / 2) * float(step)
            for size, step in zip(shape, spacing_mm * zoom, strict=True)
        )
        last = len(scan.image) - 1
        half = min(float(z_mm[-1]) / scan.spacing_mm[0], last / 2)
        z = z_mm / scan.spacing_mm[0] + float(np.clip(centre[0] + rng.uniform(-0.5, 0.5), half, last - half))

        angle = rng.uniform(-ROLL_RADIANS, ROLL_RADIANS) if rng.random() < ROLLED_SHARE else rng.normal(0, TURN_RADIANS)
        if any_angle:
            angle, z, x_mm = (
                rng.uniform(-np.pi, np.pi),
                z.flip(0) if rng.random() < 0.5 else z,
                x_mm * rng.choice([-1, 1]).item(),
            )
        turn = torch.tensor([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], dtype=torch.float32)
        plane = torch.stack(torch.meshgrid(x_mm, y_mm, indexing="xy"), -1) @ turn
        bend = torch.from_numpy(rng.normal(0, min(BEND_MM, float(y_mm[-1]) / 12), (1, 2, 4, 4))).float()
        plane += functional.interpolate(bend, shape[1:], mode="bicubic")[0].permute(1, 2, 0)
        shear = z_mm[:, None, None, None] * torch.from_numpy(rng.normal(0, SHEAR, 2)).float()
        index = (plane + shear) / torch.tensor(scan.spacing_mm[:0:-1]) + torch.from_numpy(centre[:0:-1].copy()).float()

        ends, sizes = index[[0, -1]].flatten(0, 2), torch.tensor(scan.image.shape[:0:-1])
        low = torch.minimum(ends.amin(0).floor().long().clamp(min=0), sizes - 1)
        high = torch.maximum(torch.minimum(ends.amax(0).ceil().long() + 1, sizes), low + 1)
        window = slice(int(low[1]), int(high[1])), slice(int(low[0]), int(high[0]))
        return cls(z.clamp(0, last), window, (2 * (index - low) + 1) / (high - low) - 1)

    def image(self, values: np.ndarray) -> torch.Tensor:
        source, below = torch.from_numpy(values[:, *self.window]), self.z.floor().long()
        above = (below + 1).clamp(max=len(source) - 1)
        slices = torch.lerp(source[below].float(), source[above].float(), (self.z - below)[:, None, None])
        return functional.grid_sample(slices[:, None], self.grid, padding_mode="border", align_corners=False)[:, 0]

    def labels(self, values: np.ndarray) -> torch.Tensor:
        slices = torch.from_numpy(values[:, *self.window])[self.z.round().long()].float()
        return functional.grid_sample(slices[:, None], self.grid, mode="nearest", align_corners=False)[:, 0].long()


def noise(shape: torch.Size, spread: float, rng: np.random.Generator) -> torch.Tensor:
    """White, with the grain of a soft kernel, or with the blotches of a coarse matrix and thick slices."""
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    if rng.random() < COARSE_NOISE_SHARE:
        coarse = torch.randn((1, 1, *(size // 2 + 1 for size in shape)), generator=generator) * spread
        return functional.interpolate(coarse, shape, mode="trilinear")[0, 0]
    white = torch.randn(shape, generator=generator) * spread
    return 2 * soften(white) if rng.random() < 0.5 else white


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


def grow(values: torch.Tensor, reach: tuple[int, int, int]) -> torch.Tensor:
    """The largest value within so many voxels along each of the last three axes."""
    values = values.clone()
    for axis, steps in zip((-3, -2, -1), reach, strict=True):
        low, high = (values.narrow(axis, start, values.shape[axis] - 1) for start in (0, 1))
        for _ in range(steps):
            pairs = torch.maximum(low, high)
            low.copy_(pairs)
            torch.maximum(high, pairs, out=high)
    return values


def thicken(values: torch.Tensor) -> torch.Tensor:
    """The partial volume of slices twice as thick."""
    padded = torch.cat([values[:1], values, values[-1:]])
    return (padded[:-2] + 2 * values + padded[2:]) / 4
