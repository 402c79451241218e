"""The Muon optimiser (Jordan et al. 2024) for convolution kernels.

PyTorch's own always computes in bfloat16, which nearly doubles the time of a training step on a CPU that emulates it.
"""

import math
from collections.abc import Iterable

import torch

MOMENTUM = 0.95
QUINTIC = (3.4445, -4.7750, 2.0315)
"""Five rounds of this polynomial take the singular values of a matrix of unit norm to about 1."""
ROUNDS = 5
ADAMW_RMS = 0.2
"""Updates are as large as AdamW's (Liu et al. 2025), so that one learning rate serves both."""


class Muon(torch.optim.Optimizer):
    """SGD with momentum whose update of each kernel is first made an orthogonal matrix."""

    def __init__(self, kernels: Iterable[torch.Tensor], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is None:
                    continue
                state = self.state[kernel]
                state["momentum"] = state.get("momentum", torch.zeros_like(kernel)).lerp_(kernel.grad, 1 - MOMENTUM)
                direction = _orthogonal(kernel.grad.lerp(state["momentum"], MOMENTUM).flatten(1).to(self._dtype))
                size = group["lr"] * ADAMW_RMS * math.sqrt(max(direction.shape))
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction.reshape(kernel.shape), alpha=size)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
