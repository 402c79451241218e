"""Turns the search's log-odds into numbered, measured lesions on the reference volume's own grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.anatomy.couinaud import segments_of
from inference.anatomy.organs import organ_model
from inference.anatomy.outline import (
    outline_anatomy,
)
from inference.detection.merging import SMALLEST_ML
from inference.detection.search import Search, lesion_model, search
from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.found_organs import FoundOrgans
from inference.domain.lesion import Lesion
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid
from inference.imaging.masks import NEIGHBOURS
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.models.library import Library

MOST_LESIONS = 99
THICK_SLICE_MM = 6
"""Beyond the usual 5 mm, a lesion of 10 mm no longer fills any slice."""


@dataclass(frozen=True)
class Drawing:
    anatomy: Anatomy
    lesions: tuple[Lesion, ...]
    """Measured and placed, the largest first."""
    models: tuple[Card, ...]
    limitations: tuple[str, ...]


def draw(aligned: AlignedStudy, organs: FoundOrgans, library: Library, *, with_lesions: bool) -> Drawing:
    """`organs` are the reference volume's."""
    grid, model = aligned.grid, lesion_model(aligned.modality, library)
    found = search(aligned, organs, model, for_lesions=with_lesions)
    shape = grid.crop(found.box).shape
    numbers, liver = np.zeros(grid.shape, np.uint16), np.zeros(grid.shape, bool)
    numbers[found.box], count = _number(found, grid.crop(found.box))
    liver[found.box] = (resize(found.liver_odds, shape) > 0) | (numbers[found.box] > 0)

    anatomy, segment_cards, limitations = outline_anatomy(aligned, organs, liver, numbers, library)
    if with_lesions and round(grid.spacing_mm[0]) >= THICK_SLICE_MM:
        limitations.append(f"The slices are {grid.spacing_mm[0]:.0f} mm apart, so small or flat lesions may be missed.")
    if count > MOST_LESIONS:
        limitations.append(f"{count} lesions were detected. Only the largest {MOST_LESIONS} are outlined and listed.")
    cards = (organ_model(aligned.modality, library).card, model.card, *segment_cards)
    return Drawing(anatomy, _lesions(anatomy, found), cards, tuple(limitations))


def _number(found: Search, grid: Grid) -> tuple[np.ndarray, int]:
    """Numbers the lesions by falling volume, and counts them."""
    numbers = np.zeros(grid.shape, np.uint16)
    mask = resize(found.detections.odds, grid.shape) > 0
    if not mask.any():
        return numbers, 0
    box = grid.box_around(mask)
    parts, _ = ndimage.label(mask[box], NEIGHBOURS)
    voxels = np.bincount(parts[mask[box]])
    kept = [part for part in np.argsort(-voxels, kind="stable") if voxels[part] * grid.voxel_ml >= SMALLEST_ML]
    ranks = np.zeros(len(voxels), np.uint16)
    ranks[kept[:MOST_LESIONS]] = np.arange(len(kept))[:MOST_LESIONS] + 1
    numbers[box] = ranks[parts]
    return numbers, len(kept)


def _lesions(anatomy: Anatomy, found: Search) -> tuple[Lesion, ...]:
    lesions = []
    for number, box in enumerate(ndimage.find_objects(anatomy.lesions), start=1):
        mask, grid = anatomy.lesions[box] == number, anatomy.grid.crop(box)
        size = measure(mask, grid)
        confidences = _confidences(mask, grid, found)
        segments = () if anatomy.segments is None else segments_of(mask, anatomy.segments[box], grid, size.centre_mm)
        lesions.append(Lesion(number, size, max(confidences.values(), default=0.0), tuple(confidences), segments))
    return tuple(lesions)


def _confidences(mask: np.ndarray, grid: Grid, found: Search) -> dict[Phase, float]:
    """For each phase in which the lesion was seen."""
    box = found.grid.box_covering(grid)
    near = ndimage.binary_dilation(resample_labels(mask, grid, found.grid.crop(box)))
    best = {phase: float(seen[box].max(initial=0, where=near)) for phase, seen in found.detections.confidence.items()}
    return {phase: confidence for phase, confidence in best.items() if confidence}
