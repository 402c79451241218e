"""Runs a lesion model of release 0.1.0, which has one channel and so reads one phase at a time."""

import numpy as np
from scipy import ndimage

from inference.detection.network import Odds, PhaseStack, read_phases
from inference.detection.separation import MARGIN_MM, SMALLEST_ML, Candidate, confidence
from inference.detection.showing import visibility
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid
from inference.imaging.masks import NEIGHBOURS
from inference.models.segmenter import Segmenter

UNREAD = (Phase.PRECONTRAST, Phase.IN_PHASE)
"""Unless they are the reference."""
LEAST_CONFIDENCE = 0.95
NO_LESION_ODDS = -12.0


def read_in_turn(segmenter: Segmenter, stack: PhaseStack, liver: np.ndarray, grid: Grid) -> Odds:
    """What the network is sure of in any phase, and what stands out from the liver there.

    Each phase adds its own false marks, which would swallow the true ones if they were merged first.
    """
    reference, *others = stack.volumes
    read = {
        phase: read_phases(segmenter, stack.only([phase]))
        for phase in (reference, *others)
        if phase is reference or phase not in UNREAD
    }
    lesion = np.full(grid.shape, NO_LESION_ODDS, np.float32)
    for phase, odds in read.items():
        marked = (odds.lesion > 0) & ndimage.binary_dilation(liver) & ~np.isnan(stack.volumes[phase])
        parts, _ = ndimage.label(marked, NEIGHBOURS)
        for number, tight in enumerate(ndimage.find_objects(parts), start=1):
            box = grid.widen(tight, MARGIN_MM)
            mask = parts[box] == number
            if mask.sum() * grid.voxel_ml < SMALLEST_ML or confidence(odds.lesion[box][mask]) < LEAST_CONFIDENCE:
                continue
            found = Candidate(box, np.where(mask, 1, -1), 1.0)
            if visibility(found, stack, phase, liver & ~marked, in_hu=segmenter.inputs.unit == "hounsfield") >= 1:
                np.maximum(lesion[box], odds.lesion[box], out=lesion[box], where=ndimage.binary_dilation(mask))
    return Odds(read[reference].liver, lesion)
