"""Which phases show a lesion, and its outline in those that show its margin truly."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from inference.detection.network import PhaseStack, read_phases
from inference.detection.separation import Candidate, candidates
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid, nested
from inference.models.segmenter import Segmenter

OVERSTATING = (Phase.ARTERIAL, Phase.DWI)
"""LI-RADS measures in these only where no other phase shows the margin: perfusion and distortion add to the size."""
CONTEXT_MM = 25.0
LEAST_SAME_DICE = 0.87
"""An outline that agrees less has lost a part of the lesion, and so does not show its whole margin."""
HALO_MM, SURE = 2.5, 0.95
"""An outline that the network is this sure of may also be smaller by a rim of this width."""
LEAST_CONTRAST_HU = 5.0
LEAST_CONTRAST_SHARE = 0.05


def visibility(found: Candidate, stack: PhaseStack, phase: Phase, liver: np.ndarray, *, in_hu: bool) -> float:
    """How far a lesion's outer third of values lies from the liver around it in one phase. From 1 it is visible."""
    values = stack.volumes[phase][found.box]
    around = liver[found.box] & ~np.isnan(values)
    level = float(np.median(values[around])) if around.any() else stack.livers[phase]
    apart = np.abs(ndimage.uniform_filter(np.nan_to_num(values - level), (1, 3, 3)))
    contrast = np.quantile(apart[found.mask], 0.65) - (np.quantile(apart[around], 0.65) if around.any() else 0)
    return float(contrast / (LEAST_CONTRAST_HU if in_hu else LEAST_CONTRAST_SHARE * max(level, 1e-6)))


def phases_showing(found: Candidate, stack: PhaseStack, liver: np.ndarray, *, in_hu: bool) -> tuple[Phase, ...]:
    """Those in which it differs visibly from the liver around it; failing that, the one in which it differs most."""
    strengths = {phase: visibility(found, stack, phase, liver, in_hu=in_hu) for phase in stack.volumes}
    least = min(1, max(strengths.values()))
    return tuple(phase for phase, strength in strengths.items() if strength >= least)


def with_true_margins(lesions: list[Candidate], segmenter: Segmenter, stack: PhaseStack, grid: Grid) -> list[Candidate]:
    """Each lesion as the network outlines it without the arterial phase and diffusion, if it still sees all of it."""
    others = [phase for phase in stack.volumes if phase not in OVERSTATING]
    if (
        not (lesions and segmenter.inputs.phases)
        or len(others) == len(stack.volumes)
        or next(iter(stack.volumes)) in OVERSTATING
    ):
        return lesions
    numbers = np.zeros(grid.shape, np.int32)
    for number, lesion in enumerate(lesions, start=1):
        numbers[lesion.box][lesion.mask] = number
    z, y, x = grid.box_around(numbers > 0, CONTEXT_MM)
    box = z, slice(y.start // 2 * 2, y.stop + y.stop % 2), slice(x.start // 2 * 2, x.stop + x.stop % 2)
    outlined = list(lesions)
    for other in candidates(read_phases(segmenter, stack.only(others, box)), grid.crop(box)):
        shared = np.bincount(numbers[box][other.box][other.mask], minlength=2)[1:]
        first = lesions[index := int(shared.argmax())]
        if _is_same(first, other, int(shared[index]), grid):
            outlined[index] = replace(first, box=nested(box, other.box), odds=other.odds)
    return outlined


def _is_same(first: Candidate, other: Candidate, shared: int, grid: Grid) -> bool:
    """A small lesion loses much of its volume with a thin halo, so it is also judged by what a halo would leave."""
    if 2 * shared >= LEAST_SAME_DICE * (first.mask.sum() + other.mask.sum()):
        return True
    without_halo = ndimage.distance_transform_edt(first.mask, grid.spacing_mm) > HALO_MM
    is_inside = shared >= LEAST_SAME_DICE * other.mask.sum() and shared >= max(without_halo.sum(), first.mask.sum() / 2)
    return bool(is_inside and other.confidence >= SURE)
