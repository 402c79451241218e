"""What a solid lesion does after the arterial phase: washout, a capsule, delayed central enhancement."""

from itertools import chain

import numpy as np

from inference.domain.lesion import Feature, Observation
from inference.domain.protocol import Agent, Phase
from inference.imaging.statistics import median
from inference.lesions.samples import Sample, Samples, share
from inference.lesions.signs.arterial import hyperenhancing
from inference.lesions.signs.common import (
    DARKER,
    MOST_OF_THE_EDGE,
    from_to,
    is_part,
    least_enhancement,
    share_of_edge,
    unless_nodular,
)
from inference.lesions.signs.small import Appearance, SmallLesion

SMALLEST_LAYERED_RADIUS_MM = 5.0
CLEAR_OF_BLUR_RADIUS_MM = 8.0
CAPSULE_WITHIN_MM = 3.5
# Where less of the edge borders on liver, nothing can be said about most of it.
LEAST_EDGE_IN_LIVER = 1 / 3


def washout(samples: Samples, small: SmallLesion | None, *, edge_enhances: bool) -> list[Observation]:
    """Nonperipheral and peripheral washout. `edge_enhances` says that the lesion has a bright rim or nodules."""
    features = Feature.NONPERIPHERAL_WASHOUT, Feature.PERIPHERAL_WASHOUT
    if not samples.venous:
        phases = [Phase.PORTAL] if samples.agent is Agent.GADOXETATE else [Phase.PORTAL, Phase.DELAYED]
        return [Observation.unknown(feature, samples.missing(*phases)) for feature in features]
    dynamic = samples.of(Phase.ARTERIAL) + samples.venous
    pairs = [
        (earlier, later)
        for index, later in enumerate(dynamic)
        for earlier in dynamic[:index]
        if later.phase is not Phase.ARTERIAL
    ]
    if not pairs:
        why = f"{samples.missing(Phase.ARTERIAL)} to compare with"
        return [Observation.unknown(feature, why) for feature in features]

    peripheral = _first_present([_peripheral_washout(earlier, later) for earlier, later in pairs])
    if peripheral.present:
        return [Observation.of(Feature.NONPERIPHERAL_WASHOUT, False, "only the periphery washes out"), peripheral]
    precontrast, zones = samples.best(Phase.PRECONTRAST), samples.zones
    # A rim or a nodule that fades as the liver brightens around a dark centre is no washout. The inside has to show it.
    parts = [zones.body] if edge_enhances else [zones.interior, zones.core]
    findings = chain(
        (_whole_washes_out(*pair, precontrast, zone) for pair in pairs for zone in parts),
        (_part_washes_out(*pair, precontrast) for pair in pairs if not edge_enhances),
    )
    found = next(filter(None, findings), small.centre_washout if small else None)
    if found and small and small.appearance is not Appearance.SOLID:
        why = f"at this size an enhancing edge blurs into the centre: {small.evidence}"
        return [Observation.unknown(features[0], why), peripheral]
    course = ", ".join(f"{each.contrast(each.core - each.liver)} ({each.phase})" for each in dynamic)
    return [Observation.of(features[0], bool(found), found or f"the core against liver: {course}"), peripheral]


def _first_present(observations: list[Observation]) -> Observation:
    return next((each for each in observations if each.present), observations[-1])


def _whole_washes_out(earlier: Sample, later: Sample, precontrast: Sample | None, zone: np.ndarray) -> str | None:
    """From as bright as liver, or brighter, to darker. What was dark all along has not washed out."""
    before, after = (median(each.values[zone]) - each.liver for each in (earlier, later))
    if not (_as_bright_as_liver(earlier, before) and after < -later.limit_in(zone, DARKER)):
        return None
    if precontrast:
        rise = max(earlier.liver + before, later.liver + after) - median(precontrast.values[zone])
        if rise < least_enhancement(precontrast, later):
            return None
    return f"it goes {from_to(earlier, before, later, after)}"


def _as_bright_as_liver(sample: Sample, excess: float) -> bool:
    alike = sample.visible / 2
    if excess > alike:
        return True
    # A bright wall around a dark centre averages to liver's value, and so does a dark lesion that is small enough.
    least = -alike if sample.zones.radius_mm >= CLEAR_OF_BLUR_RADIUS_MM else 0
    return excess >= least and sample.core - sample.liver > -alike


def _part_washes_out(earlier: Sample, later: Sample, precontrast: Sample | None) -> str | None:
    zones = later.zones
    if not is_part(hyperenhancing(earlier, precontrast), zones.interior, zones):
        return None
    # Averaging makes the border of a bright nodule and a dark centre seem to wash out. The finer image does not.
    fell = (earlier.excess > 0) & (earlier.fine_excess > -earlier.visible / 2) & zones.interior
    fell &= (later.excess < -later.limit) & (later.fine_excess < -later.visible / 2)
    if not is_part(fell, zones.interior, zones):
        return None
    before, after = median(earlier.excess[fell]), median(later.excess[fell])
    return f"{share(fell, zones.interior):.0%} of the lesion goes {from_to(earlier, before, later, after)}"


def layers(sample: Sample) -> tuple[float, float]:
    """The periphery and the centre, against liver."""
    zones = sample.zones
    return median(sample.values[zones.periphery]) - sample.liver, median(sample.values[zones.centre]) - sample.liver


def _peripheral_washout(earlier: Sample, later: Sample) -> Observation:
    zones = later.zones
    if zones.radius_mm < SMALLEST_LAYERED_RADIUS_MM:
        return Observation.unknown(Feature.PERIPHERAL_WASHOUT, "too small to tell the periphery from the centre")
    (edge_before, centre_before), (edge, centre) = layers(earlier), layers(later)
    limit = later.limit_in(zones.centre)
    present = (
        edge_before > -earlier.visible / 2
        and edge < -later.limit_in(zones.periphery) / 2
        and centre - edge > limit
        and centre > -limit
        # The centre of a mass that enhanced throughout is no target, however unevenly it washes out.
        and centre_before < edge_before
    )
    evidence = (
        f"{later.phase} phase: periphery {later.contrast(edge)} and centre {later.contrast(centre)} against liver"
    )
    return Observation.of(Feature.PERIPHERAL_WASHOUT, present, evidence)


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
    first, last = samples.best(Phase.ARTERIAL) or early[0], delayed[-1]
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
    seen = _first_present([_capsule(sample) for sample in samples.late])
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
    return Observation.of(Feature.CAPSULE, present, evidence)


def portal_hypoenhancement(samples: Samples) -> Observation:
    """The lesion is darker than liver in the portal phase."""
    portal = samples.best(Phase.PORTAL)
    if portal is None:
        return Observation.unknown(Feature.PORTAL_HYPOENHANCEMENT, samples.missing(Phase.PORTAL))
    present = portal.lesion < portal.liver - portal.limit_in(samples.zones.interior)
    evidence = f"{portal.amount(portal.lesion)} against {portal.amount(portal.liver)} in liver"
    return Observation.of(Feature.PORTAL_HYPOENHANCEMENT, present, evidence)
