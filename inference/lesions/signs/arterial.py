"""Arterial phase hyperenhancement (APHE), rim or nonrim."""

from dataclasses import dataclass

import numpy as np

from inference.domain.lesion import Feature, Observation
from inference.domain.protocol import ArterialTiming, Phase
from inference.imaging.statistics import median
from inference.lesions.samples import Sample, Samples, share
from inference.lesions.signs.common import MOST_OF_THE_EDGE, PART, is_part, relative_gain, share_of_edge, unless_nodular
from inference.lesions.signs.small import Appearance, SmallLesion

# A rim often lies just outside a mask that was drawn on the portal phase.
RIM_OUTSIDE_MM = 3.0
# Below this, a rim and what it surrounds fall into the same voxels.
SMALLEST_TARGET_RADIUS_MM = 2.5
# In a smaller lesion, a patch inside cannot be told from a bulge of the rim.
PATCHY_FROM_RIM_MM = 6.0
# With this much of the core enhancing, it is a mass around a scar or necrosis.
THICK_RIND = 0.45
IS_A_RIM = "the hyperenhancement is a rim"


def hyperenhancing(arterial: Sample, precontrast: Sample | None) -> np.ndarray:
    """Brighter than liver, and not because it was so before contrast."""
    bright = arterial.excess > arterial.limit
    if precontrast is None:
        return bright
    return bright & ~(relative_gain(precontrast, arterial) < arterial.limit / 2)


@dataclass(frozen=True)
class Hyperenhancement:
    """Where a lesion is brighter than liver in one arterial pass."""

    nonrim: bool
    rim: bool
    strength: float
    """The lesion's difference from liver, in units of the least that counts."""
    body_evidence: str
    edge_evidence: str


def measure_hyperenhancement(samples: Samples) -> Hyperenhancement | None:
    """Of the arterial pass that shows the most. None without an arterial phase."""
    passes = (_read(each, samples.baseline(each)) for each in samples.of(Phase.ARTERIAL))
    # A mass that enhances throughout in one pass may show only its feeding edge in an earlier one.
    return max(passes, key=lambda each: (each.nonrim, each.rim, each.strength), default=None)


def aphe(
    samples: Samples, bright: Hyperenhancement | None, small: SmallLesion | None, *, nodular: bool
) -> list[Observation]:
    """Nonrim and rim APHE. `nodular` says that the lesion has peripheral nodular enhancement."""
    nonrim, rim = Feature.NONRIM_APHE, Feature.RIM_APHE
    if bright is None:
        return [Observation.unknown(feature, samples.missing(Phase.ARTERIAL)) for feature in (nonrim, rim)]
    if small and small.appearance is Appearance.RIM:
        return [Observation.of(nonrim, False, IS_A_RIM), Observation.of(rim, True, small.evidence)]
    if small and small.appearance is Appearance.RIM_OR_NODULE:
        why = "too small to tell from a rim or a haemangioma's nodule beside a part that enhances late"
        body = Observation.unknown(nonrim, f"{why}: {small.evidence}")
    else:
        body = unless_nodular(nonrim, bright.nonrim, _body_evidence(samples, bright), nodular)
    return [body, unless_nodular(rim, bright.rim, bright.edge_evidence, nodular)]


def _body_evidence(samples: Samples, bright: Hyperenhancement) -> str:
    if bright.rim:
        return IS_A_RIM
    if bright.nonrim and samples.best(Phase.PRECONTRAST) is None:
        return f"{bright.body_evidence}; no precontrast phase to rule out that it was bright before"
    if not bright.nonrim and only_early(samples):
        return f"{bright.body_evidence}; the arterial phase is early, and may miss it"
    return bright.body_evidence


def only_early(samples: Samples) -> bool:
    """Whether there are arterial passes, and all of them are early."""
    return {each.volume.call.arterial_timing for each in samples.of(Phase.ARTERIAL)} == {ArterialTiming.EARLY}


def _read(arterial: Sample, precontrast: Sample | None) -> Hyperenhancement:
    zones = arterial.zones
    bright = hyperenhancing(arterial, precontrast)
    whole, where = max(
        (_zone_strength(arterial, precontrast, zone), name)
        for zone, name in ((zones.interior, "lesion"), (zones.core, "core"))
    )
    # In a late pass the portal branches and uneven perfusion make a tenth of any piece of liver as bright.
    part = is_part(bright, zones.interior, zones, PART + share(bright, zones.liver))
    excess = arterial.lesion - arterial.liver
    if part:
        body = (
            f"{share(bright, zones.interior):.0%} of the lesion is brighter than liver in the arterial phase, by "
            f"{arterial.contrast(median(arterial.excess[bright & zones.interior]))}"
        )
    else:
        value = arterial.core if where == "core" and whole > 1 else arterial.lesion
        body = f"arterial phase: {arterial.amount(value)} against {arterial.amount(arterial.liver)} in liver"
        if value - arterial.liver > arterial.limit and whole <= 1:
            body += ", but as bright before contrast"

    around, peak = _ring(arterial, precontrast)
    inside = median(arterial.values[zones.body]) - arterial.liver
    # Blur carries a rim a little way in, so the inside counts as enhancing only where it comes near the rim's height.
    patches = bright & (np.fmin(arterial.excess, arterial.fine_excess) > peak / 2)
    filled = (
        inside > min(0.45 * peak, peak - 1.5 * arterial.visible)
        or share(patches, zones.core) >= THICK_RIND
        or (zones.rim_mm >= PATCHY_FROM_RIM_MM and is_part(patches, zones.body, zones))
    )
    rim = around >= MOST_OF_THE_EDGE and not filled and zones.radius_mm >= SMALLEST_TARGET_RADIUS_MM
    edge = f"{around:.0%} of the edge is brighter than liver in the arterial phase"
    if around >= MOST_OF_THE_EDGE:
        edge += f", by {arterial.contrast(peak)}; " + (
            "the inside is not distinctly darker" if filled else f"the inside is at {arterial.contrast(inside)}"
        )
    return Hyperenhancement((part or whole > 1) and not rim, rim, excess / arterial.limit, body, edge)


def _zone_strength(arterial: Sample, precontrast: Sample | None, zone: np.ndarray) -> float:
    """A zone's average, in units of the least that counts."""
    excess = median(arterial.values[zone]) - arterial.liver
    if precontrast and (gain := median(relative_gain(precontrast, arterial)[zone])) < excess / 2:
        excess = 2 * gain
    return float(np.nan_to_num(excess / arterial.limit_in(zone)))


def _ring(arterial: Sample, precontrast: Sample | None) -> tuple[float, float]:
    """The share of sectors with a hyperenhancing layer near the edge, and that layer's usual height."""
    depths_mm = -RIM_OUTSIDE_MM, arterial.zones.rim_mm
    excess, noise = arterial.profiles(*depths_mm)
    if precontrast:
        before = np.array([median(layer) for layer in precontrast.profiles(*depths_mm)[0].T])
        excess = excess - np.fmax(before, 0)
    seen = np.isfinite(excess).any(1)
    return share_of_edge(excess[seen], noise[seen], arterial.visible), median(np.fmax.reduce(excess, axis=1))
