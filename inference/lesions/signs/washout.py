"""Washout, peripheral or not. It is decided on the rounded numbers that its evidence prints."""

from collections.abc import Iterator

import numpy as np

from inference.domain.lesion import Feature, Observation, Presence
from inference.domain.protocol import Phase
from inference.imaging.statistics import median
from inference.lesions.samples import Sample, Samples, share
from inference.lesions.signs.arterial import hyperenhancing
from inference.lesions.signs.common import from_to, is_part, least_enhancement
from inference.lesions.signs.small import Appearance, SmallLesion
from inference.lesions.signs.venous import SMALLEST_LAYERED_RADIUS_MM, first_present, layers

WASHOUT = Feature.NONPERIPHERAL_WASHOUT
# Within half of the least visible difference, in HU or in percent, a lesion is as bright as liver.
ALIKE_STEPS = 5

Pair = tuple[Sample, Sample]


def washout(samples: Samples, small: SmallLesion | None, *, edge_enhances: bool) -> list[Observation]:
    """Nonperipheral and peripheral washout. `edge_enhances` says that the lesion has a bright rim or nodules."""
    features = WASHOUT, Feature.PERIPHERAL_WASHOUT
    if not samples.venous:
        return [Observation.unknown(feature, samples.missing(*samples.venous_phases)) for feature in features]
    pairs = _pairs(samples, samples.venous)
    if not pairs:
        why = f"{samples.missing(Phase.ARTERIAL)} to compare with"
        return [Observation.unknown(feature, why) for feature in features]

    peripheral = first_present([_peripheral_washout(*pair) for pair in pairs])
    if peripheral.present:
        return [Observation.of(WASHOUT, False, f"only the periphery washes out; {peripheral.evidence}"), peripheral]
    found = _nonperipheral(samples, pairs, small, edge_enhances)
    if found.presence is Presence.ABSENT and samples.agent_is_unknown and samples.of(Phase.DELAYED):
        late = _nonperipheral(samples, _pairs(samples, samples.late), None, edge_enhances)
        if late.present:
            found = Observation.unknown(WASHOUT, f"the agent is unknown, and gadoxetate imitates it: {late.evidence}")
    return [found, peripheral]


def _pairs(samples: Samples, venous: list[Sample]) -> list[Pair]:
    """Each venous pass, with each enhanced pass before it."""
    arterial = samples.of(Phase.ARTERIAL)
    return [(earlier, later) for index, later in enumerate(venous) for earlier in arterial + venous[:index]]


def _nonperipheral(samples: Samples, pairs: list[Pair], small: SmallLesion | None, edge_enhances: bool) -> Observation:
    zones = samples.zones
    # A rim or a nodule that fades as the liver brightens around a dark centre is no washout. The inside has to show it.
    parts = {"the inside": zones.body} if edge_enhances else {"the lesion": zones.interior, "the core": zones.core}
    # From where it is brightest to where it is darkest says most.
    pairs = sorted(pairs, key=lambda pair: (pair[1].steps(pair[1].lesion), -pair[0].steps(pair[0].lesion)))
    wholes = [_whole(samples, *pair, name, zone) for name, zone in parts.items() for pair in pairs]

    def evidence() -> Iterator[str | None]:
        yield from (seen.evidence for seen in wholes if seen.present)
        if not edge_enhances:
            yield from (_part_washes_out(*pair, samples.baseline(pair[0])) for pair in pairs)
        yield small.centre_washout if small else None

    if found := next(filter(None, evidence()), None):
        if small and small.appearance is not Appearance.SOLID:
            why = f"at this size an enhancing edge blurs into the centre: {small.evidence}"
            return Observation.unknown(WASHOUT, why)
        return Observation.of(WASHOUT, True, found)
    return next((seen for seen in wholes if seen.presence is Presence.NOT_ASSESSABLE), wholes[0])


def _whole(samples: Samples, earlier: Sample, later: Sample, name: str, zone: np.ndarray) -> Observation:
    """From as bright as liver, or brighter, to darker. What was dark all along has not washed out."""
    values = [(each, median(each.values[zone])) for each in (earlier, later)]
    (before, after), unit = (each.steps(value) for each, value in values), later.unit
    if np.isnan(before + after):
        return Observation.of(WASHOUT, False, f"{name} is too thin to measure")
    least = later.least_steps(zone)
    course = (
        f"{name} goes from {before:+.0f}{unit} against liver in the {earlier.phase} phase to {after:+.0f}{unit} in the "
        f"{later.phase} phase, where -{least:.0f}{unit} counts"
    )
    if after >= -ALIKE_STEPS:
        return Observation.of(WASHOUT, False, course)
    if before < -ALIKE_STEPS:
        return Observation.of(WASHOUT, False, f"{course}, but it was already darker than liver")
    # A bright wall around a dark centre averages to liver's value.
    if before <= ALIKE_STEPS and (core := earlier.steps(earlier.core)) < -ALIKE_STEPS:
        return Observation.of(WASHOUT, False, f"{course}, but its core was already at {core:+.0f}{unit}")
    if not any(_has_enhanced(samples, each, value, zone) for each, value in values):
        return Observation.of(WASHOUT, False, f"{course}, but it is not shown to have enhanced")
    if after > -least:
        return Observation.unknown(WASHOUT, f"too faint to be sure: {course}")
    return Observation.of(WASHOUT, True, course)


def _has_enhanced(samples: Samples, sample: Sample, value: float, zone: np.ndarray) -> bool:
    before = samples.baseline(sample)
    return before is None or not value - median(before.values[zone]) < least_enhancement(before, sample)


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
