"""The multiphase convolutional dense network (MP-CDN). Bundles name this class, so it must keep its place."""

from collections import OrderedDict

import torch
from torch import nn
from torch.nn.functional import avg_pool2d, max_pool2d

from inference.lesions.classifiers.ct.crops import PHASES, SIDE_PIXELS, SLICES, UNITS_PER_HU

LAST_SIDE = 4
STATE_SIZE = 64
DROPOUT = 0.25
LEAST_TISSUE_HU = 20.0
CONTRAST_HU = 60.0
"""Differences from the surrounding tissue well beyond this are flattened, so that fat and bone do not dominate."""


def shrunk(images: torch.Tensor, pixels: int) -> torch.Tensor:
    """The images averaged down to a side of `pixels`."""
    if images.shape[-1] == pixels:
        return images
    return avg_pool2d(images.flatten(0, -3), images.shape[-1] // pixels).unflatten(0, images.shape[:-2])


def tissue_levels(images: torch.Tensor) -> torch.Tensor:
    """The median of the soft tissue in each phase's middle slice, which is mostly liver."""
    pixels = images[:, :, SLICES // 2, ::2, ::2].flatten(2)
    tissue = pixels.where(pixels > LEAST_TISSUE_HU * UNITS_PER_HU - 1, torch.nan)
    return tissue.nanmedian(2).values.nan_to_num(-1.0)


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    """With normalisation and ReLU, under the names that stored weights have."""
    after = nn.Sequential(OrderedDict(N=nn.BatchNorm2d(outputs), A=nn.ReLU()))
    return nn.Sequential(OrderedDict(conv=nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), adn=after))


class DenseBranch(nn.Module):
    """One phase, with its slices as channels. Every convolution sees the image and all the maps before it.

    Each stage halves the maps in two ways: pooling keeps the surroundings, and cropping keeps the centre's detail.
    """

    def __init__(self, width: int, stages: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_convolution(SLICES + 2 * width * stage, width) for stage in range(stages))
        self.channels = SLICES + 2 * width * stages

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        for stage in self.stages:
            new, quarter = stage(maps), maps.shape[-1] // 4
            centre = new[..., quarter:-quarter, quarter:-quarter]
            maps = torch.cat([max_pool2d(maps, 2).to(new.dtype), max_pool2d(new, 2), centre], 1)
        return maps


class MultiphaseDenseNetwork(nn.Module):
    """Each phase's flattened maps join a state that is handed on in order of time, with a flag for its presence."""

    def __init__(self, classes: int, width: int, pixels: int = SIDE_PIXELS, relative: bool = False) -> None:
        """With fewer `pixels` than the crops have, it averages them down first and has fewer stages.

        A `relative` network reads each phase against its own tissue level, which differs much between injections.
        """
        super().__init__()
        self.pixels, self.relative = pixels, relative
        branches = [DenseBranch(width, (pixels // LAST_SIDE).bit_length() - 1) for _ in PHASES]
        self.branches = nn.ModuleList(branches)
        self.map_shape = (branches[0].channels, LAST_SIDE, LAST_SIDE)
        flat = torch.Size(self.map_shape).numel()
        self.summaries = nn.ModuleList(
            nn.Sequential(nn.Flatten(), nn.Dropout(DROPOUT), nn.Linear(flat, STATE_SIZE), nn.LayerNorm(STATE_SIZE))
            for _ in PHASES
        )
        self.links = nn.ModuleList(nn.Sequential(nn.Linear(2 * STATE_SIZE + 1, STATE_SIZE), nn.ReLU()) for _ in PHASES)
        self.last = nn.Linear(STATE_SIZE, classes)

    def forward(self, images: torch.Tensor, present: torch.Tensor | None = None) -> torch.Tensor:
        """The logits. Unless `present` says otherwise, a phase is absent where its images are all zeros."""
        return self.with_means(images, images.flatten(2).any(2) if present is None else present)[0]

    def with_means(self, images: torch.Tensor, present: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits, and the mean of each phase's last maps, followed by its tissue level in a relative network.

        An absent phase's images are never looked at.
        """
        images = shrunk(images, self.pixels)
        if not self.relative:
            return self._read(images, present)
        levels = tissue_levels(images)
        logits, means = self._read(
            ((images - levels[..., None, None, None]) / (CONTRAST_HU * UNITS_PER_HU)).tanh(), present
        )
        return logits, torch.cat([means, levels[..., None]], 2)

    def _read(self, images: torch.Tensor, present: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        state = torch.zeros(len(images), STATE_SIZE, device=images.device)
        means = torch.zeros(len(images), len(PHASES), self.map_shape[0], device=images.device)
        for phase, (branch, summarise, link) in enumerate(zip(self.branches, self.summaries, self.links, strict=True)):
            here, summary = present[:, phase], torch.zeros_like(state)
            if here.any():
                maps = branch(images[here, phase].contiguous(memory_format=torch.channels_last))
                summary[here], means[here, phase] = summarise(maps).float(), maps.detach().float().mean((2, 3))
            state = state + link(torch.cat([state, summary, here[:, None].float()], 1))
        return self.last(state).float(), means
