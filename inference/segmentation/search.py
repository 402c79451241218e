"""Runs the lesion network over the liver in each phase that may show a lesion."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from inference.aligned import AlignedStudy, AlignedVolume
from inference.grid import Box, Grid
from inference.models.library import Library, Model
from inference.phases.protocol import Phase
from inference.resampling import resample_labels
from inference.segmentation.loading import load_own_segmenter
from inference.segmentation.merging import NOT_A_LESION_ODDS, Detections, Sighting, merge
from inference.segmentation.network import Segmenter, log_odds
from inference.segmentation.organs import FoundOrgans, largest_part
from inference.segmentation.resizing import resize
from inference.structures import Structure
from inference.study import Modality

LIVER_MARGIN_MM = 12.0
SEARCHED = (Phase.PORTAL, Phase.HEPATOBILIARY, Phase.DELAYED, Phase.ARTERIAL, Phase.T2, Phase.DWI)
"""Besides the reference, in the order in which they may draw an outline: the arterial phase overstates sizes."""
LEAST_CONFIDENCE = {Modality.CT: 0.85, Modality.MR: 0.95}
LEAST_CONFIDENCE_ELSEWHERE = {Modality.CT: 0.95, Modality.MR: 0.97}
"""Outside the reference, where each further phase would add its own false lesions."""
LESION_NETWORK_SHARE = {Modality.CT: 0.5, Modality.MR: 0.3}
"""Of the liver's outline. It sees finer detail than the organ network, and less of the body."""
MOST_ODDS = 8.0
NOT_LIVER = (Structure.GALLBLADDER, Structure.VENA_CAVA, Structure.PORTAL_VEIN, Structure.AORTA, Structure.KIDNEY)


@dataclass(frozen=True, eq=False)
class Search:
    box: Box
    """The part of the aligned study that `grid` covers."""
    grid: Grid
    liver_odds: np.ndarray
    detections: Detections


def lesion_model(modality: Modality, library: Library) -> Model:
    return library.require(f"{modality.lower()}-lesions")


def search(aligned: AlignedStudy, organs: FoundOrgans, model: Model, *, for_lesions: bool) -> Search:
    """`organs` are the reference volume's."""
    segmenter = load_own_segmenter(model)
    box = organs.box_on(aligned.grid, LIVER_MARGIN_MM, Structure.LIVER)
    grid = segmenter.grid_for(aligned.grid.crop(box))
    structures = resample_labels(organs.labels, organs.grid, grid)
    rough_liver = structures == Structure.LIVER

    fine_liver, lesion_odds = _look(segmenter, aligned.reference, box, rough_liver)
    coarse_liver = organs.odds_on(organs.liver_odds, grid).clip(-MOST_ODDS, MOST_ODDS)
    share = LESION_NETWORK_SHARE[aligned.modality]
    liver_odds = share * fine_liver.clip(-MOST_ODDS, MOST_ODDS) + (1 - share) * coarse_liver
    liver = largest_part(liver_odds > 0)
    liver_odds[(liver_odds > 0) & ~liver] = -MOST_ODDS

    sightings = []
    if for_lesions:
        if organs.lesion_odds is not None:  # with the whole body in view, it is better at the edges of a large mass
            lesion_odds = np.maximum(lesion_odds, (lesion_odds + organs.odds_on(organs.lesion_odds, grid)) / 2)
        near_liver = liver_odds + 2
        phase = aligned.reference.call.phase
        sightings.append(Sighting(phase, np.minimum(lesion_odds, near_liver), LEAST_CONFIDENCE[aligned.modality]))
        for volume in _further_volumes(aligned):
            odds = np.minimum(_look(segmenter, volume, box, rough_liver)[1], near_liver)
            sightings.append(Sighting(volume.call.phase, odds, LEAST_CONFIDENCE_ELSEWHERE[aligned.modality]))
    return Search(box, grid, liver_odds, merge(sightings, grid, liver & ~np.isin(structures, NOT_LIVER)))


def _further_volumes(aligned: AlignedStudy) -> list[AlignedVolume]:
    best = (aligned.best(phase) for phase in SEARCHED)
    return [volume for volume in best if volume and volume is not aligned.reference]


def _look(segmenter: Segmenter, volume: AlignedVolume, box: Box, liver: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds of liver and of lesion."""
    values = resize(volume.values[box], liver.shape)
    unseen = np.isnan(values)
    if segmenter.inputs.unit == "liver" and (liver & ~unseen).any():
        values /= max(float(np.median(values[liver & ~unseen])), 1e-6)
    logits = segmenter.logits(segmenter.inputs.scale(torch.from_numpy(values).nan_to_num(-torch.inf)))
    lesion = resize(log_odds(logits, Structure.LESION), liver.shape)
    if unseen.any():
        lesion[ndimage.binary_dilation(unseen)] = NOT_A_LESION_ODDS
    return resize(log_odds(logits, Structure.LIVER, Structure.LESION), liver.shape), lesion
