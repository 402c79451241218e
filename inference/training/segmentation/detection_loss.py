"""A detector's loss, for masks that leave some voxels open between several classes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from inference.models.channels import Output, VeinOutput
from inference.training.sampling.lesions import FILLED, OPEN
from inference.training.sampling.patches import Patch, grow
from inference.training.segmentation.loss import between_outputs

DICE_WEIGHTS = {
    (Output.LESION, Output.CONTACT): 0.8,
    (Output.LIVER, Output.LESION, Output.VEIN, Output.CONTACT): 0.8,
    (Output.VEIN,): 0.5,
    (Output.VEIN, Output.OUTER_VEIN): 0.3,
    (Output.CONTACT,): 0.15,
}
CONTACT_WEIGHT, NO_CONTACT_WEIGHT = 0.08, 0.1
MISSED_WEIGHT = 0.1
FALSE_WEIGHT = 0.07
FALSE_VOXELS = 24
"""About a lesion of 9 mm."""
NEAR_VOXELS = (3, 3, 3)
"""What is marked this near to a lesion is a wide outline, and no false lesion."""
KIND_WEIGHT, THROMBUS_WEIGHT = 0.15, 0.35
TINY = 1e-6


def detection_loss(logits: torch.Tensor, patches: Sequence[Patch], rng: np.random.Generator) -> torch.Tensor:
    """A patch's labels hold a bit for each class that a voxel may be, its lesion's number, and its vein.

    Cross-entropy and Dice draw the outlines. Two further terms count lesions instead of voxels, so that a small one
    matters, and the network's confidence tells true ones from false.
    """
    logits, labels = between_outputs(logits, torch.stack([patch.labels for patch in patches]).to(logits.device), rng)
    bits, numbers, kinds, filled = labels.unbind(1)
    probability = logits[:, : len(Output)].softmax(1)
    classes = probability.shape[1]
    bits = bits & (1 << classes) - 1
    allowed = (bits[:, None] >> torch.arange(classes, device=bits.device)[:, None, None, None]) & 1
    loss = -(probability * allowed).sum(1).clamp(min=TINY).log().mean()
    if classes == len(Output):
        loss = loss + _vein_loss(logits, kinds, filled)
    for group, weight in DICE_WEIGHTS.items():
        if max(group) >= classes:
            continue
        members = sum(1 << output for output in group)
        inside, outside = bits & ~members == 0, bits & members == 0
        loss = loss + weight * _dice_loss(probability[:, group].sum(1) * (inside | outside), inside)

    lesion = probability[:, Output.LESION] + probability[:, Output.CONTACT]
    zeros = torch.zeros((len(numbers), 256), device=bits.device)
    numbers = numbers.flatten(1)
    claimed = zeros.scatter_add(1, numbers, lesion.flatten(1))[:, 1:]
    sizes = zeros.scatter_add(1, numbers, torch.ones_like(numbers, dtype=zeros.dtype))[:, 1:]
    counted = (sizes / FALSE_VOXELS).clamp(max=1)
    missed = -((claimed / sizes.clamp(min=1) + 0.01).log() * counted).sum() / counted.sum().clamp(min=2)
    near = grow(bits & (1 << Output.LESION | 1 << Output.CONTACT) > 0, NEAR_VOXELS)
    false = -(1.01 - (lesion * ~near).flatten(1).topk(FALSE_VOXELS).values).log().mean()
    # Contacts are so rare that the terms above would never raise them from nothing.
    contact_odds = logits[:, Output.CONTACT] - logits[:, Output.LESION]
    for output, sign, weight in ((Output.CONTACT, -1, CONTACT_WEIGHT), (Output.LESION, 1, NO_CONTACT_WEIGHT)):
        voxels = bits == 1 << output
        wrong = functional.softplus(sign * contact_odds) * voxels
        loss = loss + weight * wrong.sum() / voxels.sum().clamp(min=FALSE_VOXELS)
    return loss + MISSED_WEIGHT * missed + FALSE_WEIGHT * false


def _vein_loss(logits: torch.Tensor, kinds: torch.Tensor, filled: torch.Tensor) -> torch.Tensor:
    """Names the veins where they are marked, and finds a thrombus with the same terms as a lesion."""
    named = kinds > 0
    names = logits[:, VeinOutput.PORTAL : VeinOutput.THROMBUS].movedim(1, -1)[named]
    weights = 1 / torch.bincount(kinds[named] - 1, minlength=names.shape[1]).clamp(min=10 * FALSE_VOXELS)
    misnamed = functional.cross_entropy(names, kinds[named] - 1, weights, reduction="sum") / len(weights)

    odds, thrombus = logits[:, VeinOutput.THROMBUS], filled == FILLED
    far = ~grow(filled > 0, NEAR_VOXELS)
    missed = (functional.softplus(-odds) * thrombus).sum() / thrombus.sum().clamp(min=FALSE_VOXELS)
    false = (functional.softplus(odds) * far).flatten(1).topk(FALSE_VOXELS).values.mean()
    outline = _dice_loss(odds.sigmoid() * (filled != OPEN), thrombus)
    return KIND_WEIGHT * misnamed + THROMBUS_WEIGHT * (outline + 0.25 * (missed + false))


def _dice_loss(claimed: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Per patch, so that a small lesion weighs as much as a large one; per batch, so that a false one counts."""
    overlap, total, present = (
        (claimed * truth).sum((1, 2, 3)),
        (claimed + truth).sum((1, 2, 3)),
        truth.flatten(1).any(1),
    )
    each = ((1 - (2 * overlap + 1) / (total + 1)) * present).sum() / present.sum().clamp(min=1)
    return (each + (1 - (2 * overlap.sum() + 1) / (total.sum() + 1)) * present.any()) / 2
