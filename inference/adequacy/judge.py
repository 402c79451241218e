"""Judges a study's phases, arterial timing, bolus, noise, motion, slices and coverage."""

from collections.abc import Iterator

import numpy as np

from inference.adequacy import bolus, quality
from inference.domain.aligned import DYNAMIC, AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.findings import Adequacy
from inference.domain.protocol import ArterialTiming, Phase
from inference.domain.study import Modality
from inference.liver.parenchyma import Parenchyma

# LI-RADS asks for slices of 5 mm at most in the dynamic phases, and 8 mm with a gap of 2 in other MR sequences.
THICKEST_DYNAMIC_MM, THICKEST_OTHER_MM = 5, 10
# The rest of the liver is a rim of a few millimetres, which breathing moves out of a tight scan.
LEAST_COVERAGE = 0.95


def judge(aligned: AlignedStudy, anatomy: Anatomy) -> Adequacy:
    """Where a study falls short: for any lesion, and for HCC, which needs a good arterial phase as well."""
    parenchyma = Parenchyma.of(anatomy)
    flaws = dict(_flaws(aligned.best(Phase.PORTAL) or aligned.reference, aligned, anatomy, parenchyma))
    general = [
        _missing(aligned, Phase.PORTAL, "portal venous"),
        bolus.weak_portal_phase(aligned, parenchyma),
        "part of the liver lies outside the scan and was not examined" if anatomy.liver_is_cut_off else None,
        *flaws.values(),
    ]
    arterial = [_missing(aligned, Phase.ARTERIAL, "arterial"), bolus.weak_arterial_phase(aligned, anatomy, parenchyma)]
    if passes := aligned.passes(Phase.ARTERIAL):
        timely = [each for each in passes if each.call.arterial_timing is not ArterialTiming.EARLY]
        arterial.append(None if timely else "the arterial phase is early, so hypervascular lesions may not show")
        # Several arterial passes are made so that one of them is good.
        own = min((dict(_flaws(each, aligned, anatomy, parenchyma)) for each in timely or passes), key=len)
        arterial += [f"in the arterial phase, {flaw}" for kind, flaw in own.items() if kind not in flaws]
    return Adequacy(tuple(filter(None, general)), tuple(filter(None, arterial)))


def _missing(aligned: AlignedStudy, phase: Phase, name: str) -> str | None:
    if aligned.passes(phase):
        return None
    if any(volume.call.phase is phase for volume in aligned.volumes):
        return f"the {name} phase could not be aligned with the others, as after motion"
    if aligned.reference.call.phase is Phase.UNDETERMINED:
        return f"no {name} phase could be identified"
    return f"there is no {name} phase"


def _flaws(
    volume: AlignedVolume, aligned: AlignedStudy, anatomy: Anatomy, parenchyma: Parenchyma
) -> Iterator[tuple[str, str]]:
    """The kind and the words of each flaw of one volume."""
    acquired = volume.call.volume
    apart_mm, thick_mm = round(max(acquired.grid.spacing_mm)), round(acquired.acquisition.slice_thickness_mm or 0)
    is_dynamic = aligned.modality is Modality.CT or volume.call.phase in DYNAMIC
    if max(apart_mm, thick_mm) > (THICKEST_DYNAMIC_MM if is_dynamic else THICKEST_OTHER_MM):
        slices = f"{thick_mm} mm thick" if thick_mm > apart_mm else f"{apart_mm} mm apart"
        yield "slices", f"the slices are {slices}, so small lesions may be missed"
    covered = np.isfinite(volume.values[:, ::4, ::4][anatomy.liver[:, ::4, ::4]])
    if covered.size and covered.mean() < LEAST_COVERAGE:
        yield "coverage", f"only {covered.mean():.0%} of the liver is covered"
    if noise := quality.too_noisy(volume, aligned, parenchyma):
        yield "noise", noise
    if motion := quality.moved(volume, anatomy):
        yield "motion", motion
