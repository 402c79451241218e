"""What a lesion holds: fluid, dead tissue or lipiodol."""

import numpy as np
from scipy import ndimage

from inference.domain.lesion import Feature, Observation
from inference.domain.protocol import Phase
from inference.imaging.statistics import median, smoothed
from inference.lesions.samples import BEYOND_NOISE, Sample, Samples, share
from inference.lesions.signs.common import PART, least_enhancement, unless_nodular
from inference.lesions.signs.solid_part import solid_part

# Simple fluid, as in the ACR's guidance on incidental liver lesions. Below that, fat or lung is mixed in.
WATER_HU = (-5.0, 20.0)
# A large cyst is not lifted by the liver around it, and a large liquefied tumour comes close to 20 HU.
LARGE_CYST_MM = 40
LARGE_CYST_HU = 15.0
FEWEST_CORE_VOXELS = 4
# A cyst has no wall: within the blur of the scanner it goes from fluid to liver. Tumour around necrosis is wider.
SHARP_EDGE_MM = 2.0
EDGE_LEVELS = (0.25, 0.75)
# The most that the content may vary, as a share of its difference from liver.
UNIFORM_WITHIN = 0.15
# From this depth on, most of the periphery and all of the core are clear of the liver around them.
THICK_PERIPHERY_MM = 5.0
NECROTIC_SHARE = 0.15
SMALLEST_NECROTIC_MM = 20
# Unenhanced liver, blood clot and iron stay under 100 HU; lipiodol is several hundred.
DENSE_HU = 130.0
DENSE_BEYOND_NOISE = 4.5
# More than the specks of calcium in an untreated tumour.
DENSE_SHARE = 0.02
DENSE_ML = 10.0
# Lipiodol looks unlike any lesion a network has seen, so the outline may run around it.
DENSE_REACH_MM = 5.0


def water_attenuation(samples: Samples) -> Observation:
    """The core measures like simple fluid in every CT phase."""
    feature, core = Feature.WATER_ATTENUATION, samples.zones.core
    usable = [each for each in samples.all if each.complete and each.resolves]
    if not usable or core.sum() < FEWEST_CORE_VOXELS:
        return Observation.unknown(feature, "too small for these slices, or not wholly covered")
    highest = max(usable, key=lambda each: each.core)
    lowest = min(each.core for each in usable)
    most_hu = LARGE_CYST_HU if samples.zones.long_axis_mm >= LARGE_CYST_MM else WATER_HU[1]
    present = WATER_HU[0] <= lowest and highest.core + float(highest.error(int(core.sum()))) <= most_hu
    values = ", ".join(f"{each.amount(each.core)} ({each.phase})" for each in usable)
    return Observation.of(feature, present, f"the core measures {values}")


def no_enhancement(samples: Samples) -> Observation:
    """Neither the core, nor a part, nor the wall takes up contrast."""
    feature, zones = Feature.NO_ENHANCEMENT, samples.zones
    before = samples.best(Phase.PRECONTRAST)
    if before is None:
        return Observation.unknown(feature, samples.missing(Phase.PRECONTRAST))
    if not samples.late:
        return Observation.unknown(feature, samples.missing(Phase.PORTAL, Phase.DELAYED))
    enhanced = samples.of(Phase.ARTERIAL) + samples.late
    if conflict := samples.scale_conflict(before, *enhanced):
        return Observation.unknown(feature, conflict)
    # Liver that a thick slice mixes in would hide the enhancement.
    if not before.resolves:
        return Observation.unknown(feature, f"too small for the precontrast slices of {before.slice_mm:g} mm")
    if not any(each.liver - before.liver > 2 * before.visible for each in samples.late):
        return Observation.unknown(feature, "the liver itself barely enhances")

    after = max(enhanced, key=lambda each: each.core)
    rise, least = after.core - before.core, least_enhancement(before, after)
    evidence = (
        f"the core goes from {before.amount(before.core)} before contrast to {after.amount(after.core)} in the "
        f"{after.phase} phase"
    )
    if not rise < least:
        return Observation.of(feature, False, evidence)
    if not samples.is_ct and rise < -least:
        return Observation.unknown(feature, f"{evidence}, a loss of signal that contrast does not explain")
    for each in samples.late:
        noise = BEYOND_NOISE * float(np.hypot(before.smooth_noise, each.smooth_noise))
        risen = _inner_smooth(each) - _inner_smooth(before) > max(2 * least_enhancement(before, each), noise)
        if (part := share(risen, zones.core)) >= PART:
            return Observation.of(feature, False, f"{part:.0%} of the core enhances in the {each.phase} phase")
        wall = median((each.values - before.values)[zones.periphery])
        if zones.rim_mm >= THICK_PERIPHERY_MM and wall > (each.liver - before.liver) / 2:
            return Observation.of(feature, False, f"the wall enhances in the {each.phase} phase")
    if not (before.complete and after.complete):
        return Observation.unknown(feature, "the phases do not cover all of the lesion")
    return Observation.of(feature, True, evidence)


def _inner_smooth(sample: Sample) -> np.ndarray:
    """In a small lesion `smooth` holds liver even at the core, where the plain values do not."""
    if sample.zones.rim_mm >= THICK_PERIPHERY_MM:
        return sample.smooth
    return smoothed(sample.values, sample.zones.core, 2 / sample.zones.spacing_mm)


def sharp_and_uniform(samples: Samples) -> Observation:
    """The margin is sharp and the content even, with no solid part, as in a simple cyst."""
    feature, zones = Feature.SHARP_AND_UNIFORM, samples.zones
    usable = [each for each in samples.all if each.complete and each.phase not in (Phase.DWI, Phase.ADC)]
    # A wall or a nodule shows once it has enhanced; failing that, on T2.
    usable = [each for each in usable if each in samples.late] or usable
    if not usable or zones.core.sum() < FEWEST_CORE_VOXELS:
        return Observation.unknown(feature, "too small for these slices, or not wholly covered")
    sample = max(usable, key=lambda each: abs(each.core - each.liver) / each.limit)
    depth = sample.core - sample.liver
    if abs(depth) < 2 * sample.limit:
        return Observation.unknown(feature, "too faint to judge its margin")

    unlike = np.abs(_inner_smooth(sample) - sample.core) > max(UNIFORM_WITHIN * abs(depth), sample.limit)
    uneven = share(unlike, zones.core)
    width_mm = _edge_width_mm(sample)
    allowed_mm = SHARP_EDGE_MM + float(zones.spacing_mm[1]) / 2
    evidence = (
        f"the margin is {width_mm:.1f} mm wide (sharp up to {allowed_mm:.1f} mm), and {uneven:.0%} of the core "
        f"differs from the rest ({sample.phase})"
    )
    present = width_mm <= allowed_mm and uneven < PART / 2
    if present and (solid := solid_part(samples)):
        return Observation.of(feature, False, solid)
    return Observation.of(feature, present, evidence)


def _edge_width_mm(sample: Sample) -> float:
    """From the areas that two grey levels enclose in the widest slice, so that the mask's own edge plays no part."""
    zones = sample.zones
    index = int((zones.depth_mm.clip(0) ** 2).sum((1, 2)).argmax())
    near = zones.tissue[index] & (zones.depth_mm[index] > -6)
    level = (sample.values[index] - sample.core) / (sample.liver - sample.core)
    # A median keeps edges as they are, and takes out the noise.
    level = ndimage.median_filter(np.where(near, np.nan_to_num(level, nan=1), 1), size=3)
    radii_mm = []
    for threshold in EDGE_LEVELS:
        labels, _ = ndimage.label(level < threshold)
        joined = np.isin(labels, labels[zones.core[index] & (labels > 0)])
        radii_mm.append(np.sqrt(joined.sum() * zones.spacing_mm[1:].prod() / np.pi))
    return float(radii_mm[1] - radii_mm[0])


def necrosis(samples: Samples, *, nodular: bool) -> Observation:
    """Part of the core never enhances, while another part clearly does."""
    feature, zones = Feature.NECROSIS, samples.zones
    before = samples.best(Phase.PRECONTRAST)
    if before is None or not samples.late:
        phases = [Phase.PORTAL, Phase.DELAYED] if before else [Phase.PRECONTRAST]
        return Observation.unknown(feature, samples.missing(*phases))
    if zones.long_axis_mm < max(SMALLEST_NECROTIC_MM, 3 * before.slice_mm):
        return Observation.unknown(feature, "too small to tell dead tissue from living")
    last, enhanced = samples.late[-1], samples.of(Phase.ARTERIAL) + samples.late
    if conflict := samples.scale_conflict(before, *enhanced):
        return Observation.unknown(feature, conflict)
    rise = np.fmax.reduce([each.smooth for each in enhanced]) - before.smooth
    least = least_enhancement(before, last)
    dead, living = share(rise < least, zones.core), share(rise > 2 * least, zones.core)
    evidence = f"{dead:.0%} of the core never enhances, and {living:.0%} clearly does"
    return unless_nodular(feature, dead >= NECROTIC_SHARE and living >= PART, evidence, nodular)


def lipiodol(samples: Samples) -> Observation:
    """Very dense material in or at the lesion, as after chemoembolisation.

    Calcium looks the same, and a calcified mass is better left to a radiologist than graded.
    """
    feature, zones = Feature.LIPIODOL, samples.zones
    if not samples.all:
        return Observation.unknown(feature, "no phase covers the lesion and nearby liver")
    if before := samples.best(Phase.PRECONTRAST):
        level = max(DENSE_HU, before.liver + DENSE_BEYOND_NOISE * before.noise)
        dense, when = before.values > level, f"over {level:.0f} HU before contrast"
        # A rib that slips into the outline in one phase does not do so in all.
        for each in samples.late:
            dense &= ndimage.maximum_filter(each.values > level, size=3)
    else:
        last = (samples.late or samples.all)[-1]
        level = beyond_blood_hu(samples, last)
        dense, when = last.values > level, f"over {level:.0f} HU, denser than blood, in the {last.phase} phase"
    dense &= zones.interior | (zones.safe & (zones.depth_mm > -DENSE_REACH_MM))
    voxels = int(dense.sum())
    present = voxels >= max(DENSE_SHARE * zones.mask.sum(), 3) or voxels * zones.voxel_ml >= DENSE_ML
    return Observation.of(feature, bool(present), f"{voxels * zones.voxel_ml:.1f} mL in and at the lesion is {when}")


def beyond_blood_hu(samples: Samples, sample: Sample) -> float:
    """A density that no tissue reaches in this pass: nothing that enhances gets denser than the blood that feeds it."""
    blood = max(samples.blood(sample) or 2 * sample.liver, sample.liver + 50, DENSE_HU)
    return blood + max(40, DENSE_BEYOND_NOISE * sample.noise)
