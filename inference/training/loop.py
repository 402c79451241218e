"""The resumable training loop that every network uses. It imports only torch, so it runs wherever torch does."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn


def optimise(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    losses: Callable[[int], Iterable[torch.Tensor]],
    *,
    steps: int,
    learning_rate: Callable[[int], float],
    checkpoint: Path,
    checkpoint_every: int = 1,
    max_gradient_norm: float | None = None,
    tuning_loss: Callable[[], float] | None = None,
    on_resume: Callable[[int], None] = lambda step: None,
    on_step: Callable[[int, float], None],
) -> None:
    """Trains `network` in place, on the device where it lies, and resumes from `checkpoint` if that exists.

    Steps count from 1. `losses(step)` sets the network's mode and yields one loss for each update of the weights, so a
    step may be one batch or a whole epoch. If it seeds all that is random from the step's number, a resumed run
    equals an unbroken one.

    With `tuning_loss`, the network ends with the weights of the step that scored lowest. `on_step` is given the
    step's tuning loss, or else its last training loss.
    """
    state: dict[str, Any] = {"step": 0}
    if tuning_loss:
        state |= {"least_loss": math.inf, "best": copy.deepcopy(network.state_dict())}
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=next(network.parameters()).device, weights_only=True)
        network.load_state_dict(state["network"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        on_resume(state["step"])

    for step in range(state["step"] + 1, steps + 1):
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = learning_rate(step)
        shown = math.nan
        for loss in losses(step):
            _update(network, optimisers, loss, max_gradient_norm)
            shown = loss.item()
        if tuning_loss:
            network.eval()
            with torch.no_grad():
                shown = tuning_loss()
            if shown < state["least_loss"]:
                state |= {"least_loss": shown, "best": copy.deepcopy(network.state_dict())}
        if step % checkpoint_every == 0 or step == steps:
            states = [optimiser.state_dict() for optimiser in optimisers]
            partial = checkpoint.with_suffix(".partial")  # an interruption must not leave half a checkpoint
            torch.save(state | {"step": step, "network": network.state_dict(), "optimisers": states}, partial)
            partial.replace(checkpoint)
        on_step(step, shown)
    if tuning_loss:
        network.load_state_dict(state["best"])
    network.eval()


def _update(
    network: nn.Module, optimisers: Sequence[torch.optim.Optimizer], loss: torch.Tensor, max_norm: float | None
) -> None:
    network.zero_grad()
    loss.backward()
    if max_norm and not nn.utils.clip_grad_norm_(network.parameters(), max_norm).isfinite():
        network.zero_grad()  # one overflow in half precision would otherwise ruin every weight
    for optimiser in optimisers:
        optimiser.step()
