"""Runs a segmentation network over a whole volume."""

from collections.abc import Callable, Collection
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

ToChannels = Callable[[torch.Tensor], torch.Tensor]
"""Makes a network's input of the volumes, voxel by voxel. The input is larger, so it is made after the padding."""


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
        if isinstance(network, UNet) and device.type == "cpu" and dtype is torch.float32:
            network.convolve_in_place()
        return cls(network, inputs)

    def grid_for(self, grid: Grid) -> Grid:
        """The same extent at the network's spacing, with an even number of rows and columns."""
        z_mm, y_mm, x_mm = self.inputs.spacing_mm
        slices, rows, columns = grid.with_spacing((z_mm, 2 * y_mm, 2 * x_mm)).shape
        return grid.with_shape((slices, 2 * rows, 2 * columns))

    @torch.inference_mode()
    def logits(self, volumes: torch.Tensor, to_channels: ToChannels = torch.as_tensor) -> torch.Tensor:
        """From (volume, z, y, x) to (class, z, y, x). Long scans go in slabs.

        The result has the input's slices and extent, and as many rows and columns as the network gives.
        """
        if volumes.shape[1] <= SLAB_SLICES + 2 * SLAB_MARGIN:
            return self._slab(volumes, to_channels)
        parts = []
        for start in range(0, volumes.shape[1], SLAB_SLICES):
            before = min(start, SLAB_MARGIN)
            slab = self._slab(volumes[:, start - before : start + SLAB_SLICES + SLAB_MARGIN], to_channels)
            parts.append(slab[:, before : before + SLAB_SLICES])
        return torch.cat(parts, 1)

    def _slab(self, volumes: torch.Tensor, to_channels: ToChannels) -> torch.Tensor:
        sizes, like = np.array(volumes.shape[1:]), next(self.network.parameters())
        batch = to_channels(self._padded(volumes)).movedim(0, -1)[None].to(like).contiguous().movedim(-1, 1)
        output: torch.Tensor = self.network(batch)
        kept, leftover = np.divmod(sizes * output.shape[2:], batch.shape[2:])
        if leftover.any() or kept[0] != sizes[0]:  # the padding cannot be cut off between two output voxels
            output, kept = functional.interpolate(output.float(), batch.shape[2:], mode="trilinear"), sizes
        return output[0, :, : kept[0], : kept[1], : kept[2]].to(
            "cpu", torch.float32, memory_format=torch.contiguous_format
        )

    def _padded(self, volumes: torch.Tensor) -> torch.Tensor:
        """In the network's size, with the last slice, row and column repeated."""
        multiples = self.inputs.size_multiples
        if isinstance(self.network, UNet):  # its slices are still padded, since a scan may end at the liver's dome
            multiples = (multiples[0], 2, 2)
        z, y, x = (-size % multiple for size, multiple in zip(volumes.shape[1:], multiples, strict=True))
        return functional.pad(volumes, (0, x, 0, y, 0, z), mode="replicate")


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
