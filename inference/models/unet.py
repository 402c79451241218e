"""Runs the weights of our plain U-Nets with torch alone.

They are trained and stored as MONAI's `DynUNet`. Importing MONAI takes longer than they take to run, and at inference
some of their layers can be merged.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import conv_transpose3d

from inference.models.in_place import in_place

PLAIN = {"_target_": "DynUNet", "spatial_dims": 3, "norm_name": "batch", "act_name": "relu"}
SIZES = {"in_channels", "out_channels", "kernel_size", "strides", "upsample_kernel_size", "filters"}
LONGEST_STRIDE = 2
"""A longer one would drop the last rows of a map that was not padded to a multiple of it."""
NORM_EPSILON = 1e-5
SLICES_AT_ONCE = 16
"""Of an enlargement. All at once would take a fresh buffer, and the system is slow to provide one."""

Weights = Mapping[str, torch.Tensor]


def is_plain_unet(definition: Mapping[str, Any]) -> bool:
    """Whether `UNet` can run a bundle's `network_def`."""
    plain = {key: definition[key] for key in definition.keys() - SIZES} == PLAIN
    return plain and all(np.max(stride) <= LONGEST_STRIDE for stride in definition["strides"])


class UNet(nn.Module):
    """A trained `DynUNet`, with each normalisation folded into the convolution before it. It takes any size."""

    def __init__(self, definition: Mapping[str, Any], weights: Weights) -> None:
        super().__init__()
        strides = definition["strides"]
        names = ["input_block", *(f"downsamples.{level}" for level in range(len(strides) - 2)), "bottleneck"]
        self.down = nn.ModuleList(
            nn.Sequential(
                _convolution(*_folded(weights, name, 1), stride),
                nn.ReLU(inplace=True),
                _convolution(*_folded(weights, name, 2)),
                nn.ReLU(inplace=True),
            )
            for name, stride in zip(names, strides, strict=True)
        )
        self.up = nn.ModuleList(_UpBlock(weights, f"upsamples.{level}") for level in range(len(strides) - 1))
        self.last = _convolution(weights["output_block.conv.conv.weight"], weights["output_block.conv.conv.bias"])

    def convolve_in_place(self) -> None:
        """For float32 on the CPU, in the convolutions that keep their input's shape and are the last to need it.

        The network then runs only without gradients, and can no longer be moved or saved.
        """
        for blocks, name in ((self.down, "2"), (self.up, "skipped"), (self.up, "second")):
            for block in blocks:
                block.set_submodule(name, in_place(block.get_submodule(name)))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        skipped = []
        for block in self.down:
            skipped.append(maps := block(maps))
        skipped.pop()
        for block in self.up:
            maps = block(maps, skipped.pop())
        logits: torch.Tensor = self.last(maps)
        return logits


class _UpBlock(nn.Module):
    """The enlargement and the convolution after it are both linear, and cost less as one wider enlargement."""

    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        enlarging = weights[f"{name}.transp_conv.conv.weight"].float()
        weight, bias = _folded(weights, f"{name}.conv_block", 1)
        of_enlarged, of_skipped = weight.chunk(2, 1)
        self.stride, self.padding = enlarging.shape[2:], [side // 2 for side in weight.shape[2:]]
        self.enlarging = nn.Parameter(conv_transpose3d(enlarging, of_enlarged.flip(2, 3, 4).transpose(0, 1)))
        self.skipped = _convolution(of_skipped, bias)
        self.second = _convolution(*_folded(weights, f"{name}.conv_block", 2))

    def forward(self, maps: torch.Tensor, skipped: torch.Tensor) -> torch.Tensor:
        joined = self.skipped(skipped)
        step, reach = self.stride[0], self.padding[0]
        for start in range(0, maps.shape[2], SLICES_AT_ONCE):
            part = joined[:, :, start * step : (start + SLICES_AT_ONCE) * step]
            before = min(start, reach)
            source = maps[:, :, start - before : start + SLICES_AT_ONCE + reach]
            enlarged = conv_transpose3d(source, self.enlarging, None, self.stride, self.padding)[:, :, before * step :]
            part += enlarged[tuple(map(slice, part.shape))]
        result: torch.Tensor = self.second(joined.relu_()).relu_()
        return result


def _folded(weights: Weights, block: str, number: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The weight and bias of a block's convolution together with its batch normalisation."""
    parts = ("weight", "bias", "running_mean", "running_var")
    gain, offset, mean, variance = (weights[f"{block}.norm{number}.{part}"].float() for part in parts)
    scale = gain / (variance + NORM_EPSILON).sqrt()
    return weights[f"{block}.conv{number}.conv.weight"] * scale.reshape(-1, 1, 1, 1, 1), offset - mean * scale


def _convolution(weight: torch.Tensor, bias: torch.Tensor, stride: Any = 1) -> nn.Conv3d:
    outputs, inputs, z, y, x = weight.shape
    padding = ((np.array([z, y, x]) - stride + 1) // 2).tolist()
    layer = nn.Conv3d(inputs, outputs, (z, y, x), stride, padding, device="meta")
    layer.weight, layer.bias = nn.Parameter(weight.float()), nn.Parameter(bias.float())
    return layer
