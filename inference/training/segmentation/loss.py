"""Dice plus cross-entropy, for masks that each label only some of the structures."""

import numpy as np
import torch
from torch.nn import functional

INVENTED_VOXELS = 100
INVENTED_WEIGHT = 0.15
"""Dice is blind to a structure that is claimed in a patch without any, so that has a cost of its own."""


def between_outputs(
    logits: torch.Tensor, labels: torch.Tensor, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Pairs logits with one in four of the labels, which are twice as fine in plane.

    This equals upsampling the logits and keeping every second row and column, at a quarter of the cost.
    """
    for axis in (-1, -2):
        size, odd = logits.shape[axis] - 1, int(rng.integers(2))
        logits = torch.lerp(logits.narrow(axis, 0, size), logits.narrow(axis, 1, size), 0.25 + 0.5 * odd)
        labels = labels.index_select(axis, torch.arange(size, device=labels.device) * 2 + 1 + odd)
    return logits, labels


def partial_label_loss(logits: torch.Tensor, labels: torch.Tensor, counts_as: torch.Tensor) -> torch.Tensor:
    """`counts_as[patch, class]` is the label under which that patch's mask files the class.

    Probabilities are pooled accordingly, so finding a spleen costs nothing where nobody drew spleens.
    """
    classes = logits.shape[1]
    pooling = functional.one_hot(counts_as, classes).float()
    probability = pooling.transpose(1, 2) @ logits.flatten(2).softmax(1)
    target = counts_as.gather(1, labels.flatten(1))
    right = probability.gather(1, target[:, None])[:, 0]
    cross_entropy = -right.clamp(min=1e-7).log().mean()

    zeros = torch.zeros(counts_as.shape, device=logits.device)
    overlap, size = zeros.scatter_add(1, target, right), zeros.scatter_add(1, target, torch.ones_like(right))
    claimed = probability.sum(2)
    # Per patch, so that a small lesion weighs as much as a large one; per batch, so that a false one counts.
    present = size[:, 1:] > 0
    patch_dice = ((2 * overlap + 1) / (claimed + size + 1))[:, 1:]
    batch_dice = ((2 * overlap.sum(0) + 1) / (claimed.sum(0) + size.sum(0) + 1))[1:]
    missed = ((1 - patch_dice) * present).sum() / present.sum().clamp(min=1)
    missed += ((1 - batch_dice) * present.any(0)).sum() / present.any(0).sum().clamp(min=1)
    invented = (claimed / (claimed + INVENTED_VOXELS))[:, 1:] * ~present
    return cross_entropy + missed / 2 + INVENTED_WEIGHT * invented.amax(1).mean()
