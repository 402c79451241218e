"""What a solid lesion does after the arterial phase: a capsule, delayed central enhancement, hypoenhancement."""

import numpy as np

from inference.domain.lesion import Feature, Observation, Presence
from inference.domain.protocol import Phase
from inference.imaging.statistics import median
from inference.lesions.samples import Sample, Samples
from inference.lesions.signs.common import MOST_OF_THE_EDGE, share_of_edge, unless_nodular

SMALLEST_LAYERED_RADIUS_MM = 5.0
CAPSULE_WITHIN_MM = 3.5
# Where less of the edge borders on liver, nothing can be said about most of it.
LEAST_EDGE_IN_LIVER = 1 / 3
# LI-RADS asks for most of the edge. Beyond half a reader may see that, though the measurement is not sure of it.
DOUBTFUL_EDGE = 1 / 2


def first_present(observations: list[Observation]) -> Observation:
    """The first observation in which the feature is present, or else the last."""
    return next((each for each in observations if each.present), observations[-1])


def layers(sample: Sample) -> tuple[float, float]:
    """The periphery and the centre, against liver."""
    zones = sample.zones
    return median(sample.values[zones.periphery]) - sample.liver, median(sample.values[zones.centre]) - sample.liver


def delayed_central_enhancement(samples: Samples) -> Observation:
    """The centre starts darker than the periphery, gains, and ends brighter."""
    feature, zones = Feature.DELAYED_CENTRAL_ENHANCEMENT, samples.zones
    delayed, early = samples.of(Phase.DELAYED, Phase.TRANSITIONAL), samples.of(Phase.ARTERIAL, Phase.PORTAL)
    if not delayed:
        return Observation.unknown(feature, samples.missing(Phase.DELAYED))
    if not early:
        return Observation.unknown(feature, f"{samples.missing(Phase.ARTERIAL, Phase.PORTAL)} to compare with")
    if zones.radius_mm < SMALLEST_LAYERED_RADIUS_MM:
        return Observation.unknown(feature, "too small to tell the periphery from the centre")
    last = delayed[-1]
    first = samples.on_scale_of(samples.best(Phase.ARTERIAL) or early[0], last)
    (edge_before, centre_before), (edge, centre) = layers(first), layers(last)
    limit = last.limit_in(zones.centre)
    present = (
        centre - edge > limit
        and centre_before < edge_before
        and centre + last.liver - (centre_before + first.liver) > limit
    )
    evidence = (
        f"the centre goes from {first.contrast(centre_before)} against liver in the {first.phase} phase to "
        f"{last.contrast(centre)} in the {last.phase} phase, when the periphery is at {last.contrast(edge)}"
    )
    return Observation.of(feature, present, evidence)


def capsule(samples: Samples, *, nodular: bool) -> Observation:
    """An enhancing capsule in the portal phase or later."""
    if not samples.late:
        return Observation.unknown(Feature.CAPSULE, samples.missing(Phase.PORTAL, Phase.DELAYED))
    seen = max(map(_capsule, samples.late), key=lambda each: (each.present, each.presence is not Presence.ABSENT))
    return unless_nodular(Feature.CAPSULE, True, seen.evidence, nodular) if seen.present else seen


def _capsule(sample: Sample) -> Observation:
    """A thin layer at the edge that is brighter than the lesion within and than the liver just beyond."""
    zones = sample.zones
    if zones.radius_mm < CAPSULE_WITHIN_MM:
        return Observation.unknown(Feature.CAPSULE, "too small to show a capsule")
    inner_mm = min(CAPSULE_WITHIN_MM, zones.rim_mm)
    edge, noise = sample.profiles(-CAPSULE_WITHIN_MM, inner_mm)
    beyond = np.fmin.reduce(sample.profiles(-CAPSULE_WITHIN_MM - 4, -CAPSULE_WITHIN_MM)[0], axis=1)
    within = np.fmin.reduce(sample.profiles(inner_mm, inner_mm + 4)[0], axis=1)
    in_liver = np.isfinite(beyond)
    if in_liver.mean() < LEAST_EDGE_IN_LIVER:
        return Observation.unknown(Feature.CAPSULE, "too little of the edge borders on liver")
    within = np.where(np.isfinite(within), within, sample.core - sample.liver)
    height = edge - np.fmax(np.fmax(beyond, within), 0)[:, None]
    around = share_of_edge(height[in_liver], noise[in_liver], sample.visible)
    evidence = f"{sample.phase} phase: a bright layer along {around:.0%} of the edge"
    if present := around >= MOST_OF_THE_EDGE:
        evidence += f", at {sample.contrast(median(np.fmax.reduce(edge[in_liver], axis=1)))} against liver"
    elif around > DOUBTFUL_EDGE:
        return Observation.unknown(Feature.CAPSULE, f"too incomplete to be sure: {evidence}, where two thirds count")
    return Observation.of(Feature.CAPSULE, present, evidence)


def portal_hypoenhancement(samples: Samples) -> Observation:
    """The lesion is darker than liver in the portal phase."""
    portal = samples.best(Phase.PORTAL)
    if portal is None:
        return Observation.unknown(Feature.PORTAL_HYPOENHANCEMENT, samples.missing(Phase.PORTAL))
    present = portal.steps(portal.lesion) <= -portal.least_steps(samples.zones.interior)
    evidence = f"{portal.amount(portal.lesion)} against {portal.amount(portal.liver)} in liver"
    return Observation.of(Feature.PORTAL_HYPOENHANCEMENT, present, evidence)
