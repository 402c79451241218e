"""Puts the liver, the spleen, the vessels and the segments on the reference volume's own grid."""

import numpy as np
from scipy import ndimage

from inference.anatomy.couinaud import divide
from inference.anatomy.outside import outside_segments
from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.found_organs import FoundOrgans
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.imaging.masks import largest_part
from inference.imaging.resampling import resample_labels
from inference.models.library import Library
from inference.models.names import Stage
from inference.models.outside.serving import serving

LEAST_SPLEEN_ML = 20.0
"""Less is a stray patch, or the tip of a spleen that the scan misses."""
CUT_FACE_MM2 = 600.0
"""An organ that meets the scan's edge with less than this has lost about a millilitre."""
UNDIVIDABLE_CUT_FACE_MM2 = 6000.0
"""Segments are told by the shape of the whole liver."""
BLIND_MARGIN_MM = 4.0
"""The networks end an organ a little short of where the field of view does."""


def outline_anatomy(
    aligned: AlignedStudy, organs: FoundOrgans, liver: np.ndarray, lesions: np.ndarray, library: Library
) -> tuple[Anatomy, list[Card], list[str]]:
    """The anatomy around a liver mask and its numbered lesions, the segment model's card if it ran, and limitations."""
    grid = aligned.grid
    structures = resample_labels(
        organs.labels * ~np.isin(organs.labels, (Structure.LIVER, Structure.SPLEEN)), organs.grid, grid
    )
    structures[_spleen(organs, grid)] = Structure.SPLEEN
    structures[liver] = Structure.LIVER
    rim = _rim_of_view(aligned.reference.values, grid)
    spleen_is_cut_off = _cut_face_mm2(structures == Structure.SPLEEN, rim, grid) > CUT_FACE_MM2
    cut_face_mm2, segments, cards, limitations = _cut_face_mm2(liver, rim, grid), None, [], []
    couinaud = serving(Stage.SEGMENTS, aligned, library) or library.own("couinaud")
    if couinaud.card.scope.modality not in (None, aligned.modality):
        limitations.append(f"Couinaud segments are not given on {aligned.modality}.")
    elif cut_face_mm2 > UNDIVIDABLE_CUT_FACE_MM2:
        limitations.append("Couinaud segments are not given, because too much of the liver lies outside the scan.")
    elif liver.any() and couinaud.card.runs:
        segments, cards = outside_segments(couinaud, aligned, liver), [couinaud.card]
    elif liver.any():
        segments = divide(aligned.reference.values, liver, grid, aligned.modality, couinaud)
        cards.append(couinaud.card)
        if aligned.modality is Modality.MR:
            limitations.append("On MR the segments and lobes have been checked only on CT that was redrawn as MR.")
    anatomy = Anatomy(grid, structures, lesions, segments, cut_face_mm2 > CUT_FACE_MM2, spleen_is_cut_off)
    return anatomy, cards, limitations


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
