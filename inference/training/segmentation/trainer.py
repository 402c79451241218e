"""Trains a segmentation network on patches: its optimisers, its schedule and its precision."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from inference.models.device import best_device, fast_dtype
from inference.training.loop import optimise
from inference.training.sampling.patches import Patch
from inference.training.segmentation.feed import Batches, Feed, usual_workers
from inference.training.segmentation.loss import between_outputs, partial_label_loss
from inference.training.segmentation.muon import Muon

CHECKPOINT_EVERY_STEPS = 200
MAX_GRADIENT_NORM = 2.0
WARM_UP_STEPS = 50

PatchLoss = Callable[[torch.Tensor, Sequence[Patch], np.random.Generator], torch.Tensor]
"""The loss of a batch, from its logits in float32 and its patches."""


def half_resolution_loss(logits: torch.Tensor, patches: Sequence[Patch], rng: np.random.Generator) -> torch.Tensor:
    """The partial-label loss of a network whose output is half as fine in plane as its input."""
    labels = torch.stack([patch.labels for patch in patches]).to(logits.device)
    counts_as = torch.tensor([patch.counts_as for patch in patches], device=logits.device)
    return partial_label_loss(*between_outputs(logits, labels, rng), counts_as)


def fit(
    network: nn.Module,
    batches: Batches,
    loss: PatchLoss,
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path,
    trained_before: bool = False,
    workers: int | None = None,
    on_step: Callable[[int, float], None],
) -> None:
    """Trains a 3D network in place on one batch of patches a step, and resumes from `checkpoint` if that exists.

    `workers` is the number of processes that draw patches, which changes only the speed.
    """
    device = best_device()
    half = fast_dtype(device) is not torch.float32  # as bfloat16 on any device, which needs no loss scaling
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    feed = Feed(batches, seed, steps, usual_workers(device) if workers is None else workers)

    def losses(step: int) -> Iterator[torch.Tensor]:
        drawn, rng = feed.next(step)
        network.train(not (feed.settles(step) or trained_before))  # two patches give poor statistics, so keep those
        patches = [replace(patch, image=patch.image.to(device), labels=patch.labels.to(device)) for patch in drawn]
        images = torch.stack([patch.image for patch in patches]).contiguous(memory_format=torch.channels_last_3d)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            logits = network(images)
        yield loss(logits.float().contiguous(), patches, rng)

    optimise(
        network,
        optimisers_for(network, learning_rate, torch.bfloat16 if half else torch.float32),
        losses,
        steps=steps,
        learning_rate=lambda step: learning_rate * rate_share(step, steps),
        checkpoint=checkpoint,
        checkpoint_every=CHECKPOINT_EVERY_STEPS,
        max_gradient_norm=MAX_GRADIENT_NORM,
        on_step=on_step,
    )
    network.cpu()


def optimisers_for(network: nn.Module, learning_rate: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Muon, computing in `dtype`, for the wide convolution kernels, and AdamW for all other weights."""
    kernels = [weight for weight in network.parameters() if weight.ndim == 5 and min(weight.shape[:2]) >= 16]
    others = [weight for weight in network.parameters() if not any(weight is kernel for kernel in kernels)]
    return [
        Muon(kernels, learning_rate, weight_decay=0.03, dtype=dtype),
        torch.optim.AdamW(others, learning_rate, weight_decay=0.0),
    ]


def rate_share(step: int, steps: int) -> float:
    """The share of the peak learning rate: a warm-up, a plateau, and a linear decay over the last 70% of the steps."""
    return min(step / WARM_UP_STEPS, 1.0, (steps - step + 1) / (0.7 * steps))
