"""The detection stage: all registered phases in, separate lesions out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from inference.detection.network import PhaseStack, read_phases
from inference.detection.separation import SMALLEST_ML, Candidate, candidates
from inference.detection.showing import phases_showing, with_true_margins
from inference.detection.single_channel import read_in_turn
from inference.detection.veins import found_veins
from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import FoundVeins
from inference.domain.card import Card
from inference.domain.detection import Detection
from inference.domain.found_organs import FoundOrgans
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.cores import both, side_by_side
from inference.imaging.grid import Box, Grid
from inference.imaging.masks import largest_part
from inference.imaging.resampling import resample, resample_labels
from inference.imaging.resizing import where_positive
from inference.models.library import Library, Model
from inference.models.loading import load_segmenter

LIVER_MARGIN_MM = 16.0
"""Around the organ network's liver, for the parts of a mass that bulge beyond it."""
MOST_ODDS = 8.0
LEAST_CONFIDENCE = 0.93
"""Out of fold, the true HCCs that were found lay above 0.95, and the false marks below."""
LEAST_CONFIDENCE_WITHOUT_ARTERIAL = 0.87
"""On CT. There is then no uneven perfusion to mistake, and a faint metastasis scores less than an HCC."""
FINE_LIVER_SHARE = {Modality.CT: 0.5, Modality.MR: 0.3}
"""The lesion network's say in the liver's outline. It sees more detail than the organ network, and less of the body."""
FEWEST_VOXELS = 8
"""Of the scan itself: two along each axis. In a coarse scan, noise makes specks as large as a small lesion."""
LEAST_SHARE_IN_LIVER = 0.3
MASS_ML = 4.0
MASS_BESIDE = "A possible mass of 2 cm or more lies at the liver's edge and mostly outside it, and is not outlined."
NOT_LIVER = (Structure.GALLBLADDER, Structure.VENA_CAVA, Structure.PORTAL_VEIN, Structure.AORTA, Structure.KIDNEY)


@dataclass(frozen=True, eq=False)
class DetectorResult:
    """What the detector saw in a study. The masks lie on the aligned study's grid."""

    lesions: tuple[Detection, ...]
    """They do not overlap."""
    liver: np.ndarray
    veins: FoundVeins | None
    """None where the network has not learnt them, or the study has no phase that fills them."""
    model: Card
    limitations: tuple[str, ...] = ()


def lesion_model(modality: Modality, library: Library) -> Model:
    """Our detector for a modality."""
    return library.own(f"{modality.lower()}-lesions")


def detect(aligned: AlignedStudy, organs: FoundOrgans, library: Library, *, with_lesions: bool) -> DetectorResult:
    """Finds the lesions, the veins and the liver's fine outline. `organs` are the reference volume's."""
    model = lesion_model(aligned.modality, library)
    segmenter = load_segmenter(model)
    box = organs.box_on(aligned.grid, LIVER_MARGIN_MM, Structure.LIVER)
    grid = segmenter.grid_for(aligned.grid.crop(box))
    structures = resample_labels(organs.labels, organs.grid, grid)
    stack = PhaseStack.of(aligned, box, _plain_liver(structures, organs, grid))
    if segmenter.inputs.phases:
        odds = read_phases(segmenter, stack, with_veins=True)
    else:
        odds = read_in_turn(segmenter, stack, structures == Structure.LIVER, grid)
    liver_odds = _liver_odds(odds.liver, organs.odds_on(organs.liver_odds, grid), FINE_LIVER_SHARE[aligned.modality])
    in_liver = (liver_odds > 0) & ~np.isin(structures, NOT_LIVER)

    def liver_and_veins() -> tuple[np.ndarray, FoundVeins | None]:
        veins = found_veins(odds.veins, stack, liver_odds > 0, grid) if odds.veins else None
        return _mask(liver_odds, box, aligned.grid), veins

    least = _least_confidence(aligned.modality, stack)
    found, anatomy = both(lambda: candidates(odds, grid, least) if with_lesions else [], liver_and_veins)
    kept, beside = _within_liver(found, in_liver, liver_odds, grid)
    outlined = with_true_margins(kept, segmenter, stack, grid)
    lesions = _detections(outlined, stack, in_liver & (odds.lesion < 0), grid, aligned)
    return DetectorResult(lesions, *anatomy, model.card, (MASS_BESIDE,) * beside)


def _least_confidence(modality: Modality, stack: PhaseStack) -> float:
    is_plain_ct = modality is Modality.CT and Phase.ARTERIAL not in stack.volumes
    return LEAST_CONFIDENCE_WITHOUT_ARTERIAL if is_plain_ct else LEAST_CONFIDENCE


def _within_liver(
    found: list[Candidate], in_liver: np.ndarray, liver_odds: np.ndarray, grid: Grid
) -> tuple[list[Candidate], bool]:
    """Those that lie in the liver, and whether a mass that does not touches it.

    The smallest come first, so that a mass does not swallow its neighbour.
    """
    kept = [each for each in found if in_liver[each.box][each.mask].mean() >= LEAST_SHARE_IN_LIVER]
    masses = (each for each in found if each not in kept and each.mask.sum() * grid.voxel_ml >= MASS_ML)
    beside = any((liver_odds[each.box][each.mask] > 0).any() for each in masses)
    return sorted(kept, key=lambda each: each.mask.sum()), beside


def _detections(
    found: list[Candidate], stack: PhaseStack, around: np.ndarray, grid: Grid, aligned: AlignedStudy
) -> tuple[Detection, ...]:
    """The lesions on the study's own grid. `around` is the liver without them."""
    lesions: list[Detection] = []
    taken = np.zeros(aligned.grid.shape, bool)
    showing = partial(phases_showing, stack=stack, liver=around, in_hu=aligned.modality is Modality.CT)
    for each, phases in zip(found, side_by_side(showing, found), strict=True):
        lesions += _enlarged(each, phases, grid, aligned.grid, taken)
    return tuple(lesions)


def _plain_liver(structures: np.ndarray, organs: FoundOrgans, grid: Grid) -> np.ndarray:
    """Without the masses that the organ network sees, which can be most of a liver."""
    liver = np.asarray(structures == Structure.LIVER)
    plain = liver if organs.lesion_odds is None else liver & (organs.odds_on(organs.lesion_odds, grid) < 0)
    return plain if plain.any() else liver


def _liver_odds(fine: np.ndarray, coarse: np.ndarray, fine_share: float) -> np.ndarray:
    """Both networks' outline together, in one piece."""
    odds = fine_share * fine.clip(-MOST_ODDS, MOST_ODDS) + (1 - fine_share) * coarse.clip(-MOST_ODDS, MOST_ODDS)
    odds[(odds > 0) & ~largest_part(odds > 0)] = -MOST_ODDS
    return odds


def _mask(odds: np.ndarray, box: Box, grid: Grid) -> np.ndarray:
    mask = np.zeros(grid.shape, bool)
    mask[box] = where_positive(odds, grid.crop(box).shape)
    return mask


def _enlarged(
    found: Candidate, phases: tuple[Phase, ...], coarse: Grid, grid: Grid, taken: np.ndarray
) -> list[Detection]:
    """The lesion on `grid`, within the voxels that are not yet `taken`, unless too little of it is left there."""
    source = coarse.crop(found.box)
    box = grid.box_covering(source)
    mask = (resample(found.odds, source, grid.crop(box), outside=-MOST_ODDS) > 0) & ~taken[box]
    if mask.sum() < max(SMALLEST_ML / grid.voxel_ml, FEWEST_VOXELS):
        return []
    taken[box] |= mask
    return [Detection(box, mask, found.confidence, phases)]
