"""Arterial phase hyperenhancement (APHE), rim or nonrim."""

from dataclasses import dataclass

import numpy as np

from inference.domain.lesion import Feature, Observation
from inference.domain.protocol import ArterialTiming, Phase
from inference.imaging.statistics import median
from inference.lesions.samples import Sample, Samples, share
from inference.lesions.signs.common import MOST_OF_THE_EDGE, is_part, relative_gain, share_of_edge

# A rim often lies just outside a mask that was drawn on the portal phase.
RIM_OUTSIDE_MM = 3.0
# Below this, a rim and what it surrounds fall into the same voxels.
SMALLEST_TARGET_RADIUS_MM = 2.5
# In a smaller lesion, a patch inside cannot be told from a bulge of the rim.
PATCHY_FROM_RIM_MM = 6.0
# With this much of the core enhancing, it is a mass around a scar or necrosis.
THICK_RIND = 0.45


def hyperenhancing(arterial: Sample, precontrast: Sample | None) -> np.ndarray:
    """Brighter than liver, and not because it was so before contrast."""
    bright = arterial.excess > arterial.limit
    if precontrast is None:
        return bright
    return bright & ~(relative_gain(precontrast, arterial) < arterial.limit / 2)


@dataclass(frozen=True)
class _Reading:
    nonrim: bool
    rim: bool
    strength: float
    body: str
    edge: str


def aphe(samples: Samples) -> list[Observation]:
    passes = samples.of(Phase.ARTERIAL)
    if not passes:
        why = samples.missing(Phase.ARTERIAL)
        return [Observation.unknown(Feature.NONRIM_APHE, why), Observation.unknown(Feature.RIM_APHE, why)]
    precontrast = samples.best(Phase.PRECONTRAST)
    # A mass that enhances throughout in one pass may show only its feeding edge in an earlier one.
    best = max((_read(each, precontrast) for each in passes), key=lambda r: (r.nonrim, r.rim, r.strength))
    body = best.body
    if best.rim:
        body = "the hyperenhancement is a rim"
    elif best.nonrim and precontrast is None:
        body += "; no precontrast phase to rule out that it was bright before"
    elif not best.nonrim and only_early(samples):
        body += "; the arterial phase is early, and may miss it"
    return [
        Observation.of(Feature.NONRIM_APHE, best.nonrim, body),
        Observation.of(Feature.RIM_APHE, best.rim, best.edge),
    ]


def only_early(samples: Samples) -> bool:
    return {each.volume.call.arterial_timing for each in samples.of(Phase.ARTERIAL)} == {ArterialTiming.EARLY}


def _read(arterial: Sample, precontrast: Sample | None) -> _Reading:
    site = arterial.site
    bright = hyperenhancing(arterial, precontrast)
    whole, where = max(
        (_hyperenhancement(arterial, precontrast, zone), name)
        for zone, name in ((site.interior, "lesion"), (site.core, "core"))
    )
    part = is_part(bright, site.interior, site)
    excess = arterial.lesion - arterial.liver
    if part:
        body = (
            f"{share(bright, site.interior):.0%} of the lesion is brighter than liver in the arterial phase, by "
            f"{arterial.contrast(median(arterial.excess[bright & site.interior]))}"
        )
    else:
        value = arterial.core if where == "core" and whole > 1 else arterial.lesion
        body = f"arterial phase: {arterial.amount(value)} against {arterial.amount(arterial.liver)} in liver"
        if value - arterial.liver > arterial.limit and whole <= 1:
            body += ", but as bright before contrast"

    around, peak = _ring(arterial, precontrast)
    inside = median(arterial.values[site.body]) - arterial.liver
    # Blur carries a rim a little way in, so the inside counts as enhancing only where it comes near the rim's height.
    patches = bright & (np.fmin(arterial.excess, arterial.fine_excess) > peak / 2)
    filled = (
        inside > min(0.45 * peak, peak - 1.5 * arterial.visible)
        or share(patches, site.core) >= THICK_RIND
        or (site.rim_mm >= PATCHY_FROM_RIM_MM and is_part(patches, site.body, site))
    )
    rim = around >= MOST_OF_THE_EDGE and not filled and site.radius_mm >= SMALLEST_TARGET_RADIUS_MM
    edge = f"{around:.0%} of the edge is brighter than liver in the arterial phase"
    if around >= MOST_OF_THE_EDGE:
        edge += f", by {arterial.contrast(peak)}; " + (
            "the inside is not distinctly darker" if filled else f"the inside is at {arterial.contrast(inside)}"
        )
    return _Reading((part or whole > 1) and not rim, rim, excess / arterial.limit, body, edge)


def _hyperenhancement(arterial: Sample, precontrast: Sample | None, zone: np.ndarray) -> float:
    """A zone's average, in units of the least that counts."""
    excess = median(arterial.values[zone]) - arterial.liver
    if precontrast and (gain := median(relative_gain(precontrast, arterial)[zone])) < excess / 2:
        excess = 2 * gain
    return float(np.nan_to_num(excess / arterial.limit_in(zone)))


def _ring(arterial: Sample, precontrast: Sample | None) -> tuple[float, float]:
    """The share of sectors with a hyperenhancing layer near the edge, and that layer's usual height."""
    depths_mm = -RIM_OUTSIDE_MM, arterial.site.rim_mm
    excess, noise = arterial.profiles(*depths_mm)
    if precontrast:
        before = np.array([median(layer) for layer in precontrast.profiles(*depths_mm)[0].T])
        excess = excess - np.fmax(before, 0)
    seen = np.isfinite(excess).any(1)
    return share_of_edge(excess[seen], noise[seen], arterial.visible), median(np.fmax.reduce(excess, axis=1))
