"""The detection stage: all registered phases in, separate lesions out."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.detection.merging import SMALLEST_ML
from inference.detection.search import Search, lesion_model, search
from inference.domain.aligned import AlignedStudy
from inference.domain.card import Card
from inference.domain.detection import Detection
from inference.domain.found_organs import FoundOrgans
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid
from inference.imaging.masks import NEIGHBOURS
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.models.library import Library


@dataclass(frozen=True, eq=False)
class Detected:
    """What the detector saw in a study."""

    lesions: tuple[Detection, ...]
    liver: np.ndarray
    """The fine outline that the same network draws, on the aligned study's grid."""
    model: Card


def detect(aligned: AlignedStudy, organs: FoundOrgans, library: Library, *, with_lesions: bool) -> Detected:
    """Finds the lesions and the liver's fine outline. `organs` are the reference volume's."""
    grid, model = aligned.grid, lesion_model(aligned.modality, library)
    found = search(aligned, organs, model, for_lesions=with_lesions)
    shape = grid.crop(found.box).shape
    liver, parts = np.zeros(grid.shape, bool), np.zeros(grid.shape, np.int32)
    liver[found.box] = resize(found.liver_odds, shape) > 0
    parts[found.box] = ndimage.label(resize(found.detections.odds, shape) > 0, NEIGHBOURS)[0]
    lesions = []
    for number, box in enumerate(ndimage.find_objects(parts), start=1):
        mask = parts[box] == number
        if mask.sum() * grid.voxel_ml >= SMALLEST_ML:
            confidences = _confidences(mask, grid.crop(box), found)
            lesions.append(Detection(box, mask, max(confidences.values(), default=0.0), tuple(confidences)))
    return Detected(tuple(lesions), liver, model.card)


def _confidences(mask: np.ndarray, grid: Grid, found: Search) -> dict[Phase, float]:
    """For each phase in which the lesion was seen."""
    box = found.grid.box_covering(grid)
    near = ndimage.binary_dilation(resample_labels(mask, grid, found.grid.crop(box)))
    best = {phase: float(seen[box].max(initial=0, where=near)) for phase, seen in found.detections.confidence.items()}
    return {phase: confidence for phase, confidence in best.items() if confidence}
