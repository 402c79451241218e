"""Merges what the lesion network saw in each phase into one set of lesions."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from inference.domain.protocol import Phase
from inference.imaging.grid import Box, Grid
from inference.imaging.masks import IN_PLANE, NEIGHBOURS

NOT_A_LESION_ODDS = -3.0
SMALLEST_ML = 0.05
"""A ball of 4.6 mm. Below that a lesion cannot be told from noise or a vessel on end."""
MASS_ML = 15.0
"""From about 3 cm a lesion has a necrotic or enhancing inside that networks leave out."""
CERTAIN = 0.999
"""A mass this sure needs no contrast: it may show by its texture, or fill the place of the liver around it."""
CLOSING_MM = 5.0
MOST_SHARE_ELSEWHERE = 0.5
OUTGROWS = 1.5
"""Another phase redraws a lesion only if it shows this many times the volume. Less is blur and breathing."""
VEIN_EXCESS_HU = 25.0
"""Over the liver, in the portal phase."""
UNFILLED_HU = -10.0
WIDEST_VEIN_MM = 12.0
UNLIKE_VEIN_ML = 0.25
"""A ball of 8 mm. So much that does not fill may be a tumour that was outlined together with the vein."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """The lesion network's view of one phase."""

    phase: Phase
    odds: np.ndarray
    least_confidence: float
    values: np.ndarray
    least_contrast: float
    """In the unit of `values`. The network can take a stretch of liver without vessels for a mass."""
    portal_hu: np.ndarray | None = None
    """For an arterial CT, in which a hepatic vein is still dark and can be taken for a lesion."""


@dataclass(eq=False)
class Detections:
    """Per voxel, so that they survive a change of grid."""

    odds: np.ndarray
    confidence: dict[Phase, np.ndarray]


def merge(candidates: list[Candidate], grid: Grid, allowed: np.ndarray) -> Detections:
    """The first candidate that shows a lesion draws its outline. A lesion lies mostly where it is `allowed`."""
    found = Detections(np.full(grid.shape, NOT_A_LESION_ODDS, np.float32), {})
    for candidate in candidates:
        confidences = found.confidence.setdefault(candidate.phase, np.zeros(grid.shape, np.float32))
        parts, _ = ndimage.label(candidate.odds > 0, NEIGHBOURS)
        earlier, _ = ndimage.label(found.odds > 0, NEIGHBOURS)
        earlier_voxels = np.bincount(earlier[earlier > 0], minlength=1)
        for number, tight in enumerate(ndimage.find_objects(parts), start=1):
            box = grid.widen(tight, CLOSING_MM)
            mask, odds = parts[box] == number, candidate.odds[box]
            volume_ml = mask.sum() * grid.voxel_ml
            if volume_ml < SMALLEST_ML or allowed[box][mask].mean() < 1 - MOST_SHARE_ELSEWHERE:
                continue
            confidence = _confidence(odds[mask])
            if confidence < candidate.least_confidence:
                continue
            around = allowed[box] & (odds <= NOT_A_LESION_ODDS)
            is_certain_mass = volume_ml >= MASS_ML and confidence >= CERTAIN
            if not is_certain_mass and _contrast(candidate.values[box], mask, around) < candidate.least_contrast:
                continue
            if _is_unfilled_vein(candidate, grid, box, mask, around):
                continue
            confidences[box][mask] = np.maximum(confidences[box][mask], confidence)
            if mask.sum() > OUTGROWS * earlier_voxels[np.unique(earlier[box][mask])].sum():
                _draw(found.odds, box, odds, ndimage.binary_dilation(mask, NEIGHBOURS))
    _fill_holes(found.odds, grid)
    return found


def _confidence(odds: np.ndarray) -> float:
    """The mean probability of the surer half. It ranks detections, and is no patient's probability of disease."""
    return float(expit(odds[odds >= np.median(odds)]).mean())


def _contrast(values: np.ndarray, mask: np.ndarray, around: np.ndarray) -> float:
    """How much further from the level of the nearby liver the lesion's outer third of values lies than its own."""
    around = around & ~np.isnan(values)
    if not around.any():
        return np.inf
    apart = np.abs(ndimage.uniform_filter(np.nan_to_num(values - np.median(values[around])), (1, 3, 3)))
    return float(np.quantile(apart[mask], 0.65) - np.quantile(apart[around], 0.65))


def _is_unfilled_vein(candidate: Candidate, grid: Grid, box: Box, mask: np.ndarray, around: np.ndarray) -> bool:
    """Narrow, darker than the liver, and then as bright as blood. A tumour is brightest first, or stays dark."""
    if candidate.portal_hu is None:
        return False
    phases = np.stack([candidate.values[box], candidate.portal_hu[box]])
    seen = ~np.isnan(phases).any(0)
    if not (seen[mask].all() and (around & seen).any()):
        return False
    early_hu, late_hu = (phase - np.median(phase[around & seen]) for phase in phases)
    # Opened, because the outline of a vein takes in a thin rim of liver.
    unfilled = ndimage.binary_opening(mask & (late_hu < VEIN_EXCESS_HU), IN_PLANE)
    return bool(
        np.median(early_hu[mask]) < UNFILLED_HU
        and np.median(late_hu[mask]) > VEIN_EXCESS_HU
        and unfilled.sum() * grid.voxel_ml < UNLIKE_VEIN_ML
        and 2 * ndimage.distance_transform_edt(mask, grid.spacing_mm).max() <= WIDEST_VEIN_MM
    )


def _draw(canvas: np.ndarray, box: Box, odds: np.ndarray, where: np.ndarray) -> None:
    np.maximum(canvas[box], odds, out=canvas[box], where=where)


def _fill_holes(odds: np.ndarray, grid: Grid) -> None:
    parts, _ = ndimage.label(odds > 0, NEIGHBOURS)
    steps = max(1, round(CLOSING_MM / grid.spacing_mm[1]))
    for number, tight in enumerate(ndimage.find_objects(parts), start=1):
        box = grid.widen(tight, CLOSING_MM)
        mask = parts[box] == number
        is_mass = mask.sum() * grid.voxel_ml >= MASS_ML
        closed = mask | ndimage.binary_closing(mask, IN_PLANE, steps if is_mass else 1)
        _draw(odds, box, np.array(1.0), ndimage.binary_fill_holes(closed, IN_PLANE) & ~mask)
