"""Whether the outlined liver can be a liver, in a patient who lies as the headers say.

The organ network expects the liver on the right, and in a turned or mirrored patient it paints one there anyway,
with a spleen and vessels to match. So the positions of its labels prove little. What does tell is that it recognises
the anatomy far better once the images are turned back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from inference.domain.found_organs import FoundOrgans
from inference.domain.structures import Structure
from inference.domain.study import Volume

CONTEXT_MM = 60.0  # above and below the liver; the rest of a long scan only costs time
SURE_LIVER = 0.95  # the mean probability inside the outline
LEAST_AORTA_ML = 15.0  # about 5 cm of it
LEAST_LIVER_SHARE = 0.85  # of the liver found as stated, which a better pose must find too
SMALLEST_LIVER_ML, LARGEST_LIVER_ML = 250.0, 12_000.0  # less than any remnant in an adult; more than a polycystic one
LEAST_SPLEEN_ML = 50.0
WRONG_SIDE_MM = 50.0  # a patient rolled by 45° still has the spleen well to the left of the liver
LANDMARKS = (
    Structure.LIVER,
    Structure.SPLEEN,
    Structure.AORTA,
    Structure.VENA_CAVA,
    Structure.PORTAL_VEIN,
    Structure.KIDNEY,
)


@dataclass(frozen=True)
class Pose:
    """A way in which the anatomy may differ from the headers, and how to turn the images back."""

    meaning: str
    flipped_axes: tuple[int, ...]
    swaps_rows_and_columns: bool = False

    @property
    def margin(self) -> float:
        """How many times better it must be recognised. Rolled by 45°, a patient is as near one side as the back."""
        return 2.5 if self.swaps_rows_and_columns else 1.5


MIRRORED = Pose("left and right are exchanged, as in situs inversus or in mirrored images", (2,))
ON_ONE_SIDE = "the patient seems to lie on one side"
HEAD_FOR_FEET = "head and feet seem to be exchanged"
OTHER_POSES = (
    Pose("the patient seems to be turned over, as when prone is entered as supine", (1, 2)),
    Pose(ON_ONE_SIDE, (1,), swaps_rows_and_columns=True),
    Pose(ON_ONE_SIDE, (2,), swaps_rows_and_columns=True),
    Pose("front and back seem to be exchanged", (1,)),
    Pose(HEAD_FOR_FEET, (0, 2)),
    Pose(HEAD_FOR_FEET, (0, 1)),
    Pose(HEAD_FOR_FEET, (0,)),
)


def why_implausible(volume: Volume, organs: FoundOrgans, find: Callable[[Volume], FoundOrgans]) -> str | None:
    """A sentence on why the liver in `organs` must not be reported, or None. `find` runs the organ network."""
    # A mirrored patient is the one whom the network may recognise well, so that pose is always tried.
    is_convincing = _certainty(organs) >= SURE_LIVER and organs.volume_ml(Structure.AORTA) >= LEAST_AORTA_ML
    poses = (MIRRORED,) if is_convincing else (MIRRORED, *OTHER_POSES)
    rivals = {pose: find(_turned(volume, organs, pose)) for pose in poses}
    better = [pose for pose, rival in rivals.items() if _is_better(rival, organs, pose.margin)]
    if better:
        pose = max(better, key=lambda pose: _recognition(rivals[pose]))
        return f"The anatomy does not lie as the headers say: {pose.meaning}."
    if _spleen_is_on_the_right(organs):
        return (
            "The anatomy does not lie as the headers say: the spleen is to the right of the liver, as in situs "
            "inversus or when prone is entered as supine."
        )
    liver_ml = organs.volume_ml(Structure.LIVER)
    if liver_ml > LARGEST_LIVER_ML or (liver_ml < SMALLEST_LIVER_ML and not _is_cut_off(organs)):
        return f"What was outlined as the liver measures {liver_ml:.0f} mL, which is not plausible for an adult."
    return None


def _turned(volume: Volume, organs: FoundOrgans, pose: Pose) -> Volume:
    slices = organs.grid.box_around(organs.labels == Structure.LIVER, CONTEXT_MM)[0]
    values, (slice_mm, row_mm, column_mm) = organs.values[slices], organs.grid.spacing_mm
    if pose.swaps_rows_and_columns:
        values, row_mm, column_mm = values.swapaxes(1, 2), column_mm, row_mm
    turned = np.ascontiguousarray(np.flip(values, pose.flipped_axes))
    grid = replace(organs.grid, shape=turned.shape, spacing_mm=(slice_mm, row_mm, column_mm))
    return Volume(volume.modality, grid, lambda: turned)


def _is_better(rival: FoundOrgans, stated: FoundOrgans, margin: float) -> bool:
    finds_the_liver = rival.volume_ml(Structure.LIVER) >= LEAST_LIVER_SHARE * stated.volume_ml(Structure.LIVER)
    return finds_the_liver and _recognition(rival) >= margin * _recognition(stated)


def _recognition(organs: FoundOrgans) -> float:
    """How much anatomy the network found, over its doubt about the liver. Roots let the small vessels count."""
    found = sum(float(np.sqrt(organs.volume_ml(structure))) for structure in LANDMARKS)
    return found / max(1 - _certainty(organs), 0.01)


def _certainty(organs: FoundOrgans) -> float:
    inside = organs.liver_odds[organs.liver_odds > 0]
    return float(expit(inside).mean()) if inside.size else 0.0


def _spleen_is_on_the_right(organs: FoundOrgans) -> bool:
    if organs.volume_ml(Structure.SPLEEN) < LEAST_SPLEEN_ML:
        return False
    liver_mm, spleen_mm = (
        organs.grid.to_patient(np.argwhere(organs.labels == organ).mean(0))[0]
        for organ in (Structure.LIVER, Structure.SPLEEN)
    )
    return bool(spleen_mm < liver_mm - WRONG_SIDE_MM)


def _is_cut_off(organs: FoundOrgans) -> bool:
    """Within two voxels of an edge, since the network may end an organ a little short of it."""
    box = organs.grid.box_around(organs.labels == Structure.LIVER)
    return any(side.start <= 2 or side.stop >= size - 2 for side, size in zip(box, organs.grid.shape, strict=True))
