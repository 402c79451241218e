"""Measures the filling defects that the detector marks, and tells clot from tumour."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.detection.separation import confidence
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import FoundVeins
from inference.domain.lesion import Presence
from inference.domain.protocol import VENOUS, Phase
from inference.domain.veins import Thrombus, TumourInVein, Vein
from inference.imaging.grid import Box, Grid
from inference.imaging.masks import NEIGHBOURS
from inference.veins.blood import Blood, values_at

LEAST_ML = 0.3
LEAST_CONFIDENCE = 0.8
"""In the training patients' open veins, little but inflow in the vena cava reached this."""
LEAST_SHARE = 0.1
"""Of a thrombus, for a further vein to be named."""
TOUCH_MM = 3.0
HEART_MM = 10.0
"""From the upper end of the vena cava."""
CORE_MM, LEAST_CORE_ML = 2.5, 0.1
"""Only the core is measured: the edge is mixed with blood, and would seem to enhance."""
ENHANCING_HU, NOT_ENHANCING_HU = 20.0, 10.0
"""The usual limits for enhancement on CT. Between them it is in doubt."""
DENSEST_CLOT_HU, USUAL_CLOT_HU = 85.0, 55.0
"""Without an unenhanced phase: no clot is denser than the first, and enhanced tumour lies above the second."""
LIKE_BLOOD_HU = 15.0
"""What comes this near to the blood around it in a venous pass has filled, and so was blood without contrast."""
EXPANDED_MM = {
    Vein.PORTAL_TRUNK: 23.0,
    Vein.RIGHT_PORTAL: 18.0,
    Vein.LEFT_PORTAL: 18.0,
    Vein.HEPATIC: 18.0,
    Vein.VENA_CAVA: 30.0,
}
"""The narrowest width of a thrombus beyond which it must have widened the vein. The trunk's is from Tublin et al.
(AJR 1997), and the others lie as far above the normal widths."""
SURE_ML, SURE_CONFIDENCE = 1.0, 0.97
"""LI-RADS gives LR-TIV only where there is no doubt."""


@dataclass(frozen=True, eq=False)
class Defect:
    """A piece of the detector's thrombus marks."""

    box: Box
    mask: np.ndarray
    confidence: float


def defects(found: FoundVeins) -> Iterator[Defect]:
    """Those that are large and sure enough, on the grid of `found`."""
    parts, _ = ndimage.label(found.thrombus_odds > 0, NEIGHBOURS)
    for number, tight in enumerate(ndimage.find_objects(parts), start=1):
        box = found.grid.widen(tight, 2 * TOUCH_MM)
        mask = parts[box] == number
        sure = confidence(found.thrombus_odds[box][mask])
        if mask.sum() * found.grid.voxel_ml >= LEAST_ML and sure >= LEAST_CONFIDENCE:
            yield Defect(box, mask, sure)


def judge(
    number: int, defect: Defect, veins: np.ndarray, lesions: np.ndarray, grid: Grid, blood: Blood, aligned: AlignedStudy
) -> Thrombus | None:
    """None for what lies in no main vein, or may be blood. `veins` and `lesions` are label maps on `grid`."""
    mask, own = defect.mask, grid.crop(defect.box)
    if not (sites := _sites(defect, veins, grid)):
        return None
    depth_mm = ndimage.distance_transform_edt(mask, own.spacing_mm)
    width_mm = float(2 * depth_mm.max())
    expands = width_mm > EXPANDED_MM[sites[0]]
    core = depth_mm >= min(CORE_MM, depth_mm.max())
    passes = aligned.passes(Phase.PRECONTRAST, Phase.ARTERIAL, *VENOUS)
    samples = {volume: values_at(core, own, volume, aligned) for volume in passes}
    levels_hu = {volume: float(np.median(values)) for volume, values in samples.items() if 2 * len(values) > core.sum()}
    blood_hu = {volume: level_hu for volume, level_hu in blood.around(sites[0]).items() if volume in levels_hu}
    stays_dark = blood.is_due(sites[0]) and not _fills(levels_hu, blood_hu)
    if not (levels_hu and (expands or stays_dark)):
        return None

    measurable = depth_mm.max() >= CORE_MM and core.sum() * own.voxel_ml >= LEAST_CORE_ML
    enhances = enhancement(levels_hu) if measurable else Presence.NOT_ASSESSABLE
    near = ndimage.distance_transform_edt(~mask, own.spacing_mm) <= TOUCH_MM
    touched = tuple(int(each) for each in np.unique(lesions[defect.box][near]) if each)
    volume_ml = float(mask.sum() * own.voxel_ml)
    points_mm = own.to_patient(np.argwhere(mask))
    along = np.linalg.eigh(np.cov(points_mm.T))[1][:, -1]
    return Thrombus(
        number,
        sites,
        centre_mm=own.point(np.unravel_index(depth_mm.argmax(), mask.shape)),
        length_mm=max(float(np.ptp(points_mm @ along)), width_mm),
        width_mm=width_mm,
        volume_ml=volume_ml,
        expands_vein=expands,
        enhances=enhances,
        lesions=touched,
        tumour=verdict(
            enhances,
            invades=expands or bool(touched),
            sure=volume_ml >= SURE_ML and defect.confidence >= SURE_CONFIDENCE,
        ),
        evidence=_evidence(levels_hu, blood_hu),
        reaches_heart=Vein.VENA_CAVA in sites
        and _top_mm(veins == Vein.VENA_CAVA, grid) - _top_mm(mask, own) <= HEART_MM,
    )


def enhancement(levels_hu: Mapping[AlignedVolume, float]) -> Presence:
    """From the core's attenuation in each pass. The differences are those of the printed numbers."""
    before = [round(hu) for volume, hu in levels_hu.items() if volume.call.phase is Phase.PRECONTRAST]
    after = [round(hu) for volume, hu in levels_hu.items() if volume.call.phase is not Phase.PRECONTRAST]
    if not after:
        return Presence.NOT_ASSESSABLE
    gain_hu = max(after) - min(before or after)
    if gain_hu >= ENHANCING_HU or (not before and max(after) >= DENSEST_CLOT_HU):
        return Presence.PRESENT
    if gain_hu < NOT_ENHANCING_HU and (before or max(after) <= USUAL_CLOT_HU):
        return Presence.ABSENT
    return Presence.NOT_ASSESSABLE


def verdict(enhances: Presence, *, invades: bool, sure: bool) -> TumourInVein:
    """`invades` is that it widens the vein or touches a lesion, which unmixed blood and clot seldom do."""
    if enhances is Presence.PRESENT and invades and sure:
        return TumourInVein.PRESENT
    return TumourInVein.NOT_SEEN if enhances is Presence.ABSENT and not invades else TumourInVein.SUSPECTED


def _fills(levels_hu: Mapping[AlignedVolume, float], blood_hu: Mapping[AlignedVolume, float]) -> bool:
    """Only a pass in which the blood is nearly at its densest can tell: later, tumour and blood draw level."""
    most_hu = max(blood_hu.values(), default=np.inf)
    return not blood_hu or any(levels_hu[volume] >= most_hu - LIKE_BLOOD_HU for volume in blood_hu)


def _top_mm(mask: np.ndarray, grid: Grid) -> float:
    return float(grid.to_patient(np.argwhere(mask))[:, 2].max())


def _sites(defect: Defect, veins: np.ndarray, grid: Grid) -> tuple[Vein, ...]:
    """One that lies just beyond the main veins goes by the nearest, and one that lies further off has none."""
    counts = np.bincount(veins[defect.box][defect.mask], minlength=len(Vein) + 1)[1:]
    if not counts.any():
        gaps_mm = ndimage.distance_transform_edt(~defect.mask, grid.spacing_mm) + np.where(veins[defect.box], 0, np.inf)
        return (Vein(veins[defect.box].flat[gaps_mm.argmin()]),) if gaps_mm.min() <= 2 * TOUCH_MM else ()
    return tuple(Vein(index + 1) for index in np.argsort(-counts) if counts[index] >= LEAST_SHARE * counts.sum())


def _evidence(levels_hu: Mapping[AlignedVolume, float], blood_hu: Mapping[AlignedVolume, float]) -> str:
    levels = ", ".join(f"{volume.call.phase} {round(hu)} HU" for volume, hu in levels_hu.items())
    return f"{levels}, against {round(max(blood_hu.values()))} HU for venous blood" if blood_hu else levels
