"""The detection stage with a site's outside models. Our detector still gives whatever they do not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inference.anatomy.outside import nearest_labels
from inference.detection.detect import FEWEST_VOXELS, DetectorResult, detect
from inference.detection.drawn import LEAST_SHARE_IN_LIVER
from inference.detection.network import Odds
from inference.detection.separation import MARGIN_MM, candidates
from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import FoundVeins, VeinKind
from inference.domain.card import Card
from inference.domain.detection import Detection
from inference.domain.found_organs import FoundOrgans
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.domain.words import listed
from inference.imaging.grid import nested
from inference.imaging.resampling import resample, resample_labels
from inference.models.card import NothingFoundError
from inference.models.library import Library, Model
from inference.models.names import Stage
from inference.models.outside.meanings import LESION, LIVER, VEIN, VEINS
from inference.models.outside.serving import installed, label_study, missing_phases, serving, title, volumes_read

SURE_ODDS = 12.0
"""So far from doubt that the separation of lesions leaves an outside model's outline where it is."""
BESIDE = "The outside lesion model also marked something outside the liver, which is not listed."


def detect_with_outside(
    aligned: AlignedStudy, organs: FoundOrgans, library: Library, *, with_lesions: bool
) -> tuple[DetectorResult, list[Card]]:
    """As `detect`, and the cards of the outside models that had a part in the result."""
    for_organs, for_veins = serving(Stage.ORGANS, aligned, library), serving(Stage.VEINS, aligned, library)
    for_lesions = serving(Stage.LESIONS, aligned, library) if with_lesions else None
    result = detect(aligned, organs.searched, library, with_lesions=with_lesions and not for_lesions)
    if aligned.modality is Modality.CT and result.veins is None:
        for_veins = None  # no phase fills them
    if for_lesions:
        result = _with_lesions(result, for_lesions, aligned)
    if for_organs:
        result = replace(result, liver=_liver(organs, aligned))
    if for_veins:
        result = replace(result, veins=_veins(result, for_veins, aligned))
    return result, [model.card for model in (for_organs, for_lesions, for_veins) if model]


def detector_card(aligned: AlignedStudy, library: Library) -> Card:
    """That of the model which looks for this study's lesions."""
    return (serving(Stage.LESIONS, aligned, library) or library.own(f"{aligned.modality.lower()}-lesions")).card


def outside_limitations(
    aligned: AlignedStudy, organs: FoundOrgans, library: Library, ran: tuple[Card, ...], *, by_person: bool
) -> Iterator[str]:
    """What a reader must know about each outside model, whether or not it is among those that `ran`."""
    for stage in Stage:
        if not (model := installed(stage, aligned.modality, library)) or (stage is Stage.LESIONS and by_person):
            continue
        if missing := missing_phases(model, aligned):
            yield f"{title(model)} was not used for the {stage}: the study has no usable {listed(missing, 'or')} phase."
        if model.card not in ran:
            continue
        unproven = "" if model.card.validated_on_patients else " No validation of it on patients is on record here."
        yield f"{title(model)} outlined the {stage}.{unproven}"
        if stage is Stage.ORGANS and organs.is_disputed:
            yield "The node's own network outlines the liver very differently, so check the outline."
        if stage is Stage.LESIONS:
            phases = listed([volume.call.phase.replace("_", "-") for volume in volumes_read(model, aligned)])
            yield f"It read only the {phases} images. It gives no confidence, so its doubtful marks are listed too."


def _liver(organs: FoundOrgans, aligned: AlignedStudy) -> np.ndarray:
    box = organs.box_on(aligned.grid, MARGIN_MM, Structure.LIVER)
    liver = np.zeros(aligned.grid.shape, bool)
    liver[box] = organs.odds_on(organs.liver_odds, aligned.grid.crop(box)) > 0
    return liver


def _with_lesions(result: DetectorResult, model: Model, aligned: AlignedStudy) -> DetectorResult:
    """A mass that our liver outline leaves out is kept, if it touches that or the model's own liver."""
    grid, found = aligned.grid, label_study(model, aligned)
    marked, liver = found.mask_on(grid, LESION), result.liver | found.mask_on(grid, LIVER)
    if not marked.any():
        return result
    around = grid.box_around(marked, MARGIN_MM)
    odds = np.where(marked[around], np.float32(SURE_ODDS), np.float32(-SURE_ODDS))
    phases = tuple(volume.call.phase for volume in volumes_read(model, aligned))
    lesions, beside = [], False
    taken = np.zeros(grid.shape, bool)
    for each in candidates(Odds(odds, odds), grid.crop(around)):
        box = nested(around, each.box)
        if (mask := each.mask & ~taken[box]).sum() < FEWEST_VOXELS:
            continue
        if liver[box][mask].mean() < LEAST_SHARE_IN_LIVER:
            beside = True
            continue
        taken[box] |= mask
        lesions.append(Detection(box, mask, None, phases))
    return replace(result, lesions=tuple(lesions), limitations=(*result.limitations, *(BESIDE,) * beside))


def _veins(result: DetectorResult, model: Model, aligned: AlignedStudy) -> FoundVeins:
    """The model's outlines. The thrombi stay ours, and so do the veins that it has no label for."""
    found, ours = label_study(model, aligned), result.veins
    box = aligned.grid.box_covering(ours.grid) if ours else (slice(None),) * 3
    grid = aligned.grid.crop(box)
    named, unnamed = found.numbered_on(grid, VEINS), found.mask_on(grid, VEIN)
    if not (named.any() or unnamed.any()):
        raise NothingFoundError(f"{title(model)} found no vein.")
    if ours is None:
        return FoundVeins(grid, named, np.full(grid.shape, -SURE_ODDS, np.float32), thrombi_sought=False)

    kinds = resample_labels(ours.kinds, ours.grid, grid)
    thrombus_odds = resample(ours.thrombus_odds, ours.grid, grid, outside=-SURE_ODDS)
    replaced = np.isin(kinds, [kind for meaning, kind in VEINS.items() if found.knows(meaning)])
    if found.knows(VEIN):
        replaced |= result.liver[box] & (kinds != VeinKind.CAVA)
        nearest = resample_labels(nearest_labels(ours.kinds, ours.grid.spacing_mm), ours.grid, grid)
        named = np.where(named, named, nearest * unnamed)
    return FoundVeins(grid, np.where(named, named, kinds * (~replaced | (thrombus_odds > 0))), thrombus_odds)
