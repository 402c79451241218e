"""Convolutions for float32 on the CPU, which overwrite their input and so need little memory."""

from itertools import chain, pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import conv2d

POINTS = (1, 0, -1, 2, -2, 0.5, -0.5)
"""With infinity, where the polynomials are evaluated. What is added at the first reaches every slice unchanged."""
IMAGES = len(POINTS) + 1
TILE_SLICES = IMAGES - 2
VALUES_AT_ONCE = 2**22
"""Of the input, so that the images stay near the processor's cache."""


def _evaluation(coefficients: int) -> torch.Tensor:
    """The matrix that gives a polynomial's value at each point."""
    return torch.from_numpy(np.vstack([np.vander(POINTS, coefficients, increasing=True), np.eye(coefficients)[-1]]))


class WinogradInPlace(nn.Module):
    """A 3 × 3 × 3 convolution with less than half of the multiplications, by Winograd's method across the slices.

    Eight slices are mixed into eight images, each image is convolved in its plane, and the results are mixed into six
    slices. The plain method takes eighteen such convolutions for them. The mixing needs the precision of float32.
    See Lavin and Gray 2016, doi:10.1109/CVPR.2016.435.
    """

    def __init__(self, plain: nn.Conv3d) -> None:
        super().__init__()
        kernels = torch.einsum("nz,oizyx->noiyx", _evaluation(3).float(), plain.weight.detach())
        self.kernels = [kernel.contiguous(memory_format=torch.channels_last) for kernel in kernels]
        self.biases = [plain.bias, *[None] * (IMAGES - 1)]
        self.to_images = _evaluation(IMAGES).inverse().T.float().contiguous()
        self.to_slices = _evaluation(TILE_SLICES).T.float().contiguous()

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        batch = maps.movedim(1, -1).contiguous()
        starts = range(0, batch.shape[1], TILE_SLICES)
        count = max(VALUES_AT_ONCE // (TILE_SLICES * batch[0, 0].numel()), 1)
        slabs = [(volume, starts[first : first + count]) for volume in batch for first in range(0, len(starts), count)]
        # A slab reads the last slice of the one before, so `pairwise` has it mixed before that one is overwritten.
        mixed = pairwise(chain((self._mixed(*slab) for slab in slabs), [batch.new_empty(0)]))
        for slab, (images, _) in zip(slabs, mixed, strict=True):
            self._fill(*slab, images)
        return batch.movedim(-1, 1)

    def _mixed(self, volume: torch.Tensor, starts: range) -> torch.Tensor:
        """From (z, y, x, channel) to (image, tile, y, x, channel), for the tiles that begin at `starts`."""
        images = volume.new_empty((IMAGES, len(starts), *volume.shape[1:]))
        for tile, start in enumerate(starts):
            before = min(start, 1)
            seen = volume[start - before : start + TILE_SLICES + 1].flatten(1)
            torch.mm(self.to_images[:, 1 - before :][:, : len(seen)], seen, out=images[:, tile].flatten(1))
        return images

    def _fill(self, volume: torch.Tensor, starts: range, images: torch.Tensor) -> None:
        for image, kernel, bias in zip(images.movedim(-1, 2), self.kernels, self.biases, strict=True):
            image.copy_(conv2d(image, kernel, bias, 1, 1))
        for tile, start in enumerate(starts):
            filled = volume[start : start + TILE_SLICES].flatten(1)
            torch.mm(self.to_slices[: len(filled)], images[:, tile].flatten(1), out=filled)


class FlatInPlace(nn.Module):
    """A 1 × 3 × 3 convolution, a few slices at a time."""

    def __init__(self, plain: nn.Conv3d) -> None:
        super().__init__()
        self.kernel, self.bias = plain.weight.detach()[:, :, 0], plain.bias

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        for volume in maps:
            for images in volume.transpose(0, 1).split(TILE_SLICES):
                images.copy_(conv2d(images, self.kernel, self.bias, 1, 1))
        return maps


def in_place(layer: nn.Module) -> nn.Module:
    """For a convolution that keeps the shape of its input. One with an unusual kernel is left as it is."""
    match layer:
        case nn.Conv3d(kernel_size=(3, 3, 3)):
            return WinogradInPlace(layer)
        case nn.Conv3d(kernel_size=(1, 3, 3)):
            return FlatInPlace(layer)
    return layer
