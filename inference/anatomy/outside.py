"""The organs and the segments as an outside model outlines them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.found_organs import SURE_LOG_ODDS, FoundOrgans
from inference.domain.organs import LEAST_LIVER_ML
from inference.domain.protocol import PhaseCall
from inference.domain.structures import Structure
from inference.imaging.masks import largest_part
from inference.imaging.resampling import resample_labels
from inference.models.card import NothingFoundError
from inference.models.library import Library, Model
from inference.models.names import Stage
from inference.models.outside.meanings import LESION, LIVER, SEGMENTS, SPLEEN, STRUCTURES
from inference.models.outside.serving import installed, label_study, label_volumes, title

LEAST_DIVIDED_SHARE = 0.5
"""Of the liver. The rest goes to the nearest segment, which is a guess where it is much."""
LEAST_DICE = 0.8
"""Two sound outlines of a liver agree far better."""
FILLING_MM = (4.0, 4.0, 4.0)


def with_outside_organs(ours: FoundOrgans, reference: PhaseCall, library: Library) -> FoundOrgans:
    """The structures that the site's outside model knows, if it has one, and ours for the rest.

    It runs once, on the whole reference volume. Our network has by then found the phases and checked the anatomy.
    """
    volume = reference.volume
    if not (model := installed(Stage.ORGANS, volume.modality, library)):
        return ours
    found = label_volumes(model, [AlignedVolume(reference, volume.pixels)], volume.grid)
    # The odds cover our grid's extent at any spacing, so the outlines keep all the detail of the scan.
    is_recut = ours.grid.axes != volume.grid.axes
    fine = ours.grid.with_spacing((max(min(volume.grid.spacing_mm), 1.0),) * 3) if is_recut else volume.grid
    liver = _in_one_piece(found.mask_on(fine, LIVER, LESION))
    if np.count_nonzero(liver) * fine.voxel_ml < LEAST_LIVER_ML:
        raise NothingFoundError(f"{title(model)} found no liver.")

    known = [structure for meaning, structure in STRUCTURES.items() if found.knows(meaning)]
    others = {meaning: structure for meaning, structure in STRUCTURES.items() if meaning not in (LIVER, LESION)}
    theirs = found.numbered_on(ours.grid, others)
    labels = np.where(theirs, theirs, ours.labels * ~np.isin(ours.labels, known))
    coarse, own = resample_labels(liver, fine, ours.grid), ours.labels == Structure.LIVER
    labels[coarse] = Structure.LIVER
    is_disputed = bool(2 * (coarse & own).sum() < LEAST_DICE * (coarse.sum() + own.sum()))
    spleen_odds = _odds(found.mask_on(fine, SPLEEN)) if found.knows(SPLEEN) else ours.spleen_odds
    organs = replace(ours, labels=labels, liver_odds=_odds(liver), spleen_odds=spleen_odds, is_disputed=is_disputed)
    in_theirs = resample_labels(liver, fine, ours.grid.with_shape(ours.liver_odds.shape))
    either = replace(
        organs,
        labels=np.where(own & (labels == Structure.BACKGROUND), ours.labels, labels),
        liver_odds=np.where(in_theirs, np.maximum(ours.liver_odds, SURE_LOG_ODDS), ours.liver_odds),
    )
    return replace(organs, with_own_liver=either)


def _in_one_piece(mask: np.ndarray) -> np.ndarray:
    for box in ndimage.find_objects(mask.view(np.uint8)):
        mask[box] = largest_part(mask[box])
    return mask


def _odds(mask: np.ndarray) -> np.ndarray:
    return np.where(mask, np.int8(SURE_LOG_ODDS), np.int8(-SURE_LOG_ODDS))


def outside_segments(model: Model, aligned: AlignedStudy, liver: np.ndarray) -> np.ndarray:
    """Each liver voxel's segment, from 1 to 8. Where the model's liver is smaller than ours, the nearest one."""
    grid = aligned.grid
    segments = label_study(model, aligned).numbered_on(grid, SEGMENTS) * liver
    if np.count_nonzero(segments) < LEAST_DIVIDED_SHARE * np.count_nonzero(liver):
        raise NothingFoundError(f"{title(model)} gave segments for less than half of the liver.")
    coarse = grid.with_spacing(FILLING_MM)
    filled = nearest_labels(resample_labels(segments, grid, coarse), coarse.spacing_mm)
    return np.where(segments, segments, resample_labels(filled, coarse, grid) * liver)


def nearest_labels(labels: np.ndarray, spacing_mm: tuple[float, float, float]) -> np.ndarray:
    """In each voxel, the nearest label other than 0."""
    nearest = ndimage.distance_transform_edt(labels == 0, spacing_mm, return_distances=False, return_indices=True)
    return np.asarray(labels[tuple(nearest)])
