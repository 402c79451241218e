"""Draws the liver, the spleen, the lesions and the segments on the reference volume's own grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.aligned import AlignedStudy, Anatomy
from inference.grid import Grid
from inference.lesions.lesion import Lesion
from inference.lesions.size import measure
from inference.models.card import Card
from inference.models.library import Library
from inference.phases.protocol import Phase
from inference.resampling import resample_labels
from inference.segmentation.couinaud import divide, segments_of
from inference.segmentation.merging import NEIGHBOURS, SMALLEST_ML
from inference.segmentation.organs import FoundOrgans, largest_part, organ_model
from inference.segmentation.resizing import resize
from inference.segmentation.search import Search, lesion_model, search
from inference.structures import Structure

MOST_LESIONS = 99
LEAST_SPLEEN_ML = 20.0
"""Less is a stray patch, or the tip of a spleen that the scan misses."""
CUT_FACE_MM2 = 600.0
"""An organ that meets the scan's edge with less than this has lost about a millilitre."""
UNDIVIDABLE_CUT_FACE_MM2 = 6000.0
"""Segments are told by the shape of the whole liver."""
BLIND_MARGIN_MM = 4.0
"""The networks end an organ a little short of where the field of view does."""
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
    grid, models = aligned.grid, [organ_model(aligned.modality, library), lesion_model(aligned.modality, library)]
    found = search(aligned, organs, models[1], for_lesions=with_lesions)
    shape = grid.crop(found.box).shape
    numbers, liver = np.zeros(grid.shape, np.uint16), np.zeros(grid.shape, bool)
    numbers[found.box], count = _number(found, grid.crop(found.box))
    liver[found.box] = (resize(found.liver_odds, shape) > 0) | (numbers[found.box] > 0)
    spleen = _spleen(organs, grid) & ~liver

    structures = resample_labels(
        organs.labels * ~np.isin(organs.labels, (Structure.LIVER, Structure.SPLEEN)), organs.grid, grid
    )
    structures[spleen], structures[liver] = Structure.SPLEEN, Structure.LIVER
    rim = _rim_of_view(aligned.reference.values, grid)
    cut_face_mm2, segments, limitations = _cut_face_mm2(liver, rim, grid), None, []
    couinaud = library.require("couinaud")
    if couinaud.card.scope.modality not in (None, aligned.modality):
        limitations.append(f"Couinaud segments are not given on {aligned.modality}.")
    elif cut_face_mm2 > UNDIVIDABLE_CUT_FACE_MM2:
        limitations.append("Couinaud segments are not given, because too much of the liver lies outside the scan.")
    elif liver.any():
        segments = divide(aligned.reference.values, liver, grid, couinaud)
        models.append(couinaud)
        limitations.append("Couinaud segments are drawn as in a whole liver, and are wrong after a resection.")
    if with_lesions and round(grid.spacing_mm[0]) >= THICK_SLICE_MM:
        limitations.append(f"The slices are {grid.spacing_mm[0]:.0f} mm apart, so small or flat lesions may be missed.")
    if count > MOST_LESIONS:
        limitations.append(f"{count} lesions were detected. Only the largest {MOST_LESIONS} are outlined and listed.")

    spleen_is_cut_off = _cut_face_mm2(spleen, rim, grid) > CUT_FACE_MM2
    anatomy = Anatomy(grid, structures, numbers, segments, cut_face_mm2 > CUT_FACE_MM2, spleen_is_cut_off)
    return Drawing(anatomy, _lesions(anatomy, found), tuple(model.card for model in models), tuple(limitations))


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


def _spleen(organs: FoundOrgans, grid: Grid) -> np.ndarray:
    spleen = np.zeros(grid.shape, bool)
    if organs.volume_ml(Structure.SPLEEN) >= LEAST_SPLEEN_ML:
        box = organs.box_on(grid, 4.0, Structure.SPLEEN)
        spleen[box] = largest_part(organs.odds_on(organs.spleen_odds, grid.crop(box)) > 0)
    return spleen


def _rim_of_view(values: np.ndarray, grid: Grid) -> np.ndarray:
    """The pixels of a slice that run along the padding around a round field of view, which is alike in every slice."""
    padding = ndimage.binary_opening(np.ptp(values, axis=0) == 0)
    near = ndimage.binary_dilation(padding, iterations=max(1, round(BLIND_MARGIN_MM / grid.spacing_mm[1])))
    return np.asarray(ndimage.binary_dilation(near) & ~near)


def _cut_face_mm2(mask: np.ndarray, rim: np.ndarray, grid: Grid) -> float:
    """The grid leaves a margin around the organs wherever the scan does."""
    areas_mm2 = (np.prod(grid.spacing_mm) / np.array(grid.spacing_mm)).tolist()
    faces = [np.count_nonzero(mask.take(end, axis)) * areas_mm2[axis] for axis in range(3) for end in (0, -1)]
    return float(max(*faces, np.count_nonzero(mask[:, rim]) * areas_mm2[1]))
