"""What a detector is shown: the reference volume, and each registered phase beside its own liver."""

from collections.abc import Mapping
from enum import IntEnum

import torch

from inference.domain.protocol import Phase
from inference.models.preprocessing import Preprocessing

UNIT_HU = 25.0
DENSE_HU = (250.0, 400.0)
"""Lipiodol is denser than any vein, which the window alone would not show."""
UNIT_LOG_RATIO = 0.4
MOST_LOG_RATIO = 1.6
STANDS_FOR = {Phase.TRANSITIONAL: Phase.DELAYED, Phase.IN_PHASE: Phase.PRECONTRAST}
"""These go into the channels of the phase that they look like, unless the study has that too."""


class Output(IntEnum):
    """A detector's classes. One from version 0.1.0 has only the first three, and one for MR the first five."""

    BACKGROUND = 0
    LIVER = 1
    LESION = 2
    VEIN = 3
    """Within the liver."""
    CONTACT = 4
    """Lesion, where it touches another."""
    OUTER_VEIN = 5
    """The portal vein and the vena cava outside the liver."""


class VeinOutput(IntEnum):
    """A CT detector's further outputs: which vein a voxel would belong to, and the log-odds of a thrombus."""

    PORTAL = 6
    HEPATIC = 7
    CAVA = 8
    THROMBUS = 9


def channel_count(inputs: Preprocessing) -> int:
    return 1 + 2 * len(inputs.phases)


def channels(
    inputs: Preprocessing, volumes: Mapping[Phase, torch.Tensor], livers: Mapping[Phase, float], reference: Phase
) -> torch.Tensor:
    """The reference in its window; then for each of the model's phases its contrast, and where it was scanned.

    `volumes` are NaN where they do not reach, and `livers` holds the level of the liver in each.
    """
    relative = inputs.unit == "liver"
    first = volumes[reference] / max(livers[reference], 1e-6) if relative else volumes[reference]
    stack = torch.zeros((*first.shape, channel_count(inputs))).movedim(-1, 0)
    stack[0] = inputs.scale(first.nan_to_num(-torch.inf))
    for phase, values in volumes.items():
        slot = phase if STANDS_FOR.get(phase) in volumes else STANDS_FOR.get(phase, phase)
        if slot not in inputs.phases:
            continue
        if relative:
            ratio = (values / max(livers[phase], 1e-6)).clamp(min=1e-3)
            contrast = ratio.log().clamp(-MOST_LOG_RATIO, MOST_LOG_RATIO) / UNIT_LOG_RATIO
        else:
            contrast = (values.clamp(*inputs.window) - min(livers[phase], inputs.window[1])) / UNIT_HU
            contrast += (values.clamp(*DENSE_HU) - DENSE_HU[0]) / (2 * UNIT_HU)
        index = 1 + 2 * inputs.phases.index(slot)
        stack[index], stack[index + 1] = contrast.nan_to_num(0), ~values.isnan()
    return stack
