"""How a small lesion enhances, from its centre and its edge in all phases together.

In a small lesion the two blur into each other. An enhancing edge around a dark centre then imitates APHE with washout,
and a capsule hides washout. In true washout the part that enhanced most turns dark. In the imitation, one part enhances
and another is dark. The rules for APHE and washout take this into account.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from inference.domain.protocol import Phase
from inference.imaging.statistics import mean
from inference.lesions.samples import Sample, Samples
from inference.lesions.signs.common import from_to

SMALL_MM = 25
# Blur depends on thickness, so a longer lesion is small too if no ball of this width fits into it.
THIN_MM = 20
# From here on APHE alone decides between LR-3 and LR-4, so a mere doubt does not take it away.
DOUBTFUL_BELOW_MM = 20
# Blur leaves the edge of a solid nodule at about 70% of its centre's height. An edge this bright enhances by itself.
RIM_OF_CENTRE = 0.85
# Likewise, an edge with less than this of the centre's darkness is not dark itself.
EDGE_OF_DARK_CENTRE = 0.6
# Washout lasts. A centre that keeps less than this of its darkness in the delayed phase is filling in.
FILLED_IN = 0.3
# These are in units of the least visible difference, which is 10 HU on CT.
FAINT, BLURRED, DARKER, DISTINCT, UNFILLED = 0.5, 0.7, 0.8, 1.5, 3.0


class Appearance(Enum):
    """What a small lesion's centre and edge show."""

    SOLID = auto()
    """The centre itself hyperenhances."""
    RIM = auto()
    """What measures as nonrim APHE is an enhancing edge around a dark centre."""
    RIM_OR_NODULE = auto()
    """What measures as nonrim APHE could as well be a rim, or the nodule of a haemangioma."""
    BLURRED_EDGE = auto()
    """The edge is brighter than the centre, so that only washout is in doubt."""


@dataclass(frozen=True)
class SmallLesion:
    """A small lesion's appearance, and the numbers behind it."""

    appearance: Appearance
    evidence: str
    centre_washout: str | None = None
    """For a solid lesion whose very centre washes out, the evidence of that."""


@dataclass(frozen=True)
class _Layers:
    """The centre and the edge against liver, in the slices through the lesion's middle."""

    sample: Sample
    centre: float
    edge: float

    @classmethod
    def of(cls, sample: Sample) -> "_Layers":
        zones = sample.zones
        return cls(sample, _excess(sample, zones.middle & zones.centre), _excess(sample, zones.middle & ~zones.core))

    @property
    def centre_limit(self) -> float:
        return self.sample.limit_in(self.sample.zones.middle & self.sample.zones.centre)

    @property
    def dark_centre(self) -> bool:
        return (
            self.centre < -DISTINCT * self.sample.visible
            and self.edge > EDGE_OF_DARK_CENTRE * self.centre
            and self.edge - self.centre > BLURRED * self.centre_limit
        )

    def __str__(self) -> str:
        centre, edge = self.sample.contrast(self.centre), self.sample.contrast(self.edge)
        return f"centre {centre} and edge {edge} against liver in the {self.sample.phase} phase"


def read_layers(samples: Samples, nonrim: bool, rim: bool) -> SmallLesion | None:
    """None where the lesion is not small, or blur cannot mislead. `nonrim` and `rim` say where it hyperenhances."""
    arterial, portal = samples.best(Phase.ARTERIAL), samples.best(Phase.PORTAL)
    size_mm = round(samples.zones.long_axis_mm)
    is_small = size_mm < SMALL_MM or 2 * samples.zones.radius_mm < THIN_MM
    if not (is_small and arterial and portal):
        return None
    before, after = _Layers.of(arterial), _Layers.of(portal)
    evidence = f"{before}; {after}"
    if rim:
        return SmallLesion(Appearance.BLURRED_EDGE, evidence)
    encapsulated = any(_Layers.of(each).edge > BLURRED * each.visible for each in samples.late)
    edge_washes_out = all(_Layers.of(each).edge < -DARKER * each.visible for each in samples.venous)
    targetoid = after.dark_centre and not (encapsulated or edge_washes_out)
    if not nonrim:
        blurred = targetoid or (after.dark_centre and before.centre < before.edge)
        return SmallLesion(Appearance.BLURRED_EDGE, evidence) if blurred else None
    if targetoid and before.edge > max(RIM_OF_CENTRE * before.centre, FAINT * arterial.visible):
        return SmallLesion(Appearance.RIM, evidence)
    if size_mm < DOUBTFUL_BELOW_MM and (
        (targetoid and _fills_in(samples, after)) or _bright_beside_unfilled(arterial, portal)
    ):
        return SmallLesion(Appearance.RIM_OR_NODULE, evidence)
    return SmallLesion(Appearance.SOLID, evidence, _washout_of_centre(samples, before))


def _excess(sample: Sample, zone: np.ndarray) -> float:
    return mean(sample.values[zone]) - sample.liver


def _fills_in(samples: Samples, portal: _Layers) -> bool:
    delayed = samples.best(Phase.DELAYED)
    return delayed is not None and _Layers.of(delayed).centre > FILLED_IN * portal.centre


def _bright_beside_unfilled(arterial: Sample, portal: Sample) -> bool:
    """The portal phase's darkest quarter has hardly enhanced, and the part that has enhanced does not wash out."""
    zone = portal.zones.middle & np.isfinite(portal.fine_excess)
    if not zone.any():
        return False
    quarter, half = np.percentile(portal.fine_excess[zone], (25, 50))
    dark, rest = zone & (portal.fine_excess <= quarter), zone & (portal.fine_excess > half)
    return (
        _excess(arterial, dark) < _excess(arterial, rest) / 2
        and _excess(portal, dark) < -portal.limit_in(dark, UNFILLED)
        and _excess(portal, rest) > 0
    )


def _washout_of_centre(samples: Samples, before: _Layers) -> str | None:
    """Blur from the liver hides washout everywhere but in the very centre."""
    if before.centre > max(before.edge, before.centre_limit):
        for after in map(_Layers.of, samples.venous):
            if after.centre < -after.centre_limit:
                return f"the centre goes {from_to(before.sample, before.centre, after.sample, after.centre)}"
    return None
