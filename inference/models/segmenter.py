"""Runs one of our segmentation networks over a whole volume."""

from dataclasses import dataclass

import numpy as np
import torch
from monai.networks.blocks import UnetBasicBlock
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from inference.imaging.grid import Grid
from inference.models.device import best_device, fast_dtype
from inference.models.preprocessing import Preprocessing

SIZE_MULTIPLES = (8, 16, 16)
SLAB_SLICES = 128
SLAB_MARGIN = 16


@dataclass(frozen=True)
class Segmenter:
    network: nn.Module
    inputs: Preprocessing

    @classmethod
    def for_inference(cls, network: nn.Module, inputs: Preprocessing) -> "Segmenter":
        """Takes over `network`: folds its normalisation into its convolutions, and moves it to the best device."""
        for block in [module for module in network.eval().modules() if isinstance(module, UnetBasicBlock)]:
            for convolution, norm in ((block.conv1, "norm1"), (block.conv2, "norm2")):
                convolution.conv = fuse_conv_bn_eval(convolution.get_submodule("conv"), getattr(block, norm))
                setattr(block, norm, nn.Identity())
        device = best_device()
        network.to(device, fast_dtype(device), memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        return cls(network, inputs)

    def grid_for(self, grid: Grid) -> Grid:
        """The same extent at the network's spacing, with an even number of rows and columns."""
        z_mm, y_mm, x_mm = self.inputs.spacing_mm
        slices, rows, columns = grid.with_spacing((z_mm, 2 * y_mm, 2 * x_mm)).shape
        return grid.with_shape((slices, 2 * rows, 2 * columns))

    @torch.inference_mode()
    def logits(self, scaled: torch.Tensor) -> torch.Tensor:
        """Indexed (class, z, y, x), with half the rows and columns of the input. Long scans go in slabs."""
        if len(scaled) <= SLAB_SLICES + 2 * SLAB_MARGIN:
            return self._slab(scaled)
        parts = []
        for start in range(0, len(scaled), SLAB_SLICES):
            before = min(start, SLAB_MARGIN)
            slab = self._slab(scaled[start - before : start + SLAB_SLICES + SLAB_MARGIN])
            parts.append(slab[:, before : before + SLAB_SLICES])
        return torch.cat(parts, 1)

    def _slab(self, scaled: torch.Tensor) -> torch.Tensor:
        depth, rows, columns = scaled.shape
        z, y, x = (-size % multiple for size, multiple in zip(scaled.shape, SIZE_MULTIPLES, strict=True))
        weight = next(self.network.parameters())
        padded = functional.pad(scaled[None, None], (0, x, 0, y, 0, z), mode="replicate").to(weight)
        output: torch.Tensor = self.network(padded.contiguous(memory_format=torch.channels_last_3d))
        return output[0, :, :depth, : rows // 2, : columns // 2].float().cpu()


def log_odds(logits: torch.Tensor, *classes: int) -> np.ndarray:
    """Of these classes together against the rest. Unlike a probability, it interpolates to a smooth edge."""
    rest = [label for label in range(len(logits)) if label not in classes]
    return (logits[list(classes)].logsumexp(0) - logits[rest].logsumexp(0)).numpy()


def most_likely(logits: torch.Tensor, shape: tuple[int, int]) -> np.ndarray:
    """Each voxel's class, after enlarging the slices to `shape`."""
    slabs = logits.transpose(0, 1).contiguous(memory_format=torch.channels_last).split(8)
    labels = [functional.interpolate(slab, shape, mode="bilinear").max(1).indices.byte() for slab in slabs]
    return torch.cat(labels).numpy()
