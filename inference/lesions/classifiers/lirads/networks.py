"""The networks of the LI-RADS paper. Bundles name `GradingNetworks`, so it must keep its place.

Each takes cubes of all four phases, and picks those that it reads.
"""

from collections.abc import Sequence

import torch
from monai.networks.blocks import Convolution, ResidualUnit
from torch import nn
from torch.nn.functional import interpolate, max_pool3d

from inference.domain.protocol import Phase
from inference.lesions.classifiers.lirads.cubes import PHASES

CATEGORIES = ("LR-3", "LR-4", "LR-5")
MAJOR_FEATURES = ("aphe", "washout", "capsule")
LEVELS = 3
"""Each halves the cube, whose side must therefore be a multiple of 8."""


class Bottleneck(nn.Module):
    """A residual layer whose 3 × 3 × 3 convolution works on half as many maps."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        narrow = max(outputs // 2, 4)
        self.path = nn.Sequential(
            _convolution(inputs, narrow, 1), _convolution(narrow, narrow, 3), _convolution(narrow, outputs, 1, None)
        )
        self.shortcut = nn.Identity() if inputs == outputs else _convolution(inputs, outputs, 1, None)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        # On a CPU, torch's bfloat16 gradients are wrong for maps that are two slices deep.
        half = torch.is_autocast_enabled("cpu") and maps.shape[2] > 2
        with torch.autocast("cpu", enabled=half):
            maps = maps if half else maps.float()
            return torch.relu(self.path(maps) + self.shortcut(maps))


class BottleneckUNet(nn.Module):
    """Takes `channels` phases, and gives the lesion's logits in each of them."""

    def __init__(self, width: int, channels: int = 1) -> None:
        super().__init__()
        widths = [width << level for level in range(LEVELS)]
        self.first = _convolution(channels, width, 3)
        self.down = nn.ModuleList(Bottleneck(maps, 2 * maps) for maps in widths)
        self.up = nn.ModuleList(Bottleneck(3 * maps, maps) for maps in reversed(widths))
        self.last = nn.Conv3d(width, channels, 1)

    def forward(self, cubes: torch.Tensor) -> torch.Tensor:
        maps, skipped = self.first(_channels_last(cubes)), []
        for layer in self.down:
            skipped.append(maps)
            maps = layer(max_pool3d(maps, 2))
        for layer in self.up:
            maps = layer(torch.cat([skipped.pop(), interpolate(maps, scale_factor=2.0).to(maps.dtype)], 1))
        return self.last(maps).float()


class BranchedResNet(nn.Module):
    """A shallow branch for each phase, pooled so that a small misalignment matters little, then one trunk."""

    def __init__(self, width: int, phases: Sequence[Phase], outputs: int = 1) -> None:
        super().__init__()
        self.phases = [PHASES.index(phase) for phase in phases]
        self.branches = nn.ModuleList(_branch(width) for _ in phases)
        self.trunk = _trunk(2 * width * len(phases), width, outputs)

    def forward(self, cubes: torch.Tensor) -> torch.Tensor:
        maps = [branch(_channels_last(cubes[:, [at]])) for at, branch in zip(self.phases, self.branches, strict=True)]
        return self.trunk(torch.cat(maps, 1)).float()


class CapsuleNetwork(nn.Module):
    """Multiple-instance learning: one network reads the portal and the transitional phase, and either may show it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.phases = [PHASES.index(Phase.PORTAL), PHASES.index(Phase.TRANSITIONAL)]
        self.shared = nn.Sequential(_branch(width), _trunk(2 * width, width, 1))

    def forward(self, cubes: torch.Tensor) -> torch.Tensor:
        instances = _channels_last(cubes[:, self.phases].flatten(0, 1)[:, None])
        return either(*self.shared(instances).float().view(-1, 2).T)[:, None]


class GradingNetworks(nn.ModuleDict):
    """The step-by-step system, with the networks that the evaluation compares it with."""

    def __init__(self, width: int, other_segmenters: bool) -> None:
        super().__init__(
            {
                "segmenter": BottleneckUNet(width),
                "aphe": BranchedResNet(width, (Phase.PRECONTRAST, Phase.ARTERIAL)),
                "washout": BranchedResNet(width, (Phase.ARTERIAL, Phase.PORTAL)),
                "capsule": CapsuleNetwork(width),
                "end_to_end": BranchedResNet(width, PHASES, len(CATEGORIES)),
            }
        )
        if other_segmenters:
            self.update({f"{phase}_segmenter": BottleneckUNet(width) for phase in PHASES})
            self["joint_segmenter"] = BottleneckUNet(width, len(PHASES))

    def forward(self, cubes: torch.Tensor) -> torch.Tensor:
        """The logit of each major feature."""
        return torch.cat([self[name](cubes) for name in MAJOR_FEATURES], 1)


def either(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """The logit of 1 − (1 − p)(1 − q), from the logits of p and q."""
    return torch.stack([first, second, first + second]).logsumexp(0)


def _convolution(inputs: int, outputs: int, kernel: int, activation: str | None = "relu") -> nn.Module:
    return Convolution(3, inputs, outputs, kernel_size=kernel, act=activation, norm="batch", bias=False)


def _residual(inputs: int, outputs: int) -> nn.Module:
    return ResidualUnit(3, inputs, outputs, act="relu", norm="batch", bias=False)


def _branch(width: int) -> nn.Module:
    return nn.Sequential(_convolution(1, width, 3), nn.MaxPool3d(2), _residual(width, 2 * width), nn.MaxPool3d(2))


def _trunk(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        _residual(inputs, 4 * width), nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(4 * width, outputs)
    )


def _channels_last(cubes: torch.Tensor) -> torch.Tensor:
    return cubes.contiguous(memory_format=torch.channels_last_3d)
