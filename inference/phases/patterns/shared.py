"""What the patterns of CT and MR have in common."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from inference.domain.protocol import ArterialTiming, Phase
from inference.phases.enhancement import Levels
from inference.phases.evidence import LEANING, PhaseEvidence
from inference.phases.passes import Pass

# The aorta's enhancement over the portal vein's and the liver's, which are about 1 and 2 in the portal phase.
# Under the first of each pair a pass is not arterial, and from the second it clearly is.
ARTERIAL_OVER_VEIN = (1.15, 1.4)
ARTERIAL_OVER_LIVER = (2.6, 3.4)
SURELY_ARTERIAL_OVER_LIVER = 6.0  # where no portal vein was found
FALLEN_AORTA_SHARE = 0.85  # of its peak
FILLED_SHARE = 0.25  # of the aorta's enhancement, in the portal vein and the spleen of a late arterial phase
LIVER_OF_VEIN = 1 / 3  # blood and the space that contrast reaches make up about a third of the liver
MIXED_CAVA_SHARE = 0.8  # of the aorta's enhancement: the bolus has been round the body
# Of the blood's enhancement in the portal phase. By three minutes a half to two thirds is left.
SURELY_DELAYED_SHARE, LIKELY_DELAYED_SHARE = 0.72, 0.85


@dataclass(frozen=True)
class Patterns:
    """What the measured enhancement says about the passes of a study."""

    evidence: Mapping[Pass, PhaseEvidence]
    rises: Mapping[Pass, Levels]
    """Enhancement over the unenhanced pass."""
    taken_up: tuple[Pass, ...] = ()
    """Passes in which the liver has enhanced more than blood, as only a hepatobiliary agent makes it."""


def seen(what: str, best: Phase | None, also: Collection[Phase] = (), *, binding: bool = True) -> PhaseEvidence:
    """Evidence from the pixels. Unless it is not `binding`, it rules out every phase but `best` and `also`."""
    return PhaseEvidence(what, best, frozenset(also) - {best}, LEANING, binding)


def with_figures(evidence: PhaseEvidence, levels: Levels, unit: str) -> PhaseEvidence:
    """Turns the evidence's reason into a sentence that quotes the measured levels."""
    return replace(evidence, reason=f"The images show {evidence.reason} ({levels.describe(unit)}).")


def at_least(value: float | None, least: float) -> bool:
    """Whether a value was measured and reaches the limit."""
    return value is not None and value >= least


def arterial(rise: Levels, all_rises: Collection[Levels], filled: float = math.inf) -> PhaseEvidence | None:
    """The evidence for an arterial phase, or None if the aorta does not stand out from portal vein and liver.

    Both ratios must agree, since a thrombosed vein or a fatty liver mimics the arterial phase in one of them.
    `filled` is an enhancement at which the portal vein counts as filled however bright the aorta is.
    """
    aorta = rise.aorta or 0.0
    if aorta <= 0 or at_least(rise.vena_cava, MIXED_CAVA_SHARE * aorta):
        return None
    over_vein, over_liver = (None if x is None else aorta / max(x, aorta / 100) for x in (rise.portal_vein, rise.liver))
    ratios = [(r, limits) for r, limits in ((over_vein, ARTERIAL_OVER_VEIN), (over_liver, ARTERIAL_OVER_LIVER)) if r]
    if not ratios or any(ratio < low for ratio, (low, _) in ratios):
        return None
    clear = [ratio >= high for ratio, (_, high) in ratios]
    is_sure = sum(clear) == 2 or (all(clear) and at_least(over_liver, SURELY_ARTERIAL_OVER_LIVER))
    timing = ArterialTiming.LATE if _has_reached_the_vein(rise, filled) else ArterialTiming.EARLY
    if not is_sure or _is_past_the_peak(rise, all_rises):
        best = Phase.ARTERIAL if any(clear) else Phase.PORTAL
        between = seen("the change from arterial to portal", best, {Phase.ARTERIAL, Phase.PORTAL})
        return replace(between, arterial_timing=timing)
    return replace(seen(f"the {timing} arterial phase", Phase.ARTERIAL), arterial_timing=timing)


def _has_reached_the_vein(rise: Levels, filled: float) -> bool:
    """Whether the portal vein has filled, which two of the vein, the spleen and the liver must show.

    No one of them is enough. The spleen enhances before it drains into the vein. An unfilled vein is hard to see, so
    the arteries beside it get outlined in its place, and a shunt fills it early. The liver gets a fraction of the
    vein's enhancement, and more where a tumour fills it.
    """
    least = min(FILLED_SHARE * (rise.aorta or 0.0), filled)
    signs = at_least(rise.portal_vein, least), at_least(rise.spleen, least), at_least(rise.liver, LIVER_OF_VEIN * least)
    return sum(signs) >= 2


def _is_past_the_peak(rise: Levels, all_rises: Collection[Levels]) -> bool:
    """Another pass has a brighter aorta, and this one's liver is half-way to its own peak."""
    aorta_peak, liver_peak = max(r.aorta or 0 for r in all_rises), max(r.liver or 0 for r in all_rises)
    return (rise.aorta or 0) < FALLEN_AORTA_SHARE * aorta_peak and at_least(rise.liver, liver_peak / 2)
