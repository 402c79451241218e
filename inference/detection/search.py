"""Runs the lesion network over the liver in each phase that may show a lesion."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from inference.detection.merging import NOT_A_LESION_ODDS, Candidate, Detections, merge
from inference.detection.nodules import nodule_odds
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.found_organs import FoundOrgans
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Box, Grid
from inference.imaging.masks import largest_part
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.models.library import Library, Model
from inference.models.loading import load_own_segmenter
from inference.models.segmenter import Segmenter, log_odds

LIVER_MARGIN_MM = 12.0
SEARCHED = (Phase.PORTAL, Phase.HEPATOBILIARY, Phase.DELAYED, Phase.ARTERIAL, Phase.T2, Phase.DWI)
"""Besides the reference, in the order in which they may draw an outline: the arterial phase overstates sizes."""
MOST_ODDS = 8.0
EDGE_ODDS = 0.5
"""The network meets far more lesions in training than in patients, and so draws them too wide at even odds."""
NOT_LIVER = (Structure.GALLBLADDER, Structure.VENA_CAVA, Structure.PORTAL_VEIN, Structure.AORTA, Structure.KIDNEY)


@dataclass(frozen=True)
class Thresholds:
    """What a detection must clear, and how far the lesion network is trusted."""

    confidence: float
    confidence_elsewhere: float
    """Outside the reference, where each further phase would add its own false lesions."""
    contrast: float
    """In HU on CT, and as a share of the liver's signal on MR."""
    liver_share: float
    """Of the liver's outline. It sees finer detail than the organ network, and less of the body."""


THRESHOLDS = {Modality.CT: Thresholds(0.93, 0.95, 5.0, 0.5), Modality.MR: Thresholds(0.95, 0.97, 0.04, 0.3)}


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

    values = _values(segmenter, aligned.reference, box, rough_liver)
    fine_liver, lesion_odds = _look(segmenter, values)
    coarse_liver = organs.odds_on(organs.liver_odds, grid).clip(-MOST_ODDS, MOST_ODDS)
    thresholds = THRESHOLDS[aligned.modality]
    liver_odds = (
        thresholds.liver_share * fine_liver.clip(-MOST_ODDS, MOST_ODDS) + (1 - thresholds.liver_share) * coarse_liver
    )
    liver = largest_part(liver_odds > 0)
    liver_odds[(liver_odds > 0) & ~liver] = -MOST_ODDS

    def candidate(volume: AlignedVolume, values: np.ndarray, odds: np.ndarray, least_confidence: float) -> Candidate:
        near_liver = 2 * liver_odds + 3  # a lesion may bulge a little beyond the outline
        return Candidate(volume.call.phase, np.minimum(odds, near_liver), least_confidence, values, thresholds.contrast)

    candidates, allowed = [], liver & ~np.isin(structures, NOT_LIVER)
    if for_lesions:
        if organs.lesion_odds is not None:  # with the whole body in view, it is better at the edges of a large mass
            lesion_odds = np.maximum(lesion_odds, (lesion_odds + organs.odds_on(organs.lesion_odds, grid)) / 2)
        candidates.append(candidate(aligned.reference, values, lesion_odds, thresholds.confidence))
        for volume in _further_volumes(aligned):
            values = _values(segmenter, volume, box, rough_liver)
            candidates.append(candidate(volume, values, _look(segmenter, values)[1], thresholds.confidence_elsewhere))
        seen = {each.phase: each.values for each in candidates}
        if aligned.modality is Modality.CT and {Phase.ARTERIAL, Phase.PORTAL} <= seen.keys():
            candidates = [
                replace(s, portal_hu=seen[Phase.PORTAL]) if s.phase is Phase.ARTERIAL else s for s in candidates
            ]
            odds = nodule_odds(seen[Phase.ARTERIAL], seen[Phase.PORTAL], allowed, grid)
            candidates.append(
                Candidate(Phase.ARTERIAL, odds, thresholds.confidence, seen[Phase.ARTERIAL], thresholds.contrast)
            )
    return Search(box, grid, liver_odds, merge(candidates, grid, allowed))


def _further_volumes(aligned: AlignedStudy) -> list[AlignedVolume]:
    best = (aligned.best(phase) for phase in SEARCHED)
    return [volume for volume in best if volume and volume is not aligned.reference]


def _values(segmenter: Segmenter, volume: AlignedVolume, box: Box, liver: np.ndarray) -> np.ndarray:
    """On the network's grid and in its unit."""
    values = resize(volume.values[box], liver.shape)
    seen = liver & ~np.isnan(values)
    if segmenter.inputs.unit == "liver" and seen.any():
        values /= max(float(np.median(values[seen])), 1e-6)
    return values


def _look(segmenter: Segmenter, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-odds of liver and of lesion."""
    logits = segmenter.logits(segmenter.inputs.scale(torch.from_numpy(values).nan_to_num(-torch.inf))[None])
    lesion = resize(log_odds(logits, Structure.LESION) - EDGE_ODDS, values.shape)
    if (unseen := np.isnan(values)).any():
        lesion[ndimage.binary_dilation(unseen)] = NOT_A_LESION_ODDS
    return resize(log_odds(logits, Structure.LIVER, Structure.LESION), values.shape), lesion
