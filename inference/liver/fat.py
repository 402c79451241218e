"""Steatosis, from attenuation on unenhanced CT and from the loss of signal in opposed phase on MR."""

from dataclasses import dataclass

import numpy as np

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.liver.parenchyma import OrganSample, Parenchyma

FATTY_LIVER_HU = 40.0  # moderate to severe steatosis
FATTY_BELOW_SPLEEN_HU = 10.0
LEAN_LIVER_HU = 57.0  # corresponds to a proton density fat fraction of 5%
# Those hold at about 120 kV. At 80 kV fat is some 25 HU darker and lean liver a little brighter, which moves a liver
# near either cut-off by less than this margin. At another voltage, only what clears a cut-off by as much is graded.
USUAL_KVP = (110.0, 130.0)
OTHER_KVP_MARGIN_HU = 10.0
FATTY_PERCENT = 5.0
# The spleen holds no fat, so an apparent fraction there is an error that the liver's figure would share.
LARGEST_SPLEEN_PERCENT = 6.0
# Ordinary T2* decay between the echoes takes the fraction a little below zero. Iron takes it further.
LOWEST_LIVER_PERCENT = -5.0


@dataclass(frozen=True)
class Fat:
    """The measures of liver fat, and whether they show steatosis."""

    liver_hu: float | None = None
    spleen_hu: float | None = None
    fraction_percent: float | None = None
    steatosis: bool | None = None
    notes: tuple[str, ...] = ()


def measure_fat(aligned: AlignedStudy, parenchyma: Parenchyma) -> Fat:
    """Measures liver fat, or notes why this study cannot show it."""
    return (_on_ct if aligned.modality is Modality.CT else _on_mr)(aligned, parenchyma)


def _on_ct(aligned: AlignedStudy, parenchyma: Parenchyma) -> Fat:
    unenhanced = aligned.best(Phase.PRECONTRAST)
    if unenhanced is None:
        return _not_assessed("there is no usable unenhanced phase")
    liver_hu, spleen_hu = parenchyma.liver.mean(unenhanced.values), parenchyma.spleen.mean(unenhanced.values)
    if liver_hu is None:
        return _not_assessed("the unenhanced phase shows too little liver")
    if unenhanced.call.volume.acquisition.kev is not None:
        note = "Steatosis was not graded: the cut-offs do not hold for monoenergetic images."
        return Fat(liver_hu, spleen_hu, notes=(note,))
    kvp = unenhanced.call.volume.acquisition.kvp
    if kvp and not USUAL_KVP[0] <= kvp <= USUAL_KVP[1]:
        if FATTY_LIVER_HU - OTHER_KVP_MARGIN_HU < liver_hu < LEAN_LIVER_HU + OTHER_KVP_MARGIN_HU:
            note = f"Steatosis was not graded: the cut-offs are for 120 kV, and the scan was made at {kvp:g} kV."
            return Fat(liver_hu, spleen_hu, notes=(note,))
        return Fat(liver_hu, spleen_hu, steatosis=liver_hu < FATTY_LIVER_HU)
    if liver_hu >= LEAN_LIVER_HU:
        return Fat(liver_hu, spleen_hu, steatosis=False)
    if liver_hu <= FATTY_LIVER_HU or (spleen_hu is not None and spleen_hu - liver_hu >= FATTY_BELOW_SPLEEN_HU):
        return Fat(liver_hu, spleen_hu, steatosis=True)
    note = "The liver's attenuation does not show moderate or severe steatosis, and cannot exclude a mild one."
    return Fat(liver_hu, spleen_hu, notes=(note,))


def _on_mr(aligned: AlignedStudy, parenchyma: Parenchyma) -> Fat:
    in_phase, opposed = aligned.passes(Phase.IN_PHASE), aligned.passes(Phase.OPPOSED_PHASE)
    if not in_phase or not opposed:
        return _not_assessed("there is no usable pair of in-phase and opposed-phase images")
    if conflict := aligned.scale_conflict(in_phase[0], opposed[0]):
        return _not_assessed(conflict)
    liver = _fraction_percent(in_phase[0], opposed[0], parenchyma.liver)
    spleen = _fraction_percent(in_phase[0], opposed[0], parenchyma.spleen)
    if liver is None:
        return _not_assessed("the in-phase and opposed-phase images show too little liver")
    if liver < LOWEST_LIVER_PERCENT:
        return _not_assessed("the liver is darker in phase than in opposed phase, as with iron overload")
    if spleen is not None and abs(spleen) > LARGEST_SPLEEN_PERCENT:
        return _not_assessed("the spleen differs between the echoes, as with iron overload or unequal image scales")
    return Fat(fraction_percent=max(liver, 0.0), steatosis=liver >= FATTY_PERCENT)


def _fraction_percent(in_phase: AlignedVolume, opposed: AlignedVolume, sample: OrganSample) -> float | None:
    """Voxel by voxel, so that the coils' uneven sensitivity cancels."""
    total, difference = sample.take(in_phase.values), sample.take(opposed.values)
    return sample.mean_of(100 * (total - difference) / (2 * np.where(total > 0, total, np.nan)))


def _not_assessed(reason: str) -> Fat:
    return Fat(notes=(f"Steatosis was not assessed: {reason}.",))
