"""The seeded, resumable training loop that every segmentation network shares."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from inference.models.device import best_device, fast_dtype
from inference.training.segmentation.loss import between_outputs, partial_label_loss
from inference.training.segmentation.muon import Muon

CHECKPOINT_EVERY_STEPS = 200
WARM_UP_STEPS = 50
SETTLING_SHARE = 0.12
"""The last steps use large patches and fixed normalisation statistics, as inference does."""


@dataclass(frozen=True)
class Patch:
    image: torch.Tensor
    labels: torch.Tensor
    counts_as: list[int]


Batches = Callable[[np.random.Generator, bool], list[Patch]]


def fit(
    network: nn.Module,
    batches: Batches,
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path,
    trained_before: bool = False,
    on_step: Callable[[int, float], None],
) -> None:
    """Trains in place, going on from `checkpoint` if it exists. A resumed run equals an unbroken one."""
    device = best_device()
    half = fast_dtype(device) is not torch.float32  # as bfloat16 on any device, which needs no loss scaling
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    kernels = [weight for weight in network.parameters() if weight.ndim == 5 and min(weight.shape[:2]) >= 16]
    others = [weight for weight in network.parameters() if not any(weight is kernel for kernel in kernels)]
    optimisers = [
        Muon(kernels, learning_rate, weight_decay=0.03, dtype=torch.bfloat16 if half else torch.float32),
        torch.optim.AdamW(others, learning_rate, weight_decay=0.0),
    ]
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done = saved["step"]

    for step in range(done + 1, steps + 1):
        rng = np.random.default_rng([seed, step])
        settling = step > steps * (1 - SETTLING_SHARE)
        network.train(not (settling or trained_before))  # two patches give poor statistics, so keep those it has
        patches = batches(rng, settling)
        images = torch.stack([patch.image for patch in patches]).to(device, memory_format=torch.channels_last_3d)
        labels = torch.stack([patch.labels for patch in patches]).to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            logits = network(images)
        counts_as = torch.tensor([patch.counts_as for patch in patches], device=device)
        loss = partial_label_loss(*between_outputs(logits.float().contiguous(), labels, rng), counts_as)
        network.zero_grad()
        loss.backward()
        if not nn.utils.clip_grad_norm_(network.parameters(), 2.0).isfinite():
            network.zero_grad()  # one overflow in half precision would otherwise ruin every weight
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * _schedule(step, steps)
            optimiser.step()
        if step % CHECKPOINT_EVERY_STEPS == 0 or step == steps:
            partial = checkpoint.with_suffix(".partial")
            states = [optimiser.state_dict() for optimiser in optimisers]
            torch.save({"network": network.state_dict(), "optimisers": states, "step": step}, partial)
            partial.replace(checkpoint)
        on_step(step, loss.item())
    network.cpu().eval()


def _schedule(step: int, steps: int) -> float:
    """Up, level, then straight down to almost nothing."""
    return min(step / WARM_UP_STEPS, 1.0, (steps - step + 1) / (0.7 * steps))
