"""Phases on CT, from attenuation in Hounsfield units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from inference.domain.protocol import Phase
from inference.phases.enhancement import Levels
from inference.phases.evidence import PhaseEvidence
from inference.phases.passes import BEST_KEV, Pass
from inference.phases.patterns.shared import (
    LIKELY_DELAYED_SHARE,
    MIXED_CAVA_SHARE,
    SURELY_DELAYED_SHARE,
    Patterns,
    arterial,
    at_least,
    seen,
    with_figures,
)

UNENHANCED_HU = Levels(aorta=42, portal_vein=42, vena_cava=42, liver=55, spleen=48, kidney=33)
UNENHANCED_BLOOD_MAX_HU = 65.0  # even with a high haematocrit
UNENHANCED_KIDNEY_MAX_HU = 60.0  # the kidneys hold iodine long after the blood has lost it
# The rest are enhancements. A usual dose at 120 kVp raises blood by 90 to 130 in the portal phase, and by 60 at 3 min.
SURELY_PORTAL_HU, LIKELY_PORTAL_HU, LIKELY_DELAYED_HU = 115.0, 75.0, 55.0
FAINTEST_HU = 15.0  # unenhanced blood differs by as much between patients
FILLED_PORTAL_VEIN_HU = 60.0  # it is then plainly brighter than the liver
PORTAL_SHARE_OF_BOLUS = 0.3  # of the arterial pass's aorta, whatever the dose; a delayed phase has less
SAME_LIVER_HU = 3.0
FADING_SECONDS = 40.0  # a delayed phase never follows the portal one sooner
# Iodine is about 1.2 times as bright at 100 kVp as at 120, 1.6 times at 80 kVp, and twice at 50 keV.
USUAL_KVP, KVP_EXPONENT, KEV_EXPONENT = 120.0, 1.1, 2.1
VENOUS = frozenset({Phase.PORTAL, Phase.DELAYED})


def patterns_on_ct(passes: Sequence[Pass]) -> Patterns:
    """What the attenuation of vessels and organs says about the phase of each measured CT pass."""
    levels = {p: p.measured.levels for p in passes if p.measured and p.measured.levels.aorta is not None}
    found = {p: evidence for p in levels if (evidence := _dark_blood(levels[p]))}
    unenhanced = [p for p in found if found[p].best is Phase.PRECONTRAST]
    own_liver = next((levels[p].liver for p in unenhanced if levels[p].liver is not None), UNENHANCED_HU.liver)
    rises = {p: levels[p].above(replace(UNENHANCED_HU, liver=own_liver)) for p in levels if p not in found}
    for p, rise in rises.items():
        if evidence := arterial(rise, rises.values(), FILLED_PORTAL_VEIN_HU * _iodine_gain(p)):
            found[p] = evidence
    venous = {p: rise for p, rise in rises.items() if p not in found}
    bolus_hu = max((rise.aorta or 0.0 for p, rise in rises.items() if p not in venous), default=None)
    found |= {p: _venous(p, venous, bolus_hu) for p in venous}
    return Patterns({p: with_figures(evidence, levels[p], " HU") for p, evidence in found.items()}, rises)


def _dark_blood(levels: Levels) -> PhaseEvidence | None:
    """The evidence from an aorta without contrast, or None if it has some."""
    if at_least(levels.aorta, UNENHANCED_BLOOD_MAX_HU):
        return None
    if not at_least(levels.kidney, UNENHANCED_KIDNEY_MAX_HU):
        return seen("no contrast", Phase.PRECONTRAST)
    # The iodine may be from a test bolus, or from yesterday's scan.
    best = Phase.DELAYED if at_least(levels.above(UNENHANCED_HU).aorta, FAINTEST_HU) else None
    return seen("contrast in the kidneys, and hardly any in the blood", best, {Phase.PRECONTRAST, Phase.DELAYED})


def _venous(this: Pass, venous: Mapping[Pass, Levels], bolus_hu: float | None) -> PhaseEvidence:
    """Tells the portal from the delayed phase, for a pass that is neither unenhanced nor arterial."""
    if _has_faded(this, venous, LIKELY_DELAYED_SHARE):
        also = () if _has_faded(this, venous, SURELY_DELAYED_SHARE) else VENOUS
        return seen("less contrast than another venous pass", Phase.DELAYED, also)
    rise, gain = venous[this], _iodine_gain(this)
    brightest = max(rise.aorta or 0.0, rise.portal_vein or 0.0)
    has_fainter = any(_has_faded(p, venous, SURELY_DELAYED_SHARE) for p in venous)
    # At a low energy a delayed phase is as bright as a portal one whose dose was lowered to match.
    # But its vena cava has caught up with the aorta and the portal vein.
    is_unmixed = rise.vena_cava is not None and rise.vena_cava < MIXED_CAVA_SHARE * brightest
    if brightest >= LIKELY_PORTAL_HU and (is_unmixed or has_fainter or brightest >= gain * LIKELY_PORTAL_HU):
        is_brightest = all((other.blood or 0) <= (rise.blood or 0) for other in venous.values())
        is_clear = is_brightest and (has_fainter or (is_unmixed and brightest >= SURELY_PORTAL_HU))
        return seen("a portal phase", Phase.PORTAL, () if is_clear else VENOUS)
    if bolus_hu and brightest >= PORTAL_SHARE_OF_BOLUS * bolus_hu:
        return seen("a portal phase with a small dose", Phase.PORTAL, VENOUS)
    if brightest < min(gain, 1) * LIKELY_DELAYED_HU:
        return seen("little contrast, evenly spread", Phase.DELAYED, VENOUS)
    return seen("a weak portal phase or a delayed one", Phase.PORTAL if has_fainter else None, VENOUS)


def _has_faded(this: Pass, venous: Mapping[Pass, Levels], share: float) -> bool:
    """Whether blood and liver are both fainter than in another venous pass.

    Blood alone is not enough, since it fades all through the portal phase.
    """

    def is_fainter_than(other: Pass) -> bool:
        if this.clock is not None and other.clock is not None and this.clock - other.clock < FADING_SECONDS:
            return False
        # It must hold with and without the energies, since a dual-energy blend states the voltage of one tube only.
        scale = min(_iodine_gain(this) / _iodine_gain(other), 1)
        now, then = venous[this], venous[other]
        has_less_blood = (now.blood or 0) <= share * scale * (then.blood or 0)
        return has_less_blood and (now.liver or 0) <= scale * (then.liver or 0) + SAME_LIVER_HU

    return any(is_fainter_than(other) for other in venous if other is not this)


def _iodine_gain(this: Pass) -> float:
    """How much brighter iodine is than at 120 kVp."""
    stated = this.volume.acquisition
    if stated.kev:
        return float((BEST_KEV / stated.kev) ** KEV_EXPONENT)
    return float((USUAL_KVP / (stated.kvp or USUAL_KVP)) ** KVP_EXPONENT)
