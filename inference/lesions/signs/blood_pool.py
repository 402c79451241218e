"""The two ways in which a haemangioma enhances. Both compare it with the aorta, which a tumour does not match."""

import numpy as np

from inference.domain.lesion import Feature, Observation
from inference.domain.protocol import Agent, Phase
from inference.imaging.statistics import median
from inference.lesions.samples import Sample, Samples, share

# The share of the way from liver to blood that a lesion must reach. Less is asked of nodules: partial volume dims them.
NEAR_BLOOD = 0.5
NODULES_NEAR_BLOOD = 0.35
LEAST_NODULES = 0.04
# Networks outline the dark part of a haemangioma, and may leave its nodules outside.
NODULES_OUTSIDE_MM = 1.5
# From the arterial to the portal phase they grow by a quarter; by the delayed phase they reach into the centre.
SPREAD = 1.25
FILLS_IN = 0.25
FULL_OF_BLOOD = 0.75
LEAST_UNFILLED = 0.25
# What has not filled has no blood supply yet, where a tumour's tissue enhances throughout.
UNFILLED_OF_LIVERS_ENHANCEMENT = 0.4
UNFILLED_OF_LIVER = 0.6
NO_AORTA = "the aorta was not found, so the blood pool is unknown"


def peripheral_nodular_enhancement(samples: Samples) -> Observation:
    """Nodules at the edge that are nearly as bright as blood, and spread into an unenhanced centre."""
    feature, zones = Feature.PERIPHERAL_NODULAR_ENHANCEMENT, samples.zones
    phases = Phase.ARTERIAL, Phase.PORTAL, Phase.TRANSITIONAL if samples.of(Phase.TRANSITIONAL) else Phase.DELAYED
    passes = [each for each in map(samples.best, phases) if each]
    if len(passes) < 2:
        return Observation.unknown(feature, "it takes two enhanced phases to see nodules spread")
    first, last = passes[0], passes[-1]
    venous = next(each for each in passes if each.phase is not Phase.ARTERIAL)
    blood, last_blood = samples.blood(venous), samples.blood(last)
    if blood is None or last_blood is None:
        return Observation.unknown(feature, NO_AORTA)

    nodules = (first.fine_excess > 1.5 * first.limit) & (zones.depth_mm > -NODULES_OUTSIDE_MM)
    if nodules.sum() / zones.mask.sum() < LEAST_NODULES:
        return Observation.of(feature, False, f"no bright nodules in the {first.phase} phase")
    cores = nodules & (first.fine_excess >= median(first.fine_excess[nodules]))
    first_peak, brightest = (float(np.percentile(np.nan_to_num(s.fine_excess[cores]), 75)) for s in (first, venous))
    # Late on, blood is little brighter than liver, and with gadoxetate it is darker.
    full = min(-last.visible / 2, FULL_OF_BLOOD * last_blood - last.liver if samples.agent is Agent.GADOXETATE else 0)
    unfilled = _unfilled(samples, venous) & zones.core
    if last is venous:
        before, after = (
            share(each.fine_excess > max(peak / 2, each.limit), zones.mask)
            for each, peak in ((first, first_peak), (last, brightest))
        )
        spreads, spread = after > SPREAD * before, f"they go from {before:.0%} of the lesion to {after:.0%}"
    else:
        # Necrosis and pus stay dark.
        filled = share(last.excess > full, unfilled)
        spreads, spread = filled >= FILLS_IN, f"{filled:.0%} of the dark centre then fills"
    present = (
        spreads
        and brightest > max(NODULES_NEAR_BLOOD * (blood - venous.liver), venous.visible)
        and share(nodules, zones.centre) < 0.5
        and share(unfilled, zones.core) >= LEAST_UNFILLED
        and median(last.fine_excess[nodules]) > full
    )
    evidence = (
        f"the parts that enhance first reach {venous.amount(venous.liver + brightest)} in the {venous.phase} phase, "
        f"when the aorta has {venous.amount(blood)}; {spread}"
    )
    return Observation.of(feature, present, evidence)


def _unfilled(samples: Samples, venous: Sample) -> np.ndarray:
    precontrast = samples.best(Phase.PRECONTRAST)
    if precontrast is None or samples.scale_conflict(precontrast, venous):
        return np.asarray(venous.fine_excess < (UNFILLED_OF_LIVER - 1) * venous.liver)
    level = precontrast.core + UNFILLED_OF_LIVERS_ENHANCEMENT * (venous.liver - precontrast.liver)
    return np.asarray(venous.fine_excess + venous.liver < min(level, venous.liver - 2 * venous.visible))


def follows_blood_pool(samples: Samples) -> Observation:
    """The core stays near the aorta's value in the arterial, portal and delayed phases."""
    feature = Feature.FOLLOWS_BLOOD_POOL
    passes = []
    for phase in (Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED):
        if (sample := samples.best(phase)) is None:
            return Observation.unknown(feature, samples.missing(phase))
        if (blood := samples.blood(sample)) is None:
            return Observation.unknown(feature, NO_AORTA)
        passes.append((sample, blood))
    present = all(
        each.core - each.liver > max(NEAR_BLOOD * (blood - each.liver), each.limit_in(samples.zones.core))
        for each, blood in passes
    )
    pairs = ", ".join(f"{each.core:.0f} and {each.amount(blood)} ({each.phase})" for each, blood in passes)
    return Observation.of(feature, present, f"lesion and aorta: {pairs}")
