"""A second reading of a small lesion, whose edge and centre blur into each other.

An enhancing edge around a dark centre then imitates APHE with washout, and a capsule hides washout. The phases together
tell them apart: what washes out is what enhanced most, whereas in the imitation one part enhances and another is dark.
"""

from dataclasses import dataclass

import numpy as np

from inference.domain.lesion import Feature, Observation
from inference.domain.protocol import Phase
from inference.imaging.statistics import mean
from inference.lesions.samples import Sample, Samples
from inference.lesions.signs.venous import DARKER, from_to

SMALL_MM = 25
# Blur goes by thickness, so a longer lesion is small too if no ball of this width fits into it.
THIN_MM = 20
# From here on APHE alone decides between LR-3 and LR-4, so a mere doubt does not take it away.
DOUBTFUL_BELOW_MM = 20
# Blur leaves the edge of a solid nodule at about 70% of its centre's height. An edge this bright has more of its own.
RIM_OF_CENTRE = 0.85
# By the same token, an edge with less than this of the centre's darkness is not dark itself.
EDGE_OF_DARK_CENTRE = 0.6
# Washout lasts. A centre that keeps less than this of its darkness in the delayed phase is filling in.
FILLED_IN = 0.3
# These are in units of the least visible difference, which is 10 HU on CT.
FAINT, BLURRED, DISTINCT, UNFILLED = 0.5, 0.7, 1.5, 3.0

APHE, RIM, WASHOUT = Feature.NONRIM_APHE, Feature.RIM_APHE, Feature.NONPERIPHERAL_WASHOUT


@dataclass(frozen=True)
class _Layers:
    """The centre and the edge against liver, in the slices through the lesion's middle."""

    sample: Sample
    centre: float
    edge: float

    @classmethod
    def of(cls, sample: Sample) -> "_Layers":
        site = sample.site
        return cls(sample, _excess(sample, site.middle & site.centre), _excess(sample, site.middle & ~site.core))

    def centre_limit(self, visibility: float) -> float:
        return self.sample.limit_in(self.sample.site.middle & self.sample.site.centre, visibility)

    @property
    def dark_centre(self) -> bool:
        return (
            self.centre < -DISTINCT * self.sample.visible
            and self.edge > EDGE_OF_DARK_CENTRE * self.centre
            and self.edge - self.centre > BLURRED * self.centre_limit(1)
        )

    def __str__(self) -> str:
        centre, edge = self.sample.contrast(self.centre), self.sample.contrast(self.edge)
        return f"centre {centre} and edge {edge} against liver in the {self.sample.phase} phase"


def reread(samples: Samples, found: list[Observation]) -> list[Observation]:
    present = {each.feature for each in found if each.present}
    revised = {each.feature: each for each in _revisions(samples, present)}
    return [revised.get(each.feature, each) for each in found]


def _revisions(samples: Samples, present: set[Feature]) -> list[Observation]:
    arterial, portal = samples.best(Phase.ARTERIAL), samples.best(Phase.PORTAL)
    size_mm = round(samples.site.long_axis_mm)
    is_small = size_mm < SMALL_MM or 2 * samples.site.radius_mm < THIN_MM
    if not is_small or not (arterial and portal) or Feature.PERIPHERAL_NODULAR_ENHANCEMENT in present:
        return []
    before, after = _Layers.of(arterial), _Layers.of(portal)
    course = f"{before}; {after}"
    blurred = [Observation.unknown(WASHOUT, f"at this size an enhancing edge blurs into the centre: {course}")]
    no_washout = blurred if WASHOUT in present else []
    if RIM in present:
        return no_washout
    encapsulated = any(_Layers.of(each).edge > BLURRED * each.visible for each in samples.late)
    edge_washes_out = all(_Layers.of(each).edge < -DARKER * each.visible for each in samples.venous)
    target = after.dark_centre and not (encapsulated or edge_washes_out)
    if APHE not in present:
        return no_washout if target or (after.dark_centre and before.centre < before.edge) else []
    if target and before.edge > max(RIM_OF_CENTRE * before.centre, FAINT * arterial.visible):
        rim = [Observation.of(APHE, False, "the hyperenhancement is a rim"), Observation.of(RIM, True, course)]
        return rim + no_washout
    if size_mm < DOUBTFUL_BELOW_MM and (
        (target and _fills_in(samples, after)) or _bright_beside_unfilled(arterial, portal)
    ):
        why = f"too small to tell from a rim or a haemangioma's nodule beside a part that enhances late: {course}"
        return [Observation.unknown(APHE, why), *no_washout]
    if not present & {WASHOUT, Feature.PERIPHERAL_WASHOUT}:
        return _washout_of_centre(samples, before, FAINT if encapsulated else DARKER)
    return []


def _excess(sample: Sample, zone: np.ndarray) -> float:
    return mean(sample.values[zone]) - sample.liver


def _fills_in(samples: Samples, portal: _Layers) -> bool:
    delayed = samples.best(Phase.DELAYED)
    return delayed is not None and _Layers.of(delayed).centre > FILLED_IN * portal.centre


def _bright_beside_unfilled(arterial: Sample, portal: Sample) -> bool:
    """The portal phase's darkest quarter has hardly enhanced, and what has does not wash out."""
    zone = portal.site.middle & np.isfinite(portal.fine_excess)
    if not zone.any():
        return False
    quarter, half = np.percentile(portal.fine_excess[zone], (25, 50))
    dark, rest = zone & (portal.fine_excess <= quarter), zone & (portal.fine_excess > half)
    return (
        _excess(arterial, dark) < _excess(arterial, rest) / 2
        and _excess(portal, dark) < -portal.limit_in(dark, UNFILLED)
        and _excess(portal, rest) > 0
    )


def _washout_of_centre(samples: Samples, before: _Layers, visibility: float) -> list[Observation]:
    """Liver or a capsule brightens all but the very centre, and a capsule even that."""
    if before.centre > max(before.edge, before.centre_limit(1)):
        for after in map(_Layers.of, samples.venous):
            if after.centre < -after.centre_limit(visibility):
                course = from_to(before.sample, before.centre, after.sample, after.centre)
                return [Observation.of(WASHOUT, True, f"the centre goes {course}")]
    return []
