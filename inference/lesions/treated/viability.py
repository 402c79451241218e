"""The LI-RADS v2024 treatment response of one lesion, by the algorithm for treatments without radiation.

Viable needs masslike enhancement beyond doubt. Nonviable needs evidence for all of the lesion and its margin.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from inference.domain.lesion import Viability
from inference.domain.protocol import Phase
from inference.domain.treatment import Response
from inference.imaging.grid import Grid
from inference.imaging.masks import IN_PLANE, largest_part
from inference.imaging.statistics import median
from inference.lesions.samples import BEYOND_NOISE, Samples, share
from inference.lesions.signs.common import NODULE_ML, PART
from inference.lesions.treated.chord import longest_chord
from inference.lesions.treated.enhancement import OUTLINE_ERROR_MM, Enhancement, Gain

# A smaller nodule may be a vessel, or liver that breathing has moved into the outline.
SMALLEST_VIABLE_MM = 10
# Balls of 10 and 20 mm. Patchy lipiodol may hide a nodule of the first size, and even compact lipiodol in the second.
PATCHY_HIDES_ML, COMPACT_HIDES_ML = 0.5, 4.2
COMPACT_SHARE = 0.5
# Soft tissue is this dense before any contrast, so what stays below it in every pass has not enhanced.
UNENHANCED_TISSUE_HU = 40
# In units of the least enhancement that counts. More noise would hide a nodule that is beyond doubt.
MOST_NOISE = 4.0


def read_viability(samples: Samples, grid: Grid) -> Viability:
    """Whether a lesion has masslike enhancement. `grid` is the aligned study's."""
    seen = Enhancement(samples)
    if not seen.gains:
        return Viability(Response.NONEVALUABLE, "there are no two comparable phases to show enhancement")
    grid = samples.zones.grid_within(grid)
    inside, margin = [*_parts_inside(seen, grid)], [*_part_at_margin(seen, grid)]
    if viable := [each for each in inside + margin if each.response is Response.VIABLE]:
        return max(viable, key=lambda each: each.enhancing_mm or 0)
    if uncertain := max(inside or margin, key=lambda each: each.enhancing_mm or 0, default=None):
        hidden = [*_hidden_by_lipiodol(seen)]
        evidence = "; ".join([uncertain.evidence, *hidden])
        # A blush at the margin says nothing of how much may live within lipiodol.
        return (
            Viability(Response.EQUIVOCAL, evidence) if hidden and not inside else replace(uncertain, evidence=evidence)
        )
    if why := next(_unevaluable(seen), None):
        return Viability(Response.NONEVALUABLE, why)
    if why := next(_doubts(seen), None):
        return Viability(Response.EQUIVOCAL, why)
    if share(seen.hidden, seen.zones.mask) >= PART:
        evidence = "the lipiodol is compact and nothing enhances beside it; CT cannot show enhancement within lipiodol"
        return Viability(Response.NONVIABLE, evidence)
    course = max(seen.gains, key=lambda gain: median(gain.values[seen.deep])).course(seen.deep)
    return Viability(Response.NONVIABLE, f"it goes {course}, with no masslike enhancement in it or at its margin")


def _parts_inside(seen: Enhancement, grid: Grid) -> Iterator[Viability]:
    """The largest masslike part of each pass."""
    for gain in seen.gains:
        if (clear := seen.masslike(gain.clear)).any():
            yield _clear_part(seen, gain, largest_part(clear), grid)
        elif (faint := seen.thick(gain.faint & seen.deep, slices=2)).any():
            part = largest_part(faint)
            evidence = f"a part enhances faintly, {gain.course(part)}"
            yield Viability(Response.EQUIVOCAL, evidence, longest_chord(part, grid), gain.later.phase)


def _part_at_margin(seen: Enhancement, grid: Grid) -> Iterator[Viability]:
    if seen.at_margin.any():
        part = largest_part(seen.at_margin)
        caliper = longest_chord(part, grid)
        washes_out = any(median(each.excess[part]) <= -each.limit for each in seen.samples.venous)
        if washes_out and round(caliper.length_mm) >= SMALLEST_VIABLE_MM:
            yield Viability(Response.VIABLE, "a nodule at its margin has APHE and washout", caliper, Phase.ARTERIAL)
        else:
            evidence = "arterial hyperenhancement at its margin may be tumour or altered perfusion"
            yield Viability(Response.EQUIVOCAL, evidence, caliper, Phase.ARTERIAL)


def _clear_part(seen: Enhancement, gain: Gain, part: np.ndarray, grid: Grid) -> Viability:
    # Blur carries enhancement into dead tissue, so the part ends at half its height. A large one is a mosaic, whose
    # fainter pieces live too.
    half = float(np.percentile(gain.values[part], 90)) / 2
    is_large = np.count_nonzero(part) * seen.zones.voxel_ml >= NODULE_ML
    level = max(gain.least, min(half, 3 * gain.least) if is_large else half)
    living = ndimage.binary_closing(gain.values >= level, IN_PLANE)  # noise leaves holes
    living = seen.thick(living & seen.zones.mask)
    measured = ndimage.binary_propagation(part & living, mask=living)
    caliper = longest_chord(measured if measured.any() else part, grid)
    caliper = replace(caliper, length_mm=min(caliper.length_mm, seen.zones.long_axis_mm))
    is_no_liver = seen.thick(part & (seen.deep | seen.hyperenhancing), slices=seen.slices_of_a_mass).any()
    if not is_no_liver:
        response, what = Response.EQUIVOCAL, "a part too thin to tell from a rim or from liver goes"
    elif round(caliper.length_mm) < SMALLEST_VIABLE_MM:
        response, what = Response.EQUIVOCAL, f"a part too small to be sure of (under {SMALLEST_VIABLE_MM} mm) goes"
    else:
        response, what = Response.VIABLE, "a masslike part goes"
    return Viability(response, f"{what} {gain.course(part)}", caliper, gain.later.phase)


def _unevaluable(seen: Enhancement) -> Iterator[str]:
    """Why the study could not have shown masslike enhancement."""
    samples = seen.samples
    if not samples.of(Phase.ARTERIAL):
        yield samples.missing(Phase.ARTERIAL)
    if not all(each.complete for each in (seen.before, *seen.enhanced) if each):
        yield "the phases do not cover all of it"
    if seen.before and (conflict := samples.scale_conflict(seen.before, *seen.enhanced)):
        yield conflict
    if seen.thick(seen.deep).any():
        if not samples.late:
            yield f"{samples.missing(Phase.PORTAL, Phase.DELAYED)} to show slow enhancement"
        if not all(BEYOND_NOISE * gain.noise <= MOST_NOISE * gain.least for gain in seen.gains):
            yield "noise would hide enhancement"
    elif share(seen.hidden, seen.zones.mask) < PART:
        yield "it is too small for these slices"
    before = seen.before
    if before and samples.late and not any(each.liver - before.liver > 2 * before.visible for each in samples.late):
        yield "the liver itself barely enhances"


def _doubts(seen: Enhancement) -> Iterator[str]:
    """Why a lesion without a masslike part is not shown to be dead."""
    zones, tissue = seen.zones, seen.thick(seen.deep)
    for gain in seen.gains:
        if median(gain.values[tissue]) >= gain.least:
            yield f"it enhances faintly, {gain.course(tissue)}"
    yield from _hidden_by_lipiodol(seen)
    if seen.before is None and tissue.any():
        brightest = np.fmax.reduce([each.smooth for each in seen.enhanced])
        if not seen.samples.is_ct or seen.thick(tissue & (brightest > UNENHANCED_TISSUE_HU), slices=2).any():
            yield "without an unenhanced phase, its soft tissue is not shown to lack enhancement"
    if (zones.other_lesions & (zones.depth_mm > -OUTLINE_ERROR_MM)).any():
        yield "another lesion touches it, and may be tumour at its margin"


def _hidden_by_lipiodol(seen: Enhancement) -> Iterator[str]:
    zones = seen.zones
    hidden = seen.hidden & zones.interior
    hidden_ml = np.count_nonzero(seen.hidden & zones.mask) * zones.voxel_ml
    is_patchy = share(seen.dense, hidden) < COMPACT_SHARE or seen.has_gap
    is_much = hidden_ml >= PATCHY_HIDES_ML or share(seen.hidden, zones.mask) >= PART
    if hidden_ml >= COMPACT_HIDES_ML or (is_patchy and is_much):
        yield f"lipiodol may hide enhancement in {share(seen.hidden, zones.mask):.0%} of it, which MR would show"
