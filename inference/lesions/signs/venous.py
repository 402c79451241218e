"""What a solid lesion does after the arterial phase: washout, a capsule, delayed central enhancement."""

import numpy as np

from inference.lesions.lesion import Feature, Observation
from inference.lesions.samples import Sample, Samples, median, share
from inference.lesions.signs.arterial import hyperenhancing
from inference.lesions.signs.common import MOST_OF_THE_EDGE, PART, is_part, least_enhancement, relative_gain
from inference.phases.protocol import Agent, Phase

# A slip of registration puts liver into the edge of any dark lesion, which then seems to go from equal to dark. So
# a part that was never brighter than liver has to be larger than such a slip.
ISOENHANCING_PART = 0.4
SMALLEST_LAYERED_RADIUS_MM = 5.0
CAPSULE_WITHIN_MM = 3.5
# Where less of the edge borders on liver, nothing can be said about most of it.
LEAST_EDGE_IN_LIVER = 1 / 3


def washout(samples: Samples) -> list[Observation]:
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

    precontrast = samples.best(Phase.PRECONTRAST)
    peripheral = _first_present([_peripheral_washout(earlier, later) for earlier, later in pairs])
    if peripheral.present:
        return [Observation.of(Feature.NONPERIPHERAL_WASHOUT, False, "only the periphery washes out"), peripheral]
    return [_first_present([_washout(earlier, later, precontrast) for earlier, later in pairs]), peripheral]


def _first_present(observations: list[Observation]) -> Observation:
    return next((each for each in observations if each.present), observations[-1])


def _washout(earlier: Sample, later: Sample, precontrast: Sample | None) -> Observation:
    """From as bright as liver, or brighter, to darker. What was dark all along has not washed out."""
    site = later.site
    fell = (later.excess < -later.limit) & (relative_gain(earlier, later) < -later.limit)
    if precontrast:
        rise = np.fmax(earlier.smooth, later.smooth) - precontrast.smooth
        fell &= ~(rise < least_enhancement(precontrast, later))
    from_bright = fell & (earlier.excess > earlier.limit / 2)
    from_equal = fell & (earlier.excess > -earlier.visible / 2)
    arterial_mass = is_part(hyperenhancing(earlier, precontrast), site.interior, site)
    if is_part(from_equal if arterial_mass else from_bright, site.interior, site, PART) or (
        share(from_equal, site.core) >= ISOENHANCING_PART
    ):
        where = from_equal & site.interior
        before, after = median(earlier.excess[where]), median(later.excess[where])
        evidence = (
            f"{share(where, site.interior):.0%} of the lesion goes from {earlier.contrast(before)}"
            f" against liver in the {earlier.phase} phase to {later.contrast(after)} in the "
            f"{later.phase} phase"
        )
        return Observation.of(Feature.NONPERIPHERAL_WASHOUT, True, evidence)

    readings = []
    for zone in (site.core, site.interior):
        before, after = (median(each.values[zone]) - each.liver for each in (earlier, later))
        limit = later.limit_in(zone)
        present = after < -limit and before > -earlier.visible / 2 and before - after > limit
        if present and precontrast:
            rise = max(earlier.liver + before, later.liver + after) - median(precontrast.values[zone])
            present = not rise < least_enhancement(precontrast, later)
        evidence = (
            f"{earlier.contrast(before)} against liver in the {earlier.phase} phase, {later.contrast(after)} in the "
            f"{later.phase} phase"
        )
        readings.append(Observation.of(Feature.NONPERIPHERAL_WASHOUT, present, evidence))
    return _first_present(readings)


def layers(sample: Sample) -> tuple[float, float]:
    """The periphery and the centre, against liver."""
    site = sample.site
    return median(sample.values[site.periphery]) - sample.liver, median(sample.values[site.centre]) - sample.liver


def _peripheral_washout(earlier: Sample, later: Sample) -> Observation:
    site = later.site
    if site.radius_mm < SMALLEST_LAYERED_RADIUS_MM:
        return Observation.unknown(Feature.PERIPHERAL_WASHOUT, "too small to tell the periphery from the centre")
    (edge_before, centre_before), (edge, centre) = layers(earlier), layers(later)
    limit = later.limit_in(site.centre)
    present = (
        edge_before > -earlier.visible / 2
        and edge < -limit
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
    feature, site = Feature.DELAYED_CENTRAL_ENHANCEMENT, samples.site
    delayed, early = samples.of(Phase.DELAYED, Phase.TRANSITIONAL), samples.of(Phase.ARTERIAL, Phase.PORTAL)
    if not delayed:
        return Observation.unknown(feature, samples.missing(Phase.DELAYED))
    if not early:
        return Observation.unknown(feature, f"{samples.missing(Phase.ARTERIAL, Phase.PORTAL)} to compare with")
    if site.radius_mm < SMALLEST_LAYERED_RADIUS_MM:
        return Observation.unknown(feature, "too small to tell the periphery from the centre")
    first, last = samples.best(Phase.ARTERIAL) or early[0], delayed[-1]
    (edge_before, centre_before), (edge, centre) = layers(first), layers(last)
    limit = last.limit_in(site.centre)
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


def capsule(samples: Samples) -> Observation:
    if not samples.late:
        return Observation.unknown(Feature.CAPSULE, samples.missing(Phase.PORTAL, Phase.DELAYED))
    return _first_present([_capsule(sample) for sample in samples.late])


def _capsule(sample: Sample) -> Observation:
    """A thin layer at the edge that is brighter than the lesion within and than the liver just beyond."""
    site = sample.site
    if site.radius_mm < CAPSULE_WITHIN_MM:
        return Observation.unknown(Feature.CAPSULE, "too small to show a capsule")
    inner_mm = min(CAPSULE_WITHIN_MM, site.rim_mm)
    edge, limit = sample.profiles(-CAPSULE_WITHIN_MM, inner_mm)
    beyond = np.fmin.reduce(sample.profiles(-CAPSULE_WITHIN_MM - 4, -CAPSULE_WITHIN_MM)[0], axis=1)
    within = np.fmin.reduce(sample.profiles(inner_mm, inner_mm + 4)[0], axis=1)
    in_liver = np.isfinite(beyond)
    if in_liver.mean() < LEAST_EDGE_IN_LIVER:
        return Observation.unknown(Feature.CAPSULE, "too little of the edge borders on liver")
    within = np.where(np.isfinite(within), within, sample.core - sample.liver)
    height = edge - np.fmax(np.fmax(beyond, within), 0)[:, None]
    around = share((height > limit).any(1), in_liver)
    evidence = f"{sample.phase} phase: a bright layer along {around:.0%} of the edge"
    if present := around >= MOST_OF_THE_EDGE:
        evidence += f", at {sample.contrast(median(np.fmax.reduce(edge[in_liver], axis=1)))} against liver"
    return Observation.of(Feature.CAPSULE, present, evidence)


def portal_hypoenhancement(samples: Samples) -> Observation:
    portal = samples.best(Phase.PORTAL)
    if portal is None:
        return Observation.unknown(Feature.PORTAL_HYPOENHANCEMENT, samples.missing(Phase.PORTAL))
    present = portal.lesion < portal.liver - portal.limit_in(samples.site.interior)
    evidence = f"{portal.amount(portal.lesion)} against {portal.amount(portal.liver)} in liver"
    return Observation.of(Feature.PORTAL_HYPOENHANCEMENT, present, evidence)
