"""Phases on CT, from attenuation in Hounsfield units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from inference.phases.enhancement import Levels
from inference.phases.evidence import Evidence
from inference.phases.passes import Pass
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
from inference.phases.protocol import Phase

UNENHANCED_HU = Levels(aorta=42, portal_vein=42, vena_cava=42, liver=55, spleen=48, kidney=33)
UNENHANCED_BLOOD_MAX_HU = 65.0  # even with a high haematocrit
UNENHANCED_KIDNEY_MAX_HU = 60.0  # the kidneys hold iodine long after the blood has lost it
# The rest are enhancements. A usual dose at 120 kVp raises blood by 90 to 130 in the portal phase, and by 60 at 3 min.
SURELY_PORTAL_HU, LIKELY_PORTAL_HU, LIKELY_DELAYED_HU = 115.0, 75.0, 55.0
FILLED_PORTAL_VEIN_HU, FILLED_SPLEEN_HU = 60.0, 55.0
PORTAL_SHARE_OF_BOLUS = 0.3  # of the arterial pass's aorta, whatever the dose; a delayed phase has less
SAME_LIVER_HU = 3.0
VENOUS = frozenset({Phase.PORTAL, Phase.DELAYED})


def patterns_on_ct(passes: Sequence[Pass]) -> Patterns:
    levels = {p: p.measured.levels for p in passes if p.measured and p.measured.levels.aorta is not None}
    unenhanced = [p for p in levels if _is_unenhanced(levels[p])]
    own_liver = next((levels[p].liver for p in unenhanced if levels[p].liver is not None), UNENHANCED_HU.liver)
    rises = {p: levels[p].above(replace(UNENHANCED_HU, liver=own_liver)) for p in levels if p not in unenhanced}
    found = dict.fromkeys(unenhanced, seen("no contrast", Phase.PRECONTRAST))
    for p, rise in rises.items():
        is_filled = at_least(rise.portal_vein, FILLED_PORTAL_VEIN_HU) or at_least(rise.spleen, FILLED_SPLEEN_HU)
        if evidence := arterial(rise, rises.values(), is_filled):
            found[p] = evidence
    venous = {p: rise for p, rise in rises.items() if p not in found}
    bolus_hu = max((rise.aorta or 0.0 for p, rise in rises.items() if p not in venous), default=None)
    found |= {p: _venous(p, venous, bolus_hu) for p in venous}
    return Patterns({p: with_figures(evidence, levels[p], " HU") for p, evidence in found.items()}, rises)


def _is_unenhanced(levels: Levels) -> bool:
    return not at_least(levels.aorta, UNENHANCED_BLOOD_MAX_HU) and not at_least(levels.kidney, UNENHANCED_KIDNEY_MAX_HU)


def _venous(this: Pass, venous: Mapping[Pass, Levels], bolus_hu: float | None) -> Evidence:
    def has_faded(p: Pass, share: float) -> bool:
        """Blood fades all through the portal phase, but the liver only after it."""
        return any(
            (venous[p].blood or 0) <= share * (other.blood or 0)
            and (venous[p].liver or 0) <= (other.liver or 0) + SAME_LIVER_HU
            for other in venous.values()
            if other is not venous[p]
        )

    if has_faded(this, LIKELY_DELAYED_SHARE):
        also = () if has_faded(this, SURELY_DELAYED_SHARE) else VENOUS
        return seen("less contrast than another venous pass", Phase.DELAYED, also)
    brightest = max(venous[this].aorta or 0.0, venous[this].portal_vein or 0.0)
    has_fainter = any(has_faded(p, SURELY_DELAYED_SHARE) for p in venous)
    if brightest >= LIKELY_PORTAL_HU:
        # At a low tube voltage a delayed phase is as bright as a portal one at 120 kVp.
        # But whatever the voltage, its vena cava has caught up with the aorta and the portal vein.
        cava = venous[this].vena_cava
        is_unmixed = cava is not None and cava < MIXED_CAVA_SHARE * brightest
        is_brightest = all((other.blood or 0) <= (venous[this].blood or 0) for other in venous.values())
        is_clear = is_brightest and (has_fainter or (is_unmixed and brightest >= SURELY_PORTAL_HU))
        return seen("a portal phase", Phase.PORTAL, () if is_clear else VENOUS)
    if bolus_hu and brightest >= PORTAL_SHARE_OF_BOLUS * bolus_hu:
        return seen("a portal phase with a small dose", Phase.PORTAL, VENOUS)
    if brightest < LIKELY_DELAYED_HU:
        return seen("little contrast, evenly spread", Phase.DELAYED, VENOUS)
    return seen("a weak portal phase or a delayed one", Phase.PORTAL if has_fainter else None, VENOUS)
