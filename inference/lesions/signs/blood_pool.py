"""The two ways in which a haemangioma enhances. Both are held to the aorta, which a tumour does not keep up with."""

from itertools import pairwise

import numpy as np

from inference.lesions.lesion import Feature, Observation
from inference.lesions.samples import Sample, Samples, median, share
from inference.lesions.signs.common import PART
from inference.phases.protocol import Phase

# How far from liver to blood a puddle must get. Small ones are dimmed by partial volume.
NEAR_BLOOD = 0.5
# The puddles must spread by half, and by a twentieth of the lesion: more than noise and registration do.
SPREAD = 1.5
LEAST_SPREAD = 0.05
# A ring that is closed from the start is a rim, not nodules.
OPEN_RING = 0.85


def _like_blood(sample: Sample, blood: float) -> np.ndarray:
    return np.asarray(sample.excess > max(NEAR_BLOOD * (blood - sample.liver), sample.limit))


def peripheral_nodular_enhancement(samples: Samples) -> Observation:
    feature, site = Feature.PERIPHERAL_NODULAR_ENHANCEMENT, samples.site
    passes = [each for each in (samples.best(Phase.ARTERIAL), samples.best(Phase.PORTAL)) if each]
    passes += samples.of(Phase.DELAYED)[-1:]
    if len(passes) < 2:
        return Observation.unknown(feature, "it takes two enhanced phases to see nodules spread")
    bloods = [blood for each in passes if (blood := samples.blood(each)) is not None]
    if len(bloods) < len(passes):
        return Observation.unknown(feature, "the aorta was not found, so the blood pool is unknown")

    venous, venous_blood = next((s, b) for s, b in zip(passes, bloods, strict=True) if s.phase is not Phase.ARTERIAL)
    puddles = _like_blood(venous, venous_blood) & site.mask
    # Late on, blood is barely brighter than liver: then filled means no longer darker than liver.
    filled = [each.excess > (-each.limit / 2 if each.phase is Phase.DELAYED else each.limit) for each in passes]
    shares = [share(where, site.mask) for where in filled]
    first, last = passes[0], passes[-1]
    early = (filled[0] & site.mask) if shares[0] > 0.02 else puddles
    sectors = site.sector[early & (site.sector >= 0)]
    around = len(np.unique(sectors)) / (int(site.sector.max()) + 1)
    present = (
        share(puddles, site.mask) >= PART
        and share(site.centre, early) < share(site.centre, site.mask)
        and around <= OPEN_RING
        # What has not filled yet is as dark as unenhanced blood, where a tumour's tissue enhances throughout.
        and median(first.excess[site.centre]) < -first.visible
        and shares[-1] >= max(SPREAD * shares[0], shares[0] + LEAST_SPREAD)
        and all(later >= earlier for earlier, later in pairwise(shares))
        and share(last.excess < -last.limit, early) < PART
    )
    steps = ", ".join(f"{part:.0%} ({each.phase})" for part, each in zip(shares, passes, strict=True))
    evidence = (
        f"{share(puddles, site.mask):.0%} of the lesion is near the blood pool ({venous.amount(venous_blood)}) in the "
        f"{venous.phase} phase; filled: {steps}"
    )
    return Observation.of(feature, present, evidence)


def follows_blood_pool(samples: Samples) -> Observation:
    feature = Feature.FOLLOWS_BLOOD_POOL
    passes = []
    for phase in (Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED):
        if (sample := samples.best(phase)) is None:
            return Observation.unknown(feature, samples.missing(phase))
        if (blood := samples.blood(sample)) is None:
            return Observation.unknown(feature, "the aorta was not found, so the blood pool is unknown")
        passes.append((sample, blood))
    present = all(
        each.core - each.liver > max(NEAR_BLOOD * (blood - each.liver), each.limit_in(samples.site.core))
        for each, blood in passes
    )
    pairs = ", ".join(f"{each.core:.0f} and {each.amount(blood)} ({each.phase})" for each, blood in passes)
    return Observation.of(feature, present, f"lesion and aorta: {pairs}")
