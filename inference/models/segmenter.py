"""Runs a segmentation network over a whole volume."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inference.imaging.grid import Grid
from inference.models.device import best_device, fast_dtype
from inference.models.preprocessing import Preprocessing
from inference.models.unet import UNet

SLAB_SLICES = 128
SLAB_MARGIN = 16
LEAST_LOG_CHANCE = -80.0  # any less is 0 in float32


@dataclass(frozen=True)
class Segmenter:
    """A fully convolutional network with its preprocessing. It knows nothing of what the classes mean."""

    network: nn.Module
    inputs: Preprocessing

    @classmethod
    def for_inference(cls, network: nn.Module, inputs: Preprocessing) -> "Segmenter":
        """Takes over `network`, and moves it to the best device in the fastest precision."""
        device = best_device()
        dtype = fast_dtype(device)
        network.eval().to(device, dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        if isinstance(network, UNet) and dtype is torch.float32:
            network.use_winograd()
        return cls(network, inputs)

    def grid_for(self, grid: Grid) -> Grid:
        """The same extent at the network's spacing, with an even number of rows and columns."""
        z_mm, y_mm, x_mm = self.inputs.spacing_mm
        slices, rows, columns = grid.with_spacing((z_mm, 2 * y_mm, 2 * x_mm)).shape
        return grid.with_shape((slices, 2 * rows, 2 * columns))

    @torch.inference_mode()
    def logits(self, channels: torch.Tensor) -> torch.Tensor:
        """From (channel, z, y, x) to (class, z, y, x). Long scans go in slabs.

        The result has the input's slices and extent, and as many rows and columns as the network gives.
        """
        if channels.shape[1] <= SLAB_SLICES + 2 * SLAB_MARGIN:
            return self._slab(channels)
        parts = []
        for start in range(0, channels.shape[1], SLAB_SLICES):
            before = min(start, SLAB_MARGIN)
            slab = self._slab(channels[:, start - before : start + SLAB_SLICES + SLAB_MARGIN])
            parts.append(slab[:, before : before + SLAB_SLICES])
        return torch.cat(parts, 1)

    def _slab(self, channels: torch.Tensor) -> torch.Tensor:
        sizes = np.array(channels.shape[1:])
        padded = self._padded(channels)
        output: torch.Tensor = self.network(padded)
        kept, leftover = np.divmod(sizes * output.shape[2:], padded.shape[2:])
        if leftover.any() or kept[0] != sizes[0]:  # the padding cannot be cut off between two output voxels
            output, kept = functional.interpolate(output.float(), padded.shape[2:], mode="trilinear"), sizes
        return output[0, :, : kept[0], : kept[1], : kept[2]].to(
            "cpu", torch.float32, memory_format=torch.contiguous_format
        )

    def _padded(self, channels: torch.Tensor) -> torch.Tensor:
        """A batch of one in the network's size and precision, with the last slice, row and column repeated."""
        multiples, like = self.inputs.size_multiples, next(self.network.parameters())
        if isinstance(self.network, UNet):  # its slices are still padded, since a scan may end at the liver's dome
            multiples = (multiples[0], 2, 2)
        count, z, y, x = channels.shape
        shape = [size + -size % multiple for size, multiple in zip((z, y, x), multiples, strict=True)]
        padded = like.new_empty((1, *shape, count)).movedim(-1, 1)
        padded[0, :, :z, :y, :x] = channels
        for axis, size in enumerate((z, y, x), start=2):
            along = padded.movedim(axis, 0)
            along[size:] = along[size - 1]
        return padded


def log_odds(logits: torch.Tensor, *groups: Collection[int]) -> list[np.ndarray]:
    """The log-odds of each group of classes. Unlike a probability, they interpolate to a smooth edge."""
    chances = (logits - logits.amax(0)).clamp_(min=LEAST_LOG_CHANCE).exp_().flatten(1)
    within = torch.tensor([[label in group for label in range(len(logits))] for group in groups], dtype=chances.dtype)
    odds = (within @ chances).div_((1 - within) @ chances).log_()
    return list(odds.unflatten(1, logits.shape[1:]).numpy())


def most_likely(logits: torch.Tensor, shape: tuple[int, int]) -> np.ndarray:
    """Each voxel's class, after enlarging the slices to `shape`."""
    slabs = logits.transpose(0, 1).contiguous(memory_format=torch.channels_last).split(8)
    labels = [functional.interpolate(slab, shape, mode="bilinear").max(1).indices.byte() for slab in slabs]
    return torch.cat(labels).numpy()
